import pytest

from bids_sgimme.cli.app import main
from tests.signals.fmri.builders import write_atlas


@pytest.fixture
def root(tmp_path):
    return tmp_path / "fmriprep"


@pytest.fixture
def atlas(tmp_path):
    """The flags that choose four parcels."""
    return ["--atlas", write_atlas(tmp_path / "atlas")]


@pytest.fixture
def app(tmp_path, capsys):
    """Run the app into ``out``; return its exit code and what it said."""

    def run(root, level, *flags):
        code = main([str(root), str(tmp_path / "out"), level, "--nprocs", "1", *map(str, flags)])
        return code, capsys.readouterr().err

    return run


@pytest.fixture
def no_figures(monkeypatch):
    """Skip the drawing, which is most of the time that a small run takes."""
    monkeypatch.setattr("bids_sgimme.signals.fmri.extracted.write_figures", lambda *_: {})
