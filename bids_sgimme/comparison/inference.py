"""Estimate contrasts for many measures at once, and test them by permutation.

An effect is the least-squares coefficient b = x'y / x'x, with x and y adjusted for the
covariates. Its variance is the HC2 sandwich, Σ x² e² / (1 − h) / (x'x)², with Bell and
McCaffrey's degrees of freedom; for two groups without covariates, t is Welch's.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy  # whose subpackages load on first use

from bids_sgimme.comparison.design import Contrast, Design
from bids_sgimme.comparison.permutation import null_regressors, p_values, schemes
from bids_sgimme.core.compiled import Floats

#: The chance with which an effect must be found to be called detectable.
POWER = 0.8
#: Statistics computed at once, which bounds memory.
BATCH_CELLS = 2_000_000
#: Permutations into which effects are planted, or fewer for many measures.
PLANTED_DRAWS = 200
#: A person's noise is shrunk to the sample's, as if that had been seen in this many measures.
PRIOR_MEASURES = 10


@dataclass(frozen=True)
class Estimates:
    """One contrast on every measure. A measure that does not vary has NaN for all but effect."""

    table: pd.DataFrame  #: effect, se, ci_low, ci_high, d, t, df, p
    residuals: (
        Floats  #: of the measures that vary, on the covariates; unit sums of squares; float32
    )
    sd: Floats  #: of each measure about the full model, per unit of ``d``


@dataclass(frozen=True)
class Null:
    """What one scheme of rearrangement gives, for each permutation."""

    largest: Floats  #: |t|, over all contrasts and measures
    total: Floats  #: Σ t²
    first: list[Floats]  #: each contrast's (permutation, measure) t, for the first permutations


@dataclass(frozen=True)
class Inference:
    """A family of tests: every contrast of a design on every measure."""

    table: pd.DataFrame  #: contrast, the columns of ``Estimates.table``, q and p_fwe
    omnibus_p: float
    detectable_effect: float  #: in the measures' units
    detectable_d: float


def false_discovery(p: Floats) -> Floats:
    """Return Benjamini and Hochberg's adjusted p values; NaN stays NaN."""
    adjusted = np.array(p, dtype=float)
    known = np.isfinite(adjusted)
    adjusted[known] = scipy.stats.false_discovery_control(adjusted[known])
    return adjusted


def _sandwich_weights(contrast: Contrast, x: Floats) -> Floats:
    """Return x² / (1 − h) for regressors of unit length, with people on the last axis."""
    return x**2 / np.maximum(1 - (contrast.basis**2).sum(axis=1) - x**2, 1e-6)


def _degrees_of_freedom(contrast: Contrast, x: Floats, residuals: Floats) -> float:
    """Satterthwaite's for the sandwich, with each person's noise as all measures show it."""
    free = 1 - (contrast.basis**2).sum(axis=1)
    noise = PRIOR_MEASURES + (residuals**2).sum(axis=1) * free.sum() / np.maximum(free, 1e-8)
    basis = np.column_stack([contrast.basis, x])
    leverage, weights = (basis**2).sum(axis=1), _sandwich_weights(contrast, x) * noise
    squares = weights**2 @ (1 - 2 * leverage) + (((basis.T * weights) @ basis) ** 2).sum()
    return float((weights @ (1 - leverage)) ** 2 / squares)


def estimate(contrast: Contrast, values: Floats, alpha: float = 0.05) -> Estimates:
    """Estimate one contrast on each column of (person, measure) values."""
    x, residuals = contrast.adjusted(contrast.tested), contrast.adjusted(values)
    length, sizes = np.linalg.norm(x), np.linalg.norm(residuals, axis=0)
    varies = sizes > 1e-10 * np.linalg.norm(values, axis=0)
    x = x / length
    slope = x @ residuals
    squares = (residuals - np.outer(x, slope)) ** 2
    se = np.sqrt(np.maximum(_sandwich_weights(contrast, x) @ squares, (1e-12 * sizes) ** 2))
    se = np.where(varies, se, np.nan) / length
    sd = np.sqrt(squares.sum(axis=0) / (len(x) - contrast.basis.shape[1] - 1))
    sd = np.where(varies & (sd > 0), sd, np.nan) / contrast.unit
    residuals = residuals[:, varies] / sizes[varies]
    effect, df = slope / length, _degrees_of_freedom(contrast, x, residuals)
    margin = scipy.stats.t.isf(alpha / 2, df) * se
    table = {"effect": effect, "se": se, "ci_low": effect - margin, "ci_high": effect + margin}
    table |= {"d": effect / sd, "t": effect / se, "df": np.full(len(se), df)}
    table["p"] = 2 * scipy.stats.t.sf(np.abs(table["t"]), df)
    return Estimates(pd.DataFrame(table), residuals.astype(np.float32), sd)


def _null_statistics(contrast: Contrast, x: Floats, residuals: Floats, squares: Floats) -> Floats:
    """Return t for each drawn regressor and measure, without forming any model's residuals.

    With e = r − b x, Σ w e² = Σ w r² − 2 b Σ w x r + b² Σ w x²: three matrix products.
    """
    x = x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-300)
    weights = _sandwich_weights(contrast, x).astype(residuals.dtype)
    x = x.astype(residuals.dtype)
    slope = x @ residuals
    variance = slope * (weights * x**2).sum(axis=1, keepdims=True)
    variance -= (2 * weights * x) @ residuals
    variance *= slope
    variance += weights @ squares
    return slope / np.sqrt(np.maximum(variance, 1e-12, out=variance), out=variance)


def _null(
    design: Design, estimates: list[Estimates], scheme: str, n_permutations: int, seed: int
) -> Null:
    largest, total, first = np.zeros(n_permutations), np.zeros(n_permutations), []
    for contrast, own in zip(design.contrasts, estimates, strict=True):
        squares, start = own.residuals**2, 0
        for x in null_regressors(
            contrast,
            scheme,
            n_people=len(design.ids),
            n_permutations=n_permutations,
            batch=max(BATCH_CELLS // max(squares.shape[1], len(design.ids)), 32),
            seed=seed,
        ):
            t, at = (
                _null_statistics(contrast, x, own.residuals, squares),
                slice(start, start + len(x)),
            )
            largest[at] = np.maximum(largest[at], np.abs(t).max(axis=1, initial=0))
            total[at] += np.einsum("ij,ij->i", t, t)
            first += [t[:PLANTED_DRAWS]] * (start == 0)
            start += len(x)
    return Null(largest, total, first)


def _combined_p(observed: list[float], null: list[Floats]) -> float:
    """Test by the most extreme of several statistics (Tippett), corrected by the permutations."""
    pooled = [np.append(value, draws) for value, draws in zip(observed, null, strict=True)]
    smallest = np.min([p_values(draws, draws) for draws in pooled], axis=0)
    return float(np.mean(smallest <= smallest[0]))


def _detectable(estimates: list[Estimates], null: list[Floats], critical: float) -> list[float]:
    """Return the effect, and its d, that is found in ``POWER`` of the permuted data sets.

    Planting an effect δ in a permuted data set adds δ / se to its t and changes nothing else.
    """
    effects, standardised = [], []
    for own, t in zip(estimates, null, strict=True):
        varies = own.table["se"].notna().to_numpy()
        needed = (critical - t) * own.table["se"].to_numpy()[varies]
        effects.append(needed.ravel())
        standardised.append((needed / own.sd[varies]).ravel())
    pooled = (np.concatenate(sizes) for sizes in (effects, standardised))
    known = [sizes[np.isfinite(sizes)] for sizes in pooled]
    return [float(np.quantile(sizes, POWER)) if len(sizes) else np.nan for sizes in known]


def infer(
    design: Design, measures: Floats, *, n_permutations: int, seed: int, alpha: float = 0.05
) -> Inference:
    """Test every contrast on every measure of a (condition, person, measure) array.

    The test of the whole family combines the largest |t|, which finds a few strong effects,
    with Σ t², which finds many weak ones.
    """
    estimates = [estimate(c, c.values(measures), alpha) for c in design.contrasts]
    nulls = [_null(design, estimates, s, n_permutations, seed) for s in schemes(design)]
    table = pd.concat([own.table for own in estimates], ignore_index=True)
    table.insert(0, "contrast", np.repeat([c.label for c in design.contrasts], measures.shape[2]))
    size = table["t"].abs().fillna(0).to_numpy()
    table["q"] = false_discovery(table["p"].to_numpy())
    table["p_fwe"] = np.max([p_values(size, null.largest) for null in nulls], axis=0)
    table["p_fwe"] = table["p_fwe"].where(table["t"].notna())
    observed = [size.max(initial=0), size @ size]
    omnibus = max(_combined_p(observed, [null.largest, null.total]) for null in nulls)
    critical = max(float(np.quantile(null.largest, 1 - alpha)) for null in nulls)
    return Inference(table, omnibus, *_detectable(estimates, nulls[0].first, critical))
