"""Compare networks between groups, or along a score."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from bids_sgimme.comparison.contrasts import Question
from bids_sgimme.comparison.covariates import Adjustment
from bids_sgimme.comparison.driver import PERMUTATIONS, Tester, warn_of
from bids_sgimme.comparison.results import NetworkComparison, compare
from bids_sgimme.comparison.scans import scan_table
from bids_sgimme.comparison.strengths import Strengths, screened
from bids_sgimme.core.series import Series
from bids_sgimme.settings.model import Modelling


def compare_networks(
    series: Series,
    people: pd.DataFrame,
    test: str,
    adjust: Sequence[str] = (),
    *,
    site: str | None = "auto",
    motion: str | None = "auto",
    length: str | None = "auto",
    family: str | None = "auto",
    categorical: Sequence[str] = (),
    continuous: Sequence[str] = (),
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
    family : str or None
        The column that says who is related to whom. "auto" recognises a name like ``family_id``,
        and None or "none" takes everybody as unrelated.
    categorical, continuous : list of str
        Columns whose numbers are the codes of groups, and those whose numbers are amounts. A
        tested or adjusted column of a few whole numbers must be named in one of them.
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
    adjustment = Adjustment(adjust, site, motion, length, family, categorical, continuous)
    samples = {"": screened(series, signal, censor_spikes)}
    strengths = Strengths.of(samples, Modelling(detrend=detrend), signal, networks, arrows)
    scans, _ = scan_table(strengths.present, people)
    strengths, design = strengths.design(scans, Question(test), adjustment, tester.seed)
    warn_of(design)
    return compare(strengths, design, tester)
