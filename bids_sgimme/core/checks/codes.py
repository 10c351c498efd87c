"""Find numbers that stand for a missing value, though nobody declared them."""

import re
from collections.abc import Sequence

import numpy as np
from scipy.special import pdtrc

from bids_sgimme.core.compiled import Floats, Ints

#: Whole numbers up to this size are ratings or counts, where zero is an answer like any other.
HIGHEST_RATING = 100
#: One value in every item is a code only from this many rows on.
MIN_FILLED_ROWS = 3

_CUSTOMARY = re.compile(r"-?(9+[6-9]|88+|77+|666+|99+\.9+)|-[789]|-1+")


def is_whole(numbers: Floats) -> bool:
    """Say whether every number that exists is whole."""
    return not (np.floor(numbers) < numbers).any()


def are_ratings(runs: Sequence[Floats]) -> bool:
    """Say whether all values are small whole numbers."""
    return all(is_whole(run) and not (abs(run) > HIGHEST_RATING).any() for run in runs)


def _is_customary(value: float) -> bool:
    return bool(_CUSTOMARY.fullmatch(f"{value:.12g}"))


def _far(code: float, count: int, rest: Floats) -> bool:
    """Say whether a customary code cannot be a measurement like the sorted ``rest``."""
    gap, span = max(rest[0] - code, code - rest[-1]), rest[-1] - rest[0]
    if code == -1:  # which a score that is nearly always positive may also reach
        is_apart = gap > max(span / 4, 1) or (count > 2 and (gap > 1 or span >= 50))
        return bool(is_whole(rest) and rest[0] >= 0 and is_apart)
    if code < 0 <= rest[0] and (code <= -77 or gap > span / 20):
        return True
    return bool(gap > span * (1 if abs(code) > 100 else 3))


def undeclared_code(values: Floats) -> float | None:
    """Return a value like 9999 or -999, or any that recurs, if it lies far from all others."""
    known = values[np.isfinite(values)]
    if len(known) < 5:
        return None
    distinct, counts = np.unique(known, return_counts=True)
    outer = {*distinct[:4].tolist(), *distinct[-4:].tolist()}
    # The outermost first: -9 may be a measurement beside -8.9, and -999 is a code nonetheless.
    codes = sorted(filter(_is_customary, outer), key=abs, reverse=True)
    for count in range(1, len(codes) + 1):
        rest = distinct[~np.isin(distinct, codes[:count])]
        if len(rest) > 1 and _far(codes[0], counts[distinct == codes[0]][0], rest):
            return codes[0]
    for end, rest in ((0, distinct[1:]), (-1, distinct[:-1])):
        if distinct[end] and counts[end] > 1 and len(rest) >= 7:
            gap = max(rest[0] - distinct[end], distinct[end] - rest[-1])
            if gap > 20 * (rest[-1] - rest[0]):
                return float(distinct[end])
    return None


def find_code(runs: Sequence[Floats], columns: list[int]) -> tuple[int, int, int] | None:
    """Return the run, row and column of the first undeclared code.

    Each variable is judged over everyone, since one person's own range may be narrow.
    """
    lowest = np.fmin.reduce([np.fmin.reduce(run, initial=np.inf) for run in runs])
    highest = np.fmax.reduce([np.fmax.reduce(run, initial=-np.inf) for run in runs])
    for column in columns:
        ends = (float(lowest[column]), float(highest[column]))
        if not any(end.is_integer() or _is_customary(end) for end in ends):
            continue
        code = undeclared_code(np.concatenate([run[:, column] for run in runs]))
        for k, run in enumerate(runs if code is not None else ()):
            if len(rows := np.flatnonzero(run[:, column] == code)):
                return k, int(rows[0]), column
    return None


def filled_rows(runs: Sequence[Floats], columns: list[int], only_zeros: bool = False) -> list[Ints]:
    """Return each run's rows that hold one code in all these columns, in place of a gap.

    That is a value that recurs so and lies outside the scale of the other rows, as -1 does for
    missed prompts; or zero in continuous series, as AFNI leaves censored volumes.
    """
    rows: list[Ints] = []
    found: list[Floats] = []
    for run in runs:
        first, last = run[:, columns[0]], run[:, columns[-1]]
        alike = np.flatnonzero(~((first < last) | (first > last)))
        cells = run[alike][:, columns] if len(alike) else np.empty((0, 1))
        value = np.fmin.reduce(cells, axis=1)
        same = (value == np.fmax.reduce(cells, axis=1)) & ((cells == cells).sum(axis=1) > 1)
        rows.append(alike[same])
        found.append(value[same])
    values, counts = np.unique(np.concatenate(found), return_counts=True)
    if not len(values):
        return rows
    low, high, zeros, cells_seen, ratings = np.inf, -np.inf, 0, 0, True
    for run, own in zip(runs, rows, strict=True):
        others = np.delete(run[:, columns], own, axis=0)
        others = others[np.isfinite(others)]
        low, high = others.min(initial=low), others.max(initial=high)
        zeros, cells_seen = zeros + int((others == 0).sum()), cells_seen + others.size
        ratings = ratings and are_ratings([others])
    is_code = (counts >= MIN_FILLED_ROWS) & ((values < low) | (values > high)) & (not only_zeros)
    by_chance = cells_seen / len(columns) * (zeros / max(cells_seen, 1)) ** len(columns)
    is_rare = zeros < 0.05 * cells_seen and not ratings
    is_code |= (values == 0) & is_rare & (pdtrc(counts - 1, by_chance) < 1e-4)
    codes = values[is_code & (cells_seen > 0)]
    return [own[np.isin(value, codes)] for own, value in zip(rows, found, strict=True)]
