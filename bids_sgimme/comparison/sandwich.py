"""Estimate a contrast for many measures at once, with standard errors that allow for relatives.

An effect is the least-squares coefficient b = x'y / x'x, with x and y adjusted for the covariates.
For x of unit length, its variance is the sandwich Σ c (x'e)², summed over families, where e holds
a family's residuals. The factor c = x'x / x'(I − H)x undoes the shrinking of that family's
residuals by the fit. For unrelated people this is HC2, and for two groups without covariates t is
Welch's. The degrees of freedom are Bell and McCaffrey's (2002).

A sandwich from a dozen families is so noisy that little survives correction. So where families
have several rows, it is moderated: averaged with the ordinary least-squares variance times the mean
ratio of the two over all measures, which counts as ``PRIOR_DF`` degrees of freedom.

A count that is zero in nearly everybody can be constant in a small group by chance, and the
sandwich would then be far too small. So a measure with many ties gets at least the ordinary
variance.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy  # whose subpackages load on first use

from bids_sgimme.comparison.contrasts import Contrast
from bids_sgimme.core.compiled import Flags, Floats

#: Residual degrees of freedom below which a variance cannot be estimated.
MIN_DF = 3
#: A family's noise is shrunk to the sample's, as if that had been seen in this many measures.
PRIOR_MEASURES = 10
PRIOR_DF = 7
#: Measures whose permuted statistics are computed at once, so that they stay in the CPU's cache.
BLOCK = 256
COLUMNS = ["effect", "se", "ci_low", "ci_high", "d", "t", "df", "p"]


def _moderated(sandwich: Any, ordinary: Any, weight: float, mean_ratio: Any) -> Any:
    """Average two variances, giving the sandwich this weight."""
    return weight * sandwich + (1 - weight) * mean_ratio * ordinary


class Sandwich:
    """The variance of a contrast's effect, for its own regressor and for rearranged ones."""

    def __init__(self, contrast: Contrast) -> None:
        self.members = members = contrast.members
        # Each two rows of a family: (Σ x r)² is the sum of x r x r over them.
        self.first, self.second = scipy.sparse.triu(members.T @ members).nonzero()
        self.counts = np.where(self.first == self.second, 1, 2)[:, None]
        basis = contrast.basis
        self.hat = np.einsum("ij,ij->i", basis[self.first], basis[self.second])[:, None]
        self.residual_df = len(basis) - basis.shape[1] - 1
        self.pairs = members[:, self.first]

    def leverage(self, x: Floats) -> tuple[Floats, Floats]:
        """Return each family's x'x and x'Hx / x'x, for (row, draw) regressors of unit length."""
        shares = self.members @ x**2
        explained = self.pairs @ (self.counts * self.hat * x[self.first] * x[self.second])
        return shares, shares + explained / np.maximum(shares, 1e-300)

    def weights(self, x: Floats) -> tuple[Floats, ...]:
        """Return what ``statistics`` needs of (row, draw) regressors, whatever the measures."""
        x = x / np.maximum(np.linalg.norm(x, axis=0), 1e-300)
        shares, leverage = self.leverage(x)
        factors = 1 / np.maximum(1 - leverage, 1e-6)
        parts = (
            x,
            (self.pairs.T @ factors) * self.counts * x[self.first] * x[self.second],
            2 * (self.members.T @ (factors * shares)) * x,
            (factors * shares**2).sum(axis=0, keepdims=True),
        )
        return tuple(part.T.astype(np.float32) for part in parts)

    def _fitted(self, weights: tuple[Floats, ...], residuals: Floats) -> tuple[Floats, Floats]:
        """Return b and its variance for each regressor and measure, without any model's residuals.

        With e = r − b x and a = x'x in each family, Σ c (x'e)² = Σ c (x'r)² − 2 b Σ c a x'r +
        b² Σ c a², which takes three matrix products.
        """
        x, square, cross, constant = weights
        slope = x @ residuals
        variance = slope * (slope * constant - cross @ residuals)
        variance += square @ (residuals[self.first] * residuals[self.second])
        return slope, variance

    def statistics(self, weights: tuple[Floats, ...], estimates: "Estimates") -> Iterator[Floats]:
        """Yield (drawn regressor, measure) t, for a block of measures at a time."""
        count, weight = len(estimates.tied), estimates.weight
        blocks = [slice(start, start + BLOCK) for start in range(0, max(count, 1), BLOCK)]
        fits: Iterable[tuple[Floats, Floats]] = (
            self._fitted(weights, estimates.residuals[:, at]) for at in blocks
        )
        if weight < 1:  # which takes all measures, before any has its t
            fits = list(fits)
            ratios = sum((v / _unexplained(b)).sum(axis=1, keepdims=True) for b, v in fits)
            fits = ((b, _moderated(v, _unexplained(b), weight, ratios / count)) for b, v in fits)
        for at, (slope, variance) in zip(blocks, fits, strict=True):
            if (tied := estimates.tied[at]).any():
                ordinary = _unexplained(slope[:, tied]) / self.residual_df
                variance[:, tied] = np.maximum(variance[:, tied], ordinary)
            slope /= np.sqrt(np.maximum(variance, 1e-12, out=variance), out=variance)
            yield slope


def _unexplained(slope: Floats) -> Floats:
    """Return the residual sum of squares, where regressor and measure have unit length."""
    return np.asarray(np.maximum(1 - slope * slope, 1e-6))


def is_estimable(contrast: Contrast) -> bool:
    """Say whether an effect rests on enough rows and families to have a standard error."""
    if len(contrast.tested) - contrast.basis.shape[1] - 1 < MIN_DF:
        return False
    x = contrast.adjusted(contrast.tested)
    if x @ x <= 1e-10 * (contrast.tested @ contrast.tested):
        return False
    shares, leverage = Sandwich(contrast).leverage(x[:, None] / np.linalg.norm(x))
    counts = shares > 1e-8
    return bool(len(shares) > MIN_DF and not (counts & (leverage > 1 - 1e-6)).any())


@dataclass(frozen=True)
class Estimates:
    """One contrast on every measure. A measure that does not vary has NaN for all but effect."""

    table: pd.DataFrame  #: ``COLUMNS`` and ``n_people``
    #: (row, measure with a t), float32: what the covariates leave, with unit sums of squares
    residuals: Floats
    sd: Floats  #: of each measure about the full model, per unit of ``d``
    weight: float  #: of the sandwich in the moderated variance
    tied: Flags  #: for each column of ``residuals``, whether that measure has many ties


def _degrees_of_freedom(contrast: Contrast, x: Floats, factors: Floats, residuals: Floats) -> float:
    """Satterthwaite's for the sandwich, with each family's noise as all measures show it."""
    members = contrast.members
    shares, explained = members @ x**2, members @ (x[:, None] * contrast.basis)
    free = np.maximum(shares - (explained**2).sum(axis=1), 1e-8 * shares + 1e-300)
    scores = ((members @ (x[:, None] * residuals)) ** 2).sum(axis=1)
    weights = factors * (PRIOR_MEASURES + scores * (len(x) - contrast.basis.shape[1]) / free)
    explained = np.column_stack([explained, shares])
    fitted = (explained**2).sum(axis=1)
    squares = weights**2 @ (shares * (shares - 2 * fitted))
    squares += (((explained.T * weights) @ explained) ** 2).sum()
    return float((weights @ (shares - fitted)) ** 2 / squares)


def _moderated_df(df: float, residual_df: int, weight: float, errors: Floats) -> float:
    """Return the degrees of freedom of a moderated variance. Measures that are alike add few."""
    errors = errors / np.maximum(np.linalg.norm(errors, axis=0), 1e-300)
    n_independent = errors.shape[1] ** 2 / max(((errors @ errors.T) ** 2).sum(), 1)
    prior = 1 / residual_df + (1 / df - 1 / residual_df) / n_independent
    return float(min(1 / (weight**2 / df + (1 - weight**2) * prior), df + PRIOR_DF))


def _fit(contrast: Contrast, values: Floats, tied: Flags) -> tuple[Floats, Floats]:
    """Return (measure, [effect, se, sd, df, weight]) and the unit residuals, of complete values."""
    x, residuals = contrast.adjusted(contrast.tested), contrast.adjusted(values)
    length, sizes = np.linalg.norm(x), np.linalg.norm(residuals, axis=0)
    varies = sizes > 1e-10 * np.linalg.norm(values, axis=0)
    x, residual_df = x / length, len(x) - contrast.basis.shape[1] - 1
    slope = x @ residuals
    errors = residuals - np.outer(x, slope)
    factors = 1 / np.maximum(1 - Sandwich(contrast).leverage(x[:, None])[1][:, 0], 1e-6)
    variance = factors @ (contrast.members @ (x[:, None] * errors)) ** 2
    ordinary = (errors**2).sum(axis=0) / residual_df
    residuals /= np.where(varies, sizes, np.inf)
    df, weight = _degrees_of_freedom(contrast, x, factors, residuals), 1.0
    if len(factors) < len(x) and varies.any():
        weight = df / (df + PRIOR_DF)
        ratio = (variance / np.maximum(ordinary, 1e-30))[varies].mean()
        variance = _moderated(variance, ordinary, weight, ratio)
        df = _moderated_df(df, residual_df, weight, errors[:, varies])
    variance = np.where(tied, np.maximum(variance, ordinary), variance)
    se = np.where(varies, np.sqrt(np.maximum(variance, (1e-12 * sizes) ** 2)), np.nan) / length
    sd = np.where(varies & (ordinary > 0), np.sqrt(ordinary), np.nan) / contrast.unit
    return np.column_stack(np.broadcast_arrays(slope / length, se, sd, df, weight)), residuals


def estimate(contrast: Contrast, measures: Floats, alpha: float = 0.05) -> Estimates:
    """Estimate a contrast on each column of (scan, measure) values, in the rows that have it."""
    values = contrast.rows @ measures
    known, n_people = np.isfinite(values), np.zeros(values.shape[1], np.int64)
    fits, residuals = np.full((values.shape[1], 5), np.nan), np.zeros(values.shape, np.float32)
    tied = (np.diff(np.sort(values, axis=0), axis=0) == 0).sum(axis=0) > len(values) / 2
    patterns: dict[bytes, list[int]] = {}
    for k, column in enumerate(np.packbits(known, axis=0).T):
        patterns.setdefault(column.tobytes(), []).append(k)
    for columns in patterns.values():
        rows = np.flatnonzero(known[:, columns[0]])
        own = contrast if len(rows) == len(values) else contrast.subset(rows)
        n_people[columns] = len(np.unique(own.people))
        if own is contrast or is_estimable(own):
            cells = np.s_[:, :] if known.all() else np.ix_(rows, np.array(columns))
            fits[columns], residuals[cells] = _fit(own, values[cells], tied[columns])
    effect, se, sd, df, weights = fits.T
    distinct, positions = np.unique(df, return_inverse=True)
    margin = -scipy.special.stdtrit(distinct, alpha / 2)[positions] * se
    t = effect / se
    p = 2 * scipy.special.stdtr(df, -np.abs(t))
    parts = (effect, se, effect - margin, effect + margin, effect / sd, t, df, p)
    table = pd.DataFrame(dict(zip(COLUMNS, parts, strict=True))).assign(n_people=n_people)
    tested = np.isfinite(t)
    weight = float(np.median(weights[tested])) if tested.any() else 1.0
    return Estimates(table, residuals[:, tested], sd, weight, tied[tested])
