"""XCP-D from 0.5 onward, in its BIDS and its multiverse layout."""

import re
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Flags, Floats
from bids_sgimme.core.errors import DataError, MissingInputError, SgimmeError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.io.files import read_json, read_text, require_file
from bids_sgimme.io.names import SOURCE_ENTITIES, Finder, Scan, entities_of
from bids_sgimme.signals.fmri.confounds import DISPLACEMENT, check_length, read_confounds
from bids_sgimme.signals.fmri.sources.base import (
    Band,
    Datasets,
    Denoised,
    merged,
    nested,
    sidecars_of,
)
from bids_sgimme.signals.fmri.sources.generic import GenericTimeSeries

_OUTLIERS, _MOTION = r"outliers\.tsv", r"motion\.tsv"
_DENOISED = r"desc-(denoised|interpolated)_bold(\.dtseries)?\.json"
_COVERAGE = r"coverage\.tsv|stat-coverage_bold\.tsv"


def _unhashed(name: Any) -> str:
    """Take off the hash of the configuration, which the multiverse layout adds to each column."""
    return re.sub(r"_hash-[^_]+$", "", str(name))


def _read(path: Path) -> pd.DataFrame:
    return read_confounds(path).rename(columns=_unhashed)


def _displacement(path: Path) -> pd.Series:
    """Return the column that XCP-D censored by: the filtered one, if there is one."""
    table = _read(path)
    for name in (f"{DISPLACEMENT}_filtered", DISPLACEMENT):
        if name in table:
            return table[name]
    raise DataError(
        f"{path} has no column {DISPLACEMENT}. Give it as XCP-D wrote it.",
        Reason("a table of XCP-D lacks a column"),
    )


def _joined_runs(scan: Scan, finder: Finder) -> tuple[Path, ...]:
    """Find the motion of each run that a concatenation joins, in the order of the runs."""
    keys = [key for key in SOURCE_ENTITIES if key not in ("run", "dir") or key in scan.entities]
    for ending in (_OUTLIERS, _MOTION):
        files = finder.files(scan.path.parent, ending)
        if found := [p for p in files if scan.shares(p, [*keys, "hash"]) and not scan.shares(p)]:
            return tuple(sorted(found, key=lambda p: entities_of(p).get("run", "").zfill(9)))
    return ()


def _band(about: dict[str, Any]) -> Band:
    """Read the filter. One with a single cutoff says only by its title which that is."""
    filters, cutoffs = about.get("SoftwareFilters"), {}
    for title in filters if isinstance(filters, dict) else ():
        for side in ("High-pass", "Low-pass"):
            key = "cutoff (Hz)" if title.startswith(side) else f"{side} cutoff (Hz)"
            if hz := nested(filters, title, key):
                cutoffs[side] = hz
    return Band.of(cutoffs.get("High-pass"), cutoffs.get("Low-pass"))


def _motion_filter(about: dict[str, Any]) -> tuple[str, list[float]] | None:
    """Read the kind and the cutoffs of the filter from the sidecar of the motion table."""
    filters = nested(about, f"{DISPLACEMENT}_filtered", "SoftwareFilters")
    for title in filters if isinstance(filters, dict) else ():
        if cutoffs := nested(filters, title, "cutoff"):
            return "notch" if "notch" in title else "low-pass", np.ravel(cutoffs).tolist()
    return None


def _configurations(scan: Scan, root: Path) -> tuple[Path, ...]:
    """List the settings that XCP-D saved each time that it processed this person."""
    return tuple(sorted((root / scan.participant).glob("log/*/xcp_d.toml")))


@dataclass(frozen=True, kw_only=True)
class Xcpd(GenericTimeSeries):
    """The series of one atlas, as a table or as parcellated CIFTI."""

    name = "XCP-D"
    example = "*_atlas-*_stat-mean_timeseries.tsv"
    subfolders = ("xcp_d",)
    censors = True

    outliers: Path | None = None
    motion: Path | None = None
    coverage: Path | None = None
    design: Path | None = None
    joined_runs: tuple[Path, ...] = ()  #: for each, a table with a row per volume
    outliers_sidecar: Path | None = None
    motion_sidecar: Path | None = None
    configurations: tuple[Path, ...] = ()

    @classmethod
    def recognises(cls, scan: Scan, root: Path, finder: Finder) -> bool:
        """Know it by its tables of motion, or by a sidecar whose sampling frequency is "TR"."""
        beside = finder.companion(scan, scan.path.parent, f"{_OUTLIERS}|{_MOTION}")
        if beside or _joined_runs(scan, finder):
            return True
        try:
            return merged(sidecars_of(scan, root, finder)).get("SamplingFrequency") == "TR"
        except SgimmeError:  # raised again when the run is read
            return False

    @classmethod
    def find(cls, scan: Scan, datasets: Datasets, finder: Finder) -> Self:
        """Gather its own tables too, and the image's sidecar, which describes the filter."""

        def beside(ending: str, *keys: str) -> Path | None:
            return finder.companion(scan, scan.path.parent, ending, "hash", *keys)

        source, image = super().find(scan, datasets, finder), beside(_DENOISED)
        return replace(
            source,
            sidecars=(image, *source.sidecars) if image else source.sidecars,
            outliers=beside(_OUTLIERS),
            motion=beside(_MOTION),
            coverage=beside(_COVERAGE, "space", "atlas", "seg"),
            design=beside(r"design\.tsv"),
            joined_runs=_joined_runs(scan, finder),
            outliers_sidecar=beside(r"outliers\.json"),
            motion_sidecar=beside(r"motion\.json"),
            configurations=_configurations(scan, datasets.root),
        )

    def _settings(self) -> dict[str, Any]:
        """Return the settings on which all the calls that could have written this run agree."""
        calls, own_hash = [], self.scan.entities.get("hash", "").split("+")[-1]
        for path in self.configurations:
            try:
                saved = tomllib.loads(read_text(path))
            except tomllib.TOMLDecodeError as error:
                raise DataError(
                    f"{path} cannot be read ({error}). Copy it again.",
                    Reason("a file of XCP-D cannot be read"),
                ) from None
            if not own_hash or nested(saved, "execution", "parameters_hash") == own_hash:
                calls.append(saved.get("workflow", {}))
        first = calls[0] if calls else {}
        return {k: value for k, value in first.items() if all(c.get(k) == value for c in calls)}

    def _processing(self, settings: dict[str, Any], dropped: int | None) -> dict[str, Any]:
        outliers, motion = (
            read_json(path) if path else {} for path in (self.outliers_sidecar, self.motion_sidecar)
        )
        limit = nested(outliers, DISPLACEMENT, "Threshold") or settings.get("fd_thresh")
        return {
            "DummyScans": dropped,
            "Despiked": settings.get("despike") is True,
            "MotionFilter": _motion_filter(motion),
            "CensoredAbove": {DISPLACEMENT: limit} if isinstance(limit, float) and limit else {},
        }

    def _outliers(self, rows: int) -> Flags:
        """Mark its censored volumes. The number of rows tells whether they were deleted."""
        if not (self.outliers or self.motion):
            raise MissingInputError(
                f"{self.scan.path} has no {self.scan.source}_outliers.tsv or _motion.tsv beside "
                "it, which tell the volumes that XCP-D censored. Copy them too.",
                Reason("which volumes were censored is unknown"),
            )
        if self.outliers is None:
            return np.zeros(rows, bool)
        outliers = _displacement(self.outliers).to_numpy() > 0
        if rows not in (len(outliers), (~outliers).sum()):
            raise DataError(
                f"{self.scan.path} has {rows} rows, but {self.outliers.name} lists "
                f"{len(outliers)} volumes, {outliers.sum()} of them censored. Give the files of "
                "one run of XCP-D.",
                Reason("its series and its censoring differ in length"),
            )
        return outliers

    def _joins(self, about: dict[str, Any], length: int) -> Flags:
        """Mark the first volume of each later run of a concatenation: no pair may span a join."""
        sources = [Path(str(source)).name for source in about.get("Sources") or []]
        joins = np.zeros(length, bool)
        if sum(bool(self.pattern.search(name)) for name in sources) < 2 and not self.joined_runs:
            return joins
        lengths = [len(read_confounds(path)) for path in self.joined_runs]
        # Runs in several directions are not joined in an order that their names would tell.
        directions = any("_dir-" in path.name for path in self.joined_runs)
        if sum(lengths) != length or (directions and len(set(lengths)) > 1):
            raise DataError(
                f"{self.scan.path} joins several runs, and where they meet cannot be told. Give "
                "each run's own time series, as XCP-D writes them with --combine-runs n.",
                Reason("it joins several runs"),
            )
        joins[np.cumsum(lengths)[:-1]] = True
        return joins

    def _coverage(self, names: list[str] | None) -> Floats | None:
        """Read the table with a row for each region (from NIfTI), or a column (from CIFTI)."""
        if names is None or self.coverage is None:
            return None
        try:
            table = pd.read_csv(
                require_file(self.coverage), sep="\t", dtype=str, keep_default_na=False
            )
            table = table.rename(columns=_unhashed)
            shares = table.set_index("Node")["coverage"] if "Node" in table else table.iloc[0]
            shares = shares.rename(index=_unhashed).replace(["n/a", ""], "nan")
            return shares.reindex(names).to_numpy(float)
        except SgimmeError:
            raise
        except (ValueError, LookupError):
            raise DataError(
                f"{self.coverage} does not give each region's coverage. Give it as XCP-D wrote it.",
                Reason("the regions' coverage is unknown"),
            ) from None

    def _regressors(self, length: int) -> pd.DataFrame:
        """Return its design, and the linear trend that it removes along with any design."""
        if self.design is None:
            return pd.DataFrame(index=range(length))
        design = _read(self.design).fillna(0)
        if len(design) != length:  # then only their number is of use
            design = pd.DataFrame(np.nan, range(length), design.columns)
        return design.assign(linear_trend=np.arange(length, dtype=float))

    def read(self) -> Denoised:
        """Read the series. fMRIPrep's confounds or its own settings tell its dummy scans."""
        about, (series, seconds) = self.metadata(), self.read_series()
        series = replace(series, names=series.names and list(map(_unhashed, series.names)))
        outliers = self._outliers(len(series.values))
        length = len(outliers)
        present = ~outliers if len(series.values) < length else np.ones(length, bool)
        settings = self._settings()
        stated = settings.get("dummy_scans")  # which may also be "auto"
        known = bool(self.confounds) or isinstance(stated, int)
        if self.confounds:
            confounds = read_confounds(self.confounds)
            check_length(confounds, self.confounds, max(length, len(confounds)))
        else:
            confounds = pd.DataFrame(
                index=range(length + (stated if isinstance(stated, int) else 0))
            )
        dropped = len(confounds) - length
        timed = self.confounds or (known and about.keys() & {"StartTime", "SliceTimingCorrected"})
        if self.motion:
            own = _displacement(self.motion).fillna(0)
            check_length(own.to_frame(), self.motion, length)
            confounds = confounds.filter(like="non_steady_state")
            confounds = confounds.assign(**{DISPLACEMENT: np.r_[np.full(dropped, np.nan), own]})
        return Denoised(
            table=series,
            present=np.pad(present, (dropped, 0)),
            censored=np.pad(outliers | self._joins(about, length), (dropped, 0)),
            confounds=confounds,
            motion_file=self.motion or self.confounds,
            start_time=self.start_time() if timed else np.nan,
            repetition_time=seconds,
            coverage=self._coverage(series.names),
            band=_band(about),
            regressors=self._regressors(length).reindex(range(-dropped, length), fill_value=0.0),
            processing=self._processing(settings, dropped if known else None),
        )
