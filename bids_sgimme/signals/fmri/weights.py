"""Lay an atlas's regions over the voxels or grayordinates of a run."""

import functools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy  # whose subpackages load on first use
from nibabel.affines import apply_affine
from scipy import sparse

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.io.fingerprints import stamps
from bids_sgimme.io.images import blocks, load_nifti, read_volume
from bids_sgimme.signals.atlas import Atlas
from bids_sgimme.signals.atlas.files import read_dlabel, read_parcels
from bids_sgimme.signals.atlas.labels import AXES

#: Of all the maps together; 200 maps that each fill a brain at 2 mm have fewer.
MAX_WEIGHTS = 50_000_000


@dataclass(frozen=True)
class RegionWeights:
    """The weight of each region at each place of a run, in the order that the file stores them."""

    weights: Any  #: sparse, (region, place)
    in_view: Floats  #: each region's share inside the field of view; NaN if the atlas lacks it
    chosen: Ints  #: the rows that were asked for; overlapping maps are fitted all together


class _Grid(NamedTuple):
    """Where an image's voxels lie. Unlike the image, it can be a key."""

    shape: tuple[int, ...]
    cells: tuple[float, ...]  #: of the affine

    @property
    def affine(self) -> Floats:
        return np.reshape(self.cells, (4, 4))


def _from_labels(labels: Ints, indices: Ints) -> Any:
    rows = pd.Index(indices).get_indexer(labels)
    places = np.flatnonzero(rows >= 0)
    shape = (len(indices), len(labels))
    return sparse.csr_array((np.ones(len(places)), (rows[places], places)), shape=shape)


def _on_grid(values: Any, affine: Floats, bold: Any, order: int = 0) -> Any:
    """Resample to the grid of ``bold``, as nilearn's maskers do, and flatten."""
    if values.shape != bold.shape[:3] or not np.allclose(affine, bold.affine, atol=1e-4):
        # Rounded, or a voxel that lies exactly on the edge may fall off it.
        moved = np.round(np.linalg.inv(affine) @ bold.affine, 10)
        values = scipy.ndimage.affine_transform(
            values, moved, output_shape=bold.shape[:3], order=order
        )
    return values.ravel(order="F")


def _inside(voxels: Any, affine: Floats, bold: Any) -> Flags:
    moved = np.rint(apply_affine(np.linalg.inv(bold.affine) @ affine, voxels))
    return ((moved >= 0) & (moved < bold.shape[:3])).all(axis=1)


def brain_mask(path: Path, bold: Any) -> Flags:
    """Return which of the run's voxels lie in a mask."""
    values, affine = read_volume(path)
    return _on_grid((values > 0).astype(np.uint8), affine, bold) > 0


def _spheres(centres: Floats, radius: float, bold: Any) -> tuple[Any, Floats]:
    """Give a voxel that lies in two spheres to the nearer, since sharing it would fake a path."""
    reach = np.ceil(radius / np.linalg.svd(bold.affine[:3, :3], compute_uv=False).min()) + 1
    steps = np.arange(-int(reach), int(reach) + 1)
    cube = np.stack(np.meshgrid(steps, steps, steps, indexing="ij"), axis=-1).reshape(-1, 3)
    labels, in_view = np.full(bold.shape[:3], -1), np.ones(len(centres))
    for k, centre in enumerate(centres):
        around = np.rint(apply_affine(np.linalg.inv(bold.affine), centre)).astype(int) + cube
        places = apply_affine(bold.affine, around)
        within = (np.linalg.norm(places - centre, axis=1) <= radius) | ~cube.any(axis=1)
        nearest = np.linalg.norm(places[within, None] - centres, axis=2).argmin(axis=1)
        own = around[within][nearest == k]
        inside = _inside(own, bold.affine, bold)
        labels[tuple(own[inside].T)] = k
        in_view[k] = inside.mean() if len(own) else 1
    return _from_labels(labels.ravel(order="F"), np.arange(len(centres))), in_view


def _parcels(path: Path, indices: Ints, bold: Any) -> tuple[Any, Floats]:
    values, affine = read_parcels(path)
    where = np.nonzero(values)
    in_view = pd.Series(_inside(np.transpose(where), affine, bold)).groupby(values[where]).mean()
    weights = _from_labels(_on_grid(values, affine, bold), indices)
    return weights, in_view.reindex(indices).to_numpy(float)


def _maps(path: Path, bold: Any) -> tuple[Any, Floats]:
    image = load_nifti(path, 4)
    shape, rows, in_view = image.shape[:3], [], []
    inside = _inside(np.indices(shape[::-1]).reshape(3, -1)[::-1].T, image.affine, bold)
    for block in blocks(path, image, math.prod(shape)):
        for values in np.nan_to_num(block.astype(float)):
            total = np.abs(values).sum()
            in_view.append(np.abs(values[inside]).sum() / total if total else np.nan)
            resampled = _on_grid(values.reshape(shape, order="F"), image.affine, bold, order=1)
            rows.append(sparse.csr_array(resampled[None]))
            if sum(row.nnz for row in rows) > MAX_WEIGHTS:
                raise DataError(
                    f"The maps of {path} have more than {MAX_WEIGHTS:,} values other than 0 on the "
                    "run's grid, which is the limit. Threshold them, or give fewer.",
                    Reason("the atlas's maps are too large"),
                )
    return sparse.vstack(rows, format="csr"), np.array(in_view)


@functools.lru_cache(maxsize=1)
def _resampled(
    path: Path, stamp: object, labels: tuple[int, ...] | None, grid: _Grid
) -> tuple[Any, Floats]:
    """Lay these parcels, or all maps, over a grid. Runs share one, so the last result is kept."""
    return _maps(path, grid) if labels is None else _parcels(path, np.array(labels), grid)


def in_volume(atlas: Atlas, regions: pd.DataFrame, radius: float, bold: Any) -> RegionWeights:
    """Lay spheres, parcels or maps over a NIfTI image."""
    chosen, labels = np.arange(len(regions)), tuple(regions["index"].tolist())
    if atlas.image is None:
        return RegionWeights(*_spheres(regions[AXES].to_numpy(float), radius, bold), chosen)
    if atlas.kind == "maps":
        chosen = pd.Index(atlas.regions["index"]).get_indexer(regions["index"])
    grid, stamp = _Grid(bold.shape[:3], tuple(bold.affine.ravel())), tuple(stamps([atlas.image]))
    found = _resampled(atlas.image, stamp, None if atlas.kind == "maps" else labels, grid)
    return RegionWeights(*found, chosen)


def _addresses(axis: Any) -> pd.MultiIndex:
    """Name each grayordinate: by its surface and vertex, or by its place in tenths of a mm."""
    places = np.zeros((len(axis), 3), int)
    places[:, 0] = axis.vertex
    if (deep := axis.volume_mask).any():
        places[deep] = np.rint(10 * apply_affine(axis.affine, axis.voxel[deep]))
    return pd.MultiIndex.from_arrays([np.where(deep, "", axis.name), *places.T])


def on_surface(dlabel: Path, regions: pd.DataFrame, path: Path, axis: Any) -> RegionWeights:
    """Lay a dlabel over a dtseries. Files order their grayordinates differently, and omit some."""
    values, _, own = read_dlabel(dlabel)
    for surface, count in own.nvertices.items():
        if axis.nvertices.get(surface, count) != count:
            raise DataError(
                f"{path} has {axis.nvertices[surface]:,} vertices a hemisphere, and {dlabel} "
                f"{count:,}. Give an atlas on the same mesh.",
                Reason("the atlas is on another mesh"),
            )
    found = _addresses(own).get_indexer(_addresses(axis))
    indices = regions["index"].to_numpy()
    weights = _from_labels(np.where(found >= 0, values[found], 0), indices)
    sizes = pd.Series(values).value_counts().reindex(indices).to_numpy(float)
    return RegionWeights(weights, weights.sum(axis=1) / sizes, np.arange(len(indices)))
