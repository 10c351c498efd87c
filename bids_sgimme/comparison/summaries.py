"""Summarise each person's network: by region, between sets of regions, and as a whole."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import sparse

from bids_sgimme.core.compiled import Floats

#: A connection of this strength or more, of either sign, counts towards density.
PRESENT = 0.1


def summarise(
    strengths: Floats,
    connections: pd.DataFrame,
    networks: Mapping[str, str],
    arrows: pd.DataFrame | None = None,
) -> tuple[Floats, pd.Index]:
    """Return the summaries of (scan, connection) strengths, and their names.

    A summary is a mean strength, with each connection counted in the sign that it has in the
    sample. Absolute values would make the noisier people look more strongly connected. In- and
    out-strength are over what has a direction: lagged connections, and the same-time ``arrows``.
    """
    first, second, lag = (connections[name].tolist() for name in ("first", "second", "lag"))
    known = set() if arrows is None else set(zip(arrows["source"], arrows["target"], strict=True))
    members: dict[tuple[str, str], list[int]] = {("mean strength", "all"): list(range(len(lag)))}
    for k, (a, b) in enumerate(zip(first, second, strict=True)):
        names = [] if lag[k] else [("strength", a), ("strength", b)]
        for source, target in (a, b), (b, a):
            if (source == a) if lag[k] else ((source, target) in known):
                names += [("out-strength", source), ("in-strength", target)]
        if networks.get(a) and networks.get(b):
            pair = sorted({networks[a], networks[b]})
            names.append(
                ("within network" if len(pair) == 1 else "between networks", " – ".join(pair))
            )
        for name in names:
            members.setdefault(name, []).append(k)
    members = dict(sorted(members.items(), key=lambda item: item[0][0]))
    sizes = np.array([len(own) for own in members.values()])
    columns = np.concatenate(list(members.values()))
    weights = np.sign(np.nanmean(strengths, axis=0))[columns] / np.repeat(sizes, sizes)
    means = sparse.csr_array((weights, columns, np.r_[0, sizes.cumsum()]), (len(sizes), len(lag)))
    values = (means @ strengths.T).T
    density = np.where(np.isnan(values[:, 0]), np.nan, (np.abs(strengths) >= PRESENT).mean(axis=1))
    index = pd.MultiIndex.from_tuples([("density", "all"), *members], names=["summary", "of"])
    return np.column_stack([density, values]), index
