"""The unified SEM in plain, dense NumPy. Columns are the current values, then the lagged ones."""

import numpy as np
from scipy.optimize import minimize


def pair_covariance(series):
    pairs = np.hstack([series[1:], series[:-1]])
    pairs = pairs[~np.isnan(pairs).any(axis=1)]
    return np.cov(pairs.T, bias=True), len(pairs)


def residual_rows(theta):
    return np.eye(*theta.shape) - theta


def effects(theta):
    """Return b(j, i), shape (2p, p): B, and zeros for the lagged columns."""
    p = len(theta)
    return np.vstack([np.linalg.inv(residual_rows(theta)[:, :p]), np.zeros((p, p))])


def variances(theta, cov):
    return np.diag(residual_rows(theta) @ cov @ residual_rows(theta).T)


def loss(theta, cov):
    determinant = np.linalg.slogdet(residual_rows(theta)[:, : len(theta)])[1]
    return np.log(variances(theta, cov)).sum() - 2 * determinant


def score(theta, cov):
    return residual_rows(theta) @ cov / variances(theta, cov)[:, None] - effects(theta).T


def estimate(free, cov):
    def filled(values):
        theta = np.zeros(free.shape)
        theta[free] = values
        return theta

    start = [np.linalg.solve(cov[np.ix_(row, row)], cov[row, i]) for i, row in enumerate(free)]
    found = minimize(
        lambda values: loss(filled(values), cov),
        np.concatenate(start),
        jac=lambda values: -2 * score(filled(values), cov)[free],
        options={"gtol": 1e-10},
    )
    return filled(found.x)


def implied(theta, psi, past):
    p = len(theta)
    drivers = np.block([[np.diag(psi), np.zeros((p, p))], [np.zeros((p, p)), past]])
    total = np.linalg.inv(np.vstack([residual_rows(theta), np.eye(p, 2 * p, p)]))
    return total @ drivers @ total.T


def information(theta, psi, sigma):
    b, same = effects(theta), np.eye(len(theta))
    within = sigma[None] / psi[:, None, None] - 2 * np.einsum("ji,li->ijl", b, b)
    total = np.einsum("ik,ijl->ijkl", same, within) + np.einsum("jk,li->ijkl", b, b)
    return total.reshape(theta.size, theta.size)


def modification_indices(theta, free, cov, n):
    """Return MI and EPC, which are 0 where a path is free or not identified."""
    p, psi, f = len(theta), variances(theta, cov), free.ravel()
    info = information(theta, psi, implied(theta, psi, cov[p:, p:]))
    left = np.diag(info - info[:, f] @ np.linalg.solve(info[np.ix_(f, f)], info[f]))
    left = left.reshape(theta.shape)
    candidate = ~free & ~np.eye(*theta.shape, dtype=bool) & (left > 1e-7)
    epc = np.where(candidate, score(theta, cov) / np.where(candidate, left, 1), 0)
    return n * score(theta, cov) * epc, epc


def standard_errors(theta, free, cov, n):
    observed = information(theta, variances(theta, cov), cov)[np.ix_(free.ravel(), free.ravel())]
    # Off the model's own covariance, profiling ψ out uses the sample's slope and not b.
    slope = (residual_rows(theta) @ cov / variances(theta, cov)[:, None])[free]
    assert np.allclose(slope, effects(theta).T[free], atol=1e-5)
    return np.sqrt(np.diag(np.linalg.inv(observed)) / n)


def fit_indices(theta, free, cov, n):
    p, width = theta.shape
    log_det = np.linalg.slogdet(cov)[1]
    chisq = n * (loss(theta, cov) - log_det + np.linalg.slogdet(cov[p:, p:])[1])
    df = p * (p - 1) // 2 + p * p - free.sum()
    base, base_df = n * (np.log(np.diag(cov)).sum() - log_det), width * (width - 1) / 2
    sd = np.sqrt(np.diag(cov))
    residual = (cov - implied(theta, variances(theta, cov), cov[p:, p:])) / np.outer(sd, sd)
    return {
        "chisq": chisq,
        "df": df,
        "rmsea": np.sqrt(max(chisq - df, 0) / (df * n)),
        "srmr": np.sqrt((np.triu(residual) ** 2).sum() / (width * (width + 1) / 2 + width)),
        "nnfi": (base / base_df - chisq / df) / (base / base_df - 1),
        "cfi": 1 - max(chisq - df, 0) / max(chisq - df, base - base_df),
    }
