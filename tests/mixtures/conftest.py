import json

import pandas as pd
import pytest


@pytest.fixture(scope="session")
def reference(shared):
    """Load a reference file by name, with its input table."""

    def load(name):
        folder = shared / "reference" / "mixtures"
        stored = json.loads((folder / f"{name}.json").read_text(encoding="utf-8"))
        return stored, pd.read_csv(folder / stored["input"], sep="\t")

    return load
