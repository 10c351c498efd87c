"""Read an atlas from its files."""

import logging
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine

from bids_sgimme.core.errors import DataError, NoMatchError, UsageError
from bids_sgimme.io.images import blocks, load_cifti, load_nifti, read_volume, reading
from bids_sgimme.io.names import entities_of, is_within, space_in, suffix_of
from bids_sgimme.signals.atlas import fslr
from bids_sgimme.signals.atlas.labels import AXES, checked_labels, read_labels
from bids_sgimme.signals.atlas.model import Atlas

logger = logging.getLogger(__name__)

_IMAGE = re.compile(r"(\.dlabel)?\.nii(\.gz)?$", re.IGNORECASE)
_SUFFIXES = ("dseg", "probseg")


def space_of(path: Path) -> str | None:
    """Return the space that a file's name declares."""
    return space_in(entities_of(path))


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

    def fitting(tables: Iterable[Path], *ignored: str) -> Path | None:
        own = {t: {k: v for k, v in entities_of(t).items() if k not in ignored} for t in tables}
        found = [t for t in own if {"atlas", "seg"} & own[t].keys() and is_within(own[t], entities)]
        return max(
            found, key=lambda t: (len(own[t]), suffix_of(t) == suffix_of(image)), default=None
        )

    near = [table for folder in image.parents[:3] for table in sorted(folder.glob("*seg.tsv"))]
    # TemplateFlow keeps some tables only under the template that the atlas was resampled from.
    resampled = entities.get("tpl", "").startswith("MNI152") and "atlas" in entities
    others = sorted(image.parent.parent.glob("tpl-MNI152*/*seg.tsv")) if resampled else []
    return fitting(near) or fitting(near, "res") or fitting(others, "res", "tpl")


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
    if 0 in regions["index"].to_numpy() and max(found, default=0) == regions["index"].max() + 1:
        logger.info("The table of %s counts from 0, as FSL's do, and the image from 1.", path)
        regions = regions.assign(index=regions["index"] + 1)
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
    values, names, axis = read_dlabel(path)
    found = np.unique(values[values != 0])
    if regions is None:
        regions = checked_labels(numbered(found, [names.get(k, str(k)) for k in found]), path)
    regions = _matched(path, found, regions)
    if "x" in regions:
        return regions
    centres = pd.DataFrame(fslr.coordinates(axis), columns=AXES).groupby(values).mean()
    return regions.join(centres, on="index")


def from_image(path: Path, regions: pd.DataFrame | None, label: str, *files: Path) -> Atlas:
    """Read parcels, maps or a dlabel, with the centres of the regions where it has them."""
    files = (path, *files)
    if path.name.lower().endswith(".dlabel.nii"):
        return Atlas(label, _dlabel(path, regions), "dlabel", path, files)
    image = load_nifti(path, 3, 4)
    if image.shape[3:] in ((), (1,)):
        atlas = Atlas(label, _parcels(path, regions), "parcels", path, files)
    else:
        atlas = Atlas(label, _maps(path, image, regions), "maps", path, files)
    best = "MNI152NLin6Asym" if "FSLMNI152" in path.name else None  # TemplateFlow's name for it
    return replace(atlas, space=space_of(path), best_space=best)


def from_file(path: Path, table: Path | None = None) -> Atlas:
    """Read an image with its table, or a table alone."""
    if not _IMAGE.search(path.name):
        regions = read_labels(path)
        if "x" not in regions:
            return Atlas(_label(path), regions, "names", files=(path,))
        space = space_of(path)
        # Any adult MNI template will do for coordinates.
        own = None if re.fullmatch("MNI(152.*)?", space or "") else space
        return Atlas(_label(path), regions, "spheres", files=(path,), space=own)
    if table := table or _table_of(path):
        return from_image(path, read_labels(table), _label(path), table)
    return from_image(path, None, _label(path))


def query_entities(query: str) -> dict[str, str]:
    """Parse what follows the colon in ``--atlas``: entities, or the atlas's label alone."""
    first = query.partition("_")[0]
    return entities_of(Path(f"{query if '-' in first or not query else f'atlas-{query}'}_dseg"))


def pick_image(paths: Sequence[Path], query: str, spaces: Sequence[str], origin: str) -> Path:
    """Pick the one atlas that has the entities of ``query``, in the first of ``spaces`` it is in.

    Of several resolutions the finest is taken, since it is resampled anyway.
    """
    images = [
        path for path in sorted(paths) if _IMAGE.search(path.name) and suffix_of(path) in _SUFFIXES
    ]
    wanted = query_entities(query)
    suffixes = [word for word in query.split("_") if word in _SUFFIXES] or _SUFFIXES

    def names(among: list[Path]) -> list[str]:
        return sorted({re.sub(r"_res-[^_]*|_[^_]*$", "", path.name) for path in among})

    found = [p for p in images if is_within(wanted, entities_of(p)) and suffix_of(p) in suffixes]
    if not found:
        raise NoMatchError(
            f"{origin} has no *_dseg or *_probseg image{f' with {query}' if query else ''}. There "
            f"are: {', '.join(names(images)[:30]) or 'none'}. Correct --atlas."
        )
    spaces = [*spaces, *(space.partition("+")[0] for space in spaces)]
    space = next((s for s in spaces if s in map(space_of, found)), None)
    found = [path for path in found if space in (None, space_of(path))]
    options = names(found)
    if len(options) == 1:
        options = sorted({f"{options[0]}_{suffix_of(path)}" for path in found})
    if len(options) > 1:
        raise UsageError(
            f"{origin} has several atlases: {', '.join(options[:30])}. Choose one by its "
            f"entities, as in --atlas {origin}:{options[0]}"
        )
    return found[0]
