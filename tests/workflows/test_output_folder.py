"""Nothing of the user's, and no finished result, is lost."""

import json
import shutil
import threading
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_sgimme.cli import tools
from bids_sgimme.cli.app import build_parser, main
from bids_sgimme.cli.options import settings_of
from bids_sgimme.io.bundles import Bundle
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.io.files import read_tsv, write_tsv
from bids_sgimme.io.locations import argument_without_folders, link_to, without_folders
from bids_sgimme.io.output_folder import OutputFolder
from tests.workflows.studies import arguments, files, tables


def fit(folder, out, *flags):
    quick = ["--tr", "2", "--resamples", "0", "--nprocs", "1"]
    return tools.main(["fit", str(folder), str(out), *quick, *map(str, flags)])


def contents(folder):
    return {name: (folder / name).read_bytes() for name in files(folder) if name[0] != "."}


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """A folder of tables, and its results with their figures. Not to be changed."""
    home = tmp_path_factory.mktemp("fitted")
    design = ["--n-people", "8", "--n-regions", "5", "--group-paths", "2", "--subgroup-paths", "1"]
    assert tools.main(["simulate", str(home / "in"), *design, "--individual-paths", "1"]) == 0
    assert fit(home / "in", home / "out") == 0
    return home


@pytest.fixture
def home(fitted, tmp_path):
    return shutil.copytree(fitted, tmp_path / "home")


def test_a_user_s_report_is_not_overwritten(home, capsys):
    (mine := home / "mine").mkdir()
    (mine / "report.html").write_text("mine")
    assert fit(home / "in", mine) == 73 and "was not written by" in capsys.readouterr().err
    assert contents(mine) == {"report.html": b"mine"}


def test_a_user_s_figures_and_edits_stay_where_they_are(home, capsys):
    edited, *others = sorted((home / "out").glob("group/figures/*_fit.svg"))
    own = {edited: "edited", edited.with_name("fig1.svg"): "mine"}
    for path, text in own.items():
        path.write_text(text)
    description = home / "out/dataset_description.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | {"Authors": ["A"]}))
    for flags in (["--reports-only"], ["--regions", "V1", "V2", "V3"]):
        assert fit(home / "in", home / "out", *flags) == 0
        assert {path: path.read_text() for path in own} == own
    assert "edited by hand stay" in capsys.readouterr().err
    assert json.loads(description.read_text())["Authors"] == ["A"] and not others


def test_an_edited_table_is_kept_and_made_again(home, fitted, capsys):
    name = "group/desc-sgimme_paths.tsv"
    (home / "out" / name).write_text("my notes")
    assert fit(home / "in", home / "out") == 0 and name in capsys.readouterr().err
    assert tables(home / "out") == tables(fitted / "out")
    assert [path.read_text() for path in home.glob(f"out/logs/*/previous/{name}")] == ["my notes"]


def test_a_failed_rerun_of_tables_changes_nothing(home, fitted):
    assert fit(home / "in", home / "out", "--min-time", 9999) == 65
    assert fit(home / "in", home / "out", "--subgroup-column", "absent") == 64
    assert contents(home / "out") == contents(fitted / "out")


def test_a_failed_rerun_of_the_app_changes_nothing(app, root, out, finished, tmp_path):
    (tmp_path / "bad.tsv").write_text("participant_id\tage\nsub-01\t1\nsub-01\t2\n")
    for flags in (["--min-time", 9999], ["--participants-file", tmp_path / "bad.tsv"]):
        code, said = app(root, out, "group", *flags)
        assert code == 65 and "stay as they were" in said
        assert contents(out) == contents(finished)


def test_results_that_other_settings_replace_are_announced_and_kept(app, root, out, finished):
    code, said = app(root, out, "group", "--global-signal")
    (previous,) = out.glob("logs/*/previous")
    assert code == 0 and "Earlier results were replaced" in said and str(previous) in said
    assert tables(previous) == tables(finished) != tables(out)
    assert (previous / "group.html").read_bytes() == (finished / "group.html").read_bytes()


def test_the_same_run_again_rewrites_and_keeps_nothing(home, capsys):
    before = {path: path.stat().st_mtime_ns for path in home.glob("out/**/*.tsv")}
    assert fit(home / "in", home / "out") == 0 and "replaced" not in capsys.readouterr().err
    assert before == {path: path.stat().st_mtime_ns for path in home.glob("out/**/*.tsv")}


def test_two_fits_at_once_do_not_mix(home, monkeypatch):
    monkeypatch.setattr("bids_sgimme.report.articles._chapters", lambda *_: [])
    choices, codes = (["V1", "V2", "V3"], ["V2", "V3", "V4", "V5"]), []

    def run(out, regions):
        codes.append(fit(home / "in", home / out, "--regions", *regions))

    threads = [threading.Thread(target=run, args=("both", regions)) for regions in choices]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    for k, regions in enumerate(choices):
        run(str(k), regions)
    (previous,) = home.glob("both/logs/*/previous")
    found, alone = [tables(home / "both"), tables(previous)], [tables(home / k) for k in "01"]
    assert codes == [0] * 4 and found in (alone, alone[::-1])


def test_results_inside_the_input_are_not_read_as_people(home, fitted):
    for _ in range(2):
        assert fit(home / "in", home / "in/results") == 0
        people = Saved.find(home / "in/results", "study")[0].table("people")
        assert len(people) == 8
    assert fit(home / "in", home / "elsewhere") == 0
    name = "group/desc-sgimme_paths.tsv"
    assert tables(home / "elsewhere")[name] == tables(fitted / "out")[name]


def test_a_page_shows_no_network_of_other_series(root, tmp_path):
    out, flags = tmp_path / "out", ("--no-ergodicity", "--resamples", 0)
    figure = "sub-01/figures/*_network.svg"
    people = ("--participant-label", "01", "02", "03")
    assert main(arguments(root, out, "group", *people, *flags)) == 0
    assert list(out.glob(figure))
    other = ("--participant-label", "01", "--regions", "ACC 21")
    assert main(arguments(root, out, "participant", *other)) == 0
    assert "Run the group level again" in (out / "sub-01.html").read_text()
    assert not list(out.glob(figure)) and list(out.glob(figure.replace("01", "02")))
    assert main(arguments(root, out, "group", *people, *flags)) == 0
    assert "Run the group level again" not in (out / "sub-01.html").read_text()
    assert list(out.glob(figure))


def test_a_removed_person_keeps_no_page(app, root, out):
    shutil.rmtree(root / "sub-08")
    code, said = app(root, out, "group")
    assert code == 0 and "sub-08 is no longer in the input" in said
    assert not [name for name in files(out) if "sub-08" in name]
    assert list(out.glob("logs/*/previous/sub-08/func/*_timeseries.tsv"))


def test_each_section_of_a_file_keeps_its_own_values(tmp_path):
    (tmp_path / "a.toml").write_text("[ergodicity]\nalpha = 0.2\nas_published = true\n")

    def settings(*flags):
        call = ["in", "out", "group", "--config-file", str(tmp_path / "a.toml"), *flags]
        return settings_of(build_parser().parse_args(call))

    assert (settings().ergodicity.alpha, settings().ergodicity.as_published) == (0.2, True)
    assert (settings().gimme.alpha, settings().gimme.as_published) == (0.05, False)
    flagged = settings("--alpha", "0.01")
    assert flagged.gimme.alpha == flagged.ergodicity.alpha == 0.01


NAMES = st.sampled_from(["a.tsv", "sub/b.tsv", "c.svg"])
VERSIONS = st.dictionaries(NAMES, st.sampled_from(["one", "two"]), min_size=1)


@given(st.lists(st.tuples(VERSIONS, st.none() | NAMES), min_size=1, max_size=4))
def test_no_table_and_no_edit_is_ever_lost(tmp_path_factory, runs):
    home = tmp_path_factory.mktemp("publish")
    out, seen = home / "out", set()
    for k, (version, edited) in enumerate(runs):
        for name, text in (version | {"record.json": str(k)}).items():
            (home / str(k) / name).parent.mkdir(parents=True, exist_ok=True)
            (home / str(k) / name).write_text(f"{name} {text}")
        OutputFolder(out, str(k)).publish([Bundle.of_folder(home / str(k), "record.json")])
        own = {name: f"{name} {text}" for name, text in version.items() if name.endswith(".tsv")}
        assert {name: (out / name).read_text() for name in own} == own
        seen |= set(own.values())
        assert seen <= {path.read_text() for path in out.rglob("*.*") if path.is_file()}
        if edited in version and not (out / edited).read_text().startswith("edit"):
            seen.discard((out / edited).read_text())  # which the user overwrites
            (out / edited).write_text(f"edit {k}")
            seen.add(f"edit {k}")


def test_a_manifest_cannot_name_a_file_outside_the_folder(tmp_path):
    (tmp_path / "mine.tsv").write_text("mine")
    outside = Bundle.of_folder(tmp_path, "mine.tsv").files["mine.tsv"]
    Bundle(tmp_path / "out", "a.json", {"../mine.tsv": outside}).write_manifest()
    OutputFolder(tmp_path / "out").publish([], withdraw=["a.json"])
    assert (tmp_path / "mine.tsv").exists()


@given(st.lists(st.text("=+-@'1aA(", min_size=1), min_size=1, max_size=4, unique=True))
def test_text_is_no_formula_and_reads_back(tmp_path_factory, names):
    path = tmp_path_factory.mktemp("text") / "a.tsv"
    write_tsv(path, pd.DataFrame({"region": names, f"={names[0]}": -1.5}))
    cells = path.read_text().split()
    assert not [c for c in cells if c[0] == "=" or (c[0] in "+-@" and set(c[1:]) - set("15."))]
    assert read_tsv(path).to_dict("list") == {"region": names, f"={names[0]}": [-1.5] * len(names)}


def test_no_page_or_sidecar_holds_a_folder_of_the_machine(finished, fitted):
    for out in (finished, fitted / "out"):
        folder = str(out.parent).encode()
        assert not [name for name, content in contents(out).items() if folder in content]


def test_folders_are_cut_from_commands_messages_and_links():
    assert argument_without_folders("--atlas=/home/jo doe/a.nii") == "--atlas=.../a.nii"
    assert argument_without_folders("{id}/a.csv") == "{id}/a.csv"
    message = "/home/jo/a.tsv: 3/4 of sub-1/func/b.tsv; see https://doi.org/10.1/x"
    assert without_folders(message) == message.replace("/home/jo", "...")
    assert link_to(Path("/data/study/in"), Path("/data/study/out")) == "../in"
    assert link_to(Path("/home/jo/in"), Path("/scratch/out")) == "sourcedata/in"
