"""Tables with a row per person or visit, and what may be printed of them."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bids_sgimme.cli.tools import main
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.privacy import identifying_columns, pool_rare
from bids_sgimme.mixtures.columns import auxiliary_columns, measures_among, record_reading
from bids_sgimme.mixtures.growth.reading import follow_table
from bids_sgimme.settings.mixtures import Growth
from bids_sgimme.tables.numbers import read_number
from bids_sgimme.tables.phenotypes import read_people

RNG = np.random.default_rng(0)
SCORES = pd.DataFrame(RNG.normal(100, 15, (20, 2)).round(1), columns=["iq", "Sub"])
PRIVATE = pd.DataFrame(
    {
        "surname": [f"Surname{k // 5}" for k in range(20)],
        "seen": [f"2012-03-{k + 1:02}" for k in range(20)],
        "dob": 20120301 + np.arange(20) % 9,
        "MRN": 7_654_321 + 17 * np.arange(20),
        "remark": ["mother called about seizures"] + ["none"] * 19,
        "teacher": [f"Teacher {k}" for k in range(20)],
    }
)


def saved(folder, table, **options):
    table.to_csv(folder / "table.csv", index=False, **options)
    return folder / "table.csv"


@pytest.mark.parametrize("name", ["record_id", "ID", "subjno"])
def test_ids_and_identifiers_are_no_indicators(tmp_path, name):
    table = SCORES.assign(**{name: 1001 + 3 * np.arange(20)}, row=np.arange(20)).join(PRIVATE)
    people = read_people(saved(tmp_path, table), None)
    assert people.index[0] == "1001"
    assert measures_among(people) == ["iq", "Sub"]


@pytest.mark.parametrize("name", ["uniqueid", "school_id", "Schule"])
def test_a_cluster_is_no_indicator(tmp_path, name):
    people = read_people(
        saved(tmp_path, SCORES.assign(id=range(20), **{name: np.arange(20) // 5})), None
    )
    if name == "Schule":
        with pytest.raises(UsageError, match="--indicators iq Sub"):
            measures_among(people)
    else:
        assert measures_among(people) == ["iq", "Sub"]


def test_without_ids_a_person_is_their_row_in_the_file(tmp_path):
    scores = SCORES.copy()
    scores.loc[[2, 9]] = np.nan
    people = read_people(saved(tmp_path, scores), None)
    assert people.loc["row-11", "iq"] == SCORES["iq"][10]
    assert "2 rows are empty: row-03, row-10." in record_reading(people, {})


def test_labelled_codes_of_spss_are_categories_as_outcomes_and_numbers_as_indicators(tmp_path):
    labels = {name: {1: "low", 2: "some", 3: "high"} for name in ("item", "dx")}
    table = pd.DataFrame(RNG.integers(1, 4, (20, 2)), columns=list(labels))
    nominal = dict.fromkeys(labels, "nominal")
    pyreadstat.write_sav(
        table, tmp_path / "a.sav", variable_value_labels=labels, variable_measure=nominal
    )
    people = read_people(tmp_path / "a.sav", None)
    assert people["item"].tolist() == table["item"].tolist()
    assert set(auxiliary_columns(people, ["dx"], "outcomes")["dx"]) == {"low", "some", "high"}


def test_an_export_of_qualtrics(tmp_path):
    export = SCORES.assign(ResponseId=[f"R_{k}" for k in range(20)], Progress=100)
    labels = pd.DataFrame([[f"Label of {name}" for name in export]], columns=export.columns)
    people = read_people(saved(tmp_path, pd.concat([labels, export])), None)
    assert_allclose(people[measures_among(people)], SCORES)


@pytest.mark.parametrize(
    ("names", "times"),
    [
        ("drinks_baseline drinks_3mo drinks_12mo", [0, 3, 12]),
        ("y_wk0 y_wk2 y_wk8", [0, 2, 8]),
        ("phq9_BL phq9_6m phq9_2y", [0, 6, 24]),
        ("read8 read10 read14", [8, 10, 14]),
        ("t1 t2 t3", [0, 1, 2]),
        ("pre post followup", None),
    ],
)
def test_the_names_of_wide_columns_give_their_times(tmp_path, names, times):
    table = pd.DataFrame(RNG.normal(size=(9, 3)), columns=names.split()).assign(id=range(9))
    people, settings = (
        read_people(saved(tmp_path, table), None),
        Growth(follow=tuple(names.split())),
    )
    if times is None:
        with pytest.raises(UsageError, match="--time 0 1 2"):
            follow_table(people, settings)
    else:
        assert follow_table(people, settings).visits.table()["time"][:3].tolist() == times


def test_mplus_writes_a_star_for_a_missing_value(tmp_path):
    (tmp_path / "saved.dat").write_text("   1.500        *\n   2.500    3.000\n")
    assert_allclose(read_people(tmp_path / "saved.dat", None), [[1.5, np.nan], [2.5, 3]])


@pytest.mark.parametrize("command", [["profiles"], ["growth", "--follow", "iq"]])
def test_an_undeclared_code_is_refused_in_every_command(tmp_path, capsys, command):
    table = SCORES.assign(iq=SCORES["iq"].mask(SCORES.index == 2, -999))
    if command[0] == "growth":
        table = table.assign(id=np.arange(20) // 4, time=np.arange(20) % 4)
    assert (
        main([command[0], str(saved(tmp_path, table)), str(tmp_path / "out"), *command[1:]]) == 65
    )
    assert "line 4, column iq: -999" in capsys.readouterr().err
    assert read_people(tmp_path / "table.csv", None, ["-999"])["iq"].isna().sum() == 1


@pytest.mark.parametrize(
    ("own", "times"),
    [
        ({"months": [0, 6, 12]}, [0, 6, 12]),
        ({"date": [201911, 201912, 202001]}, [0, 1 / 12, 1 / 6]),
    ],
)
def test_time_is_what_changes_between_visits(tmp_path, own, times):
    visits = [pd.DataFrame({"id": k, "age": 9 + k, **own, "score": [1, 5, k]}) for k in range(9)]
    followed = follow_table(read_people(saved(tmp_path, pd.concat(visits)), None), Growth())
    assert followed.name == "score"
    assert_allclose(followed.visits.table()["time"][:3], times, atol=0.002)


@given(st.integers(-(10**9), 10**9), st.sampled_from([",.", ".,", " ,", "'.", "\u00a0,"]))
def test_grouped_digits_read_as_their_number(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert read_number(text, None) == cents / 100


def test_what_identifies_is_recognised_and_measures_are_not():
    fine = {"site_id": ["A", "B"] * 10, "birth_weight": RNG.normal(size=20), "age": range(20)}
    fine |= {"icv": RNG.integers(1_200_000, 1_800_000, 20), "naming_score": range(20)}
    assert list(identifying_columns(PRIVATE.assign(**fine))) == list(PRIVATE)


@settings(max_examples=30)
@given(st.lists(st.sampled_from([*"aaabbcdef", None]), max_size=40))
def test_no_category_is_held_by_fewer_than_five(labels):
    column = pd.Series(labels, dtype="str")
    counts, pooled = column.value_counts(), pool_rare(column).value_counts()
    assert (pooled >= 5).all()
    assert all(pooled[name] == count for name, count in counts.items() if count >= 5)


def test_a_diary_runs_as_it_is_and_nothing_identifying_leaves(tmp_path, capsys):
    count, rng = np.arange(20 * 72), np.random.default_rng(1)
    diary = pd.DataFrame(rng.integers(1, 8, (len(count), 3)), columns=["=1+1", "calm", "afraid"])
    diary = diary.assign(id=count // 72, day=count % 72 // 6, beep=count % 6)
    diary.loc[(count < 72) & (count % 24 > 1), "afraid"] = 1
    people = PRIVATE.assign(id=range(20), dx=["Raredisease"] + ["a", "b"] * 9 + ["a"])
    people.to_csv(tmp_path / "participants.csv", index=False)
    path, out = saved(tmp_path, diary[count % 12 != 4]), tmp_path / "out"
    assert main(["fit", str(path), str(out), "--nprocs", "1", "--resamples", "0"]) == 0
    assert "Id: id. Day: day. Prompt: beep." in capsys.readouterr().err
    report = (out / "report.html").read_text()
    for said in ("Day: day", "Compliance was 92%", "barely varies", "3 items"):
        assert said in report
    for file in (file for file in out.rglob("*.*") if file.suffix in (".tsv", ".json", ".html")):
        text = file.read_text()
        for secret in ("Surname", "2012-03", "201203", "7654321", "seizures", "Teacher", "Raredis"):
            assert secret not in text, file
        assert str(tmp_path) not in text, file
        assert file.suffix != ".tsv" or not ("\t=1+1" in text or "\n=1+1" in text), file
