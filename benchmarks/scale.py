"""Time, memory and accuracy of the default search on whole brains and biobank samples.

The unit is R gimme's time for ``simData``. Each case runs in a process of its own, whose peak
memory includes the series.
"""

import json
import pickle
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.common import SHARED, run_process
from benchmarks.speed import SGIMME_COMMAND, unit_of, unit_parser
from bids_sgimme import SGIMME
from bids_sgimme.core.partitions import adjusted_rand
from bids_sgimme.gimme import clustering
from bids_sgimme.simulate import SimulatedSample, simulate_bold, simulate_sgimme
from tests.gimme.scoring import score


def whole_brains(regions: int, simulate: Callable[..., SimulatedSample]) -> SimulatedSample:
    """Return 100 people with 1.5 paths a region. Stronger ones would add up along the chains."""
    paths = {"group": regions, "subgroup": regions * 3 // 10, "individual": regions // 5}
    counts = {f"{level}_paths": count for level, count in paths.items()}
    return simulate(n_people=100, n_regions=regions, n_timepoints=1200, strength=0.3, **counts)


#: By name: what makes the data, and their signal.
CASES: dict[str, tuple[Callable[[], SimulatedSample], str]] = {
    **{
        f"100 × {regions} regions{kind}": (partial(whole_brains, regions, simulate), signal)
        for kind, simulate, signal in (
            ("", simulate_sgimme, "generic"),
            (", BOLD", simulate_bold, "bold"),
        )
        for regions in (10, 100, 400)
    },
    "100 × 500 regions": (partial(whole_brains, 500, simulate_sgimme), "generic"),
    **{
        f"{count} × 10 regions": (
            partial(simulate_sgimme, n_people=count, n_subgroups=3),
            "generic",
        )
        for count in (500, 5000, 50_000)
    },
}


def save(name: str, path: str) -> None:
    sample = CASES[name][0]()
    with Path(path).open("wb") as file:
        pickle.dump(sample.series, file)
        pickle.dump(replace(sample, series={}), file)


def measure(name: str, path: str) -> None:
    model = SGIMME(signal=CASES[name][1])
    with Path(path).open("rb") as file:
        series = pickle.load(file)
        model.fit(simulate_sgimme().series)  # compiles
        start = time.process_time()
        model.fit(series)
        seconds, peak = time.process_time() - start, resource.getrusage(0).ru_maxrss / 2**20
        scores = {k: round(float(v), 2) for k, v in score(model, pickle.load(file)).items()}
    print(json.dumps([seconds, peak, scores]))


def fits(unit: float, matching: str) -> None:
    for name in (name for name in CASES if matching in name):
        with tempfile.TemporaryDirectory() as folder:
            for step in ("--save", "--measure"):
                usage = run_process(
                    [sys.executable, "-m", __spec__.name, step, name, f"{folder}/x"]
                )
        seconds, peak, scores = json.loads(usage.output)
        print(
            f"{name}: {seconds:.2f} s, {seconds / unit:.4f} units, {peak:.2f} GiB",
            scores,
            flush=True,
        )


def sampled_beside_exact(count: int = 4000) -> None:
    for seed, groups in enumerate((2, 3, 4, 3, 4)):
        design = {"n_people": count, "n_subgroups": groups, "unequal": seed > 2}
        sample, labels, limit = (
            simulate_sgimme(random_state=seed, **design),
            [],
            clustering.MOST_EXACT,
        )
        for clustering.MOST_EXACT in (count, limit):
            labels.append(SGIMME(search="published").fit(sample.series).labels_)
        exact, sampled = (adjusted_rand(found, sample.labels) for found in labels)
        print(f"{design}: sampled with exact {adjusted_rand(*labels):.3f}", end="; ")
        print(f"with the truth, exact {exact:.3f} and sampled {sampled:.3f}", flush=True)


def group_level(name: str, tables: Path, unit: float) -> None:
    """Run S-GIMME, its resampling, the ergodicity analysis and the report."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out")
        usage = run_process([SGIMME_COMMAND, "ergodicity", tables, out, "--nprocs", "1"])
        page = (out / "report.html").stat().st_size / 1e6
    print(f"{name}: {usage.cpu_seconds:.0f} s, {usage.cpu_seconds / unit:.3f} units", end=", ")
    print(f"{usage.peak_gib:.2f} GiB, report {page:.1f} MB", flush=True)


def group_levels(unit: float) -> None:
    group_level("ABIDE, 30 × 200 regions", SHARED / "data" / "abide_cc200" / "whole_brain", unit)
    for count in (10_000, 50_000):
        with tempfile.TemporaryDirectory() as folder:
            tables = Path(folder, "tables")
            run_process([SGIMME_COMMAND, "simulate", tables, "--n-people", str(count)])
            group_level(f"{count} × 10 regions", tables, unit)


def main() -> None:
    if step := {"--save": save, "--measure": measure}.get("".join(sys.argv[1:2])):
        step(*sys.argv[2:])
        return
    parser = unit_parser(__doc__)
    parser.add_argument("--only", choices=("fits", "commands", "clustering"))
    parser.add_argument("--matching", default="", help="Only the fits whose names hold this.")
    arguments = parser.parse_args()
    unit = unit_of(arguments)
    if arguments.only in (None, "fits"):
        fits(unit, arguments.matching)
    if arguments.only in (None, "commands"):
        group_levels(unit)
    if arguments.only in (None, "clustering"):
        sampled_beside_exact()


if __name__ == "__main__":
    main()
