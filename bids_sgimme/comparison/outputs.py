"""Write comparisons of networks: one set of tables, with a column for what was tested."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from bids_sgimme.comparison.measures import Tester
from bids_sgimme.comparison.methods import comparison_methods
from bids_sgimme.comparison.results import NetworkComparison
from bids_sgimme.io.derivatives import Writer

#: The field of a result behind each table.
_FIELDS = {
    "comparison": "tests",
    "connections": "connections",
    "summaries": "summaries",
    "correlations": "correlations",
    "prediction": "prediction",
    "sample": "sample",
    "uncompared": "exclusions",
}


def by_test(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Join tables, with a first column that says what each one tested."""
    return pd.concat(tables, names=["tested"]).reset_index(0).reset_index(drop=True)


def write_comparisons(
    writer: Writer, results: Mapping[str, NetworkComparison], tester: Tester, paired: bool = False
) -> dict[str, Any]:
    """Write the tables, and return their part of the summary."""
    for name, field in _FIELDS.items():
        writer.table(name, by_test({test: getattr(own, field) for test, own in results.items()}))
    about = {
        test: {
            "People": len(own.people),
            "Paired": paired,
            "OmnibusP": own.omnibus_p,
            "AdjustedFor": own.covariates,
            "Notes": own.notes,
        }
        for test, own in results.items()
    }
    pairs = next(iter(results.values())).connections[["first", "second"]]
    return {
        "Variables": pd.unique(pairs.to_numpy().ravel()).tolist(),
        "Tests": about,
        "Alpha": tester.alpha,
        "Permutations": tester.n_permutations,
        "Methods": comparison_methods(results, tester, paired),
    }
