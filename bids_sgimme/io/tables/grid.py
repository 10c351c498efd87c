"""Split a table, as people save it, into cells of text."""

import csv
import io
import math
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from bids_sgimme.errors import DataError
from bids_sgimme.io.files import read_text
from bids_sgimme.io.tables.workbook import WORKBOOKS, read_sheet

#: Spellings of a missing value, in lower case.
MISSING = frozenset({"", "n/a", "na", "nan", "-nan", "#n/a", "null", "."})
MAX_TITLE_LINES = 1000

_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_DECIMAL_POINT = re.compile(r"[-+]?\d*\.\d+([eE][-+]?\d+)?")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])", re.IGNORECASE)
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


def is_value(cell: str) -> bool:
    """Say whether a cell is a number, or stands for a missing one."""
    return cell.lower() in MISSING or is_number(cell)


def name_key(name: str) -> str:
    """Reduce a column's name to what matters: ``Subject ID`` and ``subject_id`` are one."""
    return re.sub(r"\(.*\)|[\W_]+", "", name).lower()


def _decimal_commas(cells: list[str]) -> bool:
    """Say whether every comma in these cells stands inside one number."""
    return all(_DECIMAL_COMMA.fullmatch(cell) for cell in cells if "," in cell)


def _separator(lines: list[str]) -> str:
    """Choose the first separator that most lines have. Commas may also be decimal marks."""
    lines = [line for line in lines[:1000] if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    sample = [re.sub(r'"[^"]*"', "x", line) for line in lines[:200]]
    for mark in "\t;|,":
        if 2 * sum(mark in line for line in sample) > len(sample):
            cells = sample[-1].split()
            if mark == "," and len(cells) > 1 and _decimal_commas(cells):
                break
            return mark
    return " "


def _split(path: Path, max_rows: float) -> tuple[list[tuple[int, list[str]]], str]:
    if path.suffix.lower() in WORKBOOKS:
        return list(enumerate(read_sheet(path), 1)), "\t"
    if path.suffix.lower() in (".xls", ".ods", ".numbers", ".sav"):
        raise DataError(f"{path} is in a format that is not read. Save it as .xlsx or .csv.")
    text = read_text(path)
    if text.count("\n") > max_rows + MAX_TITLE_LINES:
        raise DataError(f"{path} is past the limit of {max_rows:,} rows. Shorten or downsample it.")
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
    return row[0].startswith(("#", "```")) and not _SPREADSHEET_ERROR.fullmatch(row[0])


def _is_remark(row: list[str], width: int) -> bool:
    """Tell a comment between rows from a row whose first cell starts with #."""
    return _is_comment(row) and (len(row) != width or _filled(row) == 1 or row[0][1:2] in " ")


def _is_caption(row: list[str], usual: int) -> bool:
    """Say whether a row is a title: text that fills fewer cells than the table's rows do."""
    short = _filled(row) < usual and (_filled(row) <= 1 or len(row) < usual - 1)
    return not any(row) or (short and not all(is_number(cell) for cell in row if cell))


def _uncommented(row: list[str]) -> list[str]:
    """Take the marks off a header that NumPy or AFNI wrote as a comment."""
    return [cell.lstrip("# ") for cell in (row[1:] if row[0] == "#" else row)]


def _first_row(rows: list[list[str]], separator: str) -> int:
    """Find the header or first data row, below titles, comments and a line with the shape."""
    data = [row for row in rows if any(row) and not _is_comment(row)] or rows
    usual = Counter(map(_filled, data)).most_common(1)[0][0]
    width = Counter(map(len, data)).most_common(1)[0][0]
    spaced = separator == " " and width > 1 and any(map(is_number, data[-1]))
    for k, row in enumerate(rows[:-1]):
        below = rows[k + 1]
        if any(row) and _is_comment(row):
            last = any(below) and not _is_comment(below) and any(map(is_number, below))
            skip = not (last and width in (len(_uncommented(row)), len(row) * (separator != " ")))
        elif len(row) == 2 < width and all(map(str.isdecimal, row)):
            skip = int(row[0]) == len(rows) - k - 1 and width - int(row[1]) in (0, 1)
        else:
            # With spaces between cells, a title has as many cells as words.
            text = spaced and not any(map(_has_decimals, row))
            header_follows = len(below) == width and not any(map(is_number, below))
            title = text and (header_follows or not any(below))
            skip = _is_caption(row, usual) or (title and not all(map(is_number, row)))
        if not skip:
            return k
    return len(rows) - 1


def _has_decimals(cell: str) -> bool:
    return bool(_DECIMAL_POINT.fullmatch(cell) or _DECIMAL_COMMA.fullmatch(cell))


def _without_margins(rows: list[list[str]]) -> list[list[str]]:
    while all(len(row) > 1 and not row[0] for row in rows):
        rows = [row[1:] for row in rows]
    width = max((k + 1 for k, cell in enumerate(rows[0]) if cell), default=0)
    for row in rows:
        width = next((k for k in range(len(row), width, -1) if row[k - 1]), width)
    return [row[:width] for row in rows]


def read_grid(path: Path, max_rows: float = math.inf) -> Grid:
    """Read a text table or a workbook, without titles, comments, blank lines and empty margins."""
    records, separator = _split(path, max_rows)
    records = [(line, row) for line, row in records if len(row) > 1 or any(row)]
    while records and not any(records[-1][1]):
        records.pop()
    if not records:
        raise DataError(f"{path} holds no table. Copy or create it again.")
    del records[: _first_row([row for _, row in records], separator)]
    line, first = records[0]
    if _is_comment(first) and (separator == " " or first[0] != "#"):
        records[0] = line, _uncommented(first)
    width = len(records[0][1])
    records[1:] = [(line, row) for line, row in records[1:] if not _is_remark(row, width)]
    rows = _without_margins([row for _, row in records])
    return Grid(path, rows, [line for line, _ in records], separator)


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
