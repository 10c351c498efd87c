"""Read the cells of an Excel workbook as text."""

import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from bids_sgimme.errors import DataError
from bids_sgimme.io.files import require_file
from bids_sgimme.limits import MAX_TABLE_BYTES

WORKBOOKS = (".xlsx", ".xlsm")


def _text(cell: Any) -> str:
    if cell.value is None:
        return ""
    if isinstance(cell.value, int | float) and re.fullmatch("00+", cell.number_format):
        # An id such as 007 is stored as 7, with its zeros in the format.
        return str(cell.value).zfill(len(cell.number_format))
    return str(cell.value).strip()


def _sheets(path: Path) -> dict[str, list[list[str]]]:
    import openpyxl  # slow to import

    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_TABLE_BYTES:
            raise OverflowError(f"it unpacks to more than {MAX_TABLE_BYTES // 10**6} MB")
    sheets = {}
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # Some programs record the wrong ones.
                sheets[sheet.title] = [[_text(cell) for cell in row] for row in sheet.iter_rows()]
    return sheets


def read_sheet(path: Path) -> list[list[str]]:
    """Return the equally long rows of the one sheet that holds a table with numbers."""
    require_file(path)
    try:
        sheets = _sheets(path)
    except Exception as error:  # zipfile, the XML parser and openpyxl each have their own
        raise DataError(
            f"{path} cannot be read as an Excel workbook ({error}). Save it again as .xlsx or .csv."
        ) from None
    tables = {name: rows for name, rows in sheets.items() if any(map(any, rows))}
    if len(tables) > 1:  # Cover sheets and notes have no row with several cells and a number.
        tables = {
            name: rows
            for name, rows in tables.items()
            if any(sum(map(bool, row)) > 1 and re.search(r"\d", "".join(row)) for row in rows)
        }
    if len(tables) > 1:
        raise DataError(
            f"{path} has tables on several sheets: {', '.join(tables)}. Keep one, or hide the rest."
        )
    rows = next(iter(tables.values()), [])
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) if any(row) else [] for row in rows]
