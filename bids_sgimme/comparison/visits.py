"""Tell from their names whether conditions are visits, and put them in order; ask about them."""

import re
from collections.abc import Collection, Sequence

import pandas as pd

from bids_sgimme.comparison.contrasts import Question
from bids_sgimme.comparison.covariates import changes_within_people, require_columns
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.privacy import words_of
from bids_sgimme.core.reasons import Named, Reason

#: Where a word puts a visit. Numbered visits have the place 0.
_PLACES = {
    -2: "screening",
    -1: "baseline base bl before pre pretest prescan intake",
    1: "mid midpoint during",
    2: "post posttest postscan after end endpoint retest",
    3: "followup follow fu",
}
_PLACE_OF = {word: place for place, words in _PLACES.items() for word in words.split()}
_UNITS = {1: "d day days", 7: "w wk week weeks", 30: "m mo month months", 365: "y yr year years"}
_DAYS = {word: days for days, words in _UNITS.items() for word in words.split()}
_COUNTERS = {"ses", "session", "visit", "v", "t", "tp", "time", "timepoint", "wave", "scan", "mri"}
_COUNTERS |= {"phase"}
#: Tasks of these names come first, so that an effect is the other task less them.
_REFERENCES = ("rest", "test")


def _time(label: str) -> tuple[int, float] | None:
    """Return a visit's place and number, or None for a name that says nothing of time."""
    parts = re.findall(r"\d+|[^\W\d]+", words_of(label))
    words = [part for part in parts if not part.isdigit()]
    numbers = [float(part) for part in parts if part.isdigit()]
    places = [_PLACE_OF[word] for word in words if word in _PLACE_OF]
    days = [_DAYS[word] for word in words if word in _DAYS]
    if places or (numbers and set(words) <= _COUNTERS | _DAYS.keys()):
        number = (numbers[0] if numbers else 0) * (days[0] if days else 1)
        return places[0] if places else 0, number
    return None


def condition_order(label: str) -> tuple[tuple[int, float], list[str]]:
    """Return the key that sorts the labels of sessions or tasks."""
    spelt = [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", label)]
    return _time(label) or (-1 if label.lower() in _REFERENCES else 0, 0), spelt


def are_visits(labels: Sequence[str]) -> bool:
    """Say whether these names tell an order in time, and stand in that order."""
    times = [time for time in map(_time, labels) if time is not None]
    # Whether month 6 comes before or after "post" is not in the names.
    is_mixed = any(place == 0 for place, _ in times) and any(place > 0 for place, _ in times)
    return len(set(times)) == len(labels) and times == sorted(times) and not is_mixed


def require_visits(columns: Sequence[str], matched: Collection[str | None]) -> None:
    """Refuse a tested column that is not among those ``matched`` to any scan's session."""
    for name in (name for name in columns if name not in matched):
        raise UsageError(
            Reason(
                "{name} has no value at any session that was analysed",
                "--test {name}: it was measured at sessions, but at none of those analysed. Spell "
                "its session_id as the scans do, or choose one session, as in {name}@baseline.",
                name=Named(name),
            )
        )


def questions_across(
    scans: pd.DataFrame,
    by: str,
    conditions: Sequence[str],
    columns: Sequence[str],
    ordered: bool | str,
) -> list[Question]:
    """Return the question whether people change, and then one for each column.

    A column that is constant in each person is crossed with the conditions. One that changes is
    tested within and between people.
    """
    if ordered not in (True, False, "auto"):
        raise UsageError(f"ordered must be True, False or 'auto', not {ordered!r}.")
    require_columns(scans, columns)
    labels = tuple(conditions)
    in_time = are_visits(labels) if ordered == "auto" else bool(ordered)
    return [
        Question(name, None if name and changes_within_people(scans[name]) else by, labels, in_time)
        for name in (None, *columns)
    ]
