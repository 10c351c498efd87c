"""A change reruns what depends on it, and nothing else; nothing stale is ever used."""

import json
import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_sgimme.cli.app import main
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.io.fingerprints import fingerprint
from bids_sgimme.signals.fmri.extracted import RunJob
from bids_sgimme.study.analysis import Analysis
from tests.workflows.studies import ages, files, tables

STEM = "group/task-rest_atlas-Dosenbach2010"
EVERYONE = {f"sub-0{k}" for k in range(1, 9)}


def rewritten(app, root, out, *flags):
    """Name the people who are extracted again, and the analyses that run again."""
    done, write, execute = set(), RunJob.write, Analysis.execute
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RunJob, "write", lambda job: done.add(job.person) or write(job))
        patch.setattr(Analysis, "execute", lambda a, *rest: done.add(a.name) or execute(a, *rest))
        code, said = app(root, out, "group", *flags)
    assert code == 0, said
    return done & {"gimme", "ergodicity", "profiles", *EVERYONE}


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--nprocs", 2, "--mem", "64G"], set()),
        (["--min-time", 100], set()),
        (["--resamples", 5], {"gimme"}),
        (["--site-column", "none"], {"ergodicity"}),
        (["--random-seed", 1], {"gimme", "ergodicity"}),
        (["--denoise-strategy", "none"], {"gimme", "ergodicity", *EVERYONE}),
    ],
)
def test_a_setting_reruns_what_depends_on_it(flags, expected, app, root, out):
    assert rewritten(app, root, out, *flags) == expected


def test_an_input_reruns_what_depends_on_it(app, root, out):
    path = next(root.glob("sub-03/func/*confounds*.tsv"))
    os.utime(path)
    assert rewritten(app, root, out) == {"sub-03"}
    table = pd.read_csv(path, sep="\t")
    table.loc[50, "framewise_displacement"] = 3.0
    table.to_csv(path, sep="\t", index=False, na_rep="n/a")
    assert rewritten(app, root, out) == {"sub-03", "gimme", "ergodicity"}
    path = root / "participants.tsv"
    path.write_text(path.read_text().replace("\t20", "\t61"))
    assert rewritten(app, root, out) == {"gimme", "ergodicity"}


def test_profiles_depend_on_the_columns_that_they_use(app, root, out):
    (root / "phenotype").mkdir()
    path, ids = root / "phenotype" / "scores.tsv", [f"sub-{k:02}" for k in range(1, 61)]
    values = np.random.default_rng(0).normal(size=(60, 3))
    table = pd.DataFrame(values, pd.Index(ids, name="participant_id"), ["a", "b", "unused"])
    flags = ("--indicators", "a", "b", "--max-profiles", 2, "--profile-starts", 10)
    for column, expected in (("a", {"profiles"}), ("unused", set()), ("b", {"profiles"})):
        table.loc["sub-09", column] += 1
        table.to_csv(path, sep="\t")
        assert rewritten(app, root, out, *flags) == expected


def test_other_code_reruns_everything(app, root, out, monkeypatch):
    monkeypatch.setattr("bids_sgimme.io.fingerprints._code", lambda: ["edited source"])
    assert rewritten(app, root, out) == {"gimme", "ergodicity", *EVERYONE}


def test_damaged_outputs_are_made_again(app, root, out, finished):
    for pattern in ("sub-02/func/*_timeseries.tsv", f"{STEM}_paths.tsv"):
        path = next(out.glob(pattern))
        path.write_text("".join(path.read_text().splitlines(keepends=True)[:-3]))
    assert rewritten(app, root, out) == {"sub-02", "gimme"}
    (out / f"{STEM}_analysis-ergodicity_summary.json").write_text('{"Form')
    assert rewritten(app, root, out) == {"ergodicity"}
    assert tables(out) == tables(finished)


def test_a_person_extracted_with_other_settings_is_not_mixed_in(app, root, out, finished):
    assert app(root, out, "participant", "--participant-label", "04", "--global-signal")[0] == 0
    assert tables(out) != tables(finished)
    assert rewritten(app, root, out) == {"sub-04"}
    assert tables(out) == tables(finished)


def test_people_who_are_no_longer_analysed_keep_no_results(app, root, out):
    (out / "sub-08.html").write_text("an earlier network")
    assert app(root, out, "group", "--participant-label", *sorted(EVERYONE)[:6])[0] == 0
    assert "an earlier network" not in (out / "sub-08.html").read_text()
    for name, content in tables(out).items():
        assert name.startswith("sub-") or not re.search(b"sub-0[78]", content), name
    assert list(out.glob("sub-06/func/*relmat*")) and not list(out.glob("sub-07/func/*relmat*"))


def test_another_atlas_is_kept_but_stays_out_of_the_report(app, root, out, finished, tmp_path):
    atlas = tmp_path / "atlas-Few.tsv"
    places = pd.read_csv(out / f"{STEM}_regions.tsv", sep="\t").rename(columns={"region": "name"})
    places.to_csv(atlas, sep="\t", index=False)
    code, said = app(root, out, "group", "--atlas", atlas)
    assert code == 0 and "earlier runs (" in said and "task-rest_atlas-Dosenbach2010" in said
    assert STEM not in {saved.stem for saved in Saved.find(out)}
    assert not re.search("<h[12][^>]*>[^<]*Dosenbach", (out / "group.html").read_text())
    (kept,) = out.glob("logs/*/previous/group.html")
    assert kept.read_bytes() == (finished / "group.html").read_bytes()
    crossed = [s.table("memberships") for s in Saved.find(out, "mixtures")]
    assert not any("Dosenbach" in column for table in crossed for column in table)
    assert rewritten(app, root, out) == set()
    assert STEM in {saved.stem for saved in Saved.find(out, "gimme")}


def test_an_analysis_that_is_turned_off_leaves_nothing(app, root, out):
    own = Saved.of(out, STEM, "ergodicity").summary["Files"]
    assert rewritten(app, root, out, "--no-ergodicity") == set()
    assert own and not set(own) & set(files(out))


def test_the_saved_settings_repeat_the_run(root, out, capsys, app):
    (config,) = out.glob("logs/*/bids-sgimme.toml")
    assert main([str(root), str(out), "group", "--config-file", str(config)]) == 0
    said = capsys.readouterr().err
    assert "gimme results are up to date" in said and "to extract" not in said


def test_outputs_carry_their_format_and_a_later_one_is_left_alone(app, root, out):
    marked = ["dataset_description.json", "group/*_summary.json", "sub-*/func/*_timeseries.json"]
    for pattern in marked:
        assert {json.loads(p.read_text())["FormatVersion"] for p in out.glob(pattern)} == {2}
    path = out / marked[0]
    path.write_text(json.dumps(json.loads(path.read_text()) | {"FormatVersion": 3}))
    before = ages(out)
    code, said = app(root, out, "group")
    assert (code, ages(out)) == (73, before) and "output format 3" in said


def test_pages_and_methods_are_rebuilt_without_the_input(app, root, out, capsys):
    shutil.rmtree(root)
    for page in out.glob("*.html"):
        page.unlink()
    assert app(root, out, "group", "--reports-only")[0] == 0
    assert {page.stem for page in out.glob("*.html")} == {"group", *EVERYONE}
    assert main([str(root), str(out), "group", "--boilerplate-only"]) == 0
    assert "Gates" in capsys.readouterr().out


VALUES = st.recursive(
    st.none() | st.integers(0, 3) | st.text("ab", max_size=2), lambda inner: st.lists(inner)
)


@given(VALUES, VALUES)
def test_fingerprints_agree_only_for_equal_inputs(one, other):
    assert (fingerprint(one) == fingerprint(other)) == (one == other)


@given(st.integers(0, 4999))
def test_every_cell_counts_but_not_the_layout_in_memory(cell):
    values = np.arange(5000.0).reshape(50, 100)
    before = fingerprint(pd.DataFrame(values))
    assert fingerprint(pd.DataFrame(np.asfortranarray(values))) == before
    values.flat[cell] += 1e-9
    assert fingerprint(pd.DataFrame(values)) != before
