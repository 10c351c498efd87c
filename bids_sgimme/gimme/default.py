"""Run the default search, and give its results."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Flags, Floats
from bids_sgimme.core.partitions import UNASSIGNED
from bids_sgimme.core.workers import SERIAL, Workers
from bids_sgimme.gimme.analysis import (
    Analysis,
    group_rows,
    without_individual_errors,
)
from bids_sgimme.gimme.data import ModelData
from bids_sgimme.gimme.evidence.existence import SubgroupTest
from bids_sgimme.gimme.evidence.stability import Original
from bids_sgimme.gimme.kernel.model import ABSENT, FORCED, GROUP, SUBGROUP
from bids_sgimme.gimme.published import PublishedAnalysis, published_analysis
from bids_sgimme.gimme.refined.method import Refined, refined_search
from bids_sgimme.gimme.refined.methods import search_methods
from bids_sgimme.gimme.results.dynamics import FittedPerson, network_people
from bids_sgimme.gimme.results.tables import FIT_COLUMNS, fit_columns
from bids_sgimme.gimme.search.cohort import Cohort
from bids_sgimme.gimme.search.individual import NORMAL, STATUSES, statuses
from bids_sgimme.gimme.search.published import Partition, partition_by_strengths

_STEP = "Fitting the networks"


@dataclass(frozen=True, kw_only=True, eq=False)
class DefaultAnalysis(Analysis):
    """The refined search says which paths to draw, and the hierarchical model gives weights."""

    supported: Flags  #: shaped like ``level``
    n_effective: Floats
    refined: Refined | None  #: None once the series are left behind

    @property
    def test(self) -> SubgroupTest:
        """Whether subgroups exist."""
        return self.data.subgroups[0]

    @cached_property
    def paths(self) -> pd.DataFrame:
        """One row per person and path."""
        paths = self.data.networks.paths(self.data.people.ids, self.level, self.supported)
        return without_individual_errors(paths)

    @cached_property
    def weights(self) -> pd.DataFrame:
        """Everyone's weight on all group and subgroup paths of a search that saw no labels."""
        data, p = self.data, len(self.data.layout.targets)
        if data.given is not None:
            return default_analysis(data.with_changes(given=None), SERIAL).weights
        held = np.isin(self.level, (FORCED, GROUP, SUBGROUP))
        shared, arrows = np.any([held, held & self.supported], axis=1)
        # Where subgroups disagree on a direction, the pair has none.
        both = shared[:, :p] & shared[:, :p].T
        shared[:, :p] &= ~np.triu(both)
        arrows[:, :p] &= ~both
        level = np.where(shared & (self.level != FORCED), GROUP, self.level).astype(np.int8)
        level[:, :, :p][:, shared[:, :p].T] = ABSENT
        supported = np.where(shared, arrows, self.supported)
        paths = data.networks.paths(data.people.ids, level, supported)
        return group_rows(paths).drop(columns="direction")

    def _refitted(self) -> tuple[ModelData, Cohort]:
        # A constant variable has no units, which leaves its person without a likelihood.
        moments = self.data.moments
        moments = moments._replace(sd=np.where(moments.sd > 0, moments.sd, np.nan))
        data = self.data.with_changes(observed=replace(self.data.observed, moments=moments))
        cohort = data.observed.cohort(moments.n_pairs / data.factors, SERIAL)
        cohort.set_levels(self.level)
        return data, cohort

    @cached_property
    def sem(self) -> PublishedAnalysis:
        """The same paths as each person's unified SEM, fitted by maximum likelihood."""
        data, cohort = self._refitted()
        return PublishedAnalysis(
            data=data,
            level=self.level,
            labels=self.labels,
            divided=self.divided,
            partition=self.partition,
            cohort=cohort,
            status=statuses(cohort, np.zeros(len(self.level), bool), data.settings),
            deciding_test=None,
        )

    @cached_property
    def participants(self) -> pd.DataFrame:
        """One row per person. Fit indices would count a filter as misfit, so it leaves them NaN."""
        data = self.data
        n_paths = np.count_nonzero(data.networks.estimable(self.level), axis=(1, 2))
        columns = self._membership(np.full_like(self.labels, UNASSIGNED))
        columns["status"] = STATUSES[NORMAL]
        assert data.observed.correlations is not None
        columns["n_pairs"] = data.observed.correlations.n_whole
        if (partial := data.correlations.n_whole < data.correlations.n_rows).any():
            columns["fiml"] = partial
        columns["n_effective"] = self.n_effective
        fit: dict[str, Any] = dict.fromkeys(FIT_COLUMNS, np.nan)
        if not data.kind.filtered:
            (refitted, cohort), whole = self._refitted(), data.moments.sd.all(axis=1)
            found = fit_columns(cohort, refitted.moments)
            fit = {name: np.where(whole, values, np.nan) for name, values in found.items()}
        return pd.DataFrame(columns | fit | {"n_paths": n_paths})

    def fitted_people(self) -> Iterator[FittedPerson]:
        """Yield each person's network, with their series."""
        return network_people(self.data.networks, self.data.people)

    def without_series(self) -> Self:
        """Return a copy that has all that was learnt from the series, but not the series."""
        light = super().without_series()
        vars(light)["refined"] = None
        return light

    def _original(self) -> Original:
        assert self.refined is not None
        data = self.data
        return Original(
            repeat=self.refined.repeat,
            n_pairs=data.moments.n_pairs,
            factors=np.maximum(data.moments.n_pairs / self.refined.n, 1.0),
            families=data.families,
            divided=self.divided,
            labels=self.labels,
            given=data.given is not None,
            layout=data.layout,
        )


def default_analysis(data: ModelData, workers: Workers) -> DefaultAnalysis:
    """Find subgroups from people's strengths, and then everyone's paths."""
    settings, labels = data.settings, np.ones(len(data.people.ids), np.int64)
    partition, divided = Partition(labels), False
    workers.progress(_STEP, 0, 2)
    if settings.finds_subgroups:
        divided = data.given is not None or data.subgroups[0].supported
        labels = data.subgroups[1] if data.given is None else data.given
        partition = partition_by_strengths(data.strengths, settings, data.seed, labels, workers)
    workers.progress(_STEP, 1, 2)
    refined = refined_search(data, labels, workers)
    workers.progress(_STEP, 2, 2)
    return DefaultAnalysis(
        data=data,
        level=refined.level,
        labels=labels,
        divided=divided,
        partition=partition,
        supported=refined.supported,
        n_effective=refined.n,
        search_methods=search_methods(
            refined.search, labels.max() > 1, bool(np.isfinite(data.motion).any())
        ),
        refined=refined,
    )


def analyse(data: ModelData, workers: Workers = SERIAL) -> Analysis:
    """Run S-GIMME with the search that the settings name, for the estimator and the commands."""
    if data.settings.search == "refined":
        return default_analysis(data, workers)
    return published_analysis(data, workers)
