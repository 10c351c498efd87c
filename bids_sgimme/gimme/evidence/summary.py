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


def _shares(counts: Ints, drawn: Ints) -> Floats:
    return (counts.T / np.where(drawn > 0, drawn, np.nan)).T


def _path_table(found: Floats, selected: Floats, listed: Flags, layout: Layout) -> pd.DataFrame:
    p = selected.shape[-2]
    opposite = np.full_like(selected, np.nan)
    opposite[..., :p] = selected[..., :p].swapaxes(-1, -2)
    *_, target, column = cells = np.nonzero(listed)
    variables = pd.array(layout.nodes, dtype="str")
    return pd.DataFrame(
        {
            "source": variables.take(layout.node[column]),
            "target": variables.take(target),
            "lag": layout.lag[column],
            "found": found[cells],
            "selected": selected[cells],
            "reversed": opposite[cells],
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
    selected = _shares(tally.selected, tally.drawn)
    listed = found | (selected >= LISTED)
    listed[..., len(original.layout.columns) :] = False  # residual covariances are no paths
    paths = _path_table(found.astype(int), selected, listed, original.layout)
    paths.insert(0, "participant_id", people[np.nonzero(listed)[0]])
    overall = selected[tally.drawn > 0].mean(axis=0)
    clustered = size > 1 and not original.given
    return Stability(
        len(tally.jaccard),
        membership if original.divided and clustered else membership[:0],
        subgroups if clustered else subgroups[:0],
        paths,
        _path_table(found.mean(axis=0), overall, listed.max(axis=0), original.layout),
        halves,
    )
