import os

import pytest
from hypothesis import settings

from tests.shared_data import SHARED

os.environ["NIPYPE_NO_ET"] = "1"  # tests make nipype interfaces of their own
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the tests' processes fill the CPUs

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference outputs, which may not be redistributed."""
    if not (SHARED / "reference").is_dir():
        pytest.skip(f"{SHARED} does not hold the reference data; set SGIMME_SHARED")
    return SHARED.resolve()


@pytest.fixture
def no_page(monkeypatch):
    """Leave the chapters out of the report, whose figures take most of a small run's time."""
    monkeypatch.setattr("bids_sgimme.report.articles._chapters", lambda *_: [])
