"""Find the table in a file as people save it: its separator, and its lines below any titles."""

import csv
import io
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from gzip import GzipFile
from itertools import chain, islice
from pathlib import Path

from bids_sgimme.core.errors import DataError
from bids_sgimme.core.limits import MAX_TABLE_BYTES
from bids_sgimme.tables.numbers import (
    decimal_mark,
    is_doubtful,
    is_number,
    read_number,
    why_no_number,
)
from bids_sgimme.tables.workbook import WORKBOOKS, UnreadableError, check_bytes, read_workbook

#: The layout is told from this many lines at the start.
HEAD = 100

_QUOTED = re.compile(r'"[^"]*"')
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_DECIMAL_POINT = re.compile(r"[-+]?\d*\.\d+([eE][-+]?\d+)?")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])", re.IGNORECASE)


@dataclass(frozen=True)
class Lines:
    """A table's lines, from its header or first row on, without comments and blank lines."""

    path: Path
    text: list[str]
    numbers: list[int]  #: each one's line in the file, from 1
    separator: str

    def cells(self, count: int | None = None) -> list[list[str]]:
        """Split the first lines, or all."""
        return _split(self.path, self.text[:count], self.separator)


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


@lru_cache(maxsize=10_000)
def name_key(name: str) -> str:
    """Reduce a column's name to what matters: ``Subject ID`` and ``subject_id`` are one."""
    return re.sub(r"\(.*\)|[\W_]+", "", name).lower()


def _split(path: Path, lines: Iterable[str], separator: str) -> list[list[str]]:
    try:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        return [list(map(str.strip, row)) or [""] for row in rows]
    except csv.Error as error:
        raise UnreadableError(f"{path}: {error}. Save the file as a plain table.") from None


def join_cells(rows: Iterable[Iterable[str]], separator: str) -> list[str]:
    """Write each row as a line."""
    text = io.StringIO()
    plain = ([" ".join(cell.splitlines()) for cell in row] for row in rows)
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(plain)
    return text.getvalue().split("\n")[:-1]


def _decimal_commas(cells: list[str]) -> bool:
    """Say whether every comma in these cells stands inside one number."""
    return all(_DECIMAL_COMMA.fullmatch(cell) for cell in cells if "," in cell)


def _separator(lines: list[str]) -> str:
    """Choose the first separator that most lines have. Commas may also be decimal marks."""
    lines = [line for line in lines[:1000] if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    sample = [_QUOTED.sub("x", line) if '"' in line else line for line in lines[:200]]
    for mark in "\t;|,":
        if 2 * sum(mark in line for line in sample) > len(sample):
            cells = sample[-1].split()
            if mark == "," and len(cells) > 1 and _decimal_commas(cells):
                break
            return mark
    return " "


def _decoded(path: Path) -> str:
    """Return a file's text. Excel saves "CSV" in Windows-1252, and "Unicode Text" in UTF-16."""
    from bs4.dammit import UnicodeDammit  # slow to import

    check_bytes(path)
    try:
        with GzipFile(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            # In blocks, since one read would reserve memory for the whole limit.
            blocks = iter(lambda: file.read(10**6), b"")
            content = b"".join(islice(blocks, MAX_TABLE_BYTES // 10**6 + 1))
    except (OSError, EOFError, zlib.error) as error:
        raise UnreadableError(f"{path} cannot be read ({error}). Copy it again.") from None
    check_bytes(path, len(content))
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")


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


def _spans_columns(rows: list[list[str]]) -> bool:
    """Say whether the first row only groups the columns, above a header and a row of numbers."""
    if [any(map(is_number, row)) for row in rows] != [False, False, True]:
        return False
    return _filled(rows[0]) + 1 < _filled(rows[1])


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
            skip = int(row[0]) >= len(rows) - k - 1 and width - int(row[1]) in (0, 1)
        else:
            # With spaces between cells, a title has as many cells as words.
            text = spaced and not any(map(_has_decimals, row))
            header_follows = len(below) == width and not any(map(is_number, below))
            title = text and (header_follows or not any(below))
            skip = _is_caption(row, usual) or (title and not all(map(is_number, row)))
            skip = skip or _spans_columns(rows[k : k + 3])
        if not skip:
            return k
    return len(rows) - 1


def _has_decimals(cell: str) -> bool:
    return bool(_DECIMAL_POINT.fullmatch(cell) or _DECIMAL_COMMA.fullmatch(cell))


def _without_captions(lines: Lines) -> Lines:
    path, text, separator = lines.path, lines.text, lines.separator
    comments = next((k for k, line in enumerate(text) if not line.startswith("#")), 0)
    start = max(comments - 1, 0)
    rows = [_split(path, [line], separator)[0] for line in text[start : start + HEAD]]
    while len(rows) > 1 and not any(rows[-1]):
        rows.pop()
    skipped = _first_row(rows, separator)
    start, first = start + skipped, rows[skipped]
    if _is_comment(first) and (separator == " " or first[0] != "#"):
        first = _uncommented(first)
        text[start] = join_cells([first], separator)[0]
    kept = [
        k
        for k, line in enumerate(text[start + 1 :], start + 1)
        if line[0] not in "#`" or not _is_remark(_split(path, [line], separator)[0], len(first))
    ]
    kept.insert(0, start)
    return Lines(path, [text[k] for k in kept], [lines.numbers[k] for k in kept], separator)


def read_lines(path: Path, max_rows: float = math.inf, strict: bool = False) -> Lines:
    """Read a text file or a workbook. A ``strict`` table has tabs, and no titles or comments."""
    separator = "\t" if strict else None
    if path.suffix.lower() in WORKBOOKS:
        text, separator = join_cells(read_workbook(path), "\t"), "\t"
    else:
        content = _decoded(path)
        if content.count("\n") > max_rows + HEAD:
            raise DataError(f"{path} is past the limit of {max_rows:,} rows. Shorten it.")
        text = content.split("\n")
        del content
    if stated := re.fullmatch(r"sep=([ -~\t])\W*", text[0] if text else ""):  # a hint for Excel
        separator, text[0] = stated[1], ""
    elif text and text[0].startswith("#File\tSub-brick"):
        # 3dROIstats -1Dformat names the regions in its second comment, and indents the numbers.
        text = [line if k == 1 or line[:1] != "#" else "" for k, line in enumerate(text)]
        separator = " "
    separator = separator or _separator(text)
    if separator == " ":
        text = [line.replace("\t", " ").strip() for line in text]
    numbers = [k for k, line in enumerate(text, 1) if line.strip() or separator in line]
    if not any(line.strip(f' "{separator}') for line in text):
        raise UnreadableError(f"{path} holds no table. Copy or create it again.")
    lines = Lines(path, [text[k - 1] for k in numbers], numbers, separator)
    return lines if strict else _without_captions(lines)


def extent(row: list[str]) -> int:
    """Count a row's cells up to the last filled one."""
    return next((k for k in range(len(row), 0, -1) if row[k - 1]), 0)


def margin(rows: list[list[str]]) -> int:
    """Count the empty columns to the left of a table."""
    starts = (next(k for k, cell in enumerate(row) if cell) for row in rows if any(row))
    return min(starts, default=0)


def read_grid(path: Path) -> Grid:
    """Read a small table as text, without empty margins."""
    lines = read_lines(path)
    rows = lines.cells()
    while len(rows) > 1 and not any(rows[-1]):
        rows.pop()
    columns = slice(margin(rows), max(1, *map(extent, rows)))
    return Grid(path, [row[columns] or [""] for row in rows], lines.numbers, lines.separator)


def usual_mark(rows: list[list[str]], separator: str) -> str | None:
    """Return the decimal mark of a table that has commas in its cells."""
    if not any("," in "".join(row) for row in rows):
        return None
    return decimal_mark(chain.from_iterable(rows)) or ("," if separator == ";" else None)


def with_decimal_points(grid: Grid, cells: list[str]) -> list[str]:
    """Spell the numbers among these cells of a table as Python does."""
    mark = decimal_mark(cells) or usual_mark(grid.rows, grid.separator)
    if mark is None and (doubtful := next(filter(is_doubtful, cells), None)):
        raise DataError(f"{grid.path}: {why_no_number(doubtful)}")
    numbers = (read_number(cell, mark) for cell in cells)
    return [c if math.isnan(n) else repr(n) for c, n in zip(cells, numbers, strict=True)]
