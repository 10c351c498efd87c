"""What a comparison of networks returns, and the tests that fill it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.comparison.design import Design
from bids_sgimme.comparison.measures import Tester, stack
from bids_sgimme.comparison.planting import path_weight
from bids_sgimme.comparison.sample import describe_sample
from bids_sgimme.comparison.summaries import summarise
from bids_sgimme.core.series import Sample, exclusion_table
from bids_sgimme.gimme.description import Description


@dataclass(frozen=True, repr=False)
class NetworkComparison:
    """Whether, and where, networks differ.

    Attributes
    ----------
    omnibus_p : float
        The permutation test of the whole network. It answers the question.
    connections : DataFrame
        A row for each contrast and connection: ``first``, ``second``, ``lag``, ``contrast``, the
        adjusted ``effect`` with ``se``, ``ci_low`` and ``ci_high``, the standardised effect
        ``d``, ``t``, ``df``, ``p``, ``q`` (false discovery rate) and ``p_fwe`` (family-wise).
    summaries : DataFrame
        The same for each ``summary`` ``of`` a region, a pair of networks or the whole.
    correlations : DataFrame
        The same for plain correlations, as Fisher's z.
    tests : DataFrame
        A row for each of those three ``family``, with its omnibus ``p``, the number of tests that
        survive each correction, and the effect that it would have shown four times in five:
        ``detectable_effect``, ``detectable_d`` and, as a planted path, ``detectable_path``.
    prediction : DataFrame
        Cross-validated prediction from connections and from correlations, with a permutation ``p``.
    sample : DataFrame
        The people by ``group``: ``n``, ``mean`` and ``sd`` of each variable used.
    strengths : DataFrame
        What was compared, a row for each person (and condition), as ``SGIMME.transform`` gives.
    people : DataFrame
        The tested column and the covariates, of those compared.
    covariates : dict
        Each column adjusted for, with its role: "site", "motion", "scan length" or "named".
    exclusions : DataFrame
        ``participant_id`` and ``reason`` of everyone left out.
    notes : list of str
        What was done about missing values and unequal lengths.
    """

    omnibus_p: float
    connections: pd.DataFrame
    summaries: pd.DataFrame
    correlations: pd.DataFrame
    tests: pd.DataFrame
    prediction: pd.DataFrame
    sample: pd.DataFrame
    strengths: pd.DataFrame
    people: pd.DataFrame
    covariates: dict[str, str]
    exclusions: pd.DataFrame
    notes: list[str]

    def __repr__(self) -> str:
        adjusted = ", ".join(self.covariates) or "nothing"
        head = f"{type(self).__name__} of {len(self.people)} people, adjusted for {adjusted}"
        return f"{head}\n{self.tests.round(4).to_string(index=False)}"


@dataclass(frozen=True, repr=False)
class ConditionComparison(NetworkComparison):
    """A ``NetworkComparison`` of the changes within people, with test–retest reliability.

    Attributes
    ----------
    reliability : DataFrame
        For each connection, ``icc`` (consistency) with ``ci_low`` and ``ci_high``, and
        ``icc_agreement`` (absolute agreement), among those who have every condition.
    agreement : DataFrame
        For each pair of conditions, the share of people ``recognised`` by their strengths, the
        share by ``chance``, the number of subgroups in each, and their ``adjusted_rand`` index.
    interaction : NetworkComparison or None
        Group × condition, if a ``test`` was named.
    """

    reliability: pd.DataFrame
    agreement: pd.DataFrame
    interaction: NetworkComparison | None


@dataclass(frozen=True)
class Described:
    """People's series and strengths in each condition, by one description."""

    description: Description
    samples: dict[str, Sample]
    strengths: dict[str, pd.DataFrame]  #: without those who cannot be described
    networks: Mapping[str, str]  #: each region's network, where known
    arrows: pd.DataFrame | None = None  #: same-time connections whose direction is known


def run_tests(described: Described, design: Design, tester: Tester) -> dict[str, Any]:
    """Return the fields of a ``NetworkComparison``."""
    description, samples = described.description, described.samples
    strengths = stack(described.strengths, design.ids)
    plain = stack(
        {name: description.correlations(own) for name, own in samples.items()}, design.ids
    )
    names = pd.MultiIndex.from_frame(description.connections)
    summaries = summarise(strengths, description.connections, described.networks, described.arrows)
    families = {
        "connections": tester(design, strengths, names),
        "summaries": tester(design, *summaries, prediction=False),
        "correlations": tester(design, plain, names),
    }
    tests = pd.DataFrame(
        {
            "family": family,
            "n_tests": found.table["p"].count(),
            "p": found.omnibus_p,
            "n_fdr": (found.table["q"] <= tester.alpha).sum(),
            "n_fwe": (found.table["p_fwe"] <= tester.alpha).sum(),
            "detectable_effect": found.detectable_effect,
            "detectable_d": found.detectable_d,
        }
        for family, found in families.items()
    )
    # A score's effect is per unit, and a path is planted per standard deviation.
    effect = families["connections"].detectable_effect * design.contrasts[0].unit
    path = path_weight(description, next(iter(samples.values())), effect, tester.seed)
    predictions = {family: found.prediction for family, found in families.items()}
    tables = described.strengths
    return {family: found.table for family, found in families.items()} | {
        "omnibus_p": families["connections"].omnibus_p,
        "tests": tests.assign(detectable_path=[path, np.nan, np.nan]),
        "prediction": pd.concat(predictions, names=["family"])
        .reset_index(0)
        .reset_index(drop=True),
        "sample": describe_sample(design),
        "strengths": pd.concat(tables, names=["condition"]) if len(tables) > 1 else tables[""],
        "people": design.table,
        "covariates": design.covariates,
        "exclusions": exclusion_table(dict(sorted(design.excluded.items()))),
        "notes": design.notes,
    }
