"""False findings, power and cost of comparisons with relatives, visits and motion, on real scans.

python -m benchmarks.study_designs [SCENARIO ...] [--samples N] [--seed N]
"""

import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.common import SHARED, cpu_seconds
from benchmarks.comparison import (
    OPTIONS,
    PAIRS,
    REGIONS,
    WEIGHT,
    Scans,
    any_finding,
    draw,
    planted_found,
    run,
)
from bids_sgimme import compare_conditions, compare_networks
from bids_sgimme.cli import app
from bids_sgimme.comparison.contrasts import Question
from bids_sgimme.comparison.covariates import Adjustment
from bids_sgimme.comparison.driver import Tester
from bids_sgimme.comparison.planting import plant
from bids_sgimme.comparison.results import compare
from bids_sgimme.comparison.scans import scan_table
from bids_sgimme.comparison.strengths import Strengths, screened
from bids_sgimme.settings.model import Modelling

FOLDER = SHARED / "data" / "qtab_movie" / "series"
VISITS = ("baseline", "month6", "month12")
REGION_SETS = 20


@cache
def qtab() -> tuple[Scans, pd.DataFrame]:
    people = pd.read_csv(FOLDER / "participants.tsv", sep="\t", index_col=0)
    return {name: np.load(FOLDER / f"{name}.npy").astype(float) for name in people.index}, people


def twins(rng: Generator, n_families: int, n_regions: int = REGIONS) -> tuple[Scans, pd.DataFrame]:
    """Draw families and regions, and label half of the families 1."""
    scans, people = qtab()
    families = rng.permutation(people["family_id"].unique())[:n_families]
    people = people.loc[people["family_id"].isin(families), ["family_id"]]
    regions = rng.choice(48, n_regions, replace=False)
    series = {name: scans[name][:, regions] for name in people.index}
    return series, people.assign(label=people["family_id"].isin(families[::2]).astype(int))


@cache
def described(region_set: int, n_regions: int) -> Strengths:
    """Everyone's strengths on one set of regions, which no label enters."""
    series, _ = twins(np.random.default_rng(region_set), 76, n_regions)
    return Strengths.of({"": screened(series, "bold", True)}, Modelling(), "bold")


def findings_in(
    people: pd.DataFrame, rng: Generator, family: str | None = "auto", n_regions: int = REGIONS
) -> dict:
    region_set = rng.integers(REGION_SETS) if n_regions < 48 else 0
    strengths, tester = described(region_set, n_regions), Tester.of(199, 0.05, rng)
    scans, _ = scan_table({"": sorted(people.index)}, people)
    asked = Question("label"), Adjustment(family=family), tester.seed
    return any_finding(compare(*strengths.design(scans, *asked), tester))


def labels_of_families(
    rng: Generator, family: str | None = "auto", n_regions: int = REGIONS
) -> dict:
    return findings_in(twins(rng, 76)[1], rng, family, n_regions)


def unequal_families(rng: Generator) -> dict:
    """Of 40 families, a quarter of the twins are missing, and a fifth have the other label."""
    people = twins(rng, 40)[1].sample(frac=0.75, random_state=rng)
    people["label"] ^= rng.random(len(people)) < 0.2
    return findings_in(people, rng)


def planted_in_families(rng: Generator) -> dict:
    series, people = twins(rng, 76)
    for name in people.index[people["label"] == 1]:
        series[name] = plant([series[name]], PAIRS, WEIGHT)[0]
    return planted_found(compare_networks(series, people, "label", random_state=rng, **OPTIONS))


def three_visits(
    rng: Generator, n_families: int, n_regions: int = REGIONS
) -> tuple[dict[str, Scans], pd.DataFrame]:
    """The thirds of each scan, in an order drawn for each family, with a score that falls.

    The quarter of the people with the highest mean correlation drop out after one or two visits.
    """
    series, people = twins(rng, n_families, n_regions)
    orders = {family: rng.permutation(3) for family in people["family_id"].unique()}
    level = pd.Series({name: np.corrcoef(scan.T).mean() for name, scan in series.items()})
    counts = level.gt(level.quantile(0.75)).map(lambda drops: rng.integers(1, 3) if drops else 3)
    visits, rows = {visit: {} for visit in VISITS}, []
    for name, (family, label) in people.iterrows():
        for k, part in enumerate(orders[family][: counts[name]]):
            visits[VISITS[k]][name] = series[name][126 * part : 126 * (part + 1)]
            rows.append((name, VISITS[k], family, label, label * (3 - k) + rng.normal()))
    columns = ["participant_id", "session", "family_id", "label", "score"]
    return visits, pd.DataFrame(rows, columns=columns)


def visits_without_change(rng: Generator, test: str) -> dict:
    visits, people = three_visits(rng, 15)
    result = compare_conditions(visits, people, test, random_state=rng, **OPTIONS)
    parts = {"time": result, test: result.interaction}
    return {f"{what}, {k}": v for what, own in parts.items() for k, v in any_finding(own).items()}


def motion_artefact(rng: Generator) -> dict:
    """One group moves more, and motion adds a signal with fixed loadings to everybody's scan."""
    series, people = draw(rng, 100)
    people = people[["label"]].assign(mean_fd=rng.lognormal(-2 + 0.6 * people["label"], 0.6))
    loadings = rng.normal(0.5, 1, REGIONS)
    for name, fd in people["mean_fd"].items():
        scan = series[name]
        other = rng.choice(list(series))
        artefact = np.resize(series[other][::-1, 0] / series[other][:, 0].std(), len(scan))
        series[name] = scan + 4 * fd * np.outer(artefact, loadings * scan.std(axis=0))
    result = compare_networks(series, people, "label", random_state=rng, **OPTIONS)
    found, matched = result.omnibus_p <= 0.05, result.matched
    again = (matched["p"] <= 0.05).any() if len(matched) else found
    kept = matched["n_people"].sum() if len(matched) else np.nan
    return {"adjusted": found, "matched": again, "both": found and again, "people matched": kept}


def trial_tables(seed: int) -> dict[str, pd.DataFrame]:
    """Run the app on a simulated treatment study with a task."""
    flags = "--test session task diagnosis hamd --modulation 2back --resamples 0 --no-ergodicity"
    names = {"session": "across-session*_connections", "task": "across-task*_connections"}
    names |= {"whole": "across-session*_comparison", "modulation": "*_modulation"}
    with tempfile.TemporaryDirectory() as folder:
        root, script = Path(folder), SHARED / "cases" / "trial_study.py"
        subprocess.run([sys.executable, script, root, str(seed)], check=True)
        words = [root / "derivatives" / "fmriprep", root / "out", "group", "--nprocs", 1]
        words += ["--atlas", root / "code" / "rois_dseg.nii.gz"]
        app.main([*map(str, words), *flags.split()])
        files = {key: next(root.glob(f"out/group/{name}.tsv")) for key, name in names.items()}
        return {key: pd.read_csv(path, sep="\t") for key, path in files.items()}


def trial(rng: Generator) -> dict:
    """R1-R2 falls with the symptoms, R7-R8 exists during 2back, and R5-R6 is never coupled."""
    tables = trial_tables(rng.integers(10**6))
    whole = tables.pop("whole").query("family == 'connections'").set_index("tested")["p"]
    found = {key: table.query("lag == 0 and q <= 0.05") for key, table in tables.items()}
    pairs = {key: table["first"] + table["second"] for key, table in found.items()}
    result = {}
    for tested in "diagnosis × session", "hamd":
        own = set(pairs["session"][found["session"]["tested"] == tested])
        result[f"{tested}: whole network, and R1-R2"] = whole[tested] <= 0.05 and "R1R2" in own
    result["modulation: R7-R8"] = "R7R8" in set(pairs["modulation"])
    result |= {f"{key}: R5-R6": "R5R6" in set(own) for key, own in pairs.items()}
    return result | {"anywhere: R5-R6": any("R5R6" in set(own) for own in pairs.values())}


def cost(rng: Generator) -> dict:
    """CPU time of each design over that of a plain comparison of as many scans, on 48 regions."""
    visits, long = three_visits(rng, 76, 48)
    series = {
        f"{name} {visit}": scan for visit, own in visits.items() for name, scan in own.items()
    }
    people = long.set_index(long["participant_id"] + " " + long["session"])[["label"]]
    people["family_id"] = pd.factorize(long["family_id"] + long["session"])[0]
    calls = {
        "plain": partial(compare_networks, series, people, "label", family=None),
        "families": partial(compare_networks, series, people, "label"),
        "course": partial(compare_conditions, visits, long),
        "course, and by group": partial(compare_conditions, visits, long, "label"),
        "course, and a score at each visit": partial(compare_conditions, visits, long, "score"),
    }
    seconds = {name: cpu_seconds(partial(call, signal="bold"), 1) for name, call in calls.items()}
    return {"CPU seconds": seconds["plain"]} | {k: v / seconds["plain"] for k, v in seconds.items()}


SCENARIOS = {
    "families": (labels_of_families, 200),
    "families-ignored": (partial(labels_of_families, family=None), 100),
    "all-regions": (partial(labels_of_families, n_regions=48), 200),
    "all-regions-ignored": (partial(labels_of_families, family=None, n_regions=48), 100),
    "unequal-families": (unequal_families, 200),
    "families-planted": (planted_in_families, 200),
    "visits-group": (partial(visits_without_change, test="label"), 200),
    "visits-score": (partial(visits_without_change, test="score"), 200),
    "motion": (motion_artefact, 200),
    "trial": (trial, 20),
    "cost": (cost, 1),
}

if __name__ == "__main__":
    run(SCENARIOS, __doc__)
