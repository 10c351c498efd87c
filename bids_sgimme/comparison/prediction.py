"""Predict what is tested from the measures of people who were held out.

The learner is ridge regression with a fixed penalty. Its held-out predictions are then L x, for
a matrix L that does not depend on the labels x, so a permutation costs one matrix product.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import scipy  # whose subpackages load on first use
from scipy.linalg import orth, solve

from bids_sgimme.comparison.design import Contrast, Design
from bids_sgimme.comparison.permutation import null_regressors, p_values, schemes
from bids_sgimme.core.compiled import Floats, Ints

FOLDS = 10
#: More sites than this share folds.
MOST_SITE_FOLDS = 25
#: Time grows with the cube of the people, so a larger sample is represented by this many.
MOST_PEOPLE = 2000
#: The penalty, in units of a person's mean sum of squares.
PENALTY = 1.0


def _subsample(contrast: Contrast, rng: np.random.Generator) -> Contrast:
    if len(contrast.people) <= MOST_PEOPLE:
        return contrast
    kept = np.sort(rng.choice(len(contrast.people), MOST_PEOPLE, replace=False))
    basis = contrast.basis[kept]
    return replace(
        contrast,
        people=contrast.people[kept],
        tested=contrast.tested[kept],
        basis=orth(basis, 1e-9) if basis.size else basis,
        sites=contrast.sites[kept],
        aside=contrast.aside[kept],
    )


def _folds(contrast: Contrast, rng: np.random.Generator) -> tuple[Ints, bool]:
    """Hold out whole sites, unless one of them has nearly everybody."""
    _, sites, sizes = np.unique(contrast.sites, return_inverse=True, return_counts=True)
    if sizes.max() <= 0.8 * len(sites) and not contrast.mean_change:
        return sites % MOST_SITE_FOLDS, True
    return rng.permutation(len(sites)) % FOLDS, False


def _centred_by(values: Floats, groups: Ints) -> Floats:
    return values - pd.DataFrame(values).groupby(groups).transform("mean").to_numpy()


def _held_out(features: Floats, covariates: Floats, folds: Ints) -> Floats:
    """Return L. Covariates are regressed out by the training people alone, or labels would leak."""
    kernel = features @ features.T
    operator = np.zeros_like(kernel)
    for fold in np.unique(folds):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        fit = np.linalg.pinv(covariates[train], rtol=1e-9)
        own = kernel - covariates @ (fit @ kernel[train])
        own = own[:, train] - (own[:, train] @ fit.T) @ covariates[train].T
        penalty = PENALTY * max(np.trace(own[train]) / len(train), 1e-12)
        system = own[train] + penalty * np.eye(len(train))
        operator[np.ix_(test, train)] = solve(system, own[test].T, assume_a="pos").T
    return operator


def _agreement(x: Floats, operator: Floats) -> Floats:
    """Return a studentised covariance of each row of labels with its held-out predictions."""
    products = x * (x @ operator.T)
    return products.sum(axis=1) / np.maximum(np.linalg.norm(products, axis=1), 1e-300)


def _auc(member: Floats, predicted: Floats, sites: Ints) -> float:
    """Return the share of pairs, one of each group at the same site, that are ordered rightly."""
    right = pairs = 0.0
    for site in np.unique(sites):
        own = member[sites == site] > 0
        right += (
            scipy.stats.rankdata(predicted[sites == site])[own].sum()
            - own.sum() * (own.sum() + 1) / 2
        )
        pairs += own.sum() * (~own).sum()
    return right / pairs if pairs else np.nan


def _score(contrast: Contrast, x: Floats, operator: Floats) -> tuple[str, float]:
    predicted = operator @ x
    if contrast.mean_change:
        return "accuracy", float(np.mean(np.sign(predicted) + 1) / 2)
    if contrast.groups is None:
        sizes = float(np.linalg.norm(x) * np.linalg.norm(predicted))
        return "r", float(x @ predicted) / max(sizes, 1e-300)
    kept, member = contrast.aside == 0, contrast.tested == contrast.tested.max()
    return "AUC", _auc(member[kept].astype(float), predicted[kept], contrast.sites[kept])


def _cross_validate(
    contrast: Contrast, values: Floats, rng: np.random.Generator
) -> tuple[Floats, str]:
    """Return L, and the folds in words."""
    folds, by_site = _folds(contrast, rng)
    sizes = np.linalg.norm(contrast.adjusted(values), axis=0)
    varies = sizes > 1e-10 * np.linalg.norm(values, axis=0)
    features, covariates = values[:, varies] / sizes[varies], contrast.basis
    if by_site:  # A site's mean is known only from its own people, who are held out together.
        features, covariates = (_centred_by(a, contrast.sites) for a in (features, covariates))
        covariates = covariates * (np.abs(covariates) > 1e-12)
    words = f"{len(np.unique(folds))} {'by site' if by_site else 'at random'}"
    return _held_out(features, covariates, folds), words


def predict(design: Design, measures: Floats, *, n_permutations: int, seed: int) -> pd.DataFrame:
    """Cross-validate each contrast. ``p`` is corrected for their number."""
    rows, observed = [], []
    nulls = {scheme: np.full(n_permutations, -np.inf) for scheme in schemes(design)}
    for whole in design.contrasts:
        rng = np.random.default_rng([seed, 1])
        contrast = _subsample(whole, rng)
        operator, folds = _cross_validate(contrast, contrast.values(measures), rng)
        x = contrast.adjusted(contrast.tested)
        observed.append(_agreement(x[None], operator)[0])
        rows.append([contrast.label, folds, len(x), *_score(contrast, x, operator)])
        for scheme, null in nulls.items():
            draws = null_regressors(
                contrast,
                scheme,
                n_people=len(design.ids),
                n_permutations=n_permutations,
                batch=500,
                seed=seed,
            )
            np.maximum(null, np.concatenate([_agreement(d, operator) for d in draws]), out=null)
    table = pd.DataFrame(rows, columns=["contrast", "folds", "n_people", "metric", "score"])
    return table.assign(p=np.max([p_values(np.array(observed), n) for n in nulls.values()], axis=0))
