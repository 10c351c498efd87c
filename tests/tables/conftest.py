import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from bids_sgimme.io.config import build_settings
from bids_sgimme.tables.series import read_tables


@pytest.fixture(scope="session")
def series():
    """Return what makes a person's signals from a seed."""

    def make(seed, length=60, names="ABC"):
        noise = np.random.default_rng(seed).normal(size=(length, len(names)))
        return pd.DataFrame(lfilter([1], [1, -0.5], noise, axis=0).round(4), columns=list(names))

    return make


@pytest.fixture(scope="session")
def read():
    """Return what reads a file or a folder with these settings."""
    return lambda source, **options: read_tables(source, build_settings(options), as_written=True)


@pytest.fixture
def read_long(tmp_path, read):
    """Return what saves a table as one file, and reads it."""

    def run(table, **options):
        table.to_csv(tmp_path / "long.csv", index=False)
        return read(tmp_path / "long.csv", **options)

    return run
