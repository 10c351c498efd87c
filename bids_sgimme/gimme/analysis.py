"""One S-GIMME analysis, in two stages that can run in one call or as separate jobs."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Codes, Flags, Floats, Ints
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.partitions import nullable
from bids_sgimme.core.series import Sample
from bids_sgimme.core.spikes import censor_spikes
from bids_sgimme.core.workers import SERIAL, Workers
from bids_sgimme.gimme.choice import choose_search, filtered_people
from bids_sgimme.gimme.communities import check_method
from bids_sgimme.gimme.description import Description, are_smooth, describe_recordings
from bids_sgimme.gimme.evidence import stability
from bids_sgimme.gimme.evidence.existence import SubgroupTest, check_subgroups
from bids_sgimme.gimme.evidence.summary import Stability, summarise
from bids_sgimme.gimme.inputs.denoising import Denoising, Removed
from bids_sgimme.gimme.inputs.given import numbered
from bids_sgimme.gimme.inputs.observed import Observed, missing_rule, observe, pool
from bids_sgimme.gimme.inputs.prepare import layout_for, prepare
from bids_sgimme.gimme.inputs.rows import centred, usable_rows
from bids_sgimme.gimme.inputs.smoothness import smoothness_factors
from bids_sgimme.gimme.inputs.spectra import Recording, Spectrum, as_recording
from bids_sgimme.gimme.kernel.assess import ADEQUACY, STABILITY, WEIGHTS
from bids_sgimme.gimme.kernel.model import ABSENT, FORCED, GROUP, INDIVIDUAL, SUBGROUP
from bids_sgimme.gimme.refined.method import Grouping, Refined, refined_search
from bids_sgimme.gimme.results.tables import covariance_table, fit_columns, path_table
from bids_sgimme.gimme.search.cohort import Cohort
from bids_sgimme.gimme.search.individual import STATUSES, statuses
from bids_sgimme.gimme.search.published import Partition, partition_by_strengths
from bids_sgimme.gimme.search.stages import Stages
from bids_sgimme.gimme.shared_model import SharedModel
from bids_sgimme.gimme.subgroups import Quality, find_subgroups
from bids_sgimme.settings.gimme import Gimme

#: The levels of the paths whose weights are estimated.
ESTIMATED = (FORCED, GROUP, SUBGROUP, INDIVIDUAL)


@dataclass(frozen=True, kw_only=True)
class Known:
    """What may be known of people besides their series, each by id."""

    labels: Mapping[str, Any] | None = None  #: of confirmatory subgroups
    intervals: Mapping[str, float] = field(default_factory=dict)  #: seconds between time points
    removed: Mapping[str, Removed] = field(default_factory=dict)  #: the confounds of each run
    motion: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Result:
    """What an analysis found, for the people who could be modelled, sorted by id."""

    variables: list[str]
    paths: pd.DataFrame
    participants: pd.DataFrame
    similarity: pd.DataFrame | None
    modularity: float
    excluded: dict[str, str]  #: participant id → reason
    clustering: str  #: exact, or sampled


def screened(sample: Sample, settings: Gimme) -> Sample:
    """Censor the sample's spikes. With events, many regions are far out at once by design."""
    wanted = settings.censor_spikes and not (settings.as_published or settings.convolve)
    return censor_spikes(sample) if wanted else sample


class Analysis:
    """The one door of the estimator and the commands. Call ``find_subgroups``, then ``finish``."""

    def __init__(
        self,
        sample: Sample,
        settings: Gimme,
        seed: int,
        workers: Workers,
        known: Known | None = None,
    ) -> None:
        self.layout, self.known = layout_for(sample.variables, settings), known or Known()
        self.settings, self.seed, self.workers = settings, seed, workers
        if settings.finds_subgroups:
            check_method(settings.subgroup_method, len(sample.ids))
        self.prepared = prepare(screened(sample, settings), settings, self.known.intervals)
        #: the modelled people, and the models' owners: the same, unless everyone is pooled
        self.people, observed = self._usable()
        self.sample, self.denoising = self.people, self._denoising(sample)
        self.smoothness = self.factors = np.ones(len(self.people.ids))
        if not settings.as_published:
            self.smoothness = smoothness_factors(self.people, observed, workers)
            self.factors = np.maximum(self.smoothness, self._denoising_factors)
        self.filtered = filtered_people(settings, self.smoothness, self._denoising_factors)
        self.settings, self.search_note = choose_search(settings, observed, self.filtered)
        if settings.scope == "pooled":
            worth = (observed.moments.n_pairs / self.factors).sum() / observed.moments.n_pairs.sum()
            # R leaves people's means in, where differences between them pass for paths.
            self.sample, observed = pool(self.people, observed, not settings.as_published)
            self.factors = np.array([1 / worth])
        self.observed, self.moments = observed, observed.moments
        self.given: Ints | None = None
        self.names: list[str | None] | None = None
        if self.known.labels:
            self.given, self.names = numbered(self.known.labels, self.sample.ids)
        self._reset()

    def _reset(self) -> None:
        self.stages = self.fresh_stages(self.workers)
        self.cohort, self.partition = self.stages.cohort, self.stages.partition
        self.labels, self.divided = self.partition.labels, False
        self.refined: Refined | None = None

    def _usable(self) -> tuple[Sample, Observed]:
        sample, self.excluded = self.prepared.sample, dict(self.prepared.excluded)
        rule = missing_rule(self.settings, self.layout)
        observed, reasons = observe(sample, self.layout, rule, self.workers)
        self.excluded |= {sample.ids[k]: reason for k, reason in reasons.items()}
        if len(reasons) == len(sample.ids):
            name, reason = next(iter(self.excluded.items()))
            raise DataError(f"Nobody can be modelled. For example, {name}: {reason}")
        if not reasons:
            return sample, observed
        usable = np.setdiff1d(np.arange(len(sample.ids)), list(reasons))
        return sample.subset(usable.tolist()), observed.subset(usable)

    def _denoising(self, given: Sample) -> list[Denoising]:
        runs = dict(zip(given.ids, given.runs, strict=True))
        removed = {} if self.settings.as_published else self.known.removed
        return [
            Denoising.of(name, runs[name], removed[name]) if name in removed else Denoising()
            for name in self.people.ids
        ]

    @property
    def _denoising_factors(self) -> Floats:
        return np.array([own.factor for own in self.denoising])

    def fresh_stages(self, workers: Workers = SERIAL) -> Stages:
        """Return a published search that has not begun."""
        cohort = self.observed.cohort(self.moments.n_pairs / self.factors, workers)
        return Stages(cohort, self.factors, self.settings, self.seed, self.given)

    @property
    def is_refined(self) -> bool:
        """Whether the refined search runs, and not the published one."""
        return self.settings.search == "refined"

    @cached_property
    def _recordings(self) -> list[Recording]:
        at = [self.people.variables.index(name) for name in self.layout.targets]
        return [as_recording([run[:, at] for run in runs]) for runs in self.people.runs]

    @cached_property
    def described(self) -> tuple[Description, Floats]:
        """The description of the modelled people, and their strengths. No label enters them."""
        factors = self.smoothness
        if self.settings.as_published and self.settings.scope != "pooled":
            factors = smoothness_factors(self.people, self.observed, SERIAL)
        smooth = are_smooth(self.settings.signal, factors, self.layout.targets, self._recordings)
        return describe_recordings(self.layout.targets, self._recordings, smooth)

    @property
    def strengths(self) -> pd.DataFrame:
        """Each modelled person's strength on every connection."""
        description, values = self.described
        index = pd.Index(self.people.ids, name="participant_id")
        return pd.DataFrame(values, index=index, columns=description.columns)

    @cached_property
    def reliability(self) -> pd.DataFrame:
        """The reliability of each connection's strength."""
        return self.described[0].reliability(self.people)

    @cached_property
    def _subgroups(self) -> tuple[SubgroupTest, Ints]:
        description, strengths = self.described
        p, width = len(self.layout.targets), len(description.reference)
        abruptness = np.array([recording.abruptness() for recording in self._recordings])
        quality = Quality(self.moments.correlation[:, :p, :width], abruptness)
        return find_subgroups(strengths, self.settings.alpha, self.seed, quality)

    @cached_property
    def test(self) -> SubgroupTest:
        """Whether subgroups exist."""
        if self.is_refined:
            return self._subgroups[0]
        alpha, n = self.settings.alpha, self.moments.n_pairs / self.factors
        test = check_subgroups(self.moments.correlation, n, alpha, self.seed, self.layout)
        if test.supported and self.search_note and (cause := self._subgroups[0].cause):
            return replace(test, supported=self._subgroups[0].supported, cause=cause)
        return test

    def find_subgroups(self) -> None:
        """Put people into subgroups, if they have any. The published search needs group paths."""
        settings, self.cohort.workers = self.settings, self.workers
        if not self.is_refined:
            self.stages.search_group()
        if not settings.finds_subgroups:
            return
        untested = settings.as_published or self.given is not None
        if self.is_refined:
            self.divided = untested or self.test.supported
            self.labels = self._subgroups[1] if self.given is None else self.given
            self.partition = partition_by_strengths(
                self.described[1], settings, self.seed, self.given, self.workers
            )
        else:
            # Much of clustering takes one thread, so the test runs beside it.
            verdict = self.workers.begin(lambda: untested or self.test.supported)
            self.stages.cluster()
            self.partition, self.divided = self.stages.partition, verdict()

    def _search_refined(self) -> Ints:
        motion = np.array([self.known.motion.get(name, np.nan) for name in self.people.ids])
        if self.settings.signal == "bold" and np.isnan(motion).any():
            motion = np.array([recording.abruptness() for recording in self._recordings])
        grouping = Grouping(*self.described, self.labels, self.given is not None)
        filtered = np.flatnonzero(self.filtered).tolist()
        spectra = {k: Spectrum.of(self._recordings[k]) for k in filtered}
        self.__dict__.pop("_recordings", None)  # a second copy of everyone's series
        self.refined = refined_search(
            self.observed,
            spectra,
            n=self.moments.n_pairs / np.where(self.filtered, self._denoising_factors, self.factors),
            motion=motion,
            grouping=grouping,
            settings=self.settings,
            seed=self.seed,
            workers=self.workers,
        )
        taken_back = self.refined.estimate(self.cohort, self.refined.networks.level)
        return statuses(self.cohort, taken_back, self.settings)

    def _undo_denoising(self, cohort: Cohort) -> None:
        """Correct the autoregressions, each by as much as it rests on the region's own residual."""
        people = np.flatnonzero([own.expected is not None for own in self.denoising])
        if not (len(people) and self._allows_for_search and self.sample is self.people):
            return
        p, own = len(self.layout.targets), np.arange(len(self.layout.targets))
        for k in cohort.assess(people, WEIGHTS | ADEQUACY | STABILITY):
            estimates = cohort.model.theta[k, own, p + own]
            share = np.minimum(cohort.model.psi[k] / np.maximum(1 - estimates**2, 1e-9), 1)
            change = share * self.denoising[k].correction(estimates)
            change *= np.isin(cohort.level[k, own, p + own], ESTIMATED)
            cohort.model.theta[k, own, p + own] += change
            cohort.scores.beta[k, own, p + own] += change
        cohort.freeze(people)

    @property
    def _allows_for_search(self) -> bool:
        """Whether the user left the choice of search to us."""
        return self.is_refined or self.search_note is not None

    def _supported(self) -> Flags:
        """Mark the directions that rest on evidence. Otherwise only time and exogeneity give it."""
        if self.refined is not None:
            return self.refined.networks.supported
        layout, p = self.layout, len(self.layout.targets)
        given = (layout.node >= p) | (layout.node == np.arange(p)[:, None])
        lagged = (layout.lag > 0) & (self.settings.signal != "bold")
        return np.broadcast_to(given | lagged, self.cohort.level.shape)

    def _paths(self) -> pd.DataFrame:
        paths = path_table(
            self.cohort, self.moments, self.sample.ids, self.layout.nodes, self._supported()
        )
        if self._allows_for_search:  # the same data chose these paths for their size
            paths.loc[(paths["level"] == "individual").to_numpy(), ["se", "z", "p"]] = np.nan
        return paths

    def _search(self) -> Ints:
        self.cohort.workers = self.workers
        if self.is_refined:
            return self._search_refined()
        status, self.labels = self.stages.finish(self.divided), self.stages.labels
        return status

    def finish(self) -> Result:
        """Find everyone's paths."""
        status, ids, gaps = self._search(), self.sample.ids, self.observed.gaps
        self._undo_denoising(self.cohort)
        self.__dict__.pop("_recordings", None)
        participants = pd.DataFrame(
            {
                "participant_id": ids,
                "subgroup": nullable(self.labels),
                "walktrap": nullable(self.partition.labels),
                **({} if self.names is None else {"subgroup_name": self.names}),
                "status": np.array(STATUSES, dtype=object)[status],
                "n_pairs": self.moments.n_pairs,
                **({"fiml": [own is not None for own in gaps]} if any(gaps) else {}),
                "n_effective": self.refined.search.data.n if self.refined else self.cohort.n,
                **fit_columns(self.cohort, self.moments),
            }
        )
        return Result(
            variables=self.layout.nodes,
            paths=self._paths(),
            participants=participants,
            similarity=_similarity_table(self.partition, ids),
            modularity=self.partition.modularity,
            excluded=self.excluded,
            clustering="sampled" if self.partition.sampled else "exact",
        )

    @cached_property
    def weights(self) -> pd.DataFrame:
        """Everyone refitted with all group and subgroup paths of a search that saw no labels."""
        if self.given is not None:
            blind = copy.copy(self)
            blind.given, blind.workers = None, SERIAL
            blind._reset()
            blind.find_subgroups()
            blind._search()
            return blind.weights
        found, p = self.cohort.level, len(self.layout.targets)
        shared = np.asarray(np.isin(found, (GROUP, SUBGROUP)).any(axis=0))
        cohort = self.observed.cohort(self.cohort.n, SERIAL)
        # Individual paths stay, since leaving them out would bias the others.
        level: Codes = np.where(shared, GROUP, found).astype(np.int8)
        if self.refined is None:
            cohort.set_levels(level)
        else:
            level[:, :, :p] *= (level[:, :, :p] != INDIVIDUAL) | ~shared[:, :p].T
            self.refined.estimate(cohort, level)
        self._undo_denoising(cohort)
        table = path_table(cohort, self.moments, self.sample.ids, self.layout.nodes)
        return table[table["level"] == "group"].drop(columns="level").reset_index(drop=True)

    @cached_property
    def shared_model(self) -> SharedModel:
        """What applies to new people."""
        p, count = len(self.layout.targets), len(self.people.ids)
        labels = self.labels if self.sample is self.people else np.ones(count, np.int64)
        level = self.cohort.level[:, :, : 2 * p]
        held = level != ABSENT if len(level) == 1 else (level != ABSENT) & (level != INDIVIDUAL)
        first = [np.argmax(self.labels == k) for k in range(1, max(labels.max(), 1) + 1)]
        return SharedModel.fit(*self.described, self.people, labels, held[first])

    @property
    def responses(self) -> pd.DataFrame | None:
        """The modelled people's responses to events."""
        table = self.prepared.responses
        return None if table is None else table[table["participant_id"].isin(self.people.ids)]

    def covariances(self) -> pd.DataFrame:
        """Return everyone's residual covariances."""
        return covariance_table(self.cohort, self.moments, self.sample.ids)

    def without_series(self) -> Self:
        """Return a copy that has all that was learnt from the series, but not the series."""
        for name in ("weights", "test", "reliability", "shared_model"):
            getattr(self, name)
        light = copy.copy(self)
        light.__dict__.pop("_recordings", None)
        light.people, light.sample = (
            Sample(own.ids, own.variables, [[] for _ in own.ids])
            for own in (self.people, self.sample)
        )
        light.prepared = replace(self.prepared, sample=light.people, indicators=None)
        light.known, light.refined = replace(self.known, removed={}), None
        return light

    def _pairs(self, k: int) -> Floats:
        if self.refined is not None and k in self.refined.bands.series:
            return self.refined.bands.series[k].rows()
        runs, names, partial = self.sample.runs[k], self.sample.variables, self.observed.gaps[k]
        blocks = usable_rows(runs, names, self.layout, partial is not None)
        return np.ascontiguousarray(centred(blocks, len(self.layout.columns)))

    def default_resamples(self) -> int:
        """Return how often the search is repeated unless the user says."""
        cost = 10 * any(self.observed.gaps) + 3 * self.layout.is_general or 1
        regions = len(self.layout.columns) // 2
        return stability.default_resamples(len(self.sample.ids), regions * cost)

    def resample(
        self, count: int, run: Callable[..., stability.Tally] = stability.resample
    ) -> Stability:
        """Repeat the search ``count`` times on resampled data, and on the halves of the scans."""
        subject = stability.Subject(
            pairs=[self._pairs(k) for k in range(len(self.sample.ids))],
            factors=self.factors,
            settings=self.settings,
            divided=self.divided,
            labels=self.labels if self.divided or self.refined else self.partition.labels,
            layout=self.layout,
            seed=self.seed,
            given=self.given is not None,
            refined=self.refined,
        )
        found = stability.chosen_paths(self.cohort.level)
        tally = run(subject, found.shape, np.arange(count), self.seed, self.workers)
        halves = stability.compare_halves(subject)
        return summarise(subject, tally, halves, found, self.sample.ids)


def _similarity_table(partition: Partition, ids: list[str]) -> pd.DataFrame | None:
    if partition.compared is None:
        return None
    names = [ids[k] for k in partition.compared]
    table = pd.DataFrame(partition.similarity, index=names, columns=names, copy=False)
    whole = partition.sampled or len(names) == len(ids)
    return table if whole else table.reindex(index=ids, columns=ids)
