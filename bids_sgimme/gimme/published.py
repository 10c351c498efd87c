"""Run the published search, and give its results."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Ints
from bids_sgimme.core.workers import SERIAL, Workers
from bids_sgimme.gimme.analysis import (
    Analysis,
    group_rows,
    without_individual_errors,
)
from bids_sgimme.gimme.data import ModelData
from bids_sgimme.gimme.evidence.existence import SubgroupTest, check_subgroups
from bids_sgimme.gimme.evidence.stability import Original, PublishedRepeat
from bids_sgimme.gimme.kernel.assess import ADEQUACY, STABILITY, WEIGHTS
from bids_sgimme.gimme.kernel.model import ABSENT, FIXED, GROUP, SUBGROUP
from bids_sgimme.gimme.results.dynamics import FittedPerson
from bids_sgimme.gimme.results.tables import fit_columns, path_table
from bids_sgimme.gimme.search.cohort import Cohort
from bids_sgimme.gimme.search.individual import STATUSES
from bids_sgimme.gimme.search.stages import Stages


def start_search(data: ModelData, workers: Workers = SERIAL) -> Stages:
    """Return a published search that has not begun."""
    cohort = data.observed.cohort(data.moments.n_pairs / data.factors, workers)
    return Stages(cohort, data.factors, data.settings, data.seed, data.given, data.families)


def _undo_denoising(cohort: Cohort, data: ModelData) -> None:
    """Correct the autoregressions, each by as much as it rests on the region's own residual."""
    people = np.flatnonzero([own.expected is not None for own in data.denoising])
    if not len(people) or data.settings.scope == "pooled":
        return
    p, own = len(data.layout.targets), np.arange(len(data.layout.targets))
    for k in cohort.assess(people, WEIGHTS | ADEQUACY | STABILITY):
        estimates = cohort.model.theta[k, own, p + own]
        share = np.minimum(cohort.model.psi[k] / np.maximum(1 - estimates**2, 1e-9), 1)
        estimated = ~np.isin(cohort.level[k, own, p + own], (ABSENT, FIXED))
        change = np.where(estimated, share * data.denoising[k].correction(estimates), 0.0)
        cohort.model.theta[k, own, p + own] += change
        cohort.scores.beta[k, own, p + own] += change
    cohort.freeze(people)


def _subgroup_test(data: ModelData) -> SubgroupTest:
    alpha, n = data.settings.alpha, data.moments.n_pairs / data.factors
    # Relatives are alike, so only the first of each family is tested.
    first = np.sort(np.unique(data.families[: len(n)], return_index=True)[1])
    test = check_subgroups(data.moments.correlation[first], n[first], alpha, data.seed, data.layout)
    if test.supported and data.search_note and (cause := data.subgroups[0].cause):
        return replace(test, supported=data.subgroups[0].supported, cause=cause)
    return test


@dataclass(frozen=True, kw_only=True, eq=False)
class PublishedAnalysis(Analysis):
    """Weights and their errors are those of each person's unified SEM."""

    cohort: Cohort
    status: Ints  #: positions in ``STATUSES``
    deciding_test: SubgroupTest | None  #: if the subgroups depended on one

    @property
    def sem(self) -> "PublishedAnalysis":
        """The analysis itself."""
        return self

    @cached_property
    def participants(self) -> pd.DataFrame:
        """One row per person."""
        moments, gaps = self.data.moments, self.data.observed.gaps
        columns = self._membership(self.partition.labels)
        columns["status"] = np.array(STATUSES, dtype=object)[self.status]
        columns["n_pairs"] = moments.n_pairs
        if any(gaps):
            columns["fiml"] = [own is not None for own in gaps]
        columns["n_effective"] = self.cohort.n
        return pd.DataFrame(columns | fit_columns(self.cohort, moments))

    def fitted_people(self) -> Iterator[FittedPerson]:
        """Yield the model of each person whose fit converged."""
        cohort, layout, sample, sd = (
            self.cohort,
            self.data.layout,
            self.data.sample,
            self.data.moments.sd,
        )
        p, size = len(layout.targets), len(layout.columns)
        for k in cohort.assess(cohort.everyone, ADEQUACY).tolist():
            cells = cohort.model.theta[k] * layout.units(sd[[k]])[0]
            psi = np.diag(cohort.model.psi[k] * sd[k, :p] ** 2)
            if layout.has_covariances:
                psi += cells[:, size:] + cells[:, size:].T
            yield FittedPerson(
                sample.ids[k], layout, sample.variables, sample.runs[k], cells[:, :size], psi
            )

    @cached_property
    def test(self) -> SubgroupTest:
        """Whether subgroups exist."""
        return self.deciding_test or _subgroup_test(self.data)

    @cached_property
    def paths(self) -> pd.DataFrame:
        """One row per person and path. Only time and exogeneity support a direction."""
        data, layout, p = self.data, self.data.layout, len(self.data.layout.targets)
        given = (layout.node >= p) | (layout.node == np.arange(p)[:, None])
        lagged = (layout.lag > 0) & (data.settings.signal != "bold")
        supported = np.broadcast_to(given | lagged, self.cohort.level.shape)
        paths = path_table(self.cohort, data.moments, data.sample.ids, supported)
        return without_individual_errors(paths) if data.search_note else paths

    @cached_property
    def weights(self) -> pd.DataFrame:
        """Everyone refitted with all group and subgroup paths of a search that saw no labels."""
        data, found = self.data, self.cohort.level
        if data.given is not None:
            return published_analysis(data.with_changes(given=None), SERIAL).weights
        shared = np.isin(found, (GROUP, SUBGROUP)).any(axis=0)
        cohort = data.observed.cohort(self.cohort.n, SERIAL)
        # Individual paths stay, since leaving them out would bias the others.
        cohort.set_levels(np.where(shared, GROUP, found).astype(np.int8))
        if data.search_note:
            _undo_denoising(cohort, data)
        return group_rows(path_table(cohort, data.moments, data.sample.ids))

    def _original(self) -> Original:
        data, pooled = self.data, self.data.settings.scope == "pooled"
        pairs = [self._rows(k) for k in range(len(data.sample.ids))]
        return Original(
            repeat=PublishedRepeat(
                pairs, data.factors, data.settings, data.layout, data.seed, self.divided, data.given
            ),
            n_pairs=data.moments.n_pairs,
            factors=data.factors,
            families=np.zeros(1, np.int64) if pooled else data.families,
            divided=self.divided,
            labels=self.labels if self.divided else self.partition.labels,
            given=data.given is not None,
            layout=data.layout,
        )


def published_analysis(data: ModelData, workers: Workers) -> PublishedAnalysis:
    """Find the group's paths, then the subgroups and theirs, then each person's."""
    stages, test, divided = start_search(data, workers), None, data.settings.finds_subgroups
    stages.search_group()
    if divided and (data.settings.as_published or data.given is not None):
        stages.cluster()
    elif divided:
        # Much of clustering takes one thread, so the test runs beside it.
        pending = workers.begin(lambda: _subgroup_test(data))
        stages.cluster()
        test = pending()
        divided = test.supported
    status, cohort = stages.finish(divided), stages.cohort
    if data.search_note:
        _undo_denoising(cohort, data)
    cohort.workers = SERIAL
    return PublishedAnalysis(
        data=data,
        cohort=cohort,
        labels=stages.labels,
        divided=divided,
        partition=stages.partition,
        status=status,
        level=cohort.level,
        deciding_test=test,
    )
