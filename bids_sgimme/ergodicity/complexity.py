"""The mean compressed size of a table whose rows are drawn at random.

Most of a draw's departure from the mean follows from how many of its rows and digits are new to
the compressor, which remembers the last 32 KiB. The expectations of those counts are known.
Regressing them out (control variates) leaves the mean as it is and removes most of the variance.
"""

from dataclasses import dataclass
from importlib.metadata import version
from typing import NamedTuple, Self

import deflate
import numpy as np

from bids_sgimme.core.compiled import Floats, Ints, kernel
from bids_sgimme.core.workers import SERIAL, Workers

SEPARATOR = ", "
#: R's, so that a text has the same size here as in EGAnet.
LEVEL = 6
#: Draws that are needed to estimate the control variates' slopes.
MIN_FIT = 40
#: Draws are made, and given to a thread, in batches of this many bytes.
BYTES_AT_ONCE = 200_000
#: How far back the compressor looks for a repeat.
WINDOW_BYTES = 32_768


def compressor() -> str:
    """Name the compressor, on which the index depends."""
    return f"libdeflate, from deflate {version('deflate')}, level {LEVEL}"


@kernel
def _add_new_weights(
    draws: Ints, codes: Ints, weights: Floats, window: int, last: Ints, sums: Floats
) -> None:
    """For each draw, add the weights of the codes that are not among the ``window`` rows before."""
    for k in range(len(draws)):
        for code in range(len(weights)):
            last[code] = -window - 1
        for at in range(draws.shape[1]):
            code = codes[draws[k, at]]
            sums[k] += weights[code] if at - last[code] > window else 0.0
            last[code] = at


class Table:
    """Rows of text: each pair's ``i, j`` and, unless they are blank, its value."""

    def __init__(self, labels: list[str], values: list[str]) -> None:
        rows = list(map(SEPARATOR.join, zip(labels, values, strict=True))) if values[0] else labels
        size = len(rows)
        self.rows = np.fromiter(rows, object, size)
        self.bytes = len(SEPARATOR.join(rows))
        self._window = window = min(WINDOW_BYTES * size // self.bytes, size)
        # A value's code is the first row that has it.
        codes = np.fromiter(map(dict[str, int]().setdefault, values, range(size)), np.int64, size)
        digits = np.fromiter(map(len, values), float, size)

        def times_new(share: Floats | float) -> Floats | float:
            """Return how often a code that this share of the rows has is new, on average."""
            unseen = (1 - share) ** window
            return 1 - unseen + (size - window) * share * unseen

        #: For each control variate, the rows' codes, each code's weight, and the mean sum.
        self._controls = (
            (np.arange(size), np.ones(size), size * times_new(1 / size)),
            (codes, digits, digits.dot(times_new(np.bincount(codes, minlength=size) / size))),
        )

    def draw(self, count: int, replace: bool, rng: np.random.Generator) -> Ints:
        """Return ``count`` resamples, or permutations, of the row numbers."""
        size = len(self.rows)
        if replace:
            return rng.integers(size, size=(count, size))
        return rng.permuted(np.tile(np.arange(size), (count, 1)), axis=1)

    def batches(self, count: int) -> list[int]:
        """Divide a number of draws into those that are made at once."""
        most = BYTES_AT_ONCE // self.bytes + 1
        return [min(most, count - start) for start in range(0, count, most)]

    def sizes(self, draws: Ints) -> Floats:
        """Return the compressed bytes of each draw. A table of few rows has few different ones."""
        texts = list(map(SEPARATOR.join, self.rows[draws].tolist()))
        sizes = {text: len(deflate.zlib_compress(text.encode(), LEVEL)) for text in set(texts)}
        return np.array([sizes[text] for text in texts], dtype=float)

    def controls(self, draws: Ints) -> Floats:
        """Return each resample's new rows and its new values' digits, less their means."""
        sums, last = np.empty((2, len(draws))), np.empty(len(self.rows), np.int64)
        for own, (codes, weights, mean) in zip(sums, self._controls, strict=True):
            own[:] = -mean
            _add_new_weights(draws, codes, weights, self._window, last, own)
        return sums.T


class Size(NamedTuple):
    """A mean compressed size in bytes."""

    mean: float
    error: float  #: its Monte Carlo standard error


@dataclass(frozen=True)
class SizeEstimator:
    """Measures tables that resemble the one it was fitted to."""

    replace: bool
    slopes: Floats
    noise: float  #: the standard deviation that is left in one draw

    @classmethod
    def fit(
        cls, table: Table, count: int, replace: bool, seed: list[int], workers: Workers = SERIAL
    ) -> tuple[Self, Size]:
        """Measure a table with ``count`` draws, and learn the slopes from them."""
        sizes, controls, batches = np.empty(count), np.zeros((count, 2)), table.batches(count)

        def task(part: Ints) -> None:
            for k in part.tolist():
                draws = table.draw(batches[k], replace, np.random.default_rng([*seed, k]))
                at = slice(k * batches[0], (k + 1) * batches[0])
                sizes[at] = table.sizes(draws)
                if replace and count >= MIN_FIT:
                    controls[at] = table.controls(draws)

        workers.run(task, np.arange(len(batches)), "Ergodicity Information Index")
        slopes = np.linalg.lstsq(controls - controls.mean(axis=0), sizes - sizes.mean(), 1e-8)[0]
        adjusted = sizes - controls @ slopes
        noise = float(adjusted.std(ddof=1)) if count > 1 else np.nan
        return cls(replace, slopes, noise), Size(float(adjusted.mean()), noise / count**0.5)

    def adjusted_sizes(self, table: Table, draws: Ints) -> Floats:
        """Return the adjusted size of each of these draws."""
        sizes = table.sizes(draws)
        return sizes - table.controls(draws) @ self.slopes if self.replace else sizes

    def mean_size(self, table: Table, count: int, rng: np.random.Generator) -> float:
        """Return the mean adjusted size of ``count`` new draws."""
        batches = (table.draw(n, self.replace, rng) for n in table.batches(count))
        return float(sum(self.adjusted_sizes(table, draws).sum() for draws in batches)) / count
