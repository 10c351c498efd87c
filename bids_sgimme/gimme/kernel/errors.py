"""Standard errors, from the observed information."""

import numpy as np

from bids_sgimme.core.compiled import Floats, helper
from bids_sgimme.gimme.kernel.graph import Graph, cycle_of
from bids_sgimme.gimme.kernel.implied import Implied
from bids_sgimme.gimme.kernel.information import cycle_factor, whiten, whitening
from bids_sgimme.gimme.kernel.linalg import solve_lower
from bids_sgimme.gimme.kernel.model import Model


@helper
def _variances(model: Model, graph: Graph, fit: Implied, gradients: Floats) -> Floats:
    """Return x' I⁻¹ x for each column x of ``gradients``, which is overwritten."""
    width = gradients.shape[1]
    white = whitening(graph, model.cov, model.psi, fit.effects)
    whiten(graph, white.factors, gradients)
    identified = white.regular
    for c in range(len(graph.bounds) - 1):
        if graph.bounds[c + 1] - graph.bounds[c] > 1:
            cycle = cycle_of(graph, c)
            factor, regular = cycle_factor(cycle, white.effects)
            identified &= regular
            rows = np.empty((len(cycle.path), width))
            for a in range(len(rows)):
                for j in range(width):
                    rows[a, j] = gradients[cycle.path[a], j]
            solve_lower(factor, rows)
            for a in range(len(rows)):
                for j in range(width):
                    gradients[cycle.path[a], j] = rows[a, j]
    variances = np.zeros(width)
    for e in range(len(gradients)):
        for j in range(width):
            variances[j] += gradients[e, j] ** 2 if identified else np.nan
    return variances


@helper
def _log_sd_slopes(model: Model, graph: Graph, fit: Implied) -> Floats:
    """Return d log sd(column) / d path, shape (paths, D), with ψ following the paths."""
    p, width = model.theta.shape
    slopes = np.zeros((len(graph.column), width))
    for k in range(p):
        for e in range(graph.start[k], graph.start[k + 1]):
            source = graph.column[e]
            feedback = model.psi[k] * fit.reach[k, source] if source < p else 0.0
            for m in range(p):
                b = fit.reach[k, m]
                slopes[e, m] = b * (fit.sigma[source, m] - b * feedback) / fit.sigma[m, m]
    return slopes


@helper
def standardised(
    model: Model, graph: Graph, fit: Implied, n: float, beta: Floats, se: Floats
) -> None:
    """Fill, for the free paths, θ_ij sd_j / sd_i and its delta-method standard error.

    Three asymptotically independent sources add up: the coefficients, the residual
    variances given the coefficients, and the covariance of the predetermined columns.
    """
    p, count, sigma = len(model.psi), len(graph.column), fit.sigma
    slopes = _log_sd_slopes(model, graph, fit)
    gradients = np.empty((count, count))
    for i in range(p):
        for e in range(graph.start[i], graph.start[i + 1]):
            j = graph.column[e]
            for other in range(count):
                gradients[other, e] = model.theta[i, j] * (slopes[other, j] - slopes[other, i])
            gradients[e, e] += 1.0
    variances = _variances(model, graph, fit, gradients)
    for i in range(p):
        for e in range(graph.start[i], graph.start[i + 1]):
            j = graph.column[e]
            # What remains of each (co)variance without the residuals is due to the past.
            past_i, past_j, past_ij, residual = sigma[i, i], sigma[j, j], sigma[i, j], 0.0
            for k in range(p):
                b_i, b_j = fit.effects[i, k], fit.effects[j, k] if j < p else 0.0
                share_i, share_j = model.psi[k] * b_i * b_i, model.psi[k] * b_j * b_j
                past_i -= share_i
                past_j -= share_j
                past_ij -= model.psi[k] * b_i * b_j
                residual += (share_j / sigma[j, j] - share_i / sigma[i, i]) ** 2
            past = (past_i / sigma[i, i]) ** 2 + (past_j / sigma[j, j]) ** 2
            past -= 2.0 * past_ij**2 / (sigma[i, i] * sigma[j, j])
            variance = variances[e] + 0.5 * model.theta[i, j] ** 2 * (residual + past)
            ratio = np.sqrt(sigma[j, j] / sigma[i, i])
            beta[i, j] = model.theta[i, j] * ratio
            se[i, j] = ratio * np.sqrt(variance / n)


@helper
def raw_errors(model: Model, graph: Graph, fit: Implied, n: float, se: Floats) -> None:
    """Fill the standard errors of the coefficients themselves."""
    count = len(graph.column)
    gradients = np.zeros((count, count))
    for e in range(count):
        gradients[e, e] = 1.0
    variances = _variances(model, graph, fit, gradients)
    for i in range(len(model.psi)):
        for e in range(graph.start[i], graph.start[i + 1]):
            se[i, graph.column[e]] = np.sqrt(variances[e] / n)
