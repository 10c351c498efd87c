"""Split a table, as people save it, into cells of text."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from bids_sgimme.errors import DataError
from bids_sgimme.io.files import read_text

#: Spellings of a missing value, in lower case.
MISSING = frozenset({"", "n/a", "na", "nan", "-nan", "#n/a", "null", "."})

_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_DECIMAL_POINT = re.compile(r"[-+]?\d*\.\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Grid:
    """Rows of stripped cells, from the header or first data row to the last filled one."""

    path: Path
    rows: list[list[str]]
    lines: list[int]  #: each row's line in the file, from 1
    separator: str

    def where(self, row: int) -> str:
        """Name a row for a message."""
        return f"{self.path}, line {self.lines[row]}"


def is_number(cell: str) -> bool:
    """Say whether a cell is a number, with either decimal mark."""
    try:
        float(cell.replace(",", ".", 1))
    except ValueError:
        return False
    return "_" not in cell and cell.lower() not in MISSING


def _separator(lines: list[str]) -> str:
    """Choose the first separator that most lines have. Commas may also be decimal marks."""
    sample = [re.sub(r'"[^"]*"', "x", line) for line in lines if line.strip()][:200]
    for mark in "\t;|,":
        if 2 * sum(mark in line for line in sample) > len(sample):
            cells = sample[-1].split()
            if mark == "," and len(cells) > 1 and all(map(_DECIMAL_COMMA.fullmatch, cells)):
                break
            return mark
    return " "


def _split(path: Path) -> tuple[list[tuple[int, list[str]]], str]:
    text = read_text(path)
    lines = text.split("\n")
    separator = _separator(lines)
    if separator == " ":
        text = "\n".join(line.strip().replace("\t", " ") for line in lines)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        return [(reader.line_num, [cell.strip() for cell in row]) for row in reader], separator
    except csv.Error as error:
        raise DataError(
            f"{path}, line {reader.line_num}: {error}. Save the file as a plain table."
        ) from None


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("#") and row[0].lower() not in MISSING


def read_grid(path: Path) -> Grid:
    """Read a delimited file, without titles, comments, blank lines and empty margins."""
    records, separator = _split(path)
    records = [(line, row) for line, row in records if len(row) > 1 or any(row)]
    filled = [k for k, (_, row) in enumerate(records) if any(row)]
    if not filled:
        raise DataError(f"{path} holds no table. Copy or create it again.")
    records = records[filled[0] : filled[-1] + 1]
    usual = Counter(_filled(row) for _, row in records if any(row)).most_common(1)[0][0]
    # A title is text that fills fewer cells than the table's rows do.
    for _ in range(len(records) - 1):
        row = records[0][1]
        short = _filled(row) < usual and (_filled(row) <= 1 or len(row) < usual - 1)
        if not (short and not all(is_number(cell) for cell in row if cell)) and any(row):
            break
        del records[0]
    records[1:] = [(line, row) for line, row in records[1:] if not _is_comment(row)]
    rows = [row for _, row in records]
    while all(len(row) > 1 and not row[0] for row in rows):
        rows = [row[1:] for row in rows]
    width = max(max((k + 1 for k, cell in enumerate(row) if cell), default=0) for row in rows[:1])
    width = max(width, *(k + 1 for row in rows for k in range(width, len(row)) if row[k]), 0)
    return Grid(path, [row[:width] for row in rows], [line for line, _ in records], separator)


def with_decimal_points(grid: Grid, cells: list[str]) -> list[str]:
    """Rewrite decimal commas as points, unless they might separate thousands."""
    commas = [cell for cell in cells if "," in cell and _DECIMAL_COMMA.fullmatch(cell)]
    if not commas:
        return cells
    doubtful = grid.separator != ";" and all(map(_THOUSANDS.fullmatch, commas))
    if doubtful or any(map(_DECIMAL_POINT.fullmatch, cells)):
        raise DataError(
            f"{grid.path}: the comma in {commas[0]!r} could be a decimal mark or separate "
            "thousands. Save the table with decimal points and no thousands separator."
        )
    return [cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell for cell in cells]
