"""Score a fitted model against the truth, as Gates et al. (2017) do."""

import numpy as np
import pandas as pd

from bids_sgimme import SGIMME
from bids_sgimme.core.partitions import adjusted_rand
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


def _share(paths: np.ndarray, among: np.ndarray) -> float:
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
            _share(wanted, undirected(found)),
            _share(claimed, undirected(true)),
            _share(wanted, found),
            _share(claimed, true),
        )
        result |= {f"{name} {m}": share for m, share in zip(MEASURES, shares, strict=True)}
    return result
