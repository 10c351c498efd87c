import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from bids_sgimme import SGIMME
from bids_sgimme.core.series import as_sample
from bids_sgimme.gimme.inputs.layout import build_layout
from bids_sgimme.gimme.inputs.prepare import prepare
from bids_sgimme.gimme.inputs.rows import problem_of
from bids_sgimme.gimme.inputs.trends import trend_degrees
from bids_sgimme.settings.gimme import Gimme
from bids_sgimme.simulate import simulate_sgimme

TIME = np.linspace(-0.5, 0.5, 150)[:, None]


def noise(rng, shape, rho=0.35):
    shocks = rng.normal(size=(shape[0] + 30, shape[1])) * np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], shocks, axis=0)[30:]


def cross_paths(series, **options):
    paths = SGIMME(subgroups=False, **options).fit(series).paths_
    return int((paths["source"] != paths["target"]).sum())


def autoregression(series):
    paths = SGIMME(subgroups=False).fit(series).paths_
    return paths["beta"][paths["source"] == paths["target"]].mean()


@pytest.mark.parametrize("shape", [3 * TIME, 12 * TIME**2], ids=["linear", "curved"])
def test_a_trend_makes_no_paths(shape):
    rng = np.random.default_rng(0)
    clean = [noise(rng, (150, 4)) for _ in range(12)]
    drifting = [series + shape * rng.choice([-1, 1], 4) for series in clean]
    assert cross_paths(drifting) <= cross_paths(clean) + 2
    assert cross_paths(drifting, as_published=True) > 20


def test_only_those_who_drift_lose_a_trend():
    rng = np.random.default_rng(1)
    series = {f"p{k}": noise(rng, (150, 4)) for k in range(60)}
    by_chance = prepare(as_sample(series), Gimme(), {}).trends
    assert len(by_chance) <= 1
    series["p3"] = series["p3"] + 2.5 * TIME
    assert prepare(as_sample(series), Gimme(), {}).trends == by_chance | {"p3": 1}
    assert prepare(as_sample(series), Gimme(as_published=True), {}).trends == {}
    assert len(prepare(as_sample(series), Gimme(detrend="linear"), {}).trends) == 60


def test_an_input_keeps_its_effect():
    rng = np.random.default_rng(2)
    step = (TIME > 0).astype(float)
    series = [
        pd.DataFrame(noise(rng, (150, 2)) + 2 * step).assign(step=step, time=TIME)
        for _ in range(20)
    ]
    stepped = as_sample([table.drop(columns="time") for table in series])
    runs = np.mean(prepare(stepped, Gimme(exogenous="step"), {}).sample.runs, axis=(0, 1))
    assert runs[75:, :2].mean() - runs[:75, :2].mean() == pytest.approx(2, abs=0.2)
    assert prepare(as_sample(series), Gimme(exogenous=["step", "time"]), {}).trends == {}


def test_short_runs_keep_their_autoregression():
    rng = np.random.default_rng(3)
    days = [[noise(rng, (6, 3)) + level for _ in range(30)] for level in range(20)]
    assert autoregression(days) == pytest.approx(0.35, abs=0.04)


def test_short_runs_with_their_own_baselines_make_no_paths():
    rng = np.random.default_rng(4)
    scans = [[noise(rng, (25, 3)) + 3 * k * (-1) ** k for k in range(5)] for _ in range(10)]
    assert prepare(as_sample(scans), Gimme(), {}).joined == []
    assert cross_paths(scans) <= 3


@pytest.mark.parametrize("seed", range(20))
def test_an_item_that_hardly_varies_is_no_duplicate(seed):
    rng = np.random.default_rng(seed)
    answers = rng.integers(-3, 4, (80, 4)).astype(float)
    answers[:, 3] = 1 + 2 * (np.arange(80) == 40)
    answers[rng.random(80) < 0.2], answers[41, 0] = np.nan, np.nan
    names = list("abcd")
    problem = problem_of([answers], names, build_layout(names, Gimme()), partial=True)
    assert problem is None or problem.startswith(("d hardly varies", "d is const"))


@pytest.mark.parametrize("seed", range(10))
def test_persistent_networks_are_not_taken_for_a_drifting_sample(seed):
    sample = as_sample(simulate_sgimme(random_state=seed).series)
    assert (trend_degrees(sample, list(range(10))) > 0).mean() <= 0.1
