"""Draw a contrast's regressor as it could have been if there were no effect.

The part of the regressor that the covariates leave is rearranged, and adjusted again (the method
of Smith in Winkler et al., 2014, NeuroImage 92:381). Permuting it within sites fails when a small
group is the noisier one, as censoring makes it. Flipping its signs, a wild bootstrap, allows for
that, and fails on skewed measures. So both are done, and a p value is the larger of the two.

Signs are flipped for whole families. To permute, families exchange their means, and relatives
exchange their deviations from those, which works for families of any sizes. In the interaction
with a course, the deviations are flipped instead. A mean, or an effect within people, has only
signs to flip.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from bids_sgimme.comparison.contrasts import Contrast, Design
from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.statistics import permutation_p

Scheme = Literal["permute", "flip"]
#: Permutations that are computed at once.
BATCH = 250


def schemes(design: Design) -> tuple[Scheme, ...]:
    """Name the ways in which a design is rearranged."""
    permutable = any(contrast.is_permutable for contrast in design.contrasts)
    return ("permute", "flip") if permutable else ("flip",)


def random_keys(design: Design, n_permutations: int, seed: int) -> Iterator[Floats]:
    """Yield batches of (person, permutation) numbers, which rearrange all contrasts alike."""
    rng = np.random.default_rng(seed)
    for start in range(0, n_permutations, BATCH):
        yield rng.random((min(BATCH, n_permutations - start), len(design.ids))).T


def _shuffled(values: Floats, blocks: np.ndarray, keys: Floats) -> Floats:
    """Permute values within blocks, once for each column of keys."""
    drawn = np.empty(keys.shape)
    drawn[np.argsort(blocks, kind="stable")] = values[np.argsort(blocks + keys.T, axis=1).T]
    return drawn


def _flipped(values: Floats, keys: Floats) -> Floats:
    return np.where(keys < 0.5, -values[:, None], values[:, None])


def null_regressors(contrast: Contrast, scheme: Scheme, keys: Floats) -> Floats:
    """Return (row, permutation) regressors, each orthogonal to the covariates."""
    x, time = contrast.adjusted(contrast.tested), contrast.time
    if scheme == "flip" or not contrast.is_permutable:
        return contrast.adjusted(_flipped(x, keys[contrast.families]))
    families, first, own = np.unique(contrast.families, return_index=True, return_inverse=True)
    means = contrast.members @ (x * time) / np.maximum(contrast.members @ time**2, 1e-300)
    drawn = _shuffled(means, contrast.sites[first], keys[families])[own] * time[:, None]
    if len(families) < len(x):
        deviations = x - means[own] * time
        keys = keys * 2**20 % 1  # the later digits, which are independent of a family's place
        if np.ptp(time) == 0:
            drawn += _shuffled(deviations, own, keys[contrast.people])
        else:
            drawn += _flipped(deviations, keys[contrast.families])
    return contrast.adjusted(drawn)


def p_values(observed: Floats, null: Floats) -> Floats:
    """Return permutation p values. Draws have single precision, so near ties count as ties."""
    return permutation_p(observed, null, 1e-5 * np.abs(observed))
