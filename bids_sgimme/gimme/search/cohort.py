"""Everyone's models side by side, changed and refitted together."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bids_sgimme.core.compiled import Codes, Flags, Floats, Ints
from bids_sgimme.core.workers import Workers
from bids_sgimme.gimme.inputs.gaps import Gaps, general_state
from bids_sgimme.gimme.inputs.layout import Layout, plain_layout
from bids_sgimme.gimme.kernel.assess import CONVERGED, KNOWN, Scores, assess_people
from bids_sgimme.gimme.kernel.general.assess import assess_general
from bids_sgimme.gimme.kernel.indices import N_INDICES
from bids_sgimme.gimme.kernel.model import ABSENT, FITTED, STALE, Model, set_paths


class Cohort:
    """Models of N people, starting from the paths that the layout gives.

    Parameters
    ----------
    correlation : ndarray, shape (N, D, D)
        Of the layout's columns.
    n : ndarray, shape (N,)
        The number of pairs that tests take each person to have.
    layout : Layout, optional
        By default the current values, the lagged ones, and the autoregressive paths.
    sd : ndarray, shape (N, D), optional
        Of the columns; needed where the layout fixes values.
    gaps : list, optional
        Each person's incomplete rows, or None.
    """

    def __init__(
        self,
        correlation: Floats,
        n: Floats,
        workers: Workers,
        layout: Layout | None = None,
        sd: Floats | None = None,
        gaps: Sequence[Gaps | None] = (),
    ) -> None:
        count = len(correlation)
        self.layout = layout or plain_layout(correlation.shape[1] // 2)
        p, width = self.layout.start.shape
        shape = (count, p, width)
        self.n = np.asarray(n, dtype=np.float64)
        self.workers = workers
        self.everyone, self._any_frozen = np.arange(count), False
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
        self.model.level[:] = self.layout.start
        #: (p, width) the cells that a search may free
        self.allowed: Flags = self.layout.allowed.copy()
        self.gaps = list(gaps) or [None] * count
        #: (N,) whose fits need the general kernel
        self.is_general = np.array([own is not None for own in self.gaps]) | self.layout.is_general
        self.general = general_state(correlation, self.gaps) if self.is_general.any() else None
        if self.layout.fixed.any():
            assert sd is not None
            self.model.theta[:] = self.layout.fixed / self.layout.units(sd)

    @property
    def level(self) -> Codes:
        """Why each path is free, shape (N, p, width)."""
        return self.model.level

    def assess(self, people: Ints, wanted: int) -> Ints:
        """Refit where paths changed and fill ``scores``; return the people who converged."""
        asked, due = (self.scores, self.n, self.layout.lags, wanted), people
        if self._any_frozen:  # if all are, no kernel need be compiled
            stale = (self.model.state[people] == STALE).any(axis=1)
            due = people[stale | (self.scores.flags[people, KNOWN] != -1)]
        plain = due
        if self.general is not None:
            task = partial(assess_general, self.model, self.general, *asked)
            self.workers.run(task, due[self.is_general[due]])
            plain = due[~self.is_general[due]]
        if len(plain):
            self.workers.run(partial(assess_people, self.model, *asked), plain)
        return people[self.scores.flags[people, CONVERGED] == 1]

    def freeze(self, people: Ints) -> None:
        """Keep these people's estimates and scores as they are, for they were made elsewhere."""
        self.model.state[people], self.scores.flags[people, KNOWN] = FITTED, -1
        self._any_frozen = True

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
