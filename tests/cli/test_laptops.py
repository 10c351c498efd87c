"""The commands where parts of Unix, or optional packages, are missing. These are simulations."""

import json
import ntpath
import os
import subprocess
import sys
import tomllib
from pathlib import PureWindowsPath
from types import SimpleNamespace

import pandas as pd
import pytest
from packaging.requirements import Requirement

from bids_sgimme.core import locks
from bids_sgimme.io import locations
from bids_sgimme.simulate import simulate_profiles, simulate_sgimme, simulate_trajectories
from tests.workflows.studies import PROJECT, REGIONS, write_study

SCRIPT = """
import json, multiprocessing.context, os, sys
sys.modules.update(dict.fromkeys(json.loads(sys.argv[1])))
del os.fork
for method in ("fork", "forkserver"):
    del multiprocessing.context._concrete_contexts[method]
from bids_sgimme.cli import app, tools
mains = {"sgimme": tools.main, "bids-sgimme": app.main}
print(json.dumps([mains[name](call) for name, *call in json.loads(sys.argv[2])]))
"""
WINDOWS_LACKS = ["pwd", "grp", "fcntl", "termios", "isal", "onnxruntime"]


def run_without(modules, folder, *calls):
    """Run commands in one Python without these modules; return the exit codes and messages."""
    words = [call.split() if isinstance(call, str) else call for call in calls]
    # An encoding that is left to the system is not UTF-8 on Windows.
    strict = ["-X", "warn_default_encoding", "-W", "always::EncodingWarning"]
    done = subprocess.run(
        [sys.executable, *strict, "-c", SCRIPT, json.dumps(modules), json.dumps(words)],
        capture_output=True,
        text=True,
        encoding="cp1252",
        cwd=folder,
        env=os.environ | {"PYTHONIOENCODING": "cp1252", "PYTHONPATH": str(PROJECT)},
    )
    assert done.returncode == 0, done.stderr
    ours = [line for line in done.stderr.splitlines() if "bids_sgimme" in line]
    assert not [line for line in ours if "EncodingWarning" in line]
    return json.loads(done.stdout.splitlines()[-1]), done.stderr


def test_every_command_runs_without_the_parts_of_unix(tmp_path):
    simulate_profiles(40).to_csv(tmp_path / "scores.csv")
    simulate_trajectories(40).to_csv(tmp_path / "visits.csv", index=False)
    write_study(tmp_path / "fmriprep", people=3)
    codes, said = run_without(
        WINDOWS_LACKS,
        tmp_path,
        "sgimme demo demo --nprocs 2",
        "sgimme plan demo --sample-sizes 20 --scan-lengths 1",
        "sgimme simulate tables --n-people 6",
        "sgimme fit tables fitted --resamples 0 --nprocs 2",
        "sgimme profiles scores.csv profiles --max-profiles 2 --lrt-replicates 0",
        "sgimme growth visits.csv growth --follow y --max-trajectories 2 --no-compare-methods",
        ["sgimme", "slurm", "fmriprep", "jobs", "--regions", *REGIONS],
        "bids-sgimme fmriprep out group",
    )
    assert codes == [0] * 7 + [64], said
    assert "the demo analyses tables" in said and "WSL" in said and not (tmp_path / "out").exists()
    found = pd.read_csv(next(tmp_path.glob("demo/group/*_subgroups.tsv")), sep="\t")["subgroup"]
    true = pd.read_csv(tmp_path / "demo/sourcedata/simulated/truth/subgroups.tsv", sep="\t")
    assert (pd.crosstab(found, true["subgroup"]) > 0).sum().tolist() == [1, 1]
    assert found.nunique() == 2 and (tmp_path / "demo/report.html").exists()


def test_without_numba_the_paths_are_the_same(tmp_path):
    design = {"n_people": 4, "n_regions": 4, "group_paths": 2, "subgroup_paths": 0}
    (tmp_path / "tables").mkdir()
    for name, series in simulate_sgimme(
        **design, individual_paths=0, random_state=0
    ).series.items():
        series.to_csv(tmp_path / "tables" / f"{name}.csv", index=False)
    found = {}
    for name, modules in (("compiled", []), ("python", ["numba", "llvmlite"])):
        codes, said = run_without(
            modules, tmp_path, f"sgimme ergodicity tables {name} --resamples 0"
        )
        assert codes == [0] and ("numba is not installed" in said) == bool(modules), said
        found[name] = pd.read_csv(tmp_path / name / "group/desc-sgimme_paths.tsv", sep="\t")
    pd.testing.assert_frame_equal(found["python"], found["compiled"], rtol=1e-5)


def test_help_survives_a_pipe_that_is_not_utf_8():
    call = [sys.executable, "-m", "bids_sgimme.cli.app", "--help-all"]
    variables = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert subprocess.run(call, capture_output=True, cwd=PROJECT, env=variables).returncode == 0


class _WindowsPath(PureWindowsPath):
    def absolute(self):
        return self

    @classmethod
    def home(cls):
        return cls(r"C:\Users\jo")


@pytest.mark.parametrize(
    ("source", "link"),
    [(r"D:\study\in", "../in"), (r"E:\study\in", "sourcedata/in"), (r"\\lab\in\a", "sourcedata/a")],
)
def test_the_input_may_be_on_another_drive(source, link, monkeypatch):
    monkeypatch.setattr(locations, "os", SimpleNamespace(path=ntpath))
    monkeypatch.setattr(locations, "Path", _WindowsPath)
    assert locations.link_to(_WindowsPath(source), _WindowsPath(r"D:\study\out")) == link


def test_a_lock_waits_while_windows_refuses_it(tmp_path, monkeypatch):
    refusals = [PermissionError(), PermissionError()]

    def locking(descriptor, mode, length):
        if refusals:
            raise refusals.pop()

    monkeypatch.setitem(sys.modules, "fcntl", None)
    monkeypatch.setitem(sys.modules, "msvcrt", SimpleNamespace(locking=locking, LK_NBLCK=2))
    with locks.locked(tmp_path / "lock"):
        assert not refusals


@pytest.mark.parametrize(
    ("system", "machine", "python", "expected"),
    [
        ("linux", "x86_64", "3.14", {"isal", "nipype", "numba>=0.62", "onnxruntime"}),
        ("darwin", "arm64", "3.13", {"isal", "nipype", "numba>=0.62", "onnxruntime"}),
        ("darwin", "x86_64", "3.13", {"isal", "nipype", "numba<0.63,>=0.62"}),
        ("darwin", "x86_64", "3.14", {"isal", "nipype"}),
        ("win32", "AMD64", "3.11", {"numba>=0.62"}),
        ("win32", "ARM64", "3.11", set()),
        ("win32", "ARM64", "3.12", {"numba>=0.62"}),
    ],
)
def test_no_system_requires_a_package_that_has_no_build_for_it(system, machine, python, expected):
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    about = {"sys_platform": system, "platform_machine": machine, "python_version": python}
    needed = [
        r
        for r in map(Requirement, project["dependencies"])
        if r.marker and r.name not in ("networkx", "pydot")
    ]
    found = [r for r in needed if r.marker.evaluate(about)]
    assert {f"{r.name}{r.specifier}" if r.name == "numba" else r.name for r in found} == expected
