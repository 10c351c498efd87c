"""Arrows on designs where they are right and where any is wrong, and their stability on real data.

python -m benchmarks.arrows [PART...] [--samples N] [--seed N] [--feedback FOLDER]

FOLDER is simulated/feedbacks of the repository cmu-phil/example-causal-datasets, with all 18
networks of Sanchez-Romero et al. (2019). Without it, the three of the shared data are used.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme import SGIMME
from tests.gimme import designs, false_directions
from tests.gimme.scoring import count_arrows, find, found_paths, shared_pairs

Row = dict[str, object]
WITHOUT_DIRECTION = ("changing", "global", "global Gaussian", "hidden", "symmetric", "motion")


def _counted(name: str, series: np.ndarray, edges: np.ndarray, **options: object) -> Row:
    return {"data": name, "samples": 1} | count_arrows(find(list(series), **options), edges)


def published_bold(options: argparse.Namespace) -> Iterator[Row]:
    for number in (1, 2, 3, 4):
        yield _counted("NetSim", *designs.netsim(number), signal="bold")
    for folder in sorted((options.feedback / "data").iterdir()):
        yield _counted("feedback", *designs.feedback(folder.name, options.feedback), signal="bold")
    for series, edges in designs.changing_couplings():
        yield _counted("changing couplings", series, edges, signal="bold")


def own_bold(options: argparse.Namespace) -> Iterator[Row]:
    for kind in ("steady", "steady and global", *WITHOUT_DIRECTION):
        for k in range(options.samples):
            size = {"count": (30, 60, 120)[k % 3], "p": (5, 8, 10, 14)[k % 4]}
            yield _counted(
                kind, *false_directions.bold(kind, options.seed + k, **size), signal="bold"
            )


def diaries(options: argparse.Namespace) -> Iterator[Row]:
    for kind in ("one-way", "feedback", "correlated", "ratings", "heavy-tailed", "hidden"):
        for k in range(options.samples):
            size = {"count": (30, 60, 120)[k % 3], "length": (240, 80)[k % 2], "p": 5 + k % 4}
            yield _counted(kind, *false_directions.diary(kind, options.seed + k, **size))


def rowland(options: argparse.Namespace) -> Iterator[Row]:
    """Count shared arrows in disjoint halves of the people, and any arrow in surrogates."""
    people, rng = designs.rowland(), np.random.default_rng(options.seed)
    p = people[0].shape[1]
    for _ in range(options.samples):
        halves = np.array_split(rng.permutation(len(people)), 2)
        models = (SGIMME(subgroups=False).fit([people[k] for k in half]) for half in halves)
        one, other = (
            found_paths(model, "group", "supported")[0].reshape(p, 2, p).any(axis=1)
            for model in models
        )
        yield {
            "data": "halves",
            "samples": 1,
            "arrows": one.sum() + other.sum(),
            "alike": 2 * (one & other).sum(),
            "reversed": 2 * (one & other.T).sum(),
        }
        surrogates = [false_directions.surrogate(values, rng) for values in people]
        yield _counted("surrogates", surrogates, np.zeros((p, p), bool))


def without_one(options: argparse.Namespace) -> Iterator[Row]:
    """Leave out each of 60 real people in turn, and keep the least share of shared pairs kept."""
    rng = np.random.default_rng(options.seed)
    sets = {
        "CNI": designs.cni(range(90)),
        "ABIDE": designs.abide_cc200()[0],
        "QTAB": designs.qtab(),
    }
    for name, everyone in sets.items():
        for p in (11, 20, 40)[: options.samples]:
            regions = rng.permutation(everyone[0].shape[1])[:p]
            people = [everyone[k][:, regions] for k in rng.permutation(len(everyone))[:60]]
            whole, *others = (
                shared_pairs(SGIMME(signal="bold").fit(people[:k] + people[k + 1 :]))
                for k in (60, *range(60))
            )
            kept = [100 * (own & whole).sum() / whole.sum() for own in others]
            row = {"pairs": whole.sum() / 2, "least kept": min(kept), "mean kept": np.mean(kept)}
            yield {"data": f"{name}, {p} regions"} | row


PARTS = {part.__name__: part for part in (published_bold, own_bold, diaries, rowland, without_one)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--samples", type=int, default=24)
    parser.add_argument("--seed", type=int, default=700_000)
    parser.add_argument("--feedback", type=Path, default=designs.FEEDBACK)
    options = parser.parse_args()
    for name in options.parts:
        table = pd.DataFrame(PARTS[name](options)).groupby("data", sort=False).sum()
        print(table.round(1).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
