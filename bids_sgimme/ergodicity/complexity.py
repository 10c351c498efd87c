"""The mean compressed size of a table whose rows are drawn at random.

Most of a draw's departure from the mean follows from how many of its rows and digits are new to
the compressor, which remembers the last 32 KiB. The expectations of those counts are known.
Regressing them out (control variates) leaves the mean as it is and removes most of the variance.
"""

import zlib
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints, kernel

SEPARATOR = ", "
#: Draws that are needed to estimate the control variates' slopes.
MIN_FIT = 40
ROWS_AT_ONCE = 200_000
#: How far back zlib looks for a repeat.
WINDOW_BYTES = 32_506


@kernel
def _new_weights(draws: Ints, codes: Ints, weights: Floats, window: int) -> Floats:
    """For each draw, sum the weights of the codes that are not among the ``window`` rows before."""
    sums = np.zeros(len(draws))
    for k in range(len(draws)):
        last = np.full(len(weights), -window - 1)
        for at in range(draws.shape[1]):
            code = codes[draws[k, at]]
            sums[k] += weights[code] if at - last[code] > window else 0.0
            last[code] = at
    return sums


class Table:
    """Rows of text: each pair's ``i, j`` and, unless they are blank, its value."""

    def __init__(self, labels: list[str], values: list[str]) -> None:
        rows = list(map(SEPARATOR.join, zip(labels, values, strict=True))) if values[0] else labels
        self.rows = np.array(rows, dtype=object)
        self.bytes = sum(map(len, rows)) + len(SEPARATOR) * (len(values) - 1)
        codes = {value: k for k, value in enumerate(dict.fromkeys(values))}
        self._codes = np.array([codes[value] for value in values])
        self._digits = np.array([len(value) for value in codes], dtype=float)

    def draw(self, count: int, replace: bool, rng: np.random.Generator) -> Ints:
        """Return ``count`` resamples, or permutations, of the row numbers."""
        size = len(self.rows)
        if replace:
            return rng.integers(size, size=(count, size))
        return rng.permuted(np.tile(np.arange(size), (count, 1)), axis=1)

    def sizes(self, draws: Ints) -> Floats:
        """Return the compressed bytes of each draw."""
        texts = map(SEPARATOR.join, self.rows[draws].tolist())
        return np.array([len(zlib.compress(text.encode(), 6)) for text in texts], dtype=float)

    def controls(self, draws: Ints) -> Floats:
        """Return each resample's new rows and its new values' digits, less their means."""
        size = len(self.rows)
        window = min(WINDOW_BYTES * size // self.bytes, size)

        def departure(codes: Ints, weights: Floats) -> Floats:
            share = np.bincount(codes) / size
            unseen = (1 - share) ** window
            expected = 1 - unseen + (size - window) * share * unseen
            return _new_weights(draws, codes, weights, window) - expected @ weights

        rows = departure(np.arange(size), np.ones(size))
        return np.column_stack([rows, departure(self._codes, self._digits)])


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
        cls, table: Table, count: int, replace: bool, rng: np.random.Generator
    ) -> tuple[Self, Size]:
        """Measure a table with ``count`` draws, and learn the slopes from them."""
        sizes, controls = np.empty(count), np.zeros((count, 2))
        batch = ROWS_AT_ONCE // len(table.rows) + 1
        for start in range(0, count, batch):
            draws = table.draw(min(batch, count - start), replace, rng)
            sizes[start : start + batch] = table.sizes(draws)
            if replace and count >= MIN_FIT:
                controls[start : start + batch] = table.controls(draws)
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
        batch = ROWS_AT_ONCE // len(table.rows) + 1
        counts = (min(batch, count - start) for start in range(0, count, batch))
        return (
            sum(self.adjusted_sizes(table, table.draw(n, self.replace, rng)).sum() for n in counts)
            / count
        )
