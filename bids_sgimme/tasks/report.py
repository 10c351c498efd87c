"""The report's chapters on the connections that change during an event."""

from typing import Any

import pandas as pd

from bids_sgimme.comparison.findings import clearest_of, connection_name, direction, evidence
from bids_sgimme.comparison.report import effect_pictures, listing_by_p
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, Verdict, strength_of
from bids_sgimme.report.reporter import shared_range
from bids_sgimme.report.wording import counted
from bids_sgimme.tasks.outputs import GLOSSARY

MAX_NAMED = 3
_TEXT = ("event", "tested", "first", "second", "contrast")
_HOW_TO_READ = (
    "An effect is the connection during the event less the connection at all other times, "
    "including other events. The mean responses to the events were removed first, so responding "
    "to an event is not counted as a change in connection. The effect does not say which of the "
    "two acts on the other. Whatever else happens in step with the event, such as head motion or "
    "a response that varies from one occurrence to the next, can change connections too."
)


def _verdict(about: dict[str, Any], table: pd.DataFrame, alpha: float) -> Verdict:
    event, column, p = about["Event"], about["Column"], about["OmnibusP"]
    if column:
        question = f"Does the change during {event} depend on {column}?"
        claim = f"the change during {event} depends on {column}"
    else:
        question, claim = (
            f"Do connections change during {event}?",
            f"connections change during {event}",
        )
    opening, rows = clearest_of(table, alpha)
    clearest = f" {opening} {_effect(about, next(rows.itertuples()))}."
    return Verdict(
        question=question,
        answer=f"Yes, {claim}.{clearest}" if p <= alpha else f"No evidence that {claim}.",
        strength=strength_of(p, alpha),
        evidence=evidence(about),
    )


def _effect(about: dict[str, Any], row: Any) -> str:
    if about["Column"]:
        how = direction(about["Contrasts"][row.contrast], row.effect)
        return f"the change of {connection_name(row)} {how} (d = {row.d:.2f})"
    return (
        f"{connection_name(row)} {'rises' if row.effect > 0 else 'falls'} by {abs(row.effect):.2f}"
    )


def _finding(about: dict[str, Any], table: pd.DataFrame, alpha: float) -> str:
    found, tests = table[table["q"] <= alpha], counted(table["p"].count(), "test")
    if found.empty:
        return f"Of {tests} of single connections, none survives correction (q ≤ {alpha:g})."
    clearest = "; ".join(
        _effect(about, row) for row in found.nsmallest(MAX_NAMED, "p").itertuples()
    )
    survive = f"{counted(len(found), 'survives', 'survive')} correction (q ≤ {alpha:g})"
    return f"Of {tests} of single connections, {survive}. Clearest: {clearest}."


def _chapter(saved: Saved, about: dict[str, Any], name: str) -> Chapter:
    event, column, alpha = about["Event"], about["Column"], saved.summary["Alpha"]
    kind = "modulationdifferences" if column else "modulation"
    table, limit = saved.table(kind, _TEXT), shared_range(saved, kind)["d"].abs().max()
    table = table[table["event"] == event]
    title, shown = f"Modulation by {event}", ["first", "second", "lag"]
    if column:
        table, title = table[table["tested"] == column], f"{title}: {column}"
        shown.append("contrast")
    else:
        table = table.assign(contrast=f"{event} − other times")
    headings = GLOSSARY.headed(*shown, "effect", "ci_low", "ci_high", "d", "p", "q")
    return Chapter(
        title=title,
        verdicts=[_verdict(about, table, alpha)],
        findings=[_finding(about, table, alpha), *about["Notes"]],
        text=_HOW_TO_READ,
        pictures=effect_pictures(saved, table, name, about["OmnibusP"] <= alpha, limit),
        listings=[listing_by_p(f"{title}: connections", table, headings)],
    )


def chapters(saved: Saved) -> list[Chapter]:
    """Return a chapter for each event, and for each column that its changes were tested on."""
    tests = enumerate(saved.summary["Tests"], 1)
    return [_chapter(saved, about, f"modulation{k}") for k, about in tests]
