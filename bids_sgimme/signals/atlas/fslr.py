"""Where the vertices of an fsLR mesh lie, closely enough for a picture.

A CIFTI file has no geometry, and no fsLR surface is at hand without a download. But the mesh is a
regularly divided icosahedron with a fixed numbering, so its sphere can be computed. Turned onto
FreeSurfer's sphere, it finds its places on the fsaverage5 surfaces that nilearn ships.
"""

import functools
import math
from dataclasses import dataclass
from typing import Any

import nibabel as nib
import numpy as np
import scipy  # whose subpackages load on first use

from bids_sgimme.core.compiled import Flags, Floats, Ints

#: Vertices in a hemisphere of the 32k mesh, which files of 91k grayordinates use.
N_VERTICES = 32_492
HEMISPHERES = {"CIFTI_STRUCTURE_CORTEX_LEFT": "left", "CIFTI_STRUCTURE_CORTEX_RIGHT": "right"}

_PHI = (1 + math.sqrt(5)) / 2
#: The icosahedron's corners and faces, in the order in which the mesh numbers them.
_CORNERS = np.array(
    [
        [-_PHI, 0, _PHI, 0, -1, 1, 1, -1, -_PHI, 0, _PHI, 0],
        [0, -1, 0, 1, -_PHI, -_PHI, _PHI, _PHI, 0, -1, 0, 1],
        [1, _PHI, 1, _PHI, 0, 0, 0, 0, -1, -_PHI, -1, -_PHI],
    ]
).T
_FACES = "078 037 013 123 152 59a ab6 410 451 495 5a2 a62 6b7 b98 948 840 b87 673 632 ba9"
#: Rotation vectors from each fsLR sphere to FreeSurfer's; the left sphere mirrors the right.
#: They were fitted to the centres of half of Schaefer's 100 parcels, on the mesh and in a volume.
_TO_FREESURFER = {"left": (-0.018, 0.627, -0.451), "right": (0.085, -0.398, 0.264)}


def sphere(divisions: int = 57) -> Floats:
    """Return the right hemisphere's unit sphere: corners, then each face's new edges and inside."""
    points, done = [_CORNERS], set()
    steps = np.arange(1, divisions)
    rows, columns = (steps[k] for k in np.nonzero(np.add.outer(steps, steps) < divisions))
    inside = np.c_[divisions - rows - columns, columns, rows]
    for face in _FACES.split():
        a, b, c = (int(digit, 12) for digit in face)
        for edge in map(frozenset, ((a, b), (a, c), (b, c))):
            if edge not in done:
                done.add(edge)
                points.append(np.c_[divisions - steps, steps] @ _CORNERS[sorted(edge)])
        points.append(inside @ _CORNERS[[a, b, c]])
    stacked = np.concatenate(points)
    return stacked / np.linalg.norm(stacked, axis=1, keepdims=True)


@dataclass(frozen=True)
class Hemisphere:
    """One hemisphere of fsaverage5."""

    midthickness: Floats  #: (vertex, 3), in mm
    inflated: Floats
    faces: Ints
    depth: Floats  #: of the sulci
    to_fslr: Ints  #: for each vertex, the nearest of the fsLR mesh
    from_fslr: Ints  #: and the reverse


@functools.cache
def hemisphere(side: str) -> Hemisphere:
    """Load the ``left`` or ``right`` hemisphere, and match it with the fsLR mesh."""
    from nilearn.datasets import fetch_surf_fsaverage  # slow to import; it downloads nothing here

    files = fetch_surf_fsaverage("fsaverage5")

    def read(name: str) -> Any:
        image: Any = nib.load(files[f"{name}_{side}"])
        return [array.data for array in image.darrays]

    own = read("sphere")[0] / 100
    mirrored = sphere() * (-1 if side == "left" else 1, 1, 1)
    turned = scipy.spatial.transform.Rotation.from_rotvec(_TO_FREESURFER[side]).apply(mirrored)
    inflated, faces = read("infl")
    return Hemisphere(
        midthickness=(read("pial")[0] + read("white")[0]) / 2,
        inflated=inflated,
        faces=faces,
        depth=read("sulc")[0],
        to_fslr=scipy.spatial.KDTree(turned).query(own)[1],
        from_fslr=scipy.spatial.KDTree(own).query(turned)[1],
    )


def cortices(axis: Any) -> dict[str, Flags]:
    """Mark the grayordinates of each hemisphere that a CIFTI file has on the 32k mesh."""
    return {
        side: axis.name == name
        for name, side in HEMISPHERES.items()
        if axis.nvertices.get(name) == N_VERTICES
    }


def coordinates(axis: Any) -> Floats:
    """Return each grayordinate's place in mm; NaN on any other mesh."""
    places = np.full((len(axis), 3), np.nan)
    if (deep := axis.volume_mask).any():
        places[deep] = nib.affines.apply_affine(axis.affine, axis.voxel[deep])
    for side, own in cortices(axis).items():
        surface = hemisphere(side)
        places[own] = surface.midthickness[surface.from_fslr[axis.vertex[own]]]
    return places
