"""Turn ``--atlas`` into an atlas."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bids_sgimme.core.errors import DataError, MissingInputError, UsageError
from bids_sgimme.io.files import require_file
from bids_sgimme.settings.signals import Regions
from bids_sgimme.signals.atlas.choose import select_regions
from bids_sgimme.signals.atlas.files import from_file, pick_image
from bids_sgimme.signals.atlas.labels import AXES
from bids_sgimme.signals.atlas.model import Atlas, networks_in
from bids_sgimme.signals.atlas.named import EXAMPLES, from_name, from_templateflow

DEFAULT_ATLAS, DEFAULT_NETWORK = "dosenbach2010", "fronto-parietal"
DEFAULT_SPACE = "MNI152NLin2009cAsym"


def _load(text: str, labels: Path | None, spaces: Sequence[str]) -> Atlas:
    path = Path(text).absolute()
    if not path.is_dir() and (path.is_symlink() or path.exists()):
        return from_file(require_file(path), labels)
    if atlas := from_name(text):
        return atlas
    source, _, query = text.rpartition(":") if ":" in text and not path.is_dir() else (text, "", "")
    if source.lower() == "templateflow" and (query or not path.is_dir()):
        return from_templateflow(query, spaces)
    if source and (folder := Path(source).absolute()).is_dir():
        images = [p for p in folder.rglob("*seg.*") if not p.name.startswith((".", "sub-"))]
        return from_file(pick_image(images, query, spaces, source), labels)
    raise MissingInputError(
        f"--atlas {text} is neither a file nor a known name. Check the path, or choose from: "
        f"{', '.join(EXAMPLES)}."
    )


def load_atlas(
    name_or_path: str, labels: Path | None = None, spaces: Sequence[str] = (DEFAULT_SPACE,)
) -> Atlas:
    """Load an atlas. Of one that comes in several spaces, take the first of ``spaces``."""
    atlas = _load(name_or_path, labels, spaces)
    if (atlas.regions["network"] != "").any():
        return atlas
    return replace(atlas, regions=atlas.regions.assign(network=networks_in(atlas.regions["name"])))


def atlas_for_images(
    settings: Regions, spaces: Sequence[str] = (DEFAULT_SPACE,)
) -> tuple[Atlas, pd.DataFrame]:
    """Return the atlas to extract with, and its chosen regions."""
    atlas = load_atlas(settings.atlas or DEFAULT_ATLAS, settings.atlas_labels, spaces)
    if atlas.kind == "names":
        raise UsageError(
            f"{settings.atlas} names regions but does not locate them. Give the label image, or "
            "add the columns x, y and z."
        )
    whole = settings.atlas or settings.average_networks
    wanted = settings.regions or (() if whole else (DEFAULT_NETWORK,))
    regions = select_regions(atlas.regions, wanted, f"The atlas {atlas.label}")
    if atlas.kind == "spheres":
        amiss = regions[AXES].isna().any(axis=1) | regions.duplicated(AXES)
        if amiss.any():
            raise DataError(
                f"{settings.atlas}: {regions['name'][amiss].iloc[0]} has no coordinates, or those "
                "of another region. Give each region its own."
            )
    return atlas, regions
