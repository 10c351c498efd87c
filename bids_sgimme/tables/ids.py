"""Check people's ids, and match those of one table to another's."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from bids_sgimme.core.errors import DataError

_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average", "median", "stdev")


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")


def _bare(name: str) -> str:
    return re.sub(r"^sub(-|_|(?=\d))", "", _folded(name))


def _unpadded(name: str) -> str:
    number = re.fullmatch(r"0*(\d+)(\.0)?", _bare(name))
    return number[1] if number else _bare(name)


def without_point(name: str) -> str:
    """One missing id makes pandas, R and spreadsheets write all of them as 12.0."""
    return re.sub(r"^(\d+)\.0$", r"\1", name)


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
