"""The 72 conditions of Martin and von Oertzen (2015), beside their correct-K rates and KL."""

import argparse
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.core.workers import SERIAL
from bids_sgimme.mixtures.growth.estimator import GrowthMixture
from bids_sgimme.mixtures.growth.other_methods import finite_mixtures, kmeans
from bids_sgimme.mixtures.growth.visits import as_visits
from bids_sgimme.simulate.classes import (
    DIRECTIONS,
    NOISE,
    PSI,
    TIMES,
    class_lines,
    simulate_trajectories,
)
from tests.mixtures.divergence import Density, density_of_groups, divergence

SIZES = (150, 300, 600, 900, 1200, 1500)
CONDITIONS = list(itertools.product(SIZES, (2, 3), (1.5, 3.0), DIRECTIONS))
COUNTS = range(2, 6)
DESIGN = np.c_[np.ones(len(TIMES)), TIMES]
#: Read from the paper's figures, by N: the share with the correct K, then KL.
PUBLISHED = {
    "baseline": ([0.39, 0.46, 0.48, 0.50, 0.51, 0.51], [0.084, 0.065, 0.059, 0.057, 0.057, 0.056]),
    "kmeans": ([0.51, 0.50, 0.50, 0.50, 0.50, 0.50], [0.067, 0.058, 0.054, 0.052, 0.052, 0.051]),
    "finite": ([0.51, 0.53, 0.63, 0.71, 0.73, 0.73], [0.033, 0.024, 0.019, 0.018, 0.018, 0.019]),
    "growth": ([0.54, 0.60, 0.67, 0.67, 0.67, 0.64], [0.019, 0.014, 0.011, 0.012, 0.012, 0.012]),
}


def over_visits(weights: np.ndarray, means: np.ndarray, psi: np.ndarray, noise: float) -> Density:
    spread = DESIGN @ psi @ DESIGN.T + noise * np.eye(len(TIMES))
    return Density(weights, means @ DESIGN.T, np.array([spread] * len(weights)))


def answers(long: pd.DataFrame, starts: int) -> Iterator[tuple[int, np.ndarray, Density | None]]:
    """Yield each method's number of classes, labels and density, in the order of PUBLISHED."""
    values = long["y"].to_numpy().reshape(-1, len(TIMES))
    for columns in (values[:, :1], values):
        labels = kmeans(columns, COUNTS, starts, 0).labels
        yield labels.max(), labels, density_of_groups(values, labels)
    found = finite_mixtures(pd.DataFrame(values), COUNTS, starts, 0)
    model, theta = found.fit.model, found.fit.theta
    means = model.data.centre + model.data.scale * model.means(theta)
    spread = model.data.scale[0] ** 2 * model.covariances(theta)
    yield model.n_classes, found.labels, Density(model.weights(theta), means, spread)
    visits = as_visits(long, "participant_id", "time", "y")
    fits = [GrowthMixture(k, n_starts=starts)._fit_prepared(visits, SERIAL) for k in COUNTS]
    best = min(fits, key=lambda fit: fit.bic_)
    density = over_visits(best.weights_, best.means_, best.psi_[0], best.residual_variances_[0])
    yield best.n_classes, best.labels_, density


def one_sample(condition: tuple, seed: int, starts: int, draws: int) -> list[dict[str, Any]]:
    n, classes, distance, differ = condition
    long = simulate_trajectories(n, classes, distance, differ, random_state=seed)
    counts, labels, densities = zip(*answers(long, starts), strict=True)
    lines = np.linalg.lstsq(DESIGN, long["y"].to_numpy().reshape(n, -1).T)[0].T
    rng, truth = np.random.default_rng([seed, 1]), long["true_class"].to_numpy()[:: len(TIMES)]
    groups = [density_of_groups(lines, own) for own in labels]
    by_label = divergence(density_of_groups(lines, truth), groups, draws, rng)
    source = over_visits(np.full(classes, 1 / classes), class_lines(*condition[1:]), PSI, NOISE)
    by_density = divergence(source, list(densities), draws, rng)
    head = {"N": n, "K": classes, "D": distance, "differ": differ, "seed": seed}
    names = ("label KL", "label KL se", "density KL", "density KL se")
    return [
        head
        | {"method": method, "correct": count == classes}
        | dict(zip(names, a + b, strict=True))
        for method, count, a, b in zip(PUBLISHED, counts, by_label, by_density, strict=True)
    ]


def report(table: pd.DataFrame) -> None:
    for method, (rates, kl) in PUBLISHED.items():
        own = table[table["method"] == method]
        means = own.groupby("N")[["correct", "label KL", "density KL"]].mean()
        means.insert(0, "correct, paper", rates)
        means.insert(2, "KL, paper", kl)
        print(f"\n{method}: label KL is undefined in {own['label KL'].isna().sum()} of {len(own)}")
        print(means.round(3).to_string())
    print("\nCorrect K by the true K")
    print(table.pivot_table("correct", "K", "method").round(2).to_string())
    print("\nWith three classes and N = 1500 (paper: .03, .00, .47, .35)")
    print(
        table.query("K == 3 and N == 1500")
        .groupby("method", sort=False)["correct"]
        .mean()
        .round(2)
        .to_string()
    )
    print("\nMean Monte Carlo error of one KL")
    print(table[["label KL se", "density KL se"]].mean().round(4).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=200, help="samples of each condition")
    parser.add_argument("--starts", type=int, default=5, help="of each model")
    parser.add_argument("--draws", type=int, default=100_000, help="of each KL")
    parser.add_argument("--out", type=Path, help="a table of every sample, kept up to date")
    arguments, rows = parser.parse_args(), []
    for replication in range(arguments.replications):
        for at, condition in enumerate(CONDITIONS):
            seed = replication * len(CONDITIONS) + at
            rows += one_sample(condition, seed, arguments.starts, arguments.draws)
        if arguments.out:
            pd.DataFrame(rows).to_csv(arguments.out, sep="\t", index=False)
    report(pd.DataFrame(rows))
