"""Everyone's series as S-GIMME models them, and what is known of them before any search."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bids_sgimme.core.checks import check_series
from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.families import families_of
from bids_sgimme.core.partitions import UNASSIGNED
from bids_sgimme.core.reasons import Reason, shared_reason
from bids_sgimme.core.series import Sample
from bids_sgimme.core.workers import SERIAL, Workers
from bids_sgimme.gimme.choice import choose_search
from bids_sgimme.gimme.clustering import check_method
from bids_sgimme.gimme.description import Description, Estimates, correlations_for, smoothness
from bids_sgimme.gimme.evidence.existence import SubgroupTest
from bids_sgimme.gimme.inputs.denoising import Denoising, Removed, denoising_of
from bids_sgimme.gimme.inputs.layout import Layout
from bids_sgimme.gimme.inputs.moments import Moments
from bids_sgimme.gimme.inputs.observed import (
    Observed,
    is_diary,
    missing_rule,
    observe,
    observe_everyone,
    pool,
)
from bids_sgimme.gimme.inputs.prepare import Prepared, layout_for, prepare
from bids_sgimme.gimme.inputs.series_kind import SeriesKind, series_kind
from bids_sgimme.gimme.inputs.spectra import WHOLE_BAND, Band, as_recording
from bids_sgimme.gimme.model.correlations import Correlations
from bids_sgimme.gimme.model.design import Design, with_variables
from bids_sgimme.gimme.model.networks import Networks
from bids_sgimme.gimme.shared_model import SharedModel
from bids_sgimme.gimme.subgroups import Quality, find_subgroups
from bids_sgimme.settings.gimme import Gimme


@dataclass(frozen=True, kw_only=True)
class Metadata:
    """What may be known of people besides their series, each by id."""

    labels: Mapping[str, Any] | None = None  #: of confirmatory subgroups
    intervals: Mapping[str, float] = field(default_factory=dict)  #: seconds between time points
    removed: Mapping[str, Removed] = field(default_factory=dict)  #: the confounds of each run
    motion: Mapping[str, float] = field(default_factory=dict)
    families: Mapping[str, Any] = field(default_factory=dict)
    atlas: Mapping[str, str] = field(default_factory=dict)  #: by region, not by id: its network
    band: Band = WHOLE_BAND  #: of the whole study: what its sidecars say that a filter let pass


@dataclass(frozen=True, kw_only=True, eq=False)
class ModelData:
    """The input of either search. Arrays have a row for each person of ``people``."""

    settings: Gimme  #: as they apply, with the search that runs
    search_note: str | None  #: why the published search runs in place of the default
    seed: int
    metadata: Metadata
    given_series: Sample  #: before trends were removed and variables scaled
    prepared: Prepared
    people: Sample  #: those who can be modelled
    excluded: dict[str, str]  #: participant id → reason
    #: Those who get a model each: ``people``, or the one person "all" if everyone is pooled.
    sample: Sample
    observed: Observed  #: of ``sample``
    factors: Floats  #: time points per independent value, for ``sample``
    denoising: list[Denoising]
    given: Ints | None  #: confirmatory subgroups, numbered from 1
    given_names: list[str | None] | None

    @property
    def layout(self) -> Layout:
        """The columns of the model, and the paths that are given or barred."""
        return self.observed.layout

    @property
    def moments(self) -> Moments:
        """The correlations of those columns."""
        return self.observed.moments

    @cached_property
    def kind(self) -> SeriesKind:
        """What the series are, which is decided once for everyone."""
        settings, factors = self.settings, self.factors
        if settings.as_published and settings.scope != "pooled":
            factors = smoothness(self.people, self.observed, SERIAL)
        return series_kind(self.people, self.layout, settings.signal, factors, self.metadata.band)

    @property
    def motion(self) -> Floats:
        """Each person's mean displacement, or NaN."""
        return np.array([self.metadata.motion.get(name, np.nan) for name in self.people.ids], float)

    @property
    def kind_sentence(self) -> str:
        """The same in words."""
        intervals = set(self.metadata.intervals.values())
        interval = intervals.pop() if len(intervals) == 1 else np.nan
        return self.kind.sentence(interval if interval > 0 else None)

    @cached_property
    def _described(self) -> tuple[Description, Correlations, Estimates]:
        settings = self.settings
        lagged = self.kind.lagged or settings.lags > 1
        design = Design(self.layout, lagged, whole_rows=settings.missing == "drop")
        correlations = correlations_for(design, self.people, self.observed)
        description = Description.fit(
            design, correlations, design.halves(design.some_of(self.people))
        )
        estimates = description.estimates(correlations, self.denoising)
        for k, name in enumerate(self.people.ids if lagged else ()):
            # Each degree of a removed trend costs as much as centring does.
            degree = self.prepared.trends.get(name, 0) / max(correlations.n_rows[k], 10)
            estimates.values[k, design.inertia] += degree * (1 + description.autocorrelation)
        return description, correlations, estimates

    @property
    def description(self) -> Description:
        """How series become estimates. No label enters it."""
        return self._described[0]

    @property
    def correlations(self) -> Correlations:
        """Each person's, with the rows that they rest on."""
        return self._described[1]

    @property
    def estimates(self) -> Estimates:
        """Each person's own, before pooling."""
        return self._described[2]

    @cached_property
    def strengths(self) -> Floats:
        """Each person's strength on every connection; the group's where they have none."""
        return self.description.filled(self.estimates.strengths)

    def _abruptness(self) -> Floats:
        """Say how much each person's series jump, as they do with spikes."""
        targets = with_variables(self.people, self.layout.targets)
        return np.array([as_recording(runs).abruptness() for runs in targets.runs])

    @cached_property
    def families(self) -> Ints:
        """Each person's family, from 0."""
        if not self.metadata.families:
            return np.arange(len(self.people.ids))
        known = pd.Series(self.metadata.families, dtype=object).reindex(self.people.ids)
        return families_of(known.to_frame("family"), "family")

    @cached_property
    def subgroups(self) -> tuple[SubgroupTest, Ints]:
        """Whether the strengths show subgroups, and their labels from 1."""
        p, design = len(self.layout.targets), self.description.design
        correlations = self.correlations.values[:, :p, : 2 * p if design.lagged else p]
        quality = Quality(correlations, cache(self._abruptness))
        features = self.description.features(self.estimates)
        return find_subgroups(features, self.settings.alpha, self.seed, quality, self.families)

    @cached_property
    def _pooled_labels(self) -> Ints:
        """The subgroups that people are pooled towards. Given labels never are."""
        everyone = np.ones(len(self.people.ids), np.int64)
        return self.subgroups[1] if self.settings.finds_subgroups else everyone

    @cached_property
    def model(self) -> SharedModel:
        """The hierarchical model of these people."""
        return SharedModel.fit(self.description, self.estimates, self._pooled_labels)

    @cached_property
    def networks(self) -> Networks:
        """Each person's network under that model."""
        description, correlations, estimates = self._described
        groups = self._pooled_labels - 1
        return Networks.of(description, self.model.prior, correlations, estimates, groups)

    @property
    def responses(self) -> pd.DataFrame | None:
        """The modelled people's responses to events."""
        table = self.prepared.responses
        return None if table is None else table[table["participant_id"].isin(self.people.ids)]

    def with_changes(self, **changes: Any) -> Self:
        """Return a copy with other fields, which keeps what was computed from the series."""
        changed = replace(self, **changes)
        vars(changed).update(vars(self) | changes)
        return changed

    def without_series(self) -> Self:
        """Return a copy that can be shared."""
        people, sample = (
            Sample(own.ids, own.variables, [[] for _ in own.ids])
            for own in (self.people, self.sample)
        )
        return self.with_changes(
            given_series=replace(people, repairs=self.given_series.repairs),
            people=people,
            sample=sample,
            prepared=replace(self.prepared, sample=people, indicators=None),
            metadata=replace(self.metadata, removed={}),
        )


def screened(sample: Sample, settings: Gimme) -> Sample:
    """Check and mend the series. With events, many regions jump at once by design."""
    mends = not settings.as_published
    jumps = mends and not settings.convolve
    return check_series(
        sample,
        inputs=settings.inputs,
        spikes=jumps and settings.censor_spikes,
        joins=jumps,
        daily=mends and settings.detrend != "none",
        lags=settings.lags,
    )


def _numbered(labels: Mapping[str, Any], ids: list[str]) -> tuple[Ints, list[str | None]]:
    """Return subgroups from 1, in the labels' sorted order, and each person's label as text."""
    values = pd.Series([labels[name] for name in ids]).infer_objects()
    if not pd.api.types.is_numeric_dtype(values) or pd.api.types.is_bool_dtype(values):
        values = values.map(str, na_action="ignore")
    codes, kinds = pd.factorize(values, sort=True)
    if len(kinds) < 2 or np.bincount(codes[codes >= 0]).max() < 2:
        raise UsageError(
            f"The given subgroups have {len(kinds)} different labels for {len(ids)} people. Give "
            "at least two labels, and one of them to two people or more.",
            Reason("the given subgroups are too few, or too small"),
        )
    names = [kind if isinstance(kind, str) else f"{kind:.15g}" for kind in kinds]
    return np.where(codes < 0, UNASSIGNED, codes + 1), [names[k] if k >= 0 else None for k in codes]


def _usable(
    prepared: Prepared, layout: Layout, settings: Gimme, ratings: bool, workers: Workers
) -> tuple[Sample, Observed, dict[str, str]]:
    """Return those who can be modelled, their moments, and why each other person cannot."""
    sample = prepared.sample
    if settings.search == "refined":
        observed, reasons = observe_everyone(sample, layout, ratings, settings.missing == "drop")
    else:
        observed, reasons = observe(sample, layout, missing_rule(settings, layout), workers)
    excluded = prepared.excluded | {sample.ids[k]: reason for k, reason in reasons.items()}
    if len(reasons) == len(sample.ids):
        name, reason = next(iter(excluded.items()))
        raise DataError(
            f"Nobody can be modelled. For example, {name}: {reason}",
            Reason("nobody can be modelled: {why}", why=shared_reason(reason)),
        )
    if not reasons:
        return sample, observed, excluded
    usable = np.setdiff1d(np.arange(len(sample.ids)), list(reasons))
    return sample.subset(usable.tolist()), observed.subset(usable), excluded


def model_data(
    given: Sample,
    settings: Gimme,
    seed: int = 0,
    workers: Workers = SERIAL,
    metadata: Metadata | None = None,
) -> ModelData:
    """Prepare the series, leave out those who cannot be modelled, and choose the search."""
    layout, metadata = layout_for(given.variables, settings), metadata or Metadata()
    settings, note = choose_search(settings, layout)
    if settings.finds_subgroups:
        check_method(settings.subgroup_method, len(given.ids))
    prepared = prepare(screened(given, settings), settings, metadata.intervals)
    people, observed, excluded = _usable(prepared, layout, settings, is_diary(given), workers)
    denoising = denoising_of(given, people.ids, {} if settings.as_published else metadata.removed)
    sample, factors = people, np.array([own.factor for own in denoising])
    # The default measures BOLD's independent values on its band instead.
    if not (settings.as_published or (settings.search == "refined" and settings.signal == "bold")):
        factors = np.maximum(factors, smoothness(people, observed, workers))
    if settings.scope == "pooled":
        n = observed.moments.n_pairs
        factors = np.array([n.sum() / (n / factors).sum()])
        # R leaves people's means in, where differences between them pass for paths.
        sample, observed = pool(people, observed, centre_runs=not settings.as_published)
    labels, names = _numbered(metadata.labels, sample.ids) if metadata.labels else (None, None)
    return ModelData(
        settings=settings,
        search_note=note,
        seed=seed,
        metadata=metadata,
        given_series=given,
        prepared=prepared,
        people=people,
        excluded=excluded,
        sample=sample,
        observed=observed,
        factors=factors,
        denoising=denoising,
        given=labels,
        given_names=names,
    )
