"""Read the cells of an Excel workbook or an SPSS file as text."""

import io
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from bids_sgimme.core.errors import DataError
from bids_sgimme.core.limits import MAX_TABLE_BYTES
from bids_sgimme.core.reasons import Reason
from bids_sgimme.io.files import require_file

#: Rows of cells, by the name of their sheet.
Sheets = dict[str, list[list[str]]]


class UnreadableError(DataError):
    """A file is damaged, or not in the format that its name promises."""

    reason = Reason("a file that cannot be read")


def check_bytes(path: Path, unpacked: int = 0) -> None:
    """Refuse a file that is missing, empty or too large, on disk or once unpacked."""
    if max(require_file(path).stat().st_size, unpacked) > MAX_TABLE_BYTES:
        raise DataError(
            f"{path} is larger than the limit of {MAX_TABLE_BYTES // 10**6} MB for a table. "
            "Split it, or keep only the columns that you need.",
            Reason("the file is too large"),
        )


def _text(value: Any, number_format: str = "") -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, int) and re.fullmatch("00+", number_format):
        # An id such as 007 is stored as 7, with its zeros in the format.
        return str(value).zfill(len(number_format))
    return str(value).strip()


def _xlsx(path: Path) -> Sheets:
    import openpyxl  # slow to import

    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_TABLE_BYTES:
            raise OverflowError(f"it unpacks to more than {MAX_TABLE_BYTES // 10**6} MB")

    def cells(data_only: bool) -> dict[str, list[tuple[Any, ...]]]:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles
            book = openpyxl.load_workbook(file, read_only=True, data_only=data_only)
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            for sheet in visible:
                sheet.reset_dimensions()  # Some programs record the wrong ones.
            return {sheet.title: list(sheet.iter_rows()) for sheet in visible}

    written, sheets = cells(data_only=False), {}
    formulas = [
        (title, k, j)
        for title, rows in written.items()
        for k, row in enumerate(rows)
        for j, cell in enumerate(row)
        if cell.data_type == "f"
    ]
    saved = cells(data_only=True) if formulas else written
    for title, rows in saved.items():
        sheets[title] = [[_text(cell.value, cell.number_format) for cell in row] for row in rows]
    # A script leaves a formula's result empty or zero. Such a cell is then no number.
    results = [saved[title][k][j] for title, k, j in formulas]
    all_zero = len(results) > 2 and all(cell.value == 0 for cell in results)
    for (title, k, j), cell in zip(formulas, results, strict=True):
        if all_zero or (cell.value is None and cell.data_type == "n"):
            sheets[title][k][j] = "="
    return sheets


def _xls(path: Path) -> Sheets:
    import xlrd

    book = xlrd.open_workbook(str(path), formatting_info=True, logfile=io.StringIO())

    def text(cell: Any) -> str:
        if cell.ctype == xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return str(moment.time() if cell.value < 1 else moment)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        return _text(cell.value, book.format_map[book.xf_list[cell.xf_index].format_key].format_str)

    visible = (sheet for sheet in book.sheets() if not sheet.visibility)
    return {sheet.name: [list(map(text, row)) for row in sheet.get_rows()] for sheet in visible}


def _sav(path: Path) -> Sheets:
    """Values that the file declares missing are empty. Labelled codes stay numbers."""
    import pyreadstat

    table = pyreadstat.read_sav(path)[0]
    rows = [list(map(_text, row)) for row in table.itertuples(index=False)]
    return {"": [list(table.columns), *rows]}


def spss_labels(path: Path) -> dict[str, dict[float, str]]:
    """Return the labels of an SPSS file's nominal variables."""
    import pyreadstat

    about = pyreadstat.read_sav(path, metadataonly=True)[1]
    labelled = about.variable_value_labels.items()
    return {name: own for name, own in labelled if about.variable_measure[name] == "nominal"}


WORKBOOKS = {".xlsx": _xlsx, ".xlsm": _xlsx, ".xls": _xls, ".sav": _sav}


def read_workbook(path: Path) -> list[list[str]]:
    """Return the equally long rows of the one sheet that holds a table with numbers."""
    check_bytes(path)
    try:
        sheets = WORKBOOKS[path.suffix.lower()](path)
    except Exception as error:  # each library has its own
        raise UnreadableError(
            f"{path} cannot be read as a {path.suffix} file ({error}). Save it again, or as .csv.",
            Reason("the file cannot be read"),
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
            f"{path} has tables on several sheets: {', '.join(tables)}. Keep one, or hide "
            "the rest.",
            Reason("the file has tables on several sheets"),
        )
    rows = next(iter(tables.values()), [])
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) if any(row) else [] for row in rows]
