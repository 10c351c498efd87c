"""Arrows are drawn where they are true, and withheld where their model does not hold."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_sgimme import SGIMME
from bids_sgimme.gimme.refined.regressions import regress
from bids_sgimme.simulate import simulate_bold, simulate_sgimme
from bids_sgimme.simulate.networks import run_process
from tests.gimme import designs, false_directions
from tests.gimme.scoring import count_arrows, find, found_paths


def counted(samples, **options):
    rows = (count_arrows(find(list(series), **options), edges) for series, edges in samples)
    return pd.DataFrame(rows).sum()


@given(st.integers(0, 10**6))
def test_regressions_are_those_of_least_squares(seed):
    rng = np.random.default_rng(seed)
    rows, held = rng.normal(size=(3, 40, 6)) @ rng.normal(size=(6, 6)), rng.random((3, 6)) < 0.4
    held[:, 0] = False
    fit = regress(rows.swapaxes(1, 2) @ rows / 40, 0, held)
    for k, column in np.ndindex(3, 5):
        used = held[k] | (np.arange(6) == column + 1)
        x, at = rows[k][:, used], used[: column + 1].sum()
        weights, (squares,) = np.linalg.lstsq(x, rows[k, :, 0], rcond=None)[:2]
        spread = squares * np.linalg.inv(x.T @ x)[at, at]
        assert fit.weight[k, column + 1] == pytest.approx(weights[at], rel=1e-3, abs=1e-6)
        partial = weights[at] / np.sqrt(weights[at] ** 2 + spread)
        assert fit.partial[k, column + 1] == pytest.approx(partial, abs=1e-4)


@pytest.mark.parametrize("kind", ["correlated", "ratings", "heavy-tailed"])
def test_diaries_in_which_no_item_affects_another_seldom_get_an_arrow(kind):
    # At a true rate of 10%, more than 3 of 10 has a probability of 1%.
    assert counted(false_directions.diary(kind, k) for k in range(10))["with any arrow"] <= 3


@pytest.mark.parametrize("kind", ["hidden", "feedback"])
def test_hidden_causes_and_feedback_in_diaries_get_few_wrong_arrows(kind):
    counts = counted(false_directions.diary(kind, k) for k in range(10))
    assert counts["wrong"] <= 0.03 * counts["chances"]


def test_a_hidden_cause_in_long_diaries_gives_nobody_an_own_arrow():
    samples = (false_directions.diary("hidden", k, count=120, length=240) for k in range(6))
    own = [found_paths(SGIMME().fit(series), "individual", "supported") for series, _ in samples]
    assert np.any(own, axis=(1, 2, 3)).sum() <= 1


def test_an_own_lagged_path_that_offsets_a_shared_arrow_is_drawn():
    weights = np.tile(0.6 * np.eye(3, 6, 3), (12, 1, 1))
    weights[:, 1, 0], weights[0, 1, 3] = 0.5, -0.3
    model = SGIMME(subgroups=False).fit(run_process(weights, 1000, np.random.default_rng(0)))
    own = model.paths_.query("source == 'V1' and target == 'V2' and lag == 1")
    assert own[["participant_id", "direction"]].values.tolist() == [["sub-01", "undetermined"]]
    assert own["beta"].item() == pytest.approx(-0.3, abs=0.1)


def test_a_chain_in_diaries_gets_its_arrows():
    counts = counted(false_directions.diary("one-way", k) for k in range(4))
    assert counts["found"] >= 0.8 * counts["one-way"]
    assert counts["wrong"] <= 0.01 * counts["chances"]


def test_correlated_innovations_are_drawn_at_lag_0_alone():
    paths = SGIMME().fit(false_directions.diary("correlated", 0)[0]).paths_
    assert set(paths.query("source != target and level == 'group'")["lag"]) == {0}


def test_a_lagged_arrow_forecasts_in_the_plain_var():
    sample = simulate_sgimme(n_people=12)
    arrows = found_paths(SGIMME(detrend="none").fit(sample.series), direction="supported")
    assert arrows[:, :, 10:].sum() > 60
    for values, own, true in zip(designs.arrays(sample), arrows, sample.weights, strict=True):
        past, now = (part - part.mean(axis=0) for part in (values[:-1], values[1:]))
        weights = np.linalg.lstsq(past, now, rcond=None)[0].T
        assert np.mean((weights * true[:, 10:])[own[:, 10:]] > 0) >= 0.85


def test_no_pair_has_arrows_both_ways_at_lag_0():
    arrows = find(false_directions.diary("feedback", 0, length=1000)[0]).arrows[:, :, :6]
    assert arrows.any() and not (arrows & arrows.swapaxes(1, 2)).any()


def test_filtered_series_that_are_not_bold_get_no_arrows():
    series = designs.arrays(simulate_sgimme(n_people=12, n_timepoints=300))
    found = find([designs.band_pass(values, 2.0) for values in series])
    assert found.paths.sum() > 12 * 10 and not found.arrows.any()


@pytest.mark.parametrize(
    "kind", ["changing", "global", "global Gaussian", "hidden", "symmetric", "motion"]
)
def test_bold_without_a_direction_gets_few_arrows(kind):
    counts = counted((false_directions.bold(kind, k) for k in range(5)), signal="bold")
    assert counts["wrong"] <= 0.03 * counts["chances"]


def test_a_chain_in_bold_gets_its_arrows():
    counts = counted((false_directions.bold("steady", k) for k in range(3)), signal="bold")
    assert counts["found"] >= 0.8 * counts["one-way"] and counts["wrong"] == 0


def test_a_region_that_drives_two_others_is_no_hidden_cause():
    edges = np.tri(3, k=-1) > 0
    series = false_directions.bold_network(0.45 * edges, count=150, seed=0)
    assert counted([(series, edges)], signal="bold")[["found", "wrong"]].tolist() == [3, 0]


def test_an_asymmetry_of_those_who_moved_is_no_arrow():
    bursts, gaussian = (
        designs.arrays(simulate_bold(n_people=60, n_subgroups=1, bursts=own))
        for own in (True, False)
    )
    series, model = bursts[:30] + gaussian[30:], SGIMME(signal="bold", subgroups=False)
    assert found_paths(model.fit(series), direction="supported")[0].sum() >= 3
    motion = np.linspace(1, 0, 60)
    for own in (motion, np.r_[motion[:-1], np.nan]):  # one unknown value leaves the check in force
        assert found_paths(model.fit(series, motion=own), direction="supported")[0].sum() <= 1


def test_published_bold_simulations(shared):
    netsim = counted(map(designs.netsim, (1, 2, 3)), signal="bold")
    assert netsim["found"] >= 0.92 * netsim["one-way"] and netsim["wrong"] == 0
    names = ("Network1_amp", "Network4_amp", "Network5_cont")
    feedback = counted(map(designs.feedback, names), signal="bold")
    assert feedback["found"] >= 0.6 * feedback["one-way"] and feedback["wrong"] == 0
    assert counted(designs.changing_couplings(), signal="bold")["wrong"] == 0


def test_inputs_and_further_lags_are_searched():
    rng, weights = np.random.default_rng(0), np.tile(0.4 * np.eye(4, 8, 4), (20, 1, 1))
    weights[:, 1, 0] = weights[:, 2, 1] = 0.5
    series = np.concatenate([run_process(weights, 200, rng), rng.normal(size=(20, 200, 1))], axis=2)
    for t in range(2, 200):
        series[:, t, 3] = 0.4 * series[:, t - 1, 3] - 0.5 * series[:, t - 2, 0] + series[:, t, 4]
        series[:, t, 3] += rng.normal(size=20)
    model = SGIMME(lags=2, exogenous=["V5"]).fit(series)
    paths = model.paths_.query("source != target and level == 'group' and direction == 'supported'")
    assert model.search_ == "refined"
    assert set(zip(paths["source"], paths["target"], paths["lag"], strict=True)) == {
        ("V1", "V2", 0),
        ("V2", "V3", 0),
        ("V1", "V4", 2),
        ("V5", "V4", 0),
    }


def test_a_real_task_drives_its_region_in_everybody(shared):
    files = sorted((shared / "data" / "rhyme_task").rglob("*sub*"))
    series = [pd.read_csv(path, sep=r"\s+") for path in files]
    paths = SGIMME(signal="bold", exogenous=["I"]).fit(series).paths_
    driven = paths.query("source == 'I' and target == 'LOCC'")
    assert len(driven) == 9 and set(driven["level"]) == {"group"}
    assert (driven["beta_std"] > 0.5).all()


def test_surrogates_of_a_real_diary_seldom_get_an_arrow(shared):
    people, rng = designs.rowland(), np.random.default_rng(0)
    samples = ([false_directions.surrogate(own, rng) for own in people] for _ in range(10))
    assert counted((series, np.zeros((8, 8), bool)) for series in samples)["with any arrow"] <= 3
