"""``sgimme demo``: simulate an fMRIPrep dataset with two subgroups, and run the app on it."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from bids_sgimme.cli.commands.app import run_app
from bids_sgimme.core.errors import OutputError
from bids_sgimme.core.workers import Progress
from bids_sgimme.io.files import write_json
from bids_sgimme.settings import Settings
from bids_sgimme.settings.mixtures import Growth, Profiles
from bids_sgimme.settings.signals import Regions
from bids_sgimme.signals.atlas import atlas_for_images
from bids_sgimme.simulate import simulate_bold
from bids_sgimme.simulate.classes import DEMO_SETTINGS, write_demo_tables
from bids_sgimme.simulate.fmriprep import simulate_confounds, write_run
from bids_sgimme.simulate.folder import write_truth

logger = logging.getLogger(__name__)

PEOPLE, VOLUMES, SECONDS = 24, 360, 2.0
REGIONS = Regions(regions=("ACC 21", "aPFC *", "dlPFC *", "IPS *", "IPL 96", "IPL 88"))


def run_demo(out: Path, settings: Settings, command: str, progress: Progress) -> int:
    """Write the dataset under ``out/sourcedata``, and the results to ``out``."""
    source = out / "sourcedata" / "simulated"
    if out.exists() and not source.exists() and (out.is_file() or any(out.iterdir())):
        raise OutputError(f"{out} is not an empty folder. Run the demo in a new one.")
    seed = settings.execution.random_seed
    rng = np.random.default_rng(seed)
    _, regions = atlas_for_images(REGIONS)
    centres = regions[["x", "y", "z"]].to_numpy(float)
    sample = simulate_bold(
        tr=SECONDS,
        noise=(0.1, 0.3),
        random_state=seed,
        n_people=PEOPLE,
        n_regions=len(regions),
        n_timepoints=VOLUMES,
        group_paths=8,
        strength=0.5,
    )
    logger.info("Simulating %d people in two subgroups, with head motion, in %s.", PEOPLE, source)
    about = {"Name": "Simulated", "BIDSVersion": "1.11.0", "DatasetType": "derivative"}
    write_json(source / "dataset_description.json", about | {"GeneratedBy": [{"Name": command}]})
    for done, (name, series) in enumerate(sample.series.items(), 1):
        series.columns = regions["name"].tolist()
        confounds = simulate_confounds(VOLUMES, SECONDS, rng)
        folder, stem = source / name / "func", f"{name}_task-rest"
        write_run(folder, stem, series.to_numpy(), centres, confounds, SECONDS, rng)
        progress("Simulating", done, PEOPLE)
    write_truth(source, sample)
    write_demo_tables(source, dict(zip(sample.series, sample.labels.tolist(), strict=True)), seed)
    profiles, growth = Profiles(**DEMO_SETTINGS["profiles"]), Growth(**DEMO_SETTINGS["growth"])
    settings = replace(settings, regions=REGIONS, profiles=profiles, growth=growth)
    return run_app(source, out, "group", settings, command)
