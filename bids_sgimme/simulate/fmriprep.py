"""Write known series as if fMRIPrep had: images, masks and confounds, with motion mixed in."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from isal import igzip

from bids_sgimme.core.compiled import Floats
from bids_sgimme.io.files import write_bytes, write_json, write_tsv

MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
SPACE = "MNI152NLin2009cAsym"
VOXEL_MM = 4.0
BLOB_MM = 7.0
HEAD_RADIUS_MM = 50.0


def simulate_confounds(length: int, seconds: float, rng: np.random.Generator) -> pd.DataFrame:
    """Return fMRIPrep's columns: drifting motion with a few jerks, tissue signals, cosines."""
    steps = rng.normal(0, 0.02, (length, 6))
    steps[rng.choice(length, rng.integers(0, 6), replace=False)] *= 12
    table = pd.DataFrame(np.cumsum(steps, axis=0), columns=MOTION)
    table.iloc[:, 3:] /= HEAD_RADIUS_MM
    for name in ("white_matter", "csf", "global_signal"):
        table[name] = 1000 + np.convolve(rng.normal(size=length + 4), np.ones(5), "valid")
    columns = {}
    for name, values in table.items():
        columns[f"{name}_derivative1"] = values.diff()
        columns[f"{name}_power2"] = values**2
        columns[f"{name}_derivative1_power2"] = values.diff() ** 2
    columns["framewise_displacement"] = np.r_[np.nan, np.abs(steps[1:]).sum(axis=1)]
    columns["std_dvars"] = columns["framewise_displacement"] + 0.8
    for k in range(int(2 * length * seconds / 128) - 1):
        wave = np.cos(np.pi * (np.arange(length) + 0.5) * (k + 1) / length)
        columns[f"cosine{k:02}"] = wave * np.sqrt(2 / length)
    return pd.concat([table, pd.DataFrame(columns)], axis=1)


def _write_image(path: Path, values: np.ndarray, affine: Floats) -> None:
    image = nib.Nifti1Image(values, affine)
    image.header.set_xyzt_units("mm", "sec")
    write_bytes(path, igzip.compress(image.to_bytes(), compresslevel=1, mtime=0))


def write_run(
    folder: Path,
    source: str,
    series: Floats,
    centres: Floats,
    confounds: pd.DataFrame,
    seconds: float,
    rng: np.random.Generator,
) -> None:
    """Write one run whose signal, shape (time, region), lies in blobs around MNI ``centres``.

    Every region also picks up the motion and tissue signals of ``confounds``, more strongly
    than its own signal, and a spike at each large movement.
    """
    corner = np.floor(centres.min(axis=0)) - 3 * VOXEL_MM
    shape = tuple(((centres.max(axis=0) - corner) // VOXEL_MM + 4).astype(int))
    affine = nib.affines.from_matvec(VOXEL_MM * np.eye(3), corner)
    positions = corner + VOXEL_MM * np.indices(shape).reshape(3, -1).T
    distances = np.linalg.norm(positions[:, None] - centres, axis=2)
    brain = distances.min(axis=1) <= BLOB_MM

    nuisance = confounds[[*MOTION, "white_matter", "csf"]].to_numpy()
    nuisance = (nuisance - nuisance.mean(axis=0)) / nuisance.std(axis=0)
    jerks = (confounds["framewise_displacement"] > 0.5).to_numpy()[:, None]
    regions = series / series.std(axis=0) + nuisance @ rng.normal(0.5, 0.5, (8, len(centres)))
    regions += 10 * jerks * rng.normal(size=(len(series), 1))
    voxels = regions.T[distances[brain].argmin(axis=1)]
    bold = np.zeros((*shape, len(series)), np.int16, order="F")  # as the file holds it
    bold[brain.reshape(shape)] = np.rint(10_000 + 100 * (voxels + rng.normal(0, 0.1, voxels.shape)))

    stem = f"{source}_space-{SPACE}"
    _write_image(folder / f"{stem}_desc-preproc_bold.nii.gz", bold, affine)
    mask = brain.reshape(shape).astype(np.uint8)
    _write_image(folder / f"{stem}_desc-brain_mask.nii.gz", mask, affine)
    write_json(folder / f"{stem}_desc-preproc_bold.json", {"RepetitionTime": seconds})
    write_tsv(folder / f"{source}_desc-confounds_timeseries.tsv", confounds)
    write_json(folder / f"{source}_desc-confounds_timeseries.json", {})
