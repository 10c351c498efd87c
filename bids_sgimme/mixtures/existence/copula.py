"""One population with a sample's own margins and dependence: a Gaussian copula."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, ndtri

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.statistics import column_means
from bids_sgimme.mixtures.existence.gaps import HALF_WIDTH, gap_statistic
from bids_sgimme.mixtures.profiles.indicators import Indicators

#: Values heap at whole numbers if these are this share, and half again what their step implies.
HEAPED = 0.35
#: Draws one population: the values to fit a mixture to, and the same with ratings spread out.
NullSampler = Callable[[np.random.Generator], tuple[Floats, Floats]]


def rating_step(column: Floats) -> float:
    """Return the usual step between a variable's values if some are tied, and otherwise 0.

    A mean of like items heaps at whole numbers, since many people give one answer to all of
    them. Its step is then the items' own.
    """
    seen = column[np.isfinite(column)]
    distinct = np.unique(seen)
    if not 1 < len(distinct) < len(seen):
        return 0.0
    step = float(np.median(np.diff(distinct)))
    inner = seen[(seen > distinct[0]) & (seen < distinct[-1])]
    whole = np.count_nonzero(np.abs(inner - np.rint(inner)) < 1e-9)
    return 1.0 if whole > len(inner) * max(HEAPED, 1.5 * step) else step


def normal_scores(column: Floats) -> Floats:
    """Return the expected latent normal value of each rank or tie; 0 where missing."""
    seen, scores = np.isfinite(column), np.zeros(len(column))
    _, level, counts = np.unique(column[seen], return_inverse=True, return_counts=True)
    shares = np.r_[0, counts.cumsum()] / max(seen.sum(), 1)
    density = np.exp(-0.5 * ndtri(shares) ** 2) / np.sqrt(2 * np.pi)
    scores[seen] = (-np.diff(density) / np.diff(shares))[level]
    return scores


def _latent_factor(values: Floats) -> Floats:
    """Return F, with F F′ the latent correlations; ties' attenuation is undone to first order."""
    scores = np.column_stack([normal_scores(column) for column in values.T])
    seen = np.isfinite(values).astype(float)
    products = scores.T @ scores / np.maximum(seen.T @ seen, 1)
    reliability = np.maximum(products.diagonal(), 0.05)
    correlation = (products / np.outer(reliability, reliability)).clip(-1, 1)
    np.fill_diagonal(correlation, 1.0)
    eigenvalues, vectors = np.linalg.eigh(correlation)
    factor = vectors * np.sqrt(eigenvalues.clip(1e-6))
    return factor / np.linalg.norm(factor, axis=1, keepdims=True)


def fill_gap(ordered: Floats, centres: Floats, step: float) -> None:
    """Space a margin's sorted values evenly, in place, if they dip between two centres.

    A copula that kept a bimodal margin would hold the very classes that are being tested. A
    floor and a ceiling stay as they are, and ratings stay on their scale.
    """
    low, high = np.sort(centres)
    if not high - low > 1e-9 or gap_statistic((ordered - low) / (high - low))[0] <= 0:
        return
    above, reach = ordered - ordered[0], HALF_WIDTH * (high - low)
    first, last = np.clip([low - reach, high + reach] - ordered[0], step / 2, above[-1] - step / 2)
    if step:  # take whole steps of the scale
        first, last = step * (np.floor(np.array([first, last]) / step + 1e-9) + 0.5)
    inside = (above > first) & (above < min(last, above[-1]))
    even = np.linspace(first, last, inside.sum() + 2)[1:-1]
    ordered[inside] = ordered[0] + (step * np.rint(even / step) if step else even)
    ordered.sort()


def _jitter(values: Floats, steps: Floats, rng: np.random.Generator) -> Floats:
    """Spread ratings over their step, since the space between two ratings is no gap."""
    return values + steps * rng.uniform(-0.5, 0.5, values.shape)


class IndicatorSample:
    """Standardised indicators (person × indicator, NaN where missing) to search for gaps."""

    def __init__(self, data: Indicators, seed: int | None) -> None:
        self._z, raw = data.z, data.centre + data.scale * data.z
        self._steps = np.array([rating_step(column) for column in raw.T]) / np.abs(data.scale)
        self.values = _jitter(data.z, self._steps, np.random.default_rng(seed))

    def one_population(self, people: Ints, labels: Ints, pairs: Ints) -> NullSampler:
        """Return a Gaussian copula of these people, with no gap between these pairs of classes."""
        values, steps = self._z[people], self._steps
        factor = _latent_factor(values)
        margins = [np.sort(column[np.isfinite(column)]) for column in values.T]
        for pair in pairs:
            centres = np.array([column_means(values[labels == label]) for label in pair])
            for margin, own, step in zip(margins, centres.T, steps, strict=True):
                fill_gap(margin, own, step)

        def draw(rng: np.random.Generator) -> tuple[Floats, Floats]:
            ranks = ndtr(factor @ rng.standard_normal(values.shape).T)
            columns = [
                margin.take((own * len(margin)).astype(int), mode="clip") if len(margin) else own
                for margin, own in zip(margins, ranks, strict=True)
            ]
            drawn = np.where(np.isnan(values), np.nan, np.column_stack(columns))
            return drawn, _jitter(drawn, steps, rng)

        return draw
