"""Pool people's own estimates, each towards their subgroup's mean, as far as the data warrant.

For person k of subgroup g, on connection c:

    estimate ~ N(value, sampling variance)
    value    ~ N(mean of g, τ_c²), or with probability π, N(mean of g, τ_c² + ω²)
    mean of g ~ N(mean of the group, γ_c²)

The wider component lets a connection that only one person has keep its size. All but ω is
estimated from the sample (empirical Bayes). Arrays are (people, connections).
"""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from scipy.special import erfcx, expit, logit

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.workers import batches

#: ω, the standard deviation of a connection that is a person's own.
OWN_SD = 0.4
#: The sampling variance of an estimate that does not exist.
UNKNOWN = 1e6
STEPS = 6


@dataclass(frozen=True, eq=False)
class Prior:
    """What the sample says of a person before their own series are seen."""

    means: Floats  #: (K, C) of each subgroup
    mean_variances: Floats  #: (K, C) the uncertainty of those means
    between: Floats  #: (C,) τ², the variance between the people of a subgroup
    own_share: Floats  #: (C,) π

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Put the priors of several kinds of connection side by side."""
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(part, n) for part in parts], axis=-1) for n in names))

    def posterior(
        self, estimates: Floats, variances: Floats, groups: Ints
    ) -> tuple[Floats, Floats]:
        """Return the mean and the variance of each person's value; ``groups`` count from 0."""
        deviation = estimates - self.means[groups]
        narrow = variances + self.between
        own = _own_probability(deviation, narrow, self.own_share)
        # The weight of the subgroup's mean in each component, and on average.
        usual, unusual = variances / narrow, variances / (narrow + OWN_SD**2)
        weight = usual + own * (unusual - usual)
        variance = variances * (1 - weight) + own * (1 - own) * (deviation * (usual - unusual)) ** 2
        return estimates - weight * deviation, variance + weight**2 * self.mean_variances[groups]

    def to_dict(self) -> dict[str, Any]:
        """Return the state as JSON takes it."""
        return {key: getattr(self, name).tolist() for key, name in _KEYS.items()}

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        """Restore what ``to_dict`` gave."""
        return cls(**{name: np.array(state[key], float) for key, name in _KEYS.items()})


_KEYS = {
    "Means": "means",
    "MeanVariances": "mean_variances",
    "BetweenVariances": "between",
    "OwnShares": "own_share",
}


def _own_probability(deviation: Floats, narrow: Floats, share: Floats | float) -> Floats:
    """Return the probability that a deviation comes from the wider component."""
    ratio = narrow / (narrow + OWN_SD**2)
    return np.asarray(
        expit(logit(share) + (np.log(ratio) + deviation**2 * (1 - ratio) / narrow) / 2)
    )


def _subgroup_means(estimates: Floats, weights: Floats, members: Floats) -> tuple[Floats, Floats]:
    """Return each subgroup's mean, drawn towards the others', and its variance."""
    variances = 1 / (members @ weights)
    means = members @ (weights * estimates) * variances
    if len(members) == 1:
        return means, variances
    between = np.maximum(means.var(axis=0, ddof=1) - variances.mean(axis=0), 0)
    precisions = 1 / (variances + between)
    overall = (precisions * means).sum(axis=0) / precisions.sum(axis=0)
    pull = variances * precisions
    return means + pull * (overall - means), (1 - pull) * variances + pull**2 / precisions.sum(
        axis=0
    )


def _moderated(between: Floats, precision: Floats) -> Floats:
    """Draw each connection's τ² towards that of the others, and take its mean given τ² > 0.

    Without information, as for one person alone, it is about ω².
    """
    total = precision.sum() + OWN_SD**-4
    common = precision @ between / total
    excess = precision @ (between - common) ** 2 - (len(between) - 1)
    spread = max(excess, 0) / max(total - precision @ precision / total, 1e-12)
    own = spread * precision / (1 + spread * precision)
    mean, sd = common + own * (between - common), np.sqrt((1 - own) * (spread + 1 / total) + 1e-12)
    return np.asarray(mean + sd * np.sqrt(2 / np.pi) / erfcx(-mean / sd / np.sqrt(2)))


def fit_prior(estimates: Floats, variances: Floats, groups: Ints) -> Prior:
    """Estimate the prior of connections of one kind, by EM and Fisher scoring in turn."""
    members, count = (groups == np.arange(groups.max() + 1)[:, None]) * 1.0, estimates.shape[1]
    between, share = np.full(count, (OWN_SD / 4) ** 2), 0.01
    means, mean_variances = np.empty((2, len(members), count))
    n_known = max(int(np.count_nonzero(variances < UNKNOWN)), 1)
    parts = [slice(own[0], own[-1] + 1) for own in batches(np.arange(count), 4 * len(groups))]
    for step in range(STEPS):
        (score, information), n_own = np.empty((2, count)), 0.0
        for at in parts:
            values, narrow = estimates[:, at], variances[:, at] + between[at]
            if step == 0:
                means[:, at] = _subgroup_means(values, 1 / narrow, members)[0]
            own = _own_probability(values - means[groups, at], narrow, share)
            n_own += own.sum(where=narrow < UNKNOWN)
            usual = (1 - own) / narrow
            weights = usual + own / (narrow + OWN_SD**2)
            means[:, at], mean_variances[:, at] = _subgroup_means(values, weights, members)
            # Each mean took up a part of the deviations from it.
            left = np.maximum(1 - mean_variances[groups, at] / narrow, 0)
            excess = (values - means[groups, at]) ** 2 / narrow - left
            score[at] = np.einsum("kc,kc->c", usual, excess)
            information[at] = np.einsum("kc,kc->c", usual / narrow, left**2) + 1e-9
        share = float(np.clip(n_own / n_known, 1e-4, 0.5))
        if step < STEPS - 1:  # the means' variances must be those of the last τ²
            between = _moderated(between + score / information, information / 2)
    return Prior(means, mean_variances, between, np.full(count, share))
