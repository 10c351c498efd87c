"""Read a table into typed columns, a block of rows at a time, so that it takes little memory."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress, islice
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.limits import check_people
from bids_sgimme.tables.grid import (
    MISSING,
    Record,
    extent,
    is_number,
    is_value,
    read_rows,
    usual_mark,
)
from bids_sgimme.tables.numbers import decimal_mark, read_number, why_no_number

BLOCK_CELLS = 20_000


@dataclass(frozen=True, eq=False)
class Column:
    """A column's numbers and, if it holds any text or labels people, its cells as written."""

    name: str  #: empty if it has none
    position: int
    numbers: Floats  #: NaN where a cell is no number; single precision if that loses nothing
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
    lengths: Ints  #: how many cells each row had, before it was padded
    separator: str = "\t"
    turned: bool = False  #: whether the file has these columns as its rows

    def where(self, row: int, column: Column | None = None) -> str:
        """Name a row or a cell for a message."""
        place = f"{self.path}, {'column' if self.turned else 'line'} {self.lines[row]}"
        if column is None:
            return place
        return f"{place}, {'row' if self.turned else 'column'} {column.name or column.position + 1}"

    def take(self, rows: Ints) -> "Sheet":
        """Return these rows."""
        columns = [column.take(rows) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows], lengths=self.lengths[rows])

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


class _Builder:
    """Gathers one column. Only a block with text in it is read cell by cell."""

    def __init__(self, name: str, verbatim: bool, missing: Collection[str], strict: bool) -> None:
        self.name, self.verbatim, self.missing, self.strict = name, verbatim, missing, strict
        self.numbers: list[np.ndarray] = []
        self.codes: list[Ints | None] = []
        self.words: dict[str, int] = {}
        self.values: list[float] = []  # of the words

    def _plain(self, cells: Sequence[str], mark: str | None) -> Floats | None:
        joined = "\0".join(cells)
        if self.verbatim or "_" in joined:
            return None
        if mark == ",":
            if "." in joined or joined.count("\0") >= len(cells):
                return None
            cells = joined.replace(",", ".").split("\0")
        try:
            return np.array(cells, dtype=float)
        except ValueError:
            pass
        try:
            return np.array(["nan" if c.lower() in self.missing else c for c in cells], dtype=float)
        except ValueError:
            return None

    def _encode(self, cells: Sequence[str], mark: str | None) -> Ints:
        if not "".join(cells).isascii():  # macOS writes é as two characters
            cells = [unicodedata.normalize("NFC", cell) for cell in cells]
        new = [cell for cell in dict.fromkeys(cells) if cell not in self.words]
        mark = decimal_mark(new[:500]) or mark
        for cell in new:
            self.words[cell] = len(self.words)
            lists = self.strict and "," in cell
            self.values.append(math.nan if lists else read_number(cell, mark))
        return np.fromiter(map(self.words.__getitem__, cells), np.int32, len(cells))

    def add(self, cells: Sequence[str], mark: str | None) -> None:
        """Append a block's cells; ``mark`` is the table's decimal mark, if known."""
        numbers, codes = self._plain(cells, mark), None
        if numbers is None:
            codes = self._encode(cells, mark)
            numbers = np.fromiter(map(self.values.__getitem__, codes.tolist()), float, len(cells))
        with np.errstate(over="ignore"):
            single = numbers.astype(np.float32)
        self.numbers.append(numbers if ((single < numbers) | (single > numbers)).any() else single)
        self.codes.append(codes)

    def finish(self, position: int) -> Column:
        """Return the column, and let go of the blocks."""
        blocks, self.numbers = self.numbers, []
        numbers = np.concatenate([np.empty(0, np.float32), *blocks])
        wordy = self._wordy()
        if not (self.verbatim or wordy.any()):
            return Column(self.name, position, numbers)
        codes = [
            self._encode(list(map(_spelt, block.tolist())), ".") if own is None else own
            for block, own in zip(blocks, self.codes, strict=True)
        ]
        joined = np.concatenate([np.empty(0, np.int32), *codes])
        return Column(self.name, position, numbers, joined, list(self.words), self._wordy())

    def _wordy(self) -> Flags:
        absent = np.array([word.lower() in self.missing for word in self.words], bool)
        return np.isnan(self.values) & ~absent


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


def _turned(path: Path, records: Iterator[Record]) -> Iterator[Record]:
    kept = [(line, row) for line, row in records if any(row)]
    width = Counter(len(row) for _, row in kept).most_common(1)[0][0]
    if len(kept[0][1]) == width - 1:
        kept[0][1].insert(0, "")
    for line, row in kept:
        if len(row) != width:
            raise DataError(
                f"{path}, line {line}: {len(row)} cells where other lines have {width}. Give "
                "every line one cell per time point, with n/a for a missing value."
            )
    return enumerate(map(list, zip(*(row for _, row in kept), strict=True)), 1)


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


def _blocks(path: Path, records: Iterator[Record], names: list[str]) -> Iterator[list[Record]]:
    """Cut rows to the header's width. Where files were joined, its repeat is an empty row."""
    width, spare = len(names), list[Record]()
    while block := list(islice(records, BLOCK_CELLS // width + 1)):
        for line, row in block:
            if len(row) > width and any(row[width:]):
                raise DataError(
                    f"{path}, line {line}: {extent(row)} cells where the table has {width}. "
                    "Correct the line, and quote any cell that holds the separator."
                )
            del row[width:]
            if row == names or not any(row):
                row[:] = [""] * width
        # Empty rows wait for a filled one, so that those at the end of the file are dropped.
        end = next((k for k in range(len(block), 0, -1) if any(block[k - 1][1])), 0)
        if end:
            yield [*spare, *block[:end]]
            spare = []
        spare += block[end:]


def read_sheet(
    path: Path,
    *,
    header: str = "auto",
    turned: bool = False,
    strict: bool = False,
    missing_values: Collection[str] = (),
    verbatim: Callable[[str], bool] = lambda name: False,
    people: Callable[[list[str]], int | None] = lambda names: None,
    max_rows: float = math.inf,
) -> Sheet:
    """Read a text table or a workbook.

    ``header`` is auto, yes, no, or names: only if the first row has text.

    ``verbatim`` says by its name whether a column keeps its
    spelling, as ids must. ``people`` is given the header as soon as it is known, may refuse it,
    and returns the column in which too many distinct values end the reading.
    """
    records, separator = read_rows(path, max_rows, strict)
    records = _turned(path, records) if turned else records
    head = list(islice(records, 200))
    if not head:
        raise DataError(f"{path} holds no table. Copy or create it again.")
    names, named = _header([row for _, row in head], header)
    missing = MISSING | {code.lower() for code in missing_values}
    builders = [_Builder(name, named and verbatim(name), missing, strict) for name in names]
    counted = people(names)
    lines, lengths, mark = [np.empty(0, np.int32)], [np.empty(0, np.int32)], None
    for block in _blocks(path, chain(head[named:], records), names):
        lines.append(np.array([line for line, _ in block], np.int32))
        lengths.append(np.array([len(row) for _, row in block], np.int32))
        rows = [row + [""] * (len(names) - len(row)) for _, row in block]
        if mark is None and not strict and "," in "".join(map("".join, rows)):
            mark = usual_mark(chain.from_iterable(rows), separator)
        for builder, cells in zip(builders, zip(*rows, strict=True), strict=True):
            builder.add(cells, mark)
        if counted is not None:
            check_people(len(builders[counted].words.keys() - {""}))
    del records, head  # They hold the file's text.
    columns = [builder.finish(k) for k, builder in enumerate(builders)]
    return Sheet(
        path, columns, named, np.concatenate(lines), np.concatenate(lengths), separator, turned
    )
