"""The refined search, on data whose answer is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from bids_sgimme import SGIMME
from bids_sgimme.gimme.evidence.stability import draw_families
from bids_sgimme.gimme.inputs import denoising
from bids_sgimme.gimme.inputs.denoising import GRID, _expected, _lag_windows
from bids_sgimme.gimme.refined.likelihood import fit_networks, on_band, whole_band
from bids_sgimme.simulate import simulate_bold, simulate_sgimme
from bids_sgimme.simulate.networks import run_process
from bids_sgimme.tasks.responses import canonical_shape
from tests.gimme import oracle
from tests.gimme.designs import arrays, band_pass, cni, unlike_families, weak_own_paths
from tests.gimme.scoring import find, found_paths, score_edges, score_paths, shared_pairs


def searched(series, start, band=None):
    """Return the paths, the tracked objective, the same from its formula, and the start's."""
    cov, n = oracle.pair_covariance(series)
    cov, p = cov / np.sqrt(np.outer(np.diag(cov), np.diag(cov))), len(start)
    data = whole_band(cov[None], np.array([float(n)]))
    if band:
        data = on_band(data.cov, data.n, (0.0, band), 0.0)._replace(prior_weight=np.zeros(1))
    penalty = np.where(np.eye(p, 2 * p, p), -np.inf, 13.0)
    fits = fit_networks(data, start[None], penalty)
    rows = np.eye(p, 2 * p) - fits.theta[0]
    determinants = [np.linalg.det(rows[:, :p] + z * rows[:, p:]) for z in data.nodes]
    loss = np.log(np.diag(rows @ cov @ rows.T)).sum()
    loss -= 2 * data.weights @ np.log(np.abs(determinants))
    before = fit_networks(data, start[None], penalty, task=0).objective[0]
    return fits.held[0], fits.objective[0], n * loss + 13 * (fits.held.sum() - p), before


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([None, 0.4]))
def test_the_tracked_objective_is_the_penalised_likelihood_and_falls(seed, band):
    sample = simulate_sgimme(random_state=seed, n_people=1, n_subgroups=1, n_regions=7)
    start = np.eye(7, 14, 7, dtype=bool) | np.tril(sample.weights[0] != 0)
    _, tracked, computed, before = searched(sample.series["sub-01"].to_numpy(), start, band)
    assert tracked == pytest.approx(computed, abs=1e-6)
    assert tracked <= before + 1e-6


def test_given_paths_get_the_maximum_likelihood_weights_in_a_cycle():
    weights = 0.5 * np.eye(3, 6, 3)
    weights[1, 0], weights[0, 1], weights[0, 5] = 0.5, -0.4, -0.5
    cov, n = oracle.pair_covariance(run_process(weights[None], 500, np.random.default_rng(0))[0])
    cov = cov / np.sqrt(np.outer(np.diag(cov), np.diag(cov)))
    data, held = whole_band(cov[None], np.array([1e3 * n])), weights != 0
    theta = fit_networks(data, held[None], np.where(held, -np.inf, np.inf)).theta[0]
    assert theta == pytest.approx(oracle.estimate(held, cov), abs=1e-3)


def test_a_wrong_direction_and_its_patches_are_mended():
    weights = 0.6 * np.eye(3, 6, 3)
    weights[1, 0], weights[0, 5] = 0.5, -0.5
    start = np.eye(3, 6, 3, dtype=bool)
    start[0, [1, 4, 5]] = start[1, [3, 5]] = True
    held = searched(run_process(weights[None], 2000, np.random.default_rng(0))[0], start)[0]
    assert (held == (weights != 0)).all()


def test_the_default_recovers_the_papers_hardest_condition():
    design = {"n_people": 25, "n_subgroups": 4, "unequal": True}
    samples = [simulate_sgimme(random_state=seed, **design) for seed in range(6)]
    scores = pd.DataFrame(score_paths(find(arrays(s)), s) for s in samples).mean()
    assert min(scores["supported recall"], scores["supported precision"]) >= 98
    assert scores["ARI"] >= 0.99


def test_weak_own_paths_are_found_in_long_series():
    sample = weak_own_paths(0)
    assert score_paths(find(arrays(sample)), sample)["own paths"] >= 95


def test_band_passed_networks_get_no_lagged_twins():
    samples = [simulate_sgimme(random_state=seed, n_timepoints=300) for seed in range(2)]
    scores = pd.DataFrame(
        score_paths(find([band_pass(values, 2.0) for values in arrays(s)]), s) for s in samples
    ).mean()
    assert scores["recall"] >= 80
    assert scores["false a person"] <= 1.5


@pytest.mark.parametrize("bursts", [True, False])
def test_bold_arrows_need_bursts(bursts):
    sample = simulate_bold(n_people=40, n_subgroups=1, bursts=bursts)
    scores = score_edges(find(arrays(sample), signal="bold"), sample.weights[0, :, :10] != 0)
    assert min(scores["edges found"], scores["edges true"]) >= 95
    assert scores["wrong arrows per edge"] == 0
    assert scores["arrow recall"] >= 80 if bursts else scores["arrow recall"] <= 10


def test_an_undetermined_pair_has_one_row_for_each_lag():
    sample = simulate_sgimme(n_people=12)
    paths = SGIMME(signal="bold").fit(sample.series).paths_.query("direction == 'undetermined'")
    pairs = np.sort(paths[["source", "target"]].to_numpy(str), axis=1)
    assert len(paths) > 100
    assert not paths.assign(source=pairs[:, 0], target=pairs[:, 1]).iloc[:, :4].duplicated().any()


def test_a_pair_without_evidence_of_direction_is_undetermined():
    weights = np.zeros((12, 3, 6))
    weights[:, 1, 0] = 0.6
    paths = SGIMME().fit(run_process(weights, 300, np.random.default_rng(0))).paths_
    shared = paths.query("source != target and level == 'group'")
    assert len(shared) == 12
    assert set(shared["direction"]) == {"undetermined"}


@pytest.mark.parametrize("signal", ["generic", "bold"])
def test_the_order_of_regions_and_people_changes_nothing(signal):
    simulate = simulate_bold if signal == "bold" else simulate_sgimme
    series, rng = np.array(arrays(simulate(n_people=16))), np.random.default_rng(0)
    people, regions = rng.permutation(16), rng.permutation(10)
    one = SGIMME(signal=signal).fit(series)
    other = SGIMME(signal=signal).fit(series[people][:, :, regions])
    for direction in ("supported", "undetermined"):
        moved = found_paths(one, direction=direction)[people][:, regions]
        moved = moved[:, :, np.r_[regions, 10 + regions]]
        assert (moved == found_paths(other, direction=direction)).all()


def test_negating_a_variable_changes_no_direction():
    series = np.array(arrays(simulate_bold(n_people=12)))
    columns = ["participant_id", "source", "target", "lag", "level", "direction"]
    one, other = (SGIMME().fit(series * sign).paths_ for sign in (1, (-1) ** np.arange(10)))
    assert one[columns].equals(other[columns])


def test_only_shared_paths_have_standard_errors():
    paths = SGIMME().fit(simulate_sgimme(n_people=12).series).paths_
    assert (paths[["se", "z", "p"]].isna().all(axis=1) == (paths["level"] == "individual")).all()


def denoised(rng, count, autoregression):
    regressors = lfilter([1], [1, -0.9], rng.normal(size=(count, 152, 29)), axis=1)
    series = lfilter([1], [1, -autoregression], rng.normal(size=(count, 202, 8)), axis=1)[:, 50:]
    for values, design in zip(series, regressors, strict=True):
        kept = np.arange(152) % 17 > 0
        design = np.column_stack([np.ones(152), design])
        values -= design @ np.linalg.lstsq(design[kept], values[kept])[0]
        values[~kept] = np.nan
    return list(series), list(regressors)


@pytest.mark.parametrize("autoregression", [0.3, 0.6])
def test_autoregressions_are_corrected_for_denoising(autoregression):
    series, regressors = denoised(np.random.default_rng(0), 20, autoregression)
    model = SGIMME(signal="bold")
    plain = model.fit(series).paths_.query("source == target")["beta"].mean()
    paths = model.fit(series, removed_confounds=regressors).paths_
    assert plain < autoregression - 0.1
    assert paths.query("source == target")["beta"].mean() == pytest.approx(autoregression, abs=0.04)
    assert len(paths.query("source != target")) < 10
    again = model.predict_networks(series, removed_confounds=regressors)
    assert again["estimate"].to_numpy() == pytest.approx(model.networks_["estimate"], abs=1e-6)


@pytest.mark.parametrize("partial", [0.0, -0.5])
def test_the_expected_autocorrelations_are_those_of_the_dense_formula(partial, monkeypatch):
    (series,), (regressors,) = denoised(np.random.default_rng(1), 1, 0.0)
    times = np.flatnonzero(kept := ~np.isnan(series[:, 0]))
    design, apart = np.c_[np.ones(len(times)), regressors[times]], abs(times[:, None] - times)
    residual, true = np.eye(len(times)) - design @ np.linalg.pinv(design), [1 + 0 * GRID, GRID]
    for _ in kept:
        true.append(GRID * (1 - partial) * true[-1] + partial * true[-2])
    covariances = [residual @ own[apart] @ residual for own in np.transpose(true)]
    ratios = [
        [own[apart == k].mean() / own.diagonal().mean() for own in covariances] for k in (1, 2)
    ]
    windows, pairs = _lag_windows(regressors, kept, 1024)
    assert _expected(windows / pairs[:, None], partial) == pytest.approx(np.array(ratios))
    # Series that show what this process leads to get its curve, less the shortfall of a ratio.
    shown = np.array(ratios) * (1 - np.array([[2], [4]]) / (len(times) - 29))
    monkeypatch.setattr(denoising, "_observed", lambda runs: shown[:, 7])
    monkeypatch.setattr(denoising, "STEPS", 100)
    expected = denoising.Denoising.of("sub-01", [series], [regressors]).expected
    assert expected == pytest.approx(np.maximum.accumulate(shown[0]))  # so that it can be inverted


def test_smooth_series_get_back_the_autocorrelation_that_a_high_pass_took():
    rng, response = np.random.default_rng(0), canonical_shape(np.arange(0, 32, 2.0))
    series = lfilter(response, [1], rng.normal(size=(20, 216, 8)), axis=1)[:, 16:]
    cosines = np.cos(np.pi * np.outer(np.arange(200) + 0.5, np.arange(13)) / 200)
    cleaned = list(series - cosines @ np.linalg.pinv(cosines) @ series)
    lowered, corrected = (
        SGIMME(signal="bold").fit(cleaned, removed_confounds=removed).measures_["mean_inertia"]
        for removed in (None, [cosines[:, 1:]] * 20)
    )
    true = response[1:] @ response[:-1] / (response @ response)
    assert lowered.mean() < true - 0.03
    assert corrected.mean() == pytest.approx(true, abs=0.03)


@pytest.mark.parametrize(
    ("options", "reason", "stop"),
    [
        ({"model": "var"}, "does not cover the model 'var'", "significance"),
        ({"stop": "model fit"}, "stop belongs to it", "model fit"),
    ],
)
def test_the_published_search_stands_in_and_says_so(options, reason, stop):
    design = {"n_regions": 5, "group_paths": 3, "subgroup_paths": 1, "individual_paths": 1}
    series = simulate_sgimme(n_people=6, **design).series
    model = SGIMME(**options).fit(series)
    asked = SGIMME(**options | {"search": "published", "stop": stop}).fit(series)
    assert (model.search_, asked.search_note_) == ("published", None)
    assert reason in model.search_note_
    assert model.paths_.iloc[:, :8].equals(asked.paths_.iloc[:, :8])


@pytest.mark.parametrize("search", ["refined", "published"])
def test_given_subgroups_need_to_beat_permuted_labels(search):
    sample, rng = simulate_sgimme(n_people=24), np.random.default_rng(0)
    model = SGIMME(search=search, subgroup_cutoff=0.51)
    blind = model.fit(sample.series).weights_
    true = model.set_params(confirm_subgroups=sample.labels).fit(sample.series)
    assert found_paths(true, "subgroup").sum() >= 4 * 24
    assert true.weights_.equals(blind)
    shuffled = model.set_params(confirm_subgroups=rng.permutation(sample.labels))
    assert not found_paths(shuffled.fit(sample.series), "subgroup").any()
    assert shuffled.weights_.equals(blind)


def test_one_real_person_less_keeps_most_shared_pairs(shared):
    people = [values[:, :20] for values in cni(range(20))[:60]]
    whole, *others = (
        shared_pairs(SGIMME(signal="bold", subgroups=False).fit(people[:k] + people[k + 1 :]))
        for k in (60, *range(0, 60, 8))
    )
    assert min((own & whole).sum() for own in others) >= 0.85 * whole.sum() > 30


def test_own_pairs_in_bold_are_found_but_not_those_with_a_common_target():
    sample = simulate_bold(n_people=30, n_subgroups=1, n_timepoints=1200, individual_paths=2)
    scores = score_edges(find(sample.series, signal="bold"), sample.weights[:, :, :10] != 0)
    assert min(scores["edges found"], scores["edges true"]) >= 95


@pytest.mark.parametrize("signal", ["generic", "bold"])
def test_a_constant_item_in_a_third_of_the_people_costs_no_shared_path(signal):
    simulate = simulate_bold if signal == "bold" else simulate_sgimme
    series = np.array(arrays(simulate(n_people=30, n_subgroups=1)))
    before = shared_pairs(SGIMME(signal=signal, subgroups=False).fit(series))
    series[1::3, :, before.sum(axis=0).argmax()] = 3.0
    model = SGIMME(signal=signal, subgroups=False).fit(series).resample(2)
    assert (shared_pairs(model) >= before).all()


@pytest.mark.parametrize("signal", ["generic", "bold"])
def test_given_and_forbidden_paths_are_respected(signal):
    simulate = simulate_bold if signal == "bold" else simulate_sgimme
    sample = simulate(n_people=20, n_subgroups=1)
    source, target = sample.paths.query("lag == 0 and level == 'group'").iloc[0, 1:3]
    rules = f"{target} ~ 0*{source}; V1 ~ V2"
    paths = SGIMME(signal=signal, paths=rules).fit(sample.series).paths_.query("lag == 0")
    assert paths[(paths["source"] == source) & (paths["target"] == target)].empty
    assert len(paths.query("source == 'V2' and target == 'V1'")) == 20
    assert paths.query("source == 'V1' and target == 'V2'").empty


@given(st.lists(st.integers(1, 4), min_size=1, max_size=30), st.integers(0, 10**6))
def test_resamples_hold_whole_families(sizes, seed):
    rng = np.random.default_rng(seed)
    families = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    counts = np.bincount(families[draw_families(families, rng)], minlength=len(sizes))
    assert ((counts == 0) | (counts == sizes)).all()
    assert np.count_nonzero(counts) == np.ceil(0.8 * len(sizes))


@pytest.mark.parametrize("search", ["refined", "published"])
def test_relatives_are_resampled_together(search):
    series = simulate_sgimme(n_people=10, n_subgroups=1).series
    model = SGIMME(search=search).fit(series, family=np.arange(10) // 2).resample(1)
    drawn = model.stability_.paths.groupby("participant_id")["selected"].max().notna().to_numpy()
    assert drawn.sum() == 8 and (drawn[::2] == drawn[1::2]).all()


@pytest.mark.parametrize("size", [1, 2])
def test_a_few_people_or_twins_who_vary_about_zero_share_no_path(size):
    # At a true rate of 5%, more than 4 of 20 has a probability of 0.3%.
    samples = (unlike_families(12 // size, size, seed) for seed in range(20))
    models = (SGIMME(subgroups=False).fit(own, family=list(of)) for own, of in samples)
    assert sum(found_paths(model, "group").any() for model in models) <= 4
