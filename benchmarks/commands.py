"""Time whole commands, as users wait for them, beside another checkout of the project.

    python -m benchmarks.commands --r-seconds 573 --beside ../released

Each time is the median of three runs, with the two checkouts taking turns. Needs two free CPUs.
"""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.common import SHARED, run_process
from benchmarks.speed import SGIMME_COMMAND, SIM_DATA, unit_of, unit_parser
from tests.gimme.designs import cni

PROJECT = Path(__file__).parents[1]
ABIDE = SHARED / "data" / "abide_cc200"
RUNS = 3


def by_the_clock(checkout: Path, cache: Path, arguments: Sequence[str | Path]) -> float:
    """Return the seconds that a command takes on two CPUs, writing into a new folder."""
    environment = os.environ | {"PYTHONPATH": str(checkout), "NUMBA_CACHE_DIR": str(cache)}
    with tempfile.TemporaryDirectory() as out:
        call, start = [SGIMME_COMMAND, *arguments, Path(out, "out")], time.perf_counter()
        subprocess.run(call, env=environment, check=True, capture_output=True)
        return time.perf_counter() - start


def cpu_seconds(checkout: Path, cache: Path, arguments: Sequence[str | Path]) -> float:
    """Return the CPU time of a command on one thread."""
    variables = [f"PYTHONPATH={checkout}", f"NUMBA_CACHE_DIR={cache}"]
    with tempfile.TemporaryDirectory() as out:
        call = ["env", *variables, SGIMME_COMMAND, *arguments, Path(out, "out"), "--nprocs", "1"]
        return run_process(call).cpu_seconds


def report(name: str, times: list[list[float]], target: str, unit: float | None = None) -> None:
    """Print the medians of runs × checkouts, and their ratio."""
    own, *other = map(statistics.median, zip(*times, strict=True))
    ratios = (
        [f"{other[0] / own:.2f} times as fast as the other's {other[0]:.1f} s"] if other else []
    )
    ratios += [f"{unit / own:.0f} times R"] if unit else []
    print(f"{name}: {own:.2f} s, {', '.join(ratios)} (target {target})", flush=True)


def demos(checkouts: list[Path], folder: Path) -> None:
    first, second = [], []
    for run in range(RUNS):
        caches = [folder / f"cache-{k}-{run}" for k in range(len(checkouts))]
        for times in (first, second):
            times.append(
                [by_the_clock(*own, ["demo"]) for own in zip(checkouts, caches, strict=True)]
            )
    report("First demo", first, "2")
    report("Second demo", second, "2")


def tables(checkouts: list[Path], folder: Path, unit: float) -> None:
    sides = [(checkout, folder / f"cache-{k}-0") for k, checkout in enumerate(checkouts)]
    for side in sides:  # which compiles what the demo left
        cpu_seconds(*side, ["ergodicity", SIM_DATA])
    as_r = ["fit", "--stop", "model fit", "--as-published", SIM_DATA]
    times = [[cpu_seconds(*side, as_r) for side in sides] for _ in range(RUNS)]
    report("sgimme fit on simData, as R", times, "250 times R", unit)

    abide = ["ergodicity", "--pool-trs", ABIDE / "series"]
    times = [[cpu_seconds(*side, abide) for side in sides] for _ in range(RUNS)]
    report("sgimme ergodicity on ABIDE", times, "4")
    threads = [["ergodicity", "--nprocs", count, *abide[1:]] for count in "21"]
    times = [[by_the_clock(*sides[0], call) for call in threads] for _ in range(RUNS)]
    report("The same on two threads, beside one", times, "1.7")

    (children := folder / "cni").mkdir()
    for k, series in enumerate(cni(range(116))):
        np.save(children / f"sub-{k:03}.npy", series)
    times = [[cpu_seconds(*sides[0], ["fit", children])] for _ in range(RUNS)]
    report("sgimme fit on all regions of CNI", times, "20 times R", unit)


def main() -> None:
    parser = unit_parser(__doc__)
    parser.add_argument("--beside", type=Path, help="The root of the other checkout.")
    parser.add_argument("--only", choices=("demos", "tables"))
    arguments = parser.parse_args()
    checkouts = [PROJECT, *([arguments.beside.absolute()] if arguments.beside else [])]
    with tempfile.TemporaryDirectory() as folder:
        if arguments.only != "tables":
            demos(checkouts, Path(folder))
        if arguments.only != "demos":
            tables(checkouts, Path(folder), unit_of(arguments))


if __name__ == "__main__":
    main()
