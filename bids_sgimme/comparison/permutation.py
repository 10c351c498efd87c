"""Draw a contrast's regressor as it could have been if there were no effect.

The part of the regressor that the covariates leave is rearranged, and adjusted again (the method
of Smith in Winkler et al., 2014, NeuroImage 92:381). Permuting it within sites fails when a small
group is the noisier one, as censoring makes it. Flipping its signs allows for that, and fails on
skewed measures. So both are done, and a p value is the larger of the two. A mean change within
people has only signs to flip.
"""

from collections.abc import Iterator

import numpy as np

from bids_sgimme.comparison.design import Contrast, Design
from bids_sgimme.core.compiled import Floats


def schemes(design: Design) -> tuple[str, ...]:
    """Name the ways in which a design is rearranged."""
    return ("flip",) if design.contrasts[0].mean_change else ("permute", "flip")


def null_regressors(
    contrast: Contrast, scheme: str, *, n_people: int, n_permutations: int, batch: int, seed: int
) -> Iterator[Floats]:
    """Yield (permutation, person) regressors, each orthogonal to the covariates.

    One seed rearranges the ``n_people`` of a design alike in all of its contrasts, whatever the
    size of a batch.
    """
    rng, tested = np.random.default_rng(seed), contrast.adjusted(contrast.tested)
    by_site = np.argsort(contrast.sites, kind="stable")
    for start in range(0, n_permutations, batch):
        keys = rng.random((min(batch, n_permutations - start), n_people))[:, contrast.people]
        if scheme == "flip":
            drawn = np.where(keys < 0.5, -tested, tested)
        else:
            drawn = np.empty_like(keys)
            drawn[:, by_site] = tested[np.argsort(contrast.sites + keys, axis=1)]
        yield contrast.adjusted(drawn.T).T


def p_values(observed: Floats, null: Floats) -> Floats:
    """Return the share of draws, the observed one among them, that are at least as large.

    Draws are computed in single precision, so one that is nearly as large counts as a tie.
    """
    smaller = np.searchsorted(np.sort(null), observed - 1e-5 * np.abs(observed))
    return (1 + len(null) - smaller) / (1 + len(null))
