"""Settings that cannot work are refused, and any that can leave the kernels in agreement."""

import pickle
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2, false_discovery_control
from sklearn.base import clone

from bids_sgimme import SGIMME, fit_usem
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.gimme.search.thresholds import fdr_threshold
from bids_sgimme.settings.gimme import Gimme
from bids_sgimme.settings.syntax import prior_paths

CELLS = [(s, t, lag) for s in "ABCD" for t in "ABCD" for lag in (0, 1, 2) if s != t]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"paths": "B ~ a"}, "no variable a. Did you mean A"),
        ({"paths": "B ~ A ~ C"}, "cannot be read"),
        ({"paths": "B ~"}, "cannot be read"),
        ({"paths": "B ~ B"}, "to itself"),
        ({"paths": "Blag ~ A"}, "cannot be predicted"),
        ({"paths": "B ~ Alag2"}, "which the model lacks"),
        ({"paths": "B ~ A; B ~ 0*A"}, "contradicts"),
        ({"paths": "B ~~ Alag"}, "needs the residual"),
        ({"paths": "B ~ A", "model": "var"}, "no such paths"),
        ({"paths": "B ~ A", "exogenous": "B"}, "cannot be predicted"),
        ({"paths": "B ~ A", "outcome": "A"}, "predicts nothing else"),
        ({"paths": "A ~ A*B", "products": "A*B"}, "product that contains it"),
        ({"paths": [("A", "B", 0)]}, "must be text"),
        ({"exogenous": "Z"}, "exogenous: there is no variable Z"),
        ({"exogenous": list("ABC")}, "two variables that are not exogenous"),
        ({"exogenous": "A", "outcome": "A"}, "both exogenous and an outcome"),
        ({"products": "A"}, "no product of two"),
        ({"products": ["A*B", "B*A"]}, "twice"),
        ({"center_products": True}, "nothing to centre"),
        ({"lags": 1.5}, "lags must be"),
        ({"n_excellent": 5}, "n_excellent must be"),
        ({"group_correction": "Bonferroni Group"}, "'people', 'paths', 'fdr'"),
        ({"similarity_threshold": 25}, "below 1"),
        ({"confirm_subgroups": [1, 1, 2], "subgroups": False}, "turned off"),
        ({"confirm_subgroups": [1, 1, 2], "scope": "individual"}, "has none"),
        ({"confirm_subgroups": {"s00": 1}}, "lacks s01"),
        ({"confirm_subgroups": [1, 2, 3]}, "3 different labels"),
        ({"latent": "L =~ A + B"}, "at least 3"),
        ({"latent": "L =~ A + B + Z"}, "latent: there is no variable Z"),
        ({"latent": "D =~ A + B + C"}, "already a variable"),
        ({"latent": "L =~ A + B + C", "paths": "D ~ A"}, "no variable A"),
    ],
)
def test_what_cannot_work_is_refused_before_the_search(draw, settings, message):
    steps = []
    with pytest.raises(UsageError, match=message):
        SGIMME(**settings).fit(
            draw({}, count=3, length=40), progress=lambda *step: steps.append(step)
        )
    assert not steps


def test_sizes_past_the_limits_are_refused():
    series = np.random.default_rng(0).normal(size=(2, 100, 61))
    with pytest.raises(UsageError, match="at most 120 columns"):
        SGIMME(model="var").fit(series)
    series[0, 5, 5] = np.nan
    with pytest.raises(UsageError, match="--missing drop"):
        SGIMME(search="published", missing="fiml").fit(series)
    assert list(SGIMME().fit(series).participants_["n_pairs"]) == [97, 99]


def test_syntax_is_read_as_lavaan_reads_it():
    text = "# priors\nleft IPL + B ~ -0.5 * A +\n  NA*Clag ; A ~~ B"
    assert [tuple(statement) for statement in prior_paths(text)] == [
        *[
            (left, "~", *term)
            for left in ("left IPL", "B")
            for term in (("A", -0.5), ("Clag", None))
        ],
        ("A", "~~", "B", None),
    ]


def test_the_estimator_takes_every_setting_that_is_not_about_files(draw):
    files = {"subgroup_column", "subgroup_file", "save_series", "r_format", "graphml"}
    names = (
        {setting.name for setting in fields(Gimme)}
        - files
        - {"plot_individual_paths", "person_pages"}
    )
    assert names <= set(SGIMME().get_params())
    model = clone(SGIMME(model="hybrid", exogenous=["D"])).fit(draw({}, count=3))
    pd.testing.assert_frame_equal(
        pickle.loads(pickle.dumps(model)).covariances_, model.covariances_
    )


@given(st.sets(st.sampled_from(CELLS), max_size=5), st.integers(0, 99))
def test_the_general_kernel_agrees_with_the_plain_one(draw, paths, seed):
    table = draw({("A", "B", 0): 0.4, ("C", "D", 1): 0.3}, count=1, seed=seed, ar=0.6)["s00"]
    plain, general = (fit_usem(table, paths, lags=2, model=name) for name in ("usem", "hybrid"))
    pd.testing.assert_frame_equal(general.paths, plain.paths, rtol=1e-4, atol=1e-6)
    pd.testing.assert_frame_equal(
        general.modification_indices, plain.modification_indices, rtol=1e-3, atol=1e-4
    )
    assert general.fit == pytest.approx(plain.fit, abs=1e-6)


@given(st.integers(0, 99), st.floats(-3, 3), st.booleans())
def test_fixing_a_path_at_its_estimate_changes_only_the_degrees_of_freedom(draw, seed, power, gaps):
    table = draw({("A", "B", 0): 0.4}, count=1, length=100, seed=seed)["s00"] * [10**power, 1, 1, 5]
    table = table.mask(np.random.default_rng(seed).random(table.shape) < 0.1 * gaps)
    free = fit_usem(table, "B ~ A; A ~~ D")
    weight, pair = (
        free.paths.query("lag == 0")["beta"].item(),
        free.covariances["covariance"].item(),
    )
    fixed = fit_usem(table, f"B ~ {weight!r}*A; A ~~ {pair!r}*D")
    assert fixed.fit["chisq"] == pytest.approx(free.fit["chisq"], abs=1e-6)
    assert fixed.fit["df"] == free.fit["df"] + 2


@given(st.lists(st.floats(0.01, 20), min_size=1, max_size=30))
def test_the_false_discovery_threshold_is_scipys(values):
    found = np.array(values) >= fdr_threshold(np.array([[*values, 0.0]]), 0.05)
    np.testing.assert_array_equal(found, false_discovery_control(chi2.sf(values, 1)) <= 0.05)


def test_an_unidentified_model_is_an_error(draw):
    with pytest.raises(DataError, match="not identified"):
        fit_usem(draw({}, count=1)["s00"], "B ~ A + Alag; A ~~ B")


@pytest.mark.parametrize("settings", [{"model": "hybrid"}, {"lags": 2, "search": "refined"}])
def test_threads_do_not_change_the_result(draw, settings):
    series = draw({("A", "B", 0): 0.3, ("B", "C", 1): 0.2})
    series["s03"].iloc[::9, 1] = np.nan
    one, two = (SGIMME(n_jobs=n, **settings).fit(series) for n in (1, 2))
    pd.testing.assert_frame_equal(one.paths_, two.paths_)
