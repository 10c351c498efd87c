import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nilearn.glm.first_level import compute_regressor
from numpy.testing import assert_allclose

from bids_sgimme import remove_responses
from bids_sgimme.core.errors import DataError
from bids_sgimme.tasks.responses import canonical_response, regress_out, response_regressors
from tests.gimme.designs import band_pass
from tests.tasks import designs

SEEDS = st.integers(0, 2**32)


@given(SEEDS, st.sampled_from([0.8, 2.0, 3.0]), st.booleans())
def test_an_unusual_response_leaves_next_to_nothing(seed, tr, varied):
    rng, times = np.random.default_rng(seed), np.arange(0, 400, tr)
    events = designs.any_events(400, rng)
    planted = designs.unusual_response(events, times, rng)
    if varied:
        events["duration"] *= rng.uniform(0.5, 1.3, len(events))
        planted = designs.response(events, times, rng.uniform(3.5, 8))
    (left,) = remove_responses([np.column_stack([planted, -planted])], events, tr).runs[0]
    assert left.var(axis=0).max() < 0.01 * planted.var()


def test_the_canonical_response_is_nilearns():
    events, times = designs.blocks(300), np.arange(0, 300, 2.0)
    theirs = compute_regressor(
        [events["onset"], events["duration"], [1] * len(events)], "spm", times
    )
    assert_allclose(canonical_response(events, times), theirs[0][:, 0], atol=0.02)


@given(SEEDS)
def test_removal_after_denoising_is_one_joint_regression(seed):
    rng, times = np.random.default_rng(seed), np.arange(0, 300, 2.0)
    events, series = designs.blocks(300), rng.normal(size=(150, 3))
    confounds = rng.normal(size=(150, 5)) + designs.response(events, times)[:, None]
    series[rng.random(150) < 0.1] = np.nan
    kept, denoised = ~np.isnan(series[:, 0]), regress_out(series, confounds)
    added = response_regressors(denoised, events, times, confounds).columns
    alone = response_regressors(series, events, times, confounds[:, :0]).columns
    design = np.column_stack([np.ones(150), confounds, alone])[kept]
    joint = series[kept] - design @ np.linalg.lstsq(design, series[kept])[0]
    cleaned = regress_out(denoised, np.hstack([confounds, added]))
    assert np.isnan(cleaned[~kept]).all()
    assert_allclose(cleaned[kept] - cleaned[kept].mean(axis=0), joint, atol=1e-6)


def test_a_kind_for_every_trial_does_not_use_up_the_run():
    times, events = np.arange(0, 300, 2.0), designs.trials(300, np.random.default_rng(0))
    events["trial_type"] = [f"picture {k}" for k in range(len(events))]
    columns, reduced = response_regressors(np.ones((150, 2)), events, times)
    assert columns.shape[1] < 50 and reduced


def test_the_response_to_a_modelled_event_stays():
    times = np.arange(0, 400, 2.0)
    go, stop = designs.blocks(400, 20, 50), designs.blocks(400, 10, 37, 40, "stop")
    wanted = canonical_response(go, times)
    series = np.column_stack([wanted, wanted + designs.response(stop, times, 7)])
    added = response_regressors(
        series, pd.concat([go, stop]), times, series[:, :0], modelled=["go"]
    ).columns
    cleaned = regress_out(series, added)
    assert_allclose(cleaned[:, 0], wanted, atol=1e-9)
    assert np.corrcoef(cleaned[:, 1], wanted)[0, 1] > 0.999


def test_events_in_milliseconds_are_refused():
    events = designs.blocks(300).assign(onset=lambda table: 1000 * table["onset"])
    with pytest.raises(DataError, match="milliseconds"):
        remove_responses(np.ones((2, 150, 2)), events, 2.0)


def test_a_low_pass_filter_leaves_fewer_degrees_of_freedom_to_spend():
    rng, times = np.random.default_rng(0), 0.8 * np.arange(380)
    events = pd.DataFrame({"onset": np.arange(10, 290, 14.0) + rng.uniform(0, 6, 20)})
    events = events.assign(duration=rng.uniform(2, 10, 20), trial_type=list("abcd") * 5)
    white = rng.normal(size=(380, 10))
    assert not response_regressors(white, events, times).reduced
    filtered = band_pass(white, 0.8)
    columns, reduced = response_regressors(filtered, events, times)
    assert reduced and regress_out(filtered, columns).var() > 0.4 * filtered.var()
    with pytest.raises(DataError, match="degrees of freedom in their band"):
        response_regressors(filtered[:130], events[:7], times[:130])
