import os
import shutil

import pytest

from bids_sgimme.cli.app import main
from tests.workflows.studies import arguments, without_figures, write_study


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Eight people's fMRI. Not to be changed."""
    return write_study(tmp_path_factory.mktemp("study") / "fmriprep")


@pytest.fixture(scope="session")
def finished(study):
    """The output of one undisturbed run. Not to be changed."""
    with pytest.MonkeyPatch.context() as patch:
        without_figures(patch.setattr)
        assert main(arguments(study, study.parent / "out", "group")) == 0
    return study.parent / "out"


@pytest.fixture
def root(study, tmp_path):
    return shutil.copytree(study, tmp_path / "fmriprep")


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "out")


@pytest.fixture
def app(capsys, monkeypatch):
    """Run the app in this process, without figures; return its exit code and what it said."""
    without_figures(monkeypatch.setattr)

    def run(*given):
        return main(arguments(*given)), capsys.readouterr().err

    return run


@pytest.fixture(autouse=True)
def no_allocation(monkeypatch):
    """The tests may themselves run in a job."""
    for name in list(os.environ):
        if name.startswith(("SLURM_", "SBATCH_")):
            monkeypatch.delenv(name)
