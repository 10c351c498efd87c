"""The Ergodicity Information Index and its published test (Golino et al.)."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.statistics import monte_carlo_p
from bids_sgimme.core.workers import SERIAL, Workers
from bids_sgimme.ergodicity.complexity import WINDOW_BYTES, SizeEstimator, Table
from bids_sgimme.ergodicity.encoding import encode
from bids_sgimme.ergodicity.networks import PartialCorrelationNetwork, pairs
from bids_sgimme.settings.ergodicity import Ergodicity

#: Bytes to compress, and the fewest and most draws: for the index, and for each repeat of a null
#: that is shown or that only has to give a p-value. A larger table varies less between draws.
INDEX_BUDGET = (2_000_000, 250, 5000)
SHOWN_BUDGET = (350_000, 1, 64)
QUICK_BUDGET = (4_000, 1, 4)
#: The same for the population's table, whose error moves the whole of a null that is shown.
POPULATION_BUDGET = (5_000_000, 250, 15_000)
#: Repeats within this many standard errors of the index get up to this many draws' precision,
CLOSE, CLOSE_DRAWS = 3.0, 64
#: at least a block of them at a time. Past these bytes, that stops once p is plainly above alpha.
BLOCK, CLOSE_BYTES = 10, 20_000_000
#: One draw of a table longer than the compressor's window is as precise as several of a short one.
MAX_WINDOWS = 6
#: From this many on, the repeats of a table of up to these bytes share their draws.
SHARING, SHARING_BYTES = 50, 22_000
#: The repeats of the test by default: the most up to this size of table, then fewer. They come in
#: batches of the fewest, until the verdict is certain.
MIN_REPEATS, MAX_REPEATS, LARGE_BYTES = 100, 1000, 8000
_CLOSE_STEP = "Published test of ergodicity, close repeats"


@dataclass(frozen=True)
class Index:
    """The index, and its values when everyone's share of the population's edges is scrambled."""

    eii: float = math.nan
    error: float = math.nan  #: Monte Carlo standard error
    k_individuals: float = math.nan
    k_population: float = math.nan
    null: Floats = field(default_factory=lambda: np.empty(0))  #: the first batch of repeats
    null_error: float = math.nan  #: at most this, for one of those
    n_repeats: int = 0  #: in all batches
    p_value: float = math.nan  #: the share of them, and the sample, with an index as low


class Multiplex:
    """People's networks in the order of their primes, beside the population's."""

    def __init__(
        self,
        edges: Floats,
        population: PartialCorrelationNetwork,
        settings: Ergodicity,
        families: Ints | None = None,
    ) -> None:
        self.encoding, self.resample = settings.eii_encoding, settings.eii_form == "eganet"
        order = np.argsort(np.count_nonzero(edges, axis=1), kind="stable")
        edges = edges[order]
        self.families = pd.factorize(order if families is None else families[order])[0]
        first, second = pairs(len(population.communities))
        self.labels = [f"{i + 1}, {j + 1}" for i, j in zip(first, second, strict=True)]
        self.common = np.flatnonzero(population.edges)
        self.weights = population.edges[self.common]
        self.held = edges[:, self.common] != 0
        self.values = encode(edges, self.encoding)
        self.used = np.count_nonzero(edges, axis=0) > 0

    def population_table(self) -> Table:
        """Return the population's edges, encoded as one person's."""
        labels = [self.labels[k] for k in self.common]
        return Table(labels, encode(self.weights[None], self.encoding))

    def shuffle_edges(self, rng: np.random.Generator) -> Flags:
        """Permute the population's edges among those that each person has; alike in a family."""
        shape = self.families.max() + 1, len(self.common)
        orders = rng.permuted(np.broadcast_to(np.arange(shape[1]), shape), axis=1)
        return np.take_along_axis(self.held, orders[self.families], axis=1)

    def table(self, scramble: np.random.Generator | None = None) -> Table:
        """Return everyone's table, as observed or with the population's edges shuffled."""
        values, used = self.values, self.used
        if scramble is not None:
            # Edge counts stay, and with them the primes and the rows of all other edges.
            held, values, used = self.shuffle_edges(scramble), values.copy(), used.copy()
            shuffled = encode(
                held * self.weights if self.encoding == "weighted" else held, self.encoding
            )
            for k, value in zip(self.common.tolist(), shuffled, strict=True):
                values[k] = value
            used[self.common] = held.any(axis=0)
        if self.resample:
            return Table(self.labels, values)
        rows = np.flatnonzero(used)
        return Table([self.labels[k] for k in rows], [values[k] for k in rows])


def scrambler(seed: int, repeat: int) -> np.random.Generator:
    """Return one repeat's own generator, so that it can be made again, on any thread."""
    return np.random.default_rng([seed, 1, repeat])


def _repeats(table: Table, settings: Ergodicity) -> int:
    if settings.eii_repeats is not None:
        return settings.eii_repeats
    return int(
        np.clip(round(MAX_REPEATS * (LARGE_BYTES / table.bytes) ** 2, -2), MIN_REPEATS, MAX_REPEATS)
    )


def _for_length(draws: int, table: Table) -> int:
    """Return the draws of a table that are as precise as this many of a short table."""
    return math.ceil(draws / np.clip(table.bytes / WINDOW_BYTES, 1, MAX_WINDOWS))


def _draws(table: Table, budget: tuple[int, int, int], settings: Ergodicity) -> int:
    total, fewest, most = budget
    fewest = _for_length(fewest, table)
    return settings.eii_draws or min(max(total // table.bytes, fewest), most)


class _Measured(NamedTuple):
    """Some repeats' scrambled tables."""

    sizes: Floats
    rows: Floats
    worth: float  #: a size is as precise as the mean of this many draws of its own


@dataclass(frozen=True)
class _NullSizes:
    """Compressed sizes of scrambled tables."""

    multiplex: Multiplex
    observed: Table
    size: float
    estimator: SizeEstimator
    seed: int
    workers: Workers

    def _measure(self, repeats: Ints, fresh: int, shared: Ints, stage: int) -> Floats:
        """Return each repeat's rows, its mean size on fresh draws, and its size on each shared one.

        The sizes are NaN where the table is the observed one: a tie, which noise must not break.
        """
        found = np.full((len(repeats), 2 + len(shared)), np.nan)

        def task(part: Ints) -> None:
            for k in part.tolist():
                table = self.multiplex.table(scrambler(self.seed, repeats[k]))
                found[k, 0] = max(len(table.rows), 2)
                if not np.array_equal(table.rows, self.observed.rows):
                    rng = np.random.default_rng([self.seed, 3, stage, repeats[k]])
                    found[k, 1] = self.estimator.mean_size(table, fresh, rng)
                    if len(shared):
                        found[k, 2:] = self.estimator.adjusted_sizes(table, shared)

        step = None if stage else "Published test of ergodicity"
        self.workers.run(task, np.arange(len(repeats)), step)
        return found

    def sizes(self, repeats: Ints, draws: int, stage: int = 0) -> _Measured:
        """Measure these repeats' scrambled tables. Each ``stage`` has other draws.

        Scrambled tables are alike, so shared draws give them all much the same error, which a few
        fresh draws of each reveal.
        """
        shares = len(repeats) >= SHARING and self.observed.bytes <= SHARING_BYTES
        shares = shares and self.estimator.replace and draws <= CLOSE_DRAWS
        rng = np.random.default_rng([self.seed, 2, stage, repeats[0]])
        fresh = math.ceil(SHARING * draws / len(repeats)) if shares else draws
        shared = self.observed.draw(draws if shares else 0, True, rng)
        found = self._measure(repeats, fresh, shared, stage)
        rows, sizes, worth = found[:, 0], found[:, 1], float(fresh)
        differs = ~np.isnan(sizes)
        if shares and differs.sum() > 1:
            alike = found[differs, 2:]
            sizes[differs] = alike.mean(axis=1) + (sizes[differs].mean() - alike.mean())
            # What varies on one draw includes the tables' true differences, so it is a bound.
            left = min(alike.var(axis=0, ddof=1).mean() / max(self.estimator.noise**2, 1e-12), 1)
            worth = 1 / (left / draws + 1 / (fresh * len(alike)))
        return _Measured(np.where(differs, sizes, self.size), rows, worth)

    def _size_at_index(self, rows: Floats) -> Floats:
        """Return the size at which a table with these rows has the observed index."""
        return self.size * (np.log(rows) / np.log(len(self.observed.rows)))

    def remeasure_close(self, repeats: Ints, first: _Measured, draws: int, alpha: float) -> None:
        """Measure again, in place, the repeats that noise could put on the wrong side."""
        sizes, even = first.sizes, self._size_at_index(first.rows)
        spent, most = 0, _for_length(CLOSE_DRAWS, self.observed)
        block = max(CLOSE_BYTES // (most * self.observed.bytes), BLOCK)
        for start in range(0, len(sizes), block):
            done = min(start + block, len(sizes))
            close, count, worth = np.arange(start, done), draws, first.worth
            while worth < most:
                away = abs(sizes - even)[close]
                close = close[(away > 0) & (away < CLOSE * self.estimator.noise / worth**0.5)]
                if not len(close):
                    break
                more = min(count, math.ceil(most - worth))
                count += more
                again = self.sizes(repeats[close], more, count)
                worth += again.worth
                sizes[close] += (again.sizes - sizes[close]) * again.worth / worth
                spent += len(close) * more * self.observed.bytes
            self.workers.progress(_CLOSE_STEP, done, len(sizes))
            below = np.count_nonzero((sizes <= even)[:done])
            if spent > CLOSE_BYTES and below > alpha * done + 4 * math.sqrt(alpha * done):
                self.workers.progress(_CLOSE_STEP, len(sizes), len(sizes))
                return

    def test(self, first_draws: int, settings: Ergodicity) -> tuple[_Measured, int, int]:
        """Return the first batch, the repeats made, and those as low as the index.

        Later batches only count, so they need few draws. Once enough repeats are as low, no
        further ones could make p significant (Besag and Clifford, 1991).
        """
        most, batches, n_low = _repeats(self.observed, settings), [], 0
        size, draws = settings.eii_repeats or MIN_REPEATS, first_draws
        for done in range(size, most + 1, size):
            repeats = np.arange(done - size, done)
            batches.append(batch := self.sizes(repeats, draws))
            self.remeasure_close(repeats, batch, draws, settings.alpha)
            n_low += int(np.count_nonzero(batch.sizes <= self._size_at_index(batch.rows)))
            if monte_carlo_p(n_low, most) > settings.alpha:
                break
            draws = _draws(self.observed, QUICK_BUDGET, settings)
        return batches[0], done, n_low


def information_index(
    edges: Floats,
    population: PartialCorrelationNetwork,
    settings: Ergodicity,
    seed: int = 0,
    workers: Workers = SERIAL,
    *,
    families: Ints | None = None,
    quick: bool = False,
) -> Index:
    """Return the index of a person × pair matrix of weights, and its null.

    ``quick`` spends few draws on repeats that are far from the index. That widens the null, so
    it is for when only the p-value is wanted. Raises a ``DataError`` where there is no index.
    """
    if not population.edges.any():
        raise DataError(
            Reason(
                "an empty network",
                "The population network is empty, so the Ergodicity Information Index is "
                "undefined. The variables may be unrelated, or the series too short.",
            )
        )
    multiplex = Multiplex(edges, population, settings, families)
    if (len(multiplex.used) if multiplex.resample else multiplex.used.sum()) < 2:
        raise DataError(
            Reason(
                "too few pairs",
                "The Ergodicity Information Index needs at least two pairs of variables, and in "
                "the paper's form two that somebody's network joins. Use more variables.",
            )
        )
    observed, common = multiplex.table(), multiplex.population_table()
    draws = _draws(observed, INDEX_BUDGET, settings)
    estimator, own = SizeEstimator.fit(observed, draws, multiplex.resample, [seed, 8], workers)
    draws = _draws(common, INDEX_BUDGET if quick else POPULATION_BUDGET, settings)
    _, pooled = SizeEstimator.fit(common, draws, multiplex.resample, [seed, 9], workers)
    sizes, rows = np.array([own.mean]), np.array([len(observed.rows)], dtype=float)
    noise, n_repeats, p_value = math.nan, 0, math.nan
    if settings.eii_repeats != 0 and settings.eii_encoding != "edge list":
        draws = _draws(observed, QUICK_BUDGET if quick else SHOWN_BUDGET, settings)
        null = _NullSizes(multiplex, observed, own.mean, estimator, seed, workers)
        shown, n_repeats, n_low = null.test(draws, settings)
        p_value = monte_carlo_p(n_low, n_repeats)
        sizes, rows = np.r_[sizes, shown.sizes], np.r_[rows, shown.rows]
        noise = estimator.noise / shown.worth**0.5
    logs = math.log(population.n_communities + 1) / 2 * sizes / pooled.mean / np.log(rows)
    with np.errstate(over="ignore"):
        values = np.exp(logs)
    slope = float(values[0] * logs[0])
    error = slope * math.hypot(own.error / own.mean, pooled.error / pooled.mean)
    null_error = slope * noise / own.mean
    return Index(
        float(values[0]), error, own.mean, pooled.mean, values[1:], null_error, n_repeats, p_value
    )
