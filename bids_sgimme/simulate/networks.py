"""The generator of Gates et al. (2017): people with group, subgroup and individual paths."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.limits import check_size
from bids_sgimme.settings.gimme import Simulation

#: Among more regions, testing the stationarity after each path would take hours.
MOST_PATH_BY_PATH = 100
BURN_IN = 50
LEVELS = np.array(["group", "subgroup", "individual"])


@dataclass(frozen=True)
class SimulatedSample:
    """Series and the truth behind them, for N people and p regions.

    Parameters
    ----------
    series : dict
        By id, a time × region DataFrame.
    labels : ndarray, shape (N,)
        The true subgroups, from 1.
    weights : ndarray, shape (N, p, 2p)
        Targets in rows; contemporaneous sources, then lagged ones.
    levels : ndarray, shape (N, p, 2p)
        0, 1 or 2 for a group, subgroup or individual path, where the weight is not zero.
    """

    series: dict[str, pd.DataFrame]
    labels: Ints
    weights: Floats
    levels: Ints

    @property
    def paths(self) -> pd.DataFrame:
        """The true paths, with the columns of ``SGIMME.paths_`` up to ``beta``."""
        names = next(iter(self.series.values())).columns.to_numpy()
        who, target, column = np.nonzero(self.weights)
        return pd.DataFrame(
            {
                "participant_id": np.array(list(self.series))[who],
                "source": names[column % len(names)],
                "target": names[target],
                "lag": column // len(names),
                "level": LEVELS[self.levels[who, target, column]],
                "beta": self.weights[who, target, column],
            }
        )


def is_stationary(weights: Floats) -> bool:
    """Say whether feedback within a time point, and the process over time, both die out."""
    p = len(weights)
    now, past = weights[:, :p], weights[:, p:]
    if np.abs(np.linalg.eigvals(now)).max() >= 1 - 1e-9:
        return False
    transition = np.linalg.solve(np.eye(p) - now, past)
    return bool(np.abs(np.linalg.eigvals(transition)).max() < 1 - 1e-9)


def _open_cells(taken: Flags) -> Ints:
    open_cells = ~taken
    open_cells[:, : len(taken)] &= ~taken[:, : len(taken)].T
    return np.flatnonzero(open_cells)


def _draw_together(
    models: Floats, count: int, taken: Flags, strength: float | Floats, rng: np.random.Generator
) -> int:
    """Add paths to a large network many at a time, while that keeps it stationary; count them."""
    p, drawn, batch = len(taken), 0, count
    while p > MOST_PATH_BY_PATH and (batch := min(batch, count - drawn)) > 1:
        cells, new = _open_cells(taken), np.zeros_like(taken)
        new.flat[rng.choice(cells, min(batch, len(cells)), replace=False)] = True
        new[:, :p] &= ~np.triu(new[:, :p].T)
        trial = models + np.multiply.outer(strength, new * np.repeat([1, -1], p))
        if new.any() and all(is_stationary(model) for model in trial):
            models[...], drawn = trial, drawn + int(new.sum())
            taken |= new
        else:
            batch //= 2
    return drawn


def _draw_paths(
    models: Floats, count: int, taken: Flags, strength: float | Floats, rng: np.random.Generator
) -> None:
    """Add the same ``count`` untaken paths to each of ``models``, keeping them stationary."""
    p = len(taken)
    for _ in range(count - _draw_together(models, count, taken, strength, rng)):
        for cell in rng.permutation(_open_cells(taken)):
            target, column = divmod(int(cell), 2 * p)
            models[:, target, column] = strength if column < p else -strength
            if all(is_stationary(model) for model in models):
                taken[target, column] = True
                break
            models[:, target, column] = 0.0
        else:
            raise UsageError(
                f"{p} regions cannot hold this many paths and stay stationary. Ask for fewer or "
                "weaker paths, or for more regions."
            )


def _subgroup_labels(design: Simulation) -> Ints:
    count, groups = design.n_people, design.n_subgroups
    if groups > count:
        raise UsageError(f"{count} people cannot form {groups} subgroups. Ask for more people.")
    if design.unequal and groups > 1:
        first = min(count // 2, count - groups + 1)
        rest = np.arange(count - first) * (groups - 1) // (count - first)
        return np.concatenate([np.ones(first, np.int64), 2 + rest])
    return 1 + np.arange(count) * groups // count


def _overlapping(
    models: Floats, design: Simulation, taken: Flags, rng: np.random.Generator
) -> Floats:
    """Return, for each subgroup, its own stationary selection from one pool of paths."""
    pool = models.copy()
    _draw_paths(pool, design.pool, taken, design.strength, rng)
    cells = np.flatnonzero(pool[0] != models[0])
    found: dict[bytes, Floats] = {}
    for _ in range(1000):
        chosen = np.sort(rng.permutation(cells)[: design.subgroup_paths])
        weights = np.zeros_like(pool[0])
        weights.flat[chosen] = pool.flat[chosen]
        if all(is_stationary(model + weights) for model in models):
            found[chosen.tobytes()] = weights
        if len(found) == design.n_subgroups:
            return np.stack(list(found.values()))
    raise UsageError(
        f"A pool of {design.pool} paths does not give {design.n_subgroups} different subgroups of "
        f"{design.subgroup_paths} paths. Ask for a larger pool."
    )


def _never_drawn(p: int, lagged: bool) -> Flags:
    return np.hstack([np.eye(p, dtype=bool), np.eye(p, dtype=bool) | (not lagged)])


def draw_networks(
    design: Simulation, rng: np.random.Generator, lagged: bool = True
) -> tuple[Ints, Floats, Ints]:
    """Return each person's subgroup, path weights and path levels; all at lag 0 if not lagged."""
    p, labels = design.n_regions, _subgroup_labels(design)
    taken = _never_drawn(p, lagged)
    group = np.hstack([np.zeros((p, p)), (design.autoregression if lagged else 0.0) * np.eye(p)])[
        None
    ]
    opposed = min(design.opposed_paths, design.group_paths)
    _draw_paths(group, design.group_paths - opposed, taken, design.strength, rng)
    subgroups = np.repeat(group, design.n_subgroups, axis=0)
    for k in range(opposed):
        # Each path divides the subgroups in another way.
        bit = k % 2 if design.n_subgroups > 2 else 0
        signs = np.where(np.arange(design.n_subgroups) >> bit & 1, -1, 1)
        _draw_paths(subgroups, 1, taken, design.strength * signs, rng)
    if design.n_subgroups > 1 and design.pool:
        subgroups += _overlapping(subgroups, design, taken, rng)
    elif design.n_subgroups > 1:
        for k in range(design.n_subgroups):
            _draw_paths(subgroups[k : k + 1], design.subgroup_paths, taken, design.strength, rng)
    return labels, *add_individual_paths(subgroups, labels, design, rng, lagged)


def add_individual_paths(
    subgroups: Floats,
    labels: Ints,
    design: Simulation,
    rng: np.random.Generator,
    lagged: bool = True,
) -> tuple[Floats, Ints]:
    """Give each person their subgroup's weights and paths that none has; return the levels too."""
    shared, taken = (subgroups != 0).all(axis=0), (subgroups != 0).any(axis=0)
    taken |= _never_drawn(len(taken), lagged)
    weights = subgroups[labels - 1]
    levels = np.where(shared, 0, np.where(weights != 0, 1, 2))
    for k in range(len(labels)):
        _draw_paths(weights[k : k + 1], design.individual_paths, taken.copy(), design.strength, rng)
    return weights, levels


def run_process(weights: Floats, length: int, rng: np.random.Generator) -> Floats:
    """Drive each person's network with unit white noise; return (N, length, p)."""
    count, p, _ = weights.shape
    effects = np.linalg.inv(np.eye(p) - weights[:, :, :p])
    transition = effects @ weights[:, :, p:]
    values = rng.standard_normal((count, BURN_IN + length, p)) @ effects.transpose(0, 2, 1)
    for t in range(1, BURN_IN + length):
        values[:, t] += np.einsum("kij,kj->ki", transition, values[:, t - 1])
    return values[:, BURN_IN:]


def named_series(people: Floats) -> dict[str, pd.DataFrame]:
    """Give the people of an array (N, time, p) ids, and their regions names."""
    names = pd.Index([f"V{k + 1}" for k in range(people.shape[2])])
    digits = max(len(str(len(people))), 2)
    return {
        f"sub-{k + 1:0{digits}}": pd.DataFrame(values, columns=names)
        for k, values in enumerate(people)
    }


def simulate_sgimme(*, random_state: int | None = 0, **design: Any) -> SimulatedSample:
    """Simulate a sample as in the Monte Carlo study of Gates et al. (2017).

    Parameters
    ----------
    random_state : int
        Seed of the networks and the series.
    **design
        The options of ``sgimme simulate``, with underscores: ``n_people=50``,
        ``n_subgroups=2``, ``n_regions=10``, ``n_timepoints=200`` and so on.

    Returns
    -------
    SimulatedSample
        ``series``, and the true ``labels`` and ``paths``.

    Examples
    --------
    >>> sample = simulate_sgimme(n_people=6, n_subgroups=2)
    >>> sample.labels.tolist()
    [1, 1, 1, 2, 2, 2]
    """
    settings, rng = Simulation(**design), np.random.default_rng(random_state)
    check_size(settings.n_people, settings.n_regions)
    labels, weights, levels = draw_networks(settings, rng)
    series = named_series(run_process(weights, settings.n_timepoints, rng))
    return SimulatedSample(series, labels, weights, levels)
