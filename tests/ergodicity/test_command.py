"""``sgimme ergodicity``, its files and its report."""

import json
from pathlib import Path

import pandas as pd
import pytest

from bids_sgimme.cli.tools import main
from bids_sgimme.simulate.factors import simulate_factors

RECIPE = Path(__file__).parents[2] / "workflows/ergodicity.toml"
MARKUP = "<b>$x$</b>"


@pytest.fixture
def folder(tmp_path):
    sample, folder = simulate_factors(16, 150, 6, (3, 2)), tmp_path / "in"
    folder.mkdir()
    for name, table in sample.series.items():
        table.rename(columns={"V1": MARKUP}).to_csv(folder / f"{name}.csv", index=False)
    people = pd.DataFrame({"participant_id": list(sample.series), "Site": ["a", "b"] * 8})
    people["group"] = [MARKUP] * 8 + ["007"] * 7 + [None]
    people["code"] = sample.groups.values()
    people.to_csv(folder / "participants.tsv", sep="\t", index=False)
    return folder


def run(folder, *flags):
    out = folder.parent / "out"
    quick = ["--eii-repeats", "25", "--nprocs", "1"]
    return main(["ergodicity", str(folder), str(out), *quick, *map(str, flags)]), out


def read(out, name):
    return pd.read_csv(out / f"group/desc-sgimme_{name}.tsv", sep="\t", dtype={"group": str})


def test_both_tests_run_within_every_partition(folder):
    code, out = run(folder, "--group-column", "CODE")
    assert code == 0
    tests = read(out, "ergodicity").set_index("partition")
    assert set(tests.index) == {"everyone", "code", "S-GIMME subgroup", "information cluster"}
    assert tests.loc["code", "group"].tolist() == ["1", "2"]
    assert not tests.loc["everyone", "ergodic"]
    assert tests[["split_half_p", "eii_p"]].notna().all(axis=None)
    partitions = read(out, "partitions").set_index("partition")
    assert partitions.loc[["code", "S-GIMME subgroup"], "agreement"].tolist() == [1, 1]
    assert partitions.loc["Site", "agreement"] < 0.1
    assert read(out, "clusters")["cluster"].tolist() == [1] * 8 + [2] * 8
    edges = read(out, "dynedges").query("participant_id == 'sub-03'")
    own = pd.read_csv(out / "individual/sub-03_stat-partialcorr_relmat.tsv", sep="\t", index_col=0)
    assert [own.loc[e.region_1, e.region_2] for e in edges.itertuples()] == edges["weight"].tolist()
    assert (own != 0).sum(axis=None) == 2 * len(edges)
    page = (out / "report.html").read_text()
    for text in ("Not ergodic", "compared within Site", "finds 2 clusters", "Golino, H."):
        assert text in page
    figures = {path.stem.rpartition("_")[2] for path in out.glob("group/figures/*.svg")}
    assert {"population", "dynnetwork1", "eii", "splithalfr", "distances"} <= figures


def test_the_recipe_runs_and_users_text_stays_text(folder):
    code, out = run(folder, "--config-file", RECIPE, "--as-published")
    assert code == 0
    known = read(out, "ergodicity").query("partition == 'group'")
    assert dict(zip(known["group"], known["n_people"], strict=True)) == {"007": 7, MARKUP: 8}
    assert not list(out.glob("group/*_paths.tsv"))
    page = (out / "report.html").read_text()
    assert MARKUP not in page
    assert "&lt;b&gt;$x$&lt;/b&gt;" in page
    assert "divides every sample, so this does not show" in page


def test_an_empty_population_network_is_explained_and_the_rest_is_written(folder):
    code, out = run(folder, "--ebic-gamma", "1e6", "--no-subgroups", "--site-column", "none")
    assert code == 0
    (row,) = read(out, "ergodicity").itertuples()
    assert pd.isna(row.eii)
    assert row.split_half_p < 0.01
    assert "population network is empty" in (out / "report.html").read_text()
    summary = json.loads((out / "group/desc-sgimme_analysis-ergodicity_summary.json").read_text())
    assert summary["SiteColumn"] is None


def test_a_person_shorter_than_the_window_is_recorded(folder):
    path = folder / "sub-02.csv"
    pd.read_csv(path)[:35].to_csv(path, index=False)
    code, out = run(folder, "--glla-window", "36", "--no-subgroups")
    assert code == 0
    notes = read(out, "clusters").set_index("participant_id")["note"].dropna()
    assert notes.index.tolist() == ["sub-02"]
    assert "too short" in notes["sub-02"]
    assert read(out, "exclusions")["cause"].tolist() == ["too few consecutive time points"]


@pytest.mark.parametrize(
    ("flags", "exit_code", "message"),
    [
        (["--glla-window", "200"], 65, "too short"),
        (["--group-column", "dx"], 64, "column dx. The columns are: Site, group, code"),
    ],
)
def test_a_failure_leaves_s_gimmes_results(folder, flags, exit_code, message, capsys):
    code, out = run(folder, *flags)
    assert code == exit_code
    assert len(read(out, "paths"))
    assert message in capsys.readouterr().err
    assert "Error" in json.loads(next(out.glob("group/*ergodicity_summary.json")).read_text())


def test_three_people_get_no_verdict(folder):
    for path in sorted(folder.glob("sub-*"))[3:]:
        path.unlink()
    code, out = run(folder, "--no-subgroups")
    assert code == 0
    assert read(out, "ergodicity")["ergodic"].isna().all()
    assert "could not be judged" in (out / "report.html").read_text()
