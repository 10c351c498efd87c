"""What every pipeline's module provides: one run's files, and how to read them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from numbers import Real
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Flags, Floats
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.io.files import read_json
from bids_sgimme.io.images import read_parcellated
from bids_sgimme.io.names import Finder, Scan, entities_of, suffix_of
from bids_sgimme.settings.signals import Extraction
from bids_sgimme.signals.atlas import Atlas
from bids_sgimme.tables.timeseries import Table, read_table

LONGEST_TR = 30


@dataclass(frozen=True)
class Datasets:
    """The folders in which a run's files are looked for."""

    root: Path  #: of the scan itself
    preprocessed: Path  #: what the scan's pipeline started from; for images, ``root``
    raw: tuple[Path, ...] = ()

    def sidecars(self, scan: Scan, finder: Finder) -> tuple[Path, ...]:
        """Return a scan's JSON files by BIDS inheritance, the most specific last."""
        return sidecars_of(scan, self.root, finder)

    def raw_sidecars(self, scan: Scan, finder: Finder) -> tuple[Path, ...]:
        """Return those of its acquisition in the raw datasets."""
        found = (finder.inherited(scan, folder, r"bold\.json") for folder in self.raw[::-1])
        return tuple(path for paths in found for path in paths)


def sidecars_of(scan: Scan, root: Path, finder: Finder) -> tuple[Path, ...]:
    """Return a scan's JSON files by BIDS inheritance, the most specific last."""
    suffix = "bold" if scan.is_image else "timeseries"
    return tuple(finder.inherited(scan, root, rf"({suffix}|{suffix_of(scan.path)})\.json"))


def merged(sidecars: Iterable[Path]) -> dict[str, Any]:
    """Merge JSON files. The later one wins."""
    return {key: value for path in sidecars for key, value in read_json(path).items()}


def nested(content: Any, *keys: str) -> Any:
    """Return ``content[keys[0]][keys[1]]...``, or None if there is no such value."""
    for key in keys:
        content = content.get(key) if isinstance(content, dict) else None
    return content


@dataclass(frozen=True, kw_only=True)
class Source(ABC):
    """One run as a pipeline wrote it. A subclass adds a field for each further file."""

    name: ClassVar[str]  #: of the pipeline
    pattern: ClassVar[re.Pattern[str]]  #: found in the names of its scans
    example: ClassVar[str]  #: such a name, for messages
    subfolders: ClassVar[tuple[str, ...]] = ()  #: where in its output folder it may put people

    scan: Scan
    sidecars: tuple[Path, ...]  #: the most specific last
    earlier_sidecars: tuple[Path, ...] = ()  #: of the raw and the preprocessed run, likewise
    confounds: Path | None = None  #: the preprocessing's table, with a row per volume

    @classmethod
    def scans_among(cls, paths: Sequence[Path]) -> list[Scan]:
        """Pick the files that could be its scans."""
        return [Scan(path, entities_of(path)) for path in paths if cls.pattern.search(path.name)]

    @classmethod
    def recognises(cls, scan: Scan, root: Path, finder: Finder) -> bool:
        """Say whether it wrote a scan whose name fits ``pattern``."""
        return True

    @classmethod
    def suitable(cls, scans: list[Scan], settings: Extraction, root: Path) -> list[Scan]:
        """Keep the versions of its scans that these settings can use."""
        return scans

    @classmethod
    @abstractmethod
    def find(cls, scan: Scan, datasets: Datasets, finder: Finder) -> Self:
        """Gather a scan's files. A fault in one of them is raised only when the run is read."""

    @property
    def acquisition(self) -> Scan:
        """The scan with the entities that its raw files have."""
        return self.scan

    def events(self, folders: Sequence[Path], finder: Finder) -> Path | None:
        """Return the run's events from the first of these datasets that has them."""
        found = (finder.inherited(self.acquisition, folder, r"events\.tsv") for folder in folders)
        return next((paths[-1] for paths in found if paths), None)

    def files(self) -> list[Path]:
        """List the scan and every file that goes with it."""
        values = [getattr(self, item.name) for item in fields(self)]
        groups = [value if isinstance(value, tuple) else [value] for value in values]
        return [self.scan.path, *(p for group in groups for p in group if isinstance(p, Path))]

    def metadata(self) -> dict[str, Any]:
        """Merge the scan's own sidecars."""
        return merged(self.sidecars)

    def start_time(self) -> float:
        """Return the seconds after its onset to which slice-timing correction moved a volume."""
        start = merged((*self.earlier_sidecars, *self.sidecars)).get("StartTime")
        return float(start) if isinstance(start, float | int) else 0.0

    def repetition_time_in(self, about: dict[str, Any]) -> Any:
        """Return what one sidecar states as the seconds between volumes, or None."""
        rate = about.get("SamplingFrequency")
        from_rate = round(1 / rate, 9) if isinstance(rate, float | int) and rate > 0 else None
        return about.get("RepetitionTime", from_rate)

    def repetition_time(self, fallback: float | None) -> float:
        """Return the seconds between volumes, from a sidecar if there is one that says.

        A ``fallback`` of NaN lets them stay unknown.
        """
        seconds, origin = fallback, self.scan.path
        for path in (*self.earlier_sidecars, *self.sidecars):
            if (stated := self.repetition_time_in(read_json(path))) is not None:
                seconds, origin = stated, path
        if seconds is None:
            raise DataError(
                f"No sidecar gives the RepetitionTime of {origin}. Add it to the JSON file, or "
                "give --raw-dir or --repetition-time.",
                Reason("the repetition time is not known"),
            )
        if origin == self.scan.path and np.isnan(seconds):
            return np.nan
        if not isinstance(seconds, Real) or not 0 < float(seconds) <= LONGEST_TR:
            raise DataError(
                f"{origin} gives {seconds!r} as RepetitionTime. Give a number of seconds in the "
                "JSON file.",
                Reason("its repetition time is not a number"),
            )
        return float(seconds)


@dataclass(frozen=True, kw_only=True)
class ImageSource(Source):
    """A preprocessed image, whose regions are extracted and denoised here."""

    mask: Path | None = None

    @abstractmethod
    def check(self, settings: Extraction) -> None:
        """Refuse a run that lacks a file which these settings need."""


class Band(NamedTuple):
    """The cutoffs of a temporal filter in Hz; None where it has none."""

    high_pass: float | None = None
    low_pass: float | None = None

    @classmethod
    def of(cls, high_pass: Any, low_pass: Any) -> Self:
        """Take cutoffs from a sidecar, where 0, a negative number or null stands for none."""
        cutoffs = (high_pass, low_pass)
        return cls(
            *(float(hz) if isinstance(hz, float | int) and hz > 0 else None for hz in cutoffs)
        )


@dataclass(frozen=True, kw_only=True)
class Denoised:
    """Another pipeline's series, and what it did to them. Flags and frames go by volume."""

    table: Table
    present: Flags  #: the volumes that the table has a row for
    censored: Flags  #: those whose row is interpolated, fitted away, or follows a join
    confounds: pd.DataFrame  #: displacement and dummy scans; without columns if nothing is known
    motion_file: Path | None  #: where the displacement was read
    start_time: float  #: NaN if an unknown number of first volumes is gone
    repetition_time: float | None = None  #: for want of a sidecar; NaN if it may stay unknown
    coverage: Floats | None = None  #: of each column
    band: Band = field(default_factory=Band)
    #: What was regressed out, before any filter; NaN where only the name is known.
    regressors: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: For the methods text, as far as the pipeline recorded them: ``DummyScans``, ``Despiked``,
    #: ``MotionFilter`` (its kind and cutoffs in Hz), ``CensoredAbove`` (limits by measure), and
    #: ``Scrubbed`` (for nilearn's further censoring).
    processing: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  #: what could not be found out


@dataclass(frozen=True, kw_only=True)
class TimeSeriesSource(Source):
    """Regional time series that a pipeline has already denoised."""

    #: Whether it can censor by itself, so that its series are of use without a record of motion.
    censors: ClassVar[bool] = False

    @abstractmethod
    def read(self) -> Denoised:
        """Read the series, and work out which volumes their rows are."""

    def implied_atlas(self, n_columns: int) -> Atlas | None:
        """Return the atlas that names this many unnamed columns, if the file's name tells it."""
        return None

    def read_series(self) -> tuple[Table, float | None]:
        """Read a table or a parcellated CIFTI file; the latter states its repetition time."""
        path = self.scan.path
        if not self.scan.is_parcellated_cifti:
            return read_table(path), None
        values, names, seconds = read_parcellated(path)
        return Table(path, values, names), seconds
