"""What a released version wrote opens, whole."""

import shutil

import pytest

from bids_sgimme.cli import app, tools
from tests.workflows.studies import tables

COMMANDS = {
    "from-tables": (tools.main, ["ergodicity", "tables", "from-tables"], "report.html"),
    "from-app": (app.main, ["fmriprep", "from-app", "group"], "group.html"),
}


@pytest.fixture(params=COMMANDS)
def released(request, shared, tmp_path, monkeypatch):
    """A copy of one released output; what runs its command again; and its page."""
    copy = shutil.copytree(
        shared / "released/2113f2c", tmp_path / "a", copy_function=shutil.copyfile
    )
    for folder in (copy, *filter(lambda path: path.is_dir(), copy.rglob("*"))):
        folder.chmod(0o755)
    monkeypatch.chdir(copy)
    main, call, page = COMMANDS[request.param]
    out = copy / request.param
    return out, lambda *flags: main([*call, *map(str, flags)]), out / page


def test_the_pages_are_rebuilt(released):
    out, run, page = released
    before, pages = tables(out), sorted(out.glob("*.html"))
    for path in pages:
        path.unlink()
    assert run("--reports-only") == 0
    assert tables(out) == before and sorted(out.glob("*.html")) == pages
    assert "ergodic" in page.read_text() and "Gates" in page.read_text()


def test_the_saved_settings_run_again_into_the_same_folder_and_nothing_is_lost(released):
    out, run, page = released
    before, old_page = tables(out), page.read_bytes()
    figure = next(out.glob("group/figures/*_fit.svg"))
    figure.write_text("edited")
    assert run("--config-file", *out.glob("logs/*/bids-sgimme.toml"), "--nprocs", 1) == 0
    kept = [out, *out.glob("logs/*/previous")]
    everything = {item for folder in kept for item in tables(folder).items()}
    assert before.items() <= everything and figure.read_text() == "edited"
    assert old_page in [(folder / page.name).read_bytes() for folder in kept]
    assert next(name for name in before if name.endswith("_paths.tsv")) in tables(out)
