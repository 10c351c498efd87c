"""Screen every connection against every phenotype. It explores, and confirms nothing."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.comparison.codes import as_scores
from bids_sgimme.comparison.contrasts import Contrast, Question
from bids_sgimme.comparison.covariates import Adjustment
from bids_sgimme.comparison.design import design_of
from bids_sgimme.comparison.sandwich import estimate
from bids_sgimme.core.compiled import Ints
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.privacy import identifying_columns, pool_rare, words_of
from bids_sgimme.core.statistics import fdr, is_categorical
from bids_sgimme.core.workers import SERIAL, Workers

MIN_PEOPLE = 10
#: Of each phenotype's tests, the table keeps this many with the smallest p.
MAX_ROWS = 2000
COLUMNS = [
    *("source", "target", "lag", "variable", "contrast", "n_people", "test", "effect_name"),
    *("effect", "ci_low", "ci_high", "d", "p", "higher_in", "q"),
]
#: What spreadsheets, pandas and R call a column that numbers the rows or the people.
_NUMBERING = r"(unnamed|index|level|row|x|v|sub|subj|subject|participant|person|no|nr)( \d+)*"


def _unscreenable(column: "pd.Series[Any]") -> str | None:
    known = column.dropna()
    whole = not pd.api.types.is_numeric_dtype(known) or (known % 1 == 0).all()
    if re.fullmatch(_NUMBERING, words_of(column.name)) and known.is_unique and whole:
        return "it numbers the rows."
    if known.nunique() > 1 and is_categorical(known) and pool_rare(known).nunique() < 2:
        return "fewer than two categories have five people."
    return f"fewer than {MIN_PEOPLE} people have it." if len(known) < MIN_PEOPLE else None


def _higher_in(contrast: Contrast, effects: "pd.Series[float]") -> Any:
    if contrast.term.groups is None:
        return None
    return np.where(effects > 0, contrast.term.groups[1], contrast.term.groups[0])


def _screen_one(
    strengths: pd.DataFrame,
    connections: pd.DataFrame,
    people: pd.DataFrame,
    name: str,
    adjustment: Adjustment,
    alpha: float,
) -> tuple[pd.DataFrame, str]:
    """Return one phenotype's tests, and what they are adjusted for."""
    if is_categorical(people[name]) or name in adjustment.categorical:
        people = people.assign(**{name: pool_rare(people[name])})
    adjustment = as_scores(people, [name, *adjustment.columns], adjustment)
    design, parts = design_of(people, Question(name), adjustment), []
    for contrast in design.contrasts:
        found = estimate(contrast, strengths.to_numpy(), alpha).table
        found["higher_in"] = _higher_in(contrast, found["effect"])
        parts.append(connections.join(found).assign(contrast=contrast.label))
    table = pd.concat(parts, ignore_index=True)
    table = table.assign(
        variable=name,
        n_people=len(design.table),
        test="exploratory adjusted regression",
        effect_name="difference" if design.contrasts[0].term.groups else "slope",
        q=fdr(table["p"]),
    )
    table = table.rename(columns={"first": "source", "second": "target"})
    return table, ", ".join(design.covariates)


def screen(
    strengths: pd.DataFrame,
    connections: pd.DataFrame,
    people: pd.DataFrame,
    phenotypes: list[str],
    adjustment: Adjustment,
    alpha: float = 0.05,
    workers: Workers = SERIAL,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Test each of these columns of ``people``, whose rows are those of ``strengths``.

    Returns the tests, with ``q`` over each phenotype's own, and a row for each phenotype that
    counts its findings or says why it was not tested. One that could identify people is in neither.
    """
    private = identifying_columns(people[phenotypes])
    names = [name for name in phenotypes if name not in private]
    rows: list[dict[str, Any]] = [{"variable": name} for name in names]
    found: dict[int, pd.DataFrame] = {}

    def test(positions: Ints) -> None:
        for k in positions.tolist():
            name, row = names[k], rows[k]
            row["not_tested"] = _unscreenable(people[name])
            if row["not_tested"] is not None:
                continue
            try:
                table, row["adjusted_for"] = _screen_one(
                    strengths, connections, people, name, adjustment, alpha
                )
            except DataError as error:
                row["not_tested"] = f"{error.reason.cause}."
                continue
            row |= {"n_people": table["n_people"][0], "n_tests": table["p"].count()}
            row |= {"n_fdr": (table["q"] <= alpha).sum(), "smallest_q": table["q"].min()}
            found[k] = table.nsmallest(MAX_ROWS, "p").sort_index()[COLUMNS]

    workers.run(test, np.arange(len(names)), "Screening phenotypes")
    parts = [found[k] for k in sorted(found)]
    counts = dict.fromkeys(("n_people", "n_tests", "n_fdr"), "Int64")
    columns = ["variable", *counts, "smallest_q", "adjusted_for", "not_tested"]
    tests = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=COLUMNS)
    return tests, pd.DataFrame(rows, columns=columns).astype(counts)
