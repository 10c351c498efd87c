"""Read a table with one row per person, and match its ids to ours."""

import logging
import math
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.privacy import identifying_columns
from bids_sgimme.io.files import read_json
from bids_sgimme.tables.codes import code_message, undeclared_code, without_codes
from bids_sgimme.tables.grid import MISSING, name_key
from bids_sgimme.tables.ids import match_ids
from bids_sgimme.tables.names import find_id, is_id_name
from bids_sgimme.tables.numbers import is_doubtful, read_number
from bids_sgimme.tables.reading import Entry, listed, note
from bids_sgimme.tables.sheet import Column, Sheet, read_sheet

logger = logging.getLogger(__name__)

#: ABIDE, among others, writes this for a missing value.
MISSING_CODE = "-9999"
#: A column with more distinct values than this, nearly all numbers, was meant as numbers.
MOST_LEVELS = 4

#: By column, the label of each code.
Levels = dict[str, dict[float, str]]


def _spelt_alike(cells: list[str]) -> list[str]:
    """Give 'ADHD', 'adhd' and 'ADHD.' their commonest spelling. Genotypes such as Aa stay."""

    def key(cell: str) -> str:
        plain = unicodedata.normalize("NFKC", cell).removesuffix(".")
        return plain if len(plain) == 2 else plain.casefold()

    usual: dict[str, str] = {}
    for cell, _ in Counter(sorted(cells)).most_common():
        usual.setdefault(key(cell), cell)
    return [usual[key(cell)] for cell in cells]


def is_bids_tsv(path: Path) -> bool:
    """Say whether a table belongs to a BIDS dataset, or has a BIDS sidecar."""
    folders = [path.absolute().parent]
    while folders[-1].name.startswith(("sub-", "ses-")) or folders[-1].name == "phenotype":
        folders.append(folders[-1].parent)
    named = path.stem in ("participants", "sessions") or len(folders) > 1
    described = named and (folders[-1] / "dataset_description.json").exists()
    return path.suffix == ".tsv" and (described or path.with_suffix(".json").is_file())


def _as_text(sheet: Sheet, column: Column, declared: Collection[str], strict: bool) -> "pd.Series":
    """In a BIDS table only n/a is missing, so that NA and None can be categories."""
    absent = {*({"", "n/a"} if strict else MISSING), MISSING_CODE, *map(str.lower, declared)}
    words = ["" if word.lower() in absent else word for word in column.words]
    cells = [words[code] for code in np.asarray(column.codes).tolist()]
    text, first = column.text, column.cell(int(column.text.argmax()))
    if is_doubtful(first) and not strict:
        raise DataError(str(sheet.fault(column)))
    if 4 * text.sum() < column.filled.sum() and len(set(cells)) > MOST_LEVELS:
        logger.warning("%s Until then the column is read as text.", sheet.fault(column))
    return pd.Series([c or None for c in (cells if strict else _spelt_alike(cells))], dtype="str")


def typed_table(
    sheet: Sheet, columns: list[Column], declared: Collection[str], strict: bool = False
) -> pd.DataFrame:
    """Make numbers of the columns that hold nothing else; the others stay text.

    ``attrs["faults"]`` describes, by column, a cell that looks like an undeclared missing code.
    """
    typed, faults = {}, {}
    for column in columns:
        name = column.name if sheet.named else f"V{column.position + 1}"
        if name in typed:
            raise DataError(f"{sheet.path}: two columns are named {name}. Give each its own name.")
        if column.text.any():
            typed[name] = _as_text(sheet, column, declared, strict)
            continue
        typed[name] = numbers = without_codes(column.numbers, (*declared, MISSING_CODE))
        if (code := undeclared_code(numbers, declared)) is not None:
            faults[name] = code_message(sheet.where(int((numbers == code).argmax()), column), code)
    table = pd.DataFrame(typed, index=range(len(sheet.lines)))
    table.attrs["faults"] = faults
    return table


def refuse_codes(table: pd.DataFrame) -> pd.DataFrame:
    """Return columns of a ``typed_table``, unless one of them holds an undeclared code."""
    faults = table.attrs.get("faults", {})
    if found := [faults[name] for name in table.columns if name in faults]:
        raise DataError(found[0])
    return table


def find_column(header: list[str], names: tuple[str, ...]) -> int | None:
    """Return the position of the first of ``names`` that a header has, however it is spelt."""
    keys = list(map(name_key, header))
    for name in names:
        if name_key(name) in keys:
            return header.index(name) if name in header else keys.index(name_key(name))
    return None


def named_column(name: str, phenotypes: pd.DataFrame, flag: str) -> "pd.Series":
    """Return the phenotype that a setting names, however it is spelt."""
    columns = phenotypes.columns.tolist()
    at = find_column(columns, (name,))
    if at is None:
        known = ", ".join(columns[:30]) or "none; give --participants-file"
        raise UsageError(f"{flag}: there is no phenotype column {name}. The columns are: {known}.")
    return phenotypes.iloc[:, at]


def read_filled_rows(
    path: Path, id_columns: Collection[str], declared: Collection[str], header: str = "yes"
) -> Sheet:
    """Read a table that may have ids, without its empty rows. A BIDS table is read strictly."""
    keys, strict = set(map(name_key, id_columns)), is_bids_tsv(path)
    sheet = read_sheet(
        path,
        header="yes" if strict else header,
        strict=strict,
        missing_values=declared,
        verbatim=lambda name: not name or name_key(name) in keys or is_id_name(name),
    )
    if strict and len(sheet.columns) == 1 and set(sheet.columns[0].name) & set(",; "):
        raise DataError(
            f"{path} has no tabs in its first line. BIDS wants a header there, with tabs between "
            "the columns. Save it so."
        )
    filled = sheet.filled()
    sheet = sheet if filled.all() else sheet.take(np.flatnonzero(filled))
    if strict and len(short := np.flatnonzero(sheet.lengths < len(sheet.columns))):
        raise DataError(
            f"{sheet.where(short[0])}: {sheet.lengths[short[0]]} cells where the header has "
            f"{len(sheet.columns)}. BIDS wants a cell for each column, with n/a if it is missing."
        )
    return sheet


def records_of(sheet: Sheet, who: Column, declared: Collection[str]) -> pd.DataFrame:
    """Return a table's named columns, indexed by ``who`` as text."""
    ids = np.array(who.words, dtype=object)[who.codes]
    if len(lost := np.flatnonzero(ids == "")):
        raise DataError(f"{sheet.where(lost[0])}: the id is missing. Correct the line.")
    if sum(column.name == who.name != "" for column in sheet.columns) > 1:
        raise DataError(f"{sheet.path}: two columns are named {who.name}. Give each its own name.")
    columns = [column for column in sheet.columns if column.name and column is not who]
    table = typed_table(sheet, columns, declared, is_bids_tsv(sheet.path))
    table.index = pd.Index(ids, name="participant_id", dtype="str")
    table.attrs["id"] = who.name
    return table


def read_records(
    path: Path,
    id_columns: tuple[str, ...] = (),
    *,
    id_column: str | None = None,
    missing_values: Collection[str] = (),
) -> pd.DataFrame:
    """Read a table with a header, indexed by its id column as text.

    That is the first of ``id_columns`` that it has. Without any, it is ``id_column`` if the table
    has that, and else the column that is named as people's ids are.
    """
    names = id_columns or ((id_column,) if id_column else ())
    sheet = read_filled_rows(path, names, missing_values)
    header = [column.name for column in sheet.columns]
    at = find_column(header, names)
    who = sheet.columns[at] if at is not None else None if id_columns else find_id(sheet, None)
    if who is None:
        raise DataError(
            f"{path} has no column {names[0] if names else 'participant_id'}; its header starts "
            f"with {', '.join(header[:4])[:80]}. Give its id column that name"
            f"{'' if id_columns else ', or name it with --id-column'}."
        )
    return records_of(sheet, who, missing_values)


def read_levels(path: Path) -> Levels:
    """Return the labels that a BIDS sidecar gives to numeric codes."""
    sidecar = path.with_suffix(".json")
    found = {}
    for name, about in read_json(sidecar).items() if sidecar.is_file() else ():
        levels = about.get("Levels") if isinstance(about, dict) else None
        labels = {
            number: " ".join(str(t.get("Description", "") if isinstance(t, dict) else t).split())
            for code, t in (levels.items() if isinstance(levels, dict) else ())
            if not math.isnan(number := read_number(code, "."))
        }
        plain = len(set(labels.values())) == len(labels) and all(
            0 < len(t) <= 40 for t in labels.values()
        )
        if labels:
            found[name] = labels if plain else {code: f"{code:g}" for code in labels}
    return found


def with_levels(column: "pd.Series", labels: Mapping[float, str] | None) -> "pd.Series":
    """Make categories of codes. Levels that explain only a few values leave a quantity one."""
    if not labels or not pd.api.types.is_numeric_dtype(column):
        return column
    if 2 * column.dropna().drop_duplicates().isin(list(labels)).sum() <= column.nunique():
        return column
    return column.map(lambda code: labels.get(code, f"{code:g}"), na_action="ignore").astype("str")


def read_phenotypes(
    path: Path, ids: list[str], id_column: str | None = None, missing_values: Collection[str] = ()
) -> pd.DataFrame:
    """Return one row for each of ``ids``, empty for those the table lacks."""
    table = read_records(path, id_column=id_column, missing_values=missing_values)
    if table.index.has_duplicates:
        twice = table.index[table.index.duplicated()][0]
        raise DataError(f"{path}: {twice} has two rows. Keep one row per person.")
    matched = match_ids(ids, table.index.tolist())
    if not matched:
        raise DataError(
            f"{path} lists none of the people analysed, such as {ids[0]}. Make its ids match."
        )
    for name, labels in read_levels(path).items():
        if name in table:
            table[name] = with_levels(table[name], labels)
    refuse_codes(table.drop(columns=list(identifying_columns(table))).select_dtypes("number"))
    table = table.reindex([matched.get(name) for name in ids]).set_axis(pd.Index(ids))
    table.attrs = {}
    return table


def describe_phenotypes(path: Path, table: pd.DataFrame) -> list[Entry]:
    """Record where the phenotypes came from, and who has none."""
    entries = [Entry("file", path.name, "phenotypes")]
    if table.shape[1] and len(absent := table.index[table.isna().all(axis=1)]):
        entries.append(
            note(
                f"{len(absent):,} of {len(table):,} people have no phenotypes in {path.name}: "
                f"{listed(absent.tolist())}. Check that its ids match."
            )
        )
    if kinds := identifying_columns(table):
        entries.append(
            note(
                f"Phenotype columns that could identify people are not screened: {len(kinds)}, "
                f"each holding {' or '.join(dict.fromkeys(kinds.values()))}."
            )
        )
    return entries
