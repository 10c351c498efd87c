"""The simulation of Golino et al., beside its published accuracies.

A hit is an index that is lower for one factor structure than for an even mixture with a second.
The paper's summary gives neither its definition of accuracy nor its length; both are assumed.

python -m benchmarks.ergodicity_paper [pairs of samples a cell]
"""

import itertools
import sys

import numpy as np
import pandas as pd

from bids_sgimme.core.series import as_sample
from bids_sgimme.core.workers import SERIAL
from bids_sgimme.ergodicity.analysis import DynamicNetworks
from bids_sgimme.ergodicity.index import information_index
from bids_sgimme.settings.ergodicity import Ergodicity
from bids_sgimme.simulate.factors import simulate_factors

LENGTH = 50
DESIGN = {
    "people": (50, 100),
    "variables": (4, 6),
    "factors": (2, 3),
    "error": (0.125, 0.25, 0.5),
    "loading": (0.4, 0.6, 0.8),
}
PUBLISHED = {
    "people > 0": 83.48,
    "error == 0.125": 99.98,
    "loading == 0.8": 92.0,
    "variables == 6": 90.16,
    "variables == 4": 76.79,
}
ENCODINGS = ("unweighted", "weighted", "edge list")


def measure(
    cell: dict[str, float], counts: list[int], rng: np.random.Generator
) -> dict[str, float]:
    sample = simulate_factors(
        cell["people"],
        LENGTH,
        cell["variables"] * cell["factors"],
        counts,
        loading=cell["loading"],
        noise_sd=cell["error"],
        random_state=rng,
    )
    settings = Ergodicity(as_published=True, split_half_permutations=199)
    analysis = DynamicNetworks(as_sample(sample.series), settings, SERIAL)
    edges, found = np.array([network.edges for network in analysis.networks]), {}
    for encoding in ENCODINGS:
        settings = Ergodicity(eii_encoding=encoding, eii_repeats=0, eii_draws=100)
        found[encoding] = information_index(edges, analysis.population, settings).eii
    return found


def main(pairs: int = 2) -> None:
    rng, rows = np.random.default_rng(0), []
    for values in list(itertools.product(*DESIGN.values())) * pairs:
        cell = dict(zip(DESIGN, values, strict=True))
        factors = cell["factors"]
        other = 2 if factors == 3 else 4 if cell["variables"] == 4 else 3
        one, mixed = measure(cell, [factors], rng), measure(cell, [factors, other], rng)
        hits = {encoding: one[encoding] < mixed[encoding] for encoding in ENCODINGS}
        rows.append(cell | hits)
    table, columns = pd.DataFrame(rows), list(ENCODINGS)
    summary = pd.DataFrame({cells: 100 * table.query(cells)[columns].mean() for cells in PUBLISHED})
    print(summary.T.assign(published=pd.Series(PUBLISHED)).round(1))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
