"""Read numbers as people write them: with either decimal mark, and with digits in groups."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np

from bids_sgimme.core.compiled import Floats

#: Spellings of a missing value, in lower case. Mplus writes the star.
MISSING = frozenset({"", "n/a", "na", "nan", "-nan", "#n/a", "<na>", "null", "#null!", ".", "*"})

_TYPOGRAPHIC = str.maketrans("−–－．，", "---.,")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(?:[,'’\s]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(?:[.'’\s]\d{3})+(,\d*)?"),
}


def is_number(cell: str) -> bool:
    """Say whether a cell is a number, with either decimal mark."""
    try:
        float(cell.replace(",", ".", 1))
    except ValueError:
        return False
    return "_" not in cell and cell.lower() not in MISSING


def is_value(cell: str) -> bool:
    """Say whether a cell is a number, or stands for a missing one."""
    return cell.lower() in MISSING or is_number(cell)


def _number(cell: str, mark: str) -> float:
    """Read a cell under one decimal mark; NaN if it is no number then."""
    cell = cell.translate(_TYPOGRAPHIC)
    if _GROUPED[mark].fullmatch(cell):
        cell = re.sub(rf"[^-+\d{mark}]", "", cell)
    if "_" in cell or (mark == "," and "." in cell):
        return math.nan
    try:
        return float(cell.replace(mark, "."))
    except ValueError:
        return math.nan


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark that most cells show, of those that can be read only one way."""
    votes: Counter[str] = Counter()
    for cell in cells:
        if "," in cell or "." in cell:
            marks = [mark for mark in _GROUPED if not math.isnan(_number(cell, mark))]
            votes.update(marks if len(marks) == 1 else ())
            if votes.total() >= 200:
                break
    return votes.most_common(1)[0][0] if votes else None


def read_number(cell: str, mark: str | None) -> float:
    """Return a cell's number, or NaN. ``mark`` decides 1.234 and 1,234; without it 1,234 is NaN."""
    if ":" in cell:  # to pass over timestamps quickly
        return math.nan
    point, comma = _number(cell, "."), _number(cell, ",")
    if math.isnan(point) or math.isnan(comma):
        return comma if math.isnan(point) else point
    if mark is None and "," in cell:
        return math.nan
    return comma if mark == "," else point


def is_doubtful(cell: str) -> bool:
    """Say whether a cell's comma could be a decimal mark or separate thousands."""
    return "," in cell and not math.isnan(_number(cell, ".") + _number(cell, ","))


def why_no_number(cell: str) -> str:
    """Give the cause and the remedy for a cell that should be a number."""
    if cell.startswith("="):
        return "the formula has no saved result. Open the workbook in a spreadsheet, and save it."
    if is_doubtful(cell):
        return (
            f"the comma in {cell!r} could be a decimal mark or separate thousands. Save the "
            "table with decimal points and no thousands separator."
        )
    return (
        f"{cell[:40]!r} is not a number. Correct it or, if it marks a missing value, write n/a "
        "or declare it with --missing-values."
    )


def without_codes(values: Floats, declared: Collection[str]) -> Floats:
    """Return the values with NaN in place of the codes that ``--missing-values`` declares."""
    if not declared:
        return values
    return np.where(np.isin(values, [read_number(code, ".") for code in declared]), np.nan, values)


def trusts_values(declared: Collection[str]) -> bool:
    """Say whether the user said that no other value is a code."""
    return "none" in map(str.lower, declared)


def code_message(cell: str, code: float) -> str:
    """Refuse an undeclared code in the cell that ``cell`` names."""
    return (
        f"{cell}: {code:.12g} lies far from all other values, and looks like a code for a missing "
        f"one. Declare it with --missing-values {code:.12g} or, if it was measured, give "
        "--missing-values none."
    )
