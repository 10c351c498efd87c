import json
import warnings

import pandas as pd
import pytest
import rdata


@pytest.fixture(scope="session")
def reference(shared):
    """Load a reference file by name, with its input table."""

    def load(name):
        folder = shared / "reference" / "mixtures"
        stored = json.loads((folder / f"{name}.json").read_text(encoding="utf-8"))
        return stored, pd.read_csv(folder / stored["input"], sep="\t")

    return load


@pytest.fixture(scope="session")
def r_table(shared):
    """Load one of the public tables that R packages ship."""

    def load(name):
        with warnings.catch_warnings(action="ignore"):  # of R classes that it does not know
            tables = rdata.read_rda(shared / "data" / "growth" / f"{name}.rda")
        return tables[name].rename(columns=str).reset_index(drop=True)

    return load
