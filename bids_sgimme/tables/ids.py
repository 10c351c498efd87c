"""Check people's ids, and match those of one table to another's."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.tables.sheet import Column, Sheet

_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average", "median", "stdev")


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")


def _bare(name: str) -> str:
    return re.sub(r"^sub(-|_|(?=\d))", "", _folded(name))


def _unpadded(name: str) -> str:
    number = re.fullmatch(r"0*(\d+)(\.0)?", _bare(name))
    return number[1] if number else _bare(name)


def no_ids(sheet: Sheet, wanted: str | None = None) -> DataError:
    """Refuse a table without a column of people's ids, or without the ``wanted`` one."""
    names = ", ".join(column.name for column in sheet.columns[:4])[:80]
    remedy = "Give it one." if wanted else "Name the column of ids with --id-column."
    return DataError(
        f"{sheet.path} has no column {wanted or 'participant_id'}; its header starts with "
        f"{names}. {remedy}",
        Reason("a table has no id column"),
    )


def ids_in(sheet: Sheet, who: Column) -> np.ndarray:
    """Return each row's id. One missing id makes pandas, R and spreadsheets write all as 12.0."""
    codes, written = pd.factorize(who.cells)
    ids = np.array([re.sub(r"^(\d+)\.0$", r"\1", name) for name in written], object)[codes]
    for row in np.flatnonzero(ids == "").tolist():
        message = f"{sheet.where(row)}: the id is missing. Correct the line."
        raise DataError(message, Reason("a line has no id"))
    return np.asarray(ids)


def check_ids(ids: Iterable[str], where: object, repeated: bool | None = None) -> None:
    """Refuse a row of totals, and ids so alike that they may split one person.

    Where people have ``repeated`` rows, 007, 7 and sub-7 are that alike.
    """
    counts = Counter(ids)
    if repeated is None:
        repeated = any(count > 1 for count in counts.values())
    seen: dict[str, str] = {}
    for name in counts:
        if _folded(name).rstrip(":") in _SUMMARIES:
            raise DataError(f"{where}: the row {name} looks like a summary. Remove it.")
        if (other := seen.setdefault((_unpadded if repeated else _folded)(name), name)) != name:
            raise DataError(
                f"{where}: {other} and {name} may be one person. Spell them the same if they "
                "are, and differently if not."
            )


def match_ids(ids: list[str], theirs: list[str]) -> dict[str, str]:
    """Map each of ``ids`` to its spelling in ``theirs``, if it has one.

    Ids match as written; failing that, without ``sub-`` and in any case; failing that,
    without the leading zeros that spreadsheets drop. Each only where it is unambiguous.
    """
    known = set(theirs)
    matched = {name: name for name in ids if name in known}
    for key in (_bare, _unpadded):
        our_counts, their_counts = Counter(map(key, set(ids))), Counter(map(key, known))
        unique = {key(name): name for name in known if their_counts[key(name)] == 1}
        for name in ids:
            if name not in matched and our_counts[key(name)] == 1 and key(name) in unique:
                matched[name] = unique[key(name)]
    return matched


def with_our_ids(table: pd.DataFrame, ids: list[str], source: object) -> pd.DataFrame:
    """Keep these people's rows of a table that is indexed by id first, under our spelling."""
    if not (matched := match_ids(ids, table.index.unique(0).tolist())):
        raise DataError(
            f"{source} lists none of the people analysed, such as {ids[0]}. Make its ids match.",
            Reason("a table lists none of the people"),
        )
    ours = {theirs: own for own, theirs in matched.items()}
    return table[table.index.get_level_values(0).isin(list(ours))].rename(index=ours, level=0)
