"""Read an atlas from its files."""

import logging
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine

from bids_sgimme.errors import DataError, NoMatchError, UsageError
from bids_sgimme.io.images import blocks, load_cifti, load_nifti, read_volume, reading
from bids_sgimme.io.names import entities_of, is_within, suffix_of
from bids_sgimme.io.tables.labels import AXES, checked_labels, read_labels
from bids_sgimme.signals.atlas.model import Atlas

logger = logging.getLogger(__name__)

_IMAGE = re.compile(r"(\.dlabel)?\.nii(\.gz)?$", re.IGNORECASE)


def space_of(path: Path) -> str | None:
    """Return the space that a file's name declares."""
    entities = entities_of(path)
    return entities.get("space") or entities.get("tpl")


def _label(path: Path) -> str:
    entities = entities_of(path)
    named = [entities.get(key, "") for key in ("atlas", "seg", "scale", "desc")]
    stem = re.sub("_(dseg|probseg)$", "", path.name.split(".")[0])
    return re.sub("[^A-Za-z0-9]", "", "".join(named) if any(named[:2]) else stem) or "custom"


def _table_of(image: Path) -> Path | None:
    """Find an image's table: under its own name or, as BIDS allows, under fewer entities."""
    for extension in (".tsv", ".csv", ".txt"):
        table = image.with_name(_IMAGE.sub(extension, image.name))
        if table.exists() or table.is_symlink():
            return table
    entities = entities_of(image)
    found = [
        table
        for folder in image.parents[:3]
        for table in sorted(folder.glob("*seg.tsv"))
        if {"atlas", "seg"} & entities_of(table).keys() and is_within(entities_of(table), entities)
    ]
    return max(found, key=lambda table: len(entities_of(table)), default=None)


def numbered(indices: Sequence[int] | Any, names: Sequence[str] | None = None) -> pd.DataFrame:
    """Return a table of regions; without names, their numbers name them."""
    names = [str(index) for index in indices] if names is None else names
    return pd.DataFrame({"index": indices, "name": pd.array(names, dtype=str), "network": ""})


def read_parcels(path: Path) -> tuple[Any, Any]:
    """Return the whole-numbered values and the affine of a label image."""
    values, affine = read_volume(path)
    if values.dtype.kind == "f" and np.abs(values - np.rint(values)).max() > 1e-3:
        raise DataError(
            f"{path} holds fractions. Give an image of whole-numbered labels, or probabilistic "
            "maps as the volumes of one 4-D image."
        )
    return (np.rint(values) if values.dtype.kind == "f" else values).astype(np.int32), affine


def _matched(path: Path, found: Any, regions: pd.DataFrame | None) -> pd.DataFrame:
    """Check a table against the labels that an image has."""
    if regions is None:
        return checked_labels(numbered(found), path)
    if 0 in regions["index"].to_numpy():
        raise DataError(
            f"The table of {path} gives {regions['name'].iloc[0]} the index 0, which is the "
            "image's background. List each region under its value in the image."
        )
    unnamed = sorted(set(found) - set(regions["index"]))
    if unnamed and (absent := sorted(set(regions["index"]) - set(found))):
        raise DataError(
            f"{path} has the label {unnamed[0]}, which its table lacks, and not {absent[0]}, which "
            "the table lists. Give the table that belongs to it, with the values as 'index'."
        )
    if unnamed:
        logger.warning("%s: %d labels are not in its table, and are not used.", path, len(unnamed))
    return regions


def _parcels(path: Path, regions: pd.DataFrame | None) -> pd.DataFrame:
    values, affine = read_parcels(path)
    where = np.nonzero(values)
    places = pd.DataFrame(apply_affine(affine, np.transpose(where)), columns=AXES)
    centres = places.groupby(values[where]).mean()
    regions = _matched(path, centres.index.to_numpy(), regions)
    return regions.drop(columns=AXES, errors="ignore").join(centres, on="index")


def _maps(path: Path, image: Any, regions: pd.DataFrame | None) -> pd.DataFrame:
    shape, count = image.shape[:3], image.shape[3]
    regions = numbered(range(1, count + 1)) if regions is None else regions
    if len(regions) != count:
        raise DataError(
            f"{path} has {count} maps, but its table names {len(regions)}. Give one line per map."
        )
    peaks = [np.nan_to_num(block).argmax(axis=1) for block in blocks(path, image, math.prod(shape))]
    places = np.transpose(np.unravel_index(np.concatenate(peaks), shape, order="F"))
    return regions.assign(**dict(zip(AXES, apply_affine(image.affine, places).T, strict=True)))


def read_dlabel(path: Path) -> tuple[Any, dict[int, str], Any]:
    """Return a dlabel's value at each grayordinate, the names of the values, and its axis."""
    image, maps, grayordinates = load_cifti(path)
    if not hasattr(maps, "label") or len(maps) != 1:
        raise DataError(f"{path} must hold exactly one map of labels. Save the one that you need.")
    with reading(path):
        values = np.rint(np.asanyarray(image.dataobj)).astype(int).ravel()
    return values, {key: name for key, (name, _) in maps.label[0].items()}, grayordinates


def _dlabel(path: Path, regions: pd.DataFrame | None) -> pd.DataFrame:
    values, names, _ = read_dlabel(path)
    found = np.unique(values[values != 0])
    if regions is None:
        return checked_labels(numbered(found, [names.get(k, str(k)) for k in found]), path)
    return _matched(path, found, regions)


def from_image(path: Path, regions: pd.DataFrame | None, label: str, *files: Path) -> Atlas:
    """Read parcels, maps or a dlabel, with the centres of the regions where it has them."""
    files = (path, *files)
    if path.name.lower().endswith(".dlabel.nii"):
        return Atlas(label, _dlabel(path, regions), "dlabel", path, files)
    image = load_nifti(path, 3, 4)
    if image.shape[3:] in ((), (1,)):
        return Atlas(label, _parcels(path, regions), "parcels", path, files, space_of(path))
    return Atlas(label, _maps(path, image, regions), "maps", path, files, space_of(path))


def from_file(path: Path, table: Path | None = None) -> Atlas:
    """Read an image with its table, or a table alone."""
    if not _IMAGE.search(path.name):
        regions = read_labels(path)
        return Atlas(_label(path), regions, "spheres" if "x" in regions else "names", None, (path,))
    if table := table or _table_of(path):
        return from_image(path, read_labels(table), _label(path), table)
    return from_image(path, None, _label(path))


def pick_image(paths: Sequence[Path], query: str, spaces: Sequence[str], origin: str) -> Path:
    """Pick the one atlas that has the entities of ``query``, in the first of ``spaces`` it is in.

    Of several resolutions the finest is taken, since it is resampled anyway.
    """
    images = [
        path
        for path in sorted(paths)
        if _IMAGE.search(path.name) and suffix_of(path) in ("dseg", "probseg")
    ]
    wanted = entities_of(Path(f"{query if '-' in query or not query else f'atlas-{query}'}_dseg"))

    def names(among: list[Path]) -> list[str]:
        return sorted({re.sub(r"_res-[^_]*|_[^_]*$", "", path.name) for path in among})

    found = [path for path in images if is_within(wanted, entities_of(path))]
    if not found:
        raise NoMatchError(
            f"{origin} has no *_dseg or *_probseg image{f' with {query}' if query else ''}. There "
            f"are: {', '.join(names(images)[:30]) or 'none'}. Correct --atlas."
        )
    space = next((s for s in spaces if s in map(space_of, found)), None)
    found = [path for path in found if space in (None, space_of(path))]
    if len(names(found)) > 1 or len(set(map(suffix_of, found))) > 1:
        raise UsageError(
            f"{origin} has several atlases: {', '.join(names(found)[:30])}. Choose one by its "
            f"entities, as in --atlas {origin}:{names(found)[0]}"
        )
    return found[0]
