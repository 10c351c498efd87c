"""Regress one variable on some columns, in everyone at once, from their correlations."""

from typing import NamedTuple

import numpy as np

from bids_sgimme.core.compiled import Flags, Floats

#: Keeps collinear columns, and more columns than time points, from being singular.
RIDGE = 1e-9


def regularised(correlations: Floats, n: Floats) -> Floats:
    """Add a ridge of 1/n², which lets the shortest series be fitted and is nothing in others."""
    ridge = 1 / n[:, None, None] ** 2
    values, diagonal = correlations / (1 + ridge), np.arange(correlations.shape[1])
    values[:, diagonal, diagonal] = 1.0
    return np.asarray(values)


class Regression(NamedTuple):
    """One target's regression in N people, with K held columns of D."""

    #: (N, D) the weight of each held column, or that which another would get if it were added
    weight: Floats
    variance: Floats  #: (N, D) of those weights, in units of the residual variance over n
    partial: Floats  #: (N, D) each column's correlation with the target, given the held ones
    slopes: Floats  #: (N, K, D) of every column on the held ones, which keep their order
    residual: Floats  #: (N,) the target's variance, given the held columns


def regress(cov: Floats, target: int, held: Flags) -> Regression:
    """Regress a column of covariances (N, D, D) on the columns ``held``, (N, D) or (D,)."""
    held, who = np.broadcast_to(held, cov.shape[:2]), np.arange(len(cov))[:, None]
    size = held.sum(axis=1).max()
    columns = np.argsort(~held, axis=1, kind="stable")[:, :size]
    real = held[who, columns]  # people with fewer columns are padded with independent ones
    cross = cov[who, columns] * real[:, :, None]
    block = np.take_along_axis(cross, columns[:, None], axis=2) * real[:, None]
    inverse = np.linalg.inv(block + np.eye(size) * (~real + RIDGE)[:, None])
    slopes = inverse @ cross
    left = np.maximum(
        cov.diagonal(axis1=1, axis2=2) - np.einsum("kad,kad->kd", slopes, cross), RIDGE
    )
    shared = cov[:, target] - np.einsum("ka,kad->kd", slopes[:, :, target], cross)
    weight, variance, residual = shared / left, 1 / left, left[:, [target]]
    weight[held], variance[held] = slopes[:, :, target][real], inverse.diagonal(0, 1, 2)[real]
    scale = residual * variance + np.where(held, weight**2, 0.0)
    partial = np.clip(weight / np.sqrt(scale), -1, 1)
    partial[:, target] = 0.0
    return Regression(weight, variance, partial, slopes, residual[:, 0])


def partial_correlations(cov: Floats, held: Flags) -> Floats:
    """Return (N, p, D) each column's correlation with each target, given the target's ``held``."""
    partial = np.empty((len(cov), *held.shape[-2:]))
    for target in range(held.shape[-2]):
        partial[:, target] = regress(cov, target, held[..., target, :]).partial
    return partial
