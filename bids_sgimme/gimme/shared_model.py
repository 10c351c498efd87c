"""What a fit has learnt that applies to new people, as plain arrays that JSON can hold."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.partitions import UNASSIGNED
from bids_sgimme.core.series import Sample
from bids_sgimme.gimme.description import Description, usable_people, with_variables
from bids_sgimme.gimme.inputs.spectra import as_recording, correlation_of, pair_rows
from bids_sgimme.gimme.refined.likelihood import fit_networks, whole_band
from bids_sgimme.gimme.refined.moves import CONVERGE
from bids_sgimme.gimme.subgroups import Classifier


def _pairs(runs: list[Floats]) -> Floats:
    recording = as_recording(runs)
    return pair_rows(recording.values, recording.present)


@dataclass(frozen=True, eq=False)
class SharedModel:
    """The description, the rule that assigns subgroups, and each subgroup's mean network."""

    description: Description
    classifier: Classifier
    weights: Floats  #: (K, p, 2p) standardised, on the subgroup's shared paths at lags 0 and 1
    variances: Floats  #: (K, p) of the residuals
    shares: Floats  #: (K,) of the people

    @classmethod
    def fit(
        cls,
        description: Description,
        strengths: Floats,
        sample: Sample,
        labels: Ints,
        shared: Flags,
    ) -> Self:
        """Fit the ``shared`` paths (K, p, 2p) to each subgroup's mean correlations."""
        sample, (size, p, width) = with_variables(sample, description.variables), shared.shape
        means, counts = np.zeros((size, width, width)), np.zeros(size)
        for runs, label in zip(sample.runs, labels, strict=True):
            if label > 0 or labels.max() < 1:
                means[max(label - 1, 0)] += correlation_of(_pairs(runs))
                counts[max(label - 1, 0)] += 1
        means[counts == 0] = np.eye(width)
        means /= np.maximum(counts, 1)[:, None, None]
        data = whole_band(means, np.full(size, 1e4))
        theta = fit_networks(data, shared, np.zeros((p, width)), task=CONVERGE).theta
        rows = np.eye(p, width) - theta
        variances = np.einsum("kij,kij->ki", rows @ means, rows)
        classifier = Classifier.fit(strengths, labels)
        return cls(description, classifier, theta, variances, counts / counts.sum())

    def probabilities(self, sample: Sample) -> pd.DataFrame:
        """Return a row per id and a column per subgroup; NaN for whoever cannot be modelled."""
        strengths = self.description.transform(sample)
        values = self.classifier.probabilities(strengths.to_numpy())
        columns = pd.RangeIndex(1, values.shape[1] + 1, name="subgroup")
        return pd.DataFrame(values, index=strengths.index, columns=columns)

    def predict(self, sample: Sample) -> Ints:
        """Return each person's likeliest subgroup, from 1; -1 for whoever cannot be modelled."""
        values = self.probabilities(sample).to_numpy()
        return np.where(np.isnan(values[:, 0]), UNASSIGNED, values.argmax(axis=1) + 1)

    def log_likelihoods(self, sample: Sample) -> "pd.Series[float]":
        """Return, by id, the mean log density of a standardised time point given the one before.

        Each person is taken to follow one subgroup's mean network, with the subgroups' shares.
        """
        sample, p = with_variables(sample, self.description.variables), self.weights.shape[1]
        rows, values = np.eye(p, 2 * p) - self.weights, np.full(len(sample.ids), np.nan)
        constant = np.linalg.slogdet(rows[:, :, :p])[1]
        constant -= np.log(2 * np.pi * self.variances).sum(axis=1) / 2
        for k in np.flatnonzero(usable_people(sample)):
            pairs = _pairs(sample.runs[k])
            errors = np.einsum("kij,kij->ki", rows @ correlation_of(pairs), rows)
            each = constant - (errors / self.variances).sum(axis=1) / 2
            values[k] = logsumexp(len(pairs) * each, b=self.shares) / len(pairs)
        index = pd.Index(sample.ids, name="participant_id")
        return pd.Series(values, index=index, name="log_likelihood")

    def to_dict(self) -> dict[str, Any]:
        """Return the state as JSON takes it."""
        return {
            "Description": self.description.to_dict(),
            "Classifier": self.classifier.to_dict(),
            "Weights": self.weights.tolist(),
            "ResidualVariances": self.variances.tolist(),
            "Shares": self.shares.tolist(),
        }

    @classmethod
    def from_dict(cls, state: Mapping[str, Any]) -> Self:
        """Restore what ``to_dict`` gave."""
        return cls(
            Description.from_dict(state["Description"]),
            Classifier.from_dict(state["Classifier"]),
            weights=np.array(state["Weights"], float),
            variances=np.array(state["ResidualVariances"], float),
            shares=np.array(state["Shares"], float),
        )
