"""Censor volumes and regress out confounds, keeping every volume's place."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy  # whose subpackages load on first use

from bids_sgimme.core.compiled import Flags, Floats
from bids_sgimme.core.reasons import Reason
from bids_sgimme.settings.signals import Extraction
from bids_sgimme.signals.fmri.confounds import DISPLACEMENT, column, flagged, regressors_of

#: What must be left of a run's degrees of freedom once confounds are removed.
MIN_DEGREES_OF_FREEDOM = 30
#: nilearn's scrubbing also censors above this standardised DVARS, and stretches shorter than this.
MAX_DVARS, SHORTEST_STRETCH = 1.5, 5


@dataclass(frozen=True)
class Motion:
    """Per volume."""

    displacement: Floats  #: mm; NaN where unknown
    high_motion: Flags
    non_steady_state: Flags
    scrubbed: Flags  #: by the scrubbing strategy, or by the pipeline that made the series

    @property
    def censored(self) -> Flags:
        """The volumes to leave out."""
        return self.high_motion | self.non_steady_state | self.scrubbed


def with_short_stretches(outliers: Flags) -> Flags:
    """Also mark what lies in too short a stretch between outliers."""
    return ~scipy.ndimage.binary_opening(~outliers, np.ones(SHORTEST_STRETCH, bool))


def motion_of(
    table: pd.DataFrame, path: Path | None, settings: Extraction, scrub: bool, dropped: int = 0
) -> Motion:
    """Mark the volumes to censor, from a table with a row per volume.

    The first ``dropped`` volumes were deleted by another pipeline, and need no displacement.
    """
    name, length = DISPLACEMENT, len(table)
    if settings.fd_thresh:
        column(table[dropped:], name, path, "set --fd-thresh 0")
    displacement = table[name].to_numpy() if name in table else np.full(length, np.nan)
    high_motion = displacement > (settings.fd_thresh or np.inf)
    non_steady_state = flagged(table, "non_steady_state")
    if settings.dummy_scans is not None:
        non_steady_state = np.arange(length) < settings.dummy_scans
    scrubbed = np.zeros(length, bool)
    if scrub:
        dvars = column(table, "std_dvars", path, "choose another --denoise-strategy")
        scrubbed = with_short_stretches(high_motion | (dvars > MAX_DVARS)) & ~high_motion
    return Motion(displacement, high_motion, non_steady_state, scrubbed)


def too_few_volumes(censored: Flags, n_regressors: int) -> Reason | None:
    """Say why a run cannot be denoised, if it cannot: what came out would be rounding noise."""
    kept = int((~censored).sum())
    if not kept:
        return Reason("too little usable data", "every volume is censored.")
    if not n_regressors or kept - n_regressors - 1 >= MIN_DEGREES_OF_FREEDOM:
        return None
    return Reason(
        "too little usable data",
        "{kept} of {total} volumes are left after censoring, too few to remove {count} confounds "
        "and keep {least} degrees of freedom.",
        kept=kept,
        total=len(censored),
        count=n_regressors,
        least=MIN_DEGREES_OF_FREEDOM,
    )


def varying(regressors: pd.DataFrame, censored: Flags) -> Flags:
    """Mark the regressors that vary over the kept volumes. The others remove nothing."""
    if regressors.empty or censored.all():
        return np.zeros(regressors.shape[1], bool)
    kept = regressors.to_numpy(float)[~censored]
    return kept.std(axis=0) > 1e-12 * np.abs(kept).max(axis=0)


def denoise(series: Floats, regressors: pd.DataFrame, censored: Flags) -> Floats:
    """Regress out confounds over the kept volumes; censored volumes become NaN."""
    cleaned = np.full_like(series, np.nan)
    cells = np.ix_(~censored, np.isfinite(series[~censored]).all(axis=0))
    kept = series[cells]
    if kept.size and (used := varying(regressors, censored)).any():
        # As nilearn.signal.clean does, whose import alone takes as long as a hundred runs.
        confounds = regressors.to_numpy(float)[np.ix_(~censored, used)]
        confounds = (confounds - confounds.mean(axis=0)) / confounds.std(axis=0)
        kept = kept - confounds @ np.linalg.lstsq(confounds, kept - kept.mean(axis=0))[0]
    cleaned[cells] = kept
    return cleaned


class Cleaned(NamedTuple):
    """A run after denoising."""

    series: Floats
    motion: Motion
    design: pd.DataFrame  #: (volume, regressor)
    unusable: Reason | None  #: if too few volumes are left; the series are then all NaN


def clean_run(
    series: Floats, table: pd.DataFrame, path: Path | None, seconds: float, settings: Extraction
) -> Cleaned:
    """Censor and denoise regional series by a strategy, given the confounds read from ``path``."""
    motion = motion_of(table, path, settings, scrub=settings.denoise_strategy == "scrubbing")
    design = regressors_of(table, path, seconds, settings)
    unusable = too_few_volumes(motion.censored, design.shape[1])
    return Cleaned(
        denoise(series, design, motion.censored | bool(unusable)), motion, design, unusable
    )
