"""Choose the columns of a table with a row per person or visit, and record that choice."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from bids_sgimme.core.privacy import identifying_columns
from bids_sgimme.tables.names import is_id_name
from bids_sgimme.tables.patterns import is_whole
from bids_sgimme.tables.reading import Entry, announce_reading, note, reading_lines


def _is_measure(name: str, column: "pd.Series", identifies: str | None) -> bool:
    if not pd.api.types.is_numeric_dtype(column):
        # Numbers with a stray word or a unit are meant as a measure, and are refused as one.
        numeric = column.dropna().str.match(r"\W*\d").mean() > 0.5
        return identifies is None or (identifies == "free text" and numeric)
    values = column.dropna().to_numpy(float)
    counts = len(values) > 5 and (np.diff(np.sort(values)) == 1).all()
    return not (identifies or counts or (is_id_name(name) and is_whole(values)))


def measures_among(table: pd.DataFrame) -> list[str]:
    """Return the columns that are no ids, counters, names, dates or free text."""
    kinds = identifying_columns(table)
    return [name for name in table if _is_measure(name, table[name], kinds.get(name))]


def record_reading(table: pd.DataFrame, roles: Mapping[str, Iterable[str]]) -> list[str]:
    """Print what each column of ``read_people`` was taken for, and return those lines."""
    who = table.attrs.get("id")
    entries = [Entry("column", who or "the row names", "id")] if who is not None else []
    entries += [Entry("column", name, role) for role, names in roles.items() for name in names]
    unused = table.drop(columns=[entry.name for entry in entries], errors="ignore")
    private = identifying_columns(unused)
    entries += [Entry("column", name, "ignored") for name in unused if name not in private]
    if private:
        entries.append(note(f"Columns ignored as they could identify people: {len(private)}."))
    if who is None:
        entries.append(note("No column is named as an id, so people are numbered by their rows."))
    announce_reading(entries)
    return reading_lines(entries)
