"""One S-GIMME analysis, in three stages that can run in one call or as separate jobs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_sgimme.errors import DataError
from bids_sgimme.gimme import search
from bids_sgimme.gimme.cohort import Cohort
from bids_sgimme.gimme.individual import STATUSES
from bids_sgimme.gimme.moments import compute_moments
from bids_sgimme.gimme.tables import fit_columns, path_table
from bids_sgimme.series import Sample
from bids_sgimme.settings.gimme import Gimme
from bids_sgimme.workers import Workers


@dataclass(frozen=True)
class Result:
    """What an analysis found, for the people who could be modelled, sorted by id."""

    variables: list[str]
    paths: pd.DataFrame
    participants: pd.DataFrame
    similarity: pd.DataFrame | None
    modularity: float
    excluded: dict[str, str]  #: participant id → reason


class Analysis:
    """Holds the models between stages. Call the stages in the order they are defined."""

    def __init__(self, sample: Sample, settings: Gimme, workers: Workers) -> None:
        moments, reasons = compute_moments(sample, workers)
        self.excluded = {sample.ids[k]: reason for k, reason in reasons.items()}
        if len(reasons) == len(sample.ids):
            name, reason = next(iter(self.excluded.items()))
            raise DataError(f"Nobody can be modelled. For example, {name}: {reason}")
        if reasons:
            usable = np.setdiff1d(np.arange(len(sample.ids)), list(reasons))
            sample, moments = sample.subset(usable.tolist()), moments.subset(usable)
        self.sample, self.moments, self.settings = sample, moments, settings
        self.cohort = Cohort(moments.correlation, moments.n_pairs.astype(float), workers)
        self.partition = search.Partition(np.ones(len(sample.ids), np.int64))

    def search_group(self) -> None:
        """Find the paths that most people have."""
        search.search_group(self.cohort, self.settings)

    def find_subgroups(self) -> None:
        """Cluster people by how they depart from the group model."""
        if self.settings.subgroups:
            self.partition = search.find_subgroups(self.cohort, self.settings)

    def finish(self) -> Result:
        """Find the subgroups' and each person's paths."""
        cohort, ids, partition = self.cohort, self.sample.ids, self.partition
        subgroups = []
        if self.settings.subgroups:
            subgroups = search.members_of(partition.labels)
            search.search_subgroups(cohort, partition.labels, self.settings)
        status = search.search_individuals(cohort, subgroups, self.settings)
        paths = path_table(cohort, self.moments, ids, self.sample.variables)
        labels = partition.labels
        participants = pd.DataFrame(
            {
                "participant_id": ids,
                "subgroup": pd.arrays.IntegerArray(labels, labels == search.UNASSIGNED),
                "status": np.array(STATUSES, dtype=object)[status],
                "n_pairs": self.moments.n_pairs,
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


def analyse(sample: Sample, settings: Gimme, workers: Workers) -> Result:
    """Run all three stages."""
    analysis = Analysis(sample, settings, workers)
    analysis.search_group()
    analysis.find_subgroups()
    return analysis.finish()
