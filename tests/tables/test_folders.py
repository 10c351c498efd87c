import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from bids_sgimme.cli.tools import main
from bids_sgimme.core.errors import UsageError
from bids_sgimme.io.config import build_settings
from bids_sgimme.io.files import read_tsv
from bids_sgimme.tables.series import read_tables

ELEVEN = ("7", "8", "13", "14", "33", "59-62", "67", "68")
IDS = ["001", "002", "003", "004"]


def load(source, **options):
    settings = build_settings(options)
    tables = read_tables(source, settings, as_written=True)
    return tables.study(tables.ids, settings)


def series(seed, shape=(80, 4)):
    values = lfilter([1], [1, -0.5], np.random.default_rng(seed).normal(size=shape), axis=0)
    return pd.DataFrame(values.round(6), columns=[f"R{k}" for k in range(shape[1])])


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    for seed, name in enumerate(IDS):
        series(seed).to_csv(tmp_path / "in" / f"{name}.csv", index=False)
    return tmp_path / "in"


def assert_is_the_sample(study):
    assert study.sample.ids == IDS
    assert study.sample.variables == ["R0", "R1", "R2", "R3"]
    for seed, runs in enumerate(study.sample.runs):
        np.testing.assert_array_equal(np.vstack(runs), series(seed))


def test_columns_are_matched_by_name(folder):
    series(2).iloc[:, ::-1].to_excel(folder / "003.xlsx", index=False)
    (folder / "003.csv").unlink()
    assert_is_the_sample(load(folder))


@pytest.mark.parametrize("tidy", [False, True])
def test_one_long_table_in_any_order(tmp_path, tidy):
    about = {"time": [*range(40)] * 2, "run": [1] * 40 + [2] * 40}
    long = pd.concat(series(k).assign(id=name, age=k + 8, **about) for k, name in enumerate(IDS))
    if tidy:
        long = long.melt(["id", "age", "time", "run"], var_name="region")
    long.sample(frac=1, random_state=0).to_csv(tmp_path / "all.csv", index=False)
    study = load(tmp_path / "all.csv")
    assert_is_the_sample(study)
    assert [len(runs) for runs in study.sample.runs] == [2] * 4
    assert study.phenotypes["age"].tolist() == [8, 9, 10, 11]


def test_an_id_in_a_long_table_cannot_leave_the_output_folder(tmp_path, capsys):
    series(0).assign(id="../x").to_csv(tmp_path / "all.csv", index=False)
    assert main(["fit", str(tmp_path / "all.csv"), str(tmp_path / "out")]) == 65
    assert "line 2: the id '../x'" in capsys.readouterr().err


def test_runs_are_not_taken_for_people(tmp_path):
    for seed, name in enumerate(IDS):
        series(seed)[:40].to_csv(tmp_path / f"{name}_run-1.csv", index=False)
        series(seed)[40:].to_csv(tmp_path / f"{name}_run-2.csv", index=False)
    with pytest.raises(UsageError, match=r"--pattern '\{id\}_run-\{run\}\.\*'"):
        load(tmp_path)
    assert_is_the_sample(load(tmp_path, pattern="{id}_run-{run}.*"))
    assert_is_the_sample(load(tmp_path, pattern="**/{id}_run*.csv"))


@pytest.mark.parametrize("shape", [(80, 4), (60, 100)])
def test_transposed_tables_name_the_flag(tmp_path, shape):
    for seed, name in enumerate(IDS):
        np.save(tmp_path / f"{name}.npy", series(seed, shape).T)
    with pytest.raises(UsageError, match="--regions-in rows"):
        load(tmp_path, regions=("1-4",))
    study = load(tmp_path, regions=("1-4",), regions_in="rows")
    np.testing.assert_array_equal(study.sample.runs[0][0], series(0, shape).iloc[:, :4])


@pytest.mark.parametrize(
    ("spoil", "cause", "code"),
    [
        (lambda table: table[:2], "time points", 0),
        (lambda table: table.assign(R1=table["R0"]), "R1", 0),
        (lambda table: table.rename(columns={"R1": "other"}), "lacks R1", 65),
        (lambda table: table.astype(object).mask(table == table.iloc[3, 1], "x"), "line 5", 65),
    ],
)
def test_one_unusable_person_is_left_out_on_the_record(folder, capsys, spoil, cause, code):
    spoil(series(1)).to_csv(folder / "002.csv", index=False)
    out = folder.parent / "out"
    assert main(["fit", str(folder), str(out), "--nprocs", "1"]) == code
    (message,) = [line for line in capsys.readouterr().err.splitlines() if "002" in line]
    assert "002.csv" in message and cause in message
    assert read_tsv(out / "group/desc-sgimme_exclusions.tsv")["participant_id"].tolist() == ["002"]
    fitted = read_tsv(out / "group/desc-sgimme_fit.tsv")
    assert fitted["participant_id"].tolist() == ["001", "003", "004"]


@pytest.mark.parametrize(
    ("flags", "cause", "code"),
    [
        (["--pattern", "{id}.tsv"], "No file", 18),
        (["--pattern", "*.csv"], "{id}", 64),
        (["--regions", "R9"], "no region", 64),
        (["--tr", "0"], "above 0", 64),
        (["--split-by", "site"], "no phenotype column site", 64),
        (["--tr", "1"], "--min-time", 65),
    ],
)
def test_nothing_to_analyse_is_one_message(folder, capsys, flags, cause, code):
    assert main(["fit", str(folder), str(folder.parent / "out"), *flags]) == code
    said = capsys.readouterr().err
    assert cause in said and said.count("Error") == 1
    assert not (folder.parent / "out").exists()


def test_sites_are_analysed_apart_or_pooled_on_request(folder, capsys):
    (folder / "participants.tsv").write_text("id\tsite\n1\tA\n2\tA\n3\tB\n4\tB\n")
    out = folder.parent / "out"
    command = ["fit", str(folder), str(out), "--tr", "site:A=3,B=4.5", "--nprocs", "1"]
    assert main(command) == 64
    assert "--split-by" in capsys.readouterr().err
    assert main([*command, "--pool-trs"]) == 0
    assert main([*command, "--split-by", "tr"]) == 0
    fits = {p.name: read_tsv(p)["participant_id"].tolist() for p in out.glob("group/*_fit.tsv")}
    assert fits == {"set-3_desc-sgimme_fit.tsv": IDS[:2], "set-4p5_desc-sgimme_fit.tsv": IDS[2:]}


def test_a_simulation_is_a_folder_to_fit(tmp_path):
    assert main(["simulate", str(tmp_path), "--n-people", "6"]) == 0
    study = load(tmp_path)
    assert len(study.sample.ids) == 6
    assert set(study.phenotypes["true_subgroup"]) == {1, 2}


def test_cni_adhd(shared):
    data = shared / "data/cni_adhd"
    study = load(
        data / "Training",
        pattern="{id}/timeseries_aal.csv",
        regions_in="rows",
        regions=ELEVEN,
        participants_file=data / "SupportingInfo/phenotypic_training.csv",
    )
    assert study.phenotypes["DX"].value_counts().to_dict() == {"ADHD": 60, "Control": 60}
    first = np.loadtxt(data / "Training/sub-044/timeseries_aal.csv", delimiter=",")
    np.testing.assert_array_equal(study.sample.runs[0][0][:, 4], first[32])


def test_abide_aal(shared):
    data = shared / "data/abide_aal"
    study = load(
        data / "Functional",
        atlas=str(data / "Risk_ROI_List.csv"),
        regions=ELEVEN,
        participants_file=data / "Phenotypic_V1_0b_preprocessed1.csv",
        tr="SITE_ID:PITT=1.5,OLIN=1.5,OHSU=2.5",
        pool_trs=True,
        min_time=180.0,
    )
    sites = study.phenotypes["SITE_ID"].value_counts().to_dict()
    assert sites == {"PITT": 56, "OLIN": 34, "OHSU": 10}
    assert study.sample.variables[0] == "Frontal_Mid_L"


def test_more_regions_than_time_points_is_not_yet_transposed(shared):
    study = load(shared / "data/abide_aal/Functional", pattern="5014{id}.mat", regions=ELEVEN)
    assert {runs[0].shape for runs in study.sample.runs} == {(77, 11)}


def test_mtl_7t_has_more_regions_not_more_runs(shared):
    data = shared / "data/mtl_7t/functional"
    with pytest.raises(UsageError, match=r"\{part\}"):
        load(data, pattern="{id}/res_tcourse_*.txt", regions_in="rows")
    study = load(data, pattern="{id}/res_tcourse_{part}.txt", regions_in="rows")
    assert [run.shape for run in study.sample.runs[0]] == [(303, 24)]
    assert len(study.sample.ids) == 24
    assert {e.region for e in study.exclusions} == {f"hipp_sf_0005_HEAD_{side}" for side in "LR"}


@pytest.mark.parametrize(
    ("name", "people", "shape"),
    [("rhyme_task", 9, (160, 9)), ("feedback_sims/data/Network4_amp", 60, (500, 10))],
)
def test_folders_that_need_no_flags(shared, name, people, shape):
    study = load(shared / "data" / name)
    assert [runs[0].shape for runs in study.sample.runs] == [shape] * people


def test_regions_are_averaged_into_their_networks(folder):
    atlas = folder.parent / "atlas.tsv"
    atlas.write_text("name\tnetwork\nR0\tA\nR1\tA\nR2\tB\nR3\tB\n")
    study = load(folder, atlas=str(atlas), average_networks=True)
    assert study.sample.variables == ["A", "B"]
    np.testing.assert_allclose(study.sample.runs[0][0][:, 1], series(0)[["R2", "R3"]].mean(axis=1))
