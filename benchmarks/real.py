"""The default search and description on real scans, beside the published search and correlations.

python -m benchmarks.real [PART...] [--samples N] [--seed N]
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd

from bids_sgimme import SGIMME
from bids_sgimme.core.partitions import adjusted_rand
from bids_sgimme.core.series import as_sample
from bids_sgimme.gimme.data import model_data
from bids_sgimme.settings.gimme import Gimme
from tests.gimme.designs import abide, abide_cc200, cni, mtl, without_subgroups
from tests.gimme.held_out import recognised
from tests.gimme.scoring import found_paths, undirected

Row = dict[str, object]


def halves(samples: int, rng: np.random.Generator) -> Iterator[Row]:
    for name, people in (("CNI", cni()), ("ABIDE", abide()), ("7 T", mtl())):
        parts = list(zip(*(np.array_split(values, 2) for values in people), strict=True))
        model = SGIMME(signal="bold").fit(parts[0])
        description = model.shared_model_.description
        plain = [description.correlations(as_sample(part)) for part in parts]
        row = {
            "recognised by strengths": recognised(*(model.transform(part) for part in parts)),
            "by correlations": recognised(*plain),
        }
        models = (model, SGIMME(signal="bold").fit(parts[1]))
        for level in ("group", "individual"):
            one, other = (
                undirected(np.any(np.split(found_paths(own, level), 2, axis=2), axis=0))
                for own in models
            )
            row[f"{level} pairs"] = (one.sum() + other.sum()) / 4 / len(people)
            row[f"{level} recur"] = 200 * (one & other).sum() / max(one.sum() + other.sum(), 1)
        yield {"data": name} | row


def drawn_people(
    people: list[np.ndarray], count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Draw people, and 11 regions in a random order; z-score them."""
    regions = rng.permutation(people[0].shape[1])[:11]
    drawn = (people[k][:, regions] for k in rng.permutation(len(people))[:count])
    return [(values - values.mean(axis=0)) / values.std(axis=0) for values in drawn]


def with_planted_paths(series: list[np.ndarray]) -> list[np.ndarray]:
    """Add three paths of .5 to every other person, in place."""
    for values in series[::2]:
        values[:, :3] += 0.5 * values[:, 3:6]
    return series


def _real_sets() -> dict[str, list[np.ndarray]]:
    return {"CNI": cni(), "ABIDE": abide(), "ABIDE, Craddock": abide_cc200()[0]}


def _subgroups(series: list[np.ndarray], signal: str) -> np.ndarray:
    return model_data(as_sample(series), Gimme(signal=signal)).subgroups[1]


def planted(samples: int, rng: np.random.Generator) -> Iterator[Row]:
    """Add three paths of .5 to 45 of 90 people."""
    for name, people in _real_sets().items():
        for _ in range(samples):
            labels = _subgroups(with_planted_paths(drawn_people(people, 90, rng)), "bold")
            index = adjusted_rand(labels, np.arange(90) % 2) if labels.max() > 1 else np.nan
            yield {"data": name, "found": 100 * (labels.max() > 1), "index when found": index}


def one_group(samples: int, rng: np.random.Generator) -> Iterator[Row]:
    for name, people in _real_sets().items():
        for _ in range(samples):
            labels = _subgroups(drawn_people(people, 50, rng), "bold")
            yield {"data": name, "split": 100 * (labels.max() > 1)}
    for kind in ("identical", "random", "gradient", "scaled", "lengths", "noise", "spikes"):
        for _ in range(samples):
            series = without_subgroups(kind, 30, int(rng.integers(2**31)))
            yield {"data": kind, "split": 100 * (_subgroups(series, "generic").max() > 1)}


PARTS = {part.__name__: part for part in (halves, planted, one_group)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--samples", type=int, default=40)
    parser.add_argument("--seed", type=int, default=700_000)
    options = parser.parse_args()
    for name in options.parts:
        rows = PARTS[name](options.samples, np.random.default_rng(options.seed))
        table = pd.DataFrame(rows).groupby("data", sort=False).mean()
        print(table.round(3).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
