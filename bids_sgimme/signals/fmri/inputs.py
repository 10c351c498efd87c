"""The files that a run is read from."""

from collections.abc import Sequence
from pathlib import Path

from bids_sgimme.io.names import Finder, Scan
from bids_sgimme.signals.fmri.sources import find_source
from bids_sgimme.signals.fmri.sources.base import Datasets, Source

Inputs = Source


def find_inputs(
    scan: Scan, root: Path, preprocessed: Path, raw: Sequence[Path], finder: Finder
) -> Source:
    """Gather a scan's files from its own dataset, the preprocessed one, and raw datasets."""
    return find_source(scan, Datasets(root, preprocessed, tuple(raw)), finder)


def find_events(scan: Scan, folders: Sequence[Path], finder: Finder) -> Path | None:
    """Return a run's events from the first dataset that has them."""
    found = (finder.inherited(scan, folder, r"events\.tsv") for folder in folders)
    return next((paths[-1] for paths in found if paths), None)
