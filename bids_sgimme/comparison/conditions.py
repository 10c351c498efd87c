"""Compare networks within people, between sessions or tasks."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from bids_sgimme.comparison.covariates import Adjustment
from bids_sgimme.comparison.driver import PERMUTATIONS, Tester, warn_of
from bids_sgimme.comparison.reliability import agreement, reliability
from bids_sgimme.comparison.results import ConditionComparison, compare
from bids_sgimme.comparison.scans import check_conditions, scan_table
from bids_sgimme.comparison.strengths import Strengths, screened
from bids_sgimme.comparison.visits import questions_across
from bids_sgimme.core.series import Series
from bids_sgimme.settings.model import Modelling


def compare_conditions(
    conditions: Mapping[Any, Series],
    people: pd.DataFrame | None = None,
    test: str | None = None,
    adjust: Sequence[str] = (),
    *,
    ordered: bool | str = "auto",
    confounds: Mapping[Any, pd.DataFrame] | None = None,
    site: str | None = "auto",
    motion: str | None = "auto",
    length: str | None = "auto",
    family: str | None = "auto",
    categorical: Sequence[str] = (),
    continuous: Sequence[str] = (),
    signal: str = "generic",
    networks: Mapping[str, str] | None = None,
    censor_spikes: bool = True,
    detrend: str = "auto",
    n_permutations: int = PERMUTATIONS,
    alpha: float = 0.05,
    random_state: Any = 0,
) -> ConditionComparison:
    """Test whether people's networks change between conditions, and how reliable they are.

    One model describes the scans of all conditions. Over three visits or more, the linear trend
    and its bend are tested, and everybody counts with the visits that they have. Other conditions
    are compared in pairs, and whoever lacks one is named in a warning and in the result.

    Parameters
    ----------
    conditions : dict
        Maps each condition's name to its series, which are given as to ``compare_networks``. An
        effect is a later condition less an earlier one.
    people : DataFrame, optional
        What is known of the people, indexed by id. What changes between conditions needs a row
        for each person and condition, with a column ``session`` or ``condition``.
    test : str, optional
        A column of ``people`` with groups or a score, for the group × condition test. One that
        changes between conditions, such as a symptom score, is tested within and between people.
    adjust : list of str
        Columns of ``people`` to adjust the change for.
    ordered : bool or "auto"
        Whether the conditions are visits, in order of time. With three or more, their course is
        then tested instead of each pair. "auto" goes by names such as ``baseline`` and ``month6``.
    confounds : dict, optional
        Maps each condition's name to a DataFrame of numbers measured in it, such as motion,
        indexed by id. Their change is adjusted for.
    site, motion : str or None
        The columns of ``people`` that group × condition is adjusted for; "auto" recognises them.
    length : str or None
        "auto" adjusts for the change in usable length, and None does not.
    family : str or None
        The column that says who is related to whom. "auto" recognises a name like ``family_id``,
        and None or "none" takes everybody as unrelated.
    categorical, continuous : list of str
        Columns whose numbers are the codes of groups, and those whose numbers are amounts. A
        tested or adjusted column of a few whole numbers must be named in one of them.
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
    >>> import numpy as np
    >>> before, after = np.random.default_rng(0).normal(size=(2, 20, 150, 4))
    >>> after[:, :, 1] += 0.3 * after[:, :, 0]
    >>> result = compare_conditions({"before": before, "after": after})
    >>> result.connections.query("p_fwe < 0.01")[["first", "second", "contrast"]].values.tolist()
    [['V1', 'V2', 'after − before']]
    """
    tester = Tester.of(n_permutations, alpha, random_state)
    check_conditions(list(conditions))
    samples = {str(name): screened(own, signal, censor_spikes) for name, own in conditions.items()}
    strengths = Strengths.of(samples, Modelling(detrend=detrend), signal, networks)
    if length == "auto":
        strengths = strengths.with_equal_lengths()
    scans, measured = scan_table(strengths.present, people, confounds)
    adjustment = Adjustment(adjust, site, motion, length, family, categorical, continuous, measured)
    questions = questions_across(scans, "condition", list(samples), [test] if test else [], ordered)
    designs = [strengths.design(scans, own, adjustment, tester.seed)[1] for own in questions]
    warn_of(designs[-1])
    change, *crossed = (compare(strengths, design, tester) for design in designs)
    return ConditionComparison(
        **vars(change),
        reliability=reliability(strengths, alpha),
        agreement=agreement(strengths, tester),
        interaction=crossed[0] if crossed else None,
    )
