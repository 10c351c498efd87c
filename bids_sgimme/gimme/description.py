"""The first level of the model: each person's own estimate of every connection.

A person's series follow a vector autoregression, y_t = B x_t + e_t, where x_t holds the earlier
values and the inputs, and the innovations e_t have the correlations R. Where lags are not
described, x_t holds the inputs alone, and each variable has an autocorrelation besides. Estimates
are departures from the group's network: those of B as they are, and those of R in the tangent
space (Varoquaux et al., 2010), where any values lead back to valid correlations.

No search and no label enters them, and they are not yet pooled: the same function serves a short
series and a long one. So people can be compared on them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.series import Sample
from bids_sgimme.core.statistics import correlation_of
from bids_sgimme.core.workers import SERIAL, Workers, batches
from bids_sgimme.gimme.inputs.denoising import Denoising
from bids_sgimme.gimme.inputs.layout import build_layout
from bids_sgimme.gimme.inputs.observed import Observed, observe_everyone
from bids_sgimme.gimme.inputs.rows import MIN_PAIRS
from bids_sgimme.gimme.inputs.series_kind import series_kind
from bids_sgimme.gimme.inputs.smoothness import smoothness_factors
from bids_sgimme.gimme.model.correlations import Correlations
from bids_sgimme.gimme.model.design import KINDS, Design, Halves
from bids_sgimme.gimme.model.pooling import UNKNOWN
from bids_sgimme.settings.model import Modelling

#: The sampling variance of theory counts as this many differences between halves of a series.
PRIOR_DIFFERENCES = 20
#: Reliability is a correlation across people, and needs this many.
MIN_PEOPLE = 4


def matrix_function(matrices: Floats, function: Callable[[Floats], Floats]) -> Floats:
    """Apply a function to the eigenvalues of symmetric matrices."""
    values, vectors = np.linalg.eigh(matrices)
    return np.asarray((vectors * function(values)[..., None, :]) @ vectors.swapaxes(-1, -2))


def inverse_of(matrices: Floats) -> Floats:
    """Invert each matrix."""
    return np.asarray(np.linalg.inv(matrices), float)


def diagonals(matrices: Floats) -> Floats:
    """Return the diagonal of each matrix."""
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def _off_diagonal_squares(matrices: Floats) -> Floats:
    squares = np.einsum("kij,kij->k", matrices, matrices) - (diagonals(matrices) ** 2).sum(axis=1)
    return np.maximum(squares, 1e-12)


def split_half_reliability(early: Floats, late: Floats) -> Floats:
    """Correlate two halves (people, measures) across those who have both, for each measure.

    The result is stepped up to the whole length by Spearman and Brown's formula, and is at least 0.
    """
    known = np.isfinite(early + late)
    count = known.sum(axis=0)
    early, late = (
        np.where(known, own - own.sum(axis=0, where=known) / np.maximum(count, 1), 0.0)
        for own in (early, late)
    )
    size = np.sqrt((early**2).sum(axis=0) * (late**2).sum(axis=0))
    agreement = np.maximum((early * late).sum(axis=0) / np.maximum(size, 1e-300), 0)
    return np.where(count >= MIN_PEOPLE, 2 * agreement / (1 + agreement), np.nan)


class Estimates(NamedTuple):
    """What people's own series say, with a row for each."""

    values: Floats  #: departures from the group's network in each cell; 0 where unknown
    variances: Floats  #: of sampling; ``UNKNOWN`` where a variable never varied
    strengths: Floats  #: on ``Description.connections``; NaN where a variable never varied
    innovation_sd: Floats  #: of each standardised variable


@dataclass(frozen=True, eq=False)
class Description:
    """How anyone's series become estimates. ``to_dict`` gives its whole state."""

    design: Design
    reference: Floats  #: (w, w) the group's mean correlations
    autocorrelation: Floats  #: (p,) the group's mean
    #: The weight of the reference in the correlations whose inverse and logarithm are taken. It
    #: only steadies those, and is divided out again.
    ridge: float
    #: By kind, the sampling variance that the halves of the series show, over that of theory.
    noise: Mapping[str, float]

    @classmethod
    def fit(cls, design: Design, people: Correlations, halves: Halves) -> Self:
        """Learn from people's correlations, and from those of the halves of the same rows."""
        width = len(design.columns)
        start = cls(design, *people.means(design.columns), 1.0, dict.fromkeys(KINDS, 1.0))
        noise, share = start._measured_noise(halves)
        n = float(np.median(start._independent_values(people))) / noise["pair"]
        # Few values call for a ridge, but less so where people differ by far more than noise.
        ridge = max(width / (width + n) * share, 1e-4)
        return replace(start, ridge=ridge, noise=noise)

    @property
    def variables(self) -> list[str]:
        """The variables that the model predicts."""
        return self.design.layout.targets

    @cached_property
    def group(self) -> tuple[Floats, Floats]:
        """The group's B, on the correlated columns beyond the targets, and its covariance of e."""
        p, reference = len(self.variables), self.reference
        weights = np.asarray(np.linalg.solve(reference[p:, p:], reference[p:, :p]).T, float)
        return weights, reference[:p, :p] - weights @ reference[p:, :p]

    @cached_property
    def inverse_root(self) -> Floats:
        """The inverse of the symmetric square root of the group's R."""
        return matrix_function(correlation_of(self.group[1]), lambda values: values**-0.5)

    @cached_property
    def centre(self) -> Floats:
        """The group's value in each cell: a partial correlation, or a standardised weight."""
        partial = -correlation_of(inverse_of(self.group[1]))
        return np.asarray(
            self.design.as_cells(partial[None], self.group[0][None], self.autocorrelation)[0]
        )

    def completed(self, people: Correlations) -> Floats:
        """Return correlations in which a variable that never varied relates as in the group."""
        absent, values = people.seen[:, self.design.columns] == 0, people.values.copy()
        for k in np.flatnonzero(absent.any(axis=1)):
            kept = np.ix_(~absent[k], ~absent[k])
            slopes = np.linalg.solve(self.reference[kept], self.reference[~absent[k]])
            change = values[k][kept] - self.reference[kept]
            values[k] = self.reference + slopes.T @ change @ slopes
        return values

    def _independent_values(self, people: Correlations) -> Floats:
        """Count rows, allowing by Bartlett's formula for the persistence that no lag takes up."""
        square = 0.0 if self.design.lagged else people.autocorrelation.mean(axis=1) ** 2
        return np.maximum((people.n_rows - 1) * (1 - square) / (1 + square), 1.0)

    @cached_property
    def _group_variances(self) -> Floats:
        """The sampling variances of B from one independent value, under the group's network."""
        p = len(self.variables)
        return np.outer(diagonals(self.group[1]), diagonals(inverse_of(self.reference[p:, p:])))

    def _variances(self, people: Correlations, pairs: Floats, weights: Floats) -> Floats:
        """Return the cells' sampling variances, from those of one independent value."""
        (targets, columns), p = self.design.cells, len(self.variables)
        n = self._independent_values(people)[:, None, None]
        variances = self.design.as_cells(
            pairs[:, None, None] * np.where(np.eye(p), 2, people.inflation[:, :, :p]) / n,
            (weights + (people.inflation[:, :, p:] - 1) * self._group_variances) / n,
            (1 - people.autocorrelation**2) / np.maximum(people.n_rows, 1)[:, None],
        )
        for kind, part in self.design.kinds.items():
            variances[:, part] *= self.noise[kind]
        seen = people.seen[:, targets] * people.seen[:, columns]
        return np.divide(variances, seen, out=np.full_like(seen, UNKNOWN), where=seen > 0)

    def _whitened(self, covariance: Floats) -> Floats:
        return self.inverse_root @ correlation_of(covariance) @ self.inverse_root

    def _first_order(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the departures of R and B to first order, which needs no ridge."""
        p, weights = len(self.variables), self.group[0]
        residuals = values[:, :p] - weights @ values[:, p:]
        now = self._whitened(residuals[:, :, :p] - residuals[:, :, p:] @ weights.T) - np.eye(p)
        return now, residuals[:, :, p:] @ inverse_of(self.reference[p:, p:])

    def _measured_noise(self, halves: Halves) -> tuple[dict[str, float], float]:
        """Return ``noise``, and the share of noise in people's departures from the group.

        The halves of a series take in what theory leaves out: filters, skewed ratings, and
        drifting connections.
        """
        strengths, theory = slice(len(self.cells[0])), self._group_variances
        differences, sums, counts = np.zeros((3, len(self.centre)))
        for people, *both in halves:
            early, late = (
                self.design.as_cells(*self._first_order(self.completed(own)), own.autocorrelation)
                for own in both
            )
            ones = np.ones(len(people))
            variances = np.add(*(self._variances(own, ones, theory[None]) for own in both))
            known = variances < UNKNOWN
            differences += np.sum((early - late) ** 2 / variances, axis=0, where=known)
            sums += np.sum((early + late) ** 2 / variances, axis=0, where=known)
            counts += known.sum(axis=0)
        prior = PRIOR_DIFFERENCES
        noise = {
            kind: float((prior + differences[part].sum()) / (prior + counts[part].sum()))
            for kind, part in self.design.kinds.items()
        }
        apart = differences[strengths].sum() + prior
        return noise, float(apart / max(sums[strengths].sum(), apart))

    def _lagged_strengths(self, weights: Floats, covariance: Floats) -> Floats:
        """Return −log P and P^½ B, for the precision P of e, in units of each variable's residual.

        A path that one person has spreads over many cells of B and R, and over few of these.
        """
        p, layout = len(self.variables), self.design.layout
        precision = inverse_of(covariance)
        values, vectors = np.linalg.eigh(correlation_of(precision))
        logarithm, root = (
            (vectors * f(values.clip(1e-10))[:, None]) @ vectors.swapaxes(1, 2)
            for f in (np.log, np.sqrt)
        )
        units = np.sqrt(diagonals(precision))
        of_sources = units[:, layout.node[p : len(layout.columns)].clip(max=p - 1)]
        lagged = root @ (weights * units[:, :, None] / of_sources[:, None])
        return self.design.as_cells(-logarithm, lagged, units)[:, : len(self.cells[0])]

    @cached_property
    def group_strengths(self) -> Floats:
        """The strengths of the group's network."""
        weights, covariance = self.group
        if self.design.lagged:
            return np.asarray(self._lagged_strengths(weights[None], covariance[None])[0])
        return matrix_function(correlation_of(covariance), np.log)[self.cells[:2]]

    def _regressed(self, own: Floats) -> tuple[Floats, Floats, Floats]:
        """Return B, the covariance of e, and the inverse of the predictors' correlations."""
        p, shrunk = len(self.variables), (1 - self.ridge) * own + self.ridge * self.reference
        inverse = inverse_of(shrunk[:, p:, p:])
        weights = shrunk[:, :p, p:] @ inverse
        return weights, shrunk[:, :p, :p] - weights @ shrunk[:, p:, :p], inverse

    def _tangent(self, whitened: Floats) -> Floats:
        return matrix_function(whitened, lambda v: np.log(v.clip(1e-10)) / (1 - self.ridge))

    def _strengths(
        self,
        people: Correlations,
        weights: Floats,
        covariance: Floats,
        tangent: Floats | None = None,
    ) -> Floats:
        if self.design.lagged:
            change = self._lagged_strengths(weights, covariance) - self.group_strengths
            change /= 1 - self.ridge
        else:
            tangent = self._tangent(self._whitened(covariance)) if tangent is None else tangent
            change = tangent[:, *self.cells[:2]]
        targets, columns = (own[: change.shape[1]] for own in self.design.cells)
        varies = people.seen > 0
        return np.where(
            varies[:, targets] & varies[:, columns], self.group_strengths + change, np.nan
        )

    def strengths(self, people: Correlations) -> Floats:
        """Return people's strengths alone; NaN where one of their variables never varied."""
        return self._strengths(people, *self._regressed(self.completed(people))[:2])

    def _estimates(self, people: Correlations) -> Estimates:
        p, own, kept = len(self.variables), self.completed(people), 1 - self.ridge
        weights, covariance, inverse = self._regressed(own)
        whitened = self._whitened(covariance)
        tangent = self._tangent(whitened)
        # The ridge takes more of the weights from a short series, which this gain undoes.
        response = inverse @ own[:, p:, p:]
        trace = diagonals(response).sum(axis=1)
        gain = np.maximum(trace / max(inverse.shape[1], 1), 0.1)[:, None, None]
        change = (weights - self.group[0]) / (kept * gain)
        values = self.design.as_cells(
            tangent, change, people.autocorrelation - self.autocorrelation
        )
        if self.design.lagged:
            # A short series underestimates an autoregression by (1 + 3ρ) / n (Kendall, 1954).
            n = np.maximum(people.n_rows, 10)[:, None]
            values[:, self.design.inertia] += (1 + 3 * self.autocorrelation) / n
        # With few values for so many variables, the regression and the logarithm take some noise.
        left = np.maximum(1 - kept**2 * trace / np.maximum(people.n_rows, 1), 0.5)
        compression = (
            left * kept**2 * _off_diagonal_squares(tangent) / _off_diagonal_squares(whitened)
        )
        spread = np.maximum(diagonals(response @ inverse), 0.1)[:, None] / gain**2
        variances = self._variances(people, compression, diagonals(covariance)[..., None] * spread)
        return Estimates(
            values=np.where(variances < UNKNOWN, values, 0.0),
            variances=variances,
            strengths=self._strengths(people, weights, covariance, tangent),
            innovation_sd=np.sqrt(diagonals(covariance) / left[:, None]),
        )

    def estimates(self, people: Correlations, denoising: Sequence[Denoising] = ()) -> Estimates:
        """Return each person's own estimates, corrected for their ``denoising`` if it is given."""
        widths = (len(self.centre), len(self.centre), len(self.cells[0]), len(self.variables))
        found = Estimates(*(np.empty((len(people), width)) for width in widths))
        for part in batches(np.arange(len(people)), self.reference.size):
            for whole, own in zip(found, self._estimates(people.subset(part)), strict=True):
                whole[part] = own
        for k, cost in enumerate(denoising):
            found.values[k, self.design.inertia] += cost.correction(people.autocorrelation[k])
        return found

    @cached_property
    def connections(self) -> pd.DataFrame:
        """``first``, ``second`` and ``lag`` of each strength. At a lag, ``first`` leads."""
        return self.design.connections[: self.design.kinds["lagged"].stop]

    @cached_property
    def cells(self) -> tuple[Ints, Ints, Ints]:
        """The same, with positions among ``variables`` for the names."""
        targets, columns = (own[: self.design.kinds["lagged"].stop] for own in self.design.cells)
        return self.design.layout.node[columns], targets, self.design.layout.lag[columns]

    @cached_property
    def columns(self) -> list[str]:
        """A name for each strength: ``A -- B`` at lag 0, ``A -> B`` at lag 1, ``A ->2 B`` at 2."""
        signs = ["--", "->", *(f"->{lag}" for lag in range(2, self.design.layout.lags + 1))]
        rows = zip(*(self.connections[name].tolist() for name in self.connections), strict=True)
        return [f"{first} {signs[lag]} {second}" for first, second, lag in rows]

    def filled(self, strengths: Floats) -> Floats:
        """Put the group's strength where a person has none."""
        unknown = np.isnan(strengths)
        return np.where(unknown, self.group_strengths, strengths) if unknown.any() else strengths

    def features(self, estimates: Estimates) -> Floats:
        """Return what subgroups are found from: the strengths, and the weights of any inputs."""
        strengths, inputs = self.filled(estimates.strengths), self.design.kinds["input"]
        if inputs.start == inputs.stop:
            return strengths
        return np.hstack([strengths, estimates.values[:, inputs]])

    def resampled(self, correlations: Floats, n_rows: Ints) -> Floats:
        """Return strengths about these people's own mean, from their correlations (N, D, D)."""
        p, at, ones = len(self.variables), self.design.columns, np.ones(correlations.shape[:2])
        inflation = np.ones((len(n_rows), p, len(at)), np.float32)
        autocorrelation = diagonals(correlations[:, :p, p : 2 * p])
        people = Correlations(
            correlations[:, at[:, None], at], autocorrelation, ones, ones, n_rows, n_rows, inflation
        )
        reference, mean = people.means(at)
        own = replace(self, reference=reference, autocorrelation=mean)
        return own.strengths(people)

    def _table(self, sample: Sample, task: Callable[[Correlations], Floats]) -> pd.DataFrame:
        values = np.empty((len(sample.ids), len(self.columns)))
        for part in batches(np.arange(len(values)), self.reference.size):
            values[part] = task(self.design.correlate(sample.subset(part.tolist())))
        index = pd.Index(sample.ids, name="participant_id")
        return pd.DataFrame(values, index=index, columns=self.columns, copy=False)

    def transform(self, sample: Sample) -> pd.DataFrame:
        """Return a row of strengths per id; NaN where one of a person's variables never varied."""
        return self._table(sample, self.strengths)

    def correlations(self, sample: Sample) -> pd.DataFrame:
        """Return plain correlations, as Fisher's z, with the rows and columns of ``transform``."""
        targets, columns = (own[: len(self.columns)] for own in self.design.cells)

        def plain(people: Correlations) -> Floats:
            known = people.seen[:, targets] * people.seen[:, columns] > 0
            z = np.arctanh(people.values[:, targets, columns].clip(-0.9999, 0.9999))
            return np.where(known, z, np.nan)

        return self._table(sample, plain)

    def half_strengths(self, sample: Sample) -> Floats:
        """Return the strengths (2, people, connections) of each half of the series."""
        values = np.empty((2, len(sample.ids), len(self.cells[0])))
        for people, *both in self.design.halves(sample):
            values[:, people] = [self.strengths(own) for own in both]
        return values

    def to_dict(self) -> dict[str, Any]:
        """Return the state as JSON takes it."""
        return self.design.to_dict() | {
            "Reference": self.reference.tolist(),
            "Autocorrelation": self.autocorrelation.tolist(),
            "Ridge": self.ridge,
            "Noise": dict(self.noise),
        }

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        """Restore what ``to_dict`` gave."""
        reference, mean = (np.array(state[key], float) for key in ("Reference", "Autocorrelation"))
        return cls(Design.from_dict(state), reference, mean, state["Ridge"], state["Noise"])


def smoothness(sample: Sample, observed: Observed, workers: Workers) -> Floats:
    """Return Bartlett's factors. Series too short or flat to tell get the others' median."""
    own, varies = observed.correlations, observed.moments.sd.all(axis=1)
    if own is None or (judged := (own.n_whole >= MIN_PAIRS) & varies).all():
        return smoothness_factors(sample, observed, workers)
    people, factors = np.flatnonzero(judged), np.ones(len(judged))
    if len(people):
        found = smoothness_factors(sample.subset(people.tolist()), observed.subset(people), workers)
        factors[:], factors[people] = np.median(found), found
    return factors


def correlations_for(design: Design, sample: Sample, observed: Observed) -> Correlations:
    """Return the design's correlations, which with lags are those that were observed."""
    known = observed.correlations
    return known if design.lagged and known is not None else design.correlate(sample)


def describe(sample: Sample, signal: str = "generic") -> tuple[Description, pd.DataFrame]:
    """Fit the description to a sample, and return it with their strengths, as ``transform``."""
    layout = build_layout(sample.variables, Modelling())
    observed, _ = observe_everyone(sample, layout, ratings=True)
    usable = np.flatnonzero(observed.moments.sd.any(axis=1))
    kept = sample.subset(usable.tolist())
    kind = series_kind(kept, layout, signal, smoothness(kept, observed.subset(usable), SERIAL))
    design = Design(layout, kind.lagged)
    people = correlations_for(design, sample, observed)
    description = Description.fit(design, people, design.halves(design.some_of(sample)))
    strengths = description.estimates(people).strengths
    index = pd.Index(sample.ids, name="participant_id")
    return description, pd.DataFrame(strengths, index, description.columns, copy=False)
