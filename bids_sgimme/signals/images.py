"""Average regions over a 4-D image, a few volumes at a time."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.affines import apply_affine
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from nilearn.image import resample_img

from bids_sgimme.compiled import Floats, Ints
from bids_sgimme.errors import DataError
from bids_sgimme.io.files import require_file
from bids_sgimme.signals.atlas import Atlas

#: Voxels read at once.
CHUNK = 8_000_000


@contextmanager
def opened(path: Path, dimensions: int) -> Iterator[Any]:
    """Open an image, and name it in any failure to read it."""
    try:
        image: Any = nib.load(require_file(path), keep_file_open=True)
        if dimensions == 3:
            image = nib.squeeze_image(image)
        if len(image.shape) != dimensions:
            raise DataError(
                f"{path} has shape {image.shape}, but a {dimensions}-D image is needed here."
            )
        yield image
    except DataError:
        raise
    except PermissionError:
        raise
    except (ImageFileError, HeaderDataError, EOFError, OSError, ValueError, zlib.error) as error:
        raise DataError(
            f"{path} is damaged or cut short ({str(error).splitlines()[0]}). Copy it again."
        ) from None


def _on_grid(path: Path, bold: Any) -> Ints:
    """Return a label image or mask on the grid of ``bold``, flattened as NIfTI stores it."""
    with opened(path, 3) as image:
        values = np.nan_to_num(np.asanyarray(image.dataobj))
    if np.abs(values - np.rint(values)).max() > 1e-3:
        raise DataError(f"{path} holds fractions. Give an image of whole-numbered labels.")
    values = np.rint(values).astype(np.int32)
    if values.shape != bold.shape[:3] or not np.allclose(image.affine, bold.affine, atol=1e-4):
        source = nib.Nifti1Image(values, image.affine)
        resampled = resample_img(source, bold.affine, bold.shape[:3], interpolation="nearest")
        values = np.asanyarray(resampled.dataobj)
    return values.ravel(order="F")


def _flat(indices: Ints, shape: tuple[int, ...]) -> tuple[Ints, Any]:
    inside = ((indices >= 0) & (indices < shape)).all(axis=1)
    return np.ravel_multi_index(tuple(indices[inside].T), shape, order="F"), inside


def _spheres(centres: Floats, radius: float, bold: Any) -> tuple[list[Ints], Floats]:
    """Return each sphere's voxels and its share inside the image.

    A voxel in two spheres goes to the nearer, since sharing it would fake a path.
    """
    reach = np.ceil(radius / np.linalg.svd(bold.affine[:3, :3], compute_uv=False).min()) + 1
    steps = np.arange(-int(reach), int(reach) + 1)
    cube = np.stack(np.meshgrid(steps, steps, steps, indexing="ij"), axis=-1).reshape(-1, 3)
    voxels, shares = [], []
    for k, centre in enumerate(centres):
        around = np.rint(apply_affine(np.linalg.inv(bold.affine), centre)).astype(int) + cube
        distances = np.linalg.norm(apply_affine(bold.affine, around)[:, None] - centres, axis=2)
        within = (distances[:, k] <= radius) | ~cube.any(axis=1)
        flat, inside = _flat(around[within & (distances.argmin(axis=1) == k)], bold.shape[:3])
        voxels.append(flat)
        shares.append(inside.sum() / max(len(inside), 1))
    return voxels, np.array(shares)


def _parcels(path: Path, indices: Ints, bold: Any) -> tuple[list[Ints], Floats]:
    """Return each parcel's voxels and its share inside the image."""
    labels = _on_grid(path, bold)
    with opened(path, 3) as image:
        native = np.rint(np.nan_to_num(np.asanyarray(image.dataobj)))
    where = np.argwhere(native != 0)
    owner = native[tuple(where.T)]
    if absent := [int(index) for index in indices if index not in owner]:
        raise DataError(
            f"{path} has no voxel labelled {absent[0]}, which its table lists. Correct the "
            "table's index column, or leave the region out with --regions."
        )
    moved = apply_affine(np.linalg.inv(bold.affine) @ image.affine, where)
    _, inside = _flat(np.rint(moved).astype(int), bold.shape[:3])
    voxels = [np.flatnonzero(labels == index) for index in indices]
    return voxels, np.array([inside[owner == index].mean() for index in indices])


def region_means(
    path: Path, mask: Path, atlas: Atlas, regions: pd.DataFrame, radius: float
) -> tuple[Floats, Floats]:
    """Return the regions' mean series inside the mask, (time, region), and their coverage."""
    with opened(path, 4) as bold:
        if atlas.image is None:
            voxels, shares = _spheres(regions[["x", "y", "z"]].to_numpy(float), radius, bold)
        else:
            voxels, shares = _parcels(atlas.image, regions["index"].to_numpy(), bold)
        in_brain = _on_grid(mask, bold) != 0
        covered = [region[in_brain[region]] for region in voxels]
        coverage = shares * [len(c) / max(len(v), 1) for c, v in zip(covered, voxels, strict=True)]
        series = np.full((bold.shape[3], len(regions)), np.nan)
        step = max(CHUNK // len(in_brain), 1)
        for start in range(0, len(series), step):
            volumes = np.asanyarray(bold.dataobj[..., start : start + step])
            volumes = volumes.reshape(len(in_brain), -1, order="F").T
            for k, region in enumerate(covered):
                if len(region):
                    series[start : start + step, k] = volumes[:, region].mean(axis=1, dtype=float)
    return series, coverage
