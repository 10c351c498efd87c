"""Censor volumes and regress out fMRIPrep's confounds, keeping every volume's place."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from nilearn.interfaces.fmriprep import load_confounds_strategy
from nilearn.signal import clean

from bids_sgimme.compiled import Flags, Floats
from bids_sgimme.errors import DataError
from bids_sgimme.io.files import require_file
from bids_sgimme.settings.signals import Extraction

#: What must be left of a run's degrees of freedom once confounds are removed.
MIN_DEGREES_OF_FREEDOM = 30


@dataclass(frozen=True)
class Motion:
    """Per volume."""

    displacement: Floats  #: mm; NaN where unknown
    moved: Flags
    unsteady: Flags

    @property
    def censored(self) -> Flags:
        """The volumes to leave out."""
        return self.moved | self.unsteady


def read_motion(path: Path | None, length: int, settings: Extraction, removed: int = 0) -> Motion:
    """Mark the volumes to censor. ``removed`` first volumes are already gone from the series."""
    displacement, unsteady = np.full(length, np.nan), np.zeros(length, bool)
    if path is not None:
        try:
            table = pd.read_csv(require_file(path), sep="\t")
            displacement = table["framewise_displacement"].to_numpy(float)
        except (ValueError, KeyError) as error:
            if isinstance(error, DataError):
                raise
            raise DataError(
                f"{path} has no readable framewise_displacement column. Give the confounds as "
                "fMRIPrep wrote them."
            ) from None
        if len(table) not in (length, length + removed):
            raise DataError(
                f"{path} has {len(table)} rows, but its scan has {length} volumes. Give the "
                "confounds that belong to the scan."
            )
        displacement = displacement[-length:]
        unsteady = table.filter(like="non_steady_state").to_numpy().any(axis=1)[-length:]
    if settings.dummy_scans is not None:
        unsteady = np.arange(length) + removed < settings.dummy_scans
    return Motion(displacement, displacement > (settings.fd_thresh or np.inf), unsteady)


def read_confounds(image: Path, confounds: Path, strategy: str) -> pd.DataFrame:
    """Return the regressors of one of nilearn's strategies. Censoring is decided apart."""
    if strategy == "none":
        return pd.DataFrame()
    try:
        with warnings.catch_warnings():
            # They concern nilearn's own censoring, which is not used.
            warnings.filterwarnings("ignore", "All volumes were marked", RuntimeWarning)
            regressors, _ = load_confounds_strategy(str(image), strategy, demean=False)
    except (ValueError, OSError) as error:
        raise DataError(
            f"{confounds} cannot serve --denoise-strategy {strategy}: "
            f"{' '.join(str(error).split())} Choose another strategy."
        ) from None
    if regressors.isna().any(axis=None):
        name = regressors.columns[regressors.isna().any()][0]
        raise DataError(f"{confounds}: {name} has missing values. Rerun fMRIPrep for this scan.")
    return regressors


def denoise(series: Floats, regressors: pd.DataFrame, censored: Flags) -> Floats:
    """Regress out confounds over the kept volumes; censored volumes become NaN."""
    cleaned = np.full_like(series, np.nan)
    cells = np.ix_(~censored, np.isfinite(series[~censored]).all(axis=0))
    kept = series[cells]
    if kept.size and not regressors.empty:
        confounds = regressors.to_numpy(float)[~censored]
        kept = clean(kept, confounds=confounds, detrend=False, standardize=None, filter=False)
    cleaned[cells] = kept
    return cleaned
