"""The hierarchical model: its estimates, its intervals, and the views of it."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bids_sgimme import SGIMME
from bids_sgimme.cli import tools
from bids_sgimme.core.series import as_sample
from bids_sgimme.gimme.model.pooling import fit_prior
from bids_sgimme.gimme.shared_model import SharedModel
from bids_sgimme.simulate import simulate_sgimme
from bids_sgimme.simulate.networks import run_process
from tests.gimme import held_out
from tests.gimme.designs import cni
from tests.gimme.held_out import as_matrices, random_effects

KEYS = ["participant_id", "first", "second", "lag"]


@pytest.fixture(scope="module")
def diaries():
    series, weights, partial = random_effects(0)
    return SGIMME().fit(series), series, weights, partial


def least_squares(values):
    """Return a person's standardised VAR weights, their standard errors, and the residuals."""
    rows = np.hstack([values[1:], values[:-1]])
    now, before = np.hsplit((rows - rows.mean(axis=0)) / rows.std(axis=0), 2)
    weights = np.linalg.lstsq(before, now)[0].T
    residuals = now - before @ weights.T
    errors = np.sqrt(np.outer(residuals.var(axis=0), np.linalg.inv(before.T @ before).diagonal()))
    return weights, errors, residuals


def test_pooling_is_the_normal_posterior_where_effects_are_normal():
    rng = np.random.default_rng(0)
    variances = rng.uniform(0.005, 0.03, (2000, 4))
    truth = np.array([0.0, 0.1, 0.2, 0.3]) + rng.normal(size=variances.shape) * [
        0.05,
        0.1,
        0.1,
        0.2,
    ]
    estimates, groups = (
        truth + rng.normal(size=truth.shape) * np.sqrt(variances),
        np.zeros(2000, int),
    )
    means, spread = fit_prior(estimates, variances, groups).posterior(estimates, variances, groups)
    own = truth.var(axis=0) / (truth.var(axis=0) + variances)
    exact = truth.mean(axis=0) + own * (estimates - truth.mean(axis=0))
    assert np.sqrt(np.mean((means - exact) ** 2)) < 0.01
    assert_allclose(spread.mean(axis=0), (own * variances).mean(axis=0), rtol=0.15)


def test_a_long_series_alone_gets_its_least_squares_estimates_and_errors():
    (values,), *_ = random_effects(1, n_people=1, length=3000)
    networks = SGIMME(censor_spikes=False).fit([values]).networks_
    weights, errors, residuals = least_squares(values)
    assert_allclose(as_matrices(networks, 1)[0], weights, atol=2e-3)
    partial = held_out.partial_correlations(np.cov(residuals.T)) + np.eye(6)
    assert_allclose(as_matrices(networks, 0)[0], partial, atol=2e-3)
    width = as_matrices(networks, 1, "ci_high") - as_matrices(networks, 1, "ci_low")
    assert_allclose(width[0] / 3.92, errors, rtol=0.25)


def test_pooled_weights_beat_each_persons_own_and_their_intervals_cover(diaries):
    model, series, weights, partial = diaries
    own = np.array([least_squares(values)[0] for values in series])
    errors = [np.sqrt(np.mean((w - weights) ** 2)) for w in (as_matrices(model.networks_, 1), own)]
    assert errors[0] < 0.088 < 0.12 < errors[1]
    assert 0.92 < held_out.coverage(model.networks_, 1, weights) < 0.98
    assert 0.90 < held_out.coverage(model.networks_, 0, partial) < 0.98


def test_ratings_with_gaps_are_mostly_covered():
    series, weights, _ = random_effects(2, ratings=True)
    assert held_out.coverage(SGIMME().fit(series).networks_, 1, weights) > 0.85


def test_a_path_that_one_person_has_keeps_its_size():
    sample = simulate_sgimme(n_people=40, n_subgroups=1, individual_paths=1)
    found = SGIMME().fit(sample.series).paths_.query("level == 'individual'")
    both = found.merge(sample.paths, on=["participant_id", "source", "target", "lag"])
    assert len(both) > 25
    assert (both["beta_x"] / both["beta_y"]).median() == pytest.approx(1, abs=0.15)


def test_paths_and_fitted_values_are_views_of_the_networks(diaries):
    model, series, *_ = diaries
    paths = model.paths_.query("direction == 'undetermined' and lag == 0")
    ends = np.sort(paths[["source", "target"]].to_numpy(str), axis=1)
    rows = paths.assign(first=ends[:, 0], second=ends[:, 1]).merge(model.networks_, on=KEYS)
    assert len(rows) == len(paths) > 0
    assert_allclose(rows["beta_std"], rows["estimate"])
    drawn = model.simulate(30_000)["sub-01"].to_numpy()
    weights, _, residuals = least_squares(drawn)
    assert_allclose(weights, as_matrices(model.networks_, 1)[0], atol=0.06)
    partial = held_out.partial_correlations(np.cov(residuals.T)) + np.eye(6)
    assert_allclose(partial, as_matrices(model.networks_, 0)[0], atol=0.02)
    total = model.fitted_values()["sub-01"] + model.residuals()["sub-01"]
    assert_allclose(total[1:], series[0][1:])
    assert pd.concat(model.residuals(standardize=True)).std().tolist() == pytest.approx(
        [1] * 6, abs=0.1
    )


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.integers(8, 40))
def test_no_persons_model_is_unstable_even_for_random_walks(seed, length):
    walks = np.random.default_rng(seed).normal(size=(5, length, 3)).cumsum(axis=1)
    model = SGIMME(detrend="none").fit(walks)
    assert np.abs(np.linalg.eigvals(as_matrices(model.networks_, 1))).max() < 1
    assert np.isfinite(pd.concat(model.simulate(50)).to_numpy()).all()


def test_short_diaries_get_wider_intervals_and_a_constant_item_none(diaries):
    series = [values.copy() for values in diaries[1]]
    series[0], series[1][:, 2], series[2][:, 3], series[3][7, 0] = (
        series[0][:8],
        4.0,
        np.nan,
        np.nan,
    )
    model = SGIMME().fit(series)
    assert model.exclusions_.empty
    assert model.participants_["n_pairs"][:5].tolist() == [7, 59, 59, 57, 59]
    networks = model.networks_
    width = (networks["ci_high"] - networks["ci_low"]).groupby(networks["participant_id"]).mean()
    assert width["sub-01"] > 1.15 * width.median()
    lacking = networks["participant_id"].map({"sub-02": "V3", "sub-03": "V4"})
    absent = (networks["first"] == lacking) | (networks["second"] == lacking)
    assert networks["estimate"].isna().equals(absent)
    assert model.paths_["beta_std"].notna().all()
    assert model.transform(series).loc["sub-02"].isna().sum() == 5 + 10
    assert (model.simulate()["sub-02"]["V3"] == 4).all()
    assert model.whiteness().query("participant_id == 'sub-02'")["p"].isna().sum() == 1
    assert len(model.resample(2).stability_.group_paths)


def test_two_rare_ratings_that_coincide_make_no_strong_connection(diaries):
    series, rng = [values.copy() for values in diaries[1]], np.random.default_rng(0)
    series[0][:, :2] = 0.05 * rng.normal(size=(60, 2))
    series[0][30, 0] = series[0][31, 1] = 5.0
    assert least_squares(series[0])[0][1, 0] > 0.9
    assert as_matrices(SGIMME(censor_spikes=False).fit(series).networks_, 1)[0, 1, 0] < 0.2


def test_a_fitted_model_is_a_better_prior_than_none(diaries):
    model = diaries[0]
    series, weights, _ = random_effects(3, n_people=8, length=40)
    alone = np.concatenate([as_matrices(SGIMME().fit([own]).networks_, 1) for own in series])
    networks = model.predict_networks(series)
    assert (as_matrices(networks, 1) - weights).std() < 0.7 * (alone - weights).std()
    restored = SharedModel.from_dict(json.loads(json.dumps(model.shared_model_.to_dict())))
    first = restored.networks(as_sample(series[:1])).table(["sub-01"])
    pd.testing.assert_frame_equal(first, networks[: len(first)])


def test_given_subgroups_never_enter_the_networks_or_the_weights(diaries):
    model, series, *_ = diaries
    labelled = SGIMME(confirm_subgroups=np.arange(60) % 2).fit(series)
    for name in ("networks_", "weights_", "dimensions_"):
        pd.testing.assert_frame_equal(getattr(labelled, name), getattr(model, name))


def test_the_length_of_a_series_biases_only_the_mean_size_of_lagged_weights():
    series, *_ = random_effects(4, n_people=300, length=160, p=4)
    model = SGIMME(subgroups=False).fit([x[:40] for x in series[:150]] + series[150:])
    tested = model.measures_.filter(regex="^(mean_)?(strength|inertia)")
    sizes = tested.pop("mean_strength_lag1")  # whose bias the manual states
    assert sizes[:150].mean() == pytest.approx(sizes[150:].mean(), rel=0.1)
    table = np.hstack([model.transform([x[:40] for x in series[:150]] + series[150:]), tested])
    short, long = np.split(table, 2)
    t = (short.mean(axis=0) - long.mean(axis=0)) / np.sqrt(
        (short.var(axis=0) + long.var(axis=0)) / 150
    )
    assert np.abs(t).max() < 3.5


def test_an_input_keeps_the_default_search_and_its_weight(shared):
    files = sorted(shared.glob("data/rhyme_task/*.txt"))
    series = [pd.read_csv(path, sep="\t") for path in files]
    model = SGIMME(exogenous=["I"], signal="bold").fit(series)
    assert model.search_ == "refined"
    driven = pd.concat(series).corr()["I"].drop("I").idxmax()
    own = model.networks_.query(f"first == 'I' and second == '{driven}'")
    assert len(own) == 9 and (own["ci_low"] > 0.3).all()
    assert (
        len(model.paths_.query(f"source == 'I' and target == '{driven}' and level == 'group'")) == 9
    )


def test_a_second_lag_is_estimated_in_the_default():
    values = np.random.default_rng(0).normal(size=(12, 200, 3))
    values[:, 2:, 1] += 0.5 * values[:, :-2, 0]
    model = SGIMME(lags=2).fit(values)
    means = model.networks_.groupby(["first", "second", "lag"])["estimate"].mean()
    assert model.search_ == "refined"
    pooled = np.corrcoef(values[:, 2:, 1].ravel(), values[:, :-2, 0].ravel())[0, 1]
    assert means.pop(("V1", "V2", 2)) == pytest.approx(pooled, abs=0.01)
    assert means.abs().max() < 0.08
    assert model.transform(values).columns.tolist().count("V1 ->2 V2") == 1


def test_own_networks_predict_real_children_better_than_the_groups(shared):
    training, test = held_out.thirds(cni())
    model, own = SGIMME(signal="bold").fit(training), np.array([np.corrcoef(x.T) for x in training])
    ours, group, half = (
        np.array(list(map(held_out.r2_from_others, networks, test)))
        for networks in (
            as_matrices(model.networks_, 0),
            held_out.partial_correlations(0 * own + own.mean(axis=0)),
            held_out.partial_correlations((own + own.mean(axis=0)) / 2),
        )
    )
    assert ours.mean() > half.mean() - 0.01
    assert (ours > group).mean() > 0.8
    check = SGIMME(signal="bold").fit(cni()).held_out_
    assert check["r2_own"].mean() == pytest.approx(ours.mean(), abs=0.02)
    assert check["r2_group"].mean() == pytest.approx(group.mean(), abs=0.02)


def test_the_check_finds_no_gain_where_people_are_alike_or_change():
    alike = simulate_sgimme(n_people=30, n_subgroups=1, individual_paths=0).series
    check = SGIMME().fit(alike).held_out_
    assert abs((check["r2_own"] - check["r2_group"]).mean()) < 0.002
    people = [t.to_numpy() for t in simulate_sgimme(n_people=30, n_subgroups=1).series.values()]
    changed = [[people[k][:135], people[k - 1][135:]] for k in range(30)]
    check = SGIMME().fit(changed).held_out_
    assert (check["r2_own"] < check["r2_group"]).mean() > 0.8


@pytest.mark.parametrize("search", ["refined", "published"])
def test_measures_count_the_paths_and_describe_the_items(diaries, search):
    series = diaries[1][:20]
    atlas = {f"V{k}": "left" if k < 4 else "right" for k in range(1, 7)}
    model = SGIMME(search=search).fit(series, region_networks=atlas)
    measures, paths = model.measures_.iloc[0], model.paths_.query("participant_id == 'sub-01'")
    paths = paths.query("source != target")
    assert measures["n_paths"] == len(paths) == pytest.approx(45 * measures["path_density"])
    assert measures["n_paths_lag1"] == (paths["lag"] == 1).sum()
    assert measures["n_paths_at_V2"] == (paths[["source", "target"]] == "V2").sum(axis=None)
    parts = ["within_left", "within_right", "between_networks"]
    assert sum(measures[f"n_paths_{part}"] for part in parts) == len(paths)
    assert measures["inertia_V3"] == as_matrices(model.networks_, 1)[0, 2, 2]
    least = np.abs(as_matrices(model.networks_, 0)[0, 0]).sum()
    assert least < measures["strength_V1"] < least + 0.4
    assert measures.filter(like="centrality_").mean() == pytest.approx(1)
    item = series[0][:, 1]
    expected = [item.mean(), item.std(ddof=1), np.sqrt(np.mean(np.diff(item) ** 2))]
    assert measures[["item_mean_V2", "item_sd_V2", "item_rmssd_V2"]].tolist() == pytest.approx(
        expected
    )
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(model)).measures_, model.measures_)


def along_a_gradient(degrees, seed=0):
    values = np.random.default_rng(seed).normal(size=(len(degrees), 200, 6))
    values[:, :, :3] += degrees[:, None, None] * values[:, :, 3:]
    return values


def test_a_gradient_is_one_reliable_dimension_and_noise_is_none():
    degrees = np.linspace(0, 0.8, 60)
    model = SGIMME(subgroups=False).fit(along_a_gradient(degrees))
    assert model.dimensions_.columns.tolist() == ["participant_id", "dimension_1"]
    assert np.corrcoef(model.dimensions_["dimension_1"], degrees)[0, 1] > 0.95
    assert model.dimension_summary_["reliability"].item() > 0.9
    largest = model.dimension_patterns_.nlargest(3, "dimension_1")
    assert sorted(largest["first"] + largest["second"]) == ["V1V4", "V2V5", "V3V6"]
    assert SGIMME().fit(along_a_gradient(np.full(60, 0.4))).dimension_summary_.empty


def test_relatives_are_not_taken_for_subgroups():
    series, families = along_a_gradient(np.repeat([0.0, 0.3, 0.6, 0.9], 8)), np.arange(32) // 8
    assert SGIMME().fit(series).subgroup_test_.supported
    assert not SGIMME().fit(series, family=families).subgroup_test_.supported
    assert SGIMME().fit(series, family=families).dimension_summary_.empty
    kinds = np.arange(48) // 2 % 2
    model = SGIMME().fit(along_a_gradient(0.6 * kinds - 0.3), family=np.arange(48) // 2)
    assert len(set(zip(model.labels_, kinds, strict=True))) == model.labels_.max() == 2


def test_the_check_pools_over_subgroups_that_it_finds_again():
    kinds = np.arange(30) % 2
    values = along_a_gradient(0.5 * kinds - 0.25)
    check = SGIMME().fit(values).held_out_
    blind = SGIMME(subgroups=False).fit(values).held_out_
    assert check["r2_own"].mean() > blind["r2_own"].mean() > check["r2_group"].mean()


def test_paths_that_are_given_in_both_directions_get_their_own_weights():
    weights = 0.5 * np.eye(3, 6, 3)
    weights[1, 0], weights[0, 1] = 0.4, -0.4  # which leaves the two uncorrelated
    series = run_process(np.array([weights] * 12), 400, np.random.default_rng(0))
    model = SGIMME(paths="V2 ~ V1; V1 ~ V2").fit(list(series))
    means = model.paths_.query("lag == 0").groupby(["source", "target"])["beta"].mean()
    assert [means["V1", "V2"], means["V2", "V1"]] == pytest.approx([0.4, -0.4], abs=0.1)
    assert "both directions" in model.search_note_


def test_people_are_set_against_the_mean_of_their_networks(tmp_path):
    series, *_ = random_effects(2, length=25)  # whose own autoregressions are biased
    series += random_effects(3, n_people=5, length=400)[0]  # who can stand out
    (tmp_path / "in").mkdir()
    for k, values in enumerate(series):
        np.save(tmp_path / "in" / f"{k}.npy", values)
    assert tools.main(["fit", str(tmp_path / "in"), str(tmp_path / "out"), "--resamples", "0"]) == 0
    networks, distinctive = (
        pd.read_table(tmp_path / f"out/group/desc-sgimme_{name}.tsv", index_col=KEYS[1:])
        for name in ("networks", "distinctive")
    )
    means = networks.groupby(KEYS[1:])["estimate"].mean()
    assert len(distinctive) > 5
    assert_allclose(distinctive["group"], means[distinctive.index], atol=0.02)
