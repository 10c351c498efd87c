"""Time series with BIDS names from any other program, with fMRIPrep's confounds for motion."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Flags
from bids_sgimme.core.errors import DataError
from bids_sgimme.io.names import Finder, Scan
from bids_sgimme.signals.fmri.confounds import check_length, read_confounds
from bids_sgimme.signals.fmri.sources.base import Datasets, Denoised, TimeSeriesSource
from bids_sgimme.signals.fmri.sources.fmriprep import earlier_sidecars, find_confounds

#: What outputs call the regions of a parcellated CIFTI file whose name gives no atlas.
UNNAMED_ATLAS = "Parcels"


def _content(scan: Scan) -> tuple[Any, ...]:
    """Identify a file's series, whatever their format. Only CIFTI names always give a density."""
    return scan.path.parent, frozenset(item for item in scan.entities.items() if item[0] != "den")


@dataclass(frozen=True, kw_only=True)
class GenericTimeSeries(TimeSeriesSource):
    """A table or a parcellated CIFTI file with a row for every volume but the dummy scans."""

    name = "another program"
    pattern = re.compile(r"_(atlas|seg)-.*_timeseries\.tsv$|\.ptseries\.nii$")
    example = "*_atlas-*_timeseries.tsv or *.ptseries.nii"

    @classmethod
    def scans_among(cls, paths: Sequence[Path]) -> list[Scan]:
        """Pick tables, and the parcellated CIFTI files that no table repeats."""
        scans = super().scans_among(paths)
        tables = {_content(scan) for scan in scans if not scan.is_parcellated_cifti}
        return [
            scan if scan.atlas else Scan(scan.path, scan.entities | {"atlas": UNNAMED_ATLAS})
            for scan in scans
            if not (scan.is_parcellated_cifti and _content(scan) in tables)
        ]

    @classmethod
    def find(cls, scan: Scan, datasets: Datasets, finder: Finder) -> Self:
        """Gather the sidecars, and fMRIPrep's confounds."""
        return cls(
            scan=scan,
            sidecars=datasets.sidecars(scan, finder),
            earlier_sidecars=earlier_sidecars(scan, datasets, finder),
            confounds=find_confounds(scan, datasets, finder),
        )

    def dummy_scans(self, about: dict[str, Any]) -> Any:
        """Return what the sidecars state as the number of first volumes that were deleted."""
        return about.get("DummyScans")

    def volumes_present(self, about: dict[str, Any], rows: int, table: pd.DataFrame) -> Flags:
        """Mark the volumes that the rows are. ``table`` holds the confounds, if there are any."""
        dropped = self.dummy_scans(about) or 0
        if not isinstance(dropped, int) or not 0 <= dropped <= 100 * rows:
            raise DataError(
                f"The sidecar of {self.scan.path} gives {dropped!r} as the number of dummy scans. "
                "Give it as the pipeline wrote it."
            )
        if self.confounds and len(table) == rows:  # they went before the confounds were computed
            dropped = 0
        elif self.confounds:
            check_length(table, self.confounds, rows + dropped)
        return np.arange(dropped + rows) >= dropped

    def regressor_names(self, about: dict[str, Any], table: pd.DataFrame) -> list[str]:
        """Name what was regressed out."""
        names = about.get("ConfoundRegressors")
        return list(dict.fromkeys(map(str, names))) if isinstance(names, list) else []

    def read(self) -> Denoised:
        """Read the series, and line them up with the confounds."""
        about, (series, seconds) = self.metadata(), self.read_series()
        table = read_confounds(self.confounds) if self.confounds else pd.DataFrame()
        present = self.volumes_present(about, len(series.values), table)
        table = table.reindex(range(len(present)))
        return Denoised(
            table=series,
            present=present,
            censored=~present,
            confounds=table,
            motion_file=self.confounds,
            start_time=self.start_time(),
            repetition_time=seconds,
            regressors=table.reindex(columns=self.regressor_names(about, table)).bfill(),
            processing={"DummyScans": self.dummy_scans(about)},
        )
