"""What each file in a folder is taken for, and the formats that programs write."""

import gzip
import json

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import scipy.io
import xlwt
from numpy.testing import assert_array_equal

from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.tables.phenotypes import read_phenotypes
from bids_sgimme.tables.subgroups import read_subgroups
from bids_sgimme.tables.timeseries import read_table


@pytest.fixture
def save(tmp_path, series):
    def run(*names):
        for seed, name in enumerate(names):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            series(seed).to_csv(tmp_path / name, index=False)
        return tmp_path

    return run


def passed_over(tables):
    return {e.name for e in tables.reading if (e.item, e.role) == ("file", "ignored")}


def sessions(tables):
    return [(run.participant_id, run.session) for run in tables.runs]


def test_bids_names_give_people_and_sessions(save, read):
    people = [(f"sub-0{k}", session) for k in (1, 2) for session in ("post", "pre")]
    folder = save(*(f"{name}_ses-{ses}_task-rest_timeseries.csv" for name, ses in people))
    assert sessions(read(folder)) == people
    save("sub-01_ses-pre_task-nback_timeseries.csv")
    with pytest.raises(UsageError, match="several tasks: nback, rest"):
        read(folder)


@pytest.mark.parametrize("ends", [("_visit1", "_visit2"), ("_T1", "_T2"), ("-post", "-pre")])
def test_sessions_are_not_taken_for_people(save, read, ends):
    folder = save(*(f"{name}{end}.csv" for name in "ab" for end in ends))
    with pytest.raises(UsageError, match="sessions of one person") as error:
        read(folder)
    tables = read(folder, pattern=str(error.value).split("'")[1])
    assert tables.ids == ["a", "b"] and len({run.session for run in tables.runs}) == 2


def test_a_copy_is_no_further_person(save, read):
    folder = save("a.csv", "b.csv", "c.csv")
    for name in ("a - Copy.csv", "a (1).csv", "zz.csv"):
        (folder / name).write_bytes((folder / "a.csv").read_bytes())
    tables = read(folder)
    assert [run.participant_id for run in tables.runs] == ["a", "b", "c"]
    assert passed_over(tables) == {"a - Copy.csv", "a (1).csv"}
    assert "exact copy of those of a" in tables.unread[0].reason


def test_every_file_passed_over_is_listed(save, read):
    folder = save("a.csv", "b.csv", "more/c.csv", "d.parquet", "participants.sav", "e.xls")
    (folder / "ages.csv").write_text("id,age,iq\na,8,100\nb,9,110\n")
    tables = read(folder)
    assert passed_over(tables) == {"more", "d.parquet", "participants.sav", "ages.csv"}
    assert [problem.file for problem in tables.unread] == ["e.xls"]


def test_our_own_results_are_never_people(save, read):
    folder = save("a.csv", "b.csv", "results/individual/a_paths.csv")
    about = {"GeneratedBy": [{"Name": "bids-sgimme"}]}
    (folder / "results/dataset_description.json").write_text(json.dumps(about))
    for pattern in (None, "**/{id}.csv"):
        tables = read(folder, pattern=pattern)
        assert tables.ids == ["a", "b"] and not passed_over(tables)


def test_a_column_that_is_constant_in_every_file_is_a_phenotype(tmp_path, series, read):
    for k in range(3):
        series(k).assign(age=8 + k).to_csv(tmp_path / f"p{k}.csv", index=False)
    tables = read(tmp_path)
    assert tables.phenotypes["age"].tolist() == [8, 9, 10]
    assert_array_equal(tables.runs[1].series, series(1))


def test_too_many_regions_are_refused_at_the_first_file(tmp_path, read):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).normal(size=(600, 501)))
    (tmp_path / "b.csv").symlink_to("nowhere")
    with pytest.raises(DataError, match="2 to 500 regions"):
        read(tmp_path)


def test_dpabi(tmp_path, series, read):
    for k in (1, 2):
        for name, values in (("ROISignals", series(k)), ("ROICorrelation", series(k).corr())):
            np.savetxt(tmp_path / f"{name}_Sub_00{k}.txt", values, delimiter="\t")
            scipy.io.savemat(tmp_path / f"{name}_Sub_00{k}.mat", {name: values.to_numpy()})
    tables = read(tmp_path)
    assert tables.ids == ["Sub_001", "Sub_002"]
    assert_array_equal(tables.runs[1].series, series(2))
    assert read(tmp_path, pattern="{id}.txt").ids == ["ROISignals_Sub_001", "ROISignals_Sub_002"]


def test_conn(tmp_path, series, read):
    names = ["Grey Matter", "CSF", "atlas.A", "atlas.B", "atlas.C", "realignment", "Effect of rest"]
    for k in (1, 2):
        own, cells = series(k).to_numpy(), np.empty((1, 7), object)
        cells[0] = [own[:, :1], own, own[:, :1], own[:, 1:2], own[:, 2:], own, np.ones((60, 1))]
        content = {"data": cells, "names": np.array([names], object)}
        content["data_sessions"] = np.repeat([1.0, 2.0], 30)[:, None]
        for condition in (0, 1):
            scipy.io.savemat(tmp_path / f"ROI_Subject00{k}_Condition00{condition}.mat", content)
    tables = read(tmp_path)
    assert tables.ids == ["Subject001", "Subject002"]
    assert tables.runs[0].series.columns.tolist() == names[2:5]
    assert_array_equal(tables.runs[3].series, series(2)[30:])


def test_conn_sessions_of_a_condition(tmp_path, series, read):
    for k in (1, 2):
        cells, weights = np.empty((1, 3), object), np.empty((1, 4), object)
        cells[0] = list(series(k).to_numpy().T[:, :, None])
        weights[0] = [*[np.ones((60, 1))] * 3, np.arange(60)[:, None] % 30 + 1.0]
        content = {
            "data": cells,
            "names": np.array([list("ABC")], object),
            "conditionweights": weights,
        }
        scipy.io.savemat(tmp_path / f"ROI_Subject00{k}_Condition001.mat", content)
    assert [len(run.series) for run in read(tmp_path).runs] == [30] * 4


def test_3droistats(tmp_path, series):
    lines = ["#File\tSub-brick", "#\tMean_2001  \tMean_2002  "]
    for k, row in enumerate(values := series(0, names="AB").to_numpy()):
        lines += [f"#/data/s.nii.gz\t{k}[?]", f"\t\t\t{row[0]}\t{row[1]}"]
    (tmp_path / "s.1D").write_text("\n".join(lines))
    table = read_table(tmp_path / "s.1D")
    assert table.names == ["Mean_2001", "Mean_2002"]
    assert_array_equal(table.values, values)


def test_formats_and_encodings(tmp_path, series):
    table = series(0, names=["müde", "Ärger", "café"])
    text = table.to_csv(index=False, sep="\t")
    (tmp_path / "a.txt").write_bytes(text.encode("utf-16"))
    (tmp_path / "a.csv").write_bytes(text.encode("cp1252"))
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(text.encode()))
    pyreadstat.write_sav(table, tmp_path / "a.sav")
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for k, row in enumerate([table.columns, *table.to_numpy().tolist()]):
        for j, cell in enumerate(row):
            sheet.write(k, j, cell)
    book.save(tmp_path / "a.xls")
    for path in tmp_path.iterdir():
        found = read_table(path)
        assert found.names == table.columns.tolist()
        assert_array_equal(found.values, table)


def test_label_numbers_head_whole_numbers(tmp_path):
    (tmp_path / "a.csv").write_text("10,11,17\n400,212,655\n410,222,633\n407,207,622\n")
    assert read_table(tmp_path / "a.csv").names == ["10", "11", "17"]


@pytest.mark.parametrize("header", ["", "file,subgroup\n", '"V1","V2"\n'])
def test_subgroups_as_r_takes_them(tmp_path, header):
    (tmp_path / "given.csv").write_text(f"{header}b.txt,2\ndata/a.txt,1\nc,2\n")
    labels = read_subgroups(tmp_path / "given.csv", ["a", "b", "c", "d"])
    assert_array_equal(labels, [1, 2, 2, np.nan])


def test_phenotypes_under_any_id_column_and_who_lacks_them(save, read):
    folder = save("0000001.csv", "0000002.csv", "0000003.csv")
    (folder / "adhd.csv").write_text("ScanDir ID;icv;age\n1;1.234;8,5\n2;987;9,1\n")
    tables = read(folder, participants_file=folder / "adhd.csv", id_column="ScanDir ID")
    assert_array_equal(tables.phenotypes, [[1234, 8.5], [987, 9.1], [np.nan, np.nan]])
    assert any("1 of 3 people have no phenotypes" in entry.reason for entry in tables.reading)


def test_a_bids_table_is_read_strictly_with_its_levels(tmp_path):
    path = tmp_path / "participants.tsv"
    rows = [
        "participant_id group region doses age",
        "#1 1 NA 1,2 8",
        "b 3 EU 2,3 89",
        "c 1 n/a 4 9",
    ]
    path.write_text("\n".join(rows).replace(" ", "\t"))
    levels = {"group": {"1": "control", "3": {"Description": "autism"}}, "age": {"89": "or older"}}
    path.with_suffix(".json").write_text(json.dumps({k: {"Levels": v} for k, v in levels.items()}))
    assert read_phenotypes(path, ["#1", "b"])[0].to_dict("list") == {
        "group": ["control", "autism"],
        "region": ["NA", "EU"],
        "doses": ["1,2", "2,3"],
        "age": [8, 89],
    }
    path.write_text("participant_id,age\nb,8\n")
    with pytest.raises(DataError, match="BIDS wants a header there, with tabs"):
        read_phenotypes(path, ["b"])[0]


def test_spss_labels_and_missing_codes(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"id": [1, 2], "sex": [1, 2], "iq": [100, 999]}),
        tmp_path / "people.sav",
        variable_value_labels={"sex": {1: "f", 2: "m"}},
        variable_measure={"sex": "nominal"},
        missing_ranges={"iq": [999]},
    )
    table = read_phenotypes(tmp_path / "people.sav", ["1", "2"])[0]
    assert table["sex"].tolist() == ["f", "m"]
    assert_array_equal(table["iq"], [100, np.nan])
