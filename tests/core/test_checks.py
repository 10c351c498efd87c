"""Faults in the series that would pass for a network."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from bids_sgimme import SGIMME, compare_networks, ergodicity_test, read_series
from bids_sgimme.cli.tools import main
from bids_sgimme.core.checks import check_series, repair_table
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.series import as_sample
from bids_sgimme.io.files import read_tsv
from bids_sgimme.simulate import simulate_sgimme
from tests.gimme.designs import band_pass

NAMES = ["a", "b", "c", "d"]
WALKS = ["in some regions", "under noise", "shared"]
ANALYSES = [
    lambda series: SGIMME().fit(series),
    lambda series: compare_networks(series, pd.DataFrame({"x": range(8)}, list(series)), test="x"),
    ergodicity_test,
]


def noise(rng, length, width=4, rho=0.4):
    shocks = rng.normal(size=(length + 30, width)) * np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], shocks, axis=0)[30:]


def ratings(seed=0, people=8):
    rng = np.random.default_rng(seed)
    tables = (np.clip(4 + 1.3 * noise(rng, 90), 1, 7).round() for _ in range(people))
    return {f"p{k}": pd.DataFrame(table, columns=NAMES) for k, table in enumerate(tables)}


def largest_correlation(sample):
    """The root mean square of people's correlations between variables."""
    own = [pd.DataFrame(runs[0]).corr().to_numpy()[np.triu_indices(4, 1)] for runs in sample.runs]
    return np.sqrt(np.mean(np.square(own)))


@pytest.mark.parametrize(
    ("total", "parts"),
    [
        (lambda t: t.a + t.b + t.c + t.d, "a, b, c, d"),
        (lambda t: t.a + t.c, "a, c"),
        (lambda t: t.a + t.b + 8 - t.c, "a, b, c"),
        (lambda t: ((t.a + t.b + t.c) / 3).round(1), "a, b, c"),
        (lambda t: ((t.a + t.b + t.c) / 3).round(), "a, b, c"),
    ],
)
def test_a_total_is_named(total, parts):
    series = {name: own.assign(mood=total)[["mood", *NAMES]] for name, own in ratings().items()}
    with pytest.raises(DataError, match=f"mood is a sum or a mean of {parts}, and"):
        check_series(as_sample(series))


def test_the_mean_of_a_whole_brain_is_named_and_filtered_regions_are_not():
    rng = np.random.default_rng(0)
    scans = [pd.DataFrame(noise(rng, 200, 1) + noise(rng, 200, 120)) for _ in range(10)]
    with pytest.raises(DataError, match="whole is a sum or a mean of 0, 1, 2"):
        check_series(as_sample([scan.assign(whole=scan.mean(axis=1)).round(4) for scan in scans]))
    for width in (10, 25, 40, 60, 85):
        check_series(as_sample([band_pass(noise(rng, 300, width), 0.4)]))


def test_items_that_merely_go_together_are_no_total():
    rng = np.random.default_rng(0)
    for floor in (0, 2):  # at the floor, rare symptoms nearly always equal each other's mean
        latent = [noise(rng, 200, 1) + 0.4 * noise(rng, 200) - floor for _ in range(20)]
        check_series(as_sample([np.clip(2 + 1.5 * own, 1, 7).round() for own in latent]))


@pytest.mark.parametrize("analyse", ANALYSES)
def test_the_library_refuses_totals_codes_and_clocks(analyse):
    for extra, cause in (
        (lambda t: t.a + t.b, "e is a sum"),
        (
            lambda t: t.a.sample(frac=1, random_state=0).mask(t.index == 7, -999).to_numpy(),
            "time point 8, e: -999",
        ),
        (lambda t: t.index % 6, "e looks like the number of a day or a prompt"),
    ):
        with pytest.raises(DataError, match=cause):
            analyse({name: own.assign(e=extra) for name, own in ratings().items()})


def test_an_index_of_uneven_times_is_refused():
    times = pd.Timestamp(0) + pd.to_timedelta(np.arange(90) // 6 * 24 + np.arange(90) % 6, "h")
    with pytest.raises(DataError, match="read_series"):
        as_sample({name: own.set_axis(times) for name, own in ratings().items()})


def test_rows_of_one_code_become_gaps_on_the_record():
    series = ratings()
    series["p2"].loc[[3, 40, 41]] = -1
    series["p3"].loc[[5, 6, 7]] = 1  # the scale's floor is an answer
    sample = check_series(as_sample(series))
    assert repair_table(sample).to_numpy().tolist() == [
        ["p2", 1, k, "filled row"] for k in (4, 41, 42)
    ]
    assert np.isnan(sample.runs[2][0][3]).all() and series["p2"].loc[3, "a"] == -1


@pytest.mark.parametrize(("level", "scale"), [(1, 1), (5, 1), (0, 3), (100, 20)])
@pytest.mark.parametrize("equal", [True, False])
def test_joined_runs_are_found_and_mended(level, scale, equal):
    rng, series, joins = np.random.default_rng(0), [], set()
    for k in range(10):
        length = 100 if equal else 90 + 3 * k
        runs = [noise(rng, length, 8) * own + rng.normal(0, level, 8) for own in (1, scale, 1)]
        series.append(np.vstack(runs))
        joins |= {(f"sub-{k + 1:02}", row) for row in (length + 1, 2 * length + 1)}
    sample = check_series(as_sample(series), spikes=False)
    found = {(r.participant_id, r.time_point + off) for r in sample.repairs for off in range(-4, 5)}
    # Alone, a series shows a jump of 1 SD about three times in four.
    assert len(joins & found) >= (20 if equal or level > 1 else 15)
    assert len(sample.repairs) <= (20 if equal else 22)
    assert largest_correlation(sample) < 0.11


def test_a_join_behind_censored_volumes_is_found():
    rng = np.random.default_rng(0)
    series = np.array([[noise(rng, 100) + rng.normal(0, 2, 4) for _ in range(3)] for _ in range(8)])
    series[:, :, :4] = np.nan
    repairs = check_series(as_sample(series.reshape(8, 300, 4))).repairs
    assert [r.time_point for r in repairs] == [105, 205] * 8


@pytest.mark.parametrize("rho", [0, 0.5, 0.9])
def test_drifts_spikes_and_the_effects_of_inputs_are_no_joins(rho):
    rng, time = np.random.default_rng(1), np.linspace(0, 1, 200)[:, None]
    for extra in (0 * time, 3 * time, 3 * np.exp(-5 * time), 9.0 * (np.arange(200) == 77)[:, None]):
        series = [noise(rng, 200, rho=rho) + extra * rng.choice([-1, 1], 4) for _ in range(10)]
        assert not check_series(as_sample(series)).repairs
    task = (time > 0.5).astype(float)
    series = [np.hstack([noise(rng, 200, rho=rho) + 3 * task, task]) for _ in range(10)]
    assert not check_series(as_sample(series), inputs=["V5"]).repairs


def with_walks(rng, shape, walks):
    walk, rest = rng.normal(size=shape).cumsum(axis=0), noise(rng, *shape)
    if walks == "shared":
        walk = walk[:, :1] * rng.normal(size=shape[1])
    return (100 * (np.arange(shape[1]) % 2) if walks == "in some regions" else 0.3) * walk + rest


@pytest.mark.parametrize("shape", [(200, 4), (800, 30)])
@pytest.mark.parametrize("walks", WALKS)
def test_random_walks_have_no_joins(walks, shape):
    rng = np.random.default_rng(0)
    series = [with_walks(rng, shape, walks) for _ in range(10)]
    assert not check_series(as_sample(series), spikes=False).repairs


def test_very_smooth_series_have_no_joins():
    rng = np.random.default_rng(0)
    series = [band_pass(noise(rng, 300, 1) + 0.5 * noise(rng, 300, 8), 0.8) for _ in range(30)]
    assert not check_series(as_sample(series)).repairs


def test_a_filter_s_settling_at_the_ends_is_no_join():
    for seed in range(30):
        sample = simulate_sgimme(n_people=25, n_timepoints=300, random_state=seed)
        series = [band_pass(own.to_numpy(), 2.0) for own in sample.series.values()]
        assert not check_series(as_sample(series), spikes=False).repairs


def test_real_scans_have_no_joins_until_they_are_joined(shared):
    paths = sorted((shared / "data/qtab_movie/series").glob("*.npy"))
    scans = [np.load(path)[:, :12].astype(float) for path in paths]
    assert not check_series(as_sample(scans), spikes=False).repairs
    rng = np.random.default_rng(0)
    joined = [
        np.vstack([a, b + rng.normal(size=12) * b.std()])
        for a, b in zip(scans[:20], scans[20:40], strict=True)
    ]
    assert {r.time_point for r in check_series(as_sample(joined), spikes=False).repairs} == {381}


def daily(own, size=1.5, seed=0):
    """A diary whose unconnected items follow the time of day, alike in everyone or not."""
    rng, beep = np.random.default_rng(seed), np.arange(120) % 6
    course = np.array([-1, -0.3, 1, 0.2, 0.5, -0.4])[beep, None] * size
    tables = []
    for k in range(12):
        values = 50 + 8 * (noise(rng, 120) + course * (rng.choice([-1, 1], 4) if own else 1))
        table = pd.DataFrame(values.round(), columns=NAMES)
        tables.append(table.assign(id=k, day=np.arange(120) // 6, beep=beep))
    return pd.concat(tables)


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize("clock", ["beep", "hour", None])
def test_the_course_over_the_day_is_removed(own, clock):
    table = daily(own)
    if clock == "hour":
        table["hour"] = 9 + 2 * table.pop("beep") + np.random.default_rng(0).random(len(table)) / 4
    series = read_series(table if clock else table.drop(columns=["day", "beep"]))
    sample = check_series(series)
    assert {r.fault for r in sample.repairs} == {f"{'own' if own else 'shared'} daily course"}
    assert largest_correlation(series) > 0.4 and largest_correlation(sample) < 0.14
    assert_allclose(np.nanmean(sample.runs[0][0], axis=0), np.nanmean(series.runs[0][0], axis=0))


def test_a_diary_without_a_course_stays_as_it_is():
    found = [check_series(read_series(daily(False, 0, seed))).repairs for seed in range(10)]
    assert not any(found)
    assert not check_series(read_series(daily(False)), daily=False).repairs


def test_an_item_that_never_varies_gets_no_course():
    table = daily(False)
    table.loc[table["id"] == 0, "a"] = 3
    assert np.nanstd(check_series(read_series(table)).runs[0][0][:, 0]) == 0


@pytest.mark.parametrize("fault", ["join", "shared daily course"])
def test_the_command_records_what_it_mends_and_finds_no_path(tmp_path, fault):
    table, rng = daily(False), np.random.default_rng(2)
    if fault == "join":
        runs = [noise(rng, 100) + rng.normal(0, 4, 4) for _ in range(24)]
        table = pd.DataFrame(np.vstack(runs), columns=NAMES).assign(id=np.arange(2400) // 300)
    table.to_csv(tmp_path / "in.csv", index=False)
    assert main(["fit", str(tmp_path / "in.csv"), str(tmp_path / "out"), "--resamples", "0"]) == 0
    group = tmp_path / "out/group"
    assert set(read_tsv(group / "desc-sgimme_repairs.tsv")["fault"]) == {fault}
    paths = read_tsv(group / "desc-sgimme_paths.tsv")
    assert (paths["source"] == paths["target"])[paths["level"] == "group"].all()
