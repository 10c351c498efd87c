"""Time every feature as users wait for it, beside another checkout, and list the worst first.

    python -m benchmarks.commands --beside ../released [--only PATTERN ...] [--list]

A row is one process, with its imports, in a new output folder. Times are CPU seconds on one
thread, except in the rows "by the clock", which need two free CPUs. "Silent" is the longest time
without a message or a progress bar. PISA and paquid need the package rdata, and the whole brains
``--whole-brains``, a folder of 100 people's series of 267 regions from QTAB.
"""

import argparse
import itertools
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import extraction
from benchmarks.common import ONE_THREAD, SHARED
from bids_sgimme.simulate import simulate_profiles, simulate_trajectories

PROJECT = Path(__file__).parents[1]
PROGRAMS = {
    "sgimme": ["-c", "from bids_sgimme.cli.tools import main; raise SystemExit(main())"],
    "bids-sgimme": ["-c", "from bids_sgimme.cli.app import main; raise SystemExit(main())"],
}
#: What a row of the library starts with. Its input is the folder or table ``source``.
LIBRARY = """
import sys, warnings, pathlib, numpy as np, pandas as pd, bids_sgimme as b
warnings.simplefilter("ignore")
source = pathlib.Path(sys.argv[1])
series = {path.stem: np.load(path) for path in source.glob("*.npy")}
table = pd.read_table(source / "participants.tsv" if series else source, index_col=0)
"""


@dataclass(frozen=True)
class Row:
    """A command, or an input and a statement of the library. Inputs are named in braces."""

    name: str
    call: str
    target: str = ""
    by_the_clock: bool = False
    compiles: bool = False  #: whether it starts without compiled kernels


_TRIAL = (
    "bids-sgimme {trial}/derivatives/fmriprep {out} group --atlas {trial}/code/rois_dseg.nii.gz"
)
_REST, _ABIDE = f"{_TRIAL} --task-id rest", "{abide} {out} --tr tr --pool-trs --signal bold"
_QTAB, _PISA = "{out} --tr 0.8 --signal bold", "{out} --indicators *"
_FOLLOW = "{out} --follow y --time time"
ROWS = (
    Row("help", "sgimme --help", "under 0.5 s"),
    Row("demo, first", "sgimme demo {out}", "15 s", by_the_clock=True, compiles=True),
    Row("demo, second", "sgimme demo {out}", by_the_clock=True),
    Row("simulate", "sgimme simulate {out} --n-people 500"),
    Row(
        "fit simData as R",
        "sgimme fit {simdata} {out} --as-published --stop 'model fit'",
        "300 times R",
    ),
    Row("fit simData", "sgimme fit {simdata} {out}"),
    Row("fit diary fried", "sgimme fit {diaries}/fried2021.csv {out}", "5 times"),
    Row("fit diary fried, 20 resamples", "sgimme fit {diaries}/fried2021.csv {out} --resamples 20"),
    Row("fit diary rowland", "sgimme fit {diaries}/rowland2020.csv {out}"),
    Row("fit twins, test", f"sgimme fit {{qtab}} {_QTAB} --test sex"),
    Row("fit ABIDE, test", f"sgimme fit {_ABIDE} --test diagnosis"),
    Row("fit ABIDE, apply", f"sgimme fit {_ABIDE} --apply-from {{fitted}}"),
    Row("fit whole brains", f"sgimme fit {{brains}} {_QTAB}", "4 times; 1.2 GiB"),
    Row("plan", "sgimme plan {fitted}"),
    Row("reports only", "sgimme fit {abide} {fitted} --reports-only"),
    Row("ergodicity simData", "sgimme ergodicity {simdata} {out}"),
    Row("ergodicity ABIDE, 1 thread", f"sgimme ergodicity {_ABIDE} --nprocs 1", by_the_clock=True),
    Row("ergodicity ABIDE, 2 threads", f"sgimme ergodicity {_ABIDE}", "1.7 times one", True),
    Row("ergodicity 100 regions", f"sgimme ergodicity {{brains100}} {_QTAB}", "4 times"),
    Row(
        "ergodicity whole brains",
        f"sgimme ergodicity {{brains}} {_QTAB} --test sex --resamples 0",
        "6 times",
    ),
    Row("profiles small", "sgimme profiles {scores} {out} --indicators *"),
    Row("profiles PISA 1,000", f"sgimme profiles {{pisa1000}} {_PISA}", "20 times"),
    Row("profiles PISA all", f"sgimme profiles {{pisa}} {_PISA}", "4 times"),
    Row("growth small", f"sgimme growth {{visits}} {_FOLLOW}"),
    Row("growth 2,000", f"sgimme growth {{visits2000}} {_FOLLOW}"),
    Row("growth paquid", "sgimme growth {paquid} {out} --follow MMSE --time age"),
    Row("app trial at rest", _REST, "4 times"),
    Row("app trial, sessions", f"{_REST} --test session diagnosis"),
    Row("app trial, denoising", f"{_REST} --test diagnosis --compare-denoising"),
    Row("app trial, modulation", f"{_TRIAL} --task-id nback --modulation 2back"),
    Row("app XCP-D", "bids-sgimme {pipelines}/xcp_d/nifti/xcp_d_linc {out} participant"),
    Row("app large image", "bids-sgimme {image} {out} participant --atlas {image}/parcels.nii.gz"),
    Row("app raw EEG", "bids-sgimme {eeg} {out} group --eeg-line-frequency 50"),
    Row("library SGIMME twins", "{qtab}: b.SGIMME().fit(series)"),
    Row("library SGIMME ABIDE", "{abide}: b.SGIMME().fit(series).resample(20)"),
    Row("library fit_usem", "{qtab}: b.fit_usem(series['sub-0001'])"),
    Row("library read_series", "{abide}: b.read_series(source)"),
    Row("library compare twins", "{qtab}: b.compare_networks(series, table, test='sex')"),
    Row("library compare ABIDE", "{abide}: b.compare_networks(series, table, test='diagnosis')"),
    Row("library DynamicEGA", "{qtab}: b.DynamicEGA().fit(series)"),
    Row("library ergodicity_test", "{abide}: b.ergodicity_test(series, random_state=0)"),
    Row("library LatentProfiles", "{pisa}: b.LatentProfiles(4, random_state=0).fit(table)"),
    Row("library explore_profiles", "{scores}: b.explore_profiles(table)"),
    Row(
        "library GrowthMixture",
        "{visits2000}: b.GrowthMixture(3).fit(table.reset_index(), id='participant_id', "
        "time='time', outcome='y')",
    ),
)


class Usage(NamedTuple):
    """What one row took."""

    seconds: float
    gib: float
    silent: float
    stopped: float  #: 1 if it was stopped at the limit, so that it would have taken longer


def _table(path: Path, table: pd.DataFrame) -> Path:
    indexed = table.set_index("participant_id") if "participant_id" in table else table
    indexed.to_csv(path := path.with_suffix(".tsv"), sep="\t", index_label="participant_id")
    return path


def _of_r(name: str) -> pd.DataFrame:
    import rdata

    return rdata.read_rda(SHARED / f"data/growth/{name}.rda")[name].rename(columns=str)


def _pisa(path: Path, rows: int | None = None) -> Path:
    return _table(path, _of_r("pisaUSA15").astype(float).dropna(how="all")[:rows])


def _trial(path: Path) -> Path:
    subprocess.run([sys.executable, SHARED / "cases/trial_study.py", path], check=True)
    return path


def _image(path: Path) -> Path:
    path.mkdir()
    with ProcessPoolExecutor(1) as pool:  # or later rows would inherit its peak of memory
        pool.submit(extraction.write_dataset, path, 600).result()
    return path


def _eeg(path: Path) -> Path:
    for k, source in enumerate(sorted(SHARED.glob("data/eeg/eegmat/*_1.edf")), 1):
        (folder := path / f"sub-{k}" / "eeg").mkdir(parents=True)
        shutil.copyfile(source, folder / f"sub-{k}_task-rest_eeg.edf")
    return path


def _first_regions(source: Path, path: Path, count: int) -> Path:
    shutil.copytree(source, path, copy_function=shutil.copyfile)
    for series in path.glob("*.npy"):
        np.save(series, np.load(series)[:, :count])
    return path


class Inputs(dict[str, str]):
    """Makes each input when a row first names it."""

    def __init__(self, folder: Path, brains: Path | None) -> None:
        self.folder = folder
        self.makers: dict[str, Callable[[Path], Path]] = {
            "simdata": lambda _: SHARED / "reference/gimme/inputs/simData",
            "abide": lambda _: SHARED / "data/abide_cc200/series",
            "qtab": lambda _: SHARED / "data/qtab_movie/series",
            "diaries": lambda _: SHARED / "data/diaries",
            "pipelines": lambda _: SHARED / "data/pipelines",
            "scores": lambda path: _table(path, simulate_profiles(150)),
            "pisa": _pisa,
            "pisa1000": lambda path: _pisa(path, 1000),
            "visits": lambda path: _table(path, simulate_trajectories(150)),
            "visits2000": lambda path: _table(path, simulate_trajectories(2000)),
            "paquid": lambda path: _table(path, _of_r("paquid").set_index("ID")[["age", "MMSE"]]),
            "trial": _trial,
            "image": _image,
            "eeg": _eeg,
        }
        if brains:
            self.makers["brains"] = lambda _: brains
            self.makers["brains100"] = lambda path: _first_regions(brains, path, 100)

    def __missing__(self, name: str) -> str:
        self[name] = str(self.makers[name](self.folder / name).absolute())
        return self[name]


def _arguments(call: str, paths: dict[str, str]) -> list[str]:
    if library := re.fullmatch(r"\{(\w+)\}: (.*)", call):
        return ["-c", LIBRARY + library[2], paths[library[1]]]
    program, *words = shlex.split(call)
    return [*PROGRAMS[program], *(word.format_map(paths) for word in words)]


def _run(arguments: list[str], variables: dict[str, str], row: Row, limit: float) -> Usage | None:
    """Return what a process took: or None if it failed."""
    heard, said = [time.perf_counter()], b""
    with subprocess.Popen(
        [sys.executable, "-P", *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=os.environ | ONE_THREAD | variables,
    ) as process:
        (timer := threading.Timer(limit, process.kill)).start()
        while text := process.stderr.read1():
            said += text
            heard.append(time.perf_counter())
        timer.cancel()
        _, status, usage = os.wait4(process.pid, 0)
    heard.append(time.perf_counter())
    elapsed, silent = heard[-1] - heard[0], max(b - a for a, b in itertools.pairwise(heard))
    if status and elapsed < limit:
        print(f"{row.name} failed: {said[-300:].decode(errors='replace')}", file=sys.stderr)
        return None
    seconds = elapsed if row.by_the_clock else usage.ru_utime + usage.ru_stime
    return Usage(seconds, usage.ru_maxrss / 2**20, silent, float(status != 0))


def measure(row: Row, checkout: Path, inputs: Inputs, limit: float) -> Usage | None:
    """Run a row once with a checkout's code."""
    variables = {"PYTHONPATH": str(checkout)}
    with tempfile.TemporaryDirectory() as folder:
        inputs.update(out=f"{folder}/out", fitted=f"{folder}/fitted")
        if "{fitted}" in row.call:
            first = f"sgimme fit {_ABIDE} --resamples 0".replace("{out}", "{fitted}")
            _run(_arguments(first, inputs), variables, row, limit)
        arguments = _arguments(row.call, inputs)
        if not (row.by_the_clock or row.name.startswith(("library", "help"))):
            arguments += ["--nprocs", "1"]
        variables |= {"NUMBA_CACHE_DIR": f"{folder}/kernels"} if row.compiles else {}
        return _run(arguments, variables, row, limit)


def _median(runs: tuple[Usage | None, ...]) -> Usage | None:
    return None if None in runs else Usage(*map(statistics.median, zip(*runs, strict=True)))


def _result(row: Row, own: Usage | None, other: Usage | None, limit: float) -> dict[str, object]:
    name = f"{row.name}, by the clock" if row.by_the_clock else row.name
    result: dict[str, object] = {"row": name, "target": row.target}
    result |= own._asdict() if own else {"note": "failed"}
    if own and other:
        result |= {"other": other.seconds, "times as fast": other.seconds / own.seconds}
    if stopped := [
        side for side, usage in (("this", own), ("other", other)) if usage and usage.stopped
    ]:
        result["note"] = f"{' and '.join(stopped)} stopped after {limit:g} s by the clock"
    return result


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--beside", type=Path, help="The root of the other checkout.")
    parser.add_argument("--only", nargs="+", default=[""], help="Patterns of the rows' names.")
    parser.add_argument("--list", action="store_true", help="Print the rows, and run none.")
    parser.add_argument("--whole-brains", type=Path, metavar="FOLDER")
    parser.add_argument("--repeats", type=int, default=1, help="Runs to take the median of.")
    parser.add_argument("--limit", type=float, default=900, help="Seconds before a run is stopped.")
    arguments = parser.parse_args()
    rows = [row for row in ROWS if any(re.search(own, row.name) for own in arguments.only)]
    rows = [row for row in rows if arguments.whole_brains or "{brains" not in row.call]
    if arguments.list:
        print("\n".join(f"{row.name:30} {row.call}" for row in rows))
        return
    checkouts = [PROJECT, *([arguments.beside.absolute()] if arguments.beside else [])]
    results = []
    with tempfile.TemporaryDirectory() as folder:
        inputs = Inputs(Path(folder), arguments.whole_brains)
        for checkout in checkouts:
            measure(Row("compile", "sgimme compile", by_the_clock=True), checkout, inputs, 900)
        for row in rows:
            runs = [
                [measure(row, checkout, inputs, arguments.limit) for checkout in checkouts]
                for _ in range(arguments.repeats)
            ]
            own, other, *_ = *map(_median, zip(*runs, strict=True)), None
            results.append(_result(row, own, other, arguments.limit))
            print(results[-1], file=sys.stderr, flush=True)
    columns = ["row", "seconds", "other", "times as fast", "target", "gib", "silent", "note"]
    table = pd.DataFrame(results).reindex(columns=columns)
    worst_first = table.sort_values("seconds", ascending=False, na_position="first")
    print(worst_first.to_string(index=False, na_rep="", float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
