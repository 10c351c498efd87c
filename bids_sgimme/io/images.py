"""Read NIfTI and CIFTI files, a few volumes at a time."""

import logging
import math
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import nibabel as nib
import numpy as np
from nibabel.cifti2.cifti2 import Cifti2HeaderError
from nibabel.cifti2.cifti2_axes import BrainModelAxis, ParcelsAxis, SeriesAxis
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.limits import MAX_TABLE_BYTES, MAX_TIME_POINTS, MAX_VOXELS
from bids_sgimme.core.reasons import Reason
from bids_sgimme.io.files import require_file

try:  # ISA-L inflates twice as fast, but has no build for Windows on Arm
    from isal import igzip as gzip
    from isal import isal_zlib as fast_zlib
except ImportError:
    import gzip  # type: ignore[no-redef]
    import zlib as fast_zlib  # type: ignore[no-redef]

_DAMAGE: Any = (
    *(ImageFileError, HeaderDataError, WrapStructError, Cifti2HeaderError, ExpatError),
    *(EOFError, OSError, ValueError, zlib.error, fast_zlib.error),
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
        raise DataError(
            f"{path} is damaged or cut short ({cause}). Copy it again.",
            Reason("the image is damaged or cut short"),
        ) from None


def _check_size(path: Path, places: int, volumes: int) -> None:
    if places > MAX_VOXELS or volumes > MAX_TIME_POINTS:
        raise DataError(
            f"{path} claims {volumes:,} volumes of {places:,} voxels, and the limits are "
            f"{MAX_TIME_POINTS:,} and {MAX_VOXELS:,}. Check that its header is intact.",
            Reason("an image is too large"),
        )


def load_nifti(path: Path, *dimensions: int) -> Any:
    """Read the header of an image that has one of these numbers of dimensions."""
    with reading(path):
        image: Any = nib.load(path)
    found = 3 if image.shape[3:] == (1,) else len(image.shape)
    if found not in dimensions or not isinstance(image, nib.Nifti1Image):
        raise DataError(
            f"{path} has shape {image.shape}, but a {dimensions[0]}-D NIfTI image is needed here. "
            "Check the file.",
            Reason("an image has the wrong number of dimensions"),
        )
    _check_size(path, math.prod(image.shape[:3]), math.prod(image.shape[3:]))
    return image


def read_volume(path: Path) -> tuple[Any, Any]:
    """Return the values, with 0 for NaN, and the affine of a 3-D image."""
    image = load_nifti(path, 3)
    with reading(path):
        return np.nan_to_num(np.asanyarray(image.dataobj)).reshape(image.shape[:3]), image.affine


def header_repetition_time(image: Any) -> float | None:
    """Read the time between volumes, unless it lacks a unit or is the 1 that tools fill in."""
    step, unit = float(image.header.get_zooms()[3]), image.header.get_xyzt_units()[1]
    known = unit in ("sec", "msec") and step != 1
    return round(step / (1000 if unit == "msec" else 1), 6) if known else None


def _cifti(path: Path) -> tuple[Any, Any, Any]:
    """Return a CIFTI file as NIfTI, with its two axes; these are None if it is plain NIfTI.

    ``nibabel.load`` refuses the many published files whose header has a voxel size of zero.
    """
    with reading(path):
        image: Any = nib.Nifti2Image.from_filename(path)
        _check_size(path, image.shape[-1], math.prod(image.shape[:-1]))
        for extension in image.header.extensions:
            if extension.get_code() == 32:
                header = extension.get_content()
                return image, header.get_axis(0), header.get_axis(1)
    return image, None, None


def load_cifti(path: Path) -> tuple[Any, Any, Any]:
    """Return a dense CIFTI file as NIfTI, with the axes of its rows and of its grayordinates."""
    image, rows, grayordinates = _cifti(path)
    if not isinstance(grayordinates, BrainModelAxis):
        raise DataError(
            f"{path} is not a dense CIFTI file. Give a dtseries or a dlabel.",
            Reason("a CIFTI file is not dense"),
        )
    return image, rows, grayordinates


def read_parcellated(path: Path) -> tuple[Floats, list[str], float | None]:
    """Return a ptseries' values as (time, parcel), the parcels' names, and its step in seconds."""
    image, times, parcels = _cifti(path)
    if not isinstance(times, SeriesAxis) or not isinstance(parcels, ParcelsAxis):
        raise DataError(
            f"{path} holds no parcellated time series. Give a ptseries.",
            Reason("a CIFTI file holds no parcellated series"),
        )
    if 8 * len(times) * len(parcels) > MAX_TABLE_BYTES:
        raise DataError(
            f"{path} is larger than the limit of {MAX_TABLE_BYTES // 10**6} MB for a table. Keep "
            "only the parcels that you need.",
            Reason("a file is too large"),
        )
    names = [" ".join(name.split()) for name in parcels.name]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise DataError(
            f"{path}: two parcels are named {name}. Give each its own name.",
            Reason("two parcels have one name"),
        )
    with reading(path):
        values = np.asanyarray(image.dataobj).astype(float).reshape(len(times), len(parcels))
    return values, names, round(float(times.step), 6) if times.unit == "SECOND" else None


def blocks(path: Path, image: Any, width: int) -> Iterator[Any]:
    """Yield an image's values in the order of the file, as rows of ``width``.

    Each block is overwritten by the next. ISA-L does the inflating, which is most of the work.
    """
    stored = image.dataobj
    left = math.prod(stored.shape) // width
    buffer = np.empty((max(BLOCK // (width * stored.dtype.itemsize), 1), width), stored.dtype)
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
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
