"""The dimensions along which people differ reliably: principal components of their strengths."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.linalg import eigh

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.statistics import column_means
from bids_sgimme.gimme.description import split_half_reliability

MAX_DIMENSIONS = 5
#: A dimension is kept if its reliability in held-out people is above this, beyond chance.
MIN_RELIABILITY = 0.5
#: Each of two folds needs enough families to find components in, and to judge the other's.
MIN_FAMILIES = 12


def _components(centred: Floats, count: int) -> Floats:
    """Return the leading unit patterns (count, connections), from the smaller of the two Grams."""
    wide = centred.shape[0] < centred.shape[1]
    gram = centred @ centred.T if wide else centred.T @ centred
    vectors = eigh(gram, subset_by_index=(len(gram) - count, len(gram) - 1))[1].T[::-1]
    patterns = vectors @ centred if wide else vectors
    largest = np.take_along_axis(patterns, np.abs(patterns).argmax(axis=1)[:, None], axis=1)
    length = np.maximum(np.linalg.norm(patterns, axis=1, keepdims=True), 1e-300)
    return np.asarray(patterns * np.sign(largest) / length)


def _held_out_reliability(centred: Floats, halves: Floats, folds: Ints, count: int) -> Floats:
    """Find components in each fold, and correlate the halves of the other's series along them."""
    found = []
    for fold in (folds == 0, folds == 1):
        patterns = _components(centred[~fold] - centred[~fold].mean(axis=0), count)
        early, late = (np.nan_to_num(own[fold] - column_means(own[fold])) for own in halves)
        found.append(split_half_reliability(early @ patterns.T, late @ patterns.T))
    return np.asarray(np.mean(found, axis=0))


@dataclass(frozen=True, eq=False)
class Dimensions:
    """K dimensions, the one with most variance first. No label enters them."""

    mean: Floats  #: (connections,) of the strengths
    patterns: Floats  #: (K, connections) the change in each strength per SD of a score
    reliability: Floats  #: (K,) in held-out people
    explained: Floats  #: (K,) shares of the variance of the strengths

    @classmethod
    def fit(cls, strengths: Floats, halves: Floats, families: Ints, seed: int = 0) -> Self:
        """Learn from people's strengths, and from those of the two halves of their series.

        Relatives are held out together.
        """
        mean, families = column_means(strengths), np.unique(families, return_inverse=True)[1]
        centred, n_families = np.nan_to_num(strengths - mean), families.max() + 1
        if n_families < MIN_FAMILIES:
            return cls(mean, centred[:0], np.empty(0), np.empty(0))
        count = min(MAX_DIMENSIONS, strengths.shape[1])
        folds = np.random.default_rng(seed).permutation(n_families)[families] % 2
        reliability = _held_out_reliability(centred, halves, folds, count)
        # Three standard errors of the correlation between the halves, as a reliability.
        chance = np.tanh(3 / np.sqrt(n_families - 6))
        least = max(MIN_RELIABILITY, 2 * chance / (1 + chance))
        kept = int(np.cumprod(reliability > least).sum())
        patterns = _components(centred, count)[:kept]
        sd = (centred @ patterns.T).std(axis=0)
        explained = sd**2 / centred.var(axis=0).sum()
        return cls(mean, patterns * sd[:, None], reliability[:kept], explained)

    @property
    def names(self) -> list[str]:
        """The columns of ``scores``."""
        return [f"dimension_{k + 1}" for k in range(len(self.patterns))]

    def scores(self, strengths: pd.DataFrame) -> pd.DataFrame:
        """Place people, in standard deviations of the fitted sample; a NaN counts as the mean."""
        centred = np.nan_to_num(strengths.to_numpy() - self.mean)
        values = centred @ self.patterns.T / (self.patterns**2).sum(axis=1)
        return pd.DataFrame(values, strengths.index, self.names)

    def summary(self) -> pd.DataFrame:
        """Return a row per dimension."""
        about = {"reliability": self.reliability, "variance_share": self.explained}
        return pd.DataFrame({"dimension": self.names} | about)

    def to_dict(self) -> dict[str, Any]:
        """Return the state as JSON takes it."""
        return {
            field.name.capitalize(): getattr(self, field.name).tolist() for field in fields(self)
        }

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        """Restore what ``to_dict`` gave."""
        mean, patterns, *rest = (np.array(state[f.name.capitalize()], float) for f in fields(cls))
        return cls(mean, patterns.reshape(-1, len(mean)), *rest)

    def pattern_table(self, connections: pd.DataFrame) -> pd.DataFrame:
        """Return a row per connection, with its change along each dimension."""
        return connections.assign(**dict(zip(self.names, self.patterns, strict=True)))
