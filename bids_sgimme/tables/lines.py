"""Find the table in a file as people save it: its separator, and its lines below any titles."""

import csv
import io
import math
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from gzip import GzipFile
from itertools import islice
from pathlib import Path
from statistics import mode

from bids_sgimme.core.errors import DataError
from bids_sgimme.core.limits import MAX_TABLE_BYTES
from bids_sgimme.core.reasons import Reason
from bids_sgimme.tables.numbers import (
    is_number,
)
from bids_sgimme.tables.workbook import WORKBOOKS, UnreadableError, check_bytes, read_workbook

#: The layout is told from this many lines at the start.
HEAD = 50

_QUOTED = re.compile(r'"[^"]*"')
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])", re.IGNORECASE)


@dataclass(frozen=True)
class Lines:
    """A table's lines, from its header or first row on, without comments and blank lines."""

    path: Path
    text: list[str]
    numbers: list[int]  #: each one's line in the file, from 1
    separator: str
    is_turned: bool = False

    def turned(self) -> "Lines":
        """Return the table with its rows as columns."""
        rows = {k: row for k, row in zip(self.numbers, self.cells(), strict=False) if any(row)}
        width, first = mode(map(len, rows.values() or [[]])), next(iter(rows.values()), [])
        if len(first) == width - 1:
            first.insert(0, "")
        for line, row in rows.items():
            if len(row) != width:
                raise ragged(f"{self.path}, line {line}", len(row), width)
        text = join_cells(zip(*rows.values(), strict=True), self.separator) or [""]
        return Lines(self.path, text, list(range(1, len(text) + 1)), self.separator, True)

    def cells(self, count: int | None = None) -> list[list[str]]:
        """Split the first lines, or all."""
        return _split(self.path, self.text[:count], self.separator)


def ragged(where: str, count: int, width: int) -> DataError:
    """Refuse a line with too few or too many cells."""
    return DataError(
        f"{where}: {count} cells where the table has {width}. Give every line one cell per column, "
        "with n/a for a missing value, and quote any cell that holds the separator.",
        Reason("a line with too few or too many cells"),
    )


def _split(path: Path, lines: Iterable[str], separator: str) -> list[list[str]]:
    try:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        return [list(map(str.strip, row)) or [""] for row in rows]
    except csv.Error as error:
        raise UnreadableError(f"{path}: {error}. Save the file as a plain table.") from None


def join_cells(rows: Iterable[Iterable[str]], separator: str) -> list[str]:
    """Write each row as a line."""
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\0").writerows(rows)
    return text.getvalue().replace("\r", " ").replace("\n", " ").split("\0")[:-1]


def _separator(lines: list[str]) -> str:
    """Choose the first separator that most lines have. Commas may also be decimal marks."""
    lines = [line for line in lines[:1000] if line.strip() and line[0] != "#"] or lines
    sample = [_QUOTED.sub("x", line) if '"' in line else line for line in lines[:HEAD]]
    for mark in "\t;|,":
        if 2 * sum(mark in line for line in sample) > len(sample):
            cells = sample[-1].split()
            if mark == "," and len(cells) > 1 and all(map(is_number, cells)):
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


def _uncommented(row: list[str], separator: str) -> list[str]:
    """Take the marks off a header that NumPy or AFNI wrote as a comment."""
    is_mark = row[0] == "#" and separator == " "
    return [cell.lstrip("# ") for cell in (row[1:] if is_mark else row)]


def _is_caption(rows: list[list[str]], usual: int, width: int, separator: str) -> bool:
    """Say whether the first of these rows stands above a table with so many cells to a row."""
    row, below = rows[:2]
    has_numbers = [any(map(is_number, own)) for own in rows]
    if _is_comment(row):  # unless it is the header
        return not (
            has_numbers[1] and not _is_comment(below) and len(_uncommented(row, separator)) == width
        )
    if all(is_number(cell) for cell in row if cell):  # unless it gives the table's shape
        is_shape = len(row) == 2 < width and row[1] in (str(width), str(width - 1))
        return is_shape or not any(row)
    if _filled(row) < usual and (_filled(row) == 1 or len(row) < usual - 1):
        return True
    # Right above the header, a row may group the columns. With spaces, a title's words are cells.
    is_above_header = has_numbers[1:] == [False, True] and len(below) == width
    return is_above_header and (separator == " " or _filled(row) + 1 < _filled(below))


def _without_captions(lines: Lines) -> Lines:
    path, text, separator = lines.path, lines.text, lines.separator
    start = max(next((k for k, line in enumerate(text) if line[0] != "#"), 0) - 1, 0)
    rows = [_split(path, [line], separator)[0] for line in text[start : start + HEAD]]
    data = [row for row in rows if any(row) and not _is_comment(row)] or rows
    usual, width = mode(map(_filled, data)), mode(map(len, data))
    while len(rows) > 1 and _is_caption(rows[:3], usual, width, separator):
        start, rows = start + 1, rows[1:]
    if _is_comment(rows[0]):
        text[start] = join_cells([_uncommented(rows[0], separator)], separator)[0]

    def is_remark(line: str) -> bool:
        """Tell a comment between rows from a row whose first cell starts with #."""
        row = _split(path, [line], separator)[0]
        return _is_comment(row) and (len(row) != width or _filled(row) == 1 or row[0][1:2] in " ")

    below = range(start + 1, len(text))
    kept = [start, *(k for k in below if text[k][0] not in "#`" or not is_remark(text[k]))]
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
