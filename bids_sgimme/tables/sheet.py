"""Parse a table with pandas, into columns of numbers or of text."""

import io
import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.tables.dates import is_date
from bids_sgimme.tables.grid import HEAD, Lines, extent, join_cells, margin, read_lines, usual_mark
from bids_sgimme.tables.numbers import (
    MISSING,
    decimal_mark,
    is_number,
    is_value,
    read_number,
    why_no_number,
)

RAGGED = Reason("a line with too few or too many cells")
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
    codes: Ints | None = None  #: each row's place in ``words``
    words: list[str] = field(default_factory=list)
    wordy: Flags = field(default_factory=lambda: np.zeros(0, bool))  #: which words are text

    @property
    def text(self) -> Flags:
        """Which rows hold neither a number nor a missing value."""
        return np.zeros(len(self.numbers), bool) if self.codes is None else self.wordy[self.codes]

    @property
    def filled(self) -> Flags:
        """Which rows are not missing."""
        return self.text | ~np.isnan(self.numbers)

    @property
    def is_text(self) -> bool:
        """Whether most of its cells are text."""
        return self.codes is not None and bool(2 * self.text.sum() > self.filled.sum())

    @property
    def texts(self) -> list[str]:
        """The distinct cells that are text."""
        return list(compress(self.words, self.wordy))

    def keys(self) -> Ints:
        """Number the distinct values from 0; a missing one is -1."""
        if self.codes is None:
            return pd.factorize(self.numbers)[0]
        return np.where(self.filled, self.codes, -1)

    def cell(self, row: int) -> str:
        """Return a cell's text."""
        return _spelt(self.numbers[row]) if self.codes is None else self.words[self.codes[row]]

    def respelt(self, words: Iterable[str]) -> "Column":
        """Return it with other spellings of its ``words``, of which some may now be the same."""
        places, distinct = pd.factorize(np.array(list(words), dtype=object))
        wordy = self.wordy[np.unique(places, return_index=True)[1]]
        return replace(self, codes=places[self.codes], words=distinct.tolist(), wordy=wordy)

    def take(self, rows: Ints) -> "Column":
        """Return these rows."""
        codes = None if self.codes is None else self.codes[rows]
        return replace(self, numbers=self.numbers[rows], codes=codes)


@dataclass(frozen=True, eq=False)
class Sheet:
    """Equally long columns. A row of empty cells is a row of missing values."""

    path: Path
    columns: list[Column]
    named: bool  #: whether there is a header
    lines: Ints  #: each row's line in the file
    places: Ints  #: each row's place among the file's rows, from 0
    lengths: Ints  #: how many cells each row had, before it was padded
    separator: str = "\t"
    turned: bool = False  #: whether the file has these columns as its rows
    n_label_rows: int = 0  #: rows under the header that describe the columns

    def where(self, row: int, column: Column | None = None) -> str:
        """Name a row or a cell for a message."""
        place = f"{self.path}, {'column' if self.turned else 'line'} {self.lines[row]}"
        if column is None:
            return place
        return f"{place}, {'row' if self.turned else 'column'} {column.name or column.position + 1}"

    def take(self, rows: Ints) -> "Sheet":
        """Return these rows."""
        columns = [column.take(rows) for column in self.columns]
        return replace(
            self,
            columns=columns,
            lines=self.lines[rows],
            places=self.places[rows],
            lengths=self.lengths[rows],
        )

    def filled(self) -> Flags:
        """Say which rows hold anything."""
        found = np.zeros(len(self.lines), bool)
        for column in self.columns:
            found |= column.filled
        return found

    def fault(self, column: Column) -> str | None:
        """Describe the first cell of a column that is no number."""
        if not column.wordy.any() or not (text := column.text).any():
            return None
        row = int(text.argmax())
        return f"{self.where(row, column)}: {why_no_number(column.cell(row))}"


def _spelt(number: float) -> str:
    return "" if np.isnan(number) else f"{number:.15g}"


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


def _turned(lines: Lines) -> Lines:
    kept = [
        (line, row) for line, row in zip(lines.numbers, lines.cells(), strict=False) if any(row)
    ]
    width = Counter(len(row) for _, row in kept).most_common(1)[0][0]
    if len(kept[0][1]) == width - 1:
        kept[0][1].insert(0, "")
    for line, row in kept:
        if len(row) != width:
            raise DataError(
                f"{lines.path}, line {line}: {len(row)} cells where other lines have {width}. "
                "Give every line one cell per time point, with n/a for a missing value.",
                RAGGED,
            )
    text = join_cells(zip(*(row for _, row in kept), strict=True), lines.separator)
    return replace(lines, text=text, numbers=list(range(1, len(text) + 1)))


def _header(head: list[list[str]], header: str) -> tuple[list[str], bool]:
    """Return a name for each column, empty if it has none, and whether there is a header."""
    first, below = head[0], head[1:]
    usual = Counter(len(row) for row in below if any(row)).most_common(1)
    longer = usual and usual[0][0] == len(first) + 1 and any(extent(r) > len(first) for r in below)
    if longer and not all(map(is_value, first)):
        first = ["", *first]  # R leaves out the cell above its row names.
    extents = (min(extent(row), len(first)) for row in (first, *below))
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
            if extent(row) > width:
                raise DataError(
                    f"{lines.path}, line {line}: {extent(row)} cells where the table has {width}. "
                    "Correct the line, and quote any cell that holds the separator.",
                    RAGGED,
                ) from None
        raise DataError(
            f"{lines.path} has a quotation mark that is never closed, or a line with too many "
            "cells. Correct it.",
            RAGGED,
        ) from None
    words = {k for k, kind in enumerate(table.dtypes) if kind != np.float64}
    return table if words == as_text else _parse(lines, width, words | as_text, mark)


def _text_column(
    name: str, position: int, cells: "pd.Series", mark: str | None, missing: Collection[str]
) -> Column:
    codes, found = pd.factorize(cells.array[1:])
    words = [unicodedata.normalize("NFC", word.strip()) for word in found]  # macOS splits é in two
    if mark == "strict":  # In BIDS, commas separate the items of a list.
        values = np.array([math.nan if "," in word else read_number(word, ".") for word in words])
    else:
        mark = decimal_mark(words[:500]) or mark
        values = np.array([read_number(word, mark) for word in words])
    wordy = np.isnan(values) & ~np.array([word.lower() in missing for word in words], bool)
    return Column(name, position, values[codes], codes, words, wordy).respelt(words)


def parse_sheet(
    lines: Lines,
    *,
    header: str = "auto",
    strict: bool = False,
    missing_values: Collection[str] = (),
    verbatim: Callable[[str], bool] = lambda name: False,
) -> Sheet:
    """Parse a table's lines.

    ``header`` is auto, yes, no, or names: only if the first row has text. ``verbatim`` says by
    its name whether a column keeps its spelling, as ids must.
    """
    head = lines.cells(HEAD)
    left = 0 if strict else margin(head)
    names, named = _header([row[left:] or [""] for row in head], header)
    labels = _count_label_rows(head[1:]) if named and not strict else 0
    start, separator = named + labels, lines.separator
    # A quoted cell may span lines, as the labels of Qualtrics do.
    closed = np.cumsum([line.count('"') for line in lines.text[:HEAD]]) % 2 == 0
    skip = int(ends[start - 1]) + 1 if 0 < start <= len(ends := np.flatnonzero(closed)) else start
    # Where files were joined, a repeat of the header is an empty row.
    text = ["" if named and line == lines.text[0] else line for line in lines.text[skip:]]
    while text and not text[-1].strip(f' "{separator}'):
        text.pop()
    body = replace(lines, text=text, numbers=lines.numbers[skip:])
    as_text = {k for k, name in enumerate(names, left) if named and verbatim(name)}
    for row in head[start : start + 2]:
        as_text |= {k for k, cell in enumerate(row[: left + len(names)]) if not is_value(cell)}
    mark = "strict" if strict else usual_mark(head[start:], separator)
    table = _parse(body, left + len(names), as_text, mark)
    missing = MISSING | {code.lower() for code in missing_values}
    columns = []
    for k, name in enumerate(names):
        name, cells = unicodedata.normalize("NFC", name), table[k + left]
        if cells.dtype == np.float64:
            columns.append(Column(name, k, cells.to_numpy()[1:]))
        else:
            columns.append(_text_column(name, k, cells, mark, missing))
    count = len(table) - 1
    lengths = np.full(count, len(names))
    if count == len(text):  # no cell spans lines
        gaps = np.flatnonzero(~columns[-1].filled)
        rows = replace(body, text=[text[k] for k in gaps]).cells()
        lengths[gaps[: len(rows)]] = [len(row) - left for row in rows]
    numbers = np.array(body.numbers[:count], int)
    return Sheet(
        lines.path,
        columns,
        named,
        numbers,
        np.arange(count),
        lengths,
        separator,
        n_label_rows=labels,
    )


def read_sheet(
    path: Path,
    *,
    header: str = "auto",
    turned: bool = False,
    strict: bool = False,
    missing_values: Collection[str] = (),
    verbatim: Callable[[str], bool] = lambda name: False,
    max_rows: float = math.inf,
) -> Sheet:
    """Read a text table or a workbook; if ``turned``, its rows become columns."""
    lines = read_lines(path, max_rows, strict)
    sheet = parse_sheet(
        _turned(lines) if turned else lines,
        header=header,
        strict=strict,
        missing_values=missing_values,
        verbatim=verbatim,
    )
    return replace(sheet, turned=turned)
