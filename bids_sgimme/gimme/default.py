"""Run the default search, and give its results."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Codes, Ints
from bids_sgimme.core.workers import SERIAL, Workers
from bids_sgimme.gimme.analysis import (
    Analysis,
    group_rows,
    undo_denoising,
    without_individual_errors,
)
from bids_sgimme.gimme.data import ModelData
from bids_sgimme.gimme.evidence.existence import SubgroupTest
from bids_sgimme.gimme.evidence.stability import Subject
from bids_sgimme.gimme.inputs.spectra import Spectrum
from bids_sgimme.gimme.kernel.model import GROUP, INDIVIDUAL, SUBGROUP
from bids_sgimme.gimme.published import published_analysis
from bids_sgimme.gimme.refined.method import Grouping, Refined, refined_search
from bids_sgimme.gimme.results.tables import path_table
from bids_sgimme.gimme.search.individual import statuses
from bids_sgimme.gimme.search.published import Partition, partition_by_strengths


@dataclass(frozen=True, kw_only=True, eq=False)
class DefaultAnalysis(Analysis):
    """The refined search says which paths people have."""

    refined: Refined | None  #: None once the series are left behind

    @property
    def test(self) -> SubgroupTest:
        """Whether subgroups exist."""
        return self.data.subgroups[0]

    @cached_property
    def paths(self) -> pd.DataFrame:
        """One row per person and path."""
        assert self.refined is not None
        data, supported = self.data, self.refined.networks.supported
        paths = path_table(self.cohort, data.moments, data.sample.ids, data.layout.nodes, supported)
        return without_individual_errors(paths)

    @cached_property
    def weights(self) -> pd.DataFrame:
        """Everyone refitted with all group and subgroup paths of a search that saw no labels."""
        data, found, p = self.data, self.cohort.level, len(self.data.layout.targets)
        if data.given is not None:
            return default_analysis(data.with_changes(given=None), SERIAL).weights
        assert self.refined is not None
        shared = np.asarray(np.isin(found, (GROUP, SUBGROUP)).any(axis=0))
        cohort = data.observed.cohort(self.cohort.n, SERIAL)
        # Individual paths stay, since leaving them out would bias the others.
        level: Codes = np.where(shared, GROUP, found).astype(np.int8)
        level[:, :, :p] *= (level[:, :, :p] != INDIVIDUAL) | ~shared[:, :p].T
        self.refined.estimate(cohort, level)
        undo_denoising(cohort, data)
        return group_rows(path_table(cohort, data.moments, data.sample.ids, data.layout.nodes))

    def without_series(self) -> Self:
        """Return a copy that has all that was learnt from the series, but not the series."""
        full = super().without_series()
        light = replace(full, refined=None)
        vars(light).update(vars(full), refined=None, paths=self.paths)
        return light

    def _subject(self) -> Subject:
        assert self.refined is not None
        data, whitened = self.data, self.refined.bands.series
        people = range(len(data.sample.ids))
        return Subject(
            pairs=[whitened[k].rows() if k in whitened else self._rows(k) for k in people],
            factors=data.factors,
            settings=data.settings,
            divided=self.divided,
            labels=self.labels,
            layout=data.layout,
            seed=data.seed,
            given=data.given is not None,
            refined=self.refined,
        )


def _search(data: ModelData, labels: Ints, workers: Workers) -> Refined:
    motion = np.array([data.metadata.motion.get(name, np.nan) for name in data.people.ids])
    if data.settings.signal == "bold" and np.isnan(motion).any():
        motion = data.abruptness
    recordings = data.recordings() if data.filtered.any() else []
    spectra = {k: Spectrum.of(recordings[k]) for k in np.flatnonzero(data.filtered).tolist()}
    del recordings  # a second copy of everyone's series
    denoising = np.array([own.factor for own in data.denoising])
    return refined_search(
        data.observed,
        spectra,
        n=data.moments.n_pairs / np.where(data.filtered, denoising, data.factors),
        motion=motion,
        grouping=Grouping(data.description, data.strengths, labels, data.given is not None),
        settings=data.settings,
        seed=data.seed,
        workers=workers,
    )


def default_analysis(data: ModelData, workers: Workers) -> DefaultAnalysis:
    """Find subgroups from people's strengths, and then everyone's paths."""
    settings, labels = data.settings, np.ones(len(data.people.ids), np.int64)
    partition, divided = Partition(labels), False
    if settings.finds_subgroups:
        divided = data.given is not None or data.subgroups[0].supported
        labels = data.subgroups[1] if data.given is None else data.given
        partition = partition_by_strengths(data.strengths, settings, data.seed, data.given, workers)
    refined = _search(data, labels, workers)
    cohort = data.observed.cohort(data.moments.n_pairs / data.factors, workers)
    status = statuses(cohort, refined.estimate(cohort, refined.networks.level), settings)
    undo_denoising(cohort, data)
    cohort.workers = SERIAL
    return DefaultAnalysis(
        data=data,
        cohort=cohort,
        labels=labels,
        divided=divided,
        partition=partition,
        status=status,
        n_effective=refined.search.data.n,
        refined=refined,
    )


def analyse(data: ModelData, workers: Workers = SERIAL) -> Analysis:
    """Run S-GIMME with the search that the settings name, for the estimator and the commands."""
    if data.settings.search == "refined":
        return default_analysis(data, workers)
    return published_analysis(data, workers)
