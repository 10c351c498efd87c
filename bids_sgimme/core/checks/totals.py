"""Find a variable that is the sum or the mean of others. It would connect all of them."""

from collections.abc import Sequence

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints

#: So many rows are looked at, beside ten for each variable.
ROWS = 1000
#: A variable is an exact function of others if they leave less than this share of its variance.
EXACT = 1e-5
#: A rounded total is within its rounding of the sum in this share of the rows that can tell.
AGREEMENT = 0.98
MIN_ROWS = 30


def _pooled_rows(runs: Sequence[Floats], columns: list[int]) -> Floats:
    """Take evenly spaced complete rows from everyone."""
    step = max(sum(map(len, runs)) // (ROWS + 10 * len(columns)), 1)
    rows = np.concatenate([run[::step] for run in runs])[:, columns]
    return rows[np.isfinite(rows).all(axis=1)]


def _last_digits(rows: Floats) -> Floats:
    """Return the unit to which each column is rounded; 0 if it has over five decimals."""
    units = 10.0 ** -np.arange(6)
    scaled = rows[:MIN_ROWS, :, None] / units
    return np.asarray(((np.abs(scaled - scaled.round()) < 1e-6).all(axis=0) * units).max(axis=1))


def _is_rounded_total(total: Floats, parts: Floats, weights: Floats, digit: float) -> bool:
    """Say whether a variable is the parts' sum or mean, with any reversed, up to its last digit."""
    levels, counts = np.unique(total, return_counts=True)
    # Rows at an item's floor would agree with any sum of other items at their floor.
    telling = total != levels[counts.argmax()]
    if telling.sum() < MIN_ROWS or digit > 1.5 * total.std():
        return False
    for scale in (1, 1 / len(weights)):
        errors = np.sort((total - scale * parts @ np.sign(weights))[telling])
        covered = int(AGREEMENT * len(errors))
        # Parts with decimals were rounded too.
        allowed = digit * (1 if digit == 1 or not (parts % 1).any() else 1 + scale * len(weights))
        if (errors[covered:] - errors[: len(errors) - covered]).min() <= allowed * 1.001:
            return True
    return False


def find_total(runs: Sequence[Floats], columns: list[int]) -> tuple[int, Ints] | None:
    """Return the column of a total score, and those of its parts."""
    rows = _pooled_rows(runs, columns)
    if len(rows) < MIN_ROWS + 3 * len(columns):
        return None
    varies = np.ptp(rows, axis=0) > 0
    rows, places = rows[:, varies], np.array(columns)[varies]
    if len(places) < 3:
        return None
    centred = rows - rows.mean(axis=0)
    centred /= (largest := np.abs(centred).max(axis=0))
    scatter = centred.T @ centred
    norms = np.sqrt(np.diag(scatter))
    sizes, axes = np.linalg.eigh(scatter / np.outer(norms, norms))
    # Filtered series of few people determine each other too, but their eigenvalues fall gradually.
    if ((sizes > EXACT / 100) & (sizes < 100 * EXACT)).sum() > max(len(sizes) / 10, 3):
        return None
    precision = axes / np.maximum(sizes, EXACT**2) @ axes.T
    left, sd = 1 / np.diag(precision), norms * largest
    digits = _last_digits(rows)
    # Rounding leaves a total little variance of its own: a twelfth of its last digit squared.
    is_close = (left < EXACT) | (left * sd**2 / len(rows) < len(places) * digits**2) & (left < 0.4)
    for j in np.flatnonzero(is_close)[np.argsort(left[is_close], kind="stable")[:5]]:
        standardised = np.where(np.arange(len(places)) == j, 0, -precision[j] * left[j])
        weights = standardised * sd[j] / sd
        if left[j] < EXACT:
            parts = np.flatnonzero(np.abs(standardised) > np.abs(standardised).max() / 100)
        else:
            parts = np.flatnonzero(np.abs(weights) > np.abs(weights).max() / 3)
        if len(parts) < 2:  # a copy, which is reported for each person
            continue
        if left[j] < EXACT or _is_rounded_total(
            rows[:, j], rows[:, parts], weights[parts], digits[j]
        ):
            # A part also follows from the total and the other parts, with negative weights.
            members, signs = np.append(parts, j), np.sign(np.append(weights[parts], -1))
            total = members[signs == -np.sign(signs.sum())].max(initial=-1)
            total = j if total < 0 else total
            return int(places[total]), places[np.sort(members[members != total])]
    return None
