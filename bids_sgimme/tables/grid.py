"""Split a table, as people save it, into rows of text."""

import csv
import io
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from gzip import GzipFile
from itertools import chain, islice
from pathlib import Path

from bids_sgimme.core.errors import DataError
from bids_sgimme.core.limits import MAX_TABLE_BYTES
from bids_sgimme.tables.numbers import decimal_mark, is_doubtful, read_number, why_no_number
from bids_sgimme.tables.workbook import WORKBOOKS, UnreadableError, check_bytes, read_workbook

#: Spellings of a missing value, in lower case. Mplus writes the star.
MISSING = frozenset({"", "n/a", "na", "nan", "-nan", "#n/a", "<na>", "null", "#null!", ".", "*"})
MAX_TITLE_LINES = 1000
#: The layout is told from this many characters at the start.
HEAD = 500_000

_QUOTED = re.compile(r'"[^"]*"')
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_DECIMAL_POINT = re.compile(r"[-+]?\d*\.\d+([eE][-+]?\d+)?")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])", re.IGNORECASE)

#: A row's line in the file, from 1, and its stripped cells.
Record = tuple[int, list[str]]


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


@lru_cache(maxsize=10_000)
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
    sample = [_QUOTED.sub("x", line) if '"' in line else line for line in lines[:200]]
    for mark in "\t;|,":
        if 2 * sum(mark in line for line in sample) > len(sample):
            cells = sample[-1].split()
            if mark == "," and len(cells) > 1 and _decimal_commas(cells):
                break
            return mark
    return " "


def _utf8(path: Path) -> bytes:
    """Return a file's text in UTF-8. Excel saves "CSV" in Windows-1252, and "Unicode" in UTF-16."""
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
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    return (text or "").encode()


def _cells(path: Path, lines: Iterator[str], separator: str) -> Iterator[Record]:
    if separator == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, list(map(str.strip, row))
    except csv.Error as error:
        raise DataError(
            f"{path}, line {reader.line_num}: {error}. Save the file as a plain table."
        ) from None


def _split(path: Path, max_rows: float, separator: str | None) -> tuple[Iterator[Record], str]:
    if path.suffix.lower() in WORKBOOKS:
        return enumerate(read_workbook(path), 1), "\t"
    content = _utf8(path)
    if content.count(b"\n") > max_rows + MAX_TITLE_LINES:
        raise DataError(f"{path} is past the limit of {max_rows:,} rows. Shorten or downsample it.")
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8")
    head = text.readlines(HEAD)
    if stated := re.fullmatch(r"sep=(.)\W*", head[0] if head else ""):  # a hint for Excel
        separator, head[0] = stated[1], ""
    separator = separator or _separator(head)
    return _cells(path, chain(head, text), separator), separator


def _without_roistats_comments(records: Iterator[Record]) -> Iterator[Record]:
    """``3dROIstats -1Dformat`` names the regions in its second comment, and indents the rest."""
    for line, row in records:
        if line == 2 or not _is_comment(row):
            yield line, [cell for cell in row if cell not in ("", "#")]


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


def _without_captions(
    path: Path, records: Iterator[Record], separator: str
) -> tuple[list[Record], Iterator[Record]]:
    """Return the first rows, from the header on, and the others."""
    head = list(islice(records, MAX_TITLE_LINES + 200))
    if head and head[0][1][:2] == ["#File", "Sub-brick"]:
        records = _without_roistats_comments(chain(head, records))
        head = list(islice(records, 200))
    rows = [row for _, row in head]
    while rows and not any(rows[-1]):
        rows.pop()
    if not rows:
        raise DataError(f"{path} holds no table. Copy or create it again.")
    (line, first), *head = head[_first_row(rows, separator) :]
    if _is_comment(first) and (separator == " " or first[0] != "#"):
        first = _uncommented(first)
    records = (record for record in chain(head, records) if not _is_remark(record[1], len(first)))
    return [(line, first), *islice(records, 200)], records


def read_rows(
    path: Path, max_rows: float = math.inf, strict: bool = False
) -> tuple[Iterator[Record], str]:
    """Return a table's rows as they are read, and its separator.

    Titles, comments, blank lines and an empty left margin are left out. A ``strict`` table has
    tabs, and neither titles nor comments.
    """
    records, separator = _split(path, max_rows, "\t" if strict else None)
    records = (record for record in records if len(record[1]) > 1 or any(record[1]))
    if strict:
        return records, separator
    head, records = _without_captions(path, records, separator)
    starts = (next(k for k, cell in enumerate(row) if cell) for _, row in head if any(row))
    margin = 0 if head[0][1][0] else min(starts, default=0)
    records = chain(head, records)
    return ((line, row[margin:]) for line, row in records) if margin else records, separator


def extent(row: list[str]) -> int:
    """Count a row's cells up to the last filled one."""
    return next((k for k in range(len(row), 0, -1) if row[k - 1]), 0)


def read_grid(path: Path, max_rows: float = math.inf) -> Grid:
    """Read a small table whole, without titles, comments, blank lines and empty margins."""
    stream, separator = read_rows(path, max_rows)
    records = list(stream)
    while len(records) > 1 and not any(records[-1][1]):
        records.pop()
    width = max(1, *(extent(row) for _, row in records))
    return Grid(path, [row[:width] for _, row in records], [line for line, _ in records], separator)


def usual_mark(cells: Iterator[str], separator: str) -> str | None:
    """Return the decimal mark of a table that has commas in its cells."""
    commas = [cell for cell in islice(cells, 20_000) if "," in cell or "." in cell]
    if not any("," in cell for cell in commas):
        return None
    return decimal_mark(commas) or ("," if separator == ";" else None)


def with_decimal_points(grid: Grid, cells: list[str]) -> list[str]:
    """Spell the numbers among these cells of a table as Python does."""
    mark = decimal_mark(cells) or usual_mark(chain.from_iterable(grid.rows), grid.separator)
    if mark is None and (doubtful := next(filter(is_doubtful, cells), None)):
        raise DataError(f"{grid.path}: {why_no_number(doubtful)}")
    numbers = (read_number(cell, mark) for cell in cells)
    return [c if math.isnan(n) else repr(n) for c, n in zip(cells, numbers, strict=True)]
