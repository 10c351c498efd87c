"""Read the table that names an atlas's regions, and may locate them."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from bids_sgimme.core.errors import DataError
from bids_sgimme.tables.lines import read_lines
from bids_sgimme.tables.numbers import MISSING, is_number
from bids_sgimme.tables.sheet import read_sheet

AXES = ["x", "y", "z"]

#: Headings in order of preference, in lower case and with spaces between words.
_HEADINGS = {
    "index": ("index", "id", "number", "roi label", "value", "component", "roi", "label"),
    "name": ("name", "roi name", "region name", "difumo names", "label", "region", "roi", "node"),
    "network": (
        "network",
        "network label",
        "network name",
        "net name",
        "community",
        "yeo networks7",
    ),
    "hemisphere": ("hemisphere", "hemi"),
    "x": ("x", "mni x", "x mni", "r"),
    "y": ("y", "mni y", "y mni", "a"),
    "z": ("z", "mni z", "z mni", "s"),
}
_BACKGROUND = ("background", "unknown", "none", "???", "clear label", "medial wall", "medial_wall")
#: What atlases write for a region that belongs to no network.
_NO_NETWORK = (
    *MISSING,
    "-",
    "???",
    "none",
    "no network",
    "no network found",
    "not assigned",
    "unassigned",
    "uncertain",
    "undefined",
    "unknown",
    "unlabeled",
    "unlabelled",
)


def _is_whole(cell: str) -> bool:
    return cell.removesuffix(".0").isdecimal()


def _heading(cell: str) -> str:
    return cell.lower().replace("_", " ").removesuffix("(mm)").strip()


def _by_heading(rows: list[list[str]]) -> dict[str, int]:
    """Find the columns. 'label' and 'roi' head numbers in some tables and names in others."""
    header = list(map(_heading, rows[0]))
    numbers = [k for k, cell in enumerate(rows[1] if len(rows) > 1 else []) if _is_whole(cell)]
    found: dict[str, int] = {}
    for role, words in _HEADINGS.items():
        for word in words:
            if word in header and header.index(word) not in found.values():
                at = header.index(word)
                if role != "index" or word not in _HEADINGS["name"] or at in numbers:
                    found.setdefault(role, at)
    if not all(axis in found for axis in AXES):
        found = {role: at for role, at in found.items() if role not in AXES}
    return found


def _columns(path: Path, rows: list[list[str]]) -> tuple[dict[str, int], int]:
    """Find the columns by header or, without one, by content; also return the first data row."""
    found = _by_heading(rows)
    if "name" in found or "x" in found:
        return found, 1
    kinds = "".join("n" if is_number(cell) else "t" for cell in rows[0])
    layouts = {
        "t": ("name",),
        "n": ("name",),
        "nnn": AXES,
        "tnnn": ("name", *AXES),
        "nnnt": (*AXES, "name"),
        "ttn": ("abbreviation", "name", "index"),  # as AAL's table is
    }
    roles = ("index", "name") if kinds.startswith("nt") else layouts.get(kinds)
    if roles is None:
        raise DataError(
            f"{path}: no column names the regions. Add a header line with index and name, "
            "or with name, x, y and z."
        )
    return {role: at for at, role in enumerate(roles)}, 0


def _key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).lower().rstrip(". ")


def network_names(networks: Iterable[object]) -> list[str]:
    """Spell each network as it first is, so that a stray capital does not split it; "" for none."""
    first = dict.fromkeys(_NO_NETWORK, "")
    return [first.setdefault(_key(name), name) for name in map(str, networks)]


def _by_hemisphere(names: list[str], sides: list[str]) -> list[str]:
    """Tell apart the names that both hemispheres use: ``cuneus_L`` and ``cuneus_R``."""
    counts = Counter(map(_key, names))
    return [
        f"{name}_{side}" if counts[_key(name)] > 1 and side.lower() not in MISSING else name
        for name, side in zip(names, sides, strict=True)
    ]


def checked_labels(table: pd.DataFrame, origin: Path | str) -> pd.DataFrame:
    """Drop the background, refuse what would confuse two regions, and sort by index."""
    # Some atlases count their regions from 0, so only a row named as background is dropped.
    table = table[~((table["index"] == 0) & table["name"].str.lower().isin(_BACKGROUND))]
    if table.empty:
        raise DataError(f"{origin} lists no regions. Give one line per region.")
    for role in ("index", "name"):
        value, count = Counter(table[role]).most_common(1)[0]
        if count > 1:
            raise DataError(f"{origin}: two regions have the {role} {value}. Give each its own.")
    table = table.assign(network=network_names(table["network"]))
    return table.sort_values("index", ignore_index=True)


def read_labels(path: Path) -> pd.DataFrame:
    """Return ``index``, ``name``, ``network`` and any x, y and z, in the order of the index."""
    lines = read_lines(path)
    head = [row for row in lines.cells(2) if any(row)] or [[""]]
    filled = [k for k in range(max(map(len, head))) if any(row[k : k + 1] > [""] for row in head)]
    head = [row[filled[0] : filled[-1] + 1] for row in head] if filled else head
    places, has_header = _columns(path, head)
    header = "yes" if has_header else "no"
    sheet = read_sheet(lines, header=header, verbatim=lambda name: True).without_empty_rows()
    columns = {role: sheet.columns[at] for role, at in places.items()}
    rows = range(len(sheet.lines))
    cells = {role: [column.cell(k) for k in rows] for role, column in columns.items()}
    indices = cells.get("index", [str(k + 1) for k in rows])
    names = [" ".join(name.split()) for name in cells.get("name", indices)]
    for k, index, name in zip(rows, indices, names, strict=True):
        if not (_is_whole(index) and name):
            raise DataError(f"{sheet.where(k)}: give a whole number as index, and a name.")
    if names and _key(names[-1]) in ("total", "sum", "mean", "average"):
        raise DataError(f"{sheet.where(-1)}: {names[-1]!r} is no region. Delete the line.")
    if "name" in columns and _heading(columns["name"].name) == "difumo names":  # they repeat
        names = [f"{name} {index}" for name, index in zip(names, indices, strict=True)]
    axes = {axis: columns[axis] for axis in AXES if axis in columns}
    for column in (column for column in axes.values() if column.words):
        where = sheet.where(int(column.text.argmax()))
        raise DataError(f"{where}: {column.words[0]!r} is no coordinate. Give a number, in mm.")
    table = {
        "index": [int(float(index)) for index in indices],
        "name": pd.array(_by_hemisphere(names, cells.get("hemisphere", [""] * len(rows))), str),
        "network": cells.get("network", [""] * len(rows)),
        **{axis: column.numbers for axis, column in axes.items()},
    }
    return checked_labels(pd.DataFrame(table), path)
