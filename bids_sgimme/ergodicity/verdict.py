"""Both tests of ergodicity in one call."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import pandas as pd

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.series import Series, as_sample, exclusion_table
from bids_sgimme.core.statistics import align_values
from bids_sgimme.core.workers import Progress, workers
from bids_sgimme.ergodicity.analysis import MIN_PEOPLE, DynamicNetworks, Labels
from bids_sgimme.ergodicity.groups import evaluate_partition, groups_table
from bids_sgimme.settings.ergodicity import Ergodicity

#: Settings that belong to the commands, or to the clusters.
_ELSEWHERE = {"ergodicity", "group_column", "site_column", "signed_distances"}


@dataclass(frozen=True)
class ErgodicityResult:
    """The split-half test, which gives the verdict, beside the published one.

    Attributes
    ----------
    ergodic : bool or None
        False if people have stable differences in their networks (``p_value`` ≤ alpha). True
        means that none were found, which does not prove that there are none. None if there are
        too few people to tell.
    differences : {"none", "global signal", "network", "both"} or None
        What people differ in. A signal common to all regions is not held against ergodicity.
    p_value, effect_size : float
        Of the split-half test. The effect size r is the correlation between how people depart
        from the mean in their first half and in their second. Where only a global signal
        differs, both are for what is left without it.
    global_p_value, network_p_value : float
        The same test of mean connectivity, and of the rest. NaN below four regions.
    stable_share, network_share : float
        The share of the variance between people, in one half's connectivity, that is stable:
        in all, and without the global signal.
    stable_share_interval, network_share_interval : tuple of float
        Their 95% intervals.
    eii, eii_se : float
        The Ergodicity Information Index and its Monte Carlo error; NaN for an empty population
        network.
    eii_p_value : float
        Of the published test, which calls a *small* value ergodic.
    null, eii_null : ndarray
        r under permutation, and the index under its first 100 scrambles, or all ``eii_repeats``.
    n_people, gap : int
        The people with a network, and the time points left between a person's halves.
    groups : DataFrame or None
        Both tests within each of ``groups``.
    explained : float or None
        The share of the stable differences that lies between those groups.
    exclusions : DataFrame
        ``participant_id`` and ``reason`` of each person left out of either test.
    spikes : DataFrame
        ``participant_id``, ``run`` and ``time_point`` (both from 1) of each censored spike.
    """

    ergodic: bool | None
    differences: str | None
    p_value: float
    effect_size: float
    global_p_value: float
    network_p_value: float
    stable_share: float
    stable_share_interval: tuple[float, float]
    network_share: float
    network_share_interval: tuple[float, float]
    eii: float
    eii_se: float
    eii_p_value: float
    n_people: int
    gap: int
    null: Floats = field(repr=False)
    eii_null: Floats = field(repr=False)
    groups: pd.DataFrame | None = field(repr=False)
    explained: float | None = field(repr=False)
    exclusions: pd.DataFrame = field(repr=False)
    spikes: pd.DataFrame = field(repr=False)


def _settings(options: dict[str, Any]) -> Ergodicity:
    known = [item.name for item in fields(Ergodicity) if item.name not in _ELSEWHERE]
    if unknown := [name for name in options if name not in known]:
        raise UsageError(f"There is no option {unknown[0]}. The options are {', '.join(known)}.")
    return Ergodicity(**options)


def ergodicity_test(
    series: Series,
    *,
    groups: Labels | None = None,
    sites: Labels | None = None,
    family: Labels | None = None,
    tr: float | None = None,
    n_jobs: int | None = 1,
    random_state: int | None = 0,
    progress: Progress | None = None,
    **options: Any,
) -> ErgodicityResult:
    """Test whether the group's network describes its members.

    Parameters
    ----------
    series : dict or list
        Maps a participant id to a time × variable DataFrame or array, or to a list of them,
        one per run. A plain list of people works too. NaN marks censored values.
    groups : dict, Series or list, optional
        Labels by participant id. Both tests are run again within each group.
    sites : dict, Series or list, optional
        Labels by participant id. The split-half test compares people within sites.
    family : dict, Series or list, optional
        Each person's family by participant id. The tests then allow for relatives being alike.
    tr : float, optional
        Seconds between time points, to keep a person's halves 20 s apart.
    n_jobs : int
        Threads; -1 for one per CPU. The result does not depend on it.
    random_state : int
        Seed of all resampling.
    progress : callable, optional
        Called as ``progress(step, done, total)``.
    **options
        Named as the flags are: ``alpha``, ``as_published``, ``eii_encoding``, ``eii_form``,
        ``eii_repeats`` (0 skips the published test), ``eii_draws``, ``split_half_gap``,
        ``split_half_permutations``, and those of ``DynamicEGA`` that shape the networks,
        such as ``censor_spikes``.

    Returns
    -------
    ErgodicityResult
        The verdict, what people differ in and by how much, and the published test.

    References
    ----------
    Golino, Christensen and Nesselroade (2022). PsyArXiv th6rm.

    Examples
    --------
    >>> from bids_sgimme.simulate.factors import simulate_factors
    >>> sample = simulate_factors(10, n_factors=(3, 2))  # two groups
    >>> ergodicity_test(sample.series, eii_repeats=0).ergodic
    False
    """
    settings, sample = _settings(options), as_sample(series)
    order = [str(name) for name in series] if isinstance(series, Mapping) else sample.ids
    known, known_sites = align_values(groups, order, "groups"), align_values(sites, order, "sites")
    with workers(n_jobs, progress) as pool:
        analysis = DynamicNetworks(
            sample,
            settings,
            pool,
            random_state,
            known_sites,
            tr,
            align_values(family, order, "family"),
        )
        if len(analysis.ids) < MIN_PEOPLE:
            why = "".join(f" {name}: {why}" for name, why in list(analysis.excluded.items())[:1])
            raise DataError(
                f"Only one person has a network, and the tests compare people.{why}",
                Reason("only one person has a network"),
            )
        tests = analysis.test(analysis.everyone, pool)
        partition = evaluate_partition(analysis, analysis.members(known), pool) if known else None
    for note in tests.notes:
        warnings.warn(note, stacklevel=2)
    halves, index = tests.split_half, tests.index
    reasons = analysis.excluded | {
        analysis.ids[k]: f"not in the split-half test, since {why}"
        for k, why in halves.left_out.items()
    }
    return ErgodicityResult(
        ergodic=tests.ergodic,
        differences=halves.differences,
        p_value=halves.decisive.p_value,
        effect_size=halves.decisive.r,
        global_p_value=halves.global_signal.p_value,
        network_p_value=halves.network.p_value,
        stable_share=halves.overall.share,
        stable_share_interval=halves.overall.interval,
        network_share=halves.network.share,
        network_share_interval=halves.network.interval,
        eii=index.eii,
        eii_se=index.error,
        eii_p_value=index.p_value,
        n_people=tests.n_people,
        gap=analysis.halves.gap,
        null=halves.decisive.null,
        eii_null=index.null,
        groups=groups_table(partition) if partition else None,
        explained=partition.explained if partition else None,
        exclusions=exclusion_table(dict(sorted(reasons.items())), "Left out"),
        spikes=analysis.spikes,
    )
