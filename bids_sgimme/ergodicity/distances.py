"""Jensen–Shannon distances between networks, from the spectra of their Laplacians."""

from collections.abc import Sequence

import numpy as np

from bids_sgimme.compiled import Floats, Ints
from bids_sgimme.workers import SERIAL, Workers

CELLS_AT_ONCE = 200_000


def density(weights: Floats, signed: bool = False) -> Floats:
    """Return a network's Laplacian scaled to unit trace; zeros if it has no weight."""
    weights = weights if signed else np.abs(weights)
    total = weights.sum()
    return (np.diag(weights.sum(axis=1)) - weights) / total if total else np.zeros_like(weights)


def entropies(densities: Floats) -> Floats:
    """Return the von Neumann entropy, in bits, of each matrix of a stack."""
    spectra = np.linalg.eigvalsh(densities)
    return -(spectra * np.log2(np.where(spectra > 0, spectra, 1.0))).sum(axis=-1)


def _from_one(one: Floats, others: Floats, mean_entropies: Floats) -> Floats:
    batch = CELLS_AT_ONCE // one.size
    parts = [entropies((others[k : k + batch] + one) / 2) for k in range(0, len(others), batch)]
    return np.sqrt(np.abs(np.concatenate(parts) - mean_entropies))


def distances_to(one: Floats, densities: Floats) -> Floats:
    """Return the distance from one density matrix to each of a stack."""
    return _from_one(one, densities, (entropies(densities) + entropies(one)) / 2)


def distance_matrix(densities: Floats | Sequence[Floats], workers: Workers = SERIAL) -> Floats:
    """Return the distances between all of a stack of density matrices."""
    stack = np.asarray(densities)
    own, distances = entropies(stack), np.zeros((len(stack), len(stack)))

    def task(rows: Ints) -> None:
        for k in rows:
            row = _from_one(stack[k], stack[k + 1 :], (own[k] + own[k + 1 :]) / 2)
            distances[k, k + 1 :] = distances[k + 1 :, k] = row

    workers.run(task, np.arange(len(stack) - 1), "Jensen–Shannon distances")
    return distances
