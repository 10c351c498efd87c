"""Estimate everyone's network of derivatives, and test or cluster any set of people."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bids_sgimme.core.checks import check_series
from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.families import families_of
from bids_sgimme.core.reasons import Named, Reason, shared_reason
from bids_sgimme.core.series import Sample, checked_tr
from bids_sgimme.core.spikes import spike_table
from bids_sgimme.core.workers import Workers
from bids_sgimme.ergodicity.derivatives import (
    Derivatives,
    person_derivatives,
    pooled_correlation,
    refuse_copies,
)
from bids_sgimme.ergodicity.index import Index, information_index
from bids_sgimme.ergodicity.information_clustering import InformationClustering, cluster_networks
from bids_sgimme.ergodicity.networks import PartialCorrelationNetwork, estimate_network
from bids_sgimme.ergodicity.split_half import Halves, SplitHalf
from bids_sgimme.settings.ergodicity import Ergodicity

MIN_PEOPLE = 2
#: A label by participant id, or labels in the order in which the people were given.
Labels: TypeAlias = Mapping[Any, Any] | Sequence[Any] | np.ndarray | pd.Series


def members_by_label(labels: Sequence[Any]) -> dict[Any, Ints]:
    """Return the positions of each label but None: numbers in order, then text."""
    members = defaultdict(list)
    for position, label in enumerate(labels):
        if label is not None:
            members[label.item() if isinstance(label, np.generic) else label].append(position)
    order = sorted(
        members, key=lambda x: (0, x, "") if isinstance(x, int | float) else (1, 0, str(x))
    )
    return {label: np.array(members[label]) for label in order}


@dataclass(frozen=True)
class ErgodicityTests:
    """Both tests of some people, with why either gave no answer."""

    n_people: int
    network: PartialCorrelationNetwork
    split_half: SplitHalf
    ergodic: bool | None
    index: Index
    notes: list[str]


class DynamicNetworks:
    """Holds the people who have a network, sorted by id. Positions refer to ``ids``."""

    def __init__(
        self,
        sample: Sample,
        settings: Ergodicity,
        workers: Workers,
        seed: int | None = 0,
        sites: Mapping[str, Any] | None = None,
        tr: float | None = None,
        families: Mapping[str, Any] | None = None,
    ) -> None:
        if tr is not None:
            checked_tr(tr)
        mends = not settings.as_published
        spikes = settings.censor_spikes and mends
        sample = check_series(sample, spikes=spikes, joins=mends, daily=mends)
        self.spikes = spike_table(sample)
        self.settings, self.regions, self.tr = settings, sample.variables, tr
        self.seed = int(np.random.default_rng(seed).integers(2**62))
        found = self._estimate(sample, workers)
        self.excluded = {name: why for name, why in found.items() if isinstance(why, str)}
        usable = {name: both for name, both in found.items() if not isinstance(both, str)}
        if not usable:
            name, reason = next(iter(self.excluded.items()))
            raise DataError(
                Reason(
                    "nobody has a network",
                    "Nobody has a network. For example, {name}: {why}",
                    name=Named(name),
                    why=shared_reason(reason),
                )
            )
        self.ids = list(usable)
        self.derivatives = [own for own, _ in usable.values()]
        self.networks = [network for _, network in usable.values()]
        self.everyone = np.arange(len(self.ids))
        self.site_members = self.members(sites or {})
        self.sites = np.zeros(len(self.ids), np.int64)  # people of unknown site stay together
        for code, members in enumerate(self.site_members.values(), 1):
            self.sites[members] = code
        self.families = families_of(pd.DataFrame({"family": families or {}}, self.ids), "family")
        self._tested: dict[bytes, ErgodicityTests] = {}
        self.population = self.pooled(self.everyone)

    @cached_property
    def halves(self) -> Halves:
        """Everyone's halves."""
        return Halves(self.derivatives, self.settings, self.tr, self.families)

    @cached_property
    def split_half(self) -> SplitHalf:
        """The split-half test of everyone."""
        return self.halves.test(self.everyone, self.sites, self.seed)

    def _estimate(
        self, sample: Sample, workers: Workers
    ) -> dict[str, tuple[Derivatives, PartialCorrelationNetwork] | str]:
        """Return each person's derivatives and network, or why there is none."""
        found: dict[str, tuple[Derivatives, PartialCorrelationNetwork] | str] = dict.fromkeys(
            sample.ids, ""
        )

        def task(people: Ints) -> None:
            for k in people:
                try:
                    own = person_derivatives(sample.runs[k], self.regions, self.settings)
                    correlation = pooled_correlation([own])
                    refuse_copies(correlation, self.regions)
                    found[sample.ids[k]] = own, self._network(correlation, len(own.times))
                except DataError as error:
                    found[sample.ids[k]] = shared_reason(error)

        workers.run(task, np.arange(len(sample.ids)), "Networks of derivatives")
        return found

    def _network(self, correlation: Floats, n: int) -> PartialCorrelationNetwork:
        return estimate_network(correlation, n, self.settings.ebic_gamma, self.seed)

    def members(self, labels: Mapping[str, object]) -> dict[object, Ints]:
        """Return the positions of the people with each label, given labels by id."""
        return members_by_label([labels.get(name) for name in self.ids])

    def pooled(self, members: Ints) -> PartialCorrelationNetwork:
        """Return the network of these people's stacked derivatives."""
        people = [self.derivatives[k] for k in members]
        return self._network(pooled_correlation(people), sum(len(own.times) for own in people))

    def cluster(self, workers: Workers) -> InformationClustering:
        """Cluster people by the distances between their networks."""
        return cluster_networks(
            self.networks,
            self.population,
            self.settings,
            people_differ=self.split_half.ergodic is False,
            families=self.families,
            seed=self.seed,
            workers=workers,
        )

    def test(self, members: Ints, workers: Workers) -> ErgodicityTests:
        """Run both tests on these people and their pooled network. Partitions can share a group."""
        key = members.tobytes()
        if key not in self._tested:
            self._tested[key] = self._test(members, workers)
        return self._tested[key]

    def _test(self, members: Ints, workers: Workers) -> ErgodicityTests:
        network, split_half, some = self.population, self.split_half, len(members) < len(self.ids)
        if some:
            network = self.pooled(members)
            split_half = self.halves.test(members, self.sites, self.seed)
        ergodic, index, notes = split_half.ergodic, Index(), []
        if len(members) < MIN_PEOPLE:
            return ErgodicityTests(
                1, network, split_half, None, index, ["One person cannot be tested."]
            )
        if ergodic is None:
            notes.append(
                f"The split-half test can compare {split_half.n_people} of {len(members)} people, "
                f"and with {self.settings.split_half_permutations:,} permutations could never "
                f"reach p ≤ {self.settings.alpha:g}. It needs more people with long enough series."
            )
        edges = np.array([self.networks[k].edges for k in members])
        try:
            index = information_index(
                edges,
                network,
                self.settings,
                self.seed,
                workers,
                families=self.families[members],
                quick=some,
            )
        except DataError as error:
            notes.append(shared_reason(error))
        return ErgodicityTests(len(members), network, split_half, ergodic, index, notes)
