"""Read NIfTI and CIFTI files, a few volumes at a time."""

import logging
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from nibabel.cifti2.cifti2 import Cifti2HeaderError
from nibabel.cifti2.cifti2_axes import BrainModelAxis
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from bids_sgimme.errors import DataError
from bids_sgimme.io.files import require_file
from bids_sgimme.limits import MAX_TIME_POINTS, MAX_VOXELS

_DAMAGE: Any = (
    *(ImageFileError, HeaderDataError, WrapStructError, Cifti2HeaderError, ExpatError),
    *(EOFError, OSError, ValueError, zlib.error, isal_zlib.error),
)
#: Bytes read at once: few enough to stay in the processor's cache while they are used.
BLOCK = 4_000_000

# CIFTI has no voxel size, and nibabel remarks on each file that says so.
logging.getLogger("nibabel.global").addFilter(lambda record: "pixdim[1" not in record.getMessage())


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name an image in any failure to read it."""
    require_file(path)
    try:
        yield
    except (DataError, PermissionError):
        raise
    except _DAMAGE as error:
        cause = (str(error).splitlines() or ["no more data"])[0]
        raise DataError(f"{path} is damaged or cut short ({cause}). Copy it again.") from None


def _check_size(path: Path, places: int, volumes: int) -> None:
    if places > MAX_VOXELS or volumes > MAX_TIME_POINTS:
        raise DataError(
            f"{path} claims {volumes:,} volumes of {places:,} voxels, and the limits are "
            f"{MAX_TIME_POINTS:,} and {MAX_VOXELS:,}. Check that its header is intact."
        )


def load_nifti(path: Path, *dimensions: int) -> Any:
    """Read the header of an image that has one of these numbers of dimensions."""
    with reading(path):
        image: Any = nib.load(path)
    found = 3 if image.shape[3:] == (1,) else len(image.shape)
    if found not in dimensions or not isinstance(image, nib.Nifti1Image):
        raise DataError(
            f"{path} has shape {image.shape}, but a {dimensions[0]}-D NIfTI image is needed here. "
            "Check the file."
        )
    _check_size(path, math.prod(image.shape[:3]), math.prod(image.shape[3:]))
    return image


def read_volume(path: Path) -> tuple[Any, Any]:
    """Return the values, with 0 for NaN, and the affine of a 3-D image."""
    image = load_nifti(path, 3)
    with reading(path):
        return np.nan_to_num(np.asanyarray(image.dataobj)).reshape(image.shape[:3]), image.affine


def load_cifti(path: Path) -> tuple[Any, Any, Any]:
    """Return a dense CIFTI file as NIfTI, with the axes of its rows and of its grayordinates.

    ``nibabel.load`` refuses the many published files whose header has a voxel size of zero.
    """
    with reading(path):
        image: Any = nib.Nifti2Image.from_filename(path)
        _check_size(path, image.shape[-1], math.prod(image.shape[:-1]))
        headers = [item.get_content() for item in image.header.extensions if item.get_code() == 32]
        if not headers or not isinstance(headers[0].get_axis(1), BrainModelAxis):
            raise DataError(f"{path} is not a dense CIFTI file. Give a dtseries or a dlabel.")
        return image, headers[0].get_axis(0), headers[0].get_axis(1)


def blocks(path: Path, image: Any, width: int) -> Iterator[Any]:
    """Yield an image's values in the order of the file, as rows of ``width``.

    Each block is overwritten by the next. ISA-L does the inflating, which is most of the work.
    """
    stored = image.dataobj
    left = math.prod(stored.shape) // width
    buffer = np.empty((max(BLOCK // (width * stored.dtype.itemsize), 1), width), stored.dtype)
    opener: Any = igzip.open if path.suffix.lower() == ".gz" else open
    with reading(path), opener(path, "rb") as file:
        file.read(stored.offset)
        while left:
            block = buffer[:left]
            if file.readinto(block.reshape(-1).view(np.uint8)) < block.nbytes:
                raise EOFError("it ends before its last volume")
            left -= len(block)
            scaled = (stored.slope, stored.inter) != (1, 0)
            yield block * float(stored.slope) + float(stored.inter) if scaled else block
        file.read(1)  # gzip verifies its checksum at the end
