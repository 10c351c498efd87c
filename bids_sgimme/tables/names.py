"""What columns are customarily called, for each role that they can have."""

import re
from functools import lru_cache

from bids_sgimme.core.errors import DataError
from bids_sgimme.core.privacy import words_of
from bids_sgimme.tables.grid import name_key
from bids_sgimme.tables.patterns import is_whole
from bids_sgimme.tables.sheet import Column, Sheet

_NUMBER = "(id|no|nr|num|number|code|label|var|index|idx|count|counter|n)"
_UNIT = "(s|secs?|seconds|ms|msec|min|mins|minutes|h|hours|days|tr|utc|local|of ?day|elapsed)"
#: The customary names of each role, the likeliest first, as ``name_key`` spells them.
NAMES = {
    "id": (
        "participantid",
        f"(participant|subject|subj|person){_NUMBER}?|sub{_NUMBER}",
        "id|ids",
        f"(record|patient|child|user|respondent|study|case|srcsubject|pp|ppt|p){_NUMBER}",
        "patient|respondent|user|pp|ppn|ppt|subjectkey|eid|guid|uuid|record|case|sub",
    ),
    "session": (f"(session|ses|sess|visit|wave|burst){_NUMBER}?", "timepoint|occasion"),
    "run": (f"(run|scan|block){_NUMBER}?",),
    "day": (f"(study|diary)?day{_NUMBER}?|days|day(of|in)study", "date"),
    "prompt": (f"(beep|prompt|ping|notification){_NUMBER}?(of|in|within|per)?(day)?",),
    "time": (
        f"(elapsed|scan|acq|unix|epoch|date)?time(s|stamp|point|step)?{_NUMBER}?{_UNIT}?",
        f"(t|tr|volume|vol|frame|sample|onset|occasion|obs|observation){_NUMBER}?{_UNIT}?",
        "seconds|secs?|minutes|subbrick|index|unnamed0|row|weeks?|months?|visit|wave|session",
    ),
    "region": ("region|roi|node|parcel|variable|item",),
    "value": ("value|signal|bold|rating|response",),
}
#: What survey programs record beside the answers.
BOOKKEEPING = re.compile(
    r"(response|completion|survey)?(duration|latency|delay)(in)?(s|secs?|seconds|ms|min)?"
    r"|(response|reaction)time|weekday|dayofweek|weekend|weeks?|hour|minute|months?|year"
    r"|missed|completed|answered|finished|progress|compliance"
)


@lru_cache(maxsize=10_000)
def rank_of(name: str, role: str) -> int:
    """Return 1 for the likeliest names of a role, 2 for the next, and 0 for any other name."""
    key = name_key(name)
    return next((k for k, pattern in enumerate(NAMES[role], 1) if re.fullmatch(pattern, key)), 0)


def is_id_name(name: str) -> bool:
    """Say whether a name is an id's, of people or of anything else."""
    return bool(rank_of(name, "id")) or words_of(name).endswith(" id")


def named_as(columns: list[Column], role: str) -> list[Column]:
    """Return the columns with a customary name for a role, the likeliest first."""
    ranked = ((rank_of(column.name, role), column) for column in columns if column.name)
    return [column for rank, column in sorted(ranked, key=lambda pair: pair[0]) if rank]


def stated(sheet: Sheet, name: str, flag: str) -> Column:
    """Return the column that an option names, however it is spelt."""
    found = [column for column in sheet.columns if column.name == name]
    found += [c for c in sheet.columns if c.name and name_key(c.name) == name_key(name)]
    if not found:
        names = ", ".join(column.name for column in sheet.columns[:12])[:200]
        raise DataError(f"{sheet.path} has no column {name}. Correct {flag}. It has: {names}.")
    return found[0]


def likeliest_id(names: list[str], wanted: str | None) -> int | None:
    """Return the place in a header of the ids, if their name leaves no doubt."""
    keys = list(map(name_key, names))
    if wanted:
        return keys.index(name_key(wanted)) if name_key(wanted) in keys else None
    found = [k for k, name in enumerate(names) if 0 < rank_of(name, "id") < len(NAMES["id"])]
    return min(found, key=lambda k: rank_of(names[k], "id"), default=None)


def find_id(sheet: Sheet, name: str | None) -> Column | None:
    """Return the column of people's ids. Measurements with decimals are never ids."""
    if name:
        return stated(sheet, name, "--id-column")
    found = [c for c in named_as(sheet.columns, "id") if is_whole(c.numbers) and c.filled.any()]
    return next(iter(found), None)
