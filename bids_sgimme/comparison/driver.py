"""Test a design on families of measures. Networks, conditions and EEG all come through here."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from bids_sgimme.comparison.contrasts import Design
from bids_sgimme.comparison.inference import infer
from bids_sgimme.comparison.prediction import predict
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.workers import SERIAL, Workers

PERMUTATIONS = 5000
MAX_PERMUTATIONS = 1_000_000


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
        The effect on one measure that had 80% power to reach ``p_fwe`` ≤ alpha.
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
    workers: Workers = SERIAL

    @classmethod
    def of(cls, n_permutations: int, alpha: float, random_state: Any) -> Self:
        """Check a caller's arguments."""
        if not isinstance(n_permutations, Integral) or not 19 <= n_permutations <= MAX_PERMUTATIONS:
            raise UsageError(
                f"n_permutations must be a whole number from 19 to {MAX_PERMUTATIONS:,}, not "
                f"{n_permutations!r}."
            )
        if not 0 < alpha < 1:
            raise UsageError(f"alpha must be above 0 and below 1, not {alpha!r}.")
        return cls(n_permutations, alpha, int(np.random.default_rng(random_state).integers(2**32)))

    def test(
        self, design: Design, families: Mapping[str, pd.DataFrame], predicted: Collection[str] = ()
    ) -> dict[str, MeasureComparison]:
        """Test each family, a table of scans × measures that is indexed like the design's scans.

        The families named in ``predicted`` are also used to predict what is tested.
        """
        values = {k: table.reindex(design.scans).to_numpy(float) for k, table in families.items()}
        draws = {"n_permutations": self.n_permutations, "seed": self.seed}
        predictions = (
            predict(design, {k: values[k] for k in predicted}, **draws) if predicted else {}
        )
        results = {}
        inferences = infer(design, values, alpha=self.alpha, workers=self.workers, **draws)
        for family, found in inferences.items():
            names = families[family].columns
            names = names if names.nlevels > 1 or names.name else names.rename("measure")
            keys = pd.concat(
                [names.to_frame(index=False)] * len(design.contrasts), ignore_index=True
            )
            results[family] = MeasureComparison(
                table=keys.join(found.table),
                omnibus_p=found.omnibus_p,
                detectable_effect=found.detectable_effect,
                detectable_d=found.detectable_d,
                prediction=predictions.get(family),
                design=design,
            )
        return results

    def test_one(self, design: Design, measures: pd.DataFrame) -> MeasureComparison:
        """Test one family of measures, and predict from it."""
        return self.test(design, {"": measures}, predicted=[""])[""]


def with_key(name: str, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Join tables, with a first column of this name that holds their keys."""
    return pd.concat(tables, names=[name]).reset_index(0).reset_index(drop=True)


def warn_of(design: Design) -> None:
    """Tell a public function's caller what the design's notes say."""
    if design.notes:
        warnings.warn(" ".join(design.notes), stacklevel=3)
