"""What a pilot says about the strengths of people who have not been measured yet."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bids_sgimme.comparison.covariates import Adjustment, regressors_of
from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.statistics import orthonormal

#: The people, beyond the covariates, from whom a variance is worth planning on.
MIN_DF = 10


def expected_reliability(reliability: float, length: float) -> list[float]:
    """Return the lower and the upper figure for a series that is ``length`` times as long.

    One is Spearman and Brown's, which holds for independent errors. Real series drift, and gain
    less: the other applies the same formula to the root of the length.
    """
    return sorted(k * reliability / (1 + (k - 1) * reliability) for k in (length, length**0.5))


def _correlated_share(residuals: Floats, residual_maker: Floats) -> float:
    """Return the weight of the pilot's correlations between connections, beside independence.

    A few people make a thousand connections look far more correlated than they are. With this
    weight, the sum of the squared correlations is its unbiased estimate, which comes from the
    products of different people's values. That sum sets the power of a whole-network test.
    """
    gram, size, df = residuals @ residuals.T, residuals.shape[1], np.trace(residual_maker)
    pairs, own = ~np.eye(len(gram), dtype=bool), residual_maker.diagonal()
    excess = np.square(gram - residual_maker * size / df)[pairs].sum()
    squares = df**2 * excess / (np.outer(own, own) + residual_maker**2)[pairs].sum()
    apparent = np.square(gram).sum() - size
    return float(np.sqrt(np.clip((squares - size) / max(apparent, 1e-12), 0, 1)))


@dataclass(frozen=True)
class Pilot:
    """How people's strengths vary once site, motion and length are adjusted for.

    No tested column enters, so the effects that the pilot happened to find play no part.
    """

    covariates: pd.DataFrame  #: a row for each person; only the columns that vary
    roles: dict[str, str]  #: of those columns: site, motion or scan length
    residuals: Floats  #: (person, connection), with unit sums of squares
    sd: Floats  #: of each connection, between people
    noise_share: Floats  #: the part of that variance which a longer series would average out
    correlated_share: float

    @classmethod
    def of(cls, strengths: Floats, connections: pd.DataFrame, covariates: pd.DataFrame) -> Self:
        """Learn from (person, connection) strengths, each connection's ``lag`` and ``reliability``.

        ``covariates`` are recognised by their names, as in a comparison.
        """
        covariates = covariates.loc[:, covariates.nunique() > 1]
        roles = Adjustment().roles(covariates)
        blocks = [regressors_of(covariates[name], role) for name, role in roles.items()]
        basis = orthonormal(np.ones(len(strengths)), *blocks)
        df = np.isfinite(strengths).sum(axis=0) - basis.shape[1]
        if not (used := df >= MIN_DF).any():
            raise DataError(
                Reason(
                    "too few people for a plan",
                    "A plan needs a pilot of at least {least} people, and this one has {count}. "
                    "Add people.",
                    least=MIN_DF + basis.shape[1],
                    count=len(strengths),
                )
            )
        values, df, connections = strengths[:, used], df[used], connections[used]
        values = np.nan_to_num(values - np.nanmean(values, axis=0))
        residual_maker = np.eye(len(values)) - basis @ basis.T
        residuals = values - basis @ (basis.T @ values)
        sizes = np.linalg.norm(residuals, axis=0)
        # One connection's reliability is too noisy to use, so each lag takes its median.
        total = np.square(values).sum(axis=0) / (df + basis.shape[1] - 1)
        noise = (1 - connections["reliability"]) * total / (sizes**2 / df)
        noise = noise.groupby(connections["lag"]).transform("median").fillna(1).clip(0, 1)
        residuals /= sizes
        share = _correlated_share(residuals, residual_maker)
        return cls(
            covariates[list(roles)], roles, residuals, sizes / df**0.5, noise.to_numpy(), share
        )

    @property
    def typical_sd(self) -> float:
        """The standard deviation of the median connection, which is the unit of d."""
        return float(np.median(self.sd))

    def draw(
        self, n_people: int, length: float, rng: np.random.Generator
    ) -> tuple[pd.DataFrame, Floats]:
        """Draw the covariates and the strengths of people with series ``length`` times as long.

        Their strengths mix the pilot's with independent noise.
        """
        # Repeating the pilot keeps all of its sites, of which a bootstrap sample would lose some.
        people = self.covariates.iloc[np.resize(rng.permutation(len(self.covariates)), n_people)]
        variance = 1 - self.noise_share + self.noise_share / length
        mixed = np.minimum(self.correlated_share, variance)
        values = rng.standard_normal((n_people, len(self.residuals))) @ self.residuals * mixed**0.5
        values += rng.standard_normal(values.shape) * (variance - mixed) ** 0.5
        return people.set_axis(list(map(str, range(n_people)))), values * self.sd
