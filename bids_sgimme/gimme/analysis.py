"""One S-GIMME analysis with its guards, in stages that can run in one call or as separate jobs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.compiled import Floats, Ints
from bids_sgimme.errors import DataError
from bids_sgimme.gimme.communities import check_method
from bids_sgimme.gimme.evidence import stability
from bids_sgimme.gimme.evidence.existence import SubgroupTest, check_subgroups
from bids_sgimme.gimme.evidence.summary import Stability, summarise
from bids_sgimme.gimme.inputs.given import numbered
from bids_sgimme.gimme.inputs.observed import Observed, missing_rule, observe, pool
from bids_sgimme.gimme.inputs.prepare import layout_for, prepare
from bids_sgimme.gimme.inputs.rows import centred, usable_rows
from bids_sgimme.gimme.inputs.smoothness import smoothness_factors
from bids_sgimme.gimme.kernel.model import GROUP, SUBGROUP
from bids_sgimme.gimme.results.tables import covariance_table, fit_columns, path_table
from bids_sgimme.gimme.search.individual import STATUSES
from bids_sgimme.gimme.search.stages import Stages
from bids_sgimme.partitions import nullable
from bids_sgimme.series import Sample
from bids_sgimme.settings.gimme import Gimme
from bids_sgimme.workers import SERIAL, Workers

#: Fit indices average over all pairs of regions. Among more regions than this, they look
#: excellent while many paths are still missing.
MOST_JUDGED_BY_FIT = 20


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


class Analysis:
    """Holds the models between stages. Call the methods in the order in which they are defined.

    ``given`` maps ids to the labels of confirmatory subgroups, and ``intervals`` to the seconds
    between time points, which convolution needs. ``least_factors`` allows for the degrees of
    freedom that denoising took.
    """

    def __init__(
        self,
        sample: Sample,
        settings: Gimme,
        seed: int,
        workers: Workers,
        given: Mapping[str, Any] | None = None,
        intervals: Mapping[str, float] | None = None,
        least_factors: Mapping[str, float] | None = None,
    ) -> None:
        self.layout = layout_for(sample.variables, settings)
        many = len(self.layout.targets) > MOST_JUDGED_BY_FIT
        if many and settings.stop == "standard" and not settings.as_published:
            settings = replace(settings, stop="significance")
        self.settings, self.seed, self.divided = settings, seed, False
        if settings.finds_subgroups:
            check_method(settings.subgroup_method, len(sample.ids))
        self.prepared = prepare(sample, settings, intervals or {})
        #: the modelled people, and the models' owners: the same, unless everyone is pooled
        self.people, observed = self._usable(workers)
        self.sample, self.factors = self.people, np.ones(len(self.people.ids))
        if not settings.as_published:
            least = [(least_factors or {}).get(name, 1.0) for name in self.people.ids]
            self.factors = np.maximum(smoothness_factors(self.people, observed, workers), least)
        if settings.scope == "pooled":
            worth = (observed.moments.n_pairs / self.factors).sum() / observed.moments.n_pairs.sum()
            # R leaves people's means in, where differences between them pass for paths.
            self.sample, observed = pool(self.people, observed, not settings.as_published)
            self.factors = np.array([1 / worth])
        self.observed, self.moments = observed, observed.moments
        self.given: Ints | None = None
        self.names: list[str | None] | None = None
        if given:
            self.given, self.names = numbered(given, self.sample.ids)
        self.stages = self.fresh_stages(workers)

    def _usable(self, workers: Workers) -> tuple[Sample, Observed]:
        sample, self.excluded = self.prepared.sample, dict(self.prepared.excluded)
        observed, reasons = observe(
            sample, self.layout, missing_rule(self.settings, self.layout), workers
        )
        self.excluded |= {sample.ids[k]: reason for k, reason in reasons.items()}
        if len(reasons) == len(sample.ids):
            name, reason = next(iter(self.excluded.items()))
            raise DataError(f"Nobody can be modelled. For example, {name}: {reason}")
        if not reasons:
            return sample, observed
        usable = np.setdiff1d(np.arange(len(sample.ids)), list(reasons))
        return sample.subset(usable.tolist()), observed.subset(usable)

    def fresh_stages(self, workers: Workers = SERIAL) -> Stages:
        """Return a search that has not begun."""
        cohort = self.observed.cohort(self.moments.n_pairs / self.factors, workers)
        return Stages(cohort, self.factors, self.settings, self.seed, self.given)

    @property
    def workers(self) -> Workers:
        """The threads of the present stage."""
        return self.stages.cohort.workers

    @workers.setter
    def workers(self, workers: Workers) -> None:
        self.stages.cohort.workers = workers

    @cached_property
    def test(self) -> SubgroupTest:
        """Whether subgroups exist."""
        data = (self.moments.correlation, self.stages.n)
        return check_subgroups(*data, self.settings.alpha, self.seed, self.layout)

    def search_group(self) -> None:
        """Find the paths that most people have."""
        self.stages.search_group()

    def find_subgroups(self) -> None:
        """Cluster people, and decide whether the clusters are used."""
        if self.settings.finds_subgroups:
            untested = self.settings.as_published or self.given is not None
            # Much of clustering takes one thread, so the test runs beside it.
            verdict = self.workers.begin(lambda: untested or self.test.supported)
            self.stages.cluster()
            self.divided = verdict()

    def finish(self) -> Result:
        """Find the subgroups' and each person's paths."""
        status = self.stages.finish(self.divided)
        cohort, ids, partition = self.stages.cohort, self.sample.ids, self.stages.partition
        paths = path_table(cohort, self.moments, ids, self.layout.nodes)
        gaps = self.observed.gaps
        participants = pd.DataFrame(
            {
                "participant_id": ids,
                "subgroup": nullable(self.stages.labels),
                "walktrap": nullable(partition.labels),
                **({} if self.names is None else {"subgroup_name": self.names}),
                "status": np.array(STATUSES, dtype=object)[status],
                "n_pairs": self.moments.n_pairs,
                **({"fiml": [own is not None for own in gaps]} if any(gaps) else {}),
                "n_effective": cohort.n,
                **fit_columns(cohort, self.moments),
            }
        )
        similarity = None
        if partition.compared is not None:
            names = [ids[k] for k in partition.compared]
            similarity = pd.DataFrame(partition.similarity, index=names, columns=names, copy=False)
            if not partition.sampled and len(names) < len(ids):
                similarity = similarity.reindex(index=ids, columns=ids)
        return Result(
            self.layout.nodes,
            paths,
            participants,
            similarity,
            partition.modularity,
            self.excluded,
            "sampled" if partition.sampled else "exact",
        )

    def weights(self) -> pd.DataFrame:
        """Refit everyone with all group and subgroup paths, so that each has an estimate."""
        found = self.stages.cohort
        shared = np.isin(found.level, (GROUP, SUBGROUP)).any(axis=0)
        cohort = self.observed.cohort(found.n, SERIAL)
        # Individual paths stay, since leaving them out would bias the others.
        cohort.set_levels(np.where(shared, GROUP, found.level))
        table = path_table(cohort, self.moments, self.sample.ids, self.layout.nodes)
        return table[table["level"] == "group"].drop(columns="level").reset_index(drop=True)

    @property
    def responses(self) -> pd.DataFrame | None:
        """The modelled people's responses to events."""
        table = self.prepared.responses
        return None if table is None else table[table["participant_id"].isin(self.people.ids)]

    def covariances(self) -> pd.DataFrame:
        """Return everyone's residual covariances."""
        return covariance_table(self.stages.cohort, self.moments, self.sample.ids)

    def _pairs(self, k: int) -> Floats:
        runs, names, partial = self.sample.runs[k], self.sample.variables, self.observed.gaps[k]
        blocks = usable_rows(runs, names, self.layout, partial is not None)
        return np.ascontiguousarray(centred(blocks, len(self.layout.columns)).T)

    def default_resamples(self) -> int:
        """Return how often the search is repeated unless the user says."""
        cost = 10 * any(self.observed.gaps) + 3 * self.layout.is_general or 1
        regions = len(self.layout.columns) // 2
        return stability.default_resamples(len(self.sample.ids), regions * cost)

    def resample(
        self, count: int, run: Callable[..., stability.Tally] = stability.resample
    ) -> Stability:
        """Repeat the search ``count`` times on resampled data, and on the halves of the scans."""
        stages = self.stages
        subject = stability.Subject(
            [self._pairs(k) for k in range(len(self.sample.ids))],
            self.factors,
            self.settings,
            self.divided,
            stages.labels if self.divided else stages.partition.labels,
            self.layout,
            self.seed,
            self.given is not None,
        )
        found = stability.chosen_paths(stages.cohort.level)
        tally = run(subject, found.shape, np.arange(count), self.seed, self.workers)
        halves = stability.compare_halves(subject)
        return summarise(subject, tally, halves, found, self.sample.ids)
