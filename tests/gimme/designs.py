"""Simulated and public samples, for the tests and the benchmarks."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import signal
from scipy.io import loadmat

from bids_sgimme.settings.gimme import Simulation
from bids_sgimme.simulate import SimulatedSample, simulate_sgimme
from bids_sgimme.simulate.networks import draw_networks, is_stationary, named_series, run_process
from tests.shared_data import SHARED

FEEDBACK = SHARED / "data" / "feedback_sims"
SIZES = (25, 75, 150)
#: Frontoparietal regions of the AAL atlas, counted from 0.
ELEVEN_REGIONS = (6, 7, 12, 13, 32, 58, 59, 60, 61, 66, 67)

#: The paper's 15 conditions, at its default of 10 regions and 200 time points.
CONDITIONS = [
    {"n_people": people, "n_subgroups": groups, "unequal": unequal}
    for people in SIZES
    for groups, unequal in ((2, False), (3, False), (4, False), (3, True), (4, True))
]


def name_of(condition: dict[str, Any]) -> str:
    shape = "unequal" if condition["unequal"] else "equal"
    return f"N={condition['n_people']} K={condition['n_subgroups']} {shape}"


def paper_samples(
    replications: int, seed: int, **changes: Any
) -> Iterator[tuple[str, SimulatedSample]]:
    for k, condition in enumerate(CONDITIONS):
        for replication in range(replications):
            state = seed + 1000 * k + replication
            yield name_of(condition), simulate_sgimme(random_state=state, **condition | changes)


def without_subgroups(kind: str, n_people: int, seed: int) -> list[np.ndarray]:
    """Return people who are identical, have random paths, lie on a gradient, or vary in length.

    Or they have random paths, and half of them more ``noise``, or a fifth of them ``spikes``.
    """
    rng = np.random.default_rng(seed)
    own = 0 if kind in ("identical", "gradient", "scaled") else 4
    design = Simulation(n_people=n_people, n_subgroups=1, individual_paths=own)
    _, weights, _ = draw_networks(design, rng)
    if kind == "scaled":  # every path grows from a fifth of its strength to all of it
        crossing = ~np.tile(np.eye(design.n_regions, dtype=bool), 2)
        weights[:, crossing] *= rng.uniform(0.2, 1, (n_people, 1))
    while kind == "gradient":  # from one subgroup's network to another's
        _, ends, _ = draw_networks(Simulation(n_people=2, individual_paths=0), rng)
        position = rng.uniform(size=(n_people, 1, 1))
        weights = position * ends[0] + (1 - position) * ends[1]
        if all(map(is_stationary, weights)):
            break
    if kind == "lengths":
        series = run_process(weights, 300, rng)
        return [values[: 100 if k % 2 else 300] for k, values in enumerate(series)]
    series = list(run_process(weights, design.n_timepoints, rng))
    for values in series[:: 2 if kind == "noise" else 5] if kind in ("noise", "spikes") else ():
        rows, size = (slice(None), 0.7) if kind == "noise" else (rng.choice(200, 8), 5)
        values[rows] += size * values.std(axis=0) * rng.normal(size=values[rows].shape)
    return series


def unlike_families(count: int, size: int, seed: int, p: int = 6) -> tuple[np.ndarray, np.ndarray]:
    """Return series and their families. Each family draws its lagged weights about zero."""
    rng, weights = np.random.default_rng(seed), []
    while len(weights) < count * size:
        own = np.hstack([np.zeros((p, p)), 0.3 * np.eye(p) + rng.normal(0, 0.15, (p, p))])
        weights += [own] * size if is_stationary(own) else []
    return run_process(np.array(weights), 300, rng), np.arange(count).repeat(size)


def band_pass(values: np.ndarray, seconds: float) -> np.ndarray:
    """Filter to 0.01-0.08 Hz as nilearn does: fifth-order Butterworth, forwards and back."""
    sos = signal.butter(5, (0.01, 0.08), "bandpass", fs=1 / seconds, output="sos")
    return signal.sosfiltfilt(sos, values, axis=0)


def netsim(number: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the series of Smith et al. (2011), and their edges with targets in rows."""
    content = loadmat(SHARED / "data" / "netsim" / f"sim{number}.mat")
    return content["ts"].reshape(50, 200, -1), content["net"][0].T > 0


def feedback(name: str, folder: Path = FEEDBACK) -> tuple[np.ndarray, np.ndarray]:
    """Return the same for a network of Sanchez-Romero et al. (2019)."""
    files = sorted(folder.glob(f"data/{name}/*"))
    series = np.stack([np.loadtxt(path, skiprows=1) for path in files if path.stat().st_size])
    edges = np.zeros((series.shape[2],) * 2, bool)
    truth = min(folder.glob(f"ground.truth/{name}/*")).read_text()
    for source, target in re.findall(r"X(\d+) --> X(\d+)", truth):
        edges[int(target) - 1, int(source) - 1] = source != target
    return series, edges


def changing_couplings() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the same for the simulations of Schwab et al. (2018), on NetSim's first graph."""
    for path in sorted(SHARED.glob("data/dgm_sim/*.mat")):
        yield loadmat(path)["gfy2s"].transpose(2, 0, 1), netsim(1)[1]


def rowland() -> list[np.ndarray]:
    """Return the diaries of Rowland and Wenzel (2020), with an empty row for each night."""
    table = pd.read_csv(SHARED / "data" / "diaries" / "rowland2020.csv")
    slots = table.assign(slot=7 * table["dayno"] + table["beep"]).set_index("slot")
    people = (own.reindex(range(8, 7 * 41)) for _, own in slots.groupby("subjno"))
    return [own.filter(like="emo").to_numpy(float) for own in people]


def qtab() -> list[np.ndarray]:
    """Return the 146 twins of QTAB, with 48 regions."""
    files = sorted(SHARED.glob("data/qtab_movie/series/sub-*.npy"))
    return [np.load(path).astype(float) for path in files]


def cni(regions: Sequence[int] = ELEVEN_REGIONS) -> list[np.ndarray]:
    """Return the 120 children of the CNI release."""
    files = sorted(SHARED.glob("data/cni_adhd/Training/*/timeseries_aal.csv"))
    return [np.loadtxt(path, delimiter=",")[list(regions)].T for path in files]


def abide(regions: Sequence[int] = ELEVEN_REGIONS) -> list[np.ndarray]:
    """Return the 100 people of ABIDE."""
    files = sorted(SHARED.glob("data/abide_aal/Functional/*.mat"))
    return [loadmat(path)["ROISignals"][:, list(regions)] for path in files]


def mtl() -> list[np.ndarray]:
    """Return the 24 people of the 7 T study, with the 20 subregions that its authors kept."""
    people = []
    for folder in sorted(SHARED.glob("data/mtl_7t/functional/S*")):
        files = sorted(folder.glob("res_tcourse_?.txt"))
        rows = [line.split() for path in files for line in path.read_text().splitlines()[1:]]
        kept = [row[1:] for row in rows if row and not re.search("BG|HEAD|MISC", row[0])]
        people.append(np.array(kept, float).T)
    return people


def abide_cc200() -> tuple[list[np.ndarray], pd.DataFrame]:
    """Return the 518 people of ABIDE with 47 regions, and their phenotypes."""
    folder = SHARED / "data" / "abide_cc200" / "series"
    people = pd.read_csv(folder / "participants.tsv", sep="\t")
    return [np.load(folder / f"{n}.npy").astype(float) for n in people["participant_id"]], people


def arrays(sample: SimulatedSample) -> list[np.ndarray]:
    return [table.to_numpy() for table in sample.series.values()]


def weak_own_paths(seed: int) -> SimulatedSample:
    rng, sample = np.random.default_rng(seed), simulate_sgimme(random_state=seed, n_people=30)
    weights = sample.weights.copy()
    for own, levels in zip(weights, sample.levels, strict=True):
        cells, full = (levels == 2) & (own != 0), own.copy()
        own[cells] = full[cells] * rng.uniform(0.3, 0.8, cells.sum())
        while not is_stationary(own):
            own[cells] = full[cells] * rng.uniform(0.3, 0.8, cells.sum())
    series = named_series(run_process(weights, 1000, rng))
    return SimulatedSample(series, sample.labels, weights, sample.levels)
