"""Everyone's models side by side, changed and refitted together."""

from functools import partial

import numpy as np

from bids_sgimme.compiled import Codes, Flags, Floats, Ints
from bids_sgimme.gimme.kernel import batch
from bids_sgimme.gimme.kernel.adequacy import N_INDICES
from bids_sgimme.gimme.kernel.assess import CONVERGED, Scores
from bids_sgimme.gimme.kernel.individual import Rules
from bids_sgimme.gimme.kernel.model import ABSENT, FORCED, STALE, Model
from bids_sgimme.workers import Workers


class Cohort:
    """Models of N people, starting from the autoregressive paths alone.

    Parameters
    ----------
    correlation : ndarray, shape (N, 2p, 2p)
        Of the current values, then the lagged ones.
    n : ndarray, shape (N,)
        The number of pairs that tests take each person to have.
    """

    def __init__(self, correlation: Floats, n: Floats, workers: Workers) -> None:
        count, width, _ = correlation.shape
        p = width // 2
        shape = (count, p, width)
        self.n = np.asarray(n, dtype=np.float64)
        self.workers = workers
        self.everyone = np.arange(count)
        self.model = Model(
            cov=correlation,
            level=np.zeros(shape, np.int8),
            theta=np.zeros(shape),
            psi=np.ones((count, p)),
            loss=np.zeros((count, p)),
            component=np.tile(np.arange(p), (count, 1)),
            state=np.full((count, p), STALE, np.int8),
        )
        self.scores = Scores(
            mi=np.zeros(shape),
            epc=np.zeros(shape),
            beta=np.zeros(shape),
            se=np.ones(shape),
            raw_se=np.zeros(shape),
            indices=np.zeros((count, N_INDICES)),
            log_dets=np.full((count, 2), np.inf),
            flags=np.zeros((count, 4), np.int64),
        )
        self.model.level[:, np.arange(p), p + np.arange(p)] = FORCED
        #: (p, 2p) the paths that a search may free
        self.allowed: Flags = ~np.tile(np.eye(p, dtype=bool), 2)

    @property
    def level(self) -> Codes:
        """Why each path is free, shape (N, p, 2p)."""
        return self.model.level

    def assess(self, people: Ints, wanted: int) -> Ints:
        """Refit where paths changed and fill ``scores``; return the people who converged."""
        self.workers.run(
            partial(batch.assess_people, self.model, self.scores, self.n, wanted), people
        )
        return people[self.scores.flags[people, CONVERGED] == 1]

    def set_path(self, people: Ints, target: int, column: int, level: int) -> None:
        """Free a path at some level, or remove it, for these people."""
        batch.set_path(self.model, people, target, column, level)

    def remove_level(self, level: int) -> None:
        """Remove everyone's paths of one level."""
        held = self.level == level
        self.level[held] = ABSENT
        self.model.theta[held] = 0.0
        self.model.state[held.any(axis=(1, 2))] = STALE

    def search_individuals(self, rules: Rules) -> None:
        """Give each person their own paths."""
        task = partial(batch.search_people, self.model, self.scores, self.n, rules, self.allowed)
        self.workers.run(task, self.everyone, "Individual search")
