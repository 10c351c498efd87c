"""What columns are customarily called, for each role that they can have."""

import re
from functools import lru_cache

from bids_sgimme.core.checks.codes import is_whole
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.privacy import words_of
from bids_sgimme.core.reasons import Reason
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
    "session": (
        f"(session|ses|sess|visit|wave|burst){_NUMBER}?",
        "(study|treatment)?(phase|condition|period)",
    ),
    "run": (f"(run|scan|block){_NUMBER}?",),
    "year": ("year|yyyy",),
    "month": (f"month{_NUMBER}?",),
    "week": (f"(study)?week{_NUMBER}?",),
    "day": (f"(study|diary)?day{_NUMBER}?|days|day(of|in)(study|month|year)",),
    "weekday": ("weekday|day(of|in)week|dow|wday",),
    "hour": ("hour(ofday)?",),
    "minute": ("minute",),
    "prompt": (
        f"(beep|prompt|ping|notification){_NUMBER}?(of|in|within|per)?(day)?",
        "daypart|timeofday",
    ),
    "time": (
        f"(elapsed|scan|acq|unix|epoch|date)?time(s|stamp|point|step)?{_NUMBER}?{_UNIT}?",
        f"(t|tr|volume|vol|frame|sample|onset|occasion|obs|observation){_NUMBER}?{_UNIT}?",
        "seconds|secs?|minutes|subbrick|index|unnamed0|row(no|nr|number)?|counter|weeks?|months?",
    ),
    # These count only for columns that hold dates or times; the last, if those are in order.
    "date": (
        ".*schedul.*",
        "(survey|diary|start|end|recorded|prompt|beep|sent|submit(ted)?|response|local)?"
        "(date|time|datetime|timestamp|day|month|datum)(utc|local)?"
        "|(sent|issued|prompted|start(ed)?|submitted|created|answered)(at)?",
        "(?!.*(bed|wake|sleep|birth|last|next|upload|sync)).*"
        "(date|time|stamp|day|month|sent|issued|prompt|beep|notif|start|end|submit|complet|finish"
        "|creat|record|respon|answer|datum|zeit|fecha|hora|heure).*",
    ),
    "age": ("age(in)?(years?|yrs?|months?)?",),
    "row": ("index|unnamed0|no|nr|number|row(no|nr|number)?|obs(no|nr)?|casenr",),
    "region": ("region|roi|node|parcel|variable|item",),
    "value": ("value|signal|bold|rating|response",),
    # What survey programs record beside the answers.
    "metadata": (
        "(response|completion|survey)?(duration|latency|delay)(in)?(s|secs?|seconds|ms|min)?"
        "|(response|reaction)time|weekend|second|missed|completed|answered|finished|progress"
        "|compliance|location(lat|long)itude",
    ),
}
_OTHER_IDS = re.compile(
    "(unique|response|row|cluster|school|class|classroom|team|family|household|site|device)"
    "(id|no|nr|number|code)"
)


@lru_cache(maxsize=10_000)
def name_key(name: str) -> str:
    """Reduce a column's name to what matters: ``Subject ID`` and ``subject_id`` are one."""
    return re.sub(r"\(.*\)|[\W_]+", "", name).lower()


@lru_cache(maxsize=50_000)
def rank_of(name: str, role: str) -> int:
    """Return 1 for the likeliest names of a role, 2 for the next, and 0 for any other name."""
    key = name_key(name)
    return next((k for k, pattern in enumerate(NAMES[role], 1) if re.fullmatch(pattern, key)), 0)


@lru_cache(maxsize=10_000)
def is_id_name(name: str) -> bool:
    """Say whether a name is an id's, of people or of anything else."""
    other = _OTHER_IDS.fullmatch(name_key(name)) or words_of(name).endswith(" id")
    return bool(rank_of(name, "id") or other)


def named_as(columns: list[Column], role: str) -> list[Column]:
    """Return the columns with a customary name for a role, the likeliest first."""
    found = [column for column in columns if rank_of(column.name, role)]
    return sorted(found, key=lambda column: rank_of(column.name, role))


def find_column(header: list[str], names: tuple[str, ...]) -> int | None:
    """Return the position of the first of ``names`` that a header has, however it is spelt."""
    keys = list(map(name_key, header))
    for name in names:
        if name_key(name) in keys:
            return header.index(name) if name in header else keys.index(name_key(name))
    return None


def stated(sheet: Sheet, name: str, flag: str) -> Column:
    """Return the column that an option names, however it is spelt."""
    names = [column.label for column in sheet.columns]
    if (at := find_column(names, (name,))) is None:
        known = ", ".join(names[:12])[:200]
        raise UsageError(
            f"{sheet.path} has no column {name}. Correct {flag}. It has: {known}.",
            Reason("a column that an option names is missing"),
        )
    return sheet.columns[at]


def find_id(sheet: Sheet, name: str | None) -> Column | None:
    """Return the column of people's ids. Measurements with decimals are never ids."""
    if name:
        return stated(sheet, name, "--id-column")
    found = [c for c in named_as(sheet.columns, "id") if is_whole(c.numbers) and c.filled.any()]
    return next(iter(found), None)
