"""One fMRI run, from an image or from ready-made series, as regions over time."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.compiled import Floats
from bids_sgimme.errors import DataError, MissingInputError
from bids_sgimme.io.tables.timeseries import read_table
from bids_sgimme.settings.signals import Extraction, Regions
from bids_sgimme.signals.atlas import Atlas, average_networks, networks_of, select_regions
from bids_sgimme.signals.columns import column_regions, is_positional
from bids_sgimme.signals.fmri.confounds import read_confounds, regressors_of
from bids_sgimme.signals.fmri.denoise import (
    Motion,
    check_length,
    denoise,
    motion_of,
    too_few_volumes,
)
from bids_sgimme.signals.fmri.images import Anatomy, measure
from bids_sgimme.signals.fmri.inputs import Inputs
from bids_sgimme.signals.fmri.readymade import coverage_of, low_pass_of, timeline_of


@dataclass(frozen=True)
class Signals:
    """A run's regions over time."""

    regions: pd.DataFrame  #: as in an atlas, with ``coverage`` and the ``cause`` of its loss
    before: Floats  #: (volume, region), as read
    after: Floats  #: denoised; NaN where censored or not covered
    motion: Motion
    repetition_time: float
    start_time: float
    regressors: list[str] = field(default_factory=list)
    unusable: str | None = None  #: why the run cannot be used
    anatomy: Anatomy | None = None
    low_pass: float | None = None  #: Hz, if the series came filtered
    n_columns: int | None = None  #: of a table whose columns only their place tells apart


def _start_time(about: dict[str, Any]) -> float:
    """Slice-timing correction moves each volume to this many seconds after its onset."""
    start = about.get("StartTime")
    return float(start) if isinstance(start, float | int) else 0.0


def _require(inputs: Inputs, settings: Extraction) -> None:
    scan, stem = inputs.scan, inputs.scan.source
    needed = settings.denoise_strategy != "none" or settings.global_signal or settings.fd_thresh
    absent = ""
    if inputs.confounds is None and needed:
        absent = f"{stem}_desc-confounds_timeseries.tsv"
    elif inputs.mask is None and not scan.is_cifti:
        absent = f"{stem}_space-{scan.entities.get('space')}_desc-brain_mask.nii.gz"
    if absent:
        raise MissingInputError(
            f"{scan.path} has no {absent} beside it. Copy it from fMRIPrep's output."
        )


def from_image(
    inputs: Inputs, atlas: Atlas, regions: pd.DataFrame, settings: Extraction
) -> Signals:
    """Extract and denoise a preprocessed image."""
    _require(inputs, settings)
    path = inputs.confounds
    table = read_confounds(path) if path else None
    found = measure(inputs.scan.path, inputs.mask, atlas, regions, settings.radius)
    seconds = inputs.repetition_time(settings.repetition_time or found.repetition_time)
    if table is None or path is None:
        table = pd.DataFrame(index=range(len(found.series)))
    else:
        check_length(table, path, len(found.series))
    motion = motion_of(table, path, settings, scrub=settings.denoise_strategy == "scrubbing")
    regressors = regressors_of(table, path, seconds, settings)
    unusable = too_few_volumes(motion.censored, regressors.shape[1])
    covered = np.where(found.coverage < settings.min_coverage, np.nan, found.series)
    return Signals(
        regions.assign(coverage=found.coverage, cause=found.causes),
        found.series,
        denoise(covered, regressors, motion.censored | bool(unusable)),
        *(motion, seconds, _start_time(inputs.metadata())),
        *(regressors.columns.tolist(), unusable, found.anatomy),
    )


def from_table(
    inputs: Inputs, atlas: Atlas | None, wanted: tuple[str, ...], settings: Extraction
) -> Signals:
    """Choose regions from series that another pipeline denoised, and censor them."""
    path, about = inputs.scan.path, inputs.metadata()
    table = read_table(path)
    if np.isinf(table.values).any():
        raise DataError(f"{path} holds an infinite value. Correct it, or write n/a.")
    seconds = inputs.repetition_time(settings.repetition_time)
    columns = column_regions(table, atlas).reset_index(drop=True)
    coverage = coverage_of(inputs, about, table.names or columns["name"].tolist())
    origin = str(path) + ("" if atlas or table.names else " (--atlas would name its columns)")
    chosen = select_regions(columns.assign(coverage=coverage), wanted, origin)
    timeline = timeline_of(inputs, about, len(table.values))
    if timeline.origin is None and settings.fd_thresh:
        raise MissingInputError(
            f"No confounds were found for {path}, so motion cannot be censored. Give "
            "--fmriprep-dir, or --fd-thresh 0 to go on without."
        )
    before = np.full((len(timeline.present), len(chosen)), np.nan)
    before[timeline.present] = table.values[:, chosen.index]
    motion = motion_of(timeline.confounds, timeline.origin, settings, scrub=False)
    motion = replace(motion, scrubbed=timeline.spoilt | ~timeline.present)
    hidden = motion.censored[:, None] | (chosen["coverage"].to_numpy() < settings.min_coverage)
    return Signals(
        chosen.assign(cause="poorly covered in the input"),
        *(before, np.where(hidden, np.nan, before), motion, seconds),
        start_time=_start_time(about) if timeline.whole else np.nan,
        unusable=too_few_volumes(motion.censored, 0),
        low_pass=low_pass_of(about),
        n_columns=len(columns) if is_positional(table) else None,
    )


def _as_networks(signals: Signals, min_coverage: float) -> Signals:
    """Merge regions. A network's coverage is the mean of its regions', with 0 for those lost."""
    regions, networks = signals.regions, networks_of(signals.regions)
    lost = np.isnan(signals.after).all(axis=0)
    shares = np.where(lost, 0, regions["coverage"].fillna(1))
    coverage = average_networks(shares[None], regions)[0]
    before = average_networks(np.where(lost, np.nan, signals.before), regions)
    after = np.where(coverage < min_coverage, np.nan, average_networks(signals.after, regions))
    anatomy = signals.anatomy
    if anatomy is not None:
        numbers = np.r_[0, pd.Index(networks["name"]).get_indexer(regions["network"]) + 1]
        anatomy = replace(anatomy, owners=numbers[anatomy.owners])
    networks = networks.assign(coverage=coverage, cause="too few of its regions are covered")
    return replace(signals, regions=networks, before=before, after=after, anatomy=anatomy)


def finished(signals: Signals, regions: Regions, settings: Extraction) -> Signals:
    """Merge regions into networks if asked, and give up on a run in which none has values."""
    if regions.average_networks:
        signals = _as_networks(signals, settings.min_coverage)
    if signals.unusable is None and np.isnan(signals.after).all():
        first = signals.regions.iloc[0]
        reason = f"no chosen region has values; for example, {first['name']}: {first['cause']}."
        return replace(signals, unusable=reason)
    return signals
