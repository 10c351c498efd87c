"""Kill a run at a random moment and run it again, 50 times:  python -m benchmarks.faults [N].

Every trial starts with an empty output folder. Runs are forked from a process that has imported
the libraries, so that the kills fall in the work and not in Python's start. Moments are drawn in
CPU time, which does not depend on the machine's load. Figures are not drawn, or most kills would
fall in them.
"""

import os
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from bids_sgimme.cli.app import main as app
from bids_sgimme.io.bundles import Bundle
from tests.workflows.studies import arguments, files, tables, without_figures, write_study

PEOPLE = 6


def run(call: list[str], kill_at: float = np.inf) -> tuple[int, float]:
    """Return the exit code and the CPU seconds of a run."""
    if (child := os.fork()) == 0:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        try:
            os._exit(app(call))
        finally:
            os._exit(1)
    process = psutil.Process(child)
    while not (ended := os.wait4(child, os.WNOHANG))[0]:
        with suppress(psutil.Error):
            if sum(process.cpu_times()[:2]) >= kill_at:
                process.kill()
        time.sleep(0.01)
    return os.waitstatus_to_exitcode(ended[1]), ended[2].ru_utime + ended[2].ru_stime


def reached(out: Path) -> str:
    if len(list(out.glob("sub-*/func/*_timeseries.json"))) < PEOPLE:
        return "extraction"
    return "reports" if any(out.glob("**/group/*ergodicity_summary.json")) else "analyses"


def finished_work(out: Path) -> dict[Path, int]:
    """Return the ages of the extractions, and of S-GIMME's paths once they are published."""
    done = [out / bundle.record for bundle in Bundle.find(out, "sub-*/func/*")]
    if Bundle.find(out, "group/*gimme_summary.json"):
        done += out.glob("group/*_paths.tsv")
    return {path: path.stat().st_mtime_ns for path in done}


def main(folder: Path, kills: int) -> bool:
    root, out, rng = write_study(folder / "in", PEOPLE), folder / "out", np.random.default_rng(0)
    call = arguments(root, out, "group", "--work-dir", folder / "work")
    without_figures()
    assert app(call) == 0
    expected = (files(out), tables(out))
    shutil.rmtree(out)
    seconds = run(call)[1]
    places, same, resumed = Counter[str](), 0, 0
    while places.total() < kills:
        shutil.rmtree(out, ignore_errors=True)
        if run(call, rng.uniform(0, seconds))[0] != -signal.SIGKILL:
            continue
        places[reached(out)] += 1
        kept = finished_work(out)
        same += run(call)[0] == 0 and (files(out), tables(out)) == expected
        resumed += kept.items() <= finished_work(out).items()
    print(f"A whole run takes {seconds:.1f} CPU s. {kills} kills fell in: {dict(places)}.")
    print(f"{same} reruns ended with the same files, and the same tables byte for byte.")
    print(f"{resumed} reruns repeated no finished extraction or S-GIMME analysis.")
    return same == resumed == kills


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        passed = main(Path(name), int(sys.argv[1]) if sys.argv[1:] else 50)
    sys.exit(not passed)
