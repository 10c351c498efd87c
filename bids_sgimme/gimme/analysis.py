"""One S-GIMME analysis with its guards, in stages that can run in one call or as separate jobs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bids_sgimme.compiled import Ints
from bids_sgimme.errors import DataError
from bids_sgimme.gimme.cohort import Cohort
from bids_sgimme.gimme.evidence import stability
from bids_sgimme.gimme.evidence.existence import SubgroupTest, check_subgroups
from bids_sgimme.gimme.evidence.summary import Stability, summarise
from bids_sgimme.gimme.individual import STATUSES
from bids_sgimme.gimme.kernel.model import ABSENT, FORCED, GROUP, SUBGROUP
from bids_sgimme.gimme.moments import centred_pairs, compute_moments, joined
from bids_sgimme.gimme.search import UNASSIGNED
from bids_sgimme.gimme.smoothness import smoothness_factors
from bids_sgimme.gimme.stages import Stages
from bids_sgimme.gimme.tables import fit_columns, path_table
from bids_sgimme.series import Sample
from bids_sgimme.settings.gimme import Gimme
from bids_sgimme.workers import SERIAL, Workers


@dataclass(frozen=True)
class Result:
    """What an analysis found, for the people who could be modelled, sorted by id."""

    variables: list[str]
    paths: pd.DataFrame
    participants: pd.DataFrame
    similarity: pd.DataFrame | None
    modularity: float
    excluded: dict[str, str]  #: participant id → reason


def _nullable(labels: Ints) -> pd.arrays.IntegerArray:
    return pd.arrays.IntegerArray(labels.copy(), labels == UNASSIGNED)


class Analysis:
    """Holds the models between stages. Call the methods in the order in which they are defined."""

    def __init__(self, sample: Sample, settings: Gimme, seed: int, workers: Workers) -> None:
        moments, reasons = compute_moments(sample, workers)
        self.excluded = {sample.ids[k]: reason for k, reason in reasons.items()}
        if len(reasons) == len(sample.ids):
            name, reason = next(iter(self.excluded.items()))
            raise DataError(f"Nobody can be modelled. For example, {name}: {reason}")
        if reasons:
            usable = np.setdiff1d(np.arange(len(sample.ids)), list(reasons))
            sample, moments = sample.subset(usable.tolist()), moments.subset(usable)
        self.sample, self.moments, self.settings, self.seed = sample, moments, settings, seed
        self.factors = np.ones(len(sample.ids))
        if not settings.as_published:
            self.factors = smoothness_factors(sample, moments, workers)
        n = moments.n_pairs / self.factors
        self.stages = Stages(moments.correlation, n, self.factors, settings, workers)
        self.divided = False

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
        return check_subgroups(*data, self.settings.alpha, self.seed, self.workers)

    def search_group(self) -> None:
        """Find the paths that most people have."""
        self.stages.search_group()

    def find_subgroups(self) -> None:
        """Cluster people, and decide whether the clusters are used."""
        if self.settings.subgroups:
            self.stages.cluster()
            self.divided = self.settings.as_published or self.test.supported

    def finish(self) -> Result:
        """Find the subgroups' and each person's paths."""
        status = self.stages.finish(self.divided)
        cohort, ids, partition = self.stages.cohort, self.sample.ids, self.stages.partition
        paths = path_table(cohort, self.moments, ids, self.sample.variables)
        participants = pd.DataFrame(
            {
                "participant_id": ids,
                "subgroup": _nullable(self.stages.labels),
                "walktrap": _nullable(partition.labels),
                "status": np.array(STATUSES, dtype=object)[status],
                "n_pairs": self.moments.n_pairs,
                "n_effective": cohort.n,
                **fit_columns(cohort, self.moments),
            }
        )
        similarity = None
        if partition.similarity is not None:
            similarity = pd.DataFrame(partition.similarity, index=ids, columns=ids, copy=False)
        return Result(
            self.sample.variables,
            paths,
            participants,
            similarity,
            partition.modularity,
            self.excluded,
        )

    def weights(self) -> pd.DataFrame:
        """Refit everyone with all group and subgroup paths, so that each has an estimate."""
        found = self.stages.cohort
        shared = np.isin(found.level, (GROUP, SUBGROUP)).any(axis=0)
        cohort = Cohort(self.moments.correlation, found.n, SERIAL)
        # Individual paths stay, since leaving them out would bias the others.
        cohort.set_levels(np.where(shared, GROUP, found.level))
        table = path_table(cohort, self.moments, self.sample.ids, self.sample.variables)
        return table[table["level"] == "group"].drop(columns="level").reset_index(drop=True)

    def resample(self, count: int) -> Stability:
        """Repeat the search ``count`` times on resampled data, and on the halves of the scans."""
        stages, p = self.stages, len(self.sample.variables)
        subject = stability.Subject(
            [centred_pairs(*joined(runs, p))[0] for runs in self.sample.runs],
            self.factors,
            self.settings,
            self.divided,
            stages.labels if self.divided else stages.partition.labels,
        )
        found = (stages.cohort.level != ABSENT) & (stages.cohort.level != FORCED)
        tally = stability.resample(subject, found.shape, np.arange(count), self.seed, self.workers)
        halves = stability.compare_halves(subject)
        return summarise(subject, tally, halves, found, self.sample.ids, self.sample.variables)
