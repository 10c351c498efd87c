"""HALFpipe's atlas-based time series: no header, and the settings in the sidecar."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.io.names import Finder, Scan
from bids_sgimme.signals.fmri.confounds import flagged
from bids_sgimme.signals.fmri.sources.base import Band, Denoised, nested
from bids_sgimme.signals.fmri.sources.generic import GenericTimeSeries

#: A Gaussian whose sigma is half of ``w`` seconds passes half the power at this / ``w`` Hz.
_HALF_POWER = math.sqrt(math.log(2)) / math.pi


def _band(about: dict[str, Any]) -> Band:
    """Read either filter: one has cutoffs in Hz, and the Gaussian one widths in seconds."""
    low, high, slow, fast = (
        nested(about, "Setting", "BandpassFilter", key)
        for key in ("Low", "High", "HighPassWidth", "LowPassWidth")
    )
    slow, fast = Band.of(slow, fast)
    return Band.of(1 / slow if slow else low, _HALF_POWER / fast if fast else high)


@dataclass(frozen=True, kw_only=True)
class Halfpipe(GenericTimeSeries):
    """The series of one feature."""

    name = "HALFpipe"
    example = "*_feature-*_atlas-*_timeseries.tsv"
    subfolders = ("halfpipe", "derivatives/halfpipe")

    @classmethod
    def recognises(cls, scan: Scan, root: Path, finder: Finder) -> bool:
        """Know it by an entity that only it uses."""
        return "feature" in scan.entities

    def repetition_time_in(self, about: dict[str, Any]) -> Any:
        """Pass over ``SamplingFrequency``, under which some versions write seconds."""
        return about.get("RepetitionTime")

    def regressor_names(self, about: dict[str, Any], table: pd.DataFrame) -> list[str]:
        """Take the list of later versions, or else match the setting's patterns."""
        patterns = list(map(str, nested(about, "Setting", "ConfoundsRemoval") or ()))
        return super().regressor_names(about, table) or [
            name for name in table if any(re.fullmatch(pattern, name) for pattern in patterns)
        ]

    def read(self) -> Denoised:
        """Also censor the volumes that had a regressor each, which leaves only the mean there."""
        series, about = super().read(), self.metadata()
        stated = about.get("Coverage")
        fits = isinstance(stated, list) and len(stated) == series.table.values.shape[1]
        return replace(
            series,
            censored=series.censored | flagged(series.regressors, "motion_outlier"),
            coverage=np.array(stated, dtype=float) if fits else None,
            band=_band(about),
        )
