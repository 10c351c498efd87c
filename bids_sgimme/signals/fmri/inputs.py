"""The files that a run is read from, and what its sidecars say."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from numbers import Real
from pathlib import Path
from typing import Any

from bids_sgimme.errors import DataError
from bids_sgimme.io.files import read_json
from bids_sgimme.io.names import SOURCE_ENTITIES, Finder, Scan, entities_of, suffix_of

_CONFOUNDS = r"desc-confounds_(timeseries|regressors)\.tsv|bold_confounds\.tsv"
_MASK = r"(desc-brain_mask|brainmask)\.nii(\.gz)?"
_OUTLIERS, _MOTION = r"outliers\.tsv", r"motion\.tsv"
LONGEST_TR = 30


@dataclass(frozen=True)
class Inputs:
    """A scan and the files that go with it."""

    scan: Scan
    sidecars: tuple[Path, ...]  #: the most specific last
    raw_sidecars: tuple[Path, ...]
    confounds: Path | None
    mask: Path | None = None
    outliers: Path | None = None  #: this and the rest are XCP-D's
    motion: Path | None = None
    coverage: Path | None = None
    parts: tuple[Path, ...] = ()  #: a table with a row per volume for each run that it joins

    def files(self) -> list[Path]:
        """List them all."""
        values = [getattr(self, item.name) for item in fields(self)[1:]]
        groups = [value if isinstance(value, tuple) else [value] for value in values]
        return [self.scan.path, *(path for group in groups for path in group if path)]

    def metadata(self) -> dict[str, Any]:
        """Merge the sidecars."""
        return {key: value for path in self.sidecars for key, value in read_json(path).items()}

    def _stated_time(self) -> tuple[Any, Path] | None:
        for path in (*self.sidecars[::-1], *self.raw_sidecars[::-1]):
            about = read_json(path)
            if "RepetitionTime" in about:
                return about["RepetitionTime"], path
            # Under this key XCP-D writes "TR", and HALFpipe (with 'feature') writes seconds.
            rate = about.get("SamplingFrequency")
            if isinstance(rate, float | int) and rate > 0 and "feature" not in self.scan.entities:
                return round(1 / rate, 9), path
        return None

    def repetition_time(self, fallback: float | None) -> float:
        """Return the seconds between volumes, from a sidecar if there is one that says."""
        seconds, origin = self._stated_time() or (fallback, self.scan.path)
        if seconds is None:
            raise DataError(
                f"No sidecar gives the RepetitionTime of {origin}. Add it to the JSON file, or "
                "give --raw-dir or --repetition-time."
            )
        if not isinstance(seconds, Real) or not 0 < float(seconds) <= LONGEST_TR:
            raise DataError(
                f"{origin} gives {seconds!r} as RepetitionTime. Give a number of seconds in the "
                "JSON file."
            )
        return float(seconds)


def _mask(scan: Scan, finder: Finder) -> Path | None:
    folder = scan.path.parent
    if scan.is_cifti:
        return None
    own = finder.companion(scan, folder, _MASK, "space", "cohort")
    if own is None and scan.is_aroma:  # fMRIPrep writes none in ICA-AROMA's space unless asked
        masks = [path for path in finder.files(folder, _MASK) if scan.shares(path)]
        return next((path for path in masks if "space-MNI152" in path.name), None)
    return own


def _parts(scan: Scan, finder: Finder) -> tuple[Path, ...]:
    """Find the motion of each run that a concatenation joins, in the order of the runs."""
    keys = [key for key in SOURCE_ENTITIES if key not in ("run", "dir") or key in scan.entities]
    for ending in (_OUTLIERS, _MOTION):
        files = finder.files(scan.path.parent, ending)
        if found := [path for path in files if scan.shares(path, keys) and not scan.shares(path)]:
            return tuple(sorted(found, key=lambda p: entities_of(p).get("run", "").zfill(9)))
    return ()


def find_inputs(
    scan: Scan, root: Path, fmriprep: Path, raw: Sequence[Path], finder: Finder
) -> Inputs:
    """Gather a scan's files from its own dataset, from fMRIPrep's, and from raw datasets."""
    folder, suffix = scan.path.parent, "bold" if scan.is_image else "timeseries"
    sidecars = finder.inherited(scan, root, rf"({suffix}|{suffix_of(scan.path)})\.json")
    above = tuple(p for other in raw[::-1] for p in finder.inherited(scan, other, r"bold\.json"))
    confounds = finder.companion(scan, fmriprep / scan.folder, _CONFOUNDS)
    if scan.is_image:
        if scan.is_aroma and (plain := finder.companion(scan, folder, r"desc-preproc_bold\.json")):
            sidecars.insert(0, plain)
        return Inputs(scan, tuple(sidecars), above, confounds, _mask(scan, finder))
    if denoised := finder.companion(scan, folder, r"desc-denoised_bold(\.dtseries)?\.json"):
        sidecars.insert(0, denoised)
    coverage = r"coverage\.tsv|stat-coverage_bold\.tsv"
    return Inputs(
        *(scan, tuple(sidecars), above, confounds, None),
        outliers=finder.companion(scan, folder, _OUTLIERS),
        motion=finder.companion(scan, folder, _MOTION),
        coverage=finder.companion(scan, folder, coverage, "space", "atlas", "seg"),
        parts=_parts(scan, finder),
    )


def find_events(scan: Scan, folders: Sequence[Path], finder: Finder) -> Path | None:
    """Return a run's events from the first dataset that has them."""
    found = (finder.inherited(scan, folder, r"events\.tsv") for folder in folders)
    return next((paths[-1] for paths in found if paths), None)
