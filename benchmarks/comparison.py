"""False findings, power, agreement and speed of the comparison of networks, on real scans.

python -m benchmarks.comparison [SCENARIO ...] [--samples N] [--seed N]
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pandas as pd

from benchmarks.common import SHARED
from bids_sgimme import SGIMME, compare_conditions, compare_networks
from bids_sgimme.comparison.covariates import Adjustment
from bids_sgimme.comparison.planting import plant
from bids_sgimme.comparison.results import NetworkComparison
from bids_sgimme.comparison.scans import scan_table
from bids_sgimme.comparison.screen import screen
from bids_sgimme.comparison.strengths import Strengths
from bids_sgimme.core.series import as_sample
from bids_sgimme.gimme.evidence.associations import compare_weights
from bids_sgimme.settings.model import Modelling

FOLDER = SHARED / "data" / "abide_cc200" / "series"
OPTIONS = {"signal": "bold", "n_permutations": 199}
REGIONS, WEIGHT = 11, 0.2
PAIRS = np.array([[0, 1], [2, 3], [4, 5]])
Scans = dict[str, np.ndarray]


@cache
def abide() -> tuple[Scans, pd.DataFrame]:
    people = pd.read_csv(FOLDER / "participants.tsv", sep="\t", index_col=0)
    return {name: np.load(FOLDER / f"{name}.npy").astype(float) for name in people.index}, people


def draw(rng: np.random.Generator, n_people: int) -> tuple[Scans, pd.DataFrame]:
    """Draw people from all sites, and regions, and label half of the people 1."""
    scans, people = abide()
    people = people.sample(n_people, random_state=rng)[["site", "mean_fd"]]
    regions = rng.choice(47, REGIONS, replace=False)
    series = {name: scans[name][:, regions] for name in people.index}
    return series, people.assign(label=rng.permutation(n_people) % 2)


def censored(scan: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Censor a share of the volumes, in stretches of three."""
    lost = np.repeat(rng.random(len(scan) // 3 + 1) < share, 3)[: len(scan)]
    return np.where(lost[:, None], np.nan, scan)


def any_finding(result: NetworkComparison) -> dict[str, bool]:
    found = {}
    for family, row in result.tests.set_index("family").iterrows():
        found[f"{family}: omnibus"] = row["p"] <= 0.05
        found |= {f"{family}: any q": row["n_fdr"] > 0, f"{family}: any p_fwe": row["n_fwe"] > 0}
    predictions = zip(result.prediction["family"], result.prediction["p"], strict=True)
    return found | {f"{family}: prediction": p <= 0.05 for family, p in predictions}


def planted_found(result: NetworkComparison) -> dict[str, float]:
    found = {}
    for family, p in zip(result.tests["family"], result.tests["p"], strict=True):
        if family in ("connections", "correlations"):
            q = getattr(result, family).set_index(["first", "second"])["q"]
            planted = q.index.isin([(f"V{a + 1}", f"V{b + 1}") for a, b in PAIRS])
            found[f"{family}: omnibus"] = p <= 0.05
            found[f"{family}: planted paths with q <= .05"] = (q[planted] <= 0.05).mean()
            found[f"{family}: other pairs with q <= .05"] = (q[~planted] <= 0.05).sum()
    return found


def null_labels(rng: np.random.Generator, tie: str | None) -> dict[str, bool]:
    series, people = draw(rng, 100)
    if tie == "site":
        shares = {site: rng.choice([0.2, 0.8]) for site in people["site"].unique()}
        people["label"] = (rng.random(100) < people["site"].map(shares)).astype(int)
    if tie == "censoring":
        shares = people["label"].map({0: 0.05, 1: 0.25})
        series = {name: censored(scan, shares[name], rng) for name, scan in series.items()}
    return any_finding(compare_networks(series, people, "label", random_state=rng, **OPTIONS))


def screened_labels(rng: np.random.Generator) -> dict[str, bool]:
    """The screen, which adjusts for length but censors nobody alike."""
    series, people = draw(rng, 100)
    shares = people["label"].map({0: 0.05, 1: 0.25})
    sample = as_sample({name: censored(scan, shares[name], rng) for name, scan in series.items()})
    strengths = Strengths.of({"": sample}, Modelling(), "bold")
    scans, _ = scan_table(strengths.present, people.assign(coin=rng.integers(2, size=100)))
    table, connections = strengths.tables[""], strengths.description.connections
    _, found = screen(
        table, connections, strengths.with_lengths(scans), ["coin", "label"], Adjustment()
    )
    return dict(zip(("random: any q", "censoring: any q"), found["n_fdr"] > 0, strict=True))


def planted_paths(rng: np.random.Generator) -> dict[str, float]:
    series, people = draw(rng, 100)
    for name in people.index[people["label"] == 1]:
        series[name] = plant([series[name]], PAIRS, WEIGHT)[0]
    return planted_found(compare_networks(series, people, "label", random_state=rng, **OPTIONS))


def paired(rng: np.random.Generator, weight: float) -> dict[str, float]:
    """The two conditions are the halves of each scan, in random order."""
    series, _ = draw(rng, 40)
    before, after = {}, {}
    for name, scan in series.items():
        before[name], other = rng.permutation(np.split(scan[: len(scan) // 2 * 2], 2))
        after[name] = plant([other], PAIRS, weight)[0]
    result = compare_conditions({"before": before, "after": after}, random_state=rng, **OPTIONS)
    return planted_found(result) if weight else any_finding(result)


def given_subgroups(rng: np.random.Generator) -> dict[str, bool]:
    """Random labels by the other route: as given subgroups of the search."""
    series, people = draw(rng, 40)
    labels = people["label"]
    model = SGIMME(signal="bold", confirm_subgroups=labels.to_dict(), random_state=0).fit(series)
    tests = compare_weights(model.weights_, labels.to_frame())
    return {
        "any subgroup path": (model.paths_["level"] == "subgroup").any(),
        "any weight with q <= .05": (tests["q"] <= 0.05).any(),
    }


def against_peers(rng: np.random.Generator) -> dict[str, float]:
    """Differences from statsmodels' effects and nilearn's family-wise p values."""
    import statsmodels.api as sm
    from nilearn.mass_univariate import permuted_ols

    series, people = draw(rng, 100)
    people = people.fillna({"mean_fd": 0.1})
    for name in people.index[people["label"] == 1]:
        series[name] = plant([series[name]], PAIRS, WEIGHT / 2)[0]
    result = compare_networks(series, people, "label", signal="bold", random_state=rng)
    design = pd.get_dummies(result.people, drop_first=True).astype(float)
    strengths = result.strengths.loc[design.index].to_numpy()
    effects = sm.OLS(strengths, sm.add_constant(design).to_numpy()).fit().params[1]
    theirs = permuted_ols(
        design[["label"]].to_numpy(),
        strengths,
        design.drop(columns="label").to_numpy(),
        n_perm=2000,
    )
    ours, theirs = result.connections["p_fwe"].to_numpy(), 10 ** -theirs["logp_max_t"][0]
    return {
        "largest difference in effect": np.abs(result.connections["effect"] - effects).max(),
        "mean difference in p_fwe": np.abs(ours - theirs).mean(),
        "correlation of p_fwe": np.corrcoef(ours, theirs)[0, 1],
        "same verdict at .05": np.mean((ours <= 0.05) == (theirs <= 0.05)),
    }


def speed(rng: np.random.Generator) -> dict[str, float]:
    """CPU seconds for all 518 people and 47 regions."""
    series, people = abide()
    SGIMME(signal="bold").fit(draw(rng, 10)[0]).resample(1)  # loads the compiled kernels
    start = time.process_time()
    compare_networks(series, people, "diagnosis", ["age", "sex"], signal="bold")
    compared = time.process_time()
    model = SGIMME(signal="bold").fit(series)
    fitted = time.process_time()
    model.resample(1)
    return {
        "comparison with 5,000 permutations": compared - start,
        "fit": fitted - compared,
        "one of its 20 or more resamples, with the halves": time.process_time() - fitted,
    }


SCENARIOS: dict[str, tuple[Callable[[np.random.Generator], dict], int]] = {
    "random": (partial(null_labels, tie=None), 200),
    "site": (partial(null_labels, tie="site"), 200),
    "censoring": (partial(null_labels, tie="censoring"), 200),
    "given": (given_subgroups, 200),
    "planted": (planted_paths, 200),
    "paired-null": (partial(paired, weight=0), 200),
    "paired": (partial(paired, weight=WEIGHT), 200),
    "peers": (against_peers, 10),
    "speed": (speed, 1),
    "screen": (screened_labels, 200),
}


def run(scenarios: dict, description: str | None) -> None:
    """Print the means of the scenarios that the command line names."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("scenarios", nargs="*", help=", ".join(scenarios))
    parser.add_argument("--samples", type=int)
    parser.add_argument("--seed", type=int, default=2026)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # one person's motion is unknown
    for name in arguments.scenarios or scenarios:
        scenario, samples = scenarios[name]
        rng = np.random.default_rng([arguments.seed, list(scenarios).index(name)])
        start = time.process_time()
        rows = pd.DataFrame([scenario(rng) for _ in range(arguments.samples or samples)])
        print(f"\n{name}: means of {len(rows)} samples ({time.process_time() - start:.0f} CPU s)")
        print(rows.mean().to_string(float_format="{:.3g}".format), flush=True)


if __name__ == "__main__":
    run(SCENARIOS, __doc__)
