"""Read a table with one row per person, and match its ids to ours."""

import logging
import math
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.core.checks.codes import undeclared_code
from bids_sgimme.core.confounds import confound_of
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.messages import listed
from bids_sgimme.core.privacy import identifying_columns, without_labels
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.core.series import session_key
from bids_sgimme.core.spellings import merge_spellings
from bids_sgimme.io.files import read_json
from bids_sgimme.tables.ids import ids_in, no_ids, with_our_ids
from bids_sgimme.tables.lines import ragged
from bids_sgimme.tables.names import find_column, find_id, is_id_name, name_key, rank_of
from bids_sgimme.tables.numbers import (
    MISSING,
    code_message,
    is_doubtful,
    read_number,
    trusts_values,
    without_codes,
)
from bids_sgimme.tables.reading import Entry, note
from bids_sgimme.tables.sheet import Column, Sheet, read_sheet
from bids_sgimme.tables.workbook import spss_labels

logger = logging.getLogger(__name__)

#: ABIDE, among others, writes this for a missing value.
MISSING_CODE = "-9999"
#: A column with more distinct values than this, nearly all numbers, was meant as numbers.
MOST_LEVELS = 4
#: Among short codes such as EU, NA may be a group if this share of the rows has it.
NA_GROUP = 0.15

#: By column, the label of each code.
Levels = dict[str, dict[float, str]]
#: A row for each person, and a row for each of their sessions with the columns that change.
Phenotypes = tuple[pd.DataFrame, pd.DataFrame]


def is_bids_tsv(path: Path) -> bool:
    """Say whether a table belongs to a BIDS dataset, or has a BIDS sidecar."""
    folders = [path.absolute().parent]
    while folders[-1].name.startswith(("sub-", "ses-")) or folders[-1].name == "phenotype":
        folders.append(folders[-1].parent)
    named = path.stem in ("participants", "sessions") or len(folders) > 1
    described = named and (folders[-1] / "dataset_description.json").exists()
    return path.suffix == ".tsv" and (described or os.path.lexists(path.with_suffix(".json")))


def _as_text(
    sheet: Sheet, column: Column, declared: Collection[str], strict: bool
) -> tuple["pd.Series", str | None]:
    """Return a column's labels, and what makes them doubtful. In BIDS only n/a is missing."""
    cells = pd.Series(column.cells, dtype="str")
    absent = {"", "n/a"} if strict else set(MISSING)
    fault, labels = None, {word.casefold() for word in column.words}
    are_codes = all(len(word) <= 3 and word.isupper() for word in column.words)
    if are_codes and not strict and "NA" not in declared and (cells == "NA").mean() >= NA_GROUP:
        if len(labels) == 1 or trusts_values(declared):
            absent.remove("na")
        else:
            fault = (
                f"{sheet.path}: NA in {column.name} may be a group or a missing value. Give "
                "--missing-values NA if it is missing, or --missing-values none if not."
            )
    is_mistyped = 4 * column.text.sum() < column.filled.sum() and cells.nunique() > MOST_LEVELS
    if is_mistyped or any(w[0] == "=" or (is_doubtful(w) and not strict) for w in column.words[:1]):
        fault = sheet.fault(column)
    absent |= {MISSING_CODE, *(code.lower() for code in declared if code != "none")}
    return cells.mask(cells.str.lower().isin(absent)), fault


def _with_top_ages(column: Column) -> Column:
    """BIDS lets ages above 88 be written as 89+."""
    if not rank_of(column.name, "age") or not all(re.fullmatch(r"\d+\+", w) for w in column.words):
        return column
    ages = pd.to_numeric(pd.Series(column.cells).str.removesuffix("+"), errors="coerce")
    numbers = np.where(column.text, ages, column.numbers)
    return Column(column.name, column.position, numbers, np.zeros_like(column.text))


def _named_twice(sheet: Sheet, name: str) -> DataError:
    message = f"{sheet.path}: two columns are named {name}. Give each its own name."
    return DataError(message, Reason("two columns have one name"))


def typed_table(
    sheet: Sheet, columns: list[Column], declared: Collection[str], strict: bool = False
) -> pd.DataFrame:
    """Make numbers of the columns that hold nothing else; the others stay text.

    ``attrs["faults"]`` says, by column, what stops an analysis that uses it: a cell that looks
    like an undeclared code, say. ``attrs["levels"]`` has the labels of numeric codes, and
    ``attrs["declared"]`` all that the sidecar lists as levels.
    """
    typed, faults = {}, {}
    for column in columns:
        name = column.label
        if name in typed:
            faults[name] = str(_named_twice(sheet, name))
            continue
        column, fault = _with_top_ages(column) if column.words else column, None
        if column.text.any():
            labels, fault = _as_text(sheet, column, declared, strict)
            typed[name] = labels if name == "units" else merge_spellings(labels)  # mV is not MV
        else:
            typed[name] = numbers = without_codes(column.numbers, (*declared, MISSING_CODE))
            if not trusts_values(declared) and (code := undeclared_code(numbers)) is not None:
                fault = code_message(sheet.where(int((numbers == code).argmax()), column), code)
        if fault and not is_id_name(name) and confound_of(name) != "site":
            faults[name] = fault
    table = pd.DataFrame(typed, index=range(len(sheet.lines)))
    table.attrs = {
        "faults": faults,
        "levels": read_levels(sheet.path),
        "label_rows": sheet.n_label_rows,
    }
    table.attrs["declared"] = {name: list(own) for name, own in _sidecar_levels(sheet.path).items()}
    return table


def refuse_codes(table: pd.DataFrame) -> pd.DataFrame:
    """Return columns of a ``typed_table``, unless one of them has a fault."""
    faults = table.attrs.get("faults", {})
    if found := [faults[name] for name in table.columns if name in faults]:
        raise DataError(found[0])
    return table


def named_column(name: str, phenotypes: pd.DataFrame, flag: str) -> "pd.Series":
    """Return the phenotype that a setting names, however it is spelt."""
    columns = phenotypes.columns.tolist()
    at = find_column(columns, (name,))
    if at is None:
        known = ", ".join(columns[:30]) or "none; give --participants-file"
        raise UsageError(
            f"{flag}: there is no phenotype column {name}. The columns are: {known}.",
            Reason("a phenotype that an option names is missing"),
        )
    return phenotypes.iloc[:, at]


def _read_sheet(path: Path, keys: Collection[str], declared: Collection[str], header: str) -> Sheet:
    strict, keys = is_bids_tsv(path), set(map(name_key, keys))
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
            "the columns. Save it so.",
            Reason("the table of phenotypes is not tab-separated"),
        )
    for row in np.flatnonzero(
        sheet.filled() & (sheet.lengths < len(sheet.columns)) & strict
    ).tolist():
        raise ragged(sheet.where(row), sheet.lengths[row], len(sheet.columns))
    return sheet


def _indexed(sheet: Sheet, who: Column, declared: Collection[str]) -> pd.DataFrame:
    columns = [column for column in sheet.columns if column.name and column is not who]
    table = typed_table(sheet, columns, declared, is_bids_tsv(sheet.path))
    if who.name in table:
        raise _named_twice(sheet, who.name)
    table.attrs["id"] = who.name
    return table.set_axis(pd.Index(ids_in(sheet, who), name="participant_id", dtype="str"))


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
    sheet = _read_sheet(path, names, missing_values, "yes").without_empty_rows()
    at = find_column([column.name for column in sheet.columns], names)
    who = sheet.columns[at] if at is not None else None if id_columns else find_id(sheet, None)
    if who is None:
        raise no_ids(sheet, *id_columns[:1])
    return _indexed(sheet, who, missing_values)


def read_people(
    path: Path, id_column: str | None, missing_values: Collection[str] = ()
) -> pd.DataFrame:
    """Read a table that may lack ids. Without those or row names, row-7 is its seventh row."""
    whole = _read_sheet(path, [id_column or ""], missing_values, "names")
    sheet, count = whole.without_empty_rows(), len(whole.lines)
    who, first = find_id(sheet, id_column), sheet.columns[0]
    if who is None and sheet.named and not first.name and pd.Index(first.keys()).is_unique:
        who = first if first.filled.all() else None
    if who is not None:
        return _indexed(sheet, who, missing_values)
    table = typed_table(
        sheet, [c for c in sheet.columns if c.name or not sheet.named], missing_values
    )
    ids = pd.Index([f"row-{k + 1:0{len(str(count))}}" for k in range(count)], name="participant_id")
    table.attrs["empty"] = ids[~whole.filled()].tolist()
    return table.set_axis(ids[whole.filled()])


def _sidecar_levels(path: Path) -> dict[str, dict[str, Any]]:
    """Return each column's ``Levels`` as BIDS sidecars give them.

    A person's ``sub-01_sessions.tsv`` inherits from the dataset's ``sessions.json``.
    """
    sidecars = [path.with_suffix(".json")]
    if path.name.endswith("_sessions.tsv"):
        sidecars.insert(0, path.parent.parent / "sessions.json")
    described = {
        k: v for own in filter(os.path.lexists, sidecars) for k, v in read_json(own).items()
    }
    return {
        name: about["Levels"]
        for name, about in described.items()
        if isinstance(about, dict) and isinstance(about.get("Levels"), dict)
    }


def read_levels(path: Path) -> Levels:
    """Return the labels of numeric codes, from an SPSS file or from BIDS sidecars."""
    if path.suffix.lower() == ".sav":
        return spss_labels(path)
    found = {}
    for name, levels in _sidecar_levels(path).items():
        labels = {
            number: " ".join(str(t.get("Description", "") if isinstance(t, dict) else t).split())
            for code, t in levels.items()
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


def usable_phenotypes(table: pd.DataFrame, named: Collection[str] | None) -> pd.DataFrame:
    """Label a ``typed_table``'s codes, and drop the columns with a fault unless they are needed.

    Those are the confounds, and the columns whose ``name_key`` is in ``named``. The text of
    every other column is hidden, unless the sidecar lists it, so that no result can show it. With
    ``named`` None the table is not for results, and stays as it was written.
    """
    faults, levels = table.attrs.get("faults", {}), table.attrs.get("levels", {})
    declared = table.attrs.get("declared", {})
    hidden = {
        str(name): without_labels(column, declared.get(name, ()))
        for name, column in table.select_dtypes(exclude=["number", "bool"]).items()
        if named is not None
        and name_key(str(name)) not in named
        and not (table.index.has_duplicates and rank_of(str(name), "session") == 1)
    }
    table = table.assign(**{n: with_levels(table[n], levels[n]) for n in levels if n in table})
    labelled = {name for name in levels if name in table and table[name].dtype == "str"}
    dropped = [name for name in faults if name in table and name not in labelled]
    for name in dropped:
        if name_key(name) in (named or ()) or confound_of(name):
            raise DataError(faults[name], Reason("a phenotype that is needed has a wrong cell"))
        logger.warning("%s Until then the column is not used.", faults[name])
    table = table.assign(**hidden).drop(columns=dropped)
    table.attrs = {}
    return table


def split_visits(records: pd.DataFrame) -> Phenotypes:
    """Divide a table by id and session into the columns of people and those of their visits.

    A person's age is that of their first visit.
    """
    records = records.rename_axis(["participant_id", "session"])
    by_person = records.groupby(level=0)
    changing = [name for name in records if by_person[name].nunique().max() > 1]
    steady = [name for name in records if name not in changing or rank_of(name, "age")]
    people = by_person[steady].first() if steady else by_person.size().to_frame()[[]]
    return people.rename_axis(None), records[changing] if changing else pd.DataFrame()


def read_phenotypes(
    path: Path,
    ids: list[str],
    id_column: str | None = None,
    missing_values: Collection[str] = (),
    named: Collection[str] | None = None,
) -> Phenotypes:
    """Return a row for each of ``ids``, and the columns that change between a person's sessions."""
    table = read_records(path, id_column=id_column, missing_values=missing_values)
    table, sessions = usable_phenotypes(table, named), pd.Series("", table.index)
    if table.index.has_duplicates and (found := [n for n in table if rank_of(n, "session") == 1]):
        labels = table.pop(found[0]).map(lambda s: s if isinstance(s, str) else f"{s:g}")
        sessions = labels.str.removeprefix("ses-")
    table.index = pd.MultiIndex.from_arrays([table.index, sessions])
    if table.index.has_duplicates:
        twice = table.index[table.index.duplicated()][0][0]
        raise DataError(
            f"{path}: {twice} has two rows. Keep one row per person, or per session.",
            Reason("a person has two rows of phenotypes"),
        )
    people, visits = split_visits(with_our_ids(table, ids, path))
    return people.reindex(ids), visits


def merged(first: Phenotypes, second: Phenotypes) -> Phenotypes:
    """Add to people's and visits' columns those of another table that they lack."""
    (people, visits), (more, theirs) = first, second
    if visits.size and theirs.size:
        visits = visits.rename(index=session_key, level=1).combine_first(
            theirs.rename(index=session_key, level=1)
        )
    return people.join(
        more.drop(columns=people.columns, errors="ignore")
    ), visits if visits.size else theirs


def describe_phenotypes(path: Path, table: pd.DataFrame) -> list[Entry]:
    """Record where the phenotypes came from, and who has none."""
    entries = [Entry("file", path.name, "phenotypes")]
    if table.shape[1] and len(absent := table.index[table.isna().all(axis=1)]):
        reason = Reason(
            "{count:,} of {total:,} people have no phenotypes in {file}: {ids}. Check that its "
            "ids match.",
            count=len(absent),
            total=len(table),
            file=Named(path.name),
            ids=Named(listed(absent.tolist())),
        )
        entries.append(Entry("caution", "", "", reason))
    if kinds := identifying_columns(table):
        reason = Reason(
            "Phenotype columns that could identify people are not screened: {count}, each "
            "holding {kinds}.",
            count=len(kinds),
            kinds=Named(" or ".join(dict.fromkeys(kinds.values()))),
        )
        entries.append(note(reason))
    return entries
