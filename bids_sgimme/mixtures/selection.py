"""Choose the model to describe: as asked, by the test that classes exist, or by BIC."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from bids_sgimme.mixtures.estimator import Mixture
from bids_sgimme.mixtures.existence.assessment import (
    ALPHA,
    Candidate,
    Existence,
    Sample,
    assess_existence,
)
from bids_sgimme.mixtures.profiles.model import GaussianModel

M = TypeVar("M", bound=Mixture)
#: Local optima of each model that are searched for gaps.
MAX_MODES = 20


def lowest_bic(models: Sequence[M]) -> M:
    """Return the first of the best. With one class, structures can differ only by rounding."""
    return min(models, key=lambda model: round(model.bic_, 4))


@dataclass(frozen=True)
class Selection(Generic[M]):
    """The model that is described, beside the one that BIC prefers."""

    described: M  #: ``chosen``, or a copy of it at another local optimum
    chosen: M
    by_bic: M
    tested: dict[int, M]  #: by number of classes
    existence: Existence | None  #: None if the test was not made

    def columns(self, model: M) -> dict[str, Any]:
        """Return a model's entries in the table of fits."""
        row: dict[str, Any] = {"chosen": model is self.chosen, "lowest_bic": model is self.by_bic}
        if self.existence and self.tested.get(model.n_classes) is model:
            row["existence_p"] = self.existence.p_values[model.n_classes]
        if model is self.chosen:
            row |= self.described.statistics_ | {"caution": "; ".join(self.described.cautions_)}
        return row

    def facts(self) -> dict[str, Any]:
        """Return the numbers of classes by both standards, and the p-value that decided."""
        facts: dict[str, Any] = dict.fromkeys(("ClassesSupported", "ExistenceP"))
        facts["ClassesByBIC"] = self.by_bic.n_classes
        if self.existence:
            count, p_values = self.existence.n_classes, self.existence.p_values
            decisive = p_values.get(count, min(p_values.values(), default=None))
            facts |= {"ClassesSupported": count, "ExistenceP": decisive}
        return facts

    def cautions(self) -> list[str]:
        """Say if the classes that the analyst asked for were not found to be apart."""
        count = self.chosen.n_classes
        if not self.existence or count == 1 or self.existence.p_values[count] <= ALPHA:
            return []
        return [
            f"These {count} classes are not all separated by gaps (p = "
            f"{self.existence.p_values[count]:.2g}), so they may only be slices of one population."
        ]


def _candidates(model: Mixture, modes: int) -> list[Candidate]:
    """Return the partitions of a fit's best modes. Random effects are always correlated."""
    own = model.solution_.model
    structure = own.structure if isinstance(own, GaussianModel) else "shared_full"
    return [
        Candidate(own.posteriors(theta).argmax(axis=1).astype(np.int8), structure, rank)
        for rank, theta in enumerate(model.solution_.thetas[:modes])
    ]


def select_model(
    models: Sequence[M],
    *,
    one_class: Sequence[M],
    asked: int | None,
    sample: Callable[[M], Sample] | None,
    seed: int | None,
) -> Selection[M]:
    """Choose among fitted mixtures. The test never gives more classes than BIC does.

    Parameters
    ----------
    models : list of Mixture
        The models to choose among; one of them has ``asked`` classes.
    one_class : list of Mixture
        What to describe if there are no classes and ``models`` all have several.
    asked : int or None
        The analyst's number of classes.
    sample : callable or None
        Given a model, returns the values to find gaps among. None leaves the choice to BIC.
    seed : int or None
        Seed of the test.
    """
    by_bic = lowest_bic(models)
    best = {
        count: lowest_bic([model for model in models if model.n_classes == count])
        for count in {model.n_classes for model in models}
    }
    chosen = best[asked] if asked else by_bic
    if sample is None:
        return Selection(chosen, chosen, by_bic, {}, None)
    most = max(by_bic.n_classes, chosen.n_classes)
    tested = {count: model for count, model in best.items() if 1 < count <= most}
    existence = Existence()
    if tested:
        modes = 1 if asked else MAX_MODES  # an analyst who asks gets the best mode
        candidates = {count: _candidates(model, modes) for count, model in tested.items()}
        existence = assess_existence(sample(chosen), candidates, seed)
    if not asked:
        chosen = best.get(existence.n_classes) or lowest_bic(one_class)
    described = chosen._at_mode(existence.rank) if existence.rank else chosen
    return Selection(described, chosen, by_bic, tested, existence)
