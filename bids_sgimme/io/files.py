"""Reading and writing whole files. A file is either complete or absent."""

import csv
import io
import json
import math
import os
import re
import secrets
import shlex
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from bids_sgimme.core.errors import DataError, MissingInputError
from bids_sgimme.core.limits import MAX_TABLE_BYTES
from bids_sgimme.core.reasons import Reason

#: The cells that are turned into text at a time.
BLOCK = 200_000
_NEEDS_QUOTES = re.compile(r'[\t"\r\n]')
#: A signed number is no formula. Leading apostrophes count, so that the guard can be undone.
_MAX_POINTER_BYTES = 1024
_FORMULA = re.compile(r"'*(=|[-+@](?![\d.]*([eE][-+]?\d+)?$))")


def _not_fetched(path: Path, what: str, command: str) -> MissingInputError:
    return MissingInputError(
        f"{path} is {what}. Fetch its content, in its folder, with: {command} "
        f"{shlex.quote(path.name)}",
        Reason("a file whose content was not fetched"),
    )


def require_file(path: Path) -> Path:
    """Return ``path`` if it is a file with content."""
    if path.is_symlink() and not path.exists():
        raise _not_fetched(path, "a link to nothing", "datalad get")
    if not path.is_file():
        raise MissingInputError(f"{path} does not exist, or is not a file. Check the path.")
    if path.stat().st_size == 0:
        raise DataError(f"{path} is empty. Copy or create it again.", Reason("an empty file"))
    start = path.read_bytes() if path.stat().st_size < _MAX_POINTER_BYTES else b""
    if start.startswith(b"version https://git-lfs"):
        raise _not_fetched(path, "only a Git LFS pointer", "git lfs pull --include")
    if re.match(rb"(/|(\.\./)*\.git/)annex/objects/", start):
        raise _not_fetched(path, "only a git-annex pointer", "datalad get")
    return path


def require_folder(path: Path) -> Path:
    """Return ``path`` if it is a folder."""
    if not path.is_dir():
        raise MissingInputError(f"{path} does not exist, or is not a folder. Check the path.")
    return path


def read_text(path: Path) -> str:
    """Read a UTF-8 file, with or without a byte-order mark."""
    if require_file(path).stat().st_size > MAX_TABLE_BYTES:
        raise DataError(
            f"{path} is larger than the limit of {MAX_TABLE_BYTES // 10**6} MB for a table. "
            "Split it, or keep only the columns that you need.",
            Reason("a file is too large"),
        )
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(
            f"{path} is not UTF-8 text. Save it again as UTF-8.", Reason("a file is not UTF-8 text")
        ) from None


def read_json(path: Path) -> dict[str, Any]:
    """Read a JSON object."""
    text = read_text(path)
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(
            f"{path} is not valid JSON ({error}). Correct it.",
            Reason("a sidecar is not valid JSON"),
        ) from None
    if not isinstance(content, dict):
        raise DataError(
            f"{path} must hold one JSON object, in braces. Correct it.",
            Reason("a sidecar is not valid JSON"),
        )
    return content


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write beside the destination, then rename, since jobs share folders and get killed."""
    partial = path.with_name(f".{secrets.token_hex(16)}.partial")
    try:
        if not (folder := path.parent).is_dir():
            folder.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    except BaseException as error:
        with suppress(OSError):
            partial.unlink()
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise


def remove_partial_files(folder: Path, before: float) -> None:
    """Remove what killed runs left half written. Newer files may be another job's, in progress."""
    for path in folder.rglob(".*.partial"):
        with suppress(OSError):
            if path.stat().st_mtime < before:
                path.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    """Write a whole file."""
    with replacing(path) as file:
        file.write(content)


def copy_file(source: Path, target: Path) -> None:
    """Copy a whole file."""
    with source.open("rb") as content, replacing(target) as file:
        shutil.copyfileobj(content, file)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text."""
    write_bytes(path, text.encode())


def plain(value: Any) -> Any:
    """Convert to what JSON can hold; a number that does not exist becomes null."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, Path):  # whose folders may hold the user's name
        return value.name if value.is_absolute() else value.as_posix()
    return value


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Write a JSON object."""
    write_text(path, json.dumps(plain(content), indent=2, ensure_ascii=False) + "\n")


def as_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _as_written(cell: Any) -> Any:
    guarded = isinstance(cell, str) and cell.startswith("'") and _FORMULA.match(cell)
    return cell[1:] if guarded else cell


def _unguarded(table: pd.DataFrame) -> pd.DataFrame:
    """Undo ``as_text`` in the header, and in every cell of text."""
    if any(_as_written(name) is not name for name in table.columns.tolist()):
        table = table.rename(columns=_as_written)
    for at, kind in enumerate(table.dtypes):
        if kind.kind == "O":
            column = table.iloc[:, at]
            if any(_as_written(cell) is not cell for cell in column.unique()):
                table.isetitem(at, column.map(_as_written))
    return table


def _spelt(numbers: np.ndarray, digits: int) -> np.ndarray:
    """Return the text of each number. One call formats them all, and each different one once."""
    codes, values = pd.factorize(numbers.ravel() + 0.0)  # which leaves no negative zero
    texts = (f"%.{digits}g " * len(values) % tuple(values.tolist())).split()
    return np.array([*texts, "n/a"], object)[codes].reshape(numbers.shape)


def _cell(value: Any) -> str:
    """Return a cell's text, in quotes if it holds a tab, a quote or a line break."""
    text = str(as_text(value))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _cells(column: "pd.Series[Any]") -> np.ndarray:
    """Return the text of a column that holds no floats. Each different value is spelt once."""
    if column.dtype == object:  # in which 1, 1.0 and True would count as the same
        return np.where(column.isna(), "n/a", np.array([*map(_cell, column)], object))
    codes, values = pd.factorize(column)
    return np.array([*map(_cell, values), "n/a"], object)[codes]


def _write_rows(path: Path, header: Iterable[Any], blocks: Iterable[np.ndarray]) -> None:
    """Write blocks of finished cells. Joining them takes a fifth of the time of ``csv``."""
    with replacing(path) as file:
        for rows in chain([[[*map(_cell, header)]]], (block.tolist() for block in blocks)):
            lines = ["\t".join(row) or '""' for row in rows]  # an empty line would be no row
            file.write("\n".join([*lines, ""]).encode())


def write_tsv(path: Path, table: pd.DataFrame, digits: int = 10) -> None:
    """Write a BIDS table: tabs, a header, and n/a for what is missing."""
    is_float = np.array([kind.kind == "f" for kind in table.dtypes], bool)
    numbers = (table if is_float.all() else table.iloc[:, is_float]).to_numpy(
        float, na_value=np.nan
    )
    others = {at: _cells(table.iloc[:, at]) for at in np.flatnonzero(~is_float).tolist()}
    size = BLOCK // max(len(is_float), 1) + 1

    def block(rows: slice) -> np.ndarray:
        cells = np.empty((len(numbers[rows]), len(is_float)), object)
        cells[:, is_float] = _spelt(numbers[rows], digits)
        for at, column in others.items():
            cells[:, at] = column[rows]
        return cells

    _write_rows(
        path, table.columns, (block(np.s_[k : k + size]) for k in range(0, len(table), size))
    )


def write_matrix(path: Path, values: np.ndarray, nodes: Sequence[str]) -> None:
    """Write a square matrix with its nodes' names along both margins."""
    names, size = np.array([[_cell(node)] for node in nodes], object), BLOCK // len(nodes) + 1
    parts = (np.s_[k : k + size] for k in range(0, len(nodes), size))
    blocks = (np.hstack([names[rows], _spelt(values[rows], 10)]) for rows in parts)
    _write_rows(path, ["Node", *nodes], blocks)


def read_tsv(path: Path, text_columns: tuple[str, ...] = ()) -> pd.DataFrame:
    """Read a table that ``write_tsv`` wrote. Ids and names stay text, whatever they look like."""
    names = ("participant_id", "source", "target", "Node", "region", "variable", *text_columns)
    content = require_file(path).read_bytes()
    table = pd.read_csv(
        io.BytesIO(content),
        sep="\t",
        na_values=["n/a"],
        keep_default_na=False,
        skip_blank_lines=False,
        dtype=dict.fromkeys(names, str),
    )
    return _unguarded(table) if b"'" in content else table


def read_numbers(path: Path) -> pd.DataFrame:
    """Read such a table of numbers, indexed by its first column.

    pandas would keep each column apart, which takes many seconds for a whole brain's connections.
    """
    with require_file(path).open(encoding="utf-8", newline="") as file:
        reader, ids, rows = csv.reader(file, delimiter="\t"), [], []
        key, *names = map(_as_written, next(reader))
        for name, *cells in reader:
            ids.append(_as_written(name))
            rows.append(np.array(["nan" if cell == "n/a" else cell for cell in cells], float))
    values = np.reshape(rows, (len(ids), len(names)))
    return pd.DataFrame(values, pd.Index(ids, name=key), names, copy=False)
