"""Compare any table of people × measures between groups, along a score, or between conditions."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from bids_sgimme.comparison.contrasts import Question
from bids_sgimme.comparison.covariates import Adjustment
from bids_sgimme.comparison.design import design_of, with_exclusions
from bids_sgimme.comparison.driver import PERMUTATIONS, MeasureComparison, Tester, warn_of
from bids_sgimme.comparison.scans import by_scan, check_conditions, people_table, scan_table
from bids_sgimme.comparison.visits import questions_across
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.series import describe_mismatch


def _measured(measures: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the people who have any measure, sorted by id, and why the others are left out."""
    ids = sorted(set(map(str, measures.get("participant_id", measures.index))))
    try:
        measures = people_table(measures, ids).astype(float)
    except (TypeError, ValueError) as error:
        raise DataError(f"The measures are not all numbers ({error}).") from None
    is_empty = measures.isna().all(axis=1)
    if is_empty.all():
        raise DataError("Nobody has any measure. Give a table of numbers, with a row per person.")
    excluded = dict.fromkeys(measures.index[is_empty], Reason("no value for any measure"))
    return measures[~is_empty], dict(excluded)


def _same_measures(tables: Mapping[str, pd.DataFrame]) -> None:
    (first, columns), *_ = ((name, table.columns) for name, table in tables.items())
    for name, table in tables.items():
        if mismatch := describe_mismatch(list(map(str, table.columns)), list(map(str, columns))):
            raise DataError(f"The measures of {name} differ from those of {first}: it {mismatch}.")


def compare_measures(
    measures: pd.DataFrame,
    people: pd.DataFrame | None = None,
    test: str | None = None,
    adjust: Sequence[str] = (),
    *,
    site: str | None = "auto",
    motion: str | None = "auto",
    length: str | None = "auto",
    family: str | None = "auto",
    categorical: Sequence[str] = (),
    continuous: Sequence[str] = (),
    n_permutations: int = PERMUTATIONS,
    alpha: float = 0.05,
    random_state: Any = 0,
) -> MeasureComparison:
    """Test whether groups differ in a table of measures, or whether a score goes with them.

    Parameters
    ----------
    measures : DataFrame
        A row for each person, indexed by id, and a column for each measure. A measure that some
        people lack is tested in the others.
    people : DataFrame, optional
        What is known of them, indexed by id.
    test : str, optional
        The column of ``people`` with the groups (text, or two values) or the score. Without one,
        each measure's mean is tested against zero.
    adjust : list of str
        Columns to adjust for.
    site, motion, length : str or None
        The columns with these confounds, which are adjusted for too. "auto" recognises them by
        name, and None or "none" leaves one out.
    family : str or None
        The column that says who is related to whom. "auto" recognises a name like ``family_id``,
        and None or "none" takes everybody as unrelated.
    categorical, continuous : list of str
        Columns whose numbers are the codes of groups, and those whose numbers are amounts. A
        tested or adjusted column of a few whole numbers must be named in one of them.
    n_permutations : int
        Permutations behind ``omnibus_p``, ``p_fwe`` and the prediction's ``p``.
    alpha : float
        The level of the intervals and of the detectable effect.
    random_state : int, Generator or None
        Seed of the permutations and folds.

    Returns
    -------
    MeasureComparison
        With ``table``, ``omnibus_p``, ``prediction`` and ``design``.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> people = pd.DataFrame({"group": ["a", "b"] * 20})
    >>> measures = pd.DataFrame(rng.normal(size=(40, 3)), columns=["x", "y", "z"])
    >>> measures["y"] += 2 * (people["group"] == "b")
    >>> compare_measures(measures, people, "group").table.query("p_fwe < 0.01")["measure"].tolist()
    ['y']
    """
    tester = Tester.of(n_permutations, alpha, random_state)
    measures, excluded = _measured(measures)
    adjustment = Adjustment(adjust, site, motion, length, family, categorical, continuous)
    design = design_of(people_table(people, list(measures.index)), Question(test), adjustment)
    design = with_exclusions(design, excluded)
    warn_of(design)
    return tester.test_one(design, measures)


def compare_paired_measures(
    conditions: Mapping[Any, pd.DataFrame],
    people: pd.DataFrame | None = None,
    test: str | None = None,
    adjust: Sequence[str] = (),
    *,
    ordered: bool | str = "auto",
    confounds: Mapping[Any, pd.DataFrame] | None = None,
    family: str | None = "auto",
    categorical: Sequence[str] = (),
    continuous: Sequence[str] = (),
    n_permutations: int = PERMUTATIONS,
    alpha: float = 0.05,
    random_state: Any = 0,
) -> MeasureComparison:
    """Test whether measures change between conditions, or whether groups change differently.

    Parameters
    ----------
    conditions : dict
        Maps each condition's name to its people × measures table, indexed by id. An effect is
        a later condition less an earlier one.
    people : DataFrame, optional
        What is known of the people, indexed by id. What changes between conditions needs a row
        for each person and condition, with a column ``session`` or ``condition``.
    test : str, optional
        A column of ``people``. The group × condition effect is then tested, not the mean change.
        A column that changes between conditions is tested within and between people.
    adjust : list of str
        Columns of ``people`` to adjust the change for.
    ordered : bool or "auto"
        Whether the conditions are visits, in order of time. With three or more, their course is
        then tested instead of each pair. "auto" goes by names such as ``baseline`` and ``month6``.
    confounds : dict, optional
        Maps each condition's name to numbers measured in it, such as motion, indexed by id.
        Their change is adjusted for.
    family : str or None
        The column that says who is related to whom. "auto" recognises a name like ``family_id``,
        and None or "none" takes everybody as unrelated.
    categorical, continuous : list of str
        Columns whose numbers are the codes of groups, and those whose numbers are amounts. A
        tested or adjusted column of a few whole numbers must be named in one of them.
    n_permutations : int
        Permutations behind ``omnibus_p``, ``p_fwe`` and the prediction's ``p``.
    alpha : float
        The level of the intervals and of the detectable effect.
    random_state : int, Generator or None
        Seed of the permutations and folds.

    Returns
    -------
    MeasureComparison
        With ``table``, ``omnibus_p``, ``prediction`` and ``design``.
    """
    tester = Tester.of(n_permutations, alpha, random_state)
    check_conditions(list(conditions))
    tables = {str(name): _measured(table)[0] for name, table in conditions.items()}
    _same_measures(tables)
    present = {name: list(table.index) for name, table in tables.items()}
    scans, measured = scan_table(present, people, confounds)
    question = questions_across(scans, "condition", list(tables), [test] if test else [], ordered)[
        -1
    ]
    adjustment = Adjustment(
        adjust, "auto", "auto", "auto", family, categorical, continuous, measured
    )
    design = design_of(scans, question, adjustment)
    warn_of(design)
    return tester.test_one(design, by_scan(tables))
