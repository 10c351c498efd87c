"""The Monte Carlo study of Gates et al. (2017), with the refined search, beside their figures."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.common import read_people
from benchmarks.speed import SIM_DATA
from bids_sgimme import SGIMME
from bids_sgimme.core.partitions import adjusted_rand
from bids_sgimme.report.canvas import INK, PALETTE
from bids_sgimme.settings.gimme import Simulation
from bids_sgimme.simulate import SimulatedSample, simulate_sgimme
from bids_sgimme.simulate.networks import add_individual_paths, run_process
from tests.gimme.designs import SIZES, paper_samples
from tests.gimme.scoring import MEASURES, found_paths, score

PAPER = {"as_published": True, "subgroup_cutoff": 0.51}
METHODS: dict[str, dict[str, Any]] = {
    "GIMME": {"subgroups": False},
    "S-GIMME": {},
    "lag 0": {"similarity": "correlations"},
    "lag 0 and 1": {"similarity": "lagged correlations"},
    "refined": {"search": "refined", "as_published": False},
}
PUBLISHED_ARI = {"S-GIMME": 0.94, "lag 0": 0.66, "lag 0 and 1": 0.65}
PUBLISHED_CONDITIONS = {
    "N=25 K=4 equal": 0.80,
    "N=25 K=4 unequal": 0.73,
    "N=75 K=4 unequal": 0.83,
    "N=150 K=4 unequal": 0.90,
}
PUBLISHED_RECOVERY = pd.DataFrame(
    {
        "GIMME, paper": [98.38, 100, 97.92, 99.59, 67.63, 87.56, 63.85, 84.41],
        "S-GIMME, paper": [100, 100, 99.55, 99.70, 80.26, 93.06, 76.77, 91.23],
    },
    index=[f"{level} {measure}" for level in ("group", "other") for measure in MEASURES],
)


def scored(samples: Iterator[tuple[str, SimulatedSample]], methods: list[str]) -> pd.DataFrame:
    rows = []
    for condition, sample in samples:
        for method in methods:
            start = time.process_time()
            model = SGIMME(**PAPER | METHODS[method]).fit(sample.series)
            row = {"condition": condition, "method": method, "s": time.process_time() - start}
            rows.append(row | score(model, sample))
            if method == "S-GIMME":
                group = found_paths(model, "group")[0]
                rows[-1]["right group model"] = not (group & (sample.weights == 0).any(0)).any()
                rows[-1]["too few"] = model.labels_.max() < sample.labels.max()
    return pd.DataFrame(rows)


def omitted_variable(replications: int, seed: int) -> float:
    """Return the mean index with one variable left out of 150 people in two subgroups."""
    indices = []
    for k in range(replications):
        sample = simulate_sgimme(random_state=seed + k, n_people=150)
        series = {name: v.drop(columns=v.columns[k % 10]) for name, v in sample.series.items()}
        indices.append(adjusted_rand(SGIMME(**PAPER).fit(series).labels_, sample.labels))
    return float(np.mean(indices))


def authors_samples(replications: int, seed: int) -> Iterator[tuple[str, SimulatedSample]]:
    """Yield new people with the shared paths of the authors' own two-subgroup sample."""
    model = SGIMME(search="refined").fit(read_people(SIM_DATA))
    shared = model.paths_.query("level != 'individual'").merge(model.participants_)
    subgroups, names = np.zeros((2, 10, 20)), model.variables_
    means = shared.groupby(["subgroup", "target", "source", "lag"])["beta"].mean()
    for (label, target, source, lag), beta in means.items():
        cell = (label - 1, names.index(target), names.index(source) + 10 * lag)
        subgroups[cell] = 0.6 if source == target else 0.5 * np.sign(beta)
    rng = np.random.default_rng(seed)
    for count in SIZES * replications:
        labels = 1 + np.arange(count) * 2 // count
        weights, levels = add_individual_paths(subgroups, labels, Simulation(), rng)
        series = {f"{k:03}": pd.DataFrame(x) for k, x in enumerate(run_process(weights, 200, rng))}
        yield f"N={count}", SimulatedSample(series, labels, weights, levels)


def plot(by_condition: pd.DataFrame, recovery: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(11, 4.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    for (method, values), colour in zip(by_condition.items(), PALETTE, strict=False):
        left.plot(values, values.index, "o", color=colour, label=method)
    published = pd.Series(PUBLISHED_CONDITIONS)
    left.plot(published, published.index, "x", color=INK, label="S-GIMME, paper")
    left.set(xlabel="adjusted Rand index")
    styles = {"GIMME": 4, "S-GIMME": 0, "refined": 3}
    for method, values in recovery.items():
        colour = PALETTE[styles[method.removesuffix(", paper")]]
        right.plot(values, values.index, "x" if "paper" in method else "o", c=colour, label=method)
    right.set(xlabel="recovery, %")
    for ax in (left, right):
        ax.invert_yaxis()
        ax.grid(axis="y", alpha=0.3)
        ax.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.4, 1), frameon=False)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path, default=Path("paper.png"))
    arguments = parser.parse_args()
    count, seed = arguments.replications, arguments.seed
    table = scored(paper_samples(count, seed), list(METHODS))
    by_condition = table.pivot_table("ARI", "condition", "method", sort=False).drop(columns="GIMME")
    print(by_condition.assign(paper=pd.Series(PUBLISHED_CONDITIONS)).round(3).to_string())
    print(pd.DataFrame({"mean": by_condition.mean(), "paper": PUBLISHED_ARI}).round(3))
    means = table.groupby("method")[PUBLISHED_RECOVERY.index].mean().T
    recovery = means[["GIMME", "S-GIMME", "refined"]].join(PUBLISHED_RECOVERY)
    print(recovery.round(1).to_string())
    seconds = table.pivot_table("s", "condition", "method", aggfunc="median")
    cost = seconds["refined"] / seconds["S-GIMME"]
    print(f"Refined, with guards, costs {cost.mean():.1f} times S-GIMME ({cost.max():.1f} at most)")
    print(f"One variable left out: {omitted_variable(count, seed + 10**5):.3f} (paper 0.98)")
    plot(by_condition, recovery, arguments.plot)

    print("\nWhere S-GIMME's gap to the paper comes from")
    columns = ["ARI", "other direction recall", "other direction precision"]
    own = table[table["method"] == "S-GIMME"]
    for cause in ("right group model", "too few"):
        means = own.groupby(cause)[columns].mean().assign(samples=own.groupby(cause).size())
        print(means.round(2).to_string())
    methods = ["S-GIMME", "lag 0", "lag 0 and 1"]
    opposed = scored(paper_samples(max(count // 5, 1), seed, opposed_paths=2), methods)
    print("With two group paths of opposite sign between subgroups, as in the authors' sample:")
    print(opposed.groupby("method")[columns].mean().round(2).to_string())
    print("With the shared paths of the authors' sample:")
    theirs = scored(authors_samples(max(count // 5, 1), seed), ["GIMME", "S-GIMME"])
    print(theirs.groupby("method")[["ARI", *PUBLISHED_RECOVERY.index]].mean().T.round(2))


if __name__ == "__main__":
    main()
