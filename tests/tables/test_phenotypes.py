"""Groups, confounds and sidecars as people write them."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bids_sgimme import read_series
from bids_sgimme.cli.tools import main
from bids_sgimme.core.confounds import confound_of, find_confound
from bids_sgimme.core.errors import DataError, MissingInputError
from bids_sgimme.core.statistics import align
from bids_sgimme.io.config import build_settings, settings_from_options
from bids_sgimme.tables.phenotypes import read_levels
from bids_sgimme.tables.series import read_tables

IDS = [f"sub-{k:02}" for k in range(1, 13)]


@pytest.fixture
def folder(tmp_path, series):
    (tmp_path / "in").mkdir()
    for seed, name in enumerate(IDS):
        series(seed).to_csv(tmp_path / "in" / f"{name}.tsv", sep="\t", index=False)
    return tmp_path / "in"


def phenotypes(folder, columns, sidecar=None, **options):
    table = pd.DataFrame({"participant_id": IDS, **columns})
    table.to_csv(folder / "participants.tsv", sep="\t", index=False)
    if sidecar is not None:
        (folder / "participants.json").write_text(json.dumps(sidecar))
    return read_tables(folder, build_settings(settings_from_options(options))).phenotypes


@pytest.mark.parametrize("sidecar", [None, {}])
@pytest.mark.parametrize(
    ("usual", "other"), [("HC", "hc"), ("no pain", "No  Pain"), ("non-smoker", "nonsmoker")]
)
def test_spellings_of_one_group_are_merged(folder, sidecar, usual, other):
    labels = [usual, usual, other, "SZ"] * 3
    expected = [usual, usual, usual, "SZ"] * 3
    assert phenotypes(folder, {"dx": labels}, sidecar, test="dx")["dx"].tolist() == expected
    assert align(pd.DataFrame({"dx": labels}, IDS), IDS, "people")["dx"].tolist() == expected


@pytest.mark.parametrize("labels", [["AA", "Aa", "aa"], ["A+", "A-", "A"], ["1 2", "12", "x"]])
def test_labels_that_only_look_alike_stay_apart(folder, labels):
    assert phenotypes(folder, {"dx": labels * 4}, test="dx")["dx"].tolist() == labels * 4


def test_na_may_be_a_group(folder):
    assert set(phenotypes(folder, {"dx": ["NA", "EU"] * 6}, test="dx")["dx"]) == {"NA", "EU"}
    assert phenotypes(folder, {"dx": ["NA", "case", "control"] * 4}, test="dx")["dx"].count() == 8
    three = {"dx": ["NA", "EU", "AS"] * 4}
    with pytest.raises(DataError, match=r"--missing-values NA.*--missing-values none"):
        phenotypes(folder, three, test="dx")
    assert phenotypes(folder, three, test="dx", missing_values="NA")["dx"].count() == 8
    assert phenotypes(folder, three, test="dx", missing_values="none")["dx"].count() == 12


@pytest.mark.parametrize("cell", [88, "unknown"])
def test_a_column_that_is_not_used_stops_nothing(folder, cell):
    columns = {"dx": ["a", "b"] * 6, "hours": [*range(10), 3, cell]}
    assert list(phenotypes(folder, columns, test="dx")) == ["dx"]
    with pytest.raises(DataError, match=f"line 13, column hours: '?{cell}"):
        phenotypes(folder, columns, test="dx", adjust="hours")


def test_two_columns_of_one_name_stop_only_what_uses_them(folder):
    rows = "".join(f"{name},{k % 2},1,2\n" for k, name in enumerate(IDS))
    (folder / "participants.csv").write_text(f"id,dx,iq,iq\n{rows}")
    assert list(read_tables(folder, build_settings({"test": ("dx",)})).phenotypes) == ["dx"]
    with pytest.raises(DataError, match="two columns are named iq"):
        read_tables(folder, build_settings({"test": ("iq",)}))


def test_the_oldest_keep_their_age(folder):
    ages = phenotypes(folder, {"age": [*range(70, 81), "89+"]}, {})["age"]
    assert ages.tolist() == [*range(70, 81), 89]


@pytest.mark.parametrize(
    "name",
    [
        "ScannerSerialNumber",
        "DeviceSerialNumber",
        "mri_info_deviceserialnumber",
        "StationName",
        "ManufacturersModelName",
        "scanner_model",
        "site_id_l",
        "InstitutionName",
        "MRI vendor",
    ],
)
def test_a_scanner_under_any_usual_heading(folder, name):
    table = phenotypes(folder, {"Manufacturer": "Siemens", name: [41207, 999] * 6})
    assert find_confound(table, "site") == name


@pytest.mark.parametrize(
    "name", ["scanner_anxiety", "time_in_scanner", "screen_device_hours", "model"]
)
def test_what_is_said_of_people_is_no_scanner(name):
    assert confound_of(name) is None


@pytest.mark.parametrize(
    ("content", "command"),
    [
        ("version https://git-lfs.github.com/spec/v1\noid sha256:abc\nsize 123\n", "git lfs pull"),
        ("/annex/objects/MD5E-s123--abc.tsv\n", "datalad get"),
        (None, "datalad get"),
    ],
)
@pytest.mark.parametrize("name", ["sub-01.tsv", "participants.tsv", "participants.json"])
def test_a_pointer_is_named_with_the_command_that_fetches_it(folder, name, content, command):
    phenotypes(folder, {"dx": [1, 2] * 6}, {})
    (folder / name).unlink()
    if content:
        (folder / name).write_text(content)
    else:
        (folder / name).symlink_to(".git/annex/objects/gone")
    with pytest.raises((DataError, MissingInputError), match=f"{command}.* {name}"):
        read_series(folder)


def test_levels_of_sessions_are_inherited(tmp_path):
    (tmp_path / "sub-01").mkdir()
    levels = {"arm": {"Levels": {"1": "sham", "2": "active"}}}
    (tmp_path / "sessions.json").write_text(json.dumps(levels))
    assert read_levels(tmp_path / "sub-01/sub-01_sessions.tsv") == {"arm": {1: "sham", 2: "active"}}


def test_a_formula_without_a_saved_result_is_no_missing_value(folder):
    book = openpyxl.Workbook()
    book.active.append(["participant_id", "a", "total"])
    for k, name in enumerate(IDS, 2):
        book.active.append([name, k, f"=2*B{k}"])
    book.save(folder / "participants.xlsx")
    assert list(read_series(folder, test="a").phenotypes) == ["a"]
    with pytest.raises(DataError, match="column total: the formula has no saved result"):
        read_tables(folder, build_settings({"test": ("total",)}))


def test_a_table_with_a_row_per_visit(tmp_path, series):
    for seed, name in enumerate(f"sub-{k}_ses-0{j}.csv" for k in "ab" for j in (1, 2)):
        series(seed).to_csv(tmp_path / name, index=False)
    (tmp_path / "participants.csv").write_text(
        "id,visit,iq,hamd\na,1,90,20\na,2,90,9\nb,1,99,7\nb,2,99,8\n"
    )
    found = read_series(tmp_path)
    assert found.phenotypes.to_dict() == {"iq": {"sub-a": 90, "sub-b": 99}}
    assert found.visits["hamd"]["sub-a"].to_dict() == {"1": 20, "2": 9}


@pytest.mark.parametrize(
    "key",
    [
        "name,dob,code\nAnn Lee,1990-04-01,sub-01\nBo Ng,1985-02-03,sub-02\n",
        "surname,no,age\nLee,1,30\nNg,2,41\n",
    ],
)
def test_a_key_file_beside_the_series_is_passed_over(folder, key):
    (folder / "key.csv").write_text(key)
    assert read_series(folder).ids == IDS


def test_events_lie_beside_the_series(folder, read):
    for name in ("events.tsv", "sub-02_events.tsv"):
        (folder / name).write_text("onset\tduration\n0\t10\n")
    assert [run.events.name for run in read(folder).runs[:2]] == ["events.tsv", "sub-02_events.tsv"]


def test_a_difference_between_scanners_is_not_one_between_groups(tmp_path, capsys):
    rng, ids = np.random.default_rng(0), [f"p{k}" for k in range(48)]
    scanner = np.arange(48) // 24
    values = [rng.normal(size=(100, 3)) + 0.7 * own * rng.normal(size=(100, 1)) for own in scanner]
    table = pd.DataFrame(np.vstack(values), columns=list("ABC")).assign(
        id=np.repeat(ids, 100),
        dx=np.repeat(np.where(scanner ^ (np.arange(48) % 6 == 0), "case", "control"), 100),
        ScannerSerialNumber=np.repeat(41207 - 226 * scanner, 100),
    )
    table.to_csv(tmp_path / "in.csv", index=False)
    flags = ["--test", "dx", "--resamples", "0", "--permutations", "199"]
    assert main(["fit", str(tmp_path / "in.csv"), str(tmp_path / "out"), *flags]) == 0
    said = capsys.readouterr().err.lower()
    assert any("adjust" in line and "scannerserialnumber" in line for line in said.splitlines())
