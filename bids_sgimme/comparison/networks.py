"""Compare networks between groups, or along a score."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from bids_sgimme.comparison.design import Adjustment, Design, align, between_people
from bids_sgimme.comparison.lengths import (
    LENGTH,
    censor_groups_alike,
    groups_differ_in_length,
    usable_lengths,
)
from bids_sgimme.comparison.measures import PERMUTATIONS, Tester, warn_of, with_exclusions
from bids_sgimme.comparison.preparation import modelled, screened, usable_people
from bids_sgimme.comparison.results import Described, NetworkComparison, run_tests
from bids_sgimme.core.confounds import confound_of
from bids_sgimme.core.series import Sample, Series
from bids_sgimme.gimme.description import describe
from bids_sgimme.settings.model import Modelling

CENSORED_ALIKE = (
    "The {} differ too much in usable length to adjust for it, so each was censored wherever "
    "the other is."
)


def with_lengths(people: pd.DataFrame, sample: Sample) -> pd.DataFrame:
    """Return a row for each of a sample's people, led by their measured usable length."""
    table = align(people, sample.ids).drop(columns=LENGTH, errors="ignore")
    table.insert(0, LENGTH, usable_lengths(sample).to_numpy())
    return table


def design_groups(
    sample: Sample, people: pd.DataFrame, test: str, adjustment: Adjustment, seed: int
) -> tuple[Sample, Design]:
    """Return the design, and the series to compare: censored alike, if the groups need it."""
    sample, excluded = usable_people(sample)
    table, notes = with_lengths(people, sample), []
    if adjustment.length == "auto" and confound_of(test) != "scan length":
        design = between_people(table, test, replace(adjustment, length=None))
        if groups_differ_in_length(design, table[LENGTH].to_numpy()):
            sample, lost = usable_people(censor_groups_alike(sample, design, seed))
            excluded |= {
                name: f"once censored like the others: {why}" for name, why in lost.items()
            }
            table, notes = with_lengths(people, sample), [CENSORED_ALIKE.format("groups")]
    design = with_exclusions(between_people(table, test, adjustment), excluded)
    return sample, replace(design, notes=design.notes + notes)


def compare_groups(
    sample: Sample,
    design: Design,
    tester: Tester,
    *,
    signal: str,
    networks: Mapping[str, str],
    arrows: pd.DataFrame | None = None,
) -> NetworkComparison:
    """Describe a sample, and test a design on it."""
    description, strengths = describe(sample, signal)
    described = Described(description, {"": sample}, {"": strengths}, networks, arrows)
    return NetworkComparison(**run_tests(described, design, tester))


def compare_networks(
    series: Series,
    people: pd.DataFrame,
    test: str,
    adjust: Sequence[str] = (),
    *,
    site: str | None = "auto",
    motion: str | None = "auto",
    length: str | None = "auto",
    signal: str = "generic",
    networks: Mapping[str, str] | None = None,
    arrows: pd.DataFrame | None = None,
    censor_spikes: bool = True,
    detrend: str = "auto",
    n_permutations: int = PERMUTATIONS,
    alpha: float = 0.05,
    random_state: Any = 0,
) -> NetworkComparison:
    """Test whether groups differ in their networks, or whether a score goes with them.

    Everyone gets a strength on every connection, from one model that no label enters. Each
    strength is then regressed on ``test`` and the covariates.

    Parameters
    ----------
    series : dict or list
        Maps a participant id to a time × region DataFrame or array, or to a list of them, one
        per run. NaN marks censored values.
    people : DataFrame
        What is known of them, indexed by id.
    test : str
        The column of ``people`` with the groups (text, or two values) or the score. An effect is
        a later group less an earlier one, in sorted order or in that of a ``Categorical``.
    adjust : list of str
        Columns to adjust for. Whoever lacks one, or ``test``, is left out with a warning.
    site, motion, length : str or None
        The columns with these confounds, which are adjusted for too. "auto" recognises site and
        motion by name and measures usable length; None or "none" leaves one out.
    signal : {"generic", "bold"}
        As in ``SGIMME``. BOLD and filtered series are compared at lag 0, others also at lag 1.
    networks : dict, optional
        Each region's network, for the summaries within and between networks.
    arrows : DataFrame, optional
        ``source`` and ``target`` of same-time connections whose direction is known. They count
        towards in- and out-strength, as lagged connections always do.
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
    NetworkComparison
        With ``omnibus_p``, ``connections``, ``summaries``, ``correlations``, ``tests``,
        ``prediction``, ``sample``, and the record: ``covariates``, ``exclusions`` and ``notes``.

    References
    ----------
    Winkler, Ridgway, Webster, Smith and Nichols (2014). Permutation inference for the general
    linear model. NeuroImage 92:381–397.

    Examples
    --------
    >>> import numpy as np
    >>> series = np.random.default_rng(0).normal(size=(40, 150, 4))
    >>> series[20:, :, 1] += 0.3 * series[20:, :, 0]
    >>> people = pd.DataFrame({"diagnosis": ["control"] * 20 + ["patient"] * 20})
    >>> result = compare_networks(dict(enumerate(series)), people, test="diagnosis")
    >>> result.omnibus_p < 0.001
    True
    >>> result.connections.query("p_fwe < 0.01")[["first", "second", "lag"]].values.tolist()
    [['V1', 'V2', 0]]
    """
    tester = Tester.of(n_permutations, alpha, random_state)
    adjustment = Adjustment(named=adjust, site=site, motion=motion, length=length)
    sample = modelled(screened(series, signal, censor_spikes), Modelling(detrend=detrend))
    sample, design = design_groups(sample, people, test, adjustment, tester.seed)
    warn_of(design)
    regions = dict(networks) if networks is not None else {}
    return compare_groups(sample, design, tester, signal=signal, networks=regions, arrows=arrows)
