"""Rows with missing cells, as the general kernel takes them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.statistics import column_means
from bids_sgimme.gimme.kernel.general.assess import General, saturate
from bids_sgimme.gimme.kernel.general.likelihood import Patterns
from bids_sgimme.gimme.kernel.linalg import SINGULAR


class Gaps(NamedTuple):
    """One person's incomplete rows, standardised by the unrestricted estimates."""

    patterns: Patterns
    correlation: Floats  #: (D, D)
    sd: Floats  #: (D,)
    seen: Floats  #: (D,) the share of rows that have each column
    bounds: Floats  #: (3,) as in ``General``


def _patterns(rows: Floats) -> Patterns:
    """Group rows by their missing cells; a large group is replaced by its triangular factor."""
    rows = np.column_stack([rows, np.ones(len(rows))])
    missing = np.isnan(rows)
    keys = np.packbits(missing, axis=1)
    _, first, group, counts = np.unique(keys.view(f"V{keys.shape[1]}").ravel(), True, True, True)
    ordered = np.where(missing, 0.0, rows)[np.argsort(group, kind="stable")] / np.sqrt(len(rows))
    width, ends = rows.shape[1], np.cumsum(counts)
    kept = np.ones(len(rows), bool)
    for g in np.flatnonzero(counts > width):
        begin = ends[g] - counts[g]
        ordered[begin : begin + width] = np.linalg.qr(ordered[begin : ends[g]], mode="r")
        kept[begin + width : ends[g]] = False
    start = np.cumsum([0, *np.minimum(counts, width)])
    return Patterns(missing[first], counts / len(rows), start, ordered[kept])


def measure_gaps(rows: Floats) -> Gaps:
    """Estimate the means and covariances of centred rows, shape (n, D), with NaN for gaps."""
    rows, size = np.ascontiguousarray(rows), rows.shape[1] + 1
    unit = np.sqrt(column_means(rows**2))
    values = np.hstack([np.zeros((size, size)), np.eye(size)])
    patterns = _patterns(rows / unit)
    saturated = saturate(patterns, values, 0.0)
    if np.isnan(saturated):
        # With few whole rows the likelihood has no maximum, and EM heads for a singular matrix.
        # There is then no χ², and one made-up row of independent values steadies the rest.
        values[:, size:] = np.eye(size)
        saturate(patterns, values, 1 / (len(rows) + 1))
    mean = values[-1, size:-1]
    cov = values[:-1, size:-1] - np.outer(mean, mean)
    sd = np.sqrt(np.diag(cov))
    seen = (~np.isnan(rows)).mean(axis=0)
    rescaling = 2 * seen @ np.log(sd)
    independent = np.log(column_means((rows / unit - column_means(rows / unit)) ** 2)) @ seen
    bounds = np.array([saturated - 1 - seen.sum() - rescaling, independent - rescaling, seen.sum()])
    patterns = _patterns((rows / unit - mean) / sd)
    return Gaps(patterns, cov / np.outer(sd, sd), sd * unit, seen, bounds)


def general_state(correlation: Floats, gaps: Sequence[Gaps | None]) -> General:
    """Stack everyone's patterns. Whole rows are one pattern, with a root of their correlations."""
    count, width, _ = correlation.shape
    spectrum, vectors = np.linalg.eigh(correlation)
    roots = np.zeros((count, width + 1, width + 1))
    roots[:, :-1, :-1] = (vectors * np.sqrt(np.maximum(spectrum, 0))[:, None]).transpose(0, 2, 1)
    roots[:, -1, -1] = 1.0
    bounds = np.tile([0.0, 0.0, width], (count, 1))
    bounds[:, 0] = np.log(np.where(spectrum > SINGULAR, spectrum, np.nan)).sum(axis=1)
    whole = (np.zeros((1, width + 1), bool), np.ones(1), np.array([0, width + 1]))
    people = []
    for k, own in enumerate(gaps):
        people.append(Patterns(*whole, roots[k]) if own is None else own.patterns)
        if own is not None:
            bounds[k] = own.bounds
    missing, share, starts, rows = zip(*people, strict=True)
    start = np.cumsum(np.concatenate([[0], *map(np.diff, starts)]))
    everyone = Patterns(np.concatenate(missing), np.concatenate(share), start, np.concatenate(rows))
    first = np.cumsum([0, *map(len, share)])
    return General(everyone, first, np.zeros((count, width + 1, 2 * width + 2)), bounds)
