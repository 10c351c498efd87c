"""Compare outcomes between latent classes, and measure how well the classes predict them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy  # whose subpackages load on first use
from scipy.linalg import pinvh

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.statistics import fdr
from bids_sgimme.mixtures.auxiliary.variables import aligned, classification_matrix, coded, occupied

#: The sandwich has no use in a class with fewer assigned people than this who have the outcome.
FEWEST = 5
Z95 = float(scipy.stats.norm.ppf(0.975))


class _Test(NamedTuple):
    """A statistic, with the degrees of freedom and the p-value that belong to it."""

    test: str | None = None
    statistic: float = np.nan
    df: float = np.nan
    df2: float = np.nan  #: of F's denominator
    p: float = np.nan


class Comparison(NamedTuple):
    """Means or proportions by class, their differences, and (BCH only) a test of them all."""

    means: pd.DataFrame
    contrasts: pd.DataFrame
    tests: pd.DataFrame


def _interval(estimate: Floats, variance: Floats, df: Floats | float = np.inf) -> dict[str, Floats]:
    se = np.sqrt(variance)
    margin = scipy.stats.t.ppf(0.975, df) * se
    return {"estimate": estimate, "se": se, "lower": estimate - margin, "upper": estimate + margin}


def _difference(
    estimate: Floats, variance: Floats, df: Floats | float = np.inf
) -> dict[str, Floats]:
    found = _interval(estimate, variance, df)
    ratio = np.abs(estimate) / np.where(found["se"] > 0, found["se"], np.nan)
    return found | {"df": np.broadcast_to(df, ratio.shape), "p": 2 * scipy.stats.t.sf(ratio, df)}


def _padded(share: Floats, size: Floats) -> Floats:
    """Return Agresti and Coull's proportion, with two people added to each side."""
    return (share.clip(0, 1) * size + 2) / (size + 4)


def _wilson(share: Floats, variance: Floats, size: Floats) -> dict[str, Floats]:
    """Return Wilson's interval for as many people as ``variance`` implies, at most ``size``."""
    share = share.clip(0, 1)
    spread, padded = share * (1 - share), _padded(share, size)
    n = np.minimum(size, padded * (1 - padded) / (variance + 1e-300))
    centre = (share + Z95**2 / (2 * n)) / (1 + Z95**2 / n)
    margin = Z95 * np.sqrt(spread / n + Z95**2 / (4 * n * n)) / (1 + Z95**2 / n)
    return {"lower": centre - margin, "upper": centre + margin}


def _is_binary(y: Floats) -> bool:
    return bool(np.isin(y, (0, 1)).all())


def _bch_moments(shares: Floats, assigned: Ints, y: Floats) -> tuple[Floats, Floats, Floats]:
    """Return level × class means, their covariance, and each class's effective size."""
    classes = shares.shape[1]
    members = np.bincount(assigned, minlength=classes)
    means = y.T @ shares
    errors = (shares[:, None, :] * (y[:, :, None] - means)).reshape(len(y), -1)
    covariance, size = errors.T @ errors, 1 / np.square(shares).sum(axis=0)
    if _is_binary(y):
        # Where a class is nearly unanimous the sandwich tends to 0, and needs a floor.
        count = y.T @ np.eye(classes)[assigned]
        padded = _padded(means, size)
        floor = padded * (1 - padded) / (size + 4) * (np.minimum(count, members - count) < FEWEST)
        np.fill_diagonal(covariance, np.maximum(np.diag(covariance), floor.ravel()))
    few = np.tile(members < FEWEST, len(means))
    covariance[few] = covariance[:, few] = np.nan
    return means, covariance, size


def _quadratic(means: Floats, covariance: Floats, known: Flags) -> tuple[float, float]:
    """Return χ² and its degrees of freedom, for equal means in the ``known`` classes."""
    rows = np.eye(len(known))[known]
    contrast = np.kron(np.eye(len(means)), rows[1:] - rows[:1])
    difference = contrast @ np.nan_to_num(means).ravel()
    spread = contrast @ np.nan_to_num(covariance) @ contrast.T
    if not spread.any():
        return np.nan, np.nan
    inverse, rank = pinvh(spread, rtol=1e-10, return_rank=True)
    return float(difference @ inverse @ difference), rank


def _test_means(means: Floats, covariance: Floats, own_df: Floats) -> _Test:
    """Return Welch's F. With small classes, Wald's χ² rejects too often."""
    known, widen = np.isfinite(np.diag(covariance)), np.sqrt(1 + 1 / own_df)
    df = _quadratic(means, covariance, known)[1]
    if df != known.sum() - 1:
        return _Test()
    wide = covariance * np.outer(widen, widen)
    weights = 1 / (np.diag(wide)[known] + 1e-12 * np.nanmax(wide))
    doubt = ((1 - weights / weights.sum()) ** 2 / own_df[known]).sum() / (df * (df + 2))
    ratio = _quadratic(means, wide, known)[0] / df / (1 + 2 * (df - 1) * doubt)
    df2 = 1 / (3 * doubt)
    return _Test("Welch F", ratio, df, df2, float(scipy.stats.f.sf(ratio, df, df2)))


def _test_proportions(shares: Floats, y: Floats, known: Flags) -> _Test:
    """Return χ² with the covariance under equal proportions; for certain classes, Pearson's."""
    spread = np.kron(np.cov(y.T, ddof=0), shares.T @ shares).astype(float)
    statistic, df = _quadratic(y.T @ shares, spread, known)
    return _Test("chi-square", statistic, df, p=float(scipy.stats.chi2.sf(statistic, df)))


def _rubin(estimates: Floats, variances: Floats, df: Floats) -> tuple[Floats, Floats, Floats]:
    """Pool draws (rows), leaving out NaN; the degrees of freedom are Barnard and Rubin's."""
    used = np.isfinite(estimates + variances)
    count = np.where(used.sum(axis=0) > 1, used.sum(axis=0), np.nan)

    def mean(values: Floats) -> Floats:
        return np.where(used, values, 0).sum(axis=0) / count

    estimate, complete = mean(estimates), mean(df)
    between = (1 + 1 / count) * mean((estimates - estimate) ** 2) * count / (count - 1)
    total = mean(variances) + between
    lost = np.minimum(between / (total + 1e-300), 1 - 1e-9)
    observed = (1 - lost) * complete * (complete + 1) / (complete + 3)
    return estimate, total, 1 / (lost**2 / (count - 1) + 1 / observed)


#: For one level of an outcome: columns of the means, and of the contrasts.
Columns = tuple[dict[str, Any], dict[str, Any]]


def _by_bch(
    means: Floats, covariance: Floats, size: Floats, df: Floats, binary: bool
) -> Iterator[Columns]:
    """Give proportions Wilson's interval, means Student's, and differences Welch's."""
    classes, widen = len(size), np.sqrt(1 + 1 / df)
    a, b = np.triu_indices(classes, 1)
    for level, mean in enumerate(means):
        own = covariance[level * classes :, level * classes :][:classes, :classes]
        wide = own * np.outer(widen, widen)
        found = _interval(mean, np.diag(wide), df) | {"se": np.sqrt(np.diag(own))}
        part = wide[a, a] / (wide[a, a] + wide[b, b] + 1e-300)
        joint_df = 1 / (part**2 / df[a] + (1 - part) ** 2 / df[b] + 1e-12)
        spread = np.maximum(wide[a, a] + wide[b, b] - 2 * wide[a, b], 0)
        if binary:
            found |= _wilson(mean, np.diag(own), size)
        yield found, _difference(mean[a] - mean[b], spread, joint_df)


def _bch(weights: Floats, assigned: Ints, y: Floats) -> tuple[_Test, Iterator[Columns]]:
    """Return one outcome's test, and the columns of each of its levels."""
    members, totals = np.bincount(assigned, minlength=weights.shape[1]), weights.sum(axis=0)
    shares = weights / np.where((members > 0) & (totals > 0), totals, np.nan)
    means, covariance, size = _bch_moments(shares, assigned, y)
    df, binary = np.maximum(members - 1.0, 1), _is_binary(y)
    if not np.ptp(y, axis=0).any():
        test = _Test()
    elif binary:
        test = _test_proportions(shares, y, (members >= FEWEST) & (totals > 0))
    else:
        test = _test_means(means, covariance, df)
    return test, _by_bch(means, covariance, size, df, binary)


def _by_draws(draws: Ints, classes: int, y: Floats) -> Iterator[Columns]:
    a, b = np.triu_indices(classes, 1)
    counts = np.array([np.bincount(draw, minlength=classes) for draw in draws], float)
    counts[counts < 2] = np.nan
    for values in y.T:
        binary = _is_binary(values)
        means = np.array([np.bincount(draw, values, classes) for draw in draws]) / counts
        squares = [
            np.bincount(draw, (values - mean[draw]) ** 2, classes)
            for draw, mean in zip(draws, means, strict=True)
        ]
        variances = np.array(squares) / (counts if binary else counts - 1) / counts
        found = _interval(*_rubin(means, variances, counts - 1))
        if binary:
            size = np.nan_to_num(counts, nan=1).mean(axis=0)
            near = (found["lower"] <= 0) | (found["upper"] >= 1)
            for key, bound in _wilson(found["estimate"], found["se"] ** 2, size).items():
                found[key] = np.where(near, bound, found[key])
        pairs = (means[:, a] - means[:, b], variances[:, a] + variances[:, b])
        differences = _difference(*_rubin(*pairs, counts[:, a] + counts[:, b] - 2))
        yield found | {"draws_skipped": np.isnan(counts).sum(axis=0)}, differences


def _draw(chances: Floats, n_draws: int, seed: int | None) -> Ints:
    """Draw everyone's class, in an order that does not depend on the table's."""
    rng, order = np.random.default_rng(seed), np.lexsort(chances.T)
    edges = chances.cumsum(axis=1)[order, :-1]
    draws = np.empty((n_draws, len(chances)), np.int8)
    for draw in draws:
        draw[order] = (rng.random((len(chances), 1)) > edges).sum(axis=1)
    return draws  # type: ignore[return-value]


def compare_outcomes(
    posteriors: pd.DataFrame,
    table: Any,
    method: str = "bch",
    n_draws: int = 20,
    random_state: int | None = 0,
) -> Comparison:
    """Compare each column of ``table`` between classes, among the people who have it.

    Parameters
    ----------
    posteriors : DataFrame, shape (N, K)
        Each person's class probabilities.
    table : DataFrame or array
        Outcomes. Text is compared as proportions of its levels.
    method : {"bch", "draws"}
        BCH weights correct for misclassification. Pseudo-class draws, pooled by Rubin's
        rules, do not, and shrink real differences.
    """
    if method not in ("bch", "draws"):
        raise UsageError(f"method must be 'bch' or 'draws', not {method!r}.")
    frame = aligned(table, posteriors.index)[posteriors.notna().all(axis=1).to_numpy()]
    posteriors = occupied(posteriors)
    chances, labels = posteriors.to_numpy(), posteriors.columns.to_numpy()
    assigned, (a, b) = chances.argmax(axis=1), np.triu_indices(len(labels), 1)
    if method == "bch":
        weights = np.linalg.inv(classification_matrix(chances))[assigned]
    else:
        draws = _draw(chances, n_draws, random_state)
    means, contrasts, tests = [], [], []
    for name in frame.columns:
        y, levels = coded(frame[name], "outcome")
        seen = np.isfinite(y).all(axis=1)
        if not seen.any():
            raise DataError(
                f"The outcome {name} has no value for anyone who was classified.",
                Reason("an outcome has no value for anyone who was classified"),
            )
        y, members = y[seen], np.bincount(assigned[seen], minlength=len(labels))
        if method == "bch":
            test, columns = _bch(weights[seen], assigned[seen], y)
            tests.append((name, len(y), *test))
        else:
            columns = _by_draws(draws[:, seen], len(labels), y)
        for level, (own, pairs) in zip(levels, columns, strict=True):
            head = {"variable": name, "level": level, "method": method}
            means.append(pd.DataFrame(head | {"class": labels, "n": members} | own))
            contrasts.append(pd.DataFrame(head | {"class": labels[a], "other": labels[b]} | pairs))
    summary = pd.DataFrame(tests, columns=["variable", "n", *_Test._fields])
    summary["p_fdr"] = fdr(summary["p"])
    return Comparison(
        pd.concat(means, ignore_index=True), pd.concat(contrasts, ignore_index=True), summary
    )


#: A ridge penalty just large enough to predict a person who is alone in a class.
_RIDGE = 1e-3


def _left_out_error(predictors: Floats, y: Floats) -> float:
    """Return the squared error of a linear regression that leaves out each person in turn."""
    x, y = predictors - predictors.mean(axis=0), y - y.mean(axis=0)
    x /= x.std(axis=0) + 1e-12
    weights = np.linalg.solve(x.T @ x + _RIDGE * np.eye(x.shape[1]), x.T).T
    leverage = 1 / len(y) + np.vecdot(x, weights)
    return float(np.square((y - x @ (weights.T @ y)) / (1 - leverage[:, None])).sum())


def prediction_table(outcomes: pd.DataFrame, labels: Ints, indicators: Floats) -> pd.DataFrame:
    """Return each outcome's cross-validated R², from people's classes and from their indicators.

    The categories of an outcome are predicted as 0 or 1, and their squared errors are added.
    """
    classes, rows = (labels[:, None] == np.unique(labels)).astype(float), []
    for name, column in outcomes.items():
        seen = column.notna().to_numpy()
        y, shares = coded(column, "outcome")[0][seen], [np.nan, np.nan]
        if len(y) > 2 and np.ptp(y, axis=0).any():
            chance = _left_out_error(np.empty((len(y), 0)), y)
            shares = [1 - _left_out_error(x[seen], y) / chance for x in (classes, indicators)]
        rows.append((name, len(y), *shares))
    return pd.DataFrame(rows, columns=["variable", "n", "r2_classes", "r2_indicators"])
