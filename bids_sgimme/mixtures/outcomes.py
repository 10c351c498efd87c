"""Compare outcomes between latent classes: by BCH weights, and by pseudo-class draws."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from bids_sgimme.compiled import Floats, Ints
from bids_sgimme.errors import DataError, UsageError
from bids_sgimme.mixtures.outside import aligned, classification_matrix, coded, occupied

#: The sandwich has no use in a class with fewer assigned people than this who have the outcome.
FEWEST = 5
Z95 = float(stats.norm.ppf(0.975))
_TESTS = ["variable", "n", "statistic", "df", "p"]


class Comparison(NamedTuple):
    """Means or proportions by class, their differences, and (BCH only) a test of them all."""

    means: pd.DataFrame
    contrasts: pd.DataFrame
    tests: pd.DataFrame


def _interval(estimate: Floats, variance: Floats, df: Floats | float = np.inf) -> dict[str, Floats]:
    se = np.sqrt(variance)
    margin = stats.t.ppf(0.975, df) * se
    return {"estimate": estimate, "se": se, "lower": estimate - margin, "upper": estimate + margin}


def _difference(
    estimate: Floats, variance: Floats, df: Floats | float = np.inf
) -> dict[str, Floats]:
    found = _interval(estimate, variance, df)
    ratio = np.abs(estimate) / np.where(found["se"] > 0, found["se"], np.nan)
    return found | {"p": 2 * stats.t.sf(ratio, df)}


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


def _bch_moments(weights: Floats, assigned: Ints, y: Floats) -> tuple[Floats, Floats, Floats]:
    """Return level × class means, their covariance, and each class's effective size."""
    classes = weights.shape[1]
    members, totals = np.bincount(assigned, minlength=classes), weights.sum(axis=0)
    shares = weights / np.where((members > 0) & (totals > 0), totals, np.nan)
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


def _wald(means: Floats, covariance: Floats) -> tuple[float, float, float]:
    """Test that the classes with a standard error have the same means."""
    levels, classes = means.shape
    known = np.eye(classes)[np.isfinite(np.diag(covariance)[:classes])]
    contrast = np.kron(np.eye(levels)[levels > 1 :], known[1:] - known[:1])
    if not len(contrast):
        return np.nan, np.nan, np.nan
    difference = contrast @ np.nan_to_num(means).ravel()
    spread = contrast @ np.nan_to_num(covariance) @ contrast.T
    df = int(np.linalg.matrix_rank(spread))
    if df < len(spread):
        return np.nan, np.nan, np.nan
    statistic = float(difference @ np.linalg.solve(spread, difference))
    return statistic, df, float(stats.chi2.sf(statistic, df))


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


def _by_bch(means: Floats, covariance: Floats, size: Floats, binary: bool) -> Iterator[Columns]:
    classes = len(size)
    a, b = np.triu_indices(classes, 1)
    for level, mean in enumerate(means):
        own = covariance[level * classes :, level * classes :][:classes, :classes]
        found = _interval(mean, np.diag(own)) | (
            _wilson(mean, np.diag(own), size) if binary else {}
        )
        spread = np.maximum(own[a, a] + own[b, b] - 2 * own[a, b], 0)
        yield found, _difference(mean[a] - mean[b], spread)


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
            raise DataError(f"The outcome {name} has no value for anyone who was classified.")
        y = y[seen]
        if method == "bch":
            found = _bch_moments(weights[seen], assigned[seen], y)
            varies = np.ptp(y, axis=0).any()
            tests.append((name, len(y), *(_wald(*found[:2]) if varies else [np.nan] * 3)))
            columns = _by_bch(*found, _is_binary(y))
        else:
            columns = _by_draws(draws[:, seen], len(labels), y)
        members = np.bincount(assigned[seen], minlength=len(labels))
        for level, (own, pairs) in zip(levels, columns, strict=True):
            head = {"variable": name, "level": level, "method": method}
            means.append(pd.DataFrame(head | {"class": labels, "n": members} | own))
            contrasts.append(pd.DataFrame(head | {"class": labels[a], "other": labels[b]} | pairs))
    summary = pd.DataFrame(tests, columns=_TESTS).assign(p_fdr=np.nan)
    if (made := summary["p"].notna()).any():
        summary.loc[made, "p_fdr"] = stats.false_discovery_control(summary["p"][made])
    return Comparison(
        pd.concat(means, ignore_index=True), pd.concat(contrasts, ignore_index=True), summary
    )
