"""Find and remove a diary's course over the day, which would pass for paths between its items.

A course shows in that different days rise and fall alike. Its test is the sum of the products
between all pairs of days (Chen and Qin, 2010), which needs no model of the series within a day.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from bids_sgimme.core.compiled import Floats

#: The z of a course. Its distribution is skewed, so chance passes this about once in 200 samples.
MIN_Z = 4.0
#: A course is left in if it makes up less than this share of the variance within days.
MIN_SHARE = 0.02
#: Up to this many times of day each have their own level. More are joined by straight lines.
MAX_LEVELS, KNOTS = 12, 7
#: With fewer days, a person's own course cannot be told from the rest of their series.
MIN_DAYS = 5
#: So many people are enough to show a shared course.
MAX_PEOPLE = 150
#: Ratings without any column of time are searched for days of this many prompts.
PERIODS = np.arange(2, 13)


def _standardised(run: Floats) -> tuple[Floats, Floats]:
    """Return z scores, NaN throughout for an item that never varies, and each item's SD."""
    count = np.maximum(np.isfinite(run).sum(axis=0), 1)
    centred = run - np.nansum(run, axis=0) / count
    varies = np.fmax.reduce(run, initial=-np.inf) > np.fmin.reduce(run, initial=np.inf)
    sd = np.sqrt(np.nansum(centred**2, axis=0) / count)
    return centred / np.where(varies, sd, np.nan), np.where(varies, sd, 0)


class _Days:
    """One run's z scores and a linear spline of their times of day; zero where one is missing."""

    def __init__(self, run: Floats, times: Floats, knots: Floats) -> None:
        self.rows = np.flatnonzero(np.isfinite(times) & np.isfinite(run).any(axis=1))
        self.starts = np.flatnonzero(np.diff(times[self.rows], prepend=np.inf) <= 0)
        values, self.sd = _standardised(run[self.rows])
        self.seen, self.values = np.isfinite(values), np.nan_to_num(values)
        self.spline = np.transpose(
            [np.interp(times[self.rows], knots, at) for at in np.eye(len(knots))]
        )
        # Each item is regressed on the spline about its mean over the rows that the item has.
        count = self.seen.sum(axis=0)[:, None]
        self.mean = self.seen.T @ self.spline / np.maximum(count, 1)
        self.gram = np.tensordot(self.seen, self.spline[:, :, None] * self.spline[:, None], (0, 0))
        self.gram -= (count * self.mean)[:, :, None] * self.mean[:, None]
        self.moments = self.values.T @ self.spline

    def course(self, weights: Floats) -> Floats:
        return np.asarray(self.seen * (self.spline @ weights.T - (self.mean * weights).sum(axis=1)))

    def profiles(self, less: Floats | float = 0.0) -> Floats:
        """Return how each day moves about its own mean, of shape (day, item × knot)."""
        values, lengths = self.values - less, np.diff(self.starts, append=len(self.rows))
        count = np.maximum(np.add.reduceat(self.seen.astype(float), self.starts), 1)
        values -= self.seen * np.repeat(np.add.reduceat(values, self.starts) / count, lengths, 0)
        days = np.add.reduceat(values[:, :, None] * self.spline[:, None], self.starts)
        return days.reshape(len(days), -1)


def _weights(gram: Floats, moments: Floats) -> Floats:
    return np.einsum("kij,kj->ki", np.linalg.inv(gram + 1e-6 * np.eye(gram.shape[1])), moments)


def _days_agree(groups: Iterable[Floats]) -> bool:
    """Say whether the profiles of different days agree within these groups of days."""
    total = variance = most = 0.0
    for days in groups:
        own = (days**2).sum(axis=1)
        products = days @ days.T if len(days) < days.shape[1] else days.T @ days
        total += (days.sum(axis=0) ** 2).sum() - own.sum()
        variance += 2 * ((products**2).sum() - (own**2).sum())
        most += (len(days) - 1) * own.sum()
    return bool(total > max(MIN_Z * np.sqrt(max(variance, 1e-9)), MIN_SHARE * most))


def daily_courses(runs: Sequence[Floats], times: Sequence[Floats]) -> tuple[list[Floats], str]:
    """Return what to subtract from each run, if anything, and if that is "shared" or "own"."""
    known = np.concatenate(times)
    if len(knots := np.unique(known := known[np.isfinite(known)])) < 2:
        return [], ""
    if len(knots) > MAX_LEVELS:
        knots = np.unique(np.quantile(known, np.linspace(0.02, 0.98, KNOTS)))
    every = {k: _Days(*own, knots) for k, own in enumerate(zip(runs, times, strict=True))}
    every = {k: days for k, days in every.items() if len(days.rows) > 1}
    if not every:
        return [], ""
    gram = np.sum([days.gram for days in every.values()], axis=0)
    shared = _weights(gram, np.sum([days.moments for days in every.values()], axis=0))
    long = {k: days for k, days in every.items() if len(days.starts) >= MIN_DAYS}
    some = list(every.values())[:: len(every) // MAX_PEOPLE + 1]
    if _days_agree(days.profiles(days.course(shared)) for days in long.values()):
        whose = "own"
    elif _days_agree([np.vstack([days.profiles() for days in some])]):
        whose = "shared"
    else:
        return [], ""
    courses = [np.zeros(run.shape) for run in runs]
    for k, days in every.items():
        is_own = whose == "own" and k in long
        weights = _weights(days.gram, days.moments) if is_own else shared
        courses[k][days.rows] = days.course(weights) * days.sd
    return courses, whose


def hidden_period(runs: Sequence[Floats]) -> int | None:
    """Return the number of rows after which ratings repeat their course, if there is one.

    Its frequency must have far more power than its neighbours, over all people and items.
    """
    power, count = np.zeros((3, len(PERIODS))), 0
    for run in (run for run in runs if len(run) >= 40):
        values, sd = _standardised(run)
        frequencies = 1 / PERIODS + np.array([0, -1, 1])[:, None] / len(run)
        waves = np.exp(2j * np.pi * frequencies[:, :, None] * np.arange(len(run)))
        power += (np.abs(waves @ np.nan_to_num(values)) ** 2).sum(axis=2) / len(run)
        count += int(np.count_nonzero(sd))
    ratios = power[0] / np.maximum(power[1:].mean(axis=0), 1e-9)
    strength = np.log(np.maximum(ratios, 1)) * np.sqrt(count / 2.5)
    if strength.max() < MIN_Z + 1:
        return None
    # Periods such as 11 and 12 leak into each other, and a day of 6 also shows at 3 and 2.
    best = PERIODS[(power[0] - power[1:].mean(axis=0)).argmax()]
    return int(PERIODS[(strength > MIN_Z + 1) & (PERIODS % best == 0)].max(initial=best))
