"""Everyone's models side by side, changed and refitted together."""

from functools import partial

import numpy as np

from bids_sgimme.compiled import Codes, Flags, Floats, Ints
from bids_sgimme.gimme.kernel.adequacy import N_INDICES
from bids_sgimme.gimme.kernel.assess import CONVERGED, Scores, assess_people
from bids_sgimme.gimme.kernel.model import ABSENT, FORCED, STALE, Model, set_paths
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
            flags=np.zeros((count, 3), np.int64),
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
        self.workers.run(partial(assess_people, self.model, self.scores, self.n, wanted), people)
        return people[self.scores.flags[people, CONVERGED] == 1]

    def set_paths(self, people: Ints, cells: Ints, level: int) -> None:
        """Free one path of each person at some level, or remove it. Cells count along the rows."""
        set_paths(self.model, people, cells, level)

    def set_path(self, people: Ints, target: int, column: int, level: int) -> None:
        """Do the same with one path for all of these people."""
        self.set_paths(people, np.full(len(people), target * self.level.shape[2] + column), level)

    def set_levels(self, level: Codes) -> None:
        """Replace everyone's paths."""
        changed = ((level == ABSENT) != (self.level == ABSENT)).any(axis=(1, 2))
        self.level[...] = level
        self.model.theta[level == ABSENT] = 0.0
        self.model.state[changed] = STALE
