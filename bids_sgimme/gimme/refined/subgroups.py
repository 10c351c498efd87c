"""Which paths belong to a subgroup, and which to everyone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bids_sgimme.core.compiled import Codes, Flags, Ints
from bids_sgimme.gimme.kernel.model import ABSENT, GROUP, INDIVIDUAL, SUBGROUP


@dataclass(frozen=True)
class Subgroups:
    """The K sets of people who are searched together."""

    index: Ints  #: (N,) each person's set, from 0
    #: (K,) whether a set can have paths of its own: not one person, or those without a label
    sharing: Flags
    differing: Flags  #: (p, nodes) the pairs of variables on which the sets may differ
    families: Ints  #: (N,)

    @classmethod
    def of(cls, labels: Ints, differing: Flags, families: Ints) -> "Subgroups":
        """Take everyone as one set, unless subgroups differ somewhere."""
        values, index, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        sharing = (values > 0) & (sizes > 1)
        if len(values) > 1 and sharing.any() and differing.any():
            return cls(index, sharing, differing, families)
        return cls(np.zeros_like(index), np.ones(1, bool), differing, families)

    @property
    def divided(self) -> bool:
        """Whether there is more than one set."""
        return len(self.sharing) > 1

    @cached_property
    def members(self) -> list[Ints]:
        """The people of each set."""
        return [np.flatnonzero(self.index == k) for k in range(len(self.sharing))]

    def reconciled(self, shared: Flags, everyone: Flags, node: Ints) -> Flags:
        """Give the sets (K, p, D) the paths of ``everyone`` (p, D) wherever they do not differ.

        ``node`` is the variable of each of the D columns.
        """
        shared = np.where(self.differing[:, node], shared, everyone)
        shared[~self.sharing] = shared[self.sharing].all(axis=0)
        return shared

    def levels(self, shared: Flags, own: Flags) -> Codes:
        """Return everyone's levels from the sets' paths (K, p, D) and their own (N, p, D)."""
        common = np.where(shared.all(axis=0), GROUP, SUBGROUP) if len(own) > 1 else INDIVIDUAL
        level = np.where(own, np.int8(INDIVIDUAL), np.int8(ABSENT))
        return np.where(shared[self.index], np.asarray(common, np.int8), level)
