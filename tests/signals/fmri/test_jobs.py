"""What the script for Slurm hands to sbatch and to its jobs."""

import os
import subprocess
from importlib.resources import files

import pytest

from bids_sgimme.cli import tools
from bids_sgimme.cli.commands.slurm import fill_in
from tests.signals.fmri.builders import plan_of, write_atlas, write_scan

SCRIPT = (files("bids_sgimme.cli.commands") / "slurm.sh").read_text()


@pytest.mark.parametrize(
    ("options", "expected"),
    [([], ["--mem=4G", "--mem=8G"]), (["--mem-per-cpu=3G"], ["--mem-per-cpu=3G"] * 2)],
)
def test_memory_is_asked_for_in_one_way(options, expected, tmp_path):
    values = {"out": str(tmp_path), "people": ["sub-01"], "sbatch_options": options}
    script = 'sbatch() { echo "$@" >&2; echo 1; }\n' + fill_in(SCRIPT, values)
    said = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True).stderr
    assert [word for word in said.split() if word.startswith("--mem")] == expected


def test_memory_for_each_cpu_reaches_the_app():
    granted = {"SLURM_MEM_PER_CPU": "3000", "SLURM_CPUS_PER_TASK": "4"}
    call = ["bash", "-c", fill_in(SCRIPT, {"app": ["echo"]}), "script", "group"]
    done = subprocess.run(call, capture_output=True, text=True, env=os.environ | granted)
    assert done.stdout.endswith("--nprocs 4 --mem 12000\n")


def test_jobs_find_an_atlas_dataset_that_was_given_by_a_relative_path(root, tmp_path, monkeypatch):
    image = write_atlas(tmp_path / "atlases")
    write_scan(root)
    monkeypatch.chdir(tmp_path)
    assert tools.main(["slurm", "fmriprep", "out", "--atlas", "atlases:atlas-Slabs"]) == 0
    monkeypatch.chdir(root)
    (config,) = tmp_path.glob("out/code/*.toml")
    assert plan_of(root, "--config-file", config).recordings[0].atlas.image == image
