"""Extraction beside nilearn's maskers, on a full-size 2 mm run: agreement, CPU time and memory.

Also what --compare-denoising adds to the extraction of that run.

    python -m benchmarks.extraction [FOLDER]

It needs 8 GB of space in FOLDER (default: the temporary folder), and nilearn 12 GB of memory.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from isal import igzip

from benchmarks.common import run_process

SHAPE, SECONDS, DISTINCT = (97, 115, 97), 2.0, 50
AFFINE = nib.affines.from_matvec(2 * np.eye(3), [-96.5, -132.5, -78.5])
STEM = "sub-01/func/sub-01_task-rest"
BOLD = f"{STEM}_space-MNI152NLin2009cAsym_desc-preproc_bold.nii.gz"
MASK = BOLD.replace("preproc_bold", "brain_mask")
ATLASES = {"spheres": "seeds.tsv", "parcels": "parcels.nii.gz", "maps": "maps.nii.gz"}


def write_atlases(folder: Path, places: np.ndarray, brain: np.ndarray) -> None:
    """Write the 21 default spheres, 100 parcels that fill the brain, and 20 overlapping maps."""
    from scipy.spatial import KDTree

    from bids_sgimme.settings.signals import Regions
    from bids_sgimme.signals.atlas import atlas_for_images

    seeds = atlas_for_images(Regions())[1]
    seeds.to_csv(folder / ATLASES["spheres"], sep="\t", index=False)
    centres = np.random.default_rng(0).choice(places[brain], 100, replace=False)
    parcels, maps = np.zeros(SHAPE, np.int16), np.zeros((*SHAPE, 20), np.float32)
    parcels[brain] = KDTree(centres).query(places[brain])[1] + 1
    maps[brain] = np.maximum(1 - np.linalg.norm(places[brain, None] - centres[:20], axis=2) / 30, 0)
    for kind, values in (("parcels", parcels), ("maps", maps)):
        nib.save(nib.Nifti1Image(values, AFFINE), folder / ATLASES[kind])


def write_dataset(folder: Path, volumes: int) -> None:
    """Write float32 noise inside a head. The volumes repeat, too far apart for gzip to notice."""
    from bids_sgimme.io.files import write_json, write_tsv
    from bids_sgimme.simulate.fmriprep import simulate_confounds

    rng = np.random.default_rng(0)
    places = nib.affines.apply_affine(AFFINE, np.moveaxis(np.indices(SHAPE), 0, -1))
    radius = np.linalg.norm((places - [0, -18, 10]) / [76, 92, 74], axis=3)
    head, brain = radius < 1.2, radius < 1
    write_atlases(folder, places, brain)
    confounds = simulate_confounds(volumes, SECONDS, rng)
    confounds[[f"a_comp_cor_{k:02}" for k in range(6)]] = rng.normal(size=(volumes, 6))
    write_tsv(folder / f"{STEM}_desc-confounds_timeseries.tsv", confounds, digits=17)
    write_json(folder / BOLD.replace(".nii.gz", ".json"), {"RepetitionTime": SECONDS})
    nib.save(nib.Nifti1Image(brain.astype(np.uint8), AFFINE), folder / MASK)
    values = np.zeros((*SHAPE, DISTINCT), np.float32, order="F")
    values[head] = 1000 + 30 * rng.standard_normal((head.sum(), DISTINCT), np.float32)
    header = nib.Nifti1Image(values, AFFINE).header
    header.set_data_shape((*SHAPE, volumes))
    header.set_data_offset(352)
    block = igzip.compress(values.tobytes(order="F"))
    with (folder / BOLD).open("wb") as file:
        file.write(igzip.compress(header.binaryblock + bytes(4)))
        for _ in range(volumes // DISTINCT):
            file.write(block)


def with_nilearn(folder: Path, kind: str, double: bool = False) -> tuple[np.ndarray, float]:
    from nilearn import maskers
    from nilearn.interfaces.fmriprep import load_confounds_strategy

    start, atlas, bold = time.process_time(), folder / ATLASES[kind], folder / BOLD
    if double:
        atlas, bold = (nib.Nifti1Image(nib.load(p).get_fdata(), AFFINE) for p in (atlas, bold))
    options = {"mask_img": folder / MASK, "standardize": None, "reports": False}
    if kind == "spheres":
        seeds = pd.read_csv(atlas, sep="\t")[["x", "y", "z"]].to_numpy()
        masker = maskers.NiftiSpheresMasker(seeds, radius=5, **options)
    else:
        chosen = maskers.NiftiLabelsMasker if kind == "parcels" else maskers.NiftiMapsMasker
        masker = chosen(atlas, **options)
    confounds, _ = load_confounds_strategy(str(folder / BOLD), "simple")
    return masker.fit_transform(bold, confounds=confounds), time.process_time() - start


def with_ours(folder: Path, kind: str) -> tuple[np.ndarray, float]:
    import bids  # noqa: F401  (imports are not timed on either side)

    from bids_sgimme.settings import Settings
    from bids_sgimme.settings.signals import Extraction, Regions
    from bids_sgimme.signals.base import DatasetJob
    from bids_sgimme.signals.fmri.plan import Plan

    start, regions = time.process_time(), Regions(atlas=str(folder / ATLASES[kind]))
    settings = Settings(regions=regions, extraction=Extraction(fd_thresh=0))
    (job,) = Plan(DatasetJob(root=folder, out=folder / "out", settings=settings)).recordings
    return job.extract().after, time.process_time() - start


def strategies(folder: Path) -> None:
    """Time one strategy, with its tables and figures, against that and the five others."""
    from bids_sgimme.quality.denoising import alternatives
    from bids_sgimme.settings import Settings
    from bids_sgimme.settings.signals import Regions
    from bids_sgimme.signals.base import DatasetJob
    from bids_sgimme.signals.fmri.extracted import denoised_anew, load_run, undenoised_run
    from bids_sgimme.signals.fmri.plan import Plan

    for kind in ("spheres", "parcels"):
        settings = Settings(regions=Regions(atlas=str(folder / ATLASES[kind])))
        (job,) = Plan(DatasetJob(root=folder, out=folder / kind, settings=settings)).recordings
        job.write()  # untimed, for the imports
        start = time.process_time()
        job.write()
        one = time.process_time() - start
        run = undenoised_run(job, load_run(job.output("timeseries"), job.person, job.file).run)
        others = [denoised_anew(*run, other) for other in alternatives(settings.extraction)]
        every = time.process_time() - start
        usable = 1 + sum(other.unusable is None for other in others)
        print(f"{kind}: 1 strategy {one:.2f} s, {usable} {every:.2f} s; {every / one:.2f} times")


def child(*arguments: object) -> tuple[float, float]:
    """Run a step in a process of its own; return the CPU seconds it reports, and its peak GiB."""
    usage = run_process([sys.executable, "-m", "benchmarks.extraction", *map(str, arguments)])
    return float(usage.output or "nan"), usage.peak_gib


def whole_command(folder: Path, volumes: int) -> None:
    command = [sys.executable, "-c", "from bids_sgimme.cli.app import main; exit(main())"]
    atlas = folder / ATLASES["parcels"]
    usage = run_process(
        [*command, folder, folder / "derivatives/out", "participant", "--atlas", atlas]
    )
    print(
        f"bids-sgimme participant, parcels, {volumes} volumes, with imports and the page: "
        f"{usage.cpu_seconds:.1f} s, {usage.peak_gib:.2f} GiB"
    )


def compare(folder: Path) -> None:
    child("write", folder, 400)
    print(f"400 volumes, {(folder / BOLD).stat().st_size / 2**30:.2f} GiB on disk")
    pair = ("nilearn", "ours")
    for kind in ATLASES:
        (theirs, their_peak), (ours, peak) = (child(who, folder, kind) for who in pair)
        expected, found = (np.load(folder / f"{who}.npy") for who in pair)
        print(
            f"{kind}: nilearn {theirs:.1f} s, {their_peak:.2f} GiB; ours {ours:.1f} s, "
            f"{peak:.2f} GiB; {theirs / ours:.1f} times as fast; largest relative difference "
            f"{np.abs(found / expected - 1).max():.0e}",
            flush=True,
        )
    child("double", folder, "maps")
    difference = np.abs(np.load(folder / "ours.npy") / np.load(folder / "double.npy") - 1).max()
    print(f"maps, with nilearn in double precision: largest relative difference {difference:.0e}")
    strategies(folder)
    whole_command(folder, 400)
    child("write", folder, 4000)
    whole_command(folder, 4000)


STEPS = {"nilearn": with_nilearn, "ours": with_ours, "double": partial(with_nilearn, double=True)}

if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", folder, volumes]:
            write_dataset(Path(folder), int(volumes))
        case [who, folder, kind]:
            series, seconds = STEPS[who](Path(folder), kind)
            np.save(Path(folder, f"{who}.npy"), series)
            print(seconds)
        case place:
            with tempfile.TemporaryDirectory(dir=place[0] if place else None) as temporary:
                compare(Path(temporary))
