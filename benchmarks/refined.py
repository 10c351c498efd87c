"""The refined search beside the published one, away from the paper's design. Guards are on."""

import argparse

import numpy as np
import pandas as pd

from benchmarks.designs import abide, cni, feedback, netsim, paper_samples
from benchmarks.recovery import found_paths, score, undirected
from bids_sgimme import SGIMME
from bids_sgimme.partitions import adjusted_rand

SEARCHES = ("published", "refined")
DESIGNS = {
    "half strength": {"strength": 0.25},
    "6 paths from a pool of 8": {"pool": 8},
    "100 time points": {"n_timepoints": 100},
}


def show(rows: list[dict[str, object]]) -> None:
    table = pd.DataFrame(rows).groupby(["data", "search"], sort=False).mean()
    print(table.round(2).to_string(), end="\n\n", flush=True)


def harder_designs(replications: int) -> None:
    rows = []
    for name, changes in DESIGNS.items():
        for _, sample in paper_samples(replications, 200_000, **changes):
            for search in SEARCHES:
                found = score(SGIMME(search=search).fit(sample.series), sample)
                kept = ("ARI", "other direction recall", "other direction precision")
                rows.append({"data": name, "search": search} | {k: found[k] for k in kept})
    show(rows)


def known_networks() -> None:
    """Score edges at either lag, and directions by the contemporaneous paths."""
    sets = {f"NetSim {number}": netsim(number) for number in (1, 2, 3, 4)}
    sets |= {name: feedback(name) for name in ("Network1_amp", "Network4_amp", "Network5_cont")}
    rows = []
    for name, (series, edges) in sets.items():
        true = np.broadcast_to(edges, (len(series), *edges.shape))
        for search in SEARCHES:
            now, past = np.split(found_paths(SGIMME(search=search).fit(series)), 2, axis=2)
            joined, truly = undirected(now | past), undirected(true)
            shares = {
                "edge recall": joined[truly],
                "edge precision": truly[joined],
                "direction recall": now[true],
                "direction precision": true[now],
            }
            rows.append({"data": name, "search": search} | {k: v.mean() for k, v in shares.items()})
    show(rows)


def _pairs(series: np.ndarray) -> np.ndarray:
    pairs = np.hstack([series[1:], series[:-1]])
    return pairs - pairs.mean(axis=0)


def unseen_loglik(model: SGIMME, seen: list[np.ndarray], unseen: list[np.ndarray]) -> np.ndarray:
    """Return each person's log-likelihood per unseen time point, given the previous one."""
    names, values = pd.Index(model.variables_), np.full(len(seen), np.nan)
    ids, p = pd.Index(model.participants_["participant_id"]), len(model.variables_)
    for person, paths in model.paths_.groupby("participant_id"):
        k, rows = ids.get_loc(person), np.eye(p, 2 * p)
        columns = names.get_indexer(paths["source"]) + p * paths["lag"].to_numpy()
        rows[names.get_indexer(paths["target"]), columns] = -paths["beta"]
        psi, error = (((_pairs(half[k]) @ rows.T) ** 2).mean(axis=0) for half in (seen, unseen))
        values[k] = (
            np.linalg.slogdet(rows[:, :p])[1] - (np.log(2 * np.pi * psi) + error / psi).sum() / 2
        )
    return values


def real_data() -> None:
    rows = []
    for name, people in (("cni_adhd", cni()), ("abide_aal", abide())):
        people = [series / series.std(axis=0) for series in people]
        first, second = zip(*(np.array_split(series, 2) for series in people), strict=True)
        for guards in (True, False):
            for search in SEARCHES:
                model = SGIMME(search=search, as_published=not guards)
                found, labels, loglik = [], [], []
                for seen, unseen in ((first, second), (second, first)):
                    found.append(found_paths(model.fit(seen)))
                    labels.append(model.labels_)
                    loglik.append(unseen_loglik(model, seen, unseen))
                divided = np.max(labels) > 1
                rows.append(
                    {
                        "data": name + ", guards off" * (not guards),
                        "search": search,
                        "paths a person": np.sum(found) / (2 * len(people)),
                        "path overlap": np.all(found, axis=0).sum() / np.any(found, axis=0).sum(),
                        "ARI of halves": adjusted_rand(*labels) if divided else np.nan,
                        "median unseen loglik": np.nanmedian(loglik),
                    }
                )
    show(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=10)
    known_networks()
    real_data()
    harder_designs(parser.parse_args().replications)


if __name__ == "__main__":
    main()
