"""Agreement with mclust, OpenMx, lcmm, StepMix and R's kmeans."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linear_sum_assignment

from bids_sgimme.mixtures.auxiliary.variables import classification_matrix
from bids_sgimme.mixtures.growth.estimator import GrowthMixture
from bids_sgimme.mixtures.growth.other_methods import finite_mixtures, kmeans
from bids_sgimme.mixtures.profiles.analysis import explore_profiles
from bids_sgimme.mixtures.profiles.estimator import LatentProfiles
from tests.mixtures.divergence import density_of_groups, divergence

pytestmark = pytest.mark.filterwarnings("ignore:The data may not hold")


def same_solution(model, fit, sd):
    """Check a fit that reached the stored maximum; return our classes in the stored order."""
    apart = np.abs((np.array(fit["means"])[:, None] - model.means_) / sd).max(axis=2)
    rows, order = linear_sum_assignment(apart)
    assert apart[rows, order].max() < 0.01
    assert_allclose(model.weights_[order], fit["weights"], atol=0.005)
    for name in ("aic", "bic", "sabic"):
        assert getattr(model, f"{name}_") == pytest.approx(fit[name], abs=0.02)
    assert model.entropy_ == pytest.approx(fit["entropy"] or np.nan, abs=0.002, nan_ok=True)
    return order


@pytest.mark.parametrize("name", ["lpa_sim120", "lpa_missing", "lpa_diabetes", "lpa_holzinger"])
def test_profiles(reference, name):
    stored, table = reference(name)
    table, higher = table[stored["indicators"]], []
    for fit in stored["fits"]:
        given = {key: fit.get(key) for key in ("structure", "fixed_means", "equal_means")}
        model = LatentProfiles(fit["K"], standardize=False, **given)
        spread = fit.get("covariances") or fit["variances"]
        at_stored = model.loglik_at(table, fit["weights"], fit["means"], spread)
        assert at_stored == pytest.approx(fit["loglik"], abs=1e-3)
        if not fit["firm"]:
            continue
        assert model.fit(table).loglik_ > fit["loglik"] - 0.01
        assert model.n_parameters_ == fit["n_parameters"]
        if model.loglik_ > fit["loglik"] + 0.01:
            higher.append((fit["structure"], fit["K"]))
            assert model.modes_["loglik"].sub(fit["loglik"]).abs().min() < 0.01
            continue
        order = same_solution(model, fit, table.std().to_numpy())
        if "means_se" in fit:
            se = model.profiles_["se"].to_numpy().reshape(fit["K"], -1)[order]
            assert_allclose(se, np.array(fit["means_se"], float), rtol=0.005)
    assert higher == ([("free", 4)] if name == "lpa_missing" else [])


@pytest.mark.parametrize("name", ["sim500", "unbalanced", "openmx", "paquid"])
def test_growth(reference, name):
    stored, long = reference(f"growth_{name}")
    for fit in stored["fits"]:
        model = GrowthMixture(fit["K"], structure=fit["structure"])
        given = [fit[key] for key in ("weights", "means", "psi", "residual_variance")]
        assert model.loglik_at(long, *given) == pytest.approx(fit["loglik"], abs=1e-3)
        assert model.fit(long).loglik_ > fit["loglik"] - 0.01
        assert model.n_parameters_ == fit["n_parameters"]
        if fit["firm"]:
            order = same_solution(model, fit, long["y"].std())
            assert_allclose(model.psi_[order], fit["psi"], rtol=0.005, atol=0.002)
            # lcmm differentiates numerically twice, which costs it up to 2%.
            se = model.classes_[["intercept_se", "slope_se"]].to_numpy()[order]
            assert_allclose(se, fit["means_se"], rtol=0.025)


def test_covariates_match_the_examples_in_lcmms_manual(r_table):
    long = r_table("data_hlme").rename(columns={"ID": "participant_id", "Time": "time", "Y": "y"})
    people = long.groupby("participant_id").first()
    # hlme(Y ~ Time * X1, random = ~Time), then with mixture = ~Time and classmb = ~X2 + X3.
    for count, loglik, size, effects in (
        (1, -790.51, 8, [[1.69460, 1.00509], [-0.39408, 0.22293]]),
        (2, -773.82, 13, [[2.45177, 0.64546], [-0.28770, 0.20015]]),
    ):
        found = GrowthMixture(count).fit(long).covariate_effects(people["X1"], people[["X2", "X3"]])
        assert (round(found.loglik, 2), found.n_parameters) == (loglik, size)
        assert_allclose(found.effects[["estimate", "se"]], effects, atol=1e-4)


def test_openmx_demo(shared):
    wide = pd.read_csv(shared / "data" / "growth" / "myGrowthMixtureData.txt.bz2", sep=" ")
    long = pd.DataFrame(wide.to_numpy()).stack().rename_axis(["person", "t"]).reset_index(name="x")
    model = GrowthMixture(2, structure="free_random").fit(long, id="person", time="t", outcome="x")
    assert -2 * model.loglik_ == pytest.approx(8739.05, abs=0.005)
    assert_allclose(model.weights_, [0.6009, 0.3991], atol=1e-4)


def test_outside_variables_match_stepmix(reference):
    stored, table = reference("lpa_holzinger_external")
    model = LatentProfiles(3, structure="free", n_starts=50, standardize=False)
    model.fit(table.filter(regex="^x"))
    order = np.argsort(model.means_.mean(axis=1))
    matrix = classification_matrix(model.posteriors_.to_numpy())
    assert_allclose(matrix[np.ix_(order, order)], stored["measurement"]["D"], atol=1e-4)
    ages, means = stored["age_by_class"], model.compare(table["age"]).means.iloc[order]
    assert_allclose(means["estimate"], ages["bch_means"], atol=1e-3)
    assert_allclose(means["se"], ages["not_peer_checked"]["bch_sandwich_se"], atol=1e-4)
    drawn = model.compare(table["age"], "draws", 2000).means["estimate"].iloc[order]
    assert_allclose(drawn, ages["not_peer_checked"]["posterior_weighted_means"], atol=0.005)
    covariates = pd.DataFrame({"age": table["age"] - 13, "girl": table["sex"] == 2})
    for method, key in (("three_step", "ml_three_step"), ("one_step", "one_step")):
        found = model.regress(covariates, method, reference=order[0] + 1)
        ours = found.coefficients.set_index("class")["estimate"][order[1:] + 1]
        assert_allclose(ours, np.ravel(stored[key]["coefficients"][1:]), atol=2e-3)
        assert not found.separated
    assert found.loglik == pytest.approx(stored["one_step"]["loglik"], abs=1e-3)
    assert found.n_parameters == stored["one_step"]["n_parameters"]


def test_sensitivity_refits_and_separation(reference):
    stored, table = reference("lpa_sim120")
    found = explore_profiles(
        table[stored["indicators"]],
        covariates=table[["age", "adhd"]],
        fixed_means=(-0.5, 0.5),
        standardize_indicators=False,
        n_profiles=5,
        max_profiles=5,
        profile_starts=100,
        lrt_replicates=0,
    )
    refits = found.tables["sensitivity"][1:5]
    expected = [fit["loglik"] for fit in stored["sensitivity_K5_pooled_not_peer_checked"]]
    assert_allclose(refits["loglik"], expected, atol=0.01)
    assert refits["caution"].str.contains("is empty").all()
    assert any("Separation by adhd:" in text for text in found.cautions)
    assert set(found.tables["outcomes"]["variable"]) == {"adhd"}


def test_other_methods_match_r(reference):
    stored, long = reference("growth_sim500_methods")
    wide = long.pivot(index="participant_id", columns="time", values="y")
    values = wide.to_numpy()
    for key, columns in (("kmeans_baseline", values[:, :1]), ("kmeans_full", values)):
        found, theirs = pd.DataFrame(kmeans(columns, range(2, 6), 100, 0).rows), stored[key]
        assert_allclose(found["within_ss"], [row["within_ss"] for row in theirs], rtol=1e-3)
        assert_allclose(found["silhouette"][:2], [r["silhouette"] for r in theirs[:2]], atol=1e-6)
        assert found["chosen"].tolist() == [True, False, False, False]
    finite, theirs = finite_mixtures(wide, range(2, 6), 10, 0), stored["finite_mixture"]
    assert (finite.fit.model.structure, finite.fit.model.n_classes) == ("shared_full", 2)
    # Mclust stops early, at a relative gain of 1e-5.
    assert theirs["bic"] - 0.5 < finite.fit.bic <= theirs["bic"]
    bics = pd.DataFrame(finite.rows).query("n_classes == 2").set_index("structure")["bic"]
    for ours, name in (("shared_spherical", "EII"), ("free_spherical", "VII"), ("pooled", "EEI")):
        assert -0.5 < bics[ours] - theirs["bic_by_structure_K2_to_5"][name][0] <= 0

    lines = np.polyfit(wide.columns, values.T, 1).T
    truth = density_of_groups(lines, long.groupby("participant_id")["true_class"].first())
    estimate = density_of_groups(lines, kmeans(values, [2], 20, 0).labels)
    [(kl, se)] = divergence(truth, [estimate], 200_000, np.random.default_rng(0))
    assert kl == pytest.approx(stored["kmeans_full"][0]["kl"], abs=4 * se)
