"""Choose the version of each run that suits the atlas and the denoising."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bids_sgimme.errors import MissingInputError, NoMatchError, UsageError
from bids_sgimme.io import bids
from bids_sgimme.io.names import Scan
from bids_sgimme.limits import check_size
from bids_sgimme.settings import Settings
from bids_sgimme.signals.atlas import Atlas, atlas_for_images, load_atlas, networks_of
from bids_sgimme.signals.atlas.load import DEFAULT_SPACE
from bids_sgimme.signals.atlas.model import plain_key


@dataclass(frozen=True)
class Choice:
    """The runs to read, and the regions to read in them."""

    scans: list[Scan]
    atlas: Atlas | None
    regions: pd.DataFrame | None  #: the chosen rows of the atlas, for images


def _having(scans: list[Scan], key: str, value: str | None) -> list[Scan]:
    return [scan for scan in scans if value is not None and scan.entities.get(key) == value]


def _of_strategy(scans: list[Scan], strategy: str, root: Path) -> list[Scan]:
    kept = [scan for scan in scans if scan.is_aroma == (strategy == "ica_aroma")]
    if not kept and strategy == "ica_aroma":
        raise MissingInputError(
            f"{root} has no *_desc-smoothAROMAnonaggr_bold.nii.gz, which --denoise-strategy "
            "ica_aroma needs. fMRIPrep wrote them before 23.1, with --use-aroma. Choose another "
            "strategy."
        )
    if not kept:
        raise NoMatchError(
            f"The chosen images in {root} were all cleaned by ICA-AROMA. Add --denoise-strategy "
            "ica_aroma, or choose another --space."
        )
    return kept


def _of_format(scans: list[Scan], atlas: Atlas, root: Path) -> list[Scan]:
    if kept := [scan for scan in scans if scan.is_cifti == (atlas.kind == "dlabel")]:
        return kept
    if atlas.kind == "dlabel":
        raise NoMatchError(
            f"The atlas {atlas.label} is a dlabel, and {root} has no *_bold.dtseries.nii that "
            "matches. Give a NIfTI atlas, or rerun fMRIPrep with --cifti-output."
        )
    raise UsageError(f"The chosen images in {root} are CIFTI. Give a *.dlabel.nii as --atlas.")


def _in_space(scans: list[Scan], atlas: Atlas, asked: bool, root: Path) -> list[Scan]:
    """Take the atlas's space. Only the user can accept another, and never for coordinates."""
    if atlas.kind == "dlabel":
        return scans
    standard = [scan for scan in scans if scan.entities.get("space", "").startswith("MNI152")]
    if asked:
        kept = scans
        if atlas.kind == "spheres":
            kept = [scan for scan in scans if scan.entities.get("space", "").startswith("MNI")]
    elif atlas.space:
        kept = _having(scans, "space", atlas.space)
    else:
        kept = _having(scans, "space", DEFAULT_SPACE) or standard
    if kept:
        return kept
    remedy = "Rerun fMRIPrep with that in --output-spaces, or give an atlas image in one of these"
    if atlas.kind != "spheres":
        remedy += "; if the atlas does fit one, name it with --space"
    raise NoMatchError(
        f"The atlas {atlas.label} is {'in' if atlas.space else 'taken to be in'} "
        f"{atlas.space or 'MNI152 space'}, and the images in {root} are in: "
        f"{bids.listed(scans, 'space')}. {remedy}."
    )


def _images(scans: list[Scan], asked: bool, settings: Settings, root: Path) -> Choice:
    scans = _of_strategy(scans, settings.extraction.denoise_strategy, root)
    spaces = {scan.entities["space"] for scan in scans if "space" in scan.entities}
    preferred = sorted(spaces, key=lambda space: (space != DEFAULT_SPACE, space))
    atlas, regions = atlas_for_images(settings.regions, preferred)
    scans = _in_space(_of_format(scans, atlas, root), atlas, asked, root)
    modelled = networks_of(regions) if settings.regions.average_networks else regions
    check_size(len({scan.participant for scan in scans}), len(modelled))
    return Choice(bids.one_version(scans, root), atlas, regions)


def _labelled(scans: list[Scan], label: str) -> list[Scan]:
    def key(scan: Scan) -> str:
        return plain_key(scan.entities.get("atlas") or scan.entities["seg"])

    return [scan for scan in scans if key(scan) == plain_key(label)]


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
    scans = _having(scans, "space", DEFAULT_SPACE) or scans
    return Choice(bids.one_version(scans, root), atlas, None)


def choose(root: Path, people: list[str], settings: Settings) -> Choice:
    """Return what the settings select, or refuse them before any run is read."""
    filters = bids.read_filters(settings.selection)
    scans = bids.filtered(bids.index_scans(root, people), filters, root)
    if scans[0].is_image:
        return _images(scans, "space" in filters, settings, root)
    return _tables(scans, settings, root)
