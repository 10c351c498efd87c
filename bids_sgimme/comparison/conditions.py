"""Compare networks within people, between sessions or tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.comparison.design import Adjustment, Design, align
from bids_sgimme.comparison.lengths import (
    censor_conditions_alike,
    conditions_differ_in_length,
    usable_lengths,
)
from bids_sgimme.comparison.measures import PERMUTATIONS, Tester, check_conditions, stack, warn_of
from bids_sgimme.comparison.networks import CENSORED_ALIKE
from bids_sgimme.comparison.paired_design import within_people
from bids_sgimme.comparison.preparation import (
    modelled,
    pooled,
    screened,
    usable_people,
)
from bids_sgimme.comparison.reliability import intraclass, recognition
from bids_sgimme.comparison.results import (
    ConditionComparison,
    Described,
    NetworkComparison,
    run_tests,
)
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.partitions import adjusted_rand
from bids_sgimme.core.series import Sample, Series, describe_mismatch
from bids_sgimme.gimme.description import describe, with_variables
from bids_sgimme.gimme.subgroups import find_subgroups
from bids_sgimme.settings.model import Modelling


def _modelled_alike(samples: Mapping[str, Sample], modelling: Modelling) -> dict[str, Sample]:
    """Give every condition the regions of the first, and prepare them all together."""
    (first, variables), *_ = ((name, sample.variables) for name, sample in samples.items())
    for name, sample in samples.items():
        if mismatch := describe_mismatch(sample.variables, variables):
            raise DataError(
                f"The regions of {name} differ from those of {first}: it {mismatch}. Give every "
                "condition the same regions."
            )
    together, parts = pooled({k: with_variables(own, variables) for k, own in samples.items()})
    ready = modelled(together, modelling)
    return {k: Sample(samples[k].ids, ready.variables, ready.runs[at]) for k, at in parts.items()}


def _usable(samples: Mapping[str, Sample], lost: dict[str, list[str]]) -> dict[str, Sample]:
    """Drop the scans that cannot be described, and add the reasons to ``lost``."""
    kept = {}
    for name, sample in samples.items():
        kept[name], reasons = usable_people(sample)
        for person, why in reasons.items():
            lost.setdefault(person, []).append(f"In {name}: {why}")
    return kept


def _describe_together(
    samples: dict[str, Sample], signal: str, networks: Mapping[str, str]
) -> Described:
    """Describe the scans of all conditions by one model, which does not know their conditions."""
    together, parts = pooled(samples)
    description, table = describe(together, signal)
    strengths = {
        name: table.iloc[at].set_axis(pd.Index(samples[name].ids, name="participant_id"))
        for name, at in parts.items()
    }
    return Described(description, samples, strengths, networks)


def _agreement(described: Described, ids: list[str], tester: Tester) -> pd.DataFrame:
    """Say for each pair of conditions whether people, and their subgroups, are recognised."""
    tables = described.strengths
    labels = {
        name: pd.Series(find_subgroups(own.to_numpy(), tester.alpha, tester.seed)[1], own.index)
        for name, own in tables.items()
    }
    table, rows = recognition(stack(tables, ids), list(tables)), []
    for first, second in zip(table["first"], table["second"], strict=True):
        one, other = labels[first].align(labels[second], join="inner")
        counts = labels[first].max(), labels[second].max()
        rows.append((*counts, adjusted_rand(one, other) if max(counts) > 1 else np.nan))
    return table.join(
        pd.DataFrame(rows, columns=["subgroups_first", "subgroups_second", "adjusted_rand"])
    )


def compare_paired(
    samples: Mapping[str, Sample],
    people: pd.DataFrame | None,
    test: str | None,
    adjustment: Adjustment,
    tester: Tester,
    *,
    confounds: Mapping[str, pd.DataFrame],
    modelling: Modelling,
    signal: str,
    networks: Mapping[str, str],
) -> tuple[ConditionComparison, Design]:
    """Do the work of ``compare_conditions``; also return the design of the mean change."""
    check_conditions(list(samples))
    ids = sorted({person for sample in samples.values() for person in sample.ids})
    lost: dict[str, list[str]] = {}
    samples, notes = _usable(_modelled_alike(samples, modelling), lost), []
    measured = adjustment.length == "auto"
    if measured and conditions_differ_in_length(samples):
        samples = _usable(censor_conditions_alike(samples), lost)
        notes.append(CENSORED_ALIKE.format("conditions"))
    scans = {name: align(confounds.get(name), sample.ids) for name, sample in samples.items()}
    if measured:
        scans = {name: own.join(usable_lengths(samples[name])) for name, own in scans.items()}

    def design_of(column: str | None) -> Design:
        design = within_people(align(people, ids), scans, column, adjustment)
        reasons = {i: " ".join([why, *lost.get(i, [])]) for i, why in design.excluded.items()}
        return replace(design, excluded=reasons, notes=design.notes + notes)

    design, crossed = design_of(None), design_of(test) if test else None
    described = _describe_together(samples, signal, networks)
    iccs = intraclass(stack(described.strengths, ids), tester.alpha)
    result = ConditionComparison(
        **run_tests(described, design, tester),
        reliability=described.description.connections.join(iccs),
        agreement=_agreement(described, ids, tester),
        interaction=NetworkComparison(**run_tests(described, crossed, tester)) if crossed else None,
    )
    return result, crossed or design


def compare_conditions(
    conditions: Mapping[Any, Series],
    people: pd.DataFrame | None = None,
    test: str | None = None,
    adjust: Sequence[str] = (),
    *,
    confounds: Mapping[Any, pd.DataFrame] | None = None,
    site: str | None = "auto",
    motion: str | None = "auto",
    length: str | None = "auto",
    signal: str = "generic",
    networks: Mapping[str, str] | None = None,
    censor_spikes: bool = True,
    detrend: str = "auto",
    n_permutations: int = PERMUTATIONS,
    alpha: float = 0.05,
    random_state: Any = 0,
) -> ConditionComparison:
    """Test whether people's networks change between conditions, and how reliable they are.

    One model describes the scans of all conditions. A person enters each pair of conditions
    that they have; whoever lacks one is named in a warning and in the result.

    Parameters
    ----------
    conditions : dict
        Maps each condition's name to its series, which are given as to ``compare_networks``. An
        effect is a later condition less an earlier one.
    people : DataFrame, optional
        What is known of the people, indexed by id.
    test : str, optional
        A column of ``people`` with groups or a score, for the group × condition test.
    adjust : list of str
        Columns of ``people`` to adjust the change for.
    confounds : dict, optional
        Maps each condition's name to a DataFrame of numbers measured in it, such as motion,
        indexed by id. Their change is adjusted for.
    site, motion : str or None
        The columns of ``people`` that group × condition is adjusted for; "auto" recognises them.
    length : str or None
        "auto" adjusts for the change in usable length, and None does not.
    signal : {"generic", "bold"}
        As in ``SGIMME``.
    networks : dict, optional
        Each region's network, for the summaries within and between networks.
    censor_spikes : bool
        Censor spikes first, as ``SGIMME`` does.
    detrend : {"auto", "linear", "quadratic", "none"}
        The trend to remove first, as in ``SGIMME``.
    n_permutations : int
        Permutations behind ``omnibus_p``, ``p_fwe`` and the prediction's ``p``.
    alpha : float
        The level of the intervals, the counts of findings and the detectable effect.
    random_state : int, Generator or None
        Seed of the permutations and folds.

    Returns
    -------
    ConditionComparison
        What ``compare_networks`` gives, with ``reliability``, ``agreement`` and ``interaction``.

    References
    ----------
    Shrout and Fleiss (1979). Intraclass correlations: uses in assessing rater reliability.
    Psychological Bulletin 86:420–428.

    Examples
    --------
    >>> before, after = np.random.default_rng(0).normal(size=(2, 20, 150, 4))
    >>> after[:, :, 1] += 0.3 * after[:, :, 0]
    >>> result = compare_conditions({"before": before, "after": after})
    >>> result.connections.query("p_fwe < 0.01")[["first", "second", "contrast"]].values.tolist()
    [['V1', 'V2', 'after − before']]
    """
    result, design = compare_paired(
        {str(name): screened(own, signal, censor_spikes) for name, own in conditions.items()},
        people,
        test,
        Adjustment(named=adjust, site=site, motion=motion, length=length),
        Tester.of(n_permutations, alpha, random_state),
        confounds={str(name): table for name, table in (confounds or {}).items()},
        modelling=Modelling(detrend=detrend),
        signal=signal,
        networks=dict(networks) if networks is not None else {},
    )
    warn_of(design)
    return result
