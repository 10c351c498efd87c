"""What a comparison of networks returns, and the tests that fill it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_sgimme.comparison.contrasts import Design
from bids_sgimme.comparison.driver import Tester, with_key
from bids_sgimme.comparison.matching import matched_test
from bids_sgimme.comparison.planting import path_weight
from bids_sgimme.comparison.sample import describe_sample
from bids_sgimme.comparison.strengths import PERSON_FAMILIES, Strengths
from bids_sgimme.core.series import exclusion_table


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
    measures : DataFrame
        The same for each ``measure`` of three more families: ``SGIMME.measures_`` without the
        counts of paths, ``SGIMME.dimensions_``, and the autoregressions.
    tests : DataFrame
        A row for each ``family`` of measures, with its omnibus ``p``, the number of tests that
        survive each correction, and the effect that it had 80% power to find:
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
    matched : DataFrame
        If the tested column goes with motion (``motion_p``), one row on the same test in people
        matched on motion: ``n_people``, the omnibus ``p``, and ``r`` with everyone's effects.
    design : Design
        The contrasts that were tested.
    """

    omnibus_p: float
    connections: pd.DataFrame
    summaries: pd.DataFrame
    correlations: pd.DataFrame
    measures: pd.DataFrame
    tests: pd.DataFrame
    prediction: pd.DataFrame
    sample: pd.DataFrame
    strengths: pd.DataFrame
    people: pd.DataFrame
    covariates: dict[str, str]
    exclusions: pd.DataFrame
    notes: list[str]
    matched: pd.DataFrame
    design: Design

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
        The test of the column that ``test`` named: group × condition or, if the column changes
        between conditions, its effects within and between people.
    """

    reliability: pd.DataFrame
    agreement: pd.DataFrame
    interaction: NetworkComparison | None


def compare(strengths: Strengths, design: Design, tester: Tester) -> NetworkComparison:
    """Test a design on every family of measures of people's networks."""
    found = tester.test(design, strengths.families, predicted=("connections", "correlations"))
    tests = pd.DataFrame(
        {
            "family": family,
            "n_tests": own.table["p"].count(),
            "p": own.omnibus_p,
            "n_fdr": (own.table["q"] <= tester.alpha).sum(),
            "n_fwe": (own.table["p_fwe"] <= tester.alpha).sum(),
            "detectable_effect": own.detectable_effect,
            "detectable_d": own.detectable_d,
        }
        for family, own in found.items()
    )
    # A score's effect is per unit, and a path is planted per standard deviation.
    effect = found["connections"].detectable_effect * design.contrasts[0].unit
    sample, tables = next(iter(strengths.samples.values())), strengths.tables
    path = path_weight(strengths.description, sample, effect, tester.seed)
    predictions = {k: own.prediction for k, own in found.items() if own.prediction is not None}
    return NetworkComparison(
        omnibus_p=found["connections"].omnibus_p,
        connections=found["connections"].table,
        summaries=found["summaries"].table,
        correlations=found["correlations"].table,
        measures=with_key("family", {k: found[k].table for k in PERSON_FAMILIES if k in found}),
        tests=tests.assign(
            detectable_path=np.where(tests["family"] == "connections", path, np.nan)
        ),
        prediction=with_key("family", predictions),
        sample=describe_sample(design),
        strengths=pd.concat(tables, names=["condition"]) if len(tables) > 1 else tables[""],
        people=design.table,
        covariates=design.covariates,
        exclusions=exclusion_table(dict(sorted(design.excluded.items()))),
        notes=design.notes,
        matched=matched_test(
            design, strengths.families["connections"], found["connections"].table["effect"], tester
        ),
        design=design,
    )
