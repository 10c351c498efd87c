"""``sgimme plan``, from a finished run to the report."""

import html
import shutil

import pytest

from bids_sgimme.cli.tools import main
from bids_sgimme.io.derivatives import Saved

QUICK = ["--sample-sizes", "20", "80", "320", "--scan-lengths", "1", "2", "--nprocs", "1"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """One sample with subgroups, analysed without and with a test that finds them."""
    root = tmp_path_factory.mktemp("pilot")
    size = ["--n-people", "16", "--n-regions", "10", "--n-timepoints", "120"]
    assert main(["simulate", str(root / "tables"), *size]) == 0
    for name, options in {"plain": [], "tested": ["--test", "true_subgroup"]}.items():
        options += ["--resamples", "0", "--nprocs", "1"]
        assert main(["fit", str(root / "tables"), str(root / name), *options]) == 0
    return root


def planned(runs, name, folder, *options):
    out = shutil.copytree(runs / name, folder / name)
    assert main(["plan", str(out), *QUICK, *options]) == 0
    return Saved.find(out, "plan")[0]


def test_the_plan_joins_the_results_and_its_paragraph_quotes_its_tables(runs, tmp_path):
    saved = planned(runs, "plain", tmp_path, "--effect-sizes", "0.8", "--affected-connections", "3")
    for path in (runs / "plain").rglob("*.tsv"):
        assert (saved.root / path.relative_to(runs / "plain")).read_bytes() == path.read_bytes()
    power, needed = saved.table("power"), saved.table("needed")["n_people"]
    assert power.groupby("length")["power"].is_monotonic_increasing.all()
    assert 20 < needed[1] <= needed[0] < 320
    paragraph = (saved.root / f"{saved.stem}_plan.txt").read_text(encoding="utf-8").strip()
    assert (
        f"d = 0.8 between two equal groups takes {needed[0]} people if 3 connections" in paragraph
    )
    assert f"the same difference takes {needed[1]} people" in paragraph
    page = html.unescape((saved.root / "report.html").read_text(encoding="utf-8"))
    assert paragraph in page and saved.sibling("gimme")
    assert list(saved.root.glob("group/figures/*power.svg"))


def test_the_pilots_own_findings_change_nothing(runs, tmp_path):
    plain, tested = (
        planned(runs, name, tmp_path, "--effect-sizes", "1") for name in ("plain", "tested")
    )
    assert tested.sibling("comparison").table("comparison")["p"][0] < 0.05
    assert plain.table("power").equals(tested.table("power"))


def test_a_new_analysis_withdraws_the_plan(runs, tmp_path):
    out = planned(runs, "plain", tmp_path).root
    assert main(["fit", str(runs / "tables"), str(out), "--resamples", "0", "--nprocs", "1"]) == 0
    assert not Saved.find(out, "plan")


@pytest.mark.parametrize(
    ("folder", "options", "code", "message"),
    [
        ("tables", [], 66, "holds no networks to plan from"),
        ("plain", ["--sample-sizes", "40.5"], 64, "whole numbers from 10 to 5,000, not 40.5"),
        ("plain", ["--scan-lengths", "long"], 64, "--scan-lengths takes"),
        ("plain", ["--affected-connections", "900"], 64, "exceeds the pilot's"),
    ],
)
def test_bad_input(runs, capsys, folder, options, code, message):
    assert main(["plan", str(runs / folder), *options]) == code
    assert message in capsys.readouterr().err
