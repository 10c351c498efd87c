"""``sgimme simulate``, and ``sgimme demo``, which also analyses what it simulates."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from bids_sgimme.cli.shell import nipype_can_run
from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import OutputError
from bids_sgimme.core.workers import Progress
from bids_sgimme.io.dataset import NAME
from bids_sgimme.io.files import write_json, write_tsv
from bids_sgimme.settings import Settings
from bids_sgimme.settings.mixtures import Growth, Profiles
from bids_sgimme.settings.signals import Regions
from bids_sgimme.simulate import simulate_bold
from bids_sgimme.simulate.classes import DEMO_SETTINGS, write_demo_tables
from bids_sgimme.simulate.folder import write_simulation, write_truth
from bids_sgimme.simulate.networks import SimulatedSample

logger = logging.getLogger(__name__)

PEOPLE, N_REGIONS, VOLUMES, SECONDS = 24, 10, 360, 2.0
REGIONS = Regions(regions=("ACC 21", "aPFC *", "dlPFC *", "IPS *", "IPL 96", "IPL 88"))


def _write_scans(
    source: Path, sample: SimulatedSample, centres: Floats, seed: int, progress: Progress
) -> None:
    """Write what fMRIPrep would, with head motion, and test scores and visits."""
    from bids_sgimme.simulate.fmriprep import simulate_confounds, write_run

    rng = np.random.default_rng(seed)
    about = {"Name": "Simulated", "BIDSVersion": "1.11.0", "DatasetType": "derivative"}
    write_json(source / "dataset_description.json", about | {"GeneratedBy": [{"Name": NAME}]})
    for done, (name, series) in enumerate(sample.series.items(), 1):
        confounds = simulate_confounds(VOLUMES, SECONDS, rng)
        folder, stem = source / name / "func", f"{name}_task-rest"
        write_run(folder, stem, series.to_numpy(), centres, confounds, SECONDS, rng)
        progress("Simulating", done, PEOPLE)
    write_demo_tables(source, dict(zip(sample.series, sample.labels.tolist(), strict=True)), seed)


def _sample(regions: int, seed: int) -> SimulatedSample:
    return simulate_bold(
        tr=SECONDS,
        noise=(0.1, 0.3),
        random_state=seed,
        n_people=PEOPLE,
        n_regions=regions,
        n_timepoints=VOLUMES,
        group_paths=8,
        strength=0.5,
    )


def _demo_of_app(
    source: Path, out: Path, settings: Settings, command: str, progress: Progress
) -> int:
    from bids_sgimme.cli.commands.app import run_app
    from bids_sgimme.signals.atlas import atlas_for_images

    seed, regions = settings.execution.random_seed, atlas_for_images(REGIONS)[1]
    sample = _sample(len(regions), seed)
    for series in sample.series.values():
        series.columns = regions["name"].tolist()
    _write_scans(source, sample, regions[["x", "y", "z"]].to_numpy(float), seed, progress)
    write_truth(source, sample)
    profiles, growth = Profiles(**DEMO_SETTINGS["profiles"]), Growth(**DEMO_SETTINGS["growth"])
    settings = replace(settings, regions=REGIONS, profiles=profiles, growth=growth)
    return run_app(source, out, "group", settings, command)


def _demo_of_tables(
    source: Path, out: Path, settings: Settings, command: str, progress: Progress
) -> int:
    from bids_sgimme.cli.commands.fit import run_ergodicity

    logger.info("The BIDS App cannot run on this system, so the demo analyses tables.")
    sample = _sample(N_REGIONS, settings.execution.random_seed)
    for name, series in sample.series.items():
        write_tsv(source / f"{name}.tsv", series)
    write_truth(source, sample)
    tables, gimme = (
        replace(settings.tables, tr=f"{SECONDS:g}"),
        replace(settings.gimme, signal="bold"),
    )
    return run_ergodicity(
        source, out, replace(settings, tables=tables, gimme=gimme), command, progress
    )


def run_demo(out: Path, settings: Settings, command: str, progress: Progress) -> int:
    """Write the dataset under ``out/sourcedata``, and the results to ``out``."""
    source = out / "sourcedata" / "simulated"
    if out.exists() and not source.exists() and (out.is_file() or any(out.iterdir())):
        raise OutputError(f"{out} is not an empty folder. Run the demo in a new one.")
    logger.info("Simulating %d people in two subgroups, in %s.", PEOPLE, source)
    demo = _demo_of_app if nipype_can_run() else _demo_of_tables
    return demo(source, out, settings, command, progress)


def run_simulation(out: Path, settings: Settings, command: str, progress: Progress) -> int:
    """Write a folder of tables with known networks."""
    write_simulation(out, settings.simulation, settings.execution.random_seed)
    return 0
