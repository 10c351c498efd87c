"""Small derivatives folders, and calling the app on them."""

import json
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from bids_sgimme.cli.app import build_parser
from bids_sgimme.cli.options import settings_of
from bids_sgimme.core.errors import SgimmeError
from bids_sgimme.io.files import write_json, write_tsv
from bids_sgimme.signals.base import DatasetJob
from bids_sgimme.signals.fmri.plan import Plan
from bids_sgimme.simulate.fmriprep import SPACE, simulate_confounds

SHAPE, VOLUMES, SECONDS = (8, 6, 4), 160, 2.0
AFFINE = nib.affines.from_matvec(3 * np.eye(3), [-12, -9, -6])
NAMES = ["front", "side", "back", "deep"]


def save(path, values, affine=AFFINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(values, affine), path)
    return path


def slabs():
    """Four parcels, two voxels thick, numbered with gaps."""
    return np.broadcast_to(np.repeat([2, 5, 7, 11], 2)[:, None, None], SHAPE).astype(np.int16)


def write_atlas(folder, name="atlas-Slabs_dseg", labels=None, affine=AFFINE):
    path = save(folder / f"{name}.nii.gz", slabs() if labels is None else labels, affine)
    table = {"index": [2, 5, 7, 11], "name": NAMES, "network": ["A", "A", "B", "B"]}
    write_tsv(folder / f"{name}.tsv", pd.DataFrame(table))
    return path


def still(length=VOLUMES, seed=0, moved=()):
    """Confounds in which only these volumes exceed the limit on displacement."""
    table = simulate_confounds(length, SECONDS, np.random.default_rng(seed))
    table["framewise_displacement"] = np.r_[np.nan, np.full(length - 1, 0.1)]
    table["std_dvars"] = table["framewise_displacement"] + 0.9
    table.loc[list(moved), "framewise_displacement"] = 0.9
    return table


@dataclass
class Written:
    bold: Path
    mask: Path
    sidecar: Path
    confounds: Path
    values: np.ndarray


def write_scan(root, source="sub-01_task-rest", version=f"space-{SPACE}", **given):
    """Write a run of noise. ``confounds``, ``mask``, ``seconds`` and ``values`` may be given."""
    seed = list((source + version).encode())
    confounds = given.get("confounds", still(seed=list(source.encode())))
    noise = np.random.default_rng(seed).normal(1000, 20, (*SHAPE, len(confounds)))
    values = given.get("values", noise).astype(np.float32)
    folder = root.joinpath(*(p for p in source.split("_") if p[:4] in ("sub-", "ses-")), "func")
    stem = f"{source}_{version}".rstrip("_")
    mask = given.get("mask", np.ones(SHAPE)).astype(np.uint8)
    written = Written(
        save(folder / f"{stem}_desc-preproc_bold.nii.gz", values),
        save(folder / f"{stem}_desc-brain_mask.nii.gz", mask),
        folder / f"{stem}_desc-preproc_bold.json",
        folder / f"{source}_desc-confounds_timeseries.tsv",
        values,
    )
    write_json(written.sidecar, {"RepetitionTime": given.get("seconds", SECONDS)})
    write_tsv(written.confounds, confounds, digits=17)
    return written


def filter_file(folder, **entities):
    path = folder / "filter.json"
    path.write_text(json.dumps({"bold": entities}))
    return ["--bids-filter-file", path]


def plan_of(root, *flags):
    """Plan a call, with its output beside the input."""
    out = root.parent / "out"
    arguments = build_parser().parse_args([str(root), str(out), "group", *map(str, flags)])
    return Plan(DatasetJob(root=root, out=out, settings=settings_of(arguments)))


def signals_of(root, *flags):
    """Extract the only run, and write nothing."""
    (job,) = plan_of(root, *flags).recordings
    return job.extract()


def studies_of(root, *flags):
    """Do all that the group level does before its analyses; return the jobs by name."""
    plan, errors = plan_of(root, *flags), {}
    for key, job in enumerate(plan.recordings):
        try:
            job.write()
        except SgimmeError as error:
            errors[key] = error
    plan.collect(errors)
    return {stem.removeprefix("group/"): gather() for stem, gather in plan.studies().items()}


def study_of(root, *flags):
    (job,) = studies_of(root, *flags).values()
    return job.study


def gaps(values):
    return np.flatnonzero(np.isnan(values).all(axis=1)).tolist()
