"""In which connections a subgroup differs from the other people."""

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.families import family_permutations
from bids_sgimme.core.statistics import permutation_p

PERMUTATIONS = 499


def _standardised(values: Floats) -> Floats:
    flat = values.reshape(len(values), -1)
    return np.asarray((flat - flat.mean(axis=0)) / np.maximum(flat.std(axis=0), 1e-12))


def _contrasts(values: Floats, labels: Ints) -> Floats:
    members = (labels == np.arange(1, labels.max() + 1)[:, None]).astype(float)
    counts = members.sum(axis=1, keepdims=True)
    spread = np.sqrt(np.maximum(counts * (len(labels) - counts) / (len(labels) - 1), 1))
    return np.asarray((np.abs(members @ values) / spread).max(axis=0))


def largest_contrasts(values: Floats, labels: Ints) -> Floats:
    """Return, per cell of ``values`` (N, ...), the largest |z| of a subgroup against the rest."""
    return _contrasts(_standardised(values), labels).reshape(values.shape[1:])


def beats_permuted_labels(
    values: Floats, labels: Ints, alpha: float, seed: int, families: Ints | None = None
) -> Flags:
    """Mark the cells of ``values`` (N, ...) in which some subgroup differs from the others.

    The family-wise error over all cells and subgroups is held at α by the largest contrast of
    permuted labels, which keep ``families`` together. The values must not depend on the labels.
    """
    flat = _standardised(values)
    order = np.argsort((flat**2).sum(axis=1), kind="stable")  # so that ids do not matter
    flat, labels, rng = flat[order], labels[order], np.random.default_rng(seed)
    related = np.arange(len(order)) if families is None else pd.factorize(families[order])[0]
    drawn = labels[family_permutations(related, PERMUTATIONS, rng)]
    largest = [_contrasts(flat, own).max() for own in drawn]
    observed = _contrasts(flat, labels)
    p_values = permutation_p(observed, largest, 1e-9 * observed)
    return np.asarray(p_values <= alpha).reshape(values.shape[1:])
