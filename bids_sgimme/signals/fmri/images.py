"""Reduce an image to its regions' series, in one pass and in little memory."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Flags, Floats
from bids_sgimme.io.images import blocks, header_repetition_time, load_cifti, load_nifti
from bids_sgimme.signals.atlas import Atlas
from bids_sgimme.signals.fmri.anatomy import Anatomy, of_grayordinates
from bids_sgimme.signals.fmri.weights import RegionWeights, brain_mask, in_volume, on_surface

#: The mean image, which is only looked at, is taken over about this many volumes.
VOLUMES_IN_MEAN = 50


@dataclass(frozen=True)
class Extracted:
    """The chosen regions of a run."""

    series: Floats  #: (time, region); NaN where nothing of a region is covered
    coverage: Floats
    causes: list[str]  #: of each region's lost coverage
    repetition_time: float | None  #: by the header, if it is plausible
    tsnr: float  #: the median voxel's temporal signal-to-noise ratio
    anatomy: Anatomy | None = None


class _Pass(NamedTuple):
    """What one pass over an image gives."""

    sums: Floats  #: (time, region), weighted
    has_signal: Flags  #: the places that have data throughout
    mean: Floats  #: the mean image
    tsnr: float


def _median_tsnr(mean: Floats, variance: Floats) -> float:
    varies = variance > 0
    return float(np.median(mean[varies] / np.sqrt(variance[varies]))) if varies.any() else np.nan


def _sum_volumes(path: Path, bold: Any, skipped: int, weights: Any) -> _Pass:
    """Read a NIfTI image. Its first ``skipped`` volumes do not count towards the tSNR."""
    used = np.unique(weights.indices)
    compact, width = weights[:, used], weights.shape[1]
    sums, total, count, done = [], np.zeros(width), 0, 0
    finite, filled = np.ones(len(used), bool), np.zeros(len(used), bool)
    origin, moments = None, np.zeros((2, len(used)))
    every = max(bold.shape[3] // VOLUMES_IN_MEAN, 1)
    for k, block in enumerate(blocks(path, bold, width)):
        values = block.take(used, axis=1)
        finite &= np.isfinite(values).all(axis=0)
        filled |= values.any(axis=0)
        sums.append((compact @ values.T).T)
        if len(steady := values[max(skipped - done, 0) :]):
            # About the first volume, single precision is enough.
            origin = steady[0].astype(np.float32) if origin is None else origin
            with np.errstate(invalid="ignore", over="ignore"):
                changes = steady - origin
                moments[0] += changes.sum(axis=0)
                moments[1] += np.einsum("ij,ij->j", changes, changes)
        done += len(block)
        if len(block) > 1 or k % every == 0:
            total += np.nan_to_num(block[0], posinf=0, neginf=0)
            count += 1
    has_signal = np.zeros(width, bool)
    has_signal[used] = good = finite & filled
    shift, squares = moments[:, good] / max(done - skipped, 1)
    tsnr = np.nan if origin is None else _median_tsnr(origin[good] + shift, squares - shift**2)
    return _Pass(np.concatenate(sums), has_signal, total / count, tsnr)


def _sum_grayordinates(path: Path, bold: Any, skipped: int, weights: Any) -> _Pass:
    """Do the same for CIFTI, which stores one grayordinate's series after another."""
    sums, has_signal = np.zeros((weights.shape[0], bold.shape[4])), np.zeros(weights.shape[1], bool)
    by_place, start, (mean, variance) = weights.tocsc(), 0, np.zeros((2, weights.shape[1]))
    for block in blocks(path, bold, bold.shape[4]):
        places = slice(start, start + len(block))
        has_signal[places] = good = np.isfinite(block).all(axis=1) & block.any(axis=1)
        sums += by_place[:, places] @ block
        steady = np.where(good[:, None], block[:, min(skipped, block.shape[1] - 1) :], np.nan)
        mean[places], variance[places] = steady.mean(axis=1), steady.var(axis=1)
        start = places.stop
    used = np.unique(weights.indices)
    return _Pass(sums.T, has_signal, mean, _median_tsnr(mean[used], variance[used]))


def _restricted(weights: Any, places: Flags) -> Any:
    weights = weights.copy()
    weights.data *= places[weights.indices]
    weights.eliminate_zeros()
    return weights


def _cause(in_view: float, size: float) -> str:
    if np.isnan(in_view):
        return "not in the atlas image"
    if in_view < 0.5:
        return "outside the field of view"
    return "outside the brain mask, or without signal" if size else "too small for the run's voxels"


def _fit(
    layout: RegionWeights, in_brain: Flags, read: Callable[[Any], _Pass]
) -> tuple[Floats, Floats, list[str], _Pass]:
    """Fit the weights to each volume by least squares, which for parcels gives their means."""
    weights = _restricted(layout.weights, in_brain)
    found = read(weights)
    sums, weights = (
        found.sums,
        _restricted(weights, found.has_signal),
    )  # zeros have added nothing to the sums
    if not np.isfinite(sums).all():
        sums = read(weights).sums
    sizes, left = abs(layout.weights).sum(axis=1), abs(weights).sum(axis=1)
    coverage = np.nan_to_num(layout.in_view) * left / np.where(sizes > 0, sizes, 1)
    series, there = np.full(sums.shape, np.nan), np.flatnonzero(left > 0)
    if len(there):
        gram = (weights[there] @ weights[there].T).toarray()
        series[:, there] = np.linalg.lstsq(gram, sums[:, there].T)[0].T
    chosen = layout.chosen
    causes = [_cause(layout.in_view[k], sizes[k]) for k in chosen]
    return series[:, chosen], coverage[chosen], causes, found


def _labels(weights: Any) -> Any:
    """Give each voxel to the last region that has a quarter of its peak weight there."""
    cells = weights.tocoo()
    strong = cells.data >= weights.max(axis=1).toarray().ravel()[cells.row] / 4
    labels = np.zeros(weights.shape[1], np.int16)
    labels[cells.col[strong]] = cells.row[strong] + 1
    return labels


def extract_regions(
    path: Path,
    mask: Path | None,
    atlas: Atlas,
    regions: pd.DataFrame,
    radius: float,
    dummy_scans: int = 0,
) -> Extracted:
    """Return the regions' series and coverage, from the places that are in the mask with data."""
    if atlas.kind == "dlabel" and atlas.image is not None:
        bold, times, axis = load_cifti(path)
        layout = on_surface(atlas.image, regions, path, axis)
        read = partial(_sum_grayordinates, path, bold, dummy_scans)
        series, coverage, causes, found = _fit(layout, np.ones(len(axis), bool), read)
        anatomy = of_grayordinates(axis, found.mean, _labels(layout.weights[layout.chosen]))
        return Extracted(
            series, coverage, causes, getattr(times, "step", None), found.tsnr, anatomy
        )
    bold = load_nifti(path, 4)
    shape = bold.shape[:3]
    in_brain = brain_mask(mask, bold) if mask else np.ones(math.prod(shape), bool)
    layout = in_volume(atlas, regions, radius, bold)
    read = partial(_sum_volumes, path, bold, dummy_scans)
    series, coverage, causes, found = _fit(layout, in_brain, read)
    mean, labels = found.mean, _labels(layout.weights[layout.chosen])
    anatomy = Anatomy(mean.reshape(shape, order="F"), labels.reshape(shape, order="F"), bold.affine)
    return Extracted(series, coverage, causes, header_repetition_time(bold), found.tsnr, anatomy)
