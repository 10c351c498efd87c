"""Choose the columns of a table with a row per person or visit, and record that choice."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from bids_sgimme.core.checks.codes import is_whole
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.messages import listed
from bids_sgimme.core.privacy import identifying_columns
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.tables.measures import matches
from bids_sgimme.tables.names import find_column, is_id_name, name_key, rank_of
from bids_sgimme.tables.phenotypes import refuse_codes, with_levels
from bids_sgimme.tables.reading import (
    Entry,
    announce_reading,
    label_note,
    note,
    reading_lines,
)


def choose(table: pd.DataFrame, patterns: Sequence[str], flag: str) -> list[str]:
    """Return the columns that names or patterns select, in the order given."""
    names, chosen = list(table.columns), []
    for pattern in patterns:
        found = [pattern] if pattern in names else [n for n in names if matches(n, pattern)]
        if not found and (at := find_column(names, (pattern,))) is not None:
            found = [names[at]]
        if not found:
            shown = ", ".join(names[:40]) + (", ..." if len(names) > 40 else "")
            raise UsageError(f"--{flag} {pattern} names no column. There are: {shown}.")
        chosen += found
    return list(dict.fromkeys(chosen))


def auxiliary_columns(table: pd.DataFrame, patterns: Sequence[str], flag: str) -> pd.DataFrame:
    """Return outcomes or covariates, in which codes that the file labels are categories."""
    chosen, levels = (
        refuse_codes(table[choose(table, patterns, flag)]),
        table.attrs.get("levels", {}),
    )
    return chosen.assign(**{name: with_levels(chosen[name], levels.get(name)) for name in chosen})


def _why_no_measure(name: str, column: "pd.Series") -> str | None:
    """Say what a column of numbers looks like, if that is a counter or a cluster's id."""
    values = column.dropna().to_numpy(float)
    if len(values) < 10 or not is_whole(values):
        return None
    if (np.diff(np.sort(values)) == 1).all():
        return "counts the rows"
    distinct, steps = len(np.unique(values)), np.diff(values)
    if distinct > 2 and np.count_nonzero(steps) == distinct - 1 < len(values) / 3:
        return "keeps each value for one stretch of rows, as the id of a school or a site does"
    if distinct > 2 and re.search(r"(id|nr|code)$", name_key(name)) and values.min() > 100:
        return "looks like an identifier"
    return None


def measures_among(table: pd.DataFrame, flag: str = "indicators") -> list[str]:
    """Return the columns that are no ids, names, dates or free text. Ask about doubtful ones."""
    kinds, names, doubts = identifying_columns(table), [], {}
    for name, column in table.items():
        name, kind = str(name), kinds.get(str(name))
        if not pd.api.types.is_numeric_dtype(column):
            # Numbers with a stray word or a unit are meant as a measure, and are refused as one.
            numeric = column.dropna().str.match(r"\W*\d").mean() > 0.5
            if not is_id_name(name) and (kind is None or (kind == "free text" and numeric)):
                names.append(name)
        elif (
            kind
            or rank_of(name, "row")
            or (is_id_name(name) and is_whole(column.to_numpy(float)))
            or (table.attrs.get("label_rows") and rank_of(name, "metadata"))
        ):
            continue
        elif doubt := _why_no_measure(name, column):
            doubts[name] = doubt
        else:
            names.append(name)
    for name, doubt in doubts.items():
        raise UsageError(
            f"The column {name} {doubt}. Say which columns to use: --{flag} {shlex.join(names)}, "
            f"with {name} too if it is a measure."
        )
    return names


def record_reading(table: pd.DataFrame, roles: Mapping[str, Iterable[str]]) -> list[str]:
    """Print what each column of ``read_people`` was taken for, and return those lines."""
    who = table.attrs.get("id")
    entries = [Entry("column", who or "the row names", "id")] if who is not None else []
    entries += [Entry("column", name, role) for role, names in roles.items() for name in names]
    unused = table.drop(columns=[entry.name for entry in entries], errors="ignore")
    private = identifying_columns(unused)
    entries += [Entry("column", name, "ignored") for name in unused if name not in private]
    if private:
        entries.append(
            note(
                Reason(
                    "Columns ignored as they could identify people: {count}.", count=len(private)
                )
            )
        )
    entries += label_note(table.attrs.get("label_rows", 0))
    if who is None:
        entries.append(
            note(Reason("No column is named as an id, so people are numbered by their rows."))
        )
    if empty := table.attrs.get("empty"):
        reason = Reason(
            "{count:,} rows are empty: {ids}.", count=len(empty), ids=Named(listed(empty))
        )
        entries.append(note(reason))
    announce_reading(entries)
    return reading_lines(entries)
