"""One fMRI run, from an image or from another pipeline's series, as regions over time."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError, MissingInputError
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.settings.signals import Extraction, Regions
from bids_sgimme.signals.atlas import (
    Atlas,
    average_networks,
    networks_of,
    select_regions,
    without_network,
)
from bids_sgimme.signals.columns import column_regions, is_positional
from bids_sgimme.signals.fmri.anatomy import Anatomy
from bids_sgimme.signals.fmri.confounds import (
    check_length,
    empty_confounds,
    flagged,
    read_confounds,
)
from bids_sgimme.signals.fmri.denoise import Motion, clean_run, motion_of, too_few_volumes, varying
from bids_sgimme.signals.fmri.images import extract_regions
from bids_sgimme.signals.fmri.sources.base import (
    Band,
    Denoised,
    ImageSource,
    Source,
    TimeSeriesSource,
)
from bids_sgimme.tables.timeseries import Table


@dataclass(frozen=True, kw_only=True)
class RunSeries:
    """A run's regions over time."""

    regions: pd.DataFrame  #: as in an atlas, with ``coverage`` and the ``cause`` of its loss
    before: Floats  #: (volume, region), as read
    after: Floats  #: denoised; NaN where censored or not covered
    motion: Motion
    repetition_time: float  #: NaN if unknown
    start_time: float
    #: Of an image: ``before``, with NaN where not covered, for other strategies to start from
    undenoised: Floats | None = None
    tsnr: float = np.nan
    #: (volume, regressor): what was regressed out; NaN where only the name is known
    design: pd.DataFrame = field(default_factory=pd.DataFrame)
    band: Band = field(default_factory=Band)  #: of the filter that the series came with
    processing: dict[str, Any] = field(default_factory=dict)  #: as in ``Denoised``
    unusable: Reason | None = None  #: why the run cannot be used
    notes: tuple[
        str, ...
    ] = ()  #: where the run was not treated as the settings say; each continues "In this run, "
    without_network: tuple[str, ...] = ()  #: the regions that the networks' means leave out
    anatomy: Anatomy | None = None
    n_columns: int | None = None  #: of a table whose columns only their place tells apart


def from_image(
    source: ImageSource, atlas: Atlas, regions: pd.DataFrame, settings: Extraction
) -> RunSeries:
    """Extract and denoise a preprocessed image."""
    source.check(settings)
    path = source.confounds
    table = read_confounds(path) if path else None
    marked = 0 if table is None else int(flagged(table, "non_steady_state").sum())
    dummies = marked if settings.dummy_scans is None else settings.dummy_scans
    found = extract_regions(source.scan.path, source.mask, atlas, regions, settings.radius, dummies)
    seconds = source.repetition_time(settings.repetition_time or found.repetition_time)
    if table is None or path is None:
        table = pd.DataFrame(index=range(len(found.series)))
    else:
        check_length(table, path, len(found.series))
    covered = np.where(found.coverage < settings.min_coverage, np.nan, found.series)
    after, motion, design, unusable = clean_run(covered, table, path, seconds, settings)
    return RunSeries(
        regions=regions.assign(coverage=found.coverage, cause=found.causes),
        before=found.series,
        after=after,
        undenoised=covered,
        tsnr=found.tsnr,
        motion=motion,
        repetition_time=seconds,
        start_time=source.start_time(),
        design=design,
        unusable=unusable,
        notes=tuple(
            f"the confounds had no values for {name}, which was therefore not regressed out."
            for name in empty_confounds(table, path, settings)
        ),
        anatomy=found.anatomy,
    )


def _columns(series: Denoised, atlas: Atlas | None) -> pd.DataFrame:
    """Describe the table's columns, indexed by their place. A flat one was not covered."""
    table, places = series.table, np.arange(series.table.values.shape[1])
    if np.isinf(table.values).any():
        raise DataError(
            f"{table.path} holds an infinite value. Correct it, or write n/a.",
            Reason("an infinite value"),
        )
    coverage = np.full(len(places), np.nan) if series.coverage is None else series.coverage
    flat = pd.DataFrame(table.values).nunique().to_numpy() == 1
    if atlas and is_positional(table):
        labels = atlas.regions["index"].to_numpy()
        if labels.min() > 0 and labels.max() == len(places):  # a column even for unused labels
            places = labels - 1
        table = Table(table.path, table.values[:, places], None)
    return (
        column_regions(table, atlas)
        .set_axis(places)
        .assign(
            coverage=np.where(flat, 0, coverage)[places],
            cause=np.where(flat, "without signal in the input", "poorly covered in the input")[
                places
            ],
            flat=flat[places],
        )
    )


def _motion(
    source: TimeSeriesSource, series: Denoised, settings: Extraction
) -> tuple[Motion, list[str]]:
    """Add this app's censoring to the pipeline's; say so if that cannot be done."""
    notes = list(series.notes)
    if series.motion_file is None and settings.fd_thresh:
        if not source.censors or settings.fd_thresh != Extraction().fd_thresh:
            remedy = "Copy its motion file too" if source.censors else "Give --fmriprep-dir"
            raise MissingInputError(
                f"No confounds were found for {source.scan.path}, so motion cannot be censored. "
                f"{remedy}, or --fd-thresh 0 to go on without.",
                Reason("its confounds are missing"),
            )
        notes.append(f"no record of motion was found, so only {source.name}'s censoring applied.")
        settings = replace(settings, fd_thresh=0)
    first = int(series.present.argmax())
    motion = motion_of(series.confounds, series.motion_file, settings, scrub=False, dropped=first)
    zeroed = np.zeros(len(series.present), bool)  # as AFNI censors
    zeroed[series.present] = ~np.nan_to_num(series.table.values).any(axis=1)
    return replace(motion, scrubbed=series.censored | ~series.present | zeroed), notes


def from_table(
    source: TimeSeriesSource, atlas: Atlas | None, wanted: tuple[str, ...], settings: Extraction
) -> RunSeries:
    """Choose regions from series that another pipeline denoised, and censor them."""
    series = source.read()
    if atlas is None and is_positional(series.table):
        atlas = source.implied_atlas(series.table.values.shape[1])
    table, columns = series.table, _columns(series, atlas)
    seconds = source.repetition_time(settings.repetition_time or series.repetition_time)
    hint = " (--atlas would name its columns)" if is_positional(table) and not atlas else ""
    chosen = select_regions(columns, wanted, f"{table.path}{hint}")
    motion, notes = _motion(source, series, settings)
    if np.isnan(seconds):
        notes.append(
            "no file gave the repetition time (--repetition-time), so it was taken to be the same "
            "for everyone, and no minimum scan time was required."
        )
    before = np.full((len(series.present), len(chosen)), np.nan)
    before[series.present] = table.values[:, chosen.index]
    uncovered = (chosen["flat"] | (chosen["coverage"] < settings.min_coverage)).to_numpy()
    design = series.regressors.reset_index(drop=True)
    return RunSeries(
        regions=chosen.drop(columns="flat"),
        before=before,
        after=np.where(motion.censored[:, None] | uncovered, np.nan, before),
        motion=motion,
        repetition_time=seconds,
        start_time=series.start_time,
        design=design.loc[:, varying(design, motion.censored) | design.isna().any().to_numpy()],
        band=series.band,
        processing=series.processing,
        unusable=too_few_volumes(motion.censored, 0),
        notes=tuple(notes),
        n_columns=len(columns) if is_positional(table) else None,
    )


def _as_networks(signals: RunSeries, min_coverage: float) -> RunSeries:
    """Merge regions. A network's coverage is the mean of its regions', with 0 for those lost."""
    regions, networks = signals.regions, networks_of(signals.regions)
    undenoised = signals.undenoised
    lost = np.isnan(signals.after if undenoised is None else undenoised).all(axis=0)
    shares = np.where(lost, 0, regions["coverage"].fillna(1))
    coverage = average_networks(shares[None], regions)[0]

    def averaged(values: Floats) -> Floats:
        return np.where(coverage < min_coverage, np.nan, average_networks(values, regions))

    anatomy = signals.anatomy
    if anatomy is not None:
        numbers = np.r_[0, pd.Index(networks["name"]).get_indexer(regions["network"]) + 1]
        anatomy = anatomy.relabelled(numbers)
    return replace(
        signals,
        regions=networks.assign(coverage=coverage, cause="too few of its regions are covered"),
        before=average_networks(np.where(lost, np.nan, signals.before), regions),
        after=averaged(signals.after),
        undenoised=None if undenoised is None else averaged(undenoised),
        without_network=tuple(without_network(regions)),
        anatomy=anatomy,
    )


def extract_run(
    source: Source,
    *,
    atlas: Atlas | None,
    regions: pd.DataFrame | None,
    wanted: Regions,
    settings: Extraction,
) -> RunSeries:
    """Read a run. For an image, ``regions`` are the chosen rows of the atlas."""
    if isinstance(source, TimeSeriesSource):
        run = from_table(source, atlas, wanted.regions, settings)
    else:
        assert isinstance(source, ImageSource) and atlas is not None and regions is not None
        run = from_image(source, atlas, regions, settings)
    if wanted.average_networks:
        run = _as_networks(run, settings.min_coverage)
    if run.unusable is None and np.isnan(run.after).all():
        first = run.regions.iloc[0]
        reason = Reason(
            "regions without values",
            "no chosen region has values; for example, {name}: {why}.",
            name=Named(first["name"]),
            why=Named(first["cause"]),
        )
        return replace(run, unusable=reason)
    return run
