"""Predict what is tested from the measures of people who were held out.

The learner is ridge regression with a fixed penalty. Its held-out predictions are then L x, for
a matrix L that does not depend on the labels x, so a permutation costs one matrix product.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.linalg import solve

from bids_sgimme.comparison.contrasts import Contrast, Design
from bids_sgimme.comparison.permutation import null_regressors, p_values, random_keys, schemes
from bids_sgimme.core.compiled import Floats, Ints

FOLDS = 10
#: More sites than this share folds.
MAX_SITE_FOLDS = 25
#: Time grows with the cube of the rows, so a larger sample is represented by this many.
MAX_ROWS = 2000
#: The penalty, in units of a row's mean sum of squares.
PENALTY = 1.0


def _subsample(contrast: Contrast, rng: np.random.Generator) -> Contrast:
    if len(contrast.people) <= MAX_ROWS:
        return contrast
    return contrast.subset(np.sort(rng.choice(len(contrast.people), MAX_ROWS, replace=False)))


def held_out_folds(contrast: Contrast, rng: np.random.Generator) -> tuple[Ints, bool]:
    """Return each row's fold, and whether folds are sites. A family is always held out whole.

    Whole sites are held out unless one of them has nearly everybody.
    """
    _, first, families = np.unique(contrast.families, return_index=True, return_inverse=True)
    _, sites, sizes = np.unique(contrast.sites, return_inverse=True, return_counts=True)
    if sizes.max() <= 0.8 * len(sites) and contrast.is_permutable and np.ptp(contrast.time) == 0:
        return sites[first][families] % MAX_SITE_FOLDS, True
    return rng.permutation(len(first))[families] % FOLDS, False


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


def _agreement(contrast: Contrast, x: Floats, operator: Floats) -> Floats:
    """Return a studentised covariance of each column of labels with its held-out predictions."""
    products = contrast.members @ (x * (operator @ x))
    return products.sum(axis=0) / np.maximum(np.linalg.norm(products, axis=0), 1e-300)


def _auc(member: Floats, predicted: Floats, sites: Ints) -> float:
    """Return the share of pairs, one of each group at the same site, that are ordered rightly."""
    ranks, right, pairs = pd.Series(predicted).groupby(sites).rank().to_numpy(), 0.0, 0.0
    for site in np.unique(sites):
        own = member[sites == site] > 0
        right += ranks[sites == site][own].sum() - own.sum() * (own.sum() + 1) / 2
        pairs += own.sum() * (~own).sum()
    return right / pairs if pairs else np.nan


def _score(contrast: Contrast, x: Floats, operator: Floats) -> tuple[str, float]:
    predicted, term = operator @ x, contrast.term
    if term.kind in ("mean", "change") and not contrast.is_permutable:
        return "accuracy", float(np.mean(np.sign(predicted) + 1) / 2)
    if term.groups and term.kind in ("level", "change"):
        kept, member = contrast.compared, contrast.tested > contrast.tested.mean()
        return "AUC", _auc(member[kept].astype(float), predicted[kept], contrast.sites[kept])
    sizes = float(np.linalg.norm(x) * np.linalg.norm(predicted))
    return "r", float(x @ predicted) / max(sizes, 1e-300)


def _cross_validate(contrast: Contrast, measures: Floats, folds: Ints, by_site: bool) -> Floats:
    """Return L. A measure that somebody lacks is given the others' mean."""
    values = contrast.rows @ measures
    if not (known := np.isfinite(values)).all():
        values = np.where(known, values, np.nansum(values, axis=0) / known.sum(axis=0).clip(1))
    sizes = np.linalg.norm(contrast.adjusted(values), axis=0)
    varies = sizes > 1e-10 * np.linalg.norm(values, axis=0)
    features, covariates = values[:, varies] / sizes[varies], contrast.basis
    if by_site:  # A site's mean is known only from its own people, who are held out together.
        features, covariates = (_centred_by(a, contrast.sites) for a in (features, covariates))
        covariates = np.where(np.abs(covariates) > 1e-12, covariates, 0)
    return _held_out(features, covariates, folds)


def predict(
    design: Design, families: Mapping[str, Floats], *, n_permutations: int, seed: int
) -> dict[str, pd.DataFrame]:
    """Cross-validate each contrast on each family of measures. ``p`` is corrected for contrasts."""
    rows: dict[str, list[list[object]]] = {name: [] for name in families}
    observed: dict[str, list[float]] = {name: [] for name in families}
    nulls = {name: np.full((len(schemes(design)), n_permutations), -np.inf) for name in families}
    for whole in design.contrasts:
        rng = np.random.default_rng([seed, 1])
        contrast = _subsample(whole, rng)
        (folds, by_site), x = held_out_folds(contrast, rng), contrast.adjusted(contrast.tested)
        words = f"{len(np.unique(folds))} {'by site' if by_site else 'at random'}"
        about = [contrast.label, words, len(np.unique(contrast.people))]
        operators = {
            k: _cross_validate(contrast, own, folds, by_site) for k, own in families.items()
        }
        for name, operator in operators.items():
            observed[name].append(_agreement(contrast, x[:, None], operator)[0])
            rows[name].append([*about, *_score(contrast, x, operator)])
        start = 0
        for keys in random_keys(design, n_permutations, seed):
            for k, scheme in enumerate(schemes(design)):
                drawn = null_regressors(contrast, scheme, keys)
                for name, operator in operators.items():
                    null = nulls[name][k, start : start + keys.shape[1]]
                    np.maximum(null, _agreement(contrast, drawn, operator), out=null)
            start += keys.shape[1]
    columns = ["contrast", "folds", "n_people", "metric", "score"]
    return {
        name: pd.DataFrame(own, columns=columns).assign(
            p=np.max([p_values(np.array(observed[name]), null) for null in nulls[name]], axis=0)
        )
        for name, own in rows.items()
    }
