"""Where a run's regions lie, for the picture on a participant's page."""

import functools
from dataclasses import dataclass, field, replace
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
import scipy  # whose subpackages load on first use

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.io.images import load_nifti
from bids_sgimme.signals.atlas import fslr

#: The label of a vertex that the run has no signal for.
NO_SIGNAL = -1


@dataclass(frozen=True)
class Anatomy:
    """Labels count the regions from 1, with 0 for none."""

    mean: Any  #: 3-D; for CIFTI, of the subcortex
    labels: Any  #: 3-D
    affine: Floats
    cortex: dict[str, Ints] = field(default_factory=dict)  #: by side, a label for each fsLR vertex

    def relabelled(self, numbers: Ints) -> "Anatomy":
        """Give the region that is labelled k the label ``numbers[k]``."""
        cortex = {side: np.where(k < 0, k, numbers[k]) for side, k in self.cortex.items()}
        return replace(self, labels=numbers[self.labels], cortex=cortex)


def of_grayordinates(axis: Any, mean: Floats, labels: Ints) -> Anatomy | None:
    """Sort a CIFTI file's values into its volume and its hemispheres, unless nothing would show.

    ``mean`` is NaN where there is no signal.
    """
    cortex = {}
    for side, own in fslr.cortices(axis).items():
        cortex[side] = np.full(fslr.N_VERTICES, NO_SIGNAL)
        cortex[side][axis.vertex[own]] = np.where(np.isnan(mean), NO_SIGNAL, labels)[own]
    deep = axis.volume_mask
    if not labels[deep].any():
        empty = np.zeros((1, 1, 1), int)
        return Anatomy(empty, empty, np.eye(4), cortex) if cortex else None
    volumes = np.zeros(axis.volume_shape), np.zeros(axis.volume_shape, int)
    for volume, values in zip(volumes, (np.nan_to_num(mean), labels), strict=True):
        volume[tuple(axis.voxel[deep].T)] = values[deep]
    return Anatomy(*volumes, axis.affine, cortex)


@functools.cache
def _template() -> tuple[Any, Floats]:
    """Read nilearn's MNI152 template at 2 mm, without the second that importing nilearn takes."""
    name = "nilearn/datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"
    image = load_nifti(Path(str(distribution("nilearn").locate_file(name))), 3)
    values = image.dataobj.get_unscaled()[::2, ::2, ::2]
    return values.astype(np.float32), image.affine @ np.diag([2, 2, 2, 1])


@functools.lru_cache(maxsize=1)
def _nearest_voxels(shape: tuple[int, ...], affine: tuple[float, ...]) -> tuple[Any, Any]:
    """Return the template's voxels that lie in a grid, and the grid's voxel at each, flattened."""
    template, own = _template()
    numbers = np.arange(1, np.prod(shape) + 1, dtype=np.int32).reshape(shape)
    moved = np.linalg.inv(np.reshape(affine, (4, 4))) @ own
    found = scipy.ndimage.affine_transform(
        numbers, moved, output_shape=template.shape, order=0, mode="grid-constant"
    ).ravel()
    return np.flatnonzero(found), found[found > 0] - 1


def on_template(anatomy: Anatomy) -> tuple[Anatomy, Any]:
    """Resample to the whole MNI152 template at 2 mm, and return that too."""
    template, affine = _template()
    inside, nearest = _nearest_voxels(anatomy.mean.shape, tuple(anatomy.affine.ravel()))
    mean, labels = np.zeros(template.shape, np.float32), np.zeros(template.shape, np.int32)
    mean.ravel()[inside] = anatomy.mean.ravel()[nearest]
    labels.ravel()[inside] = anatomy.labels.ravel()[nearest]
    return replace(anatomy, mean=mean, labels=labels, affine=affine), template
