"""The two measures of similarity that Gates et al. (2017) compare S-GIMME's with."""

import numpy as np

from bids_sgimme.compiled import Floats
from bids_sgimme.errors import UsageError


def correlation_similarity(correlation: Floats, p: int, lagged: bool) -> Floats:
    """Correlate people's Fisher-transformed correlations."""
    chosen = np.zeros(correlation.shape[1:], bool)
    chosen[np.triu_indices(p, 1)] = True
    chosen[:p, p : 2 * p] = lagged
    if chosen.sum() < 3:
        raise UsageError("Two regions have a single correlation. Choose another --similarity.")
    profiles = np.arctanh(correlation[:, chosen])
    profiles -= profiles.mean(axis=1, keepdims=True)
    profiles /= np.linalg.norm(profiles, axis=1, keepdims=True)
    similarity: Floats = profiles @ profiles.T
    return similarity - similarity.min()
