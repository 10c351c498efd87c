"""What each column of a long table is taken for, and where its rows are put in time."""

import tracemalloc
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.settings import Settings

DAYS = pd.date_range("2021-01-01", periods=60)
COUNT = np.arange(60)


@pytest.fixture
def stacked(series):
    """Three people's signals, with these further columns for each."""
    return lambda **own: pd.concat(series(k).assign(id=f"p{k}", **own) for k in range(3))


def roles(tables):
    return {entry.name: entry.role for entry in tables.reading if entry.item == "column"}


def pairs(tables, person="p0"):
    """The first variable's values between which a lag is taken."""
    runs = [run.series.to_numpy()[:, 0] for run in tables.runs if run.participant_id == person]
    return {(a, b) for run in runs for a, b in pairwise(run) if a + b == a + b}


@pytest.mark.parametrize(
    ("name", "times"),
    [
        *(("date", DAYS.strftime(form)) for form in ("%Y-%m-%d", "%m/%d/%Y", "%d.%m.%y", "%Y%m%d")),
        ("Datum", DAYS.strftime("%d %b %Y")),
        ("date", 44197 + COUNT),
        ("sent", (DAYS + pd.to_timedelta(COUNT % 7 * 25 + 1100, "min")).strftime("%F %T CET")),
        ("month", pd.date_range("2015-01", periods=60, freq="MS").strftime("%Y%m")),
        ("timestamp", 1_600_000_000 + 2 * COUNT),
        ("time_sec", 0.72 * COUNT),
        ("day", COUNT),
        ("occasion", [f"t{k}" for k in COUNT]),
    ],
)
def test_times_order_the_rows_and_make_the_gaps(stacked, read_long, series, name, times):
    tables = read_long(stacked(**{name: times}).drop(index=[7, 30, 31])[::-1])
    expected = series(0)
    expected.loc[[7, 30, 31]] = np.nan
    assert_array_equal(tables.runs[0].series, expected)
    assert roles(tables)[name] in ("day", "time")


@pytest.mark.parametrize(
    "clock",
    [
        {"dayno": COUNT // 6 + 1, "beep": COUNT % 6 + 1},
        {"day": COUNT // 6, "prompt": COUNT},
        {"day": COUNT // 6, "obsno": COUNT + 1},
        {"weekday": COUNT // 6 % 7, "hour": 9 + 2 * (COUNT % 6), "minute": COUNT % 5},
        {"day": DAYS[COUNT // 6].day_name(), "beep": COUNT % 6},
        {"week": COUNT // 42, "day": COUNT // 6 % 7, "beep": 3 * (COUNT % 6)},
        {"hour": 9 + 2 * (COUNT % 6)},
        {"beep": COUNT % 6 + 1},
        {"date": DAYS[COUNT // 6], "time": [f"{9 + 2 * k}:{k:02}" for k in COUNT % 6]},
        {"day": [f"Day {k}" for k in COUNT // 6], "time": 540 + 120 * (COUNT % 6) + COUNT % 5},
        {
            "sent": DAYS[COUNT // 6]
            + pd.to_timedelta(540 + 120 * (COUNT % 6) + COUNT % 5 * 7, "min")
        },
    ],
    ids=lambda clock: "+".join(clock),
)
def test_no_lag_crosses_a_night_or_a_missed_prompt(stacked, read_long, series, clock):
    missed, own = [8, 23, 24], series(0)["A"]
    tables = read_long(stacked(**clock).drop(index=missed))
    expected = {(own[k - 1], own[k]) for k in COUNT if k % 6 and not {k, k - 1} & set(missed)}
    assert pairs(tables) == expected
    assert tables.runs[0].series.columns.tolist() == ["A", "B", "C"]


@settings(max_examples=15, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sets(st.integers(6, 53), max_size=20), st.integers(0, 99), st.booleans())
def test_a_diary_reads_alike_in_any_order_with_or_without_empty_rows(
    stacked, read_long, missed, seed, blank
):
    diary = stacked(day=COUNT // 6, beep=COUNT % 6)
    diary.loc[sorted(missed), ["A", "B", "C"]] = np.nan
    expected = read_long(diary).runs
    found = read_long((diary if blank else diary.dropna()).sample(frac=1, random_state=seed)).runs
    for ours, theirs in zip(found, expected, strict=True):
        assert_array_equal(ours.series, theirs.series)
        assert (ours.n_planned, ours.n_uncensored) == (60, 60 - len(missed))


def test_a_night_is_as_long_as_the_lags(stacked, read_long):
    run = read_long(stacked(day=COUNT // 6, beep=COUNT % 6), lags=2).runs[0]
    assert run.series["A"].isna().tolist()[:9] == [False] * 6 + [True, True, False]


def test_a_prompt_answered_twice_keeps_its_first_answer(stacked, read_long, series):
    diary = stacked(day=COUNT // 6, beep=COUNT % 6)
    tables = read_long(pd.concat([diary, diary[:1].assign(A=0.5)]))
    assert tables.runs[0].series["A"][0] == series(0)["A"][0]
    assert any("1 second answers" in entry.reason for entry in tables.reading)
    with pytest.raises(DataError, match="by day and beep, the row has the same time"):
        read_long(pd.concat([diary, diary[:60]]))


def test_a_long_pause_begins_a_run(stacked, read_long):
    tables = read_long(stacked(timestamp=1_600_000_000 + 2 * COUNT + 1_209_600 * (COUNT >= 30)))
    assert [len(run.series) for run in tables.runs] == [30] * 6


@pytest.mark.parametrize(
    "own",
    [{"visit": COUNT // 30 + 1}, {"wave": COUNT // 30 + 1, "day": COUNT % 30}],
    ids=["visit", "daily"],
)
def test_sessions_belong_to_one_person(stacked, read_long, series, own):
    tables = read_long(stacked(SES=2, **own))
    sessions = tables.study(tables.ids, Settings()).conditions("session")
    assert {key: list(people) for key, people in sessions.items()} == {
        "1": tables.ids,
        "2": tables.ids,
    }
    assert_array_equal(sessions["2"]["p1"][0], series(1)[30:])
    assert roles(tables)["SES"] == "phenotype"


@pytest.mark.parametrize("name", ["SUB", "SES", "time_alone", "hours", "afraid"])
def test_a_rating_keeps_its_role_whatever_its_name(stacked, read_long, name):
    table = stacked()
    table[name] = np.random.default_rng(0).integers(1, 6, len(table))
    assert roles(read_long(table))[name] == "variable"


@pytest.mark.parametrize("name", ["day", "run", "volume", "T", "visit"])
def test_a_rating_with_the_name_of_a_role_is_a_question(stacked, read_long, name):
    table = stacked()
    table[name] = np.random.default_rng(0).integers(1, 6, len(table))
    with pytest.raises((UsageError, DataError), match=f"{name}.*--regions"):
        read_long(table)
    assert roles(read_long(table, regions=("A", name)))[name] == "variable"


@pytest.mark.parametrize("name", ["trend", "time"])
def test_a_counter_that_the_user_names_is_modelled(stacked, read_long, name):
    table = stacked(**{name: COUNT})
    run = read_long(table, exogenous=(name,), regions=("A", "B")).runs[0]
    assert run.series.columns.tolist() == ["A", "B", name]


def test_columns_that_are_not_chosen_may_hold_anything(stacked, read_long):
    table = stacked(
        mood=["ok", "so-so"] * 30, steps=["7", "2", "many"] * 20, weight=[1, 2, -999] * 20
    )
    assert read_long(table, regions=("A", "B")).runs[0].series.shape == (60, 2)
    with pytest.raises(DataError, match="line 4, column steps: 'many' is not a number"):
        read_long(table)


@pytest.mark.parametrize(
    ("own", "question"),
    [
        ({"left": COUNT[::-1]}, "--time-column 'left'"),
        ({"stage": COUNT // 20}, "--session-column 'stage'"),
        ({"trend": COUNT}, "--time-column 'trend'"),
        ({"Tag": COUNT // 6}, "--day-column 'Tag'"),
        ({"day": COUNT // 6, "Signal": COUNT % 6}, "--prompt-column 'Signal'"),
        ({"day": COUNT // 6, "session": COUNT % 6}, "--prompt-column 'session'"),
        ({"at": DAYS}, "--time-column 'at'"),
        ({"day": (COUNT // 2 + 20) % 31 + 1, "beep": COUNT % 2}, "day of the month"),
        ({"day": COUNT[::-1] // 6}, "not in order of time"),
        ({"date": [f"{k % 12 + 1}/{k // 12 + 1}/2021" for k in COUNT]}, "day or with the month"),
        (
            {"date": [*DAYS[:59].astype(str), "soon"]},
            "line 61: by date, the row has data, but no time",
        ),
    ],
)
def test_two_plausible_readings_are_a_question(stacked, read_long, own, question):
    with pytest.raises((UsageError, DataError), match=question):
        read_long(stacked(**own))


@pytest.mark.parametrize("ids", [("p1", "P1"), ("007", "7"), ("sub-8", "8"), ("p1", "Total")])
def test_ids_that_may_be_one_person_are_a_question(stacked, read_long, ids):
    with pytest.raises(DataError, match=f"{ids[1]} (may be one person|looks like a summary)"):
        read_long(stacked().replace({"id": dict(zip(("p0", "p1"), ids, strict=True))}))


def test_short_rows_are_missed_prompts(tmp_path, read):
    answers = np.random.default_rng(0).integers(0, 100, (80, 2))
    rows = [f"{k // 40};main;{a};{b}" for k, (a, b) in enumerate(answers)]
    rows[5] = "0;main"
    (tmp_path / "export.csv").write_text("id;form;calm;tense\n" + "\n".join(rows))
    missing = read(tmp_path / "export.csv").runs[0].series.isna().all(axis=1)
    assert np.flatnonzero(missing).tolist() == [5]


@pytest.mark.parametrize("code", [9999, -999, -99, 888, 5000])
def test_a_code_is_refused_with_its_cell_until_it_is_declared(stacked, read_long, code):
    table = stacked()
    table.loc[10, "B"] = code
    with pytest.raises(DataError, match=f"line 12, column B: {code} .*--missing-values {code}"):
        read_long(table)
    assert np.isnan(read_long(table, missing_values=(str(code),)).runs[0].series["B"][10])
    assert read_long(table, missing_values=("none",)).runs[0].series["B"][10] == code


def test_a_code_among_its_neighbours_is_an_answer(stacked, read_long):
    table = stacked(B=np.random.default_rng(0).integers(0, 90, 60))
    table.loc[10, "B"] = 99
    assert read_long(table).runs[0].series["B"][10] == 99


def test_rows_of_zeros_are_gaps_in_signals_and_answers_in_ratings(stacked, read_long):
    table = stacked()
    table.loc[[4, 9], ["A", "B", "C"]] = 0
    assert np.flatnonzero(read_long(table).runs[0].series["A"].isna()).tolist() == [4, 9]
    table[["A", "B", "C"]] = table[["A", "B", "C"]].abs().round()
    assert read_long(table).runs[0].series.notna().all(axis=None)


def test_a_long_table_takes_little_memory(tmp_path, read, read_long, stacked, series):
    read_long(stacked())  # for its imports
    path = tmp_path / "long.csv"
    names = [f"R{k}" for k in range(10)]
    pd.concat(series(k, 500, names).assign(id=k) for k in range(40)).to_csv(path, index=False)
    tracemalloc.start()
    read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * path.stat().st_size


def test_too_many_people_are_refused(tmp_path, read):
    rows = "".join(f"{k},0.1,0.2\n" for k in range(80_000))
    (tmp_path / "long.csv").write_text(f"id,A,B\n{rows}")
    with pytest.raises(DataError, match="limit is 50,000 people"):
        read(tmp_path / "long.csv")
