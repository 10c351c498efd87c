import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["NIPYPE_NO_ET"] = "1"  # tests make nipype interfaces of their own
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the tests' processes fill the CPUs

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference outputs, which may not be redistributed."""
    folder = Path(os.environ.get("SGIMME_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "reference").is_dir():
        pytest.skip(f"{folder} does not hold the reference data; set SGIMME_SHARED")
    return folder.resolve()
