"""A small simulated study, ways to run the app on it, and ways to compare output folders."""

import multiprocessing
import os
import signal
import sys
from pathlib import Path

import numpy as np

from bids_sgimme.cli.app import main
from bids_sgimme.settings.signals import Regions
from bids_sgimme.signals.atlas import atlas_for_images
from bids_sgimme.simulate import simulate_sgimme
from bids_sgimme.simulate.fmriprep import simulate_confounds, write_run

PROJECT = Path(__file__).parents[2]
#: They include those of workflows/rest.toml.
REGIONS = ("vmPFC 7", "mPFC 4", "post cingulate 108", "precuneus 105", "angular gyrus *")
FLAGS = ("--regions", *REGIONS, "--resamples", "6", "--eii-repeats", "0", "--nprocs", "1")
APP = (sys.executable, "-m", "bids_sgimme.cli.app")
PRELOADED = ["bids_sgimme.cli.commands.app", "nilearn.interfaces.fmriprep", "nilearn.datasets"]
multiprocessing.set_forkserver_preload([__name__, *PRELOADED])
VOLUMES, SECONDS = 200, 2.0


def write_study(root, people=8):
    """Write fMRIPrep's output for people in two subgroups."""
    rng = np.random.default_rng(0)
    regions = atlas_for_images(Regions(atlas="dosenbach2010", regions=REGIONS))[1]
    design = {"group_paths": 2, "subgroup_paths": 3, "individual_paths": 1}
    sample = simulate_sgimme(
        random_state=0, n_people=people, n_regions=len(regions), n_timepoints=VOLUMES, **design
    )
    centres = regions[["x", "y", "z"]].to_numpy(float)
    for name, series in sample.series.items():
        confounds = simulate_confounds(VOLUMES, SECONDS, rng)
        folder, stem = root / name / "func", f"{name}_task-rest"
        write_run(folder, stem, series.to_numpy(), centres, confounds, SECONDS, rng)
    ages = "".join(f"{name}\t{20 + k}\n" for k, name in enumerate(sample.series))
    (root / "participants.tsv").write_text(f"participant_id\tage\n{ages}")
    return root


def arguments(root, out, level, *flags):
    return [str(root), str(out), level, "--atlas", "dosenbach2010", *FLAGS, *map(str, flags)]


def tables(out):
    """Return the content of every published table, by name."""
    names = [name for name in files(out) if name.endswith(".tsv") and ".pending" not in name]
    return {name: (out / name).read_bytes() for name in names}


def files(out):
    """List everything but the logs, hidden files included."""
    names = (path.relative_to(out) for path in out.rglob("*") if path.is_file())
    return sorted(str(name) for name in names if not {"log", "logs"} & set(name.parts))


def ages(folder):
    """Return when each file and folder was last written."""
    return {str(p.relative_to(folder)): p.lstat().st_mtime_ns for p in [folder, *folder.rglob("*")]}


def _no_chapters(saved):
    return []


def without_figures(set_attribute=setattr):
    """Skip the drawing, which is most of the time that so small a study takes."""
    from bids_sgimme.gimme.chapters import person
    from bids_sgimme.signals.fmri import extracted
    from bids_sgimme.workflows.steps import pages

    set_attribute(extracted, "write_figures", lambda *_: {})
    set_attribute(pages, "_chapters", _no_chapters)
    set_attribute(person.OwnNetworks, "__call__", lambda self, person: [])


def _child(argv, barrier, at_write, number):
    without_figures()
    rename, count = Path.replace, iter(range(1, 10**9))

    def replace(self, target):
        if self.suffix == ".partial" and next(count) == at_write:
            os.truncate(self, self.stat().st_size // 2)
            os.kill(os.getpid(), number)
        return rename(self, target)

    Path.replace = replace
    if barrier:
        barrier.wait(60)
    sys.exit(main(argv))


def in_processes(calls, at_write=None, number=signal.SIGKILL):
    """Start the app for all these calls in the same instant, and return the exit codes.

    ``at_write`` has each send itself a signal halfway through writing that many-th file.
    """
    context = multiprocessing.get_context("forkserver")
    barrier = context.Barrier(len(calls))
    jobs = [context.Process(target=_child, args=(c, barrier, at_write, number)) for c in calls]
    for job in jobs:
        job.start()
    for job in jobs:
        job.join(600)
        job.kill()
    return [job.exitcode for job in jobs]
