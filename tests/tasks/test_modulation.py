import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import ttest_1samp

from bids_sgimme import estimate_modulation
from tests.tasks import designs

TIMES, EVENTS = np.arange(0, 320, 2.0), designs.blocks(320, 30, 40)
COURSE = designs.response(EVENTS, TIMES)


def changes(series):
    return estimate_modulation(series, "go", EVENTS, tr=2.0, signal="bold")


def test_a_planted_change_is_estimated_at_its_size():
    series = np.random.default_rng(0).normal(size=(200, 160, 4))
    series[:, :, 1] += 0.3 * COURSE * series[:, :, 0]
    assert_allclose(changes(series).mean(), [0.3 / np.hypot(1, 0.3), 0, 0, 0, 0, 0], atol=0.04)


@pytest.mark.parametrize("fault", ["none", "responses", "variance", "censoring"])
def test_what_is_no_change_in_connection_has_a_mean_of_zero(fault):
    """The last pair shares only slow fluctuations, of which the removal takes more in events."""
    rng = np.random.default_rng(0)
    series = designs.noise(rng, 300)
    if fault == "responses":
        series[:, :, :2] += 3 * designs.unusual_response(EVENTS, TIMES, rng)[:, None]
    if fault == "variance":
        series *= 1 + 0.5 * COURSE[:, None]
    if fault == "censoring":
        series[rng.random((300, 160)) < 0.05 + 0.2 * COURSE] = np.nan
    assert ttest_1samp(changes(series), 0).pvalue.min() > 0.001


def test_a_diarys_event_changes_a_lagged_weight_and_nothing_else():
    rng = np.random.default_rng(0)
    series = rng.normal(size=(150, 120, 4))
    event = series[:, :, 3] = rng.random((150, 120)) < 0.3
    for t in range(1, 120):
        series[:, t, :3] += 0.3 * series[:, t - 1, :3] + 0.5 * event[:, [t]]
        series[:, t, 1] += 0.3 * event[:, t] * series[:, t - 1, 0]
    series[rng.random((150, 120)) < 0.15] = np.nan
    means = estimate_modulation(series, "V4").mean()
    assert means.pop(("V1", "V2", 1)) == pytest.approx(0.29, abs=0.05)
    assert means.abs().max() < 0.06


def test_units_and_the_order_of_variables_do_not_matter():
    series = designs.noise(np.random.default_rng(0), 5)
    turned = changes(series[:, :, [1, 0, 2, 3]] * [1000, 1, 0.01, 1] + 500)
    assert_allclose(turned.iloc[:, [0, 3, 4, 1, 2, 5]], changes(series), atol=1e-8)


def test_a_person_without_the_event_or_with_a_constant_variable_has_no_estimate():
    series = designs.noise(np.random.default_rng(0), 4)
    series[1, :, 2] = 7.0
    events = {f"sub-0{k}": EVENTS for k in (2, 3, 4)} | {"sub-01": EVENTS[:0]}
    table = estimate_modulation(series, "go", events, tr=2.0, signal="bold")
    assert table.notna().all(axis=1).tolist() == [False, False, True, True]
