"""The hierarchical model without its people: all that a fit has learnt that applies to others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.partitions import UNASSIGNED
from bids_sgimme.core.series import Sample
from bids_sgimme.core.workers import batches
from bids_sgimme.gimme.description import Description, Estimates
from bids_sgimme.gimme.inputs.denoising import Denoising
from bids_sgimme.gimme.model.correlations import MIN_ROWS, Correlations
from bids_sgimme.gimme.model.design import Part
from bids_sgimme.gimme.model.dimensions import Dimensions
from bids_sgimme.gimme.model.measures import network_measures
from bids_sgimme.gimme.model.networks import Networks
from bids_sgimme.gimme.model.pooling import UNKNOWN, Prior, fit_prior
from bids_sgimme.gimme.subgroups import Classifier


@dataclass(frozen=True, eq=False)
class SharedModel:
    """The group's network, each subgroup's, and how far people lie from them."""

    description: Description
    prior: Prior
    classifier: Classifier
    shares: Floats  #: (K,) of the people in each subgroup

    @classmethod
    def fit(cls, description: Description, estimates: Estimates, labels: Ints) -> Self:
        """Learn from people's own estimates, and their subgroups from 1; -1 is none."""
        if (labels < 1).any() and (labels > 0).any():
            estimates, labels = (
                Estimates(*(own[labels > 0] for own in estimates)),
                labels[labels > 0],
            )
        (values, variances, *_), groups = estimates, np.maximum(labels, 1) - 1
        parts = [part for part in description.design.kinds.values() if part.stop > part.start]
        priors = [fit_prior(values[:, part], variances[:, part], groups) for part in parts]
        classifier = Classifier.fit(description.features(estimates), labels)
        return cls(description, Prior.joined(priors), classifier, np.bincount(groups) / len(groups))

    def _probabilities(self, estimates: Estimates) -> Floats:
        return self.classifier.probabilities(self.description.features(estimates))

    def networks(
        self, sample: Sample, part: Part = np.asarray, denoising: Sequence[Denoising] = ()
    ) -> Networks:
        """Estimate people's networks from a ``part`` of their rows, with this as the prior."""
        people = self.description.design.correlate(sample, part)
        estimates = self.description.estimates(people, denoising)
        groups = self._probabilities(estimates).argmax(axis=1)
        return Networks.of(self.description, self.prior, people, estimates, groups)

    def probabilities(self, sample: Sample) -> pd.DataFrame:
        """Return a row per id and a column per subgroup; NaN for whoever cannot be modelled."""
        people = self.description.design.correlate(sample)
        values = self._probabilities(self.description.estimates(people))
        values[people.n_rows < MIN_ROWS] = np.nan
        columns = pd.RangeIndex(1, values.shape[1] + 1, name="subgroup")
        return pd.DataFrame(values, pd.Index(sample.ids, name="participant_id"), columns)

    def predict(self, sample: Sample) -> Ints:
        """Return each person's likeliest subgroup, from 1; -1 for whoever cannot be modelled."""
        values = self.probabilities(sample).to_numpy()
        return np.where(np.isnan(values[:, 0]), UNASSIGNED, values.argmax(axis=1) + 1)

    def _subgroup_networks(self) -> Networks:
        """Return the networks of people of whom nothing is known but their subgroup."""
        design, groups = self.description.design, np.arange(len(self.shares))
        nobody = Correlations.of([], len(groups), design.layout, design.columns)
        estimates = self.description.estimates(nobody)
        return Networks.of(self.description, self.prior, nobody, estimates, groups)

    @property
    def group_values(self) -> Floats:
        """The mean of the subgroups' networks, on the scale of ``Networks.values``."""
        return np.asarray(self.shares @ self._subgroup_networks().values)

    def log_likelihoods(self, sample: Sample) -> "pd.Series[float]":
        """Return, by id, the mean log density of a standardised time point given its predictors.

        Each person is taken to follow one subgroup's network, with the subgroups' shares.
        """
        design, p = self.description.design, len(self.description.variables)
        weights, precision = self._subgroup_networks().matrices(np.arange(len(self.shares)))
        identity = np.broadcast_to(np.eye(p), precision.shape)
        rows = np.concatenate([identity, -weights[:, :, design.columns[p:] - p]], axis=2)
        forms = rows.swapaxes(1, 2) @ precision @ rows
        constant = np.linalg.slogdet(precision / (2 * np.pi))[1] / 2
        values = np.empty(len(sample.ids))
        for part in batches(np.arange(len(values)), forms[0].size):
            people = design.correlate(sample.subset(part.tolist()))
            each = (
                constant - np.einsum("kij,gij->kg", self.description.completed(people), forms) / 2
            )
            n = np.where(people.n_rows < MIN_ROWS, np.nan, people.n_rows)
            values[part] = logsumexp(n[:, None] * each, axis=1, b=self.shares) / n
        return pd.Series(values, pd.Index(sample.ids, name="participant_id"), name="log_likelihood")

    def to_dict(self) -> dict[str, Any]:
        """Return the state as JSON takes it."""
        return {
            "Description": self.description.to_dict(),
            "Prior": self.prior.to_dict(),
            "Classifier": self.classifier.to_dict(),
            "Shares": self.shares.tolist(),
        }

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        """Restore what ``to_dict`` gave."""
        return cls(
            Description.from_dict(state["Description"]),
            Prior.from_dict(state["Prior"]),
            Classifier.from_dict(state["Classifier"]),
            np.array(state["Shares"], float),
        )


def measure_people(
    description: Description, sample: Sample, atlas: Mapping[str, str], families: Ints
) -> dict[str, pd.DataFrame]:
    """Return, by id, the ``measures``, ``dimensions`` and ``autoregressions`` that need no search.

    No label or subgroup enters them. The autoregressions are unpooled, as the strengths are.
    """
    people, index = (
        description.design.correlate(sample),
        pd.Index(sample.ids, name="participant_id"),
    )
    estimates, everyone = description.estimates(people), np.ones(len(index), np.int64)
    prior = SharedModel.fit(description, estimates, everyone).prior
    measures = network_measures(
        Networks.of(description, prior, people, estimates, everyone - 1), atlas
    )
    dimensions = Dimensions.fit(estimates.strengths, description.half_strengths(sample), families)
    at = description.design.inertia
    own = np.where(estimates.variances[:, at] < UNKNOWN, estimates.values[:, at], np.nan)
    return {
        "measures": measures.set_axis(index),
        "dimensions": dimensions.scores(pd.DataFrame(estimates.strengths, index)),
        "autoregressions": pd.DataFrame(own + description.centre[at], index, description.variables),
    }
