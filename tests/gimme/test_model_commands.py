"""The hierarchical model's tables and pages, through the commands."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bids_sgimme import SGIMME, read_series
from bids_sgimme.cli.tools import main
from bids_sgimme.io.derivatives import Saved
from tests.gimme.held_out import as_matrices, random_effects


def fit(table, out, *flags):
    assert main(["fit", str(table), str(out), "--resamples", "0", "--nprocs", "1", *flags]) == 0


def diary(path, people):
    parts = [pd.DataFrame(x, columns=list("ABCD")).assign(id=name) for name, x in people.items()]
    pd.concat(parts).rename_axis("day").to_csv(path)
    return path


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, series = tmp_path_factory.mktemp("study"), random_effects(0, 31, 90, 4)[0]
    series[1][:, 2] = 3.0
    people = {f"p{k:02}": x[: 12 if k == 2 else None] for k, x in enumerate(series)}
    diary(folder / "new.csv", {"newcomer": people.pop("p30")})
    fit(diary(folder / "diary.csv", people), folder / "out", "--person-pages")
    return folder, SGIMME().fit(read_series(folder / "diary.csv"))


def test_the_tables_are_the_librarys_and_the_check_opens_the_report(study):
    folder, model = study
    (saved,) = Saved.find(folder / "out", "gimme")
    names = {"networks": "networks_", "measures": "measures_", "heldout": "held_out_"}
    for name, attribute in names.items():
        written, expected = saved.table(name), getattr(model, attribute)
        assert written["participant_id"].nunique() == 30
        pd.testing.assert_frame_equal(written, expected, check_dtype=False, atol=1e-5)
    page = (folder / "out/report.html").read_text(encoding="utf-8")
    assert page.index("better than the group") < page.index("Which connections do people share")
    assert f"Held-out R² is {model.held_out_['r2_own'].mean():.3f}" in page
    own = (folder / "out/individual/p01.html").read_text(encoding="utf-8")
    assert "there are no estimates for C" in own and "p02" not in own


def test_one_person_gets_a_page_alone_and_with_a_prior(study, tmp_path):
    folder, model = study
    new = read_series(folder / "new.csv")
    for analysis, flags, expected in (
        ("gimme", (), SGIMME().fit(new).networks_),
        ("prior", ("--apply-from", str(folder / "out")), model.predict_networks(new)),
    ):
        fit(folder / "new.csv", tmp_path / analysis, *flags)
        (saved,) = Saved.find(tmp_path / analysis, analysis)
        assert_allclose(saved.table("networks").iloc[:, 4:], expected.iloc[:, 4:], atol=1e-5)
        page = (saved.root / "individual/newcomer.html").read_text(encoding="utf-8")
        assert f"an R² of {saved.table('heldout')['r2_own'].item():.2f}" in page
        assert ("a group of 30 people" in page) == (analysis == "prior")


def test_past_the_size_of_a_table_each_person_gets_matrices(study, tmp_path, monkeypatch):
    model = SGIMME().fit(read_series(study[0] / "new.csv"))
    monkeypatch.setattr("bids_sgimme.gimme.model.outputs.MAX_ROWS", 10)
    fit(study[0] / "new.csv", tmp_path)
    assert not Saved.find(tmp_path, "gimme")[0].has("networks")
    for lag in (0, 1):
        path = tmp_path / f"individual/newcomer_stat-estimate_desc-lag{lag}_relmat.tsv"
        matrix = pd.read_csv(path, sep="\t", index_col=0)
        assert_allclose(matrix, as_matrices(model.networks_, lag)[0], atol=1e-4)
