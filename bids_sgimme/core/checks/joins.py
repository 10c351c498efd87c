"""Find where runs were joined into one series, and take the jumps out.

Each run has its own baseline, so all regions jump at a join, and would seem connected. A jump in
level is a step between the means of two adjacent windows that stands out from the series' own
steps elsewhere. That needs no model of a region's drift, under which slow series would seem to
jump. A jump in scale is a step in the size of the prewhitened values. Equally long series are
first searched side by side, since their joins are at the same rows.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import compress, pairwise
from typing import NamedTuple, Self

import numpy as np
import scipy  # whose subpackages load on first use
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import chdtri

from bids_sgimme.core.checks.codes import are_ratings
from bids_sgimme.core.compiled import Flags, Floats, Ints

#: A run has at least this many time points.
SHORTEST_RUN = 20
#: A series without a join has so large a step with about this probability, in level and in scale.
LEVEL, SCALE_LEVEL = 1e-3, 1e-6
#: A step in level also has at least this many times the usual variance, since real series vary.
MIN_EXCESS = 2.0
#: The windows' lengths. A series gets that whose steps vary least: the slower it is, the shorter.
WIDTHS = (1, 3, 8, SHORTEST_RUN)
#: In the median region, a jump in level is at least this many SD, and one in scale this ratio.
MIN_JUMP, MIN_RATIO = 0.4, 1.8
#: This share of a jump in level shows within one of the two shortest windows.
ABRUPT = 0.5
#: One series is searched alone if a step, or the means of its blocks, hold this much variance.
STEP_SHARE, BLOCK_SHARE = 0.15, 0.7
#: If this share of the series jump, less is asked of the others' jumps. If not, more is.
COMMON, LENIENT, STRICT = 0.25, 0.65, 2.0
MAX_JOINS, MAX_COLUMNS, ORDER = 30, 60, 3
_BLOCK, _BATCH_CELLS = 10, 200_000


def _parts(joins: list[int], length: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise([0, *joins, length])]


class _Steps(NamedTuple):
    """The mean of ``width`` rows from each row on, less that of those before, on one scale."""

    width: int
    rows: Ints
    values: Floats
    variance: Floats  #: by region, without the jumps

    @classmethod
    def of(cls, sums: Floats, scale: Floats, parts: list[slice], width: int) -> Self:
        rows = np.concatenate([np.arange(p.start + width, p.stop - width + 1) for p in parts])
        values = (sums[rows + width] - 2 * sums[rows] + sums[rows - width]) / (width * scale[rows])
        squares = (values - values.mean(axis=0)) ** 2
        largest = rows[(squares @ (1 / (squares.mean(axis=0) + 1e-12))).argmax()]
        others = values[np.abs(rows - largest) >= width]
        values -= (trend := others.mean(axis=0))
        variance = (squares := (others - trend) ** 2).mean(axis=0)
        for _ in range(2):  # a normal deviate that is cut off at 2 keeps 92% of its variance
            variance = np.minimum(squares, 4 * variance).mean(axis=0) / 0.92 + 1e-12
        return cls(width, rows, values, variance)


def _local_scale(values: Floats) -> Floats:
    """Return the largest scale near each row, as a column. Runs may differ in it."""
    sizes = np.log(np.abs(np.diff(values, axis=0, prepend=values[1:2])).mean(axis=1) + 1e-6)
    means = scipy.ndimage.uniform_filter1d(sizes, SHORTEST_RUN)
    return np.exp(scipy.ndimage.maximum_filter1d(means, 2 * SHORTEST_RUN))[:, None]


def _steadiest_steps(values: Floats, joins: list[int], widths: Sequence[int]) -> _Steps:
    """Return the steps of whichever of these widths vary least."""
    sums = np.cumsum(np.pad(values, ((1, 0), (0, 0))), axis=0)
    parts, scale = _parts(joins, len(values)), _local_scale(values)
    fitting = [w for w in widths if len(values) - 2 * w * len(parts) >= 4 * w]
    return min(
        (_Steps.of(sums, scale, parts, width) for width in fitting or widths[:1]),
        key=lambda own: np.log(own.variance).sum(),
    )


def _level_evidence(values: Floats, joins: list[int], bar: float) -> Floats:
    """Return the evidence for one more step that begins at each row. It suffices from 1 on."""
    steps, evidence = _steadiest_steps(values, joins, WIDTHS), np.zeros(len(values))
    t, df, size = (
        steps.values / np.sqrt(steps.variance),
        len(steps.rows) / steps.width,
        values.shape[1],
    )
    z2 = (df - 0.5) * np.log1p(t**2 / df)  # from Student's t to a normal deviate
    # Correlated regions count as fewer (Satterthwaite), but for their correlation by chance.
    scatter = (clipped := t.clip(-2, 2)).T @ clipped
    alike = np.vdot(scatter, scatter) / np.trace(scatter) ** 2 - 2 / (3 * df)
    regions = 1 / max(alike, 1 / size)
    enough = max(chdtri(regions, LEVEL**bar / df) / regions, MIN_EXCESS)
    evidence[steps.rows] = (z2.mean(axis=1) - 1) / (enough - 1)
    return evidence


def _level_sizes(values: Floats, joins: list[int]) -> Floats:
    """Return each jump's size, or 0 if it is gradual, as a drift or a filter's settling is."""
    parts = [values[part] for part in _parts(joins, len(values))]
    variance = np.array([(a.var(axis=0) + b.var(axis=0)) / 2 for a, b in pairwise(parts)])
    far, near, beside = (
        np.array([b[:rows].mean(axis=0) - a[-rows:].mean(axis=0) for a, b in pairwise(parts)])
        for rows in (len(values), SHORTEST_RUN, _steadiest_steps(values, joins, WIDTHS[:2]).width)
    )
    sizes = np.sqrt(np.median(np.maximum(far * near, 0) / variance, axis=1)) / MIN_JUMP
    return np.where(np.vecdot(beside, near) > ABRUPT * np.vecdot(near, near), sizes, 0)


def _log_sizes(values: Floats, seen: Flags, joins: list[int]) -> Floats:
    """Return the logarithms of the prewhitened values' sizes, which spikes hardly move."""
    rest = np.vstack(
        [values[part] - values[part].mean(axis=0) for part in _parts(joins, len(values))]
    )
    lagged, present = (sliding_window_view(own, ORDER + 1, axis=0) for own in (rest, seen))
    scatter = (flat := lagged.reshape(-1, ORDER + 1)).T @ flat
    white = lagged @ np.append(-np.linalg.lstsq(scatter[:-1, :-1], scatter[-1, :-1])[0], 1)
    whole = present.all(axis=2)  # a bridged gap has sharp corners
    sizes = np.log(np.abs(white) / white.std(axis=0, where=whole) + 0.02)
    sizes = np.where(whole, sizes, sizes.mean(axis=0, where=whole))
    return np.pad(sizes, ((ORDER, 0), (0, 0)), "reflect")


def _scale_evidence(sizes: Floats, joins: list[int], bar: float) -> Floats:
    """Return the evidence for one more step in the sizes. It suffices from 1 on."""
    evidence, mean = np.zeros(len(sizes)), sizes.mean(axis=1)
    # Differences give the variance and autocorrelation of the sizes, whatever jumps there are.
    near, far = np.diff(mean).var() / 2, (mean[_BLOCK:] - mean[:-_BLOCK]).var() / 2
    long_run = far * max(2 * far / near - 1, 1)
    for part in _parts(joins, len(sizes)):
        own = mean[part] - mean[part].mean()
        before = np.arange(1, len(own))
        t2 = np.cumsum(own)[:-1] ** 2 * len(own) / (before * before[::-1])
        evidence[part.start + 1 : part.stop] = t2 / long_run
    return evidence / (2 * bar * chdtri(1, SCALE_LEVEL))


def _scale_sizes(sizes: Floats, joins: list[int]) -> Floats:
    means = [sizes[part].mean(axis=0) for part in _parts(joins, len(sizes))]
    return np.abs(np.median(np.diff(means, axis=0), axis=1)) / np.log(MIN_RATIO)


Evidence = Callable[[Floats, list[int], float], Floats]
Size = Callable[[Floats, list[int]], Floats]


def _search(
    values: Floats, known: list[int], evidence: Evidence, size: Size, bar: float
) -> list[int]:
    """Add the likeliest jump while there is one, then drop those that are weak or small."""
    joins = list(known)
    while len(joins) < MAX_JOINS:
        found = np.nan_to_num(evidence(values, joins, bar))
        for row in (0, *joins, len(values)):
            found[max(row - SHORTEST_RUN + 1, 0) : row + SHORTEST_RUN] = 0
        if found.max() < 0.6:
            break
        joins = sorted([*joins, int(found.argmax())])
    while new := [row for row in joins if row not in known]:
        sizes = dict(zip(joins, size(values, joins) / max(bar, 1), strict=True))
        strength = [sizes[row] for row in new]
        if min(strength) >= 1:  # the evidence takes far longer than the size
            strength = [
                evidence(values, [own for own in joins if own != row], bar)[row] for row in new
            ]
        if min(strength) >= 1:
            break
        joins.remove(new[np.argmin(strength)])
    return joins


def _joins_of(series: Floats, known: list[int], bar: float = 1.0) -> list[int]:
    """Search a time × region array, less its empty rows and with lines across other gaps."""
    places = np.flatnonzero(np.isfinite(series).any(axis=1))
    seen = np.isfinite(series := series[places])
    varies = np.fmax.reduce(series, initial=-np.inf) > np.fmin.reduce(series, initial=np.inf)
    usable = varies & (2 * seen.sum(axis=0) > len(series))
    if usable.sum() < 2 or len(series) < 2 * SHORTEST_RUN:
        return known
    some = np.flatnonzero(usable)[:: (usable.sum() - 1) // MAX_COLUMNS + 1]
    values, seen, rows = series[:, some], seen[:, some], np.arange(len(series))
    start = sorted(set(np.searchsorted(places, known).tolist()) - {0, len(places)})
    for k in np.flatnonzero(~seen.all(axis=0)):
        values[:, k] = np.interp(rows, rows[seen[:, k]], values[seen[:, k], k])
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    joins = _search(values, start, _level_evidence, _level_sizes, bar)
    if not are_ratings([series]):  # those vary less for as long as they lie at their floor
        joins = _search(_log_sizes(values, seen, joins), joins, _scale_evidence, _scale_sizes, bar)
    return sorted([*known, *(int(places[row]) for row in joins if row not in start)])


def _is_suspect(batch: Floats) -> Flags:
    """Screen (series, time, region) quickly, by the means and variances of blocks of rows."""
    count = batch.shape[1] // _BLOCK
    values = batch[:, : count * _BLOCK]
    if np.isfinite(values.sum()):
        values = values - np.einsum("ntk->nk", values)[:, None] / values.shape[1]
    else:
        masked = np.ma.masked_invalid(values)
        values = (masked - masked.mean(axis=1, keepdims=True)).filled(0)
    blocks = values.reshape(len(batch), count, _BLOCK, -1)
    power = np.einsum("nbtk,nbtk->nbk", blocks, blocks)
    variance = power.mean(axis=1, keepdims=True) + 1e-300
    means = np.einsum("nbtk->nbk", blocks) / np.sqrt(variance * _BLOCK)
    before = np.arange(1, count)
    steps = (np.cumsum(means, axis=1)[:, :-1] ** 2).mean(axis=2) / (before * before[::-1])
    low, high = np.quantile((power / variance).mean(axis=2), [0.15, 0.85], axis=1)
    is_slow = (means**2).mean(axis=(1, 2)) > BLOCK_SHARE
    return (steps.max(axis=1) > STEP_SHARE) | is_slow | (high > 1.5 * MIN_RATIO**2 * low)


def _side_by_side(runs: list[Floats]) -> list[int]:
    """Search equally long series as one, with a sample of their regions."""
    some = runs[:: len(runs) // 25 + 1]
    step = some[0].shape[1] * len(some) // MAX_COLUMNS + 1
    return _joins_of(np.hstack(some)[:, ::step], []) if len(some) > 2 else []


def find_joins(runs: Sequence[Floats]) -> list[list[int]]:
    """Return, for each time × region array, the rows at which another run begins."""
    by_length, common, suspects = defaultdict(list), dict[int, list[int]](), list[int]()
    for k, run in enumerate(runs):
        if len(run) >= 2 * SHORTEST_RUN:
            by_length[len(run)].append(k)
    with np.errstate(all="ignore"):  # in series that are empty or constant
        for alike in by_length.values():
            common |= dict.fromkeys(alike, _side_by_side([runs[k] for k in alike]))
            size = _BATCH_CELLS // runs[alike[0]].size + 1
            for batch in (alike[start : start + size] for start in range(0, len(alike), size)):
                suspects += compress(batch, _is_suspect(np.array([runs[k] for k in batch])))
        # Runs are joined in everyone or in nobody, while a few real series jump by themselves.
        rest = [k for k in common if not common[k]]
        enough, tried = max(COMMON * len(rest), 2), [k for k in suspects if not common[k]]
        bars = dict.fromkeys(suspects, STRICT)
        if len(tried) > enough and sum(bool(_joins_of(runs[k], [])) for k in tried) > enough:
            bars |= dict.fromkeys(rest, LENIENT)
        joins = common | {k: _joins_of(runs[k], common[k], bar) for k, bar in bars.items()}
    return [joins.get(k, []) for k in range(len(runs))]


def without_jumps(run: Floats, joins: list[int]) -> Floats:
    """Give the parts of a series one mean and one SD, and blank the first row of each later one."""
    mended, parts = run.copy(), _parts(joins, len(run))
    for column, seen in zip(mended.T, np.isfinite(run).T, strict=True):
        own = [column[part][seen[part]] for part in parts if seen[part].any()]
        if own:
            sd = np.sqrt(sum(len(values) * values.var() for values in own) / seen.sum())
            scaled = [(values - values.mean()) * sd / (values.std() or 1) for values in own]
            column[seen] = np.concatenate(scaled) + column[seen].mean()
    mended[joins] = np.nan
    return mended
