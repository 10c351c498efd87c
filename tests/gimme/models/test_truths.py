"""Models that R cannot run, or gets wrong, on data whose paths are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import butter, sosfiltfilt

from bids_sgimme import SGIMME, fit_usem
from bids_sgimme.core.errors import DataError
from bids_sgimme.settings.model import METHODS

CHAIN = {("A", "B", 0): 0.6, ("B", "C", 1): -0.5}


def mean_weight(model, source, target, lag):
    paths = model.paths_.query("source == @source and target == @target and lag == @lag")
    return paths["beta"].mean()


def test_second_lags_are_found_and_a_first_weight_above_one_is_stable(draw, crossing):
    own = {(v, v, lag): weight for v in "ABCD" for lag, weight in ((1, 1.3), (2, -0.6))}
    series = draw(own | {("A", "B", 2): 0.3, ("C", "D", 0): 0.4})
    model = SGIMME(lags=2, stop="significance").fit(series)
    assert crossing(model, "group") == {("A", "B", 2), ("C", "D", 0)}
    assert mean_weight(model, "A", "A", 1) == pytest.approx(1.3, abs=0.05)
    assert mean_weight(model, "A", "B", 2) == pytest.approx(0.3, abs=0.05)
    people = model.participants_
    assert set(people["status"]) == {"converged normally"}
    assert (people["n_effective"] == 298).all()
    assert (model.whiteness()["p"] < 0.05).mean() < 0.2
    assert (SGIMME().fit(series).whiteness()["p"] < 0.05).mean() > 0.8


def test_lagged_exogenous_variables_and_outcomes(draw, crossing):
    series = draw({("D", "A", 1): 0.5, ("A", "B", 0): 0.5, ("B", "C", 1): 0.5})
    model = SGIMME(exogenous=["D&lag"], outcome=["B"]).fit(series)
    assert {("D", "A", 1), ("A", "B", 0)} <= crossing(model, "group")
    assert not any(source == "B" or target == "D" for source, target, _ in crossing(model))
    assert mean_weight(model, "B", "B", 1) == pytest.approx(0.4, abs=0.06)
    assert ("D", "A", 1) not in crossing(SGIMME(exogenous=["D"]).fit(series))


def test_centring_makes_a_path_the_effect_at_the_moderators_mean(draw, crossing):
    series = draw({}, ar=0.0)
    for table in series.values():
        table["D"] += 2
        table["B"] += 0.5 * table["A"] * table["D"]
    settings = {"exogenous": "D", "products": "A*D"}
    model = SGIMME(paths="B ~ A", **settings).fit(series)
    assert crossing(model, "group") == {("A", "B", 0), ("A_by_D", "B", 0)}
    assert mean_weight(model, "A", "B", 0) == pytest.approx(1.0, abs=0.05)
    assert mean_weight(model, "A_by_D", "B", 0) == pytest.approx(0.5, abs=0.05)
    raw = fit_usem(series["s00"], "B ~ A + A*D + D", center_products=False, **settings).paths
    assert raw.query("source == 'A' and lag == 0")["beta"].item() == pytest.approx(0, abs=0.3)
    again = SGIMME(paths="B ~ A", **settings).fit(model.simulate())
    assert mean_weight(again, "A_by_D", "B", 0) == pytest.approx(0.5, abs=0.07)


def test_a_forbidden_path_goes_with_an_exogenous_variable(draw, crossing):
    model = SGIMME(exogenous="D", paths="C ~ 0*Blag; A ~ 0*Alag").fit(draw(CHAIN))
    assert ("B", "C", 1) not in crossing(model)
    assert model.paths_.query("source == 'A' and target == 'A'").empty


def test_scattered_gaps_keep_their_information(draw, crossing):
    rng = np.random.default_rng(1)
    series = {k: t.mask(rng.random(t.shape) < 0.25) for k, t in draw(CHAIN, length=150).items()}
    model = SGIMME().fit(series)
    assert crossing(model, "group") == set(CHAIN)
    assert mean_weight(model, "A", "B", 0) == pytest.approx(0.6, abs=0.08)
    assert model.participants_["fiml"].all()
    worth = model.participants_["n_effective"] / 149
    assert worth.to_numpy() == pytest.approx(0.75**2, abs=0.06)
    with pytest.raises(DataError, match="too few time points"):
        SGIMME(search="published", missing="drop").fit(series)
    found = model.resample(5).stability_.group_paths.query("found == 1")
    assert len(found) == 2
    assert (found["selected"] > 0.5).all()


def test_a_diary_without_whole_rows_has_paths_but_no_chi_square(draw, crossing):
    rng = np.random.default_rng(1)
    series = draw(CHAIN | {("A", "B", 0): 0.9}, count=4, length=70, p=6)
    series = {k: t.mask(rng.random(t.shape) < 0.3) for k, t in series.items()}
    assert ("A", "B", 0) in crossing(SGIMME().fit(series))
    model = SGIMME(search="published").fit(series)
    assert model.participants_["chisq"].isna().any()
    assert (model.participants_["srmr"] < 0.25).all()
    assert ("A", "B", 0) in crossing(model)


def test_only_those_with_single_gaps_take_full_information(draw):
    series = draw(CHAIN, count=3)
    series["s00"].iloc[10] = np.nan
    series["s01"].iloc[10, 0] = np.nan
    people = SGIMME().fit(series).participants_
    assert list(people["fiml"]) == [False, True, False]
    assert list(people["n_pairs"]) == [297, 297, 299]
    assert list(SGIMME(as_published=True).fit(series).participants_["fiml"]) == [True, True, False]


@pytest.mark.parametrize(
    "settings", [{"lags": 2}, {"model": "var"}, {"exogenous": "E"}, {"missing": "fiml"}]
)
def test_the_guard_for_band_passed_series_holds_in_every_model(draw, settings):
    band = butter(2, (0.01, 0.08), "band", fs=0.5, output="sos")
    series, rng = draw({}, count=20, p=5, ar=0.3), np.random.default_rng(0)
    for table in series.values():
        table[:] = sosfiltfilt(band, table, axis=0)
        table.mask(rng.random(table.shape) < 0.1 * ("missing" in settings), inplace=True)

    def false_paths(published):
        model = SGIMME(as_published=published, subgroups=False, stop="significance", **settings)
        model.fit(series)
        return (len(model.paths_.query("source != target")) + len(model.covariances_)) / 20

    assert false_paths(False) <= 0.25
    assert false_paths(True) >= 0.75


def test_var_finds_a_residual_covariance(draw, crossing):
    psi = np.eye(4)
    psi[0, 2] = psi[2, 0] = 0.5
    series = draw({("B", "D", 1): 0.5}, psi=psi)
    for name in ("var", "hybrid"):
        model = SGIMME(model=name).fit(series)
        shared = model.covariances_.query("level == 'group'")
        assert set(zip(shared["first"], shared["second"], strict=True)) == {("A", "C")}
        assert shared["correlation"].mean() == pytest.approx(0.5, abs=0.05)
        assert crossing(model, "group") == {("B", "D", 1)}
    again = SGIMME(model="var").fit(model.simulate(2000)).covariances_.query("level == 'group'")
    np.testing.assert_allclose(again["covariance"], shared["covariance"], atol=0.1)


@pytest.mark.parametrize(
    "settings",
    [
        *({"subgroup_method": name} for name in METHODS if name != "label-prop"),
        # In a complete graph one label takes over.
        {"subgroup_method": "label-prop", "similarity_threshold": 0.5},
        {"similarity_threshold": "search"},
    ],
)
def test_each_community_method_finds_two_plain_subgroups(people, settings):
    series = people("small")
    labels = SGIMME(**settings).fit(series).labels_
    assert sorted([set(labels[:8]), set(labels[8:])], key=min) == [{1}, {2}]
    np.testing.assert_array_equal(SGIMME(**settings).fit(series).labels_, labels)


def test_subgroups_that_differ_only_in_an_input_pass_the_test(draw):
    series = draw({("D", "A", 0): 0.6}, count=15)
    series |= {f"t{k}": t for k, t in draw({("D", "B", 0): 0.6}, count=15, seed=1).items()}
    model = SGIMME(exogenous="D").fit(series)
    assert model.subgroup_test_.supported
    assert len(set(model.labels_[:15])) == len(set(model.labels_[15:])) == 1 < model.labels_.max()


def test_a_direction_cutoff_bars_a_path_that_people_disagree_on(draw, crossing):
    series = draw({("A", "B", 0): 0.6}, count=4)
    series |= {f"t{k}": t for k, t in draw({("B", "A", 0): 0.6}, count=4, seed=1).items()}
    free, strict = (SGIMME(subgroups=False, direction_cutoff=c).fit(series) for c in (0, 0.75))
    assert any(lag == 0 for *_, lag in crossing(free, "group"))
    assert not any(lag == 0 for *_, lag in crossing(strict, "group"))
    assert {("A", "B", 0), ("B", "A", 0)} <= crossing(strict, "individual")


def test_without_autoregression_both_directions_are_solutions(draw):
    series = draw({("A", "B", 0): 0.7}, count=4, p=3, ar=0.0)
    model = SGIMME(ar=False, multiple_solutions=True, subgroups=False).fit(series)
    summary = model.solutions_.summary
    assert model.solutions_.complete
    for _, own in summary.groupby("participant_id"):
        assert sorted(own["differences"]) == ["A ~ B", "B ~ A"]
        assert own["aic"].max() == pytest.approx(own["aic"].min())
    first = model.solutions_.paths.query("solution == 1").drop(columns="solution")
    pd.testing.assert_frame_equal(
        first.reset_index(drop=True).iloc[:, :7], model.paths_[first.columns[:7]]
    )


def test_pooling_does_not_take_differences_between_people_for_paths(draw, crossing):
    series = {name: table + 3 * k for k, (name, table) in enumerate(draw(CHAIN).items())}
    model = SGIMME(scope="pooled", censor_spikes=False).fit(series)
    assert crossing(model) == set(CHAIN)
    assert model.participants_[["participant_id", "n_pairs"]].values.tolist() == [["all", 8 * 299]]


def test_residuals_are_those_of_least_squares_in_each_run(draw):
    table = draw(CHAIN, count=1)["s00"]
    runs = [table[:150] + 10, table[150:].reset_index(drop=True)]
    runs[1].iloc[40] = np.nan
    model = SGIMME(search="published", paths="B ~ A; C ~ Blag", alpha=1e-9).fit({"x": runs})
    rows = pd.concat(
        [run.join(run.shift().add_suffix("lag")).assign(first=k == 0) for k, run in enumerate(runs)]
    ).dropna()
    design = np.column_stack([rows["A"], rows["Blag"], rows["first"], ~rows["first"]])
    expected = rows["B"] - design @ np.linalg.lstsq(design, rows["B"])[0]
    np.testing.assert_allclose(pd.concat(model.residuals()["x"])["B"].dropna(), expected, atol=1e-9)
    assert pd.concat(model.residuals(standardize=True)["x"]).std(ddof=0).tolist() == pytest.approx(
        [1] * 4
    )


def test_simulated_series_give_the_model_back(draw):
    series = {name: table * [1, 10, 100, 1] + 50 for name, table in draw(CHAIN, count=2).items()}
    model = SGIMME(search="published", paths="B ~ A; C ~ Blag", alpha=1e-9).fit(series)
    drawn = model.simulate(20_000, random_state=3)["s00"]
    np.testing.assert_allclose(
        fit_usem(drawn, "B ~ A; C ~ Blag").paths["beta"], model.paths_["beta"][:6], rtol=0.08
    )
    assert (abs(drawn.mean() - series["s00"].mean()) < 0.1 * drawn.std()).all()
    pd.testing.assert_frame_equal(model.simulate(50)["s01"], model.simulate(50)["s01"])


@pytest.mark.parametrize(
    "settings",
    [{}, {"latent_estimator": "pml", "latent_scores": "bartlett"}, {"latent_estimator": "svd"}],
)
def test_instruments_undo_the_shrinkage_of_factor_scores(draw, crossing, settings):
    rng, series = np.random.default_rng(2), {}
    for name, table in draw(
        {("A", "B", 0): 0.6, ("C", "A", 1): 0.4}, length=600, p=3, ar=0.5
    ).items():
        shown = {
            f"{v}{k}": table[v] * w + rng.normal(size=600)
            for v in "AB"
            for k, w in enumerate((1, 0.8, 1.3))
        }
        series[name] = table[["C"]].assign(**shown)
    model = SGIMME(latent="A =~ A0 + A1 + A2; B =~ B0 + B1 + B2", **settings).fit(series)
    assert {("A", "B", 0), ("C", "A", 1)} <= crossing(model, "group")
    final = model.latent_paths_.groupby(["source", "target", "lag"])["beta"].mean()
    assert final["A", "A", 1] == pytest.approx(0.5, abs=0.04)
    assert final["A", "B", 0] == pytest.approx(0.6, abs=0.04)
    assert mean_weight(model, "A", "A", 1) < 0.46
    if settings.get("latent_estimator") != "svd":
        assert model.loadings_.query("indicator == 'A2'")["loading"].mean() == pytest.approx(
            1.3, abs=0.06
        )
    best = SGIMME(latent=model.latent, latent_scaling="group").fit(series).loadings_
    assert set(best.query("loading == 1")["indicator"]) == {"A2", "B2"}


def test_the_latent_example_runs_whole(people, crossing):
    model = SGIMME(latent="L1 =~ V1+V2+V3; L2 =~ V4+V5+V6; L3 =~ V7+V8+V9").fit(people("simDataLV"))
    assert {("L2", "L1", 1), ("L2", "L3", 1)} <= crossing(model)
    assert len(model.latent_paths_) == len(model.paths_)
    assert model.latent_paths_["beta"].notna().all()
