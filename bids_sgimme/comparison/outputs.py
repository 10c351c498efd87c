"""Write comparisons of networks: one set of tables, with a column for what was tested."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from bids_sgimme.comparison.contrasts import Design
from bids_sgimme.comparison.driver import Tester, with_key
from bids_sgimme.comparison.methods import comparison_methods
from bids_sgimme.comparison.results import NetworkComparison
from bids_sgimme.io.derivatives import Writer
from bids_sgimme.study.participants import participants

#: The field of a result behind each table.
_FIELDS = {
    "comparison": "tests",
    "connections": "connections",
    "summaries": "summaries",
    "correlations": "correlations",
    "measureeffects": "measures",
    "prediction": "prediction",
    "sample": "sample",
    "uncompared": "exclusions",
}


def record_of(design: Design, omnibus_p: float) -> dict[str, Any]:
    """Return a test's entry under ``Tests`` in a summary."""
    terms = {
        term.label: {
            "Kind": term.kind,
            "Score": term.score,
            "Groups": term.groups,
            "Conditions": term.conditions,
        }
        for term in (contrast.term for contrast in design.contrasts)
    }
    return {
        "Column": design.question.column,
        "By": design.question.by,
        "Paired": design.question.by is not None,
        "Contrasts": terms,
        "People": len(design.table),
        "Families": design.n_families,
        "OmnibusP": omnibus_p,
        "AdjustedFor": design.covariates,
        "Notes": list(design.notes),
    }


def participants_of(design: Design, what: str = "Test") -> dict[str, Any]:
    """Return a test's entry under ``Participants`` in a summary."""
    return participants(f"{what} of {design.question.name}", design.table.index, design.excluded)


def write_comparisons(
    writer: Writer, results: Sequence[NetworkComparison], tester: Tester
) -> dict[str, Any]:
    """Write the tables, and return their part of the summary."""
    tests = {own.design.question.name: own for own in results}
    for name, field in _FIELDS.items():
        writer.table(name, with_key("tested", {k: getattr(own, field) for k, own in tests.items()}))
    if matched := {name: own.matched for name, own in tests.items() if len(own.matched)}:
        writer.table("matched", with_key("tested", matched))
    pairs = results[0].connections[["first", "second"]]
    return {
        "Variables": pd.unique(pairs.to_numpy().ravel()).tolist(),
        "Tests": {name: record_of(own.design, own.omnibus_p) for name, own in tests.items()},
        "Participants": [participants_of(own.design) for own in results],
        "Alpha": tester.alpha,
        "Permutations": tester.n_permutations,
        "Methods": comparison_methods(results, tester),
    }
