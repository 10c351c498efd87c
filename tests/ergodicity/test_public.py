"""The library as its users call it."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from bids_sgimme import DynamicEGA, ergodicity_test
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.simulate.factors import simulate_factors


@pytest.fixture
def sample():
    return simulate_factors(16, n_factors=(3, 2))


def test_networks_at_each_level_recover_the_factors(sample):
    model = clone(DynamicEGA()).fit(sample.series, groups=sample.groups)
    assert model.group_communities_.loc[1].tolist() == [1] * 4 + [2] * 4 + [3] * 4
    assert model.group_communities_.loc[2].tolist() == [1] * 6 + [2] * 6
    assert model.labels_.tolist() == list(sample.groups.values())
    assert list(model.networks_) == list(model.distances_) == list(sample.series)
    assert model.population_network_.equals(model.population_network_.T)


def test_groups_explain_the_differences_between_two_groups(sample):
    result = ergodicity_test(sample.series, groups=sample.groups, eii_repeats=50)
    assert result.ergodic is False
    assert result.effect_size > 0.5
    assert result.explained > 0.8
    assert result.groups["n_people"].tolist() == [8, 8]
    assert result.groups["eii_p"].notna().all()
    mixed = ergodicity_test(sample.series, groups=[0, 1] * 8, eii_repeats=0)
    assert mixed.explained < 0.2


def test_neither_order_nor_threads_change_the_result(sample):
    backwards = dict(reversed(sample.series.items()))
    one = ergodicity_test(sample.series, eii_repeats=60)
    two = ergodicity_test(backwards, eii_repeats=60, n_jobs=2)
    assert (one.eii, one.p_value) == (two.eii, two.p_value)
    assert_array_equal(one.eii_null, two.eii_null)
    assert ergodicity_test(sample.series, eii_repeats=0, random_state=1).eii != one.eii


def test_a_loud_person_dominates_the_population_only_as_published(sample):
    loud = sample.series | {"sub-01": 1000 * sample.series["sub-01"]}
    for published in (False, True):
        model = DynamicEGA(as_published=published)
        first, second = (model.fit(s).population_network_ for s in (sample.series, loud))
        assert np.allclose(first, second, atol=1e-6) != published


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda table: table.assign(V3=7.0), "V3 is constant"),
        (lambda table: table.assign(V3=np.arange(200)), "V3 is constant, or changes at a"),
        (lambda table: table.assign(V3=np.nan), "V3 has no values"),
        (lambda table: table.assign(V3=np.inf), "V3 has an infinite value"),
        (lambda table: table.assign(V3=-2 * table["V1"]), "V1 and V3 are copies"),
        (lambda table: table[:3], "too short: it has 0 windows of 5"),
        (lambda table: table[:0], "too short"),
        (lambda table: [], "too short"),
        (lambda table: table.reindex(table.index[::2]).reindex(table.index), "too short"),
    ],
)
def test_an_unusable_series_is_named_and_the_others_go_on(sample, spoil, reason):
    series = sample.series | {"sub-02": spoil(sample.series["sub-02"])}
    with pytest.warns(UserWarning, match=f"sub-02: .*{reason}"):
        model = DynamicEGA().fit(series)
    assert model.labels_.tolist() == [1, -1] + [1] * 6 + [2] * 8
    assert model.exclusions_["participant_id"].tolist() == ["sub-02"]
    assert model.distances_["sub-02"].isna().all()
    with pytest.raises(DataError, match=f"Nobody has a network.*{reason}"):
        DynamicEGA().fit({"sub-02": series["sub-02"]})


def test_an_empty_population_network_leaves_the_verdict(sample):
    with pytest.warns(UserWarning, match="population network is empty"):
        result = ergodicity_test(sample.series, ebic_gamma=1e6)
    assert np.isnan([result.eii, result.eii_p_value]).all()
    assert result.ergodic is False


def test_two_regions_have_a_verdict_and_no_index(sample):
    with pytest.warns(UserWarning, match="at least two pairs"):
        result = ergodicity_test([table[["V4", "V5"]] for table in sample.series.values()])
    assert result.ergodic is False


def test_few_people(sample):
    people = list(sample.series.values())
    assert [DynamicEGA().fit_predict(people[:n]).tolist() for n in (1, 2)] == [[1], [1, 1]]
    with pytest.warns(UserWarning, match="could never reach"):
        assert ergodicity_test(people[:3], eii_repeats=0).ergodic is None
    with pytest.raises(DataError, match="Only one person"):
        ergodicity_test(people[:1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"glla_window": 2}, "glla_window must be"),
        ({"eii_repeats": 10.5}, "eii_repeats must be"),
        ({"repeats": 10}, "no option repeats.*eii_repeats"),
        ({"tr": 0}, "tr must be"),
        ({"sites": ["a"]}, "one entry for each of the 16"),
        ({"groups": pd.Series(range(16))}, "lists none of the people"),
    ],
)
def test_bad_options_are_named(sample, options, message):
    with pytest.raises((UsageError, DataError), match=message):
        ergodicity_test(sample.series, **options)


def test_a_list_of_labels_follows_the_order_of_the_series(sample):
    model = DynamicEGA().fit(dict(reversed(sample.series.items())), groups=[2] * 8 + [1] * 8)
    assert model.group_communities_.max(axis=1).to_dict() == {1: 3, 2: 2}


def test_the_split_half_statistics_follow_their_formulas():
    """With three regions no global signal is fitted, and six people have 720 orders."""
    series = np.random.default_rng(0).normal(size=(6, 114, 3))
    series[:, :, 1] += np.linspace(0, 0.4, 6)[:, None] * series[:, :, 0]
    result = ergodicity_test(series, eii_repeats=0, ebic_gamma=0, split_half_gap=10)
    slopes = sum((k - 2) * series[:, k : 110 + k] for k in range(5))
    z = np.arctanh(
        [
            [np.corrcoef(own.T)[np.triu_indices(3, 1)] for own in half]
            for half in (slopes[:, :48], slopes[:, -48:])
        ]
    )
    first, last = z - z.mean(axis=1, keepdims=True)
    null = [np.corrcoef(first.ravel(), last[list(k)].ravel())[0, 1] for k in permutations(range(6))]
    assert result.effect_size == pytest.approx(null[0])
    leakage = result.null.mean()
    assert result.p_value == pytest.approx(np.mean(np.add(null, leakage) >= null[0]), abs=0.015)
    share = 2 * (first * last).sum() / (first**2 + last**2).sum()
    assert result.stable_share == pytest.approx(max(share - leakage, 0), abs=0.01)


def test_the_generator_has_the_models_covariances():
    (table,) = simulate_factors(1, 100_000, 4, 2).series.values()
    assert_allclose(table.cov().iloc[0], [0.36 + 0.0625, 0.36, 0.18, 0.18], atol=0.015)
    assert table["V1"].cov(table["V2"].shift()) == pytest.approx(0.8 * 0.36, abs=0.015)
    with pytest.raises(UsageError, match="divide the 12 variables"):
        simulate_factors(n_factors=5)
