"""Which regions are modelled, and where they are."""

import difflib
import fnmatch
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bids_sgimme.errors import MissingInputError, UsageError
from bids_sgimme.io.files import require_file
from bids_sgimme.io.labels import label_table_of, read_labels
from bids_sgimme.settings.signals import Regions

DEFAULT_ATLAS, DEFAULT_NETWORK = "dosenbach2010", "fronto-parietal"


@dataclass(frozen=True)
class Atlas:
    """All of an atlas's regions."""

    label: str  #: for file names
    regions: pd.DataFrame  #: ``index``, ``name``, ``network``; and x, y, z in mm for spheres
    image: Path | None = None
    files: tuple[Path, ...] = ()  #: what it was read from


def _dosenbach() -> Atlas:
    from nilearn.datasets import fetch_coords_dosenbach_2010  # slow to import

    shipped = fetch_coords_dosenbach_2010(ordered_regions=False)
    regions = shipped.rois.reset_index(drop=True).assign(
        index=range(1, len(shipped.labels) + 1),
        name=list(shipped.labels),
        network=list(shipped.networks),
    )
    return Atlas("Dosenbach2010", regions)


def _key(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).lower()


def load_atlas(name_or_path: str) -> Atlas:
    """Load a built-in atlas, a label image with its table, or a table alone."""
    if _key(name_or_path) in (DEFAULT_ATLAS, "dosenbach"):
        return _dosenbach()
    path = Path(name_or_path).absolute()
    if not path.is_symlink() and not path.exists():
        raise MissingInputError(
            f"--atlas {name_or_path} is neither a file nor {DEFAULT_ATLAS}. Check the path."
        )
    table = label_table_of(require_file(path))
    stem = path.name.split(".")[0]
    named = re.search(r"(?:^|_)(?:atlas|seg)-([A-Za-z0-9]+)", stem)
    label = named[1] if named else re.sub("[^A-Za-z0-9]", "", stem.removesuffix("_dseg"))
    image = None if table == path else path
    return Atlas(label or "custom", read_labels(table), image, (path, table))


def _lookup(wanted: str, names: list[str], networks: list[str]) -> list[int]:
    """Take ``wanted`` as the first of these that fits: name, network, number, pattern."""
    for same in (str, str.lower, _key):
        for column in (names, networks):
            if found := [k for k, text in enumerate(column) if text and same(text) == same(wanted)]:
                return found
    if span := re.fullmatch(r"(\d+)(?:-(\d+))?", wanted):
        first, last = int(span[1]), int(span[2] or span[1])
        return list(range(first - 1, last)) if 1 <= first <= last <= len(names) else []
    return [k for k, name in enumerate(names) if fnmatch.fnmatchcase(name.lower(), wanted.lower())]


def select_regions(regions: pd.DataFrame, wanted: tuple[str, ...], origin: str) -> pd.DataFrame:
    """Return the rows that ``--regions`` picks, in the atlas's order; all if it picks none."""
    names = regions["name"].tolist()
    networks = regions["network"].tolist() if "network" in regions else []
    chosen: set[int] = set()
    for item in wanted:
        found = _lookup(item, names, networks)
        if not found:
            close = difflib.get_close_matches(item, names + sorted(set(networks)), 3, 0.4)
            raise UsageError(
                f"{origin} has no region or network {item!r} among its {len(names)} regions. "
                f"Names there include: {', '.join(close or names[:3])}. Correct --regions."
            )
        chosen.update(found)
    return regions.iloc[sorted(chosen)] if wanted else regions


def atlas_for_images(settings: Regions) -> tuple[Atlas, pd.DataFrame]:
    """Return the atlas to extract with, and its chosen regions."""
    atlas = load_atlas(settings.atlas or DEFAULT_ATLAS)
    if atlas.image is None and "x" not in atlas.regions:
        raise UsageError(
            f"{settings.atlas} names regions but does not locate them. Give the label image."
        )
    wanted = settings.regions or (() if settings.atlas else (DEFAULT_NETWORK,))
    return atlas, select_regions(atlas.regions, wanted, f"The atlas {atlas.label}")
