"""One fMRI run, from an image or from ready-made series, as regions over time."""

from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.compiled import Floats
from bids_sgimme.errors import DataError, MissingInputError
from bids_sgimme.io.bids import Scan
from bids_sgimme.io.files import read_json
from bids_sgimme.io.timeseries import read_table
from bids_sgimme.settings.signals import Extraction
from bids_sgimme.signals.atlas import Atlas, select_regions
from bids_sgimme.signals.columns import column_regions
from bids_sgimme.signals.denoise import (
    MIN_DEGREES_OF_FREEDOM,
    Motion,
    denoise,
    read_confounds,
    read_motion,
)
from bids_sgimme.signals.images import region_means


@dataclass(frozen=True)
class Signals:
    """A run's regions over time, NaN where censored or not covered."""

    series: pd.DataFrame
    coverage: Floats
    motion: Motion
    repetition_time: float
    regressors: list[str] = field(default_factory=list)
    unusable: str | None = None  #: why the run cannot be used


def mask_of(scan: Scan) -> Path:
    """Return where fMRIPrep puts an image's brain mask."""
    name = scan.path.name.replace("_desc-preproc_bold.", "_desc-brain_mask.")
    mask = scan.path.with_name(name.removesuffix(".gz"))
    return mask if mask.exists() else mask.with_name(mask.name + ".gz")


def _metadata(scan: Scan) -> tuple[dict[str, Any], float]:
    """Return the sidecar and the repetition time. Image headers are too often wrong to ask."""
    metadata = read_json(scan.sidecar)
    seconds = metadata.get("RepetitionTime")
    if not isinstance(seconds, Real) or not 0 < float(seconds) <= 30:
        raise DataError(
            f"{scan.sidecar} gives {seconds!r} as RepetitionTime. Give it there, in seconds."
        )
    return metadata, float(seconds)


def from_image(
    scan: Scan, confounds: Path | None, atlas: Atlas, regions: pd.DataFrame, settings: Extraction
) -> Signals:
    """Extract and denoise a preprocessed image."""
    if confounds is None:
        raise MissingInputError(
            f"{scan.path} has no {scan.source}_desc-confounds_timeseries.tsv beside it. Copy it "
            "from fMRIPrep's output."
        )
    _, seconds = _metadata(scan)
    series, coverage = region_means(scan.path, mask_of(scan), atlas, regions, settings.radius)
    series[:, coverage < settings.min_coverage] = np.nan
    motion = read_motion(confounds, len(series), settings)
    regressors = read_confounds(scan.path, confounds, settings.denoise_strategy)
    kept, censored, unusable = int((~motion.censored).sum()), motion.censored, None
    if kept - regressors.shape[1] - 1 < MIN_DEGREES_OF_FREEDOM:
        censored = np.ones(len(series), bool)
        unusable = (
            f"{kept} of {len(series)} volumes are left after censoring, too few to remove "
            f"{regressors.shape[1]} confounds and keep {MIN_DEGREES_OF_FREEDOM} degrees of freedom."
        )
    cleaned = pd.DataFrame(denoise(series, regressors, censored), columns=regions["name"].tolist())
    return Signals(cleaned, coverage, motion, seconds, regressors.columns.tolist(), unusable)


def from_table(
    scan: Scan,
    confounds: Path | None,
    atlas: Atlas | None,
    wanted: tuple[str, ...],
    settings: Extraction,
) -> Signals:
    """Choose regions from series that another pipeline denoised, and censor them."""
    metadata, seconds = _metadata(scan)
    table = read_table(scan.path)
    columns = column_regions(table, atlas).reset_index(drop=True)
    origin = str(scan.path) + ("" if atlas or table.names else " (--atlas would name its columns)")
    chosen = select_regions(columns, wanted, origin)
    coverage = np.array(metadata.get("Coverage", []), dtype=float)
    coverage = (
        coverage[chosen.index] if len(coverage) == len(columns) else np.full(len(chosen), np.nan)
    )
    series = table.values[:, chosen.index]
    motion = read_motion(confounds, len(series), settings, int(metadata.get("DummyScans") or 0))
    series[:, coverage < settings.min_coverage] = np.nan
    series[motion.censored] = np.nan
    return Signals(pd.DataFrame(series, columns=chosen["name"].tolist()), coverage, motion, seconds)
