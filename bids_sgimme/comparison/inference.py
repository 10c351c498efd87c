"""Test families of measures by permutation: as a whole, and each measure corrected for the rest."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from bids_sgimme.comparison.contrasts import Design
from bids_sgimme.comparison.permutation import (
    Scheme,
    null_regressors,
    p_values,
    random_keys,
    schemes,
)
from bids_sgimme.comparison.sandwich import Estimates, Sandwich, estimate
from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.statistics import fdr
from bids_sgimme.core.workers import SERIAL, Workers

#: The chance with which an effect must be found to be called detectable.
POWER = 0.8
#: Effects are planted in this many permutations or, for many measures, this many statistics.
PLANTED_DRAWS, PLANTED_STATISTICS = 200, 2_000_000
#: Permutations go on until a statistic has been reached this often, so that p is good to 10%.
MIN_REACHED = 100
_STEPS = {"permute": "permutations", "flip": "sign flips"}


@dataclass(frozen=True)
class Inference:
    """A family of tests: every contrast of a design on every measure."""

    table: pd.DataFrame  #: contrast, the columns of ``Estimates.table``, q and p_fwe
    omnibus_p: float
    detectable_effect: float  #: in the measures' units
    detectable_d: float


def extremes(t: Floats) -> Floats:
    """Return the largest |t| and Σ t² of each (draw, measure) row: the statistics of a family."""
    return np.array([np.abs(t).max(axis=1, initial=0), np.vecdot(t, t)], float)


@dataclass
class _Null:
    """What one scheme of rearrangement has given so far for one family of measures."""

    #: (statistic, permutation): the largest |t| and Σ t², over all contrasts and measures
    draws: Floats = field(default_factory=lambda: np.empty((2, 0)))
    first: list[Floats] = field(default_factory=list)  #: each contrast's first draws of t

    def add(self, contrasts: list[Iterable[Floats]]) -> None:
        """Add a batch, given each contrast's blocks of (permutation, measure) t."""
        if not self.first:
            whole = [np.hstack(list(blocks)) for blocks in contrasts]
            count = max(PLANTED_STATISTICS // max(whole[0].shape[1], 1), 32)
            self.first = [t[: min(count, PLANTED_DRAWS)].copy() for t in whole]
            contrasts = [whole]
        found = np.array([extremes(t) for blocks in contrasts for t in blocks])
        self.draws = np.hstack([self.draws, [found[:, 0].max(axis=0), found[:, 1].sum(axis=0)]])


def _sizes(estimates: list[Estimates]) -> Floats:
    """Return each |t|, less what single precision can take from a draw that repeats the data.

    A draw's variance, about 1 / t² for a large t, is a difference of numbers near 1.
    """
    t = np.concatenate([own.table["t"] for own in estimates])
    return np.asarray(np.abs(t) / np.sqrt(1 + 1e-6 * t**2))


def _observed(estimates: list[Estimates]) -> Floats:
    return extremes(np.nan_to_num(_sizes(estimates))[None])


def _nulls(
    design: Design,
    estimates: Mapping[str, list[Estimates]],
    scheme: Scheme,
    n_permutations: int,
    seed: int,
    alpha: float,
    workers: Workers,
) -> dict[str, _Null]:
    """Rearrange the design, once for all families of measures.

    A family stops once both of its statistics have been reached so often that no p could come out
    at alpha or below (Besag and Clifford, 1991). Every verdict is then that of all permutations.
    """
    nulls = {name: _Null() for name in estimates}
    observed = {name: _observed(own) for name, own in estimates.items()}
    enough, undecided = max(alpha * (n_permutations + 1), MIN_REACHED), list(estimates)
    sandwiches, done = [Sandwich(contrast) for contrast in design.contrasts], 0

    def add(weights: list[tuple[Floats, ...]], families: Ints) -> None:
        for name in (undecided[k] for k in families):
            parts = zip(sandwiches, weights, estimates[name], strict=True)
            nulls[name].add([sandwich.statistics(x, own) for sandwich, x, own in parts])

    for keys in random_keys(design, n_permutations, seed):
        weights = [
            sandwich.weights(null_regressors(contrast, scheme, keys))
            for sandwich, contrast in zip(sandwiches, design.contrasts, strict=True)
        ]
        workers.run(partial(add, weights), np.arange(len(undecided)))
        undecided = [
            k for k in undecided if (nulls[k].draws >= observed[k]).sum(axis=1).min() <= enough
        ]
        done = done + keys.shape[1] if undecided else n_permutations
        workers.progress(f"Testing {design.question.name}: {_STEPS[scheme]}", done, n_permutations)
        if not undecided:
            break
    return nulls


def _combined_p(observed: Floats, null: Floats) -> float:
    """Test by the most extreme of several statistics (Tippett), corrected by the permutations."""
    pooled = np.column_stack([observed, null])
    smallest = np.min([p_values(draws, draws) for draws in pooled], axis=0)
    return float(np.mean(smallest <= smallest[0]))


def _detectable(estimates: list[Estimates], null: list[Floats], critical: float) -> list[float]:
    """Return the effect, and its d, that is found in ``POWER`` of the permuted data sets.

    Planting an effect δ in a permuted data set adds δ / se to its t and changes nothing else.
    """
    effects, standardised = [], []
    for own, t in zip(estimates, null, strict=True):
        varies = own.table["t"].notna().to_numpy()
        needed = (critical - t) * own.table["se"].to_numpy()[varies]
        effects.append(needed.ravel())
        standardised.append((needed / own.sd[varies]).ravel())
    pooled = (np.concatenate(sizes) for sizes in (effects, standardised))
    known = [sizes[np.isfinite(sizes)] for sizes in pooled]
    return [float(np.quantile(sizes, POWER)) if len(sizes) else np.nan for sizes in known]


def _inference(
    design: Design, estimates: list[Estimates], nulls: list[_Null], alpha: float
) -> Inference:
    table = pd.concat([own.table for own in estimates], ignore_index=True)
    labels = [contrast.label for contrast in design.contrasts]
    table.insert(0, "contrast", np.repeat(labels, len(estimates[0].table)))
    sizes, observed = _sizes(estimates), _observed(estimates)
    table.insert(table.shape[1] - 1, "q", fdr(table["p"]))
    corrected = np.max([p_values(sizes, null.draws[0]) for null in nulls], axis=0)
    table.insert(table.shape[1] - 1, "p_fwe", corrected)
    omnibus = max(_combined_p(observed, null.draws) for null in nulls)
    critical = max(float(np.quantile(null.draws[0], 1 - alpha)) for null in nulls)
    return Inference(table, omnibus, *_detectable(estimates, nulls[0].first, critical))


def infer(
    design: Design,
    families: Mapping[str, Floats],
    *,
    n_permutations: int,
    seed: int,
    alpha: float = 0.05,
    workers: Workers = SERIAL,
) -> dict[str, Inference]:
    """Test every contrast on each family of measures, a (scan, measure) array.

    The test of a whole family combines the largest |t|, which finds a few strong effects, with
    Σ t², which finds many weak ones.
    """
    estimates = {
        name: [estimate(contrast, measures, alpha) for contrast in design.contrasts]
        for name, measures in families.items()
    }
    nulls = [
        _nulls(design, estimates, own, n_permutations, seed, alpha, workers)
        for own in schemes(design)
    ]
    return {
        name: _inference(design, own, [null[name] for null in nulls], alpha)
        for name, own in estimates.items()
    }
