"""Jensen–Shannon distances between networks, from the entropies of their Laplacians."""

from collections.abc import Sequence

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.workers import SERIAL, Workers
from bids_sgimme.ergodicity.entropy import NODES, mean_entropies

CELLS_AT_ONCE = 200_000


def density(weights: Floats, signed: bool = False) -> Floats:
    """Return a network's Laplacian scaled to unit trace; zeros if it has no weight."""
    weights = weights if signed else np.abs(weights)
    total = weights.sum()
    return (np.diag(weights.sum(axis=1)) - weights) / total if total else np.zeros_like(weights)


def _mean_entropies(one: Floats, others: Floats, signed: bool) -> Floats:
    """Return the von Neumann entropy, in bits, of the mean of one matrix with each of a stack."""
    if not signed:
        return mean_entropies(one, others, NODES)
    # Negative weights can give negative eigenvalues, which EGAnet leaves out.
    batch = CELLS_AT_ONCE // one.size + 1
    means = ((others[k : k + batch] + one) / 2 for k in range(0, len(others), batch))
    spectra = np.concatenate([np.linalg.eigvalsh(part) for part in means])
    return -(spectra * np.log2(np.where(spectra > 0, spectra, 1.0))).sum(axis=-1)


class Densities:
    """A stack of density matrices, to measure distances to."""

    def __init__(self, matrices: Floats | Sequence[Floats], signed: bool = False) -> None:
        self.matrices, self.signed = np.ascontiguousarray(matrices), signed
        self.entropies = np.array([self._entropy(matrix) for matrix in self.matrices])

    def _entropy(self, matrix: Floats) -> float:
        return float(_mean_entropies(matrix, matrix[None], self.signed)[0])

    def distances_from(self, one: Floats, start: int = 0) -> Floats:
        """Return the distance from a density matrix to each of these, from ``start`` on."""
        means = _mean_entropies(one, self.matrices[start:], self.signed)
        return np.sqrt(np.abs(means - (self._entropy(one) + self.entropies[start:]) / 2))

    def distance_matrix(self, workers: Workers = SERIAL) -> Floats:
        """Return the distances between all of these."""
        distances = np.zeros((len(self.matrices), len(self.matrices)))

        def task(rows: Ints) -> None:
            for k in rows.tolist():
                row = self.distances_from(self.matrices[k], k + 1)
                distances[k, k + 1 :] = distances[k + 1 :, k] = row

        workers.run(task, np.arange(len(distances) - 1), "Jensen–Shannon distances")
        return distances
