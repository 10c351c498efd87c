"""Threads, memory, the limits of size, and a quick start."""

import os
import re
import subprocess
import sys
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pytest
from threadpoolctl import threadpool_info

from bids_sgimme.cli.app import main as app_main
from bids_sgimme.cli.tools import main as tools_main
from bids_sgimme.core import limits, workers
from bids_sgimme.core.allocation import cgroup_limits, granted_memory
from bids_sgimme.core.errors import UsageError
from bids_sgimme.settings import Settings
from bids_sgimme.settings.running import Execution, Workflow
from bids_sgimme.workflows.plugins import read_plugin
from bids_sgimme.workflows.steps.call import Call
from bids_sgimme.workflows.steps.extraction import processes_for
from tests.workflows.studies import APP, PROJECT, arguments

TOOLS = (sys.executable, "-c", "from bids_sgimme.cli.tools import main; raise SystemExit(main())")
GIB = 2**30


def run(*command, **variables):
    given = list(map(str, command))
    environment = os.environ | variables
    return subprocess.run(given, capture_output=True, text=True, cwd=PROJECT, env=environment)


@pytest.mark.parametrize("module", ["app", "tools"])
def test_help_imports_no_heavy_library(module):
    call = f"from bids_sgimme.cli.{module} import main; main(['--help'])"
    done = run(sys.executable, "-X", "importtime", "-c", call)
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "usage:" in done.stdout and "argparse" in imported
    assert not imported & {"numpy", "pandas", "scipy", "numba", "nipype", "matplotlib", "bids"}


def test_fitting_tables_starts_without_the_libraries_that_it_does_not_need():
    done = run(
        sys.executable, "-c", "import sys, bids_sgimme.cli.commands.fit; print(*sys.modules)"
    )
    imported = set(done.stdout.split())
    assert "pandas" in imported
    assert not imported & {"nipype", "nilearn", "mne", "bids", "sklearn", "scipy.stats"}


@pytest.mark.parametrize(("main", "command"), [(app_main, []), (tools_main, ["fit"])])
def test_help_shows_about_a_dozen_flags_and_help_all_the_rest(main, command, capsys):
    def flags(which):
        with pytest.raises(SystemExit, match="0"):
            main([*command, which])
        return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", capsys.readouterr().out, re.MULTILINE))

    few, every = flags("--help"), flags("--help-all")
    assert {"--regions", "--test", "--help-all"} <= few < every
    assert len(few) <= 15 and "--random-seed" in every - few


@pytest.mark.parametrize(
    ("text", "size"), [("2048", 2 * GIB), ("8G", 8 * GIB), ("1.5 gb", 1.5 * GIB), ("1TiB", 2**40)]
)
def test_sizes_are_read_as_slurm_reads_them(text, size):
    assert Execution(mem=text).memory_bytes() == size


@pytest.mark.parametrize("text", ["", "0", "-1", "8 apples", "G", "1e99", "nan"])
def test_other_sizes_are_refused(text):
    with pytest.raises(UsageError, match="such as 8000"):
        Execution(mem=text)


def test_the_defaults_are_the_allocation(monkeypatch):
    monkeypatch.setattr(workers, "cpu_count", lambda: 128)
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "6")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "1024")
    assert (workers.available_cpus(), granted_memory(Execution())) == (6, 6 * GIB)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "2048")
    assert (workers.available_cpus(), granted_memory(Execution())) == (3, 2 * GIB)
    assert granted_memory(Execution(mem="1G")) == GIB


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("0::/job/step", "job/memory.max"),
        ("4:memory:/job/step", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_a_limit_of_an_enclosing_control_group_counts(line, file, tmp_path):
    (tmp_path / "cgroup").write_text(f"3:cpu:/other\n{line}\n")
    (tmp_path / file).with_name("step").mkdir(parents=True)
    (tmp_path / file).write_text("12345\n")
    (tmp_path / file).with_name("step").joinpath("memory.max").write_text("max\n")
    assert list(cgroup_limits(tmp_path / "cgroup", tmp_path)) == [12345]


def test_fewer_extractions_run_at_once_for_less_memory_or_more_threads(tmp_path):
    def at_once(mem, threads):
        settings = Settings(execution=Execution(8, mem), workflow=Workflow(omp_nthreads=threads))
        call = Call(None, "group", "run", tmp_path, *read_plugin(None).limits(settings))
        return processes_for(call, [SimpleNamespace(is_slow=True, memory_gb=20)] * 100)

    assert [at_once(*given) for given in [("1T", 1), ("1T", 4), ("70G", 1), ("1G", 1)]] == [
        8,
        2,
        3,
        1,
    ]


def test_threads_do_not_multiply_with_those_of_blas():
    seen = set()

    def task(part):
        seen.update(p["num_threads"] for p in threadpool_info() if "numpy" in p["filepath"])

    with workers.workers(2) as pool:
        pool.run(task, np.arange(4))
    assert seen == {1}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_one_process_means_one_thread_whatever_the_environment_says(study, tmp_path):
    call = arguments(study, tmp_path / "out", "participant", "--participant-label", "01")
    script = (
        "import os, sys; from bids_sgimme.cli.app import main; assert main(sys.argv[1:]) == 0; "
        "import numba, threadpoolctl as t; "
        "print({numba.config.NUMBA_NUM_THREADS, *(p['num_threads'] for p in t.threadpool_info())})"
    )
    many = {f"{name}_NUM_THREADS": "16" for name in ("OMP", "OPENBLAS", "NUMBA")}
    assert run(sys.executable, "-c", script, *call, **many).stdout == "{1}\n"


def test_a_run_that_passes_its_memory_stops_with_a_message(study, tmp_path):
    done = run(*APP, *arguments(study, tmp_path / "out", "group"), SLURM_MEM_PER_NODE="60")
    assert done.returncode == 1 and "more than the 60 MB" in done.stderr
    assert not (tmp_path / "out" / "group").exists()


def _many_people(folder):
    for k in range(limits.MAX_PEOPLE + 1):
        (folder / f"p{k}.csv").write_text("a,b\n1,2\n")


def _many_regions(folder):
    for name in "ab":
        np.savetxt(folder / f"{name}.csv", np.random.default_rng(0).normal(size=(600, 501)), "%.3f")


def _many_time_points(folder):
    for name in "ab":
        (folder / f"{name}.csv").write_text(
            "a,b\n" + "0.1,0.2\n0.4,0.3\n" * 2 * limits.MAX_TIME_POINTS
        )


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (_many_people, "50,000 people"),
        (_many_regions, "500 regions"),
        (_many_time_points, "1,000,000"),
    ],
)
def test_tables_past_a_limit_are_refused_in_little_memory(write, message, tmp_path):
    (tmp_path / "in").mkdir()
    write(tmp_path / "in")
    done = run(*TOOLS, "fit", tmp_path / "in", tmp_path / "out", "--mem", "500")
    assert done.returncode == 65 and message in done.stderr, done.stderr
    assert not (tmp_path / "out").exists()


def test_too_many_people_are_refused_before_they_are_indexed(app, tmp_path, monkeypatch):
    for k in range(limits.MAX_PEOPLE + 1):
        (tmp_path / "in" / f"sub-{k}").mkdir(parents=True)
    code, said = app(tmp_path / "in", tmp_path / "out", "group")
    assert code == 65 and "50,000 people" in said and not (tmp_path / "out").exists()


def test_an_image_that_claims_a_vast_size_is_refused_in_little_memory(root, tmp_path):
    path = next(root.glob("sub-01/func/*_bold.nii.gz"))
    header = nib.Nifti2Header()
    header.set_data_shape((3000, 3000, 3000, 2_000_000))
    with nib.openers.Opener(path, "wb") as file:
        header.write_to(file)
        file.write(bytes(1000))
    flags = ("--participant-label", "01", "--mem", "700")
    done = run(*APP, *arguments(root, tmp_path / "out", "participant", *flags))
    assert done.returncode == 65 and path.name in done.stderr, done.stderr
