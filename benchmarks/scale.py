"""Time, memory and accuracy on whole brains and biobank samples. Guards are on.

The unit is R gimme's time for ``simData``. Each case runs in a process of its own.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.common import run_process
from benchmarks.designs import abide, cni
from benchmarks.recovery import score
from benchmarks.speed import SGIMME_COMMAND, unit_of
from bids_sgimme import SGIMME
from bids_sgimme.gimme import sampled_clustering
from bids_sgimme.partitions import adjusted_rand
from bids_sgimme.simulate import SimulatedSample, simulate_sgimme

SIZES = (100, 150, 200, 500, 1000, 1500, 2000, 5000, 10_000)


def whole_brains(regions: int) -> SimulatedSample:
    """Return 100 people with as many paths per region as the paper's have."""
    paths = {"group": regions, "subgroup": regions * 6 // 10, "individual": regions * 4 // 10}
    counts = {f"{level}_paths": count for level, count in paths.items()}
    return simulate_sgimme(n_people=100, n_regions=regions, n_timepoints=1200, **counts)


#: By name: what makes the data, the estimator's settings, and the target in units.
CASES: dict[str, tuple[Callable[[], Any], dict[str, Any], float | None]] = {
    "cni_adhd, 120 × 30 regions": (lambda: cni(range(30)), {}, 1 / 4),
    "cni_adhd, 120 × 116 regions, refined": (
        lambda: cni(range(116)),
        {"search": "refined", "signal": "bold"},
        None,
    ),
    "abide_aal, 1 × 100 regions": (lambda: abide(range(100))[:1], {}, 1 / 50),
    "100 × 25 regions": (partial(whole_brains, 25), {}, None),
    "100 × 50 regions": (partial(whole_brains, 50), {}, None),
    "100 × 100 regions": (partial(whole_brains, 100), {}, 1 / 2),
    "the same, as published": (partial(whole_brains, 100), {"as_published": True}, None),
    "the same, refined": (partial(whole_brains, 100), {"search": "refined"}, None),
    **{
        f"{count} × 10 regions": (
            partial(simulate_sgimme, n_people=count, n_subgroups=3),
            {},
            1 if count == SIZES[-1] else None,
        )
        for count in SIZES
    },
}


def measure(name: str) -> None:
    make, settings, _ = CASES[name]
    settings = {"search": "published"} | settings
    data, model = make(), SGIMME(**settings)
    SGIMME(**settings).fit(cni()[:40])  # compiles
    times: list[float] = []
    while sum(times) < 5 and len(times) < 9:
        start = time.process_time()
        model.fit(getattr(data, "series", data))
        times.append(time.process_time() - start)
    scores = score(model, data) if isinstance(data, SimulatedSample) else {}
    kept = {k: round(v, 2) for k, v in scores.items() if "path" not in k}
    print(json.dumps({"seconds": sorted(times)[len(times) // 2], "scores": kept}))


def fits(unit: float) -> None:
    seconds = {}
    for name, (_, _, target) in CASES.items():
        usage = run_process([sys.executable, "-m", __spec__.name, "--case", name])
        found = json.loads(usage.output)
        seconds[name] = found["seconds"]
        goal = f" (target {target:.3g})" if target else ""
        print(f"{name}: {seconds[name]:.2f} s, {seconds[name] / unit:.5f} units{goal}", end=", ")
        print(f"{usage.peak_gib:.2f} GiB", found["scores"] or "", flush=True)
    for count in (size for size in SIZES if 10 * size in SIZES):
        ratio = seconds[f"{10 * count} × 10 regions"] / seconds[f"{count} × 10 regions"]
        print(f"{count} to {10 * count} people: {ratio:.1f} times the time (target 15)")


def sampled_beside_exact(count: int = 4000) -> None:
    for seed, groups in enumerate((2, 3, 4, 3, 4)):
        design = {"n_people": count, "n_subgroups": groups, "unequal": seed > 2}
        sample, labels, limit = (
            simulate_sgimme(random_state=seed, **design),
            [],
            sampled_clustering.MOST_EXACT,
        )
        for sampled_clustering.MOST_EXACT in (count, limit):
            labels.append(SGIMME(search="published").fit(sample.series).labels_)
        exact, sampled = (adjusted_rand(found, sample.labels) for found in labels)
        print(f"{design}: sampled with exact {adjusted_rand(*labels):.3f}", end="; ")
        print(f"with the truth, exact {exact:.3f} and sampled {sampled:.3f}", flush=True)


def group_level(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        tables, out = Path(folder, "tables"), Path(folder, "out")
        run_process([SGIMME_COMMAND, "simulate", tables, "--n-people", str(count)])
        usage = run_process([SGIMME_COMMAND, "ergodicity", tables, out, "--nprocs", "1"])
        page = (out / "report.html").stat().st_size / 1e6
    print(f"Whole group level, {count} people: {usage.cpu_seconds:.0f} s", end=", ")
    print(f"{usage.peak_gib:.2f} GiB, report {page:.1f} MB", flush=True)


def main() -> None:
    if sys.argv[1:2] == ["--case"]:
        measure(sys.argv[2])
        return
    fits(unit_of(__doc__))
    group_level(1000)
    group_level(10_000)
    sampled_beside_exact()


if __name__ == "__main__":
    main()
