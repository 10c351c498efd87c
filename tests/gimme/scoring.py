"""Score a fitted model against the truth, as Gates et al. (2017) do."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import solve_discrete_lyapunov

from bids_sgimme import SGIMME
from bids_sgimme.core.partitions import adjusted_rand
from bids_sgimme.core.series import Series, as_sample
from bids_sgimme.gimme.data import model_data
from bids_sgimme.settings.gimme import Gimme
from bids_sgimme.simulate import SimulatedSample

MEASURES = ("path recall", "path precision", "direction recall", "direction precision")


def found_paths(
    model: SGIMME, level: str | None = None, direction: str | None = None
) -> np.ndarray:
    """Mark each person's paths, without the autoregressions; shape (N, p, 2p)."""
    paths, names = model.paths_, pd.Index(model.variables_)
    paths = paths[
        (paths["source"] != paths["target"]) & (paths["level"] == (level or paths["level"]))
    ]
    paths = paths[paths["direction"] == (direction or paths["direction"])]
    found = np.zeros((len(model.labels_), len(names), 2 * len(names)), bool)
    who = pd.Index(model.participants_["participant_id"]).get_indexer(paths["participant_id"])
    columns = names.get_indexer(paths["source"]) + len(names) * paths["lag"].to_numpy()
    found[who, names.get_indexer(paths["target"]), columns] = True
    return found


def undirected(paths: np.ndarray) -> np.ndarray:
    p = paths.shape[-2]
    either = paths.copy()
    either[..., :p] |= paths[..., :p].swapaxes(-1, -2)
    return either


def percent(paths: np.ndarray, among: np.ndarray) -> float:
    """Return the percentage of the paths that are among the others."""
    return 100 * (paths & among).sum() / paths.sum() if paths.any() else np.nan


def score(model: SGIMME, sample: SimulatedSample) -> dict[str, float]:
    """Return the adjusted Rand index, and recovery of the group's and the other paths, in %.

    A true path is recalled if it was found at any level. A path found at a level is precise if
    the person has it. Precision of the other paths counts all that are not true group paths.
    """
    p = sample.weights.shape[1]
    true = (sample.weights != 0) & ~np.tile(np.eye(p, dtype=bool), 2)
    group, found = true & (sample.levels == 0), found_paths(model)
    result = {"ARI": adjusted_rand(model.labels_, sample.labels)}
    for name, wanted, claimed in (
        ("group", group, found_paths(model, "group")),
        ("other", true & ~group, found & ~group),
    ):
        shares = (
            percent(wanted, undirected(found)),
            percent(claimed, undirected(true)),
            percent(wanted, found),
            percent(claimed, true),
        )
        result |= {f"{name} {m}": share for m, share in zip(MEASURES, shares, strict=True)}
    return result


class Found(NamedTuple):
    """What a method found; paths and arrows have the shape (N, p, 2p)."""

    paths: np.ndarray
    arrows: np.ndarray  #: the paths whose direction the method claims
    labels: np.ndarray


def find(series: Series, **options: object) -> Found:
    """Fit S-GIMME. The published search claims the direction of every path."""
    return found_by(SGIMME(**options).fit(series))


def found_by(model: SGIMME) -> Found:
    """Return what a fitted model found."""
    claimed = "supported" if model.search_ == "refined" else None
    return Found(found_paths(model), found_paths(model, direction=claimed), model.labels_)


def score_paths(found: Found, sample: SimulatedSample) -> dict[str, float]:
    """Score paths with their lag and direction, in %."""
    paths, arrows, labels = found
    p, levels = paths.shape[1], sample.levels[: len(paths)]
    true = (sample.weights[: len(paths)] != 0) & ~np.tile(np.eye(p, dtype=bool), 2)
    return {
        "recall": percent(true, paths),
        "precision": percent(paths, true),
        "supported recall": percent(true, arrows),
        "supported precision": percent(arrows, true),
        "own paths": percent(true & (levels == 2), paths),
        "false a person": (paths & ~true).sum() / len(paths),
        "ARI": adjusted_rand(labels, sample.labels) if len(labels) else np.nan,
    }


def beside_true_weights(model: SGIMME, sample: SimulatedSample) -> pd.DataFrame:
    """Return the paths between variables, with each one's ``true`` standardised weight."""
    p, paths = sample.weights.shape[1], model.paths_.query("source != target")
    effects = np.linalg.inv(np.eye(p) - sample.weights[:, :, :p])
    parts = zip(effects, sample.weights[:, :, p:], strict=True)
    sd = np.sqrt([solve_discrete_lyapunov(e @ lag, e @ e.T).diagonal() for e, lag in parts])
    true = (sample.weights * np.tile(sd, 2)[:, None] / sd[:, :, None])[sample.weights != 0]
    truth = sample.paths[["participant_id", "source", "target", "lag"]].assign(true=true)
    return paths.merge(truth, how="left").fillna({"true": 0.0})


def score_edges(found: Found, edges: np.ndarray) -> dict[str, float]:
    """Score edges and arrows at either lag, in %, against the true ``edges`` (p, p)."""
    paths, arrows = (np.any(np.split(m, 2, axis=2), axis=0) for m in found[:2])
    true = np.broadcast_to(edges, paths.shape)
    return {
        "edges found": percent(undirected(true), undirected(paths)),
        "edges true": percent(undirected(paths), undirected(true)),
        "arrow recall": percent(true, arrows),
        "arrow precision": percent(arrows, true),
        "wrong arrows per edge": 100 * (arrows & ~true).sum() / true.sum(),
    }


def count_arrows(found: Found, edges: np.ndarray) -> dict[str, float]:
    """Count a person's arrows at either lag, on average, against the true ``edges`` (p, p).

    The ``chances`` of a wrong arrow are the true connections or, where there is none, the regions.
    """
    arrows, one_way = np.any(np.split(found.arrows, 2, axis=2), axis=0), edges & ~edges.T
    return {
        "one-way": one_way.sum(),
        "found": (arrows & one_way).sum() / len(arrows),
        "chances": np.triu(edges | edges.T).sum() or len(edges),
        "wrong": (arrows & ~edges).sum() / len(arrows),
        "one of two ways": (arrows & edges & edges.T).sum() / len(arrows),
        "with any arrow": int(arrows.any()),
    }


def shared_pairs(model: SGIMME) -> np.ndarray:
    """Mark the pairs (p, p) that a group path joins, at either lag."""
    pairs = np.any(np.split(found_paths(model, "group")[0], 2, axis=1), axis=0)
    return pairs | pairs.T


def p_value(series: Series, seed: int = 0) -> float:
    """Return the p value of the test of subgroups."""
    return model_data(as_sample(series), Gimme(), seed).subgroups[0].p_value
