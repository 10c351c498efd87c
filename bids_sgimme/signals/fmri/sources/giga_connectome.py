"""giga_connectome, whose names and tables leave out much that fMRIPrep's folder still tells."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Flags
from bids_sgimme.core.errors import DataError, MissingInputError, SgimmeError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.io.names import SOURCE_ENTITIES, Finder, Scan, entities_of
from bids_sgimme.signals.atlas import Atlas
from bids_sgimme.signals.atlas.named import templateflow_names
from bids_sgimme.signals.fmri.confounds import DISPLACEMENT, flagged, read_confounds
from bids_sgimme.signals.fmri.denoise import with_short_stretches
from bids_sgimme.signals.fmri.sources.base import Datasets, Denoised, merged, sidecars_of
from bids_sgimme.signals.fmri.sources.fmriprep import CONFOUNDS
from bids_sgimme.signals.fmri.sources.generic import GenericTimeSeries

_SCRUBBED = "NumberOfVolumesDiscardedByMotionScrubbing"
_NON_STEADY = "NumberOfVolumesDiscardedByNonsteadyStatesDetector"
#: Of an acquisition's entities, version 0.6 keeps only these.
_KEPT = ("sub", "ses", "task", "run")
#: The atlases that it takes from TemplateFlow and whose tables name every region.
_ATLAS = re.compile(r"(Schaefer2018|DiFuMo)(\d+[A-Za-z0-9]+)")


def _with_entities_of(path: Path, scan: Scan) -> Scan:
    lost = {key: value for key, value in entities_of(path).items() if key in SOURCE_ENTITIES}
    return Scan(scan.path, lost | scan.entities)


def _acquisitions(scan: Scan, datasets: Datasets, finder: Finder) -> list[Path]:
    """List a file of each acquisition that would get this name: its confounds, or its raw image."""
    keys = [key for key in SOURCE_ENTITIES if key in _KEPT or key in scan.entities]
    places = [(datasets.preprocessed, CONFOUNDS)]
    places += [(folder, r"bold\.nii(\.gz)?") for folder in datasets.raw]
    for folder, ending in places:
        found = [p for p in finder.files(folder / scan.folder, ending) if scan.shares(p, keys)]
        if found:
            return list({_with_entities_of(path, scan).source: path for path in found}.values())
    return []


def _has_mean_displacement(confounds: Path, sidecars: tuple[Path, ...]) -> bool:
    """Say whether these confounds are the ones that the sidecar's mean was computed from."""
    try:
        stated = float(merged(sidecars)["MeanFramewiseDisplacement"])
        return confounds.suffix == ".tsv" and bool(
            np.isclose(read_confounds(confounds)[DISPLACEMENT].mean(), stated, rtol=1e-6, atol=0)
        )
    except (SgimmeError, KeyError, TypeError, ValueError):
        return False


@dataclass(frozen=True, kw_only=True)
class GigaConnectome(GenericTimeSeries):
    """The series of one atlas and one denoising strategy."""

    name = "giga_connectome"
    example = "*_seg-*_desc-denoise*_timeseries.tsv"

    #: Acquisitions that differ only in entities which it drops overwrite each other's series.
    candidates: tuple[Scan, ...] = ()

    @classmethod
    def recognises(cls, scan: Scan, root: Path, finder: Finder) -> bool:
        """Know it by its label or, up to version 0.5, by its sidecar."""
        if re.match("denoise[A-Z0-9]", scan.entities.get("desc", "")):
            return True
        try:
            return _SCRUBBED in merged(sidecars_of(scan, root, finder))
        except SgimmeError:  # raised again when the run is read
            return False

    @classmethod
    def find(cls, scan: Scan, datasets: Datasets, finder: Finder) -> Self:
        """Find the acquisition that the series were made from, and then its files."""
        found, sidecars = _acquisitions(scan, datasets, finder), datasets.sidecars(scan, finder)
        if len(found) > 1:
            found = [path for path in found if _has_mean_displacement(path, sidecars)] or found
        candidates = tuple(_with_entities_of(path, scan) for path in found)
        source = super().find(candidates[0] if len(found) == 1 else scan, datasets, finder)
        return replace(source, scan=scan, candidates=candidates)

    @property
    def acquisition(self) -> Scan:
        """The scan with the entities that were dropped from its name."""
        return self.candidates[0] if len(self.candidates) == 1 else self.scan

    def implied_atlas(self, n_columns: int) -> Atlas | None:
        """Return the atlas in the file's name. Columns that lost a region stay unnamed."""
        named = _ATLAS.fullmatch(self.scan.atlas)
        atlas = templateflow_names(named[1], named[2]) if named else None
        return atlas if atlas and len(atlas.regions) == n_columns else None

    def _displacement_limit(self) -> float | None:
        """Read the limit in mm from the name of a strategy, such as ``scrubbing.5``."""
        named = re.search(r"crubbing\.?(\d)", self.scan.entities.get("desc", ""))
        return int(named[1]) / 10 if named else None

    def dummy_scans(self, about: dict[str, Any]) -> Any:
        """Return the number of volumes that fMRIPrep marked as not steady."""
        return about.get(_NON_STEADY)

    def volumes_present(self, about: dict[str, Any], rows: int, table: pd.DataFrame) -> Flags:
        """Find again the volumes that scrubbing deleted, which the sidecar only counts.

        The scrubbing is nilearn's, whose limit on DVARS changed from 3 to 1.5. Stricter limits
        only add volumes, so a set of the right size is the set.
        """
        if not about.get(_SCRUBBED):
            return super().volumes_present(about, rows, table)
        if self.confounds is None:
            raise MissingInputError(
                f"{self.scan.path}: {about[_SCRUBBED]} volumes were deleted, and only fMRIPrep's "
                "confounds tell which. Give --fmriprep-dir.",
                Reason("which volumes were deleted is unknown"),
            )
        limit = self._displacement_limit()
        if limit and DISPLACEMENT in table and "std_dvars" in table:
            for most in (np.inf, 3, 1.5):
                outliers = (table[DISPLACEMENT] > limit) | (table["std_dvars"] > most)
                gone = with_short_stretches(outliers.to_numpy())
                gone |= flagged(table, "non_steady_state")
                if (~gone).sum() == rows:
                    return ~gone
        raise DataError(
            f"{self.scan.path}: volumes were deleted, and {self.confounds} does not tell which. "
            "Use giga_connectome's strategies simple, scrubbing.5 or scrubbing.2, or give "
            "fMRIPrep's folder as BIDS_DIR.",
            Reason("which volumes were deleted is unknown"),
        )

    def read(self) -> Denoised:
        """Refuse series that could come from several acquisitions."""
        if len(self.candidates) > 1:
            raise DataError(
                f"{self.scan.path} could be of {' or '.join(s.source for s in self.candidates)}: "
                "giga_connectome gives them one name, so each overwrites the other. Give "
                "fMRIPrep's folder as BIDS_DIR, or put the missing entities back in the names.",
                Reason("the file could be of several runs"),
            )
        series, limit = super().read(), self._displacement_limit()
        scrubbing = {"CensoredAbove": {DISPLACEMENT: limit}, "Scrubbed": True} if limit else {}
        return replace(series, processing=series.processing | scrubbing)
