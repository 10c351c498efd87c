"""Files for other programs: R's CSV, and GraphML."""

import csv
import io
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from bids_sgimme.io.files import as_text, write_bytes, write_text


class _Missing(float):
    """Written bare, as numbers are."""

    def __repr__(self) -> str:
        return "NA"


def _cell(value: Any) -> Any:
    if pd.isna(value):
        return _Missing()
    if isinstance(value, str):
        return as_text(value)
    return (
        int(value) if isinstance(value, float) and value % 1 == 0 and abs(value) < 1e15 else value
    )


def write_r_csv(path: Path, table: pd.DataFrame, header: bool) -> None:
    """Write a table as R's ``write.csv`` does: text in quotes, and NA for what is missing."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    if header:
        writer.writerow(map(as_text, table.columns))
    writer.writerows(map(_cell, row) for row in table.itertuples(index=False))
    write_text(path, text.getvalue())


def write_graphml(path: Path, graph: Any) -> None:
    """Write an igraph graph."""
    with tempfile.TemporaryFile() as file:
        graph.write_graphml(file)
        file.seek(0)
        write_bytes(path, file.read())
