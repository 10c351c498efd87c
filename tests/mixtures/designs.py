"""Samples of one population, and of true classes, for profiles and for trajectories."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from bids_sgimme.core.compiled import Floats
from bids_sgimme.simulate.classes import NOISE, PSI, TIMES, class_lines

PEOPLE, INDICATORS, APART = 300, 5, 4.0

Rng = np.random.Generator
Scale = Callable[[Floats], Floats]


def skew(z: Floats, skewness: float) -> Floats:
    """Turn normal values into gamma ones with mean 0 and variance 1."""
    if not skewness:
        return z
    shape = 4 / skewness**2
    return (stats.gamma.ppf(stats.norm.cdf(z), shape) - shape) / shape**0.5


def correlated(
    rng: Rng, r: float = 0.5, n: int = PEOPLE, size: int = INDICATORS, factor: Scale = np.asarray
) -> Floats:
    return r**0.5 * factor(rng.normal(size=(n, 1))) + (1 - r) ** 0.5 * rng.normal(size=(n, size))


def heavy(rng: Rng, z: Floats, df: int = 3) -> Floats:
    return z / np.sqrt(rng.chisquare(df, (len(z), 1)) / df)


def profiles(
    rng: Rng,
    count: int = 3,
    layout: str = "line",
    skewness: float = 0,
    shares: list[float] | None = None,
) -> Floats:
    """Neighbouring centres are 4 SD apart in all: on the diagonal, on one indicator, or not."""
    centres = {
        "line": np.outer(range(count), np.full(INDICATORS, INDICATORS**-0.5)),
        "indicator": np.outer(range(count), np.eye(INDICATORS)[0]),
        "simplex": np.eye(count, INDICATORS) / 2**0.5,
    }[layout]
    noise = skew(rng.normal(size=(PEOPLE, INDICATORS)), skewness)
    return APART * centres[rng.choice(count, PEOPLE, p=shares)] + noise


PROFILES = {
    "correlated normal": (1, correlated),
    "skewness 1": (1, lambda rng: skew(correlated(rng), 1)),
    "skewed factor": (1, partial(correlated, r=0.7, factor=partial(skew, skewness=2))),
    "floor at the median": (1, lambda rng: correlated(rng, 0.7).clip(0)),
    "Likert": (1, lambda rng: np.digitize(correlated(rng, 0.6), [-0.5, 0.3, 1, 1.6]) * 1.0),
    "multivariate t, 3 df": (1, lambda rng: heavy(rng, correlated(rng))),
    "60 people, 12 indicators": (1, lambda rng: skew(correlated(rng, 0.3, 60, 12), 1)),
    "2 on one indicator": (2, partial(profiles, count=2, layout="indicator")),
    "2 of 80% and 20%": (2, partial(profiles, count=2, shares=[0.8, 0.2])),
    "3 on a line": (3, profiles),
    "3 on a line, skewness 1": (3, partial(profiles, skewness=1)),
    "3 on one indicator, skewness 1": (3, partial(profiles, layout="indicator", skewness=1)),
    "3 in a triangle": (3, partial(profiles, layout="simplex")),
    "3 in a triangle, skewness 1": (3, partial(profiles, layout="simplex", skewness=1)),
}


def visits(
    rng: Rng,
    centres: ArrayLike = ((0, 0),),
    skewness: float = 0,
    scale: Scale = np.asarray,
    curve: float = 0.0,
    cohorts: tuple[int, ...] = (0,),
    df: int | None = None,
    curve_sd: float = 0.0,
) -> pd.DataFrame:
    """The design of Martin and von Oertzen (2015), in which cohorts may start at other times."""
    z, noise = rng.normal(size=(PEOPLE, 2)), rng.normal(size=(PEOPLE, len(TIMES)))
    if skewness:
        z, noise = skew(z, skewness), skew(noise, skewness)
    if df:
        z, noise = heavy(rng, z, df), rng.standard_t(df, noise.shape)
    lines = rng.choice(centres, PEOPLE) + z @ np.linalg.cholesky(PSI).T
    times = TIMES + rng.choice(cohorts, (PEOPLE, 1))
    if curve_sd:
        curve = rng.normal(curve, curve_sd, (PEOPLE, 1))
    y = scale(lines[:, :1] + lines[:, 1:] * times + curve * times**2 + NOISE**0.5 * noise)
    people = np.arange(PEOPLE).repeat(len(TIMES))
    return pd.DataFrame({"participant_id": people, "time": times.ravel(), "y": y.ravel()})


def hump_and_flat(rng: Rng, height: float = 2.0, n: int = 240, jitter: float = 0.0) -> pd.DataFrame:
    """Half rise by ``height`` and fall again, half stay level; their straight lines are equal."""
    times, humped = TIMES + rng.uniform(-jitter, jitter, (n, len(TIMES))), np.arange(n) % 2
    lines = rng.normal(size=(n, 2)) @ np.linalg.cholesky(PSI).T
    y = lines[:, :1] + lines[:, 1:] * times + rng.normal(0, NOISE**0.5, times.shape)
    y += humped[:, None] * height * (2 - (times - 2) ** 2) / 4
    people = np.arange(n).repeat(len(TIMES))
    return pd.DataFrame({"participant_id": people, "time": times.ravel(), "y": y.ravel()})


TRIANGLE = APART * np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]]) @ np.linalg.cholesky(PSI).T
BOTH = class_lines(3, APART, "both")

TRAJECTORIES = {
    "normal": (1, visits),
    "skewness 2": (1, partial(visits, skewness=2)),
    "floor at the median": (1, partial(visits, scale=lambda y: y.clip(0))),
    "Likert": (1, partial(visits, scale=lambda y: np.rint(y).clip(-1, 3))),
    "t, 3 df": (1, partial(visits, df=3)),
    "curved, three cohorts": (1, partial(visits, curve=0.5, cohorts=(0, 3, 6))),
    "curved": (1, partial(visits, curve=-0.3)),
    "curved, each person differently": (1, partial(visits, curve=-0.3, curve_sd=0.3)),
    "curved, with a floor": (1, partial(visits, curve=-0.15, scale=lambda y: (y + 1).clip(0))),
    "log-normal": (1, partial(visits, scale=lambda y: np.exp(y / 2))),
    "hump and flat": (2, hump_and_flat),
    "hump and flat, own times": (2, partial(hump_and_flat, jitter=0.5)),
    "2 in intercept": (2, partial(visits, centres=class_lines(2, APART, "intercept"))),
    "3 on a line": (3, partial(visits, centres=BOTH)),
    "3 on a line, skewness 1": (3, partial(visits, centres=BOTH, skewness=1)),
    "3 on a line, curved": (3, partial(visits, centres=BOTH, curve=0.5)),
    "3 in a triangle": (3, partial(visits, centres=TRIANGLE)),
    "3 in a triangle, skewness 1": (3, partial(visits, centres=TRIANGLE, skewness=1)),
}
