"""The default search on networks with a known answer, beside the published one and PCMCI+.

python -m benchmarks.refined [PART...] [--samples N] [--seed N] [--methods NAME...]

PCMCI+ runs per person, on the first few, and needs tigramite to be installed.
"""

import argparse
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from bids_sgimme import SGIMME
from bids_sgimme.simulate import simulate_bold, simulate_sgimme
from tests.gimme.designs import arrays, band_pass, feedback, netsim, paper_samples, weak_own_paths
from tests.gimme.scoring import Found, beside_true_weights, find, score_edges, score_paths

PCMCI_PEOPLE, SIGNALS = 3, ("generic", "bold")
Row = dict[str, object]


def pcmci(series: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return each person's links, and those of them that have an arrow."""
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    graphs = [
        PCMCI(DataFrame(values), ParCorr()).run_pcmciplus(tau_max=1, pc_alpha=0.01)["graph"]
        for values in series[:PCMCI_PEOPLE]
    ]
    links = np.array([np.hstack([graph[:, :, 0].T, graph[:, :, 1].T]) for graph in graphs])
    p = links.shape[1]
    links[:, np.tile(np.eye(p, dtype=bool), 2)] = ""
    open_ends = np.isin(links, ("o-o", "x-x")) & np.tile(np.tri(p, dtype=bool), 2)
    return (links == "-->") | open_ends, links == "-->"


def run(method: str, series: list[np.ndarray], signal: str = "generic") -> Found:
    """Return the paths, the arrows that the method stands by, and the subgroups."""
    if method == "pcmci":
        return Found(*pcmci(series), np.zeros(0))
    if method == "correlations":  # each pair whose correlation is significant and above 0.1
        z = np.arctanh(0.999 * np.array([np.corrcoef(values.T) for values in series]))
        kept = np.abs(z.mean(axis=0)) > np.maximum(0.1, 3.5 * z.std(axis=0) / np.sqrt(len(z)))
        paths = np.tile(np.hstack([np.tril(kept, -1), 0 * kept]) > 0, (len(z), 1, 1))
        return Found(paths, np.zeros_like(paths), np.zeros(0))
    return find(series, search=method, signal=signal)


def paper(method: str, samples: int, seed: int) -> Iterator[Row]:
    for _, sample in paper_samples(-(-samples // 3), seed):
        yield {"data": "15 conditions"} | score_paths(run(method, arrays(sample)), sample)
    harder = {
        "1,000 time points, own paths of .15–.4": {},
        "half strength": {"strength": 0.25},
        "6 paths from a pool of 8": {"pool": 8, "n_subgroups": 3},
        "60 time points": {"n_timepoints": 60},
    }
    for name, design in harder.items():
        for k in range(samples):
            if "1,000" in name:
                sample = weak_own_paths(seed + k)
            else:
                sample = simulate_sgimme(random_state=seed + k, **design)
            yield {"data": name} | score_paths(run(method, arrays(sample)), sample)


def filtered(method: str, samples: int, seed: int) -> Iterator[Row]:
    for k in range(samples):
        sample = simulate_sgimme(random_state=seed + k, n_timepoints=300)
        for seconds in (2.0, 0.8):
            series = [band_pass(values, seconds) for values in arrays(sample)]
            for signal in SIGNALS[: 1 + (method == "refined")]:
                name = f"band-passed, TR {seconds} s, {signal}"
                yield {"data": name} | score_paths(run(method, series, signal), sample)


def published_bold(method: str, samples: int, seed: int) -> Iterator[Row]:
    sets = {f"NetSim {number}": netsim(number) for number in (1, 2, 3, 4)}
    sets |= {name: feedback(name) for name in ("Network1_amp", "Network4_amp", "Network5_cont")}
    for name, (series, edges) in sets.items():
        if method != "pcmci" or len(edges) < 50:
            yield {"data": name} | score_edges(run(method, list(series), "bold"), edges)


def own_bold(method: str, samples: int, seed: int) -> Iterator[Row]:
    designs = {
        "bursts": {},
        "Gaussian": {"bursts": False},
        "bursts, TR 0.8 s, delays of 1 s": {"tr": 0.8, "n_timepoints": 600, "delay_sd": 1.0},
        "bursts, noise up to 1.2": {"noise": (0.3, 1.2)},
    }
    for name, design in designs.items():
        for k in range(samples):
            sample = simulate_bold(random_state=seed + k, n_people=40, n_subgroups=1, **design)
            edges = sample.weights[0, :, :10] != 0
            yield {"data": name} | score_edges(run(method, arrays(sample), "bold"), edges)


def coverage(method: str, samples: int, seed: int) -> Iterator[Row]:
    """Set intervals of true shared paths against each person's true standardised weight."""
    for k in range(samples if method in ("refined", "published") else 0):
        sample = simulate_sgimme(random_state=seed + k)
        paths = beside_true_weights(SGIMME(search=method).fit(sample.series), sample)
        paths = paths.query("level != 'individual'")
        covered = (paths["beta_std"] - paths["true"]).abs() < 1.96 * paths["se"]
        yield {"data": "shared paths", "coverage": 100 * covered.mean()}


PARTS: dict[str, Callable[[str, int, int], Iterator[Row]]] = {
    part.__name__: part for part in (paper, filtered, published_bold, own_bold, coverage)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--samples", type=int, default=12)
    parser.add_argument("--seed", type=int, default=700_000)
    parser.add_argument("--methods", nargs="+", default=["refined", "published"])
    options = parser.parse_args()
    for name in options.parts:
        rows = [
            {"method": method} | row
            for method in options.methods
            for row in PARTS[name](method, options.samples, options.seed)
        ]
        table = pd.DataFrame(rows).groupby(["data", "method"], sort=False).mean()
        print(table.sort_index().round(2).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
