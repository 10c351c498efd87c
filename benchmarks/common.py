"""Timing, and calling peers and commands."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tests.shared_data import SHARED as SHARED

ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


class Usage(NamedTuple):
    """What a process took."""

    cpu_seconds: float
    peak_gib: float
    output: str


def cpu_seconds(function: Callable[[], object], repeats: int = 5) -> float:
    """Return the median CPU time of a call, after one call that compiles it."""
    function()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return statistics.median(times)


def run_process(command: Sequence[str | Path]) -> Usage:
    """Run a command to its end, with libraries held to one thread."""
    environment = os.environ | ONE_THREAD
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20, output)


def read_people(folder: Path) -> dict[str, pd.DataFrame]:
    """Read a folder of reference inputs."""
    return {path.stem: pd.read_csv(path, sep="\t") for path in sorted(folder.glob("sub-*.tsv"))}
