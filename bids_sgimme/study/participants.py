"""The one record of who entered what. Each analysis adds to it through its summary."""

from collections.abc import Iterable, Mapping
from typing import Any

from bids_sgimme.core.reasons import shared_reason

#: The step by which people enter a study, from which its analyses start.
ENTRY = "With usable data"


def participants(
    step: str, used: Iterable[str], left_out: Mapping[str, str | BaseException]
) -> dict[str, Any]:
    """Return one item of the list that an analysis saves as ``Participants`` in its summary.

    Parameters
    ----------
    step : str
        What these people entered, as a heading: ``"Test of diagnosis"``.
    used : iterable of str
        The ids of those whom the result rests on.
    left_out : mapping
        By id, a ``Reason`` or an error for everyone else whom the analysis was given.
    """
    reasons = {str(person): shared_reason(why) for person, why in left_out.items()}
    return {
        "Step": step,
        "Used": sorted(map(str, used)),
        "LeftOut": {
            person: {"Cause": reason.cause, "Reason": str(reason)}
            for person, reason in sorted(reasons.items())
        },
    }
