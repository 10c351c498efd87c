"""Choose regions, and merge them into networks."""

import difflib
import fnmatch
import re

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import UsageError
from bids_sgimme.signals.atlas.model import labels_in, plain_key


def _lookup(wanted: str, names: list[str], networks: list[str]) -> list[int]:
    """Take ``wanted`` as the first of these that fits: name, network, number, pattern."""
    # Without its punctuation, a pattern or a span could pass for a name: 1-3 for 13.
    loose = () if re.search(r"[*?\[]|^\d+-\d+$", wanted) else (plain_key,)
    for same in (str, str.lower, *loose):
        for column in (names, networks):
            if found := [k for k, text in enumerate(column) if text and same(text) == same(wanted)]:
                return found
    if span := re.fullmatch(r"(\d+)(?:-(\d+))?", wanted):
        first, last = int(span[1]), int(span[2] or span[1])
        # Where numbers name the regions there is no counting, unless it could not be mistaken.
        numbers = labels_in(names)
        if numbers and (names[0].isdecimal() or not last <= len(names) < min(numbers)):
            within = [k for k, number in enumerate(numbers) if first <= number <= last]
            return within if first in numbers and last in numbers else []
        return list(range(first - 1, last)) if 1 <= first <= last <= len(names) else []
    return [k for k, name in enumerate(names) if fnmatch.fnmatchcase(name.lower(), wanted.lower())]


def select_regions(regions: pd.DataFrame, wanted: tuple[str, ...], origin: str) -> pd.DataFrame:
    """Return the rows that ``--regions`` picks, in the atlas's order; all if it picks none."""
    names = regions["name"].tolist()
    networks = regions["network"].tolist() if "network" in regions else []
    chosen: set[int] = set()
    for item in wanted:
        found = _lookup(item, names, networks)
        if not found:
            close = difflib.get_close_matches(item, names + sorted(set(networks) - {""}), 3, 0.4)
            raise UsageError(
                f"{origin} has no region or network {item!r} among its {len(names)} regions. "
                f"Names there include: {', '.join(close or names[:3])}. Correct --regions."
            )
        chosen.update(found)
    return regions.iloc[sorted(chosen)] if wanted else regions


def without_network(regions: pd.DataFrame) -> list[str]:
    """Name the regions that belong to no network, and so to none of ``average_networks``."""
    return regions["name"][regions["network"] == ""].tolist()


def networks_of(regions: pd.DataFrame) -> pd.DataFrame:
    """Return the regions' networks as if they were regions, in order of appearance."""
    names = [name for name in dict.fromkeys(regions.get("network", ())) if name]
    if not names:
        raise UsageError(
            f"The region {regions['name'].iloc[0]} belongs to no network, nor does any other, so "
            "--average-networks cannot place them. Give the atlas's table a column 'network'."
        )
    return pd.DataFrame({"name": names, "network": names})


def average_networks(values: Floats, regions: pd.DataFrame) -> Floats:
    """Average the columns of each network in ``networks_of``, with equal weights.

    A column without any value is skipped. A single missing cell leaves a gap, since a mean over
    other regions would be a step in the series.
    """
    names, present = networks_of(regions)["name"], ~np.isnan(values).all(axis=0)
    means = np.full((len(values), len(names)), np.nan)
    for k, name in enumerate(names):
        if (members := present & (regions["network"] == name).to_numpy()).any():
            means[:, k] = values[:, members].mean(axis=1)
    return means
