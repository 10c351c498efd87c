"""The counts of the resampling as tables."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.gimme.evidence.stability import Halves, Original, Tally
from bids_sgimme.gimme.inputs.layout import Layout

#: A path that a person lacks is listed if at least this share of their resamples has it.
LISTED = 0.25


@dataclass(frozen=True)
class Stability:
    """How the results held up under resampling."""

    n_resamples: int
    #: ``participant_id``, ``subgroup`` and ``probability``; empty if there are no subgroups.
    membership: pd.DataFrame
    #: ``partition`` (subgroup, or walktrap if that is not used), ``label``, ``n_people``,
    #: ``stability``.
    subgroups: pd.DataFrame
    #: ``participant_id``, ``source``, ``target``, ``lag``, ``found``, ``selected``, ``reversed``.
    paths: pd.DataFrame
    #: The same shares for each path, as means over everyone.
    group_paths: pd.DataFrame
    halves: Halves


def _shares(counts: Floats | Ints, drawn: Ints) -> Floats:
    return (counts.T / np.where(drawn > 0, drawn, np.nan)).T


def _path_table(
    found: Floats | Flags, counts: Floats | Ints, drawn: Ints, listed: Flags, layout: Layout
) -> pd.DataFrame:
    """Tabulate the ``listed`` cells (N, p, D), with ``counts`` as shares of ``drawn``."""
    who, target, column = cells = np.nonzero(listed)
    p, variables = counts.shape[1], pd.array(layout.nodes, dtype="str")
    opposite = np.where(column < p, counts[who, np.minimum(column, p - 1), target], np.nan)
    return pd.DataFrame(
        {
            "source": variables.take(layout.node[column]),
            "target": variables.take(target),
            "lag": layout.lag[column],
            "found": found[cells].astype(np.result_type(found, int)),
            "selected": _shares(counts[cells], drawn[who]),
            "reversed": _shares(opposite, drawn[who]),
        }
    )


def summarise(
    original: Original, tally: Tally, halves: Halves, found: Flags, ids: list[str]
) -> Stability:
    """Tabulate a tally. ``found`` (N, p, D) marks the paths that the search chose."""
    labels, people = original.labels, np.array(ids, dtype=object)
    size = tally.placed.shape[1]
    membership = pd.DataFrame(
        {
            "participant_id": np.repeat(people, size),
            "subgroup": np.tile(np.arange(size) + 1, len(ids)),
            "probability": _shares(tally.placed, tally.drawn).ravel(),
        }
    )
    subgroups = pd.DataFrame(
        {
            "partition": "subgroup" if original.divided else "walktrap",
            "label": np.arange(size) + 1,
            "n_people": np.bincount(labels[labels > 0], minlength=size + 1)[1:],
            "stability": pd.DataFrame(tally.jaccard).mean(),
        }
    )
    layout, drawn = original.layout, tally.drawn
    listed = found | (tally.selected >= np.maximum(LISTED * drawn, 1)[:, None, None])
    listed[..., len(layout.columns) :] = False  # residual covariances are no paths
    paths = _path_table(found, tally.selected, drawn, listed, layout)
    paths.insert(0, "participant_id", people[np.nonzero(listed)[0]])
    shares = np.zeros((1, *found.shape[1:]))
    for k in np.flatnonzero(drawn):
        shares += tally.selected[k] / drawn[k]
    everyone = found.mean(axis=0)[None], shares, (drawn > 0).sum(keepdims=True)
    clustered = size > 1 and not original.given
    return Stability(
        len(tally.jaccard),
        membership if original.divided and clustered else membership[:0],
        subgroups if clustered else subgroups[:0],
        paths,
        _path_table(*everyone, listed.any(axis=0)[None], layout),
        halves,
    )
