"""Diaries as survey programs and people save them: each gives the clean table's series."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from bids_sgimme import SGIMME, compare_networks, read_series
from bids_sgimme.cli.tools import main
from bids_sgimme.core.errors import DataError, UsageError

ITEMS = ["calm", "tense", "tired"]


def diary(people=6, days=20, hours=(9, 12, 15, 18), answered=1.0, seed=0):
    """Ratings of 1 to 7, with every way of telling their time."""
    rng = np.random.default_rng(seed)
    levels = [[f"p{k}" for k in range(people)], range(1, days + 1), range(1, len(hours) + 1)]
    table = pd.MultiIndex.from_product(levels, names=["id", "day", "beep"]).to_frame(index=False)
    minutes = 60 * np.array(hours)[table["beep"] - 1] + rng.integers(0, 15, len(table))
    start = pd.Timestamp("2023-12-19") + pd.to_timedelta(table["day"], "D")
    table["sent"] = start + pd.to_timedelta(minutes, "min")
    table[ITEMS] = rng.integers(1, 8, (len(table), 3)).astype(float)
    table = table[rng.random(len(table)) < answered]
    return table.assign(obsno=table.groupby("id").cumcount() + 1)


def pairs(series):
    """Every pair of rows between which a lag is taken."""
    rows = [np.hstack([run[:-1], run[1:]]) for own in series.runs for run in own]
    return [row for row in np.vstack(rows).tolist() if not np.isnan(row).any()]


def clean(table):
    return read_series(table[["id", "day", "beep", *ITEMS]])


def parts(table):
    sent = table["sent"].dt
    return table.assign(
        year=sent.year,
        month=sent.month,
        day=sent.day,
        hour=sent.hour,
        minute=sent.minute,
        date=sent.date,
        time=sent.strftime("%I:%M %p"),
        weekday=sent.day_name(),
        timestamp=(table["sent"] - pd.Timestamp(0)).dt.total_seconds() - 9 * 3600,
        StartDate=sent.strftime("%Y-%m-%dT%H:%M:%S-08:00"),
        prompt=table.groupby(["id", "day"]).cumcount() + 1,
    )


@pytest.mark.parametrize(
    "columns",
    [
        "sent",
        "obsno sent",
        "timestamp",
        "StartDate",
        "date time",
        "date hour",
        "date beep",
        "obsno date time",
        "year month day beep",
        "year month day hour minute",
        "date prompt sent",
        "sent beep",
    ],
)
def test_all_that_the_table_says_of_time_limits_the_lags(columns):
    table = diary(answered=0.8)
    found = read_series(
        parts(table)[["id", *columns.split(), *ITEMS]].sample(frac=1, random_state=0)
    )
    assert found.variables == ITEMS
    assert pairs(found) == pairs(clean(table))


@pytest.mark.parametrize("hours", [(8, 15, 22), (8, 22), (9, 21), (16, 19, 22, 25)])
def test_a_night_need_not_be_the_longest_pause_nor_begin_at_midnight(hours):
    table = diary(hours=hours)
    assert pairs(read_series(table[["id", "sent", *ITEMS]])) == pairs(clean(table))


def test_times_that_are_answers_do_not_order_the_rows():
    table, rng = diary(answered=0.8), np.random.default_rng(0)
    answers = {
        "event_date": pd.to_datetime(rng.integers(0, 50, len(table)), unit="D"),
        "completion_time": [f"00:0{k}:30" for k in rng.integers(0, 9, len(table))],
        "daypart": np.array(["Morning", "Noon", "Afternoon", "Evening"])[table["beep"] - 1],
    }
    assert pairs(read_series(table[["id", "day", *ITEMS]].assign(**answers))) == pairs(clean(table))


@pytest.mark.parametrize("source", ["hour", "timestamp", "sent"])
@pytest.mark.parametrize("options", [{}, {"regions": ITEMS}])
def test_a_time_under_an_unknown_name_is_a_question_beside_a_counter(source, options):
    table = parts(diary(answered=0.8))[["id", "obsno", source, *ITEMS]]
    with pytest.raises(UsageError, match="-column 'wann'"):
        read_series(table.rename(columns={source: "wann"}), **options)


def test_dates_that_are_not_needed_may_be_ambiguous():
    table = diary(days=9)[["id", "day", "beep", *ITEMS]]
    found = table.assign(start_date="03/04/2021", date="0" + table["day"].astype(str) + "/04/2021")
    assert pairs(read_series(found)) == pairs(clean(table))
    with pytest.raises(DataError, match="day or with the month"):
        read_series(found.drop(columns="day"))


def test_a_named_counter_does_not_hide_the_nights():
    table = diary()
    found = read_series(table[["id", "obsno", "sent", *ITEMS]], time_column="obsno")
    assert pairs(found) == pairs(clean(table))


def test_one_who_answers_little_gets_no_lag_across_a_missed_prompt(tmp_path):
    table = diary()
    table = table[(table["id"] != "p0") | (table["beep"] % 2 == 1)]
    for name, own in table.groupby("id"):
        own[["sent", *ITEMS]].to_csv(tmp_path / f"{name}.csv", index=False)
    assert pairs(read_series(tmp_path)) == pairs(read_series(table[["id", "sent", *ITEMS]]))
    assert pairs(read_series(tmp_path)) == pairs(clean(table[table["id"] != "p0"]))


@pytest.mark.parametrize("columns", ["year month day", "date", "sent", "date time"])
def test_one_entry_a_day(columns):
    table = diary(days=60, hours=(21,), answered=0.8)
    found = read_series(parts(table)[["id", *columns.split(), *ITEMS]])
    assert pairs(found) == pairs(read_series(table[["id", "day", *ITEMS]]))
    assert found.compliance["compliance"].mean() == pytest.approx(0.8, abs=0.06)


def test_compliance_is_unknown_without_the_schedule():
    table = diary(answered=0.66)
    assert clean(table).compliance["compliance"].mean() == pytest.approx(0.66, abs=0.05)
    for columns in (["sent"], ["day"], ["obsno"], []):
        assert read_series(table[["id", *columns, *ITEMS]]).compliance["compliance"].isna().all()


def test_the_report_does_not_make_up_compliance(tmp_path):
    diary(days=30, answered=0.7)[["id", "sent", *ITEMS]].to_csv(tmp_path / "in.csv", index=False)
    assert main(["fit", str(tmp_path / "in.csv"), str(tmp_path / "out"), "--resamples", "0"]) == 0
    report = (tmp_path / "out/report.html").read_text()
    assert "Compliance is unknown" in report and "% of the prompts" not in report


def test_a_blank_prompt_is_placed_by_the_other_columns():
    table = diary()
    found = table.assign(beep=table["beep"].mask(table.index % 37 == 3))
    for others in (["obsno"], ["sent"]):
        assert pairs(read_series(found[["id", "day", "beep", *others, *ITEMS]])) == pairs(
            clean(table)
        )


def test_only_chosen_columns_make_a_row_an_answer():
    table, missed = diary(), np.arange(480) % 7 == 3
    table.loc[missed, ITEMS] = np.nan
    export = table.assign(start=table["sent"].mask(missed), battery=np.arange(480) ** 2 % 97)
    found = read_series(export[["id", "start", "battery", *ITEMS]], regions=ITEMS)
    assert pairs(found) == pairs(clean(table))
    assert found.compliance["compliance"].mean() == pytest.approx(6 / 7, abs=0.02)


@pytest.mark.parametrize("seconds", [0, 20])
def test_an_answer_that_was_sent_twice_counts_once(seconds):
    table = diary()
    again = table[5:6].assign(calm=1.0, sent=table["sent"][5] + pd.Timedelta(seconds, "s"))
    found = read_series(pd.concat([table, again])[["id", "sent", *ITEMS]])
    assert pairs(found) == pairs(clean(table))
    assert "1 second answers" in repr(found)


@pytest.mark.parametrize("code", [-1, 0, 9, -999])
def test_rows_of_one_code_are_missed_prompts(code):
    table, missed = diary(), np.arange(480) % 9 == 3
    coded = table.copy()
    coded.loc[missed, ITEMS] = code
    assert pairs(clean(coded)) == pairs(clean(table[~missed]))


def test_minus_one_for_a_single_item_is_a_question():
    table = diary()
    table.loc[[5, 50], "tense"] = -1
    with pytest.raises(DataError, match=r"line 7, column tense.*--missing-values -1"):
        clean(table)


@pytest.mark.parametrize("labels", [1, 2])
def test_rows_of_labels_under_the_header_are_passed_over(tmp_path, labels):
    table = diary()
    export = table[["id", "sent", *ITEMS]].assign(
        Progress=100, ResponseId=[f"R_{k}" for k in range(480)]
    )
    above = [[f"Please rate,\nright now: {name}" for name in export]]
    above += [[f'{{"ImportId":"{name}"}}' for name in export]]
    pd.concat([pd.DataFrame(above[:labels], columns=export.columns), export]).to_csv(
        tmp_path / "in.csv", index=False
    )
    found = read_series(tmp_path / "in.csv")
    assert found.variables == ITEMS and pairs(found) == pairs(clean(table))
    assert f"labels under the header are passed over: {labels}" in repr(found)


def test_labelled_ratings_of_spss_stay_numbers(tmp_path):
    table = diary()[["id", "day", "beep", *ITEMS]].assign(arm=np.arange(480) // 240 + 1)
    labels = {item: {k: f"level {k}" for k in range(1, 8)} for item in ITEMS}
    labels["arm"] = {1: "waiting", 2: "treated"}
    measure = dict.fromkeys(labels, "nominal")
    pyreadstat.write_sav(
        table, tmp_path / "in.sav", variable_value_labels=labels, variable_measure=measure
    )
    found = read_series(tmp_path / "in.sav", test="arm")
    assert pairs(found) == pairs(clean(table))
    assert found.phenotypes["arm"].tolist() == ["waiting"] * 3 + ["treated"] * 3


def test_a_birthday_leaves_age_a_phenotype():
    table = diary()[["id", "day", "beep", *ITEMS]]
    years = 20 + np.arange(480) // 80 + (np.arange(480) // 40 == 1)
    found = read_series(table.assign(age=years))
    assert found.variables == ITEMS and found.phenotypes["age"].tolist() == list(range(20, 26))
    with pytest.raises(UsageError, match="--ignore-columns 'Alter'"):
        read_series(table.assign(Alter=years))


def test_one_group_in_two_spellings_is_one_phenotype():
    table = diary()[["id", "day", "beep", *ITEMS]].assign(group=["control"] * 240 + ["case"] * 240)
    table.loc[[0, 300], "group"] = ["Control", " case"]
    assert (
        read_series(table, test="group").phenotypes["group"].tolist()
        == ["control"] * 3 + ["case"] * 3
    )
    table.loc[7, "group"] = "contrl"
    with pytest.raises(DataError, match="group changes"):
        read_series(table, test="group")


@pytest.mark.parametrize(("name", "options"), [("phase", {}), ("stage", {"test": "stage"})])
def test_a_phase_is_a_condition_with_its_own_phenotypes(name, options):
    table = diary()[["id", "day", "beep", *ITEMS]]
    after = table["day"] > 10
    columns = {name: np.where(after, "after", "before"), "hamd": table.index // 80 + 9 * after}
    found = read_series(table.assign(**columns), **options)
    assert found.variables == ITEMS and sorted(found.sessions) == ["after", "before"]
    assert pairs(found.sessions["after"]) == pairs(clean(table[after]))
    assert found.visits["hamd"]["p2"].to_dict() == {"before": 2, "after": 11}


def test_an_unchosen_column_is_a_question_only_if_it_may_show_the_nights():
    table = diary().rename(columns={"day": "Tag"})
    with pytest.raises(UsageError, match="--day-column 'Tag'"):
        read_series(table[["id", "Tag", *ITEMS]], regions=ITEMS)
    assert read_series(table[["id", "Tag", "sent", *ITEMS]], regions=ITEMS).variables == ITEMS


def test_a_file_and_a_data_frame_give_the_same_series_to_every_analysis(tmp_path):
    table = diary(people=12, answered=0.9)[["id", "day", "beep", *ITEMS]]
    table["arm"] = np.where(table["id"] < "p4", "a", "b")
    table.to_csv(tmp_path / "in.csv", index=False)
    saved, held = read_series(tmp_path / "in.csv"), read_series(table.set_index(["id", "day"]))
    assert_array_equal(saved.runs[3][0], held.to_dict()[saved.ids[3]][0])
    assert set(SGIMME().fit(held).paths_["participant_id"]) == set(table["id"])
    assert compare_networks(held, held.phenotypes, test="arm") is not None
    with pytest.raises(UsageError, match="lags=2"):
        SGIMME(lags=2).fit(held)
    with pytest.raises(DataError, match="read_series"):
        SGIMME().fit(table)


def test_nobody_is_left_out_for_a_short_diary_or_a_constant_item():
    table = diary()
    table.loc[table["id"] == "p1", "calm"] = 1
    assert len(clean(table[(table["id"] != "p0") | (table["obsno"] == 1)]).ids) == 6


@pytest.mark.parametrize(
    ("name", "people", "items", "n_pairs"),
    [("fried2021", 79, 18, 2776), ("rowland2020", 125, 8, 14257)],
)
def test_real_diaries_need_no_options(shared, name, people, items, n_pairs):
    found = read_series(shared / f"data/diaries/{name}.csv")
    assert (len(found.ids), len(found.variables)) == (people, items)
    seen = [np.isfinite(run).any(axis=1) for own in found.runs for run in own]
    assert sum((rows[1:] & rows[:-1]).sum() for rows in seen) == n_pairs
