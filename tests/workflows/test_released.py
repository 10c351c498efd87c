"""What a released version wrote opens, whole."""

import json
import shutil

import pandas as pd
import pytest

from bids_sgimme.cli import app, tools
from bids_sgimme.io import migration
from bids_sgimme.io.bundles import Bundle
from bids_sgimme.io.derivatives import SUMMARIES, Saved
from bids_sgimme.io.output_folder import OutputFolder
from tests.workflows.studies import ages, tables

COMMANDS = {
    "from-tables": (tools.main, ["ergodicity", "tables", "from-tables"], "report.html"),
    "from-app": (app.main, ["fmriprep", "from-app", "group"], "group.html"),
}
MARKED = ("dataset_description.json", SUMMARIES, "sub-*/func/*_timeseries.json")


@pytest.fixture(params=["2113f2c", "8e70e04"])
def release(request, shared, tmp_path, monkeypatch):
    """A copy of one release's inputs and outputs, as the working folder."""
    source = shared / "released" / request.param
    copy = shutil.copytree(source, tmp_path / "a", copy_function=shutil.copyfile)
    for folder in (copy, *filter(lambda path: path.is_dir(), copy.rglob("*"))):
        folder.chmod(0o755)
    monkeypatch.chdir(copy)
    return copy


@pytest.fixture(params=COMMANDS)
def released(request, release):
    """One released output; what runs its command again; and its page."""
    main, call, page = COMMANDS[request.param]
    out = release / request.param
    return out, lambda *flags: main([*call, *map(str, flags)]), out / page


def with_previous(out):
    """Return every table, in place or kept in the logs."""
    return {item for at in (out, *out.glob("logs/*/previous")) for item in tables(at).items()}


def test_the_migration_gives_format_2_once_and_keeps_the_earlier_tables(released):
    out, _, _ = released
    before, records = tables(out), {saved.record for saved in Saved.find(out)}
    migration.migrate(OutputFolder(out))
    marked = [json.loads(path.read_text()) for pattern in MARKED for path in out.glob(pattern)]
    assert {content["FormatVersion"] for content in marked} == {2}
    assert before.items() <= with_previous(out)
    assert records <= {saved.record for saved in Saved.find(out)}
    assert {saved.summary["Version"] for saved in Saved.find(out)} == {"0.1.0"}
    assert all(bundle.is_whole() for bundle in Bundle.find(out, "**/*"))
    after = ages(out)
    migration.migrate(OutputFolder(out))
    assert ages(out) == after


def test_steps_change_move_and_drop_tables_and_a_damaged_analysis_is_withdrawn(
    release, monkeypatch
):
    def step(draft):
        draft.put("fit", draft.table("fit").assign(extra=1), {"extra": "One."})
        other = draft.add_sibling("other", {"Note": draft.sibling("study").summary["People"]})
        other.put("selection", draft.table("selection"))
        draft.drop("selection")
        draft.drop("whiteness")

    out = release / "from-tables"
    (out / "group/desc-sgimme_clusters.tsv").unlink()
    before = tables(out)
    steps = (("gimme", step), ("ergodicity", lambda draft: draft.table("clusters")))
    monkeypatch.setattr(migration, "STEPS", steps)
    migration.migrate(OutputFolder(out))
    (gimme,) = Saved.find(out, "gimme")
    assert set(gimme.table("fit")["extra"]) == {1} and not gimme.has("selection")
    assert len(gimme.sibling("other").table("selection")) and gimme.sibling("ergodicity") is None
    assert not list(out.glob("group/*_whiteness.*")) and before.items() <= with_previous(out)


def test_the_pages_are_rebuilt(released):
    out, run, page = released
    before, pages = tables(out), sorted(out.glob("*.html"))
    for path in pages:
        path.unlink()
    assert run("--reports-only") == 0
    assert before.items() <= with_previous(out) and sorted(out.glob("*.html")) == pages
    assert "ergodic" in page.read_text() and "Gates" in page.read_text()


def test_the_saved_settings_run_again_into_the_same_folder_and_nothing_is_lost(released):
    out, run, page = released
    before, old_page = tables(out), page.read_bytes()
    figure = next(out.glob("group/figures/*_fit.svg"))
    figure.write_text("edited")
    assert run("--config-file", *out.glob("logs/*/bids-sgimme.toml"), "--nprocs", 1) == 0
    assert before.items() <= with_previous(out) and figure.read_text() == "edited"
    pages = (page, *out.glob(f"logs/*/previous/{page.name}"))
    assert old_page in [path.read_bytes() for path in pages]
    assert next(name for name in before if name.endswith("_paths.tsv")) in tables(out)


@pytest.mark.parametrize("release", ["8e70e04"], indirect=True)
def test_a_released_model_is_applied_and_its_folder_stays_as_it_is(release):
    before = ages(release / "from-tables")
    flags = ["--apply-from", "from-tables", "--resamples", "0", "--nprocs", "1"]
    assert tools.main(["fit", "tables", "new", *flags]) == 0
    (applied,) = Saved.find(release / "new", "replication")
    people = pd.read_csv("from-tables/group/desc-sgimme_people.tsv", sep="\t")["participant_id"]
    assert any(
        list(applied.table(name).get("participant_id", [])) == list(people)
        for name in applied.summary["Outputs"]
    )
    assert ages(release / "from-tables") == before
