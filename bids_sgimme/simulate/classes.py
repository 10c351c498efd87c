"""People in known classes: latent profiles, and the trajectories of Martin and von Oertzen."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import UsageError
from bids_sgimme.io.files import write_tsv

#: The paper's covariance of intercept and slope, its residual variance, and its visits.
PSI = np.array([[0.3, 0.2 * np.sqrt(0.06)], [0.2 * np.sqrt(0.06), 0.2]])
NOISE = 0.2
TIMES = np.arange(5.0)
DIRECTIONS = {"slope": (0.0, 1.0), "intercept": (1.0, 0.0), "both": (1.0, 1.0)}

#: The settings that analyse what ``write_demo_tables`` writes, by section.
DEMO_SETTINGS: dict[str, dict[str, Any]] = {
    "profiles": {
        "indicators": ("cognition:*",),
        "outcomes": ("symptoms",),
        "max_profiles": 4,
        "profile_starts": 200,
        "lrt_replicates": 19,
    },
    "growth": {
        "follow": ("reading",),
        "time_origin": 8.0,
        "max_trajectories": 3,
        "lrt_replicates": 19,
        "compare_methods": False,
    },
}


def _ids(n_people: int) -> list[str]:
    return [f"sub-{k:0{len(str(n_people))}}" for k in range(1, n_people + 1)]


def simulate_profiles(
    n_people: int = 120,
    means: ArrayLike = ((-1, -1, -1, -1, -1), (1, 1, 1, 1, 1), (1, 1, 0, -1.5, -1.5)),
    shares: ArrayLike | None = None,
    missing: float = 0.0,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """Simulate latent profiles of independent normal indicators with unit variance.

    Parameters
    ----------
    n_people : int
        The size of the sample.
    means : array, shape (K, J)
        Class × indicator.
    shares : array, shape (K,), optional
        The classes' probabilities; equal by default.
    missing : float
        The probability that a value is missing.
    random_state : int, optional
        The seed.

    Returns
    -------
    DataFrame
        ``participant_id``, the indicators x1, x2, ..., and ``true_class``.
    """
    rng, centres = np.random.default_rng(random_state), np.atleast_2d(np.asarray(means, float))
    classes = rng.choice(len(centres), n_people, p=None if shares is None else np.asarray(shares))
    values = centres[classes] + rng.standard_normal((n_people, centres.shape[1]))
    values[rng.random(values.shape) < missing] = np.nan
    columns = {f"x{j}": column for j, column in enumerate(values.T, 1)}
    return pd.DataFrame({"participant_id": _ids(n_people), **columns, "true_class": classes + 1})


def class_lines(n_classes: int, distance: float, differ: str) -> Floats:
    """Return each class's intercept and slope; neighbours are a Mahalanobis ``distance`` apart."""
    if differ not in DIRECTIONS:
        raise UsageError(f"differ must be one of {', '.join(DIRECTIONS)}, not {differ!r}.")
    step = np.array(DIRECTIONS[differ])
    return np.outer(
        np.arange(n_classes), distance * step / np.sqrt(step @ np.linalg.solve(PSI, step))
    )


def simulate_trajectories(
    n_people: int = 300,
    n_classes: int = 2,
    distance: float = 3.0,
    differ: str = "both",
    jitter: float = 0.0,
    missing: float = 0.0,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """Simulate five visits of equal classes, as Martin and von Oertzen (2015) did.

    Parameters
    ----------
    n_people, n_classes : int
        The size of the sample, and its number of classes.
    distance : float
        Mahalanobis distance between neighbouring classes' intercepts and slopes.
    differ : {"slope", "intercept", "both"}
        What the classes differ in.
    jitter : float
        Beyond the paper: how far a visit's time can stray.
    missing : float
        Beyond the paper: the probability that a visit is missed.
    random_state : int, optional
        The seed.

    Returns
    -------
    DataFrame
        ``participant_id``, ``visit``, ``time``, ``y`` and ``true_class``, a row per visit.
    """
    rng, classes = np.random.default_rng(random_state), np.arange(n_people) % n_classes
    lines = class_lines(n_classes, distance, differ)[classes]
    lines += rng.standard_normal((n_people, 2)) @ np.linalg.cholesky(PSI).T
    times = TIMES + rng.uniform(-jitter, jitter, (n_people, len(TIMES)))
    y = lines[:, :1] + lines[:, 1:] * times + rng.normal(0, np.sqrt(NOISE), times.shape)
    table = {
        "participant_id": np.repeat(_ids(n_people), len(TIMES)),
        "visit": np.tile(np.arange(1, len(TIMES) + 1), n_people),
        "time": times.ravel(),
        "y": y.ravel(),
        "true_class": classes.repeat(len(TIMES)) + 1,
    }
    return pd.DataFrame(table)[rng.random(y.size) >= missing].reset_index(drop=True)


def write_demo_tables(root: Path, subgroups: Mapping[str, int], seed: int = 0) -> None:
    """Add test scores and four yearly visits to a dataset, given each person's subgroup from 1.

    Profiles and trajectories follow the subgroup for most people, and not for a sixth.
    """
    rng, ids = np.random.default_rng(seed), list(subgroups)
    truth = (np.array(list(subgroups.values())) - 1) % 2
    profile, course = (truth ^ (rng.permutation(len(ids)) < len(ids) // 6) for _ in range(2))
    means = np.array([[112, 108, 110, 95, 104], [92, 88, 96, 112, 85]])[profile]
    names = ["verbal", "reasoning", "memory", "speed", "attention"]
    scores = pd.DataFrame(np.rint(rng.normal(means, 6)), columns=names)
    scores.insert(0, "participant_id", ids)
    write_tsv(root / "phenotype" / "cognition.tsv", scores)
    symptoms = {"participant_id": ids, "symptoms": np.rint(rng.normal(10 + 6 * profile, 3))}
    write_tsv(root / "phenotype" / "ratings.tsv", pd.DataFrame(symptoms))
    for name, fast in zip(ids, course == 0, strict=True):
        age = (8 + rng.uniform(0, 1) + np.arange(4) + rng.uniform(-0.2, 0.2, 4)).round(1)
        level, slope = rng.normal([50, 9] if fast else [44, 2], [3, 0.8])
        reading = (level + slope * (age - 8) + rng.normal(0, 1.5, 4)).round(1)
        visits = {"session_id": [f"ses-{k}" for k in range(1, 5)], "age": age, "reading": reading}
        write_tsv(root / name / f"{name}_sessions.tsv", pd.DataFrame(visits))
