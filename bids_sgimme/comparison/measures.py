"""Compare any table of people × measures between groups, along a score, or between conditions."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.comparison.design import (
    Adjustment,
    Design,
    align,
    between_people,
    listed,
)
from bids_sgimme.comparison.inference import infer
from bids_sgimme.comparison.paired_design import within_people
from bids_sgimme.comparison.prediction import predict
from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.series import describe_mismatch

PERMUTATIONS = 5000
MAX_PERMUTATIONS = 1_000_000
MAX_CONDITIONS = 10


@dataclass(frozen=True)
class MeasureComparison:
    """The tests of one family of measures.

    Attributes
    ----------
    table : DataFrame
        A row for each contrast and measure: the measure's name, ``contrast``, the adjusted
        ``effect`` with ``se``, ``ci_low`` and ``ci_high``, the standardised effect ``d``, ``t``,
        ``df``, ``p``, ``q`` (false discovery rate) and ``p_fwe`` (family-wise, by permutation).
    omnibus_p : float
        The permutation test of all measures together.
    detectable_effect, detectable_d : float
        The effect on one measure that would have reached ``p_fwe`` ≤ alpha four times in five.
    prediction : DataFrame or None
        Cross-validated ``score`` of each contrast, with its ``metric`` and permutation ``p``.
    design : Design
        ``covariates`` (the role of each column adjusted for), ``table`` (their values),
        ``excluded`` (reasons by id) and ``notes``.
    """

    table: pd.DataFrame
    omnibus_p: float
    detectable_effect: float
    detectable_d: float
    prediction: pd.DataFrame | None
    design: Design


@dataclass(frozen=True)
class Tester:
    """Tests families of measures, with the same permutations for each."""

    n_permutations: int
    alpha: float
    seed: int

    @classmethod
    def of(cls, n_permutations: int, alpha: float, random_state: Any) -> "Tester":
        """Check a caller's arguments."""
        if not isinstance(n_permutations, Integral) or not 19 <= n_permutations <= MAX_PERMUTATIONS:
            raise UsageError(
                f"n_permutations must be a whole number from 19 to {MAX_PERMUTATIONS:,}, not "
                f"{n_permutations!r}."
            )
        if not 0 < alpha < 1:
            raise UsageError(f"alpha must be above 0 and below 1, not {alpha!r}.")
        return cls(n_permutations, alpha, int(np.random.default_rng(random_state).integers(2**32)))

    def __call__(
        self, design: Design, measures: Floats, names: pd.Index, *, prediction: bool = True
    ) -> MeasureComparison:
        """Test a (condition, person, measure) array, whose measures have these ``names``."""
        draws = {"n_permutations": self.n_permutations, "seed": self.seed}
        found = infer(design, measures, alpha=self.alpha, **draws)
        keys = pd.concat([name_columns(names)] * len(design.contrasts), ignore_index=True)
        return MeasureComparison(
            table=pd.concat([keys, found.table], axis=1),
            omnibus_p=found.omnibus_p,
            detectable_effect=found.detectable_effect,
            detectable_d=found.detectable_d,
            prediction=predict(design, measures, **draws) if prediction else None,
            design=design,
        )


def name_columns(names: pd.Index) -> pd.DataFrame:
    """Return the names of measures as a table, with a column for each level."""
    return (names if names.nlevels > 1 or names.name else names.rename("measure")).to_frame(
        index=False
    )


def warn_of(design: Design) -> None:
    """Tell a public function's caller what the design's notes say."""
    if design.notes:
        warnings.warn(" ".join(design.notes), stacklevel=3)


def check_conditions(names: Sequence[object]) -> None:
    """Refuse too few conditions, or too many."""
    if not 2 <= len(names) <= MAX_CONDITIONS:
        raise DataError(
            f"A paired comparison takes 2 to {MAX_CONDITIONS} conditions, and there are "
            f"{len(names)}: {listed(names)}."
        )


def stack(tables: Mapping[str, pd.DataFrame], ids: Sequence[str]) -> Floats:
    """Return a (condition, person, measure) array, NaN where a person lacks a condition."""
    (first, columns), *_ = ((name, table.columns) for name, table in tables.items())
    for name, table in tables.items():
        if set(table.columns) != set(columns):
            mismatch = describe_mismatch(list(map(str, table.columns)), list(map(str, columns)))
            raise DataError(f"The measures of {name} differ from those of {first}: it {mismatch}.")
    return np.stack(
        [t.reindex(index=ids, columns=columns).to_numpy(float) for t in tables.values()]
    )


def _complete_rows(measures: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the people who have every measure, sorted by id, and why the others are left out."""
    measures = align(
        measures, sorted(set(map(str, measures.get("participant_id", measures.index))))
    )
    try:
        missing = measures.astype(float).isna()
    except (TypeError, ValueError) as error:
        raise DataError(f"The measures are not all numbers ({error}).") from None
    lacking = missing[missing.any(axis=1)]
    excluded = {
        i: f"no value for {listed(list(row.index[row]), 3)}." for i, row in lacking.iterrows()
    }
    if len(excluded) == len(measures):
        raise DataError("Nobody has every measure. Leave out the measures with missing values.")
    return measures.drop(index=list(excluded)), excluded


def with_exclusions(design: Design, excluded: Mapping[str, str]) -> Design:
    """Add to the record those who were left out before the design was made."""
    notes = [f"Left out for lack of usable data: {listed(list(excluded))}."] * bool(excluded)
    return replace(design, excluded=design.excluded | dict(excluded), notes=notes + design.notes)


def compare_measures(
    measures: pd.DataFrame,
    people: pd.DataFrame,
    test: str,
    adjust: Sequence[str] = (),
    *,
    site: str | None = "auto",
    motion: str | None = "auto",
    length: str | None = "auto",
    n_permutations: int = PERMUTATIONS,
    alpha: float = 0.05,
    random_state: Any = 0,
) -> MeasureComparison:
    """Test whether groups differ in a table of measures, or whether a score goes with them.

    Parameters
    ----------
    measures : DataFrame
        A row for each person, indexed by id, and a column for each measure.
    people : DataFrame
        What is known of them, indexed by id.
    test : str
        The column of ``people`` with the groups (text, or two values) or the score.
    adjust : list of str
        Columns to adjust for.
    site, motion, length : str or None
        The columns with these confounds, which are adjusted for too. "auto" recognises them by
        name, and None or "none" leaves one out.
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
    >>> rng = np.random.default_rng(0)
    >>> people = pd.DataFrame({"group": ["a", "b"] * 20})
    >>> measures = pd.DataFrame(rng.normal(size=(40, 3)), columns=["x", "y", "z"])
    >>> measures["y"] += 2 * (people["group"] == "b")
    >>> compare_measures(measures, people, "group").table.query("p_fwe < 0.01")["measure"].tolist()
    ['y']
    """
    tester = Tester.of(n_permutations, alpha, random_state)
    measures, excluded = _complete_rows(measures)
    adjustment = Adjustment(named=adjust, site=site, motion=motion, length=length)
    design = between_people(align(people, list(measures.index)), test, adjustment)
    design = with_exclusions(design, excluded)
    warn_of(design)
    return tester(design, measures.to_numpy(float)[None], measures.columns)


def compare_paired_measures(
    conditions: Mapping[Any, pd.DataFrame],
    people: pd.DataFrame | None = None,
    test: str | None = None,
    adjust: Sequence[str] = (),
    *,
    confounds: Mapping[Any, pd.DataFrame] | None = None,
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
        What is known of the people, indexed by id.
    test : str, optional
        A column of ``people``. The group × condition effect is then tested, not the mean change.
    adjust : list of str
        Columns of ``people`` to adjust the change for.
    confounds : dict, optional
        Maps each condition's name to numbers measured in it, such as motion, indexed by id.
        Their change is adjusted for.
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
    tables = {str(name): _complete_rows(table)[0] for name, table in conditions.items()}
    ids = sorted({person for table in tables.values() for person in table.index})
    scans = {
        str(name): align((confounds or {}).get(name), list(tables[str(name)].index))
        for name in conditions
    }
    design = within_people(align(people, ids), scans, test, Adjustment(named=adjust))
    warn_of(design)
    return tester(design, stack(tables, ids), next(iter(tables.values())).columns)
