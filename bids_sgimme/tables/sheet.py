"""Parse a table with pandas, into columns of numbers or of text."""

import io
import re
import unicodedata
import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.errors import DataError
from bids_sgimme.tables.dates import is_date
from bids_sgimme.tables.lines import HEAD, Lines, ragged, read_lines
from bids_sgimme.tables.numbers import (
    MISSING,
    decimal_mark,
    is_number,
    is_value,
    read_number,
    why_no_number,
)

#: Qualtrics writes two rows of labels under the header, and the NIMH archive one.
MAX_LABEL_ROWS = 3
#: The spellings that pandas looks for. Others make a column text, which is read word by word.
_USUAL_MISSING = ["", "n/a", "NA", "NaN", "nan"]


@dataclass(frozen=True, eq=False)
class Column:
    """A column's numbers and, if it holds any text or labels people, its cells as written."""

    name: str  #: empty if it has none
    position: int
    numbers: Floats  #: NaN where a cell is no number
    text: Flags  #: which cells are neither a number nor a missing value
    cells: np.ndarray | None = None

    @property
    def label(self) -> str:
        """What options and messages call it."""
        return self.name or f"V{self.position + 1}"

    @property
    def filled(self) -> Flags:
        """Which rows are not missing."""
        return self.text | ~np.isnan(self.numbers)

    @cached_property
    def is_text(self) -> bool:
        """Whether most of its cells are text."""
        return self.cells is not None and bool(2 * self.text.sum() > self.filled.sum())

    @cached_property
    def words(self) -> list[str]:
        """The distinct cells that are text."""
        return [] if self.cells is None else pd.unique(self.cells[self.text]).tolist()

    def keys(self) -> Floats:
        """Give equal cells one number, and a missing one NaN."""
        if self.cells is None:
            return self.numbers
        return np.where(self.filled, pd.factorize(self.cells)[0], np.nan)

    def cell(self, row: int) -> str:
        """Return a cell's text."""
        return f"{self.numbers[row]:.15g}" if self.cells is None else str(self.cells[row])

    def take(self, rows: Ints) -> "Column":
        """Return these rows."""
        cells = None if self.cells is None else self.cells[rows]
        return Column(self.name, self.position, self.numbers[rows], self.text[rows], cells)


@dataclass(frozen=True, eq=False)
class Sheet:
    """Equally long columns. A row of empty cells is a row of missing values."""

    path: Path
    columns: list[Column]
    named: bool  #: whether there is a header
    lines: Ints  #: each row's line in the file
    lengths: Ints  #: how many cells each row had, before it was padded
    separator: str
    turned: bool  #: whether the file has these columns as its rows
    n_label_rows: int  #: rows under the header that describe the columns

    def where(self, row: int, column: Column | None = None) -> str:
        """Name a row or a cell for a message."""
        down, across = ("column", "row") if self.turned else ("line", "column")
        place = f"{self.path}, {down} {self.lines[row]}"
        return f"{place}, {across} {column.name or column.position + 1}" if column else place

    def take(self, rows: Ints) -> "Sheet":
        """Return these rows."""
        columns = [column.take(rows) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows], lengths=self.lengths[rows])

    def filled(self) -> Flags:
        """Say which rows hold anything."""
        return np.asarray(np.any([column.filled for column in self.columns], axis=0))

    def without_empty_rows(self) -> "Sheet":
        """Return the rows that hold anything."""
        return self if (filled := self.filled()).all() else self.take(np.flatnonzero(filled))

    def fault(self, column: Column) -> str | None:
        """Describe the first cell of a column that is no number."""
        if not column.words:
            return None
        return f"{self.where(int(column.text.argmax()), column)}: {why_no_number(column.words[0])}"


def _extent(row: list[str]) -> int:
    """Count a row's cells up to the last filled one."""
    return next((k for k in range(len(row), 0, -1) if row[k - 1]), 0)


def _numbers_regions(first: Floats, below: list[list[str]]) -> bool:
    """Say whether whole numbers count up from 0 or 1, or rise and lie far from the data."""
    if len(first) > 4 and first[0] in (0, 1) and (np.diff(first) == 1).all():
        return True
    rows = [[read_number(cell, ".") for cell in row] for row in below if len(row) == len(first)]
    if len(rows) < 3 or not (np.diff(first) > 0).all():
        return False
    low, high = np.fmin.reduce(rows), np.fmax.reduce(rows)
    return bool(np.mean(first < np.minimum(low - (high - low), low / 2)) > 0.5)


def _looks_like_names(cells: list[str], below: list[list[str]]) -> bool:
    """Tell a line of names from a line of data. Atlas label numbers are names too."""
    given = [cell for cell in cells if cell.lower() not in MISSING]
    if any(is_number(cell) and not cell.isdecimal() for cell in given):
        return False
    if any(not is_number(cell) for cell in given):
        return True
    if not len(set(given)) == len(given) >= max(len(cells) - 1, 2):
        return False
    others = (cell for row in below[:5] for cell in row[1:])
    if any(is_number(cell) and not re.fullmatch(r"[-+]?\d+", cell) for cell in others):
        return True
    return _numbers_regions(np.array(given, float), [row[-len(given) :] for row in below])


def _header(head: list[list[str]], header: str) -> tuple[list[str], bool]:
    """Return a name for each column, empty if it has none, and whether there is a header."""
    first, below = head[0], head[1:]
    longer = [row for row in below if len(row) == len(first) + 1]
    if (
        2 * len(longer) > len(below)
        and any(row[-1] for row in longer)
        and not all(map(is_value, first))
    ):
        first = ["", *first]  # R leaves out the cell above its row names.
    extents = (min(_extent(row), len(first)) for row in (first, *below))
    width = len(first) if first[-1] else max(1, *extents)
    named = header == "yes" or (header == "names" and not all(map(is_value, first)))
    named = named or (header == "auto" and _looks_like_names(first[:width], below))
    return first[:width] if named else [""] * width, named


def _count_label_rows(rows: list[list[str]]) -> int:
    """Count the first rows that hold only words, also where the rest have numbers."""

    def has_values(row: list[str]) -> bool:
        return any(is_number(cell) or is_date(cell) for cell in row)

    count = next((k for k, row in enumerate(rows) if has_values(row)), 0)
    if not 0 < count <= MAX_LABEL_ROWS:
        return 0
    below = {(k, cell) for row in rows[count:] for k, cell in enumerate(row)}
    numeric = {k for k, cell in below if is_number(cell)}
    for done, row in enumerate(rows[:count]):
        words = {(k, cell) for k, cell in enumerate(row) if not is_value(cell)}
        if words & below or not any(k in numeric for k, _ in words):
            return done
    return count


def _parse(lines: Lines, width: int, as_text: set[int], mark: str | None) -> pd.DataFrame:
    """Return a row for each line. Any column that holds more than numbers is categorical."""
    separator = lines.separator
    # A first line of the right width keeps pandas from taking a longer one's cells as an index.
    text = [separator.join(["nan"] * width), *(line.rstrip(separator) for line in lines.text), ""]
    missing = {k: [] if k in as_text else _USUAL_MISSING for k in range(width)}
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            table = pd.read_csv(
                io.BytesIO("\n".join(text).encode()),
                sep=separator,
                header=None,
                dtype=dict.fromkeys(as_text, "category") or None,
                na_values=missing if as_text else _USUAL_MISSING,
                keep_default_na=False,
                decimal="," if mark == "," != separator else ".",
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except pd.errors.ParserError:
        for line, row in zip(lines.numbers, lines.cells(), strict=False):
            if _extent(row) > width:
                raise ragged(f"{lines.path}, line {line}", _extent(row), width) from None
        raise DataError(f"{lines.path} has a quotation mark that is never closed.") from None
    words = {k for k, kind in enumerate(table.dtypes) if kind != np.float64}
    return table[1:] if words <= as_text else _parse(lines, width, words | as_text, mark)


def _column(
    name: str, position: int, cells: "pd.Series", mark: str | None, missing: Collection[str]
) -> Column:
    name = unicodedata.normalize("NFC", name)  # macOS splits é in two
    if cells.dtype == np.float64:
        return Column(name, position, cells.to_numpy(), np.zeros(len(cells), bool))
    words = [unicodedata.normalize("NFC", word.strip()) for word in cells.cat.categories]
    if mark == "strict":  # In BIDS, commas separate the items of a list.
        numbers = np.array([np.nan if "," in word else read_number(word, ".") for word in words])
    else:
        mark = decimal_mark(words[:500]) or mark
        numbers = np.array([read_number(word, mark) for word in words])
    text = np.isnan(numbers) & np.array([word.lower() not in missing for word in words])
    codes = cells.array.codes
    return Column(name, position, numbers[codes], text[codes], np.array(words, object)[codes])


def read_sheet(
    source: Path | Lines,
    *,
    header: str = "auto",
    strict: bool = False,
    missing_values: Collection[str] = (),
    verbatim: Callable[[str], bool] = lambda name: False,
) -> Sheet:
    """Read a text table or a workbook. A ``strict`` one is a BIDS table.

    ``header`` is auto, yes, no, or names: only if the first row has text. ``verbatim`` says by
    its name whether a column keeps its spelling, as ids must.
    """
    lines = read_lines(source, strict=strict) if isinstance(source, Path) else source
    head, separator = lines.cells(HEAD), lines.separator
    starts = (next(k for k, cell in enumerate(row) if cell) for row in head if any(row))
    left = 0 if strict else min(starts, default=0)
    head = [row[left:] or [""] for row in head]
    names, named = _header(head, header)
    labels = _count_label_rows(head[1:]) if named and not strict else 0
    start, head = named + labels, head[named + labels :]
    # A quoted cell may span lines, as the labels of Qualtrics do.
    ends = np.flatnonzero(np.cumsum([line.count('"') for line in lines.text[:HEAD]]) % 2 == 0)
    start = int(ends[start - 1]) + 1 if 0 < start <= len(ends) else start
    # Where files were joined, a repeat of the header is an empty row.
    text = ["" if named and line == lines.text[0] else line for line in lines.text[start:]]
    while text and not text[-1].strip(f' "{separator}'):
        text.pop()
    body = Lines(lines.path, text, lines.numbers[start:], separator)
    mark = "strict" if strict else None
    if not strict and any("," in "".join(row) for row in head):
        mark = decimal_mark(chain.from_iterable(head)) or ("," if separator == ";" else None)
    first = dict(enumerate(head[0] if head else ()))
    as_text = {
        k for k, name in enumerate(names) if verbatim(name) or not is_value(first.get(k, ""))
    }
    table = _parse(body, left + len(names), {left + k for k in as_text}, mark)
    missing = MISSING | {code.lower() for code in missing_values}
    own = list(table.items())[left:]
    columns = [_column(name, k, own[k][1], mark, missing) for k, name in enumerate(names)]
    lengths = np.full(len(table), len(names))
    if len(table) == len(text):  # no cell spans lines
        gaps = np.flatnonzero(~columns[-1].filled)
        rows = replace(body, text=[text[k] for k in gaps]).cells()
        lengths[gaps[: len(rows)]] = [len(row) - left for row in rows]
    numbers = np.array(body.numbers[: len(table)], int)
    return Sheet(lines.path, columns, named, numbers, lengths, separator, lines.is_turned, labels)
