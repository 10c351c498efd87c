"""Choose the version of each run that suits the atlas and the denoising."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bids_sgimme.core.errors import MissingInputError, NoMatchError, UsageError
from bids_sgimme.core.limits import check_size
from bids_sgimme.io import bids
from bids_sgimme.io.names import Finder, Scan
from bids_sgimme.settings import Settings
from bids_sgimme.signals.atlas import Atlas, atlas_for_images, load_atlas, networks_of
from bids_sgimme.signals.atlas.load import DEFAULT_SPACE
from bids_sgimme.signals.atlas.model import plain_key
from bids_sgimme.signals.fmri.sources import find_scans, source_of
from bids_sgimme.signals.fmri.spaces import in_space_of


@dataclass(frozen=True)
class Choice:
    """The runs to read, and the regions to read in them."""

    scans: list[Scan]
    atlas: Atlas | None
    regions: pd.DataFrame | None  #: the chosen rows of the atlas, for images


def _of_format(scans: list[Scan], atlas: Atlas, root: Path) -> list[Scan]:
    if kept := [scan for scan in scans if scan.is_cifti == (atlas.kind == "dlabel")]:
        return kept
    if atlas.kind == "dlabel":
        raise NoMatchError(
            f"The atlas {atlas.label} is a dlabel, and {root} has no *_bold.dtseries.nii that "
            "matches. Give a NIfTI atlas, or rerun fMRIPrep with --cifti-output."
        )
    raise UsageError(f"The chosen images in {root} are CIFTI. Give a *.dlabel.nii as --atlas.")


def _images(scans: list[Scan], asked: bool, settings: Settings, root: Path) -> Choice:
    spaces = {scan.space for scan in scans if scan.space}
    preferred = sorted(spaces, key=lambda space: (space != DEFAULT_SPACE, space))
    atlas, regions = atlas_for_images(settings.regions, preferred)
    scans = in_space_of(atlas, _of_format(scans, atlas, root), asked, root)
    modelled = networks_of(regions) if settings.regions.average_networks else regions
    check_size(len({scan.participant for scan in scans}), len(modelled))
    return Choice(bids.one_version(scans, root), atlas, regions)


def _labelled(scans: list[Scan], label: str) -> list[Scan]:
    return [scan for scan in scans if plain_key(scan.atlas) == plain_key(label)]


def _tables(scans: list[Scan], settings: Settings, root: Path) -> Choice:
    """Here ``--atlas`` picks among the atlases that the pipeline used, or names the columns."""
    name, atlas = settings.regions.atlas, None
    if name and (own := _labelled(scans, name)):
        labels = settings.regions.atlas_labels
        scans, atlas = own, load_atlas(str(labels)) if labels else None
    elif name:
        try:
            atlas = load_atlas(name, settings.regions.atlas_labels)
        except MissingInputError as error:
            key = "atlas" if "atlas" in scans[0].entities else "seg"
            raise MissingInputError(
                f"{error} The time series in {root} are of: {bids.listed(scans, key)}."
            ) from None
        scans = _labelled(scans, atlas.label) or scans
    scans = [scan for scan in scans if scan.space == DEFAULT_SPACE] or scans
    return Choice(bids.one_version(scans, root), atlas, None)


def choose(root: Path, people: list[str], settings: Settings) -> Choice:
    """Return what the settings select, or refuse them before any run is read."""
    filters = bids.read_filters(settings.selection)
    scans = bids.filtered(find_scans(root, people), filters, root)
    return choose_among(scans, root, settings, space_given="space" in filters)


def choose_among(scans: list[Scan], root: Path, settings: Settings, *, space_given: bool) -> Choice:
    """Return the versions of these runs that suit the atlas, and the regions to read in them."""
    scans = source_of(scans[0], root, Finder()).suitable(scans, settings.extraction, root)
    if scans[0].is_image:
        return _images(scans, space_given, settings, root)
    return _tables(scans, settings, root)
