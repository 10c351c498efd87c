import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize
from scipy.special import log_expit, logsumexp

from bids_sgimme.core.errors import DataError
from bids_sgimme.mixtures.growth.analysis import compare_trajectories
from bids_sgimme.mixtures.growth.estimator import GrowthMixture
from bids_sgimme.mixtures.growth.visits import as_visits
from bids_sgimme.simulate.classes import NOISE, PSI, class_lines, simulate_trajectories
from tests.mixtures.designs import hump_and_flat

LONG = simulate_trajectories(120, distance=5, jitter=0.3, missing=0.1)
QUICK = {"growth_starts": 10, "lrt_replicates": 0, "compare_methods": False}


def fitted(long=LONG, n_classes=2, **options):
    return GrowthMixture(n_classes, n_starts=10, **options).fit(long)


def test_the_generator_has_the_papers_distances():
    assert_allclose(class_lines(3, 1, "slope")[2], [0, 2 * 0.4382], atol=1e-4)
    assert_allclose(class_lines(2, 1, "intercept")[1], [0.5367, 0], atol=1e-4)
    assert_allclose(class_lines(2, 1, "both")[1], [0.3785, 0.3785], atol=1e-4)


@pytest.mark.parametrize("structure", ["shared", "free", "free_random"])
def test_recovers_the_generating_model(structure):
    long = simulate_trajectories(3000, distance=4, jitter=0.4, missing=0.15)
    model = fitted(long, structure=structure)
    assert_allclose(np.sort(model.means_, axis=0), class_lines(2, 4, "both"), atol=0.06)
    assert_allclose(model.psi_, [PSI, PSI], atol=0.06)
    assert_allclose(model.residual_variances_, NOISE, atol=0.02)


@settings(max_examples=10)
@given(st.integers(0, 1000), st.floats(-2000, 2000), st.floats(-3, 3), st.floats(-9, 9))
def test_order_and_units_change_only_the_units(seed, origin, time_power, power):
    plain, shuffled = fitted(), LONG.sample(frac=1, random_state=seed)
    assert fitted(shuffled, n_jobs=2).loglik_ == plain.loglik_
    factor, pace = 10**power, 10**time_power
    moved = fitted(shuffled.assign(time=(LONG["time"] + origin) * pace, y=LONG["y"] * factor))
    assert moved.loglik_ == pytest.approx(plain.loglik_ - len(LONG) * np.log(factor), abs=1e-4)
    assert_array_equal(moved.labels_, plain.labels_[plain.ids_.get_indexer(moved.ids_)])
    assert_allclose(
        moved.classes_["slope_se"] * pace / factor, plain.classes_["slope_se"], rtol=1e-3
    )


@pytest.mark.parametrize("curve", ["quadratic", "spline"])
def test_curves_reach_the_maximum_of_a_likelihood_written_out(curve):
    long = hump_and_flat(np.random.default_rng(0), n=60, jitter=0.5)
    model = fitted(long, curve=curve)
    times, y = (long[name].to_numpy().reshape(60, 5) for name in ("time", "y"))
    # A curve is fixed by its values at some knots: by a polynomial, or a natural spline.
    knots = np.quantile(times, np.linspace(0, 1, model.means_.shape[1]))
    kind = "natural" if curve == "spline" else "not-a-knot"
    basis = CubicSpline(knots, np.eye(len(knots)), bc_type=kind)
    lines = np.stack([np.ones(times.shape), times], axis=-1)

    def deviance(x):
        factor = np.array([[x[1], 0], [x[2], x[3]]])
        spread = lines @ factor @ factor.T @ lines.mT + x[4] ** 2 * np.eye(5)
        left = y - np.moveaxis(basis(times) @ x[5:].reshape(-1, 2), -1, 0)
        distances = np.einsum("kpi,pij,kpj->kp", left, np.linalg.inv(spread), left)
        densities = -0.5 * (distances + np.linalg.slogdet(2 * np.pi * spread)[1])
        return -logsumexp(densities.T + log_expit([x[0], -x[0]]), axis=1).sum()

    truth = np.c_[0 * knots, 1 - (knots - 2) ** 2 / 2]
    best = minimize(deviance, np.r_[0, 0.5, 0.1, 0.4, 0.45, truth.ravel()])
    assert model.loglik_ == pytest.approx(-best.fun, abs=1e-4)
    assert model.n_parameters_ == len(best.x)
    order = [0, 1] if best.x[0] > 0 else [1, 0]
    at_knots = best.x[5:].reshape(-1, 2)[:, order]
    assert_allclose(model.means_[:, :2].T, [basis(0, k) @ at_knots for k in (0, 1)], atol=1e-3)
    nudges = 1e-3 * np.eye(len(best.x))
    hessian = [
        [
            sum(a * b * deviance(best.x + a * i + b * j) for a in (1, -1) for b in (1, -1))
            for i in nudges
        ]
        for j in nudges
    ]
    covariance = np.linalg.inv(np.array(hessian) / 4e-6)[5:, 5:]
    for label, own in model.levels_.groupby("class"):
        rows, k = basis(own["time"]), order[label - 1]
        assert_allclose(own["mean"], rows @ at_knots[:, label - 1], atol=1e-3)
        assert_allclose(own["se"] ** 2, np.vecdot(rows @ covariance[k::2, k::2], rows), rtol=0.01)


def test_a_class_has_levels_only_when_it_was_seen():
    long = simulate_trajectories(120, distance=200, differ="intercept")
    long["time"] += 10 * long["true_class"]
    found = compare_trajectories(long, n_trajectories=2, growth_curve="linear", **QUICK)
    classes = found.tables["classes"].sort_values("first_time")
    assert classes[["first_time", "last_time"]].to_numpy().tolist() == [[10, 14], [20, 24]]
    assert sorted(found.tables["levels"]["time"]) == sorted(set(long["time"]))
    assert classes["intercept"].isna().all()  # the origin, 15, lies between them


@pytest.mark.parametrize("curve", ["linear", "auto"])
def test_paquids_levels_lie_within_its_scale(r_table, curve):
    columns = {"id": "ID", "time": "age", "outcome": "MMSE", "growth_curve": curve}
    found = compare_trajectories(
        r_table("paquid"), n_trajectories=5, **columns, **QUICK | {"growth_starts": 100}
    )
    classes = found.tables["classes"]
    levels = pd.concat([found.tables["levels"]["mean"], classes["intercept"].dropna()])
    assert levels.between(0, 30).all()
    assert classes[["first_level", "last_level"]].stack().between(0, 30).sum() == 10


def test_with_one_class_covariates_act_on_intercept_and_slope():
    long, rng = simulate_trajectories(200, 1), np.random.default_rng(0)
    people = pd.DataFrame({"dose": rng.normal(50, 10, 200), "arm": rng.choice(["a", "b"], 200)})
    people.index = long["participant_id"].unique()
    own = people.loc[long["participant_id"]].reset_index()
    long["y"] += 0.02 * own["dose"] + 0.3 * (own["arm"] == "b") * long["time"]
    found = compare_trajectories(long, covariates=people, max_trajectories=1, **QUICK)
    # With common times, these are the regressions of people's least-squares lines.
    lines = np.polyfit(range(5), long["y"].to_numpy().reshape(200, 5).T, 1)[::-1].T
    design = np.c_[np.ones(200), people["dose"], people["arm"] == "b"]
    estimates, squares = np.linalg.lstsq(design, lines)[:2]
    variances = np.outer(squares / 200, np.diag(np.linalg.inv(design.T @ design))[1:])
    effects = found.tables["effects"]
    assert_allclose(effects["estimate"], estimates[1:].T.ravel(), atol=1e-4)
    assert_allclose(effects["se"], np.sqrt(variances).ravel(), rtol=1e-3)


def test_a_curve_needs_enough_times():
    age = LONG["participant_id"].str[-3:].astype(int) / 7
    short = LONG.assign(time=(age + 0.1 * LONG["visit"]) - age)[LONG["visit"] <= 3]
    assert short["time"].nunique() > 3  # by rounding
    assert set(compare_trajectories(short, **QUICK).tables["fit"]["curve"]) == {
        "linear",
        "quadratic",
    }
    with pytest.raises(DataError, match="spline curve needs visits at 4 different times"):
        fitted(short, curve="spline")


def test_predicts_one_new_person():
    model = fitted()
    own = LONG[LONG["participant_id"] == "sub-002"]
    assert_allclose(model.predict_proba(own), model.posteriors_.loc[["sub-002"]], atol=1e-12)


def test_unusable_visits_are_recorded():
    long = LONG.copy()
    long.loc[long["participant_id"] == "sub-003", "y"] = np.nan
    long.loc[0, "time"] = np.nan
    with pytest.warns(UserWarning, match="2 left out"):
        model = fitted(long)
    assert model.labels_[2] == -1
    assert model.exclusions_["participant_id"].tolist() == ["sub-003", "sub-001"]
    assert model.bic_ == fitted(long.dropna()).bic_


AT_FLOOR = LONG.assign(y=LONG["y"].where(LONG["true_class"] == 2, -9))


@pytest.mark.parametrize(
    ("long", "options", "message"),
    [
        (pd.concat([LONG, LONG[7:8]]), {}, "sub-002 has repeated rows at time"),
        (LONG.assign(y=3), {}, "y is constant"),
        (LONG.assign(y="good"), {}, "y holds text"),
        (LONG.rename(columns={"time": "age"}), {}, "no column time"),
        (LONG[LONG["visit"] < 3], {}, "Nobody has three visits"),
        (LONG.eval("y = time * true_class"), {}, "exactly on a straight line"),
        (LONG[:20], {"n_classes": 6}, "More classes than the data can hold"),
        (AT_FLOOR, {"structure": "free"}, "every start collapsed: no residual variance"),
    ],
)
def test_bad_data(long, options, message):
    with pytest.raises(DataError, match=message):
        fitted(long, **options)


def test_one_class_is_an_answer_for_the_mixtures_only():
    found = compare_trajectories(
        simulate_trajectories(200, 1), max_trajectories=3, growth_starts=5, lrt_replicates=0
    )
    counts = found.tables["methods"].set_index("method")["n_classes"]
    assert (counts["growth"], counts["finite"]) == (1, 1)
    assert min(counts["kmeans"], counts["baseline"]) >= 2


def test_methods_agree_on_clear_classes_and_say_whom_they_lack():
    found = compare_trajectories(
        LONG, visit="visit", max_trajectories=3, growth_starts=5, lrt_replicates=0
    )
    methods, complete = found.tables["methods"], (LONG.value_counts("participant_id") == 5).sum()
    assert methods["n_classes"].tolist()[:3] == [2, 2, 2]
    assert methods["ari"][:3].min() > 0.8
    assert methods["caution"][2] == f"{120 - complete} people lack the visits that it needs."
    assert found.tables["members"]["kmeans_class"].count() == complete


def test_too_many_visits_leave_only_the_growth_mixture():
    daily = pd.DataFrame({"participant_id": "daily", "time": np.linspace(0, 4, 300)})
    long = pd.concat([LONG, daily.assign(y=np.random.default_rng(0).normal(0, 0.5, 300))])
    found = compare_trajectories(long, max_trajectories=2, growth_starts=5, lrt_replicates=0)
    assert found.tables["methods"]["n_classes"].isna().tolist() == [False, True, True, True]
    assert "300 visits" in found.tables["methods"]["caution"][1]


def test_visits_line_up_by_label_in_order_of_time():
    names = LONG["visit"].map(dict(enumerate(["start", "m3", "m6", "m12", "end"], 1)))
    wide, how = as_visits(LONG.assign(v=names), "participant_id", "time", "y", "v").by_visit()
    assert how == "their label"
    assert_array_equal(wide, LONG.pivot(index="participant_id", columns="visit", values="y"))
