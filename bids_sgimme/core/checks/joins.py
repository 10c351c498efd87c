"""Find where runs were joined into one series, and take the jumps out.

Each run has its own baseline, so all regions jump at a join, and would seem connected. A jump in
level is tested as by Tsay (1988): a step in the series, after prewhitening, beside a trend. A jump
in scale is a step in the size of the prewhitened values. Equally long series are first searched
side by side, since their joins are at the same rows.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress, pairwise

import numpy as np
from scipy.special import chdtri

from bids_sgimme.core.checks.codes import are_ratings
from bids_sgimme.core.compiled import Flags, Floats

#: A run has at least this many time points.
SHORTEST_RUN = 20
#: The regions' mean t² must be twice what Gaussian series pass with this probability.
LEVEL = 1e-6
#: In the median region, a jump in level is at least this many SD, and one in scale this ratio.
MIN_JUMP, MIN_RATIO = 0.4, 1.8
#: One series is searched alone if a step, or the means of its blocks, hold this much variance.
STEP_SHARE, BLOCK_SHARE = 0.15, 0.7
#: If this share of the series jump, less is asked of the others' jumps. If not, more is.
COMMON, LENIENT, STRICT = 0.25, 0.55, 2.0
MAX_JOINS, MAX_COLUMNS, ORDER = 30, 60, 3
_BLOCK, _BATCH_CELLS = 10, 200_000


def _parts(joins: list[int], length: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise([0, *joins, length])]


def _filtered(values: Floats | Flags, weights: Floats) -> Floats:
    return np.asarray(sum(w * values[ORDER - k : len(values) - k] for k, w in enumerate(weights)))


def _prewhitened(values: Floats, whole: Flags, joins: list[int]) -> tuple[Floats, Floats, Floats]:
    """Return the filtered residuals of a trend and these steps, their basis, and the filter.

    Residuals count only where the filter's span is ``whole``: a bridged gap has sharp corners.
    """
    rows = np.arange(len(values))[:, None]
    design = np.hstack([np.vander(rows[:, 0] / len(rows), 3), rows >= np.array(joins, int)])
    basis = np.linalg.qr(design)[0]
    rest = values - basis @ (basis.T @ values)
    lagged = np.array([rest[ORDER - k : len(rest) - k].ravel() for k in range(ORDER + 1)])
    scatter = lagged @ lagged.T
    weights = np.append(1, -np.linalg.lstsq(scatter[1:, 1:], scatter[0, 1:])[0])
    basis, white = np.linalg.qr(_filtered(design, weights))[0], _filtered(values, weights)
    white = (white - basis @ (basis.T @ white)) * whole
    return (
        white
        / np.maximum(np.sqrt((white**2).sum(axis=0) / np.maximum(whole.sum(axis=0), 1)), 1e-9),
        basis,
        weights,
    )


def _level_evidence(values: Floats, joins: list[int], whole: Flags) -> Floats:
    """Return the evidence for one more step that begins at each row. It suffices from 1 on."""
    white, basis, weights = _prewhitened(values, whole, joins)
    for part in _parts(
        [max(row - ORDER, 0) for row in joins], len(white)
    ):  # runs may differ in scale
        white[part] /= max(np.sqrt((white[part] ** 2).sum() / max(white[part].size, 1)), 1)
    step = np.cumsum(np.pad(weights, (0, len(white))))[: len(white)]

    def along_steps(series: Floats) -> Floats:
        later = np.pad(np.cumsum(series[::-1], axis=0)[::-1], ((0, ORDER), (0, 0)))
        return _filtered(later[::-1], weights)[::-1]

    size = np.cumsum(step**2)[::-1] - (along_steps(basis) ** 2).sum(axis=1)
    t2 = along_steps(white) ** 2 / np.maximum(size, 1e-9)[:, None]
    t2 /= np.maximum(1 - t2 / len(white), 0.01)
    # Correlated regions count as fewer (Satterthwaite), and a few large jumps as no more.
    scatter = (clipped := white.clip(-2.5, 2.5)).T @ clipped
    df = np.trace(scatter) ** 2 / np.vdot(scatter, scatter)
    enough = 2 * chdtri(df, LEVEL) / df
    return np.pad((np.log1p(t2 / enough) / np.log(2)).mean(axis=1) * 1.2, (ORDER, 0))


def _level_sizes(values: Floats, joins: list[int]) -> Floats:
    """Return each jump's size. A slow drift differs between the runs, but not beside the join."""
    parts = [values[part] for part in _parts(joins, len(values))]
    variance = np.array([(a.var(axis=0) + b.var(axis=0)) / 2 for a, b in pairwise(parts)])
    far = np.diff([part.mean(axis=0) for part in parts], axis=0)
    near = [
        b[:SHORTEST_RUN].mean(axis=0) - a[-SHORTEST_RUN:].mean(axis=0) for a, b in pairwise(parts)
    ]
    return np.sqrt(np.median(np.maximum(far * near, 0) / variance, axis=1)) / MIN_JUMP


def _scale_evidence(sizes: Floats, joins: list[int]) -> Floats:
    """Do likewise for the logarithms of the values' sizes, which spikes hardly move."""
    evidence, mean = np.zeros(len(sizes)), sizes.mean(axis=1)
    # Differences give the variance and autocorrelation of the sizes, whatever jumps there are.
    near, far = np.diff(mean).var() / 2, (mean[_BLOCK:] - mean[:-_BLOCK]).var() / 2
    long_run = far * max(2 * far / near - 1, 1)
    for part in _parts(joins, len(sizes)):
        own = mean[part] - mean[part].mean()
        before = np.arange(1, len(own))
        t2 = np.cumsum(own)[:-1] ** 2 * len(own) / (before * before[::-1])
        evidence[part.start + 1 : part.stop] = t2 / long_run
    return evidence / (2 * chdtri(1, LEVEL))


def _scale_sizes(sizes: Floats, joins: list[int]) -> Floats:
    means = [sizes[part].mean(axis=0) for part in _parts(joins, len(sizes))]
    return np.abs(np.median(np.diff(means, axis=0), axis=1)) / np.log(MIN_RATIO)


Measure = Callable[[Floats, list[int]], Floats]


def _search(
    values: Floats, known: list[int], evidence: Measure, size: Measure, bar: float
) -> list[int]:
    """Add the likeliest jump while there is one, then drop those that are weak or small."""
    joins = list(known)
    while len(joins) < MAX_JOINS:
        found = np.nan_to_num(evidence(values, joins))
        for row in (0, *joins, len(values)):
            found[max(row - SHORTEST_RUN + 1, 0) : row + SHORTEST_RUN] = 0
        if found.max() < 0.6 * bar:
            break
        joins = sorted([*joins, int(found.argmax())])
    while new := [row for row in joins if row not in known]:
        sizes = dict(zip(joins, size(values, joins) * min(bar, 1), strict=True))
        strength = [sizes[row] for row in new]
        if min(strength) >= bar:  # the evidence takes far longer than the size
            strength = [evidence(values, [own for own in joins if own != row])[row] for row in new]
        if min(strength) >= bar:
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
    values, seen, rows = series[:, usable], seen[:, usable], np.arange(len(series))
    start = sorted(set(np.searchsorted(places, known).tolist()) - {0, len(places)})
    for k in np.flatnonzero(~seen.all(axis=0)):
        values[:, k] = np.interp(rows, rows[seen[:, k]], values[seen[:, k], k])
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    whole = _filtered(seen, np.ones(ORDER + 1)) > ORDER
    joins = _search(values, start, partial(_level_evidence, whole=whole), _level_sizes, bar)
    white = np.pad(_prewhitened(values, whole, joins)[0], ((ORDER, 0), (0, 0)), "reflect")
    sizes, seen = np.log(np.abs(white) + 0.02), white != 0
    sizes = np.where(seen, sizes, (sizes * seen).sum(axis=0) / seen.sum(axis=0))
    if not are_ratings([series]):  # those vary less for as long as they lie at their floor
        joins = _search(sizes, joins, _scale_evidence, _scale_sizes, bar)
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
