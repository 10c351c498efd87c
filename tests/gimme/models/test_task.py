"""Responses to events, and the paths that a task drives or changes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import gamma

from bids_sgimme import SGIMME
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.tables.events import check_kinds, read_events
from bids_sgimme.tasks.responses import canonical_shape, sampled


def response(seconds, peak):
    shape = gamma.pdf(seconds, peak + 1) - gamma.pdf(seconds, peak + 9) / 4
    return shape / shape.max()


def with_task(series, tr, peaks, size=1.5):
    rng, seconds = np.random.default_rng(5), np.arange(0, 16 + tr / 2, tr)
    for table, peak in zip(series.values(), peaks, strict=True):
        table["task"] = (rng.random(len(table)) < 0.06 * tr).astype(float)
        table["C"] += size * np.convolve(table["task"], response(seconds, peak))[: len(table)]
    return series


@pytest.mark.parametrize("tr", [0.8, 2.0])
def test_each_persons_response_is_recovered_despite_censoring(draw, crossing, tr):
    peaks = np.linspace(3, 8, 8)
    series = with_task(draw({}, length=int(600 / tr)), tr, peaks)
    for table in series.values():
        table.loc[::17, list("ABCD")] = np.nan
    model = SGIMME(convolve="task", tr=tr).fit(series)
    assert ("task", "C", 0) in crossing(model, "group")
    assert set(model.responses_["region"]) == {"C"}
    assert "fiml" not in model.participants_
    ours, usual = [], []
    for (_, own), peak in zip(model.responses_.groupby("participant_id"), peaks, strict=True):
        truth = response(own["seconds"], peak)
        ours.append(np.corrcoef(own["response"], truth)[0, 1])
        usual.append(np.corrcoef(canonical_shape(own["seconds"]), truth)[0, 1])
    assert min(ours) > 0.9
    assert np.mean(ours) > 0.95 > np.mean(usual)


def test_a_response_is_not_fitted_to_noise(draw, crossing):
    model = SGIMME(convolve="task", tr=2, stop="significance")
    model.fit(with_task(draw({}, count=60), 2, [5] * 60, size=0))
    assert len(model.paths_.query("source == 'task'")) <= 2
    assert model.responses_["region"].isna().mean() > 0.95


def test_the_task_example_gives_its_paths_and_a_haemodynamic_response(people, crossing):
    settings = {"exogenous": "V5", "convolve": "V5", "products": "V4*V5", "tr": 2}
    model = SGIMME(**settings).fit(people("HRFsim"))
    shared = {("V1", "V2", 0), ("V2", "V3", 0), ("V5", "V2", 0), ("V4_by_V5", "V3", 0)}
    assert shared <= crossing(model, "group")
    median = model.responses_.groupby("seconds")["response"].median()
    assert np.corrcoef(median, canonical_shape(median.index.to_numpy()))[0, 1] > 0.9


def test_a_convolved_input_runs_as_plain_exogenous(shared, crossing):
    files = sorted((shared / "data/rhyme_task").glob("sub*.txt"))
    series = {path.name[:6]: pd.read_csv(path, sep=r"\s+") for path in files}
    paths = crossing(SGIMME(exogenous="I").fit(series))
    assert any(source == "I" for source, *_ in paths)
    assert all(target != "I" for _, target, _ in paths)
    with pytest.raises(DataError, match="already convolved"):
        SGIMME(convolve="I", tr=2).fit(series)


def test_convolution_needs_a_repetition_time_and_events(draw):
    series = with_task(draw({}, count=3), 2, [5] * 3)
    with pytest.raises(UsageError, match="Give tr"):
        SGIMME(convolve="task").fit(series)
    series["s01"]["task"] = 0.0
    with pytest.warns(UserWarning, match="s01: there are no events task"):
        model = SGIMME(convolve="task", tr=2).fit(series)
    assert list(model.participants_["status"] == "excluded") == [False, True, False]


@given(st.floats(5, 50), st.floats(0.01, 30), st.floats(0.5, 3))
def test_sampling_keeps_an_events_length_and_centre(onset, duration, tr):
    times = np.arange(0, 100, tr)
    column = sampled(pd.DataFrame({"onset": [onset], "duration": [duration]}), times, tr)
    assert column.sum() * tr == pytest.approx(duration)
    assert column @ times / column.sum() == pytest.approx(onset + duration / 2)
    assert 0 <= column.min() <= column.max() <= 1 + 1e-12


def test_events_are_read_as_people_save_them(tmp_path):
    path = tmp_path / "events.tsv"
    path.write_text("Onset;Duration;Trial Type\r\n1,5;0;go\r\n\r\n4;n/a;1\r\n")
    events = read_events(path)
    assert events[["onset", "trial_type"]].values.tolist() == [[1.5, "go"], [4.0, "1"]]
    with pytest.raises(DataError, match="has events 'go', and 'Go' is to be convolved"):
        check_kinds(path, set(events["trial_type"]), ["Go"])
    path.write_text("onset\tduration\n1\t2\n3 s\t2\n")
    with pytest.raises(DataError, match="line 3: '3 s' is no onset"):
        read_events(path)
