"""Designs with random effects, and scores of held-out prediction that use only public tables."""

import numpy as np
import pandas as pd
from scipy.linalg import solve_discrete_lyapunov

from tests.shared_data import SHARED

DIARIES = {
    "rowland2020": ("subjno", "dayno", [f"emo{k}_m" for k in range(1, 9)]),
    "fried2021": ("ID", "Day", [f"Q{k}" for k in range(1, 19)]),
}


def partial_correlations(covariance: np.ndarray) -> np.ndarray:
    precision = np.linalg.inv(covariance)
    scale = np.sqrt(np.diagonal(precision, axis1=-2, axis2=-1))
    return -precision / scale[..., :, None] / scale[..., None, :]


def random_effects(
    seed: int, n_people: int = 60, length: int = 60, p: int = 6, ratings: bool = False
) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """Return series, their standardised lagged weights, and their partial correlations.

    People's weights vary with an SD of .1. With ``ratings``, a fifth of each item's variance is
    error, it is rounded to a scale of 1 to 7 with a floor, and a fifth of the prompts is missed.
    """
    rng, mean = np.random.default_rng(seed), 0.3 * np.eye(p) + 0.15 * np.eye(p, k=1)
    series, weights, partial = [], [], []
    while len(series) < n_people:
        lagged = mean + 0.1 * rng.normal(size=(p, p))
        if np.abs(np.linalg.eigvals(lagged)).max() > 0.9:
            continue
        draws = rng.multivariate_normal(np.zeros(p), 0.7 * np.eye(p) + 0.3, 60, method="cholesky")
        covariance = draws.T @ draws / len(draws)
        values = rng.multivariate_normal(np.zeros(p), covariance, length + 50, method="cholesky")
        for t in range(1, len(values)):
            values[t] += lagged @ values[t - 1]
        sd = np.sqrt(solve_discrete_lyapunov(lagged, covariance).diagonal())
        values = values[50:] / sd
        if ratings:
            values = np.round(2.5 + 1.2 * (values + 0.5 * rng.normal(size=values.shape))).clip(1, 7)
            values[rng.random(length) < 0.2] = np.nan
        series.append(values)
        weights.append(lagged * sd / sd[:, None])
        partial.append(partial_correlations(covariance))
    return series, np.array(weights), np.array(partial)


def as_matrices(networks: pd.DataFrame, lag: int, column: str = "estimate") -> np.ndarray:
    """Lay a column of ``networks_`` out as (person, second, first); symmetric at lag 0."""
    names = pd.Index(networks.query("first == second")["first"].unique())
    rows = networks[(networks["lag"] == lag) & networks["first"].isin(names)]
    who = pd.factorize(rows["participant_id"])[0]
    first, second = (names.get_indexer(rows[end]) for end in ("first", "second"))
    matrices = np.zeros((who.max() + 1, len(names), len(names)))
    matrices[who, second, first] = rows[column]
    return matrices if lag else matrices + matrices.swapaxes(1, 2)


def coverage(networks: pd.DataFrame, lag: int, truth: np.ndarray) -> float:
    """Return the share of intervals that hold the truth."""
    low, high = (as_matrices(networks, lag, end) for end in ("ci_low", "ci_high"))
    return float(((low <= truth) & (truth <= high))[low < high].mean())


def r2_from_others(partial: np.ndarray, test: np.ndarray) -> float:
    """Predict each standardised column of ``test`` from the others, by partial correlations."""
    precision = np.eye(len(partial)) - partial * (1 - np.eye(len(partial)))
    scale = np.sqrt(np.linalg.inv(precision).diagonal())
    precision = precision * scale * scale[:, None]
    test = (test - test.mean(axis=0)) / test.std(axis=0)
    return float(1 - ((test @ precision / precision.diagonal()) ** 2).mean())


def thirds(people: list[np.ndarray]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the first two thirds of each series, and the last."""
    return [x[: 2 * len(x) // 3] for x in people], [x[2 * len(x) // 3 :] for x in people]


def recognised(one: np.ndarray, other: np.ndarray) -> float:
    """Return the percentage whose own other half is the likest to them, both ways round."""
    likeness, people = np.corrcoef(one, other)[: len(one), len(one) :], np.arange(len(one))
    return 50 * sum((likeness.argmax(axis=axis) == people).mean() for axis in (0, 1))


def diary_days(name: str) -> list[list[np.ndarray]]:
    """Return each person's days of a public diary."""
    person, day, items = DIARIES[name]
    table = pd.read_csv(SHARED / "data" / "diaries" / f"{name}.csv")
    return [
        [rows[items].to_numpy(float) for _, rows in own.groupby(day)]
        for _, own in table.groupby(person)
    ]


def standardised_pairs(days: list[np.ndarray], training: list[np.ndarray]) -> list[np.ndarray]:
    """Return the days' prompts and the ones before them, in the units of the ``training`` days."""
    seen = np.concatenate(training)
    mean, sd = np.nanmean(seen, axis=0), np.nanstd(seen, axis=0)
    days = [(day - mean) / np.where(sd > 0, sd, np.inf) for day in days]
    pairs = np.concatenate([np.hstack([day[1:], day[:-1]]) for day in days])
    return np.hsplit(pairs[~np.isnan(pairs).any(axis=1)], 2)


def forecast_r2(weights: np.ndarray, now: np.ndarray, before: np.ndarray) -> tuple[float, float]:
    """Return R² of a person's forecasts over all items together, and as a mean of each item's."""
    if len(now) < 5 or not now.any():
        return np.nan, np.nan
    errors, total = (
        ((now - before @ np.nan_to_num(weights).T) ** 2).sum(axis=0),
        (now**2).sum(axis=0),
    )
    varies = now.std(axis=0) > 1e-9
    return 1 - errors.sum() / total.sum(), 1 - np.mean(errors[varies] / total[varies])
