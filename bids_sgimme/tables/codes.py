"""Numbers that stand for a missing value: the declared ones, and those that only look so."""

import re
from collections.abc import Collection

import numpy as np

from bids_sgimme.core.compiled import Floats
from bids_sgimme.tables.numbers import read_number

#: Among ``--missing-values``, this says that no other number is a code.
NO_OTHERS = "none"

_CUSTOMARY = re.compile(r"-?(9+[6-9]|88+|77+|666+|99+\.9+)|-[789]|-11+")


def without_codes(values: Floats, declared: Collection[str]) -> Floats:
    """Return the values in double precision, with NaN for the declared codes."""
    values = values.astype(float)
    if declared:
        values[np.isin(values, [read_number(code, ".") for code in declared])] = np.nan
    return values


def _is_customary(value: float) -> bool:
    return bool(_CUSTOMARY.fullmatch(f"{value:.12g}"))


def _far(code: float, rest: Floats) -> bool:
    """Say whether a customary code cannot be a measurement like the sorted ``rest``."""
    gap, span = max(rest[0] - code, code - rest[-1]), rest[-1] - rest[0]
    if code < 0 <= rest[0] and (code <= -77 or gap > span / 20):
        return True
    return bool(gap > span * (1 if abs(code) > 100 else 3))


def undeclared_code(values: Floats, declared: Collection[str]) -> float | None:
    """Return a value like 9999 or -999, or any that recurs, if it lies far from all others."""
    known = values[np.isfinite(values)]
    if NO_OTHERS in map(str.lower, declared) or len(known) < 5:
        return None
    ends = (known.min(), known.max())
    if not any(_is_customary(end) or np.count_nonzero(known == end) > 1 for end in ends):
        return None
    distinct, counts = np.unique(known, return_counts=True)
    outer = {*distinct[:4].tolist(), *distinct[-4:].tolist()}
    # The outermost first: -9 may be a measurement beside -8.9, and -999 is a code nonetheless.
    codes = sorted(filter(_is_customary, outer), key=abs, reverse=True)
    for count in range(1, len(codes) + 1):
        rest = distinct[~np.isin(distinct, codes[:count])]
        if len(rest) > 1 and _far(codes[0], rest):
            return codes[0]
    for end, rest in ((0, distinct[1:]), (-1, distinct[:-1])):
        if distinct[end] and counts[end] > 1 and len(rest) >= 7:
            gap = max(rest[0] - distinct[end], distinct[end] - rest[-1])
            if gap > 20 * (rest[-1] - rest[0]):
                return float(distinct[end])
    return None


def code_message(cell: str, code: float) -> str:
    """Refuse an undeclared code in the cell that ``cell`` names."""
    return (
        f"{cell}: {code:.12g} lies far from all other values, and looks like a code for a missing "
        f"one. Declare it with --missing-values {code:.12g} or, if it was measured, give "
        f"--missing-values {NO_OTHERS}."
    )
