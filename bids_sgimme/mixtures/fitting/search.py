"""Fit a mixture from many random starts, and list the local optima that they reach."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import entr

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.workers import SERIAL, Workers
from bids_sgimme.mixtures.fitting.model import Model
from bids_sgimme.mixtures.fitting.optimize import MAX_STEPS, Optima

#: Two solutions are one mode within these differences in log-likelihood and in means (SD).
SAME_LOGLIK, SAME_MEANS = 0.01, 0.05
#: With more people than this, the starts are screened, and only the best are continued.
MANY_PEOPLE = 3000
#: The rounds of screening: the people that a start sees, its steps, and the starts that are kept.
ROUNDS = ((300, 45, 100), (5000, 21, 20))
#: Starts that share one random sample of people in a round.
STARTS_PER_SAMPLE = 100
#: The steps that a continued start gets on everyone, unless it is the best.
CONTINUED_STEPS = 200
#: Starts of each of the many models that growth mixtures are compared with.
OTHER_STARTS = 20


class NoFitError(DataError):
    """The data cannot support this model, though they may support one with fewer classes."""


@dataclass(frozen=True)
class Mode:
    """A local maximum, with the log-likelihood of the user's data."""

    theta: Floats
    loglik: float
    starts: int
    converged: bool


@dataclass(frozen=True)
class Fit:
    """A model's modes, best first. People are in the model's order."""

    model: Model
    modes: list[Mode]
    n_starts: int
    n_continued: int  #: the starts that passed the screening, or all
    n_collapsed: int
    n_unconverged: int
    why_collapsed: str
    rank: int = 0  #: of the mode that is described

    @property
    def theta(self) -> Floats:
        """The parameters of the mode that is described."""
        return self.modes[self.rank].theta

    @property
    def thetas(self) -> Floats:
        """The parameters of every mode."""
        return np.array([mode.theta for mode in self.modes])

    @property
    def loglik(self) -> float:
        """Its log-likelihood."""
        return self.modes[self.rank].loglik

    @property
    def bic(self) -> float:
        """The Bayesian information criterion; lower is better."""
        return -2 * self.loglik + self.model.n_parameters * float(np.log(self.model.n))

    def posteriors(self) -> Floats:
        """Return person × class probabilities."""
        return self.model.posteriors(self.theta)

    @cached_property
    def statistics(self) -> dict[str, float]:
        """The criteria, the quality of the classification, and the local optima in brief."""
        n, classes, size = self.model.n, self.model.n_classes, self.model.n_parameters
        posteriors, deviance = self.posteriors(), -2 * self.loglik
        disorder = float(entr(posteriors).sum())
        return {
            "n_classes": classes,
            "n": n,
            "loglik": self.loglik,
            "n_parameters": size,
            "aic": deviance + 2 * size,
            "bic": self.bic,
            "sabic": deviance + size * float(np.log((n + 2) / 24)),
            "caic": self.bic + size,
            "icl": self.bic + 2 * disorder,
            "entropy": 1 - disorder / (n * float(np.log(classes))) if classes > 1 else np.nan,
            "share_certain": float(np.mean(posteriors.max(axis=1) > 0.8)),
            "smallest_class": int(np.bincount(posteriors.argmax(axis=1), minlength=classes).min()),
            "n_starts": self.n_starts,
            "starts_continued": self.n_continued,
            "starts_at_best": self.modes[0].starts,
            "starts_collapsed": self.n_collapsed,
            "starts_unconverged": self.n_unconverged,
            "n_modes": len(self.modes),
            "gap": self.modes[0].loglik - self.modes[1].loglik if len(self.modes) > 1 else np.nan,
        }

    @cached_property
    def covariance(self) -> Floats:
        """Class × entry × entry covariances of the estimates."""
        return self.model.covariance(self.theta)

    @cached_property
    def flaws(self) -> list[str]:
        """Signs that the data do not hold this many classes."""
        theta, empty = self.theta, self.model.empty(self.theta)
        found = [f"class {k + 1} is empty, which inflates entropy" for k in np.flatnonzero(empty)]
        members = np.bincount(self.posteriors().argmax(axis=1), minlength=len(theta))
        for k in np.flatnonzero((members < 2) & ~empty):
            found.append(f"class {k + 1} has {'one member' if members[k] else 'no members'}")
        apart = np.abs(theta[:, None, 1:] - theta[None, :, 1:]).max(axis=2)
        for k, other in np.argwhere(np.triu(apart < 0.1 * SAME_MEANS, 1)):
            found.append(f"classes {k + 1} and {other + 1} coincide")
        if self.n_collapsed >= 0.1 * self.n_continued:
            found.append(
                f"{self.n_collapsed} of {self.n_continued} starts collapsed, "
                f"as {self.why_collapsed}"
            )
        if not self.modes[0].converged:
            found.append("the best start did not converge")
        return found

    @property
    def doubts(self) -> list[str]:
        """Signs that the best mode may not be the highest, or not stand out."""
        found, reached = [], self.modes[0].starts
        if self.model.n_classes > 1 and reached < max(0.1 * self.n_continued, 2):
            found.append(f"only {reached} of {self.n_continued} starts reached the best mode")
        if self.rank:
            found.append(
                f"mode {self.rank + 1} is described, since its classes have gaps between them and "
                f"the best mode's do not (log-likelihood {self.modes[0].loglik:.1f})"
            )
        if len(self.modes) >= 50:
            found.append(f"there are {len(self.modes)} modes")
        return found


def _like_first(means: Floats, empty: Flags, kinds: Ints) -> Flags:
    """Say for each solution whether its classes and the first solution's all have a partner."""
    close = np.abs(means[:, :, None] - means[0]).max(axis=3) < SAME_MEANS
    close &= kinds[:, None] == kinds
    return (close.any(axis=2) | empty).all(axis=1) & (close.any(axis=1) | empty[0]).all(axis=1)


def _distinct_modes(model: Model, ends: Optima) -> list[Mode]:
    """Group the ends into modes. Only the best may be unconverged."""
    order = np.argsort(-ends.loglik, kind="stable")[: np.isfinite(ends.loglik).sum()]
    order = order[ends.converged[order] | (ends.loglik[order] > ends.loglik[order[:1]] - 1e-3)]
    theta, loglik = ends.theta[order], ends.loglik[order]
    means, empty, weights = model.means(theta), model.empty(theta), model.weights(theta)
    reach = np.searchsorted(-loglik, SAME_LOGLIK - loglik)
    left, modes = np.ones(len(order), bool), []
    for first in range(len(order)):
        if not left[first]:
            continue
        near = first + np.flatnonzero(left[first : reach[first]])
        if len(near) > 1:
            near = near[_like_first(means[near], empty[near], model.kinds)]
        left[near] = False
        # Exchangeable classes are put in order of size, each kind in its own places.
        ranked = np.empty(model.n_classes, int)
        ranked[np.argsort(model.kinds, kind="stable")] = np.lexsort((-weights[first], model.kinds))
        value, converged = float(loglik[first] + model.jacobian), ends.converged[order[near]].any()
        modes.append(Mode(theta[first, ranked], value, len(near), bool(converged)))
    return modes


def _maximize(model: Model, starts: Floats, pool: Workers, most: int = MAX_STEPS) -> Optima:
    """Maximise in batches whose make-up does not depend on the number of threads."""
    ends = Optima(starts.copy(), np.empty(len(starts)), np.empty(len(starts), bool))
    batch = max(1, min(500, 2_000_000 // (model.n_classes * max(model.n, model.slots.size))))

    def task(firsts: Ints) -> None:
        for first in firsts:
            part = slice(first, first + batch)
            found = model.maximize(starts[part], most)
            ends.theta[part], ends.loglik[part], ends.converged[part] = found

    pool.run(task, np.arange(0, len(starts), batch))
    return ends


def _random_people(model: Model, size: int, rng: np.random.Generator) -> Model:
    return model.subset(np.sort(rng.choice(model.n, size, False))) if size < model.n else model


def _screen(model: Model, starts: Floats, rng: np.random.Generator, pool: Workers) -> Floats:
    """Advance the starts on small samples of people, and keep those that fit a large one best.

    A few steps on everyone would cost as much, and would favour the optima that are reached fast.
    """
    judge = _random_people(model, ROUNDS[-1][0], rng)

    def run_round(starts: Floats, size: int, steps: int) -> tuple[Floats, Floats]:
        firsts = np.arange(0, len(starts), STARTS_PER_SAMPLE)
        size = max(size, 5 * model.n_parameters)
        samples = {first: _random_people(judge, size, rng) for first in firsts}
        moved, loglik = starts.copy(), np.empty(len(starts))

        def task(own: Ints) -> None:
            for first in own:
                part = slice(first, first + STARTS_PER_SAMPLE)
                ends = samples[first].maximize(starts[part], steps)
                # A class that collapses among a few people may be sound among all.
                moved[part][np.isfinite(ends.loglik)] = ends.theta[np.isfinite(ends.loglik)]
                loglik[part] = judge.step(moved[part]).loglik

        pool.run(task, firsts)
        return moved, loglik

    for size, steps, kept in ROUNDS:
        starts, loglik = run_round(starts, size, steps)
        starts = starts[np.argsort(-loglik, kind="stable")[:kept]]
    return starts


def _continue(model: Model, starts: Floats, pool: Workers) -> Optima:
    """Take screened starts further with everyone, and the best of them to its end."""
    ends = _maximize(model, starts, pool, CONTINUED_STEPS)
    for at in np.argsort(-ends.loglik, kind="stable"):
        if not ends.converged[at]:
            last = model.maximize(ends.theta[at][None], MAX_STEPS)
            ends.theta[at], ends.loglik[at], ends.converged[at] = (part[0] for part in last)
        if np.isfinite(ends.loglik[at]):
            break
    return ends


def search(model: Model, n_starts: int, seed: int | None, pool: Workers = SERIAL) -> Fit:
    """Fit ``model``, or raise ``NoFitError`` if every start collapses."""
    rng = np.random.default_rng(None if seed is None else [seed, model.n_classes])
    starts = model.starts(rng, n_starts if model.n_classes > 1 else 1)
    # Surplus classes converge very slowly in a large sample.
    if model.n > MANY_PEOPLE and len(starts) > ROUNDS[-1][-1]:
        ends = _continue(model, _screen(model, starts, rng, pool), pool)
    else:
        ends = _maximize(model, starts, pool)
    modes, collapsed = _distinct_modes(model, ends), ends.theta[np.isnan(ends.loglik)]
    if not modes:
        cause, advice = model.why_collapsed(collapsed)
        raise NoFitError(
            Reason(
                "the model collapsed",
                "With K = {count}, every start collapsed: {cause}. {advice}",
                count=model.n_classes,
                cause=cause,
                advice=advice,
            )
        )
    return Fit(
        model,
        modes,
        n_starts=len(starts),
        n_continued=len(ends.loglik),
        n_collapsed=len(collapsed),
        n_unconverged=len(ends.loglik)
        - len(collapsed)
        - sum(m.starts for m in modes if m.converged),
        why_collapsed=model.why_collapsed(collapsed)[0] if len(collapsed) else "",
    )
