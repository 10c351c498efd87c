"""The pipelines whose derivatives are read: a module for each, and a line in ``SOURCES``."""

import re
from pathlib import Path

from bids_sgimme.core.errors import NoMatchError, UsageError
from bids_sgimme.io import bids
from bids_sgimme.io.files import read_json, require_folder
from bids_sgimme.io.names import Finder, Scan, entities_of
from bids_sgimme.settings.signals import Selection
from bids_sgimme.signals.atlas.model import plain_key
from bids_sgimme.signals.fmri.sources import (
    cpac,
    fmriprep,
    generic,
    giga_connectome,
    halfpipe,
    xcpd,
)
from bids_sgimme.signals.fmri.sources.base import Datasets, ImageSource, Source, nested

#: The first that recognises a file reads it. C-PAC is ahead of fMRIPrep, because it gives its
#: denoised images the names of fMRIPrep's preprocessed ones.
SOURCES: tuple[type[Source], ...] = (
    cpac.Cpac,
    fmriprep.Fmriprep,
    xcpd.Xcpd,
    giga_connectome.GigaConnectome,
    halfpipe.Halfpipe,
    generic.GenericTimeSeries,
)


def dataset_root(folder: Path) -> Path:
    """Return the folder that holds the people. Some pipelines write them further down."""
    if any(require_folder(folder).glob("sub-*")):
        return folder
    for pattern in (pattern for source in SOURCES for pattern in source.subfolders):
        found = sorted(path for path in folder.glob(pattern) if any(path.glob("sub-*")))
        if len(found) > 1:
            raise UsageError(
                f"{folder} holds several outputs: {', '.join(path.name for path in found)}. Give "
                f"one of them, such as {found[0]}."
            )
        if found:
            return found[0]
    return folder


def find_scans(root: Path, people: list[str]) -> list[Scan]:
    """List these people's images, or their time series: whichever the first source finds."""
    paths = bids.functional_files(root, people)
    scans = [scan for source in SOURCES for scan in source.scans_among(paths)]
    if not scans:
        expected = "; ".join(f"{source.example} ({source.name})" for source in SOURCES)
        raise NoMatchError(
            f"{root} has no preprocessed images or time series for "
            f"{people[0] if len(people) == 1 else 'anyone'}. Give a derivatives folder, not raw "
            "data. fMRIPrep writes no such images with --level minimal; rerun it with --level "
            f"full. These are read: {expected}."
        )
    alike = {scan.path: scan for scan in scans if scan.is_image == scans[0].is_image}
    return [alike[path] for path in sorted(alike)]


def scan_of(path: Path) -> Scan:
    """Return one file as ``find_scans`` would list it, whatever its name."""
    scans = (scan for source in SOURCES for scan in source.scans_among([path]))
    return next(scans, Scan(path, entities_of(path)))


def source_of(scan: Scan, root: Path, finder: Finder) -> type[Source]:
    """Return the pipeline that wrote a scan; for a name that none writes, the last of its kind."""
    alike = [source for source in SOURCES if issubclass(source, ImageSource) == scan.is_image]
    named = (source for source in alike if source.pattern.search(scan.path.name))
    return next((source for source in named if source.recognises(scan, root, finder)), alike[-1])


def preprocessed_root(scan: Scan, root: Path, selection: Selection) -> Path:
    """Return the dataset that has the confounds of the scans in ``root``."""
    if scan.is_image:
        return root
    given = selection.fmriprep_dir
    return dataset_root(given).absolute() if given else root.parent / "fmriprep"


def find_source(scan: Scan, datasets: Datasets, finder: Finder) -> Source:
    """Gather the files that a scan is read from."""
    return source_of(scan, datasets.root, finder).find(scan, datasets, finder)


def program_of(source: Source, root: Path) -> str:
    """Return the pipeline's name and version, if the dataset's description confirms them."""
    path = root / "dataset_description.json"
    about = read_json(path) if path.is_file() else {}
    listed = about.get("GeneratedBy") or [about.get("PipelineDescription")]
    first = listed[0] if isinstance(listed, list) else listed
    names = {plain_key(name): name for name in (source.name, "NiBabies")}
    name, version = names.get(plain_key(str(nested(first, "Name")))), str(nested(first, "Version"))
    return f"{name} {version}" if name and re.fullmatch(r"v?\d[\w.+-]*", version) else ""
