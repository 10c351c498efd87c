"""The pictures of regions show a brain, with each region in its place."""

import nibabel as nib
import numpy as np
from nibabel.cifti2 import BrainModelAxis

from bids_sgimme.signals.atlas import fslr
from bids_sgimme.signals.fmri.anatomy import Anatomy, of_grayordinates, on_template
from bids_sgimme.signals.fmri.plots import plot_cortex, plot_regions


def red(image):
    """Mark what has region 2's colour."""
    return image[..., 0] > image[..., 2] + 0.2


def test_a_small_field_of_view_is_shown_in_the_whole_brain():
    affine = nib.affines.from_matvec(4 * np.eye(3), [-44, 30, 10])
    anatomy, template = on_template(Anatomy(np.ones((3, 3, 3)), np.full((3, 3, 3), 2), affine))
    ax = plot_regions(anatomy.mean, anatomy.labels, anatomy.affine, template=template)
    tile = ax.images[0].get_array()[:, : template.shape[0]]
    down, across = np.nonzero(red(tile))
    assert tile.any(axis=2).mean() > 0.3
    assert len(down) == 36  # 12 mm square, at 2 mm
    assert max(down.max() / tile.shape[0], across.max() / tile.shape[1]) < 0.4  # in front, left


def test_cifti_regions_are_shown_on_their_side_of_the_cortex():
    n = fslr.N_VERTICES
    left, right = (BrainModelAxis.from_surface(np.arange(n), n, name) for name in fslr.HEMISPHERES)
    near = np.linalg.norm(fslr.coordinates(left + right) - [-50, 25, 15], axis=1) < 15
    anatomy = of_grayordinates(left + right, np.ones(2 * n), 2 * near)
    image = plot_cortex(anatomy.cortex).images[0].get_array()
    across = np.nonzero(red(image))[1] / image.shape[1]
    assert len(across) > 200
    assert across.max() < 1 / 8  # the front half of the first view, which is the left lateral one
