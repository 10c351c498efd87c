"""The report's chapter on what an earlier run's model and effects show in new people."""

from typing import Any

import pandas as pd

from bids_sgimme.comparison.glossary import REPLICATION_GLOSSARY
from bids_sgimme.comparison.report import TEXT
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, Verdict, listing, strength_of
from bids_sgimme.report.wording import counted, joined, p_equals

_TESTS = ("discovery", "effect", "ci_low", "ci_high", "p", "q", "replicated", "reversed")


def _counts(table: pd.DataFrame, what: str) -> str:
    """Return, for example, "2 of the discovery's 5 findings recur, and 1 is reversed"."""
    count, turned, untested = (
        table["replicated"].sum(),
        table["reversed"].sum(),
        table["p"].isna().sum(),
    )
    verb = "recurs" if count == 1 else "recur"
    parts = [f"{count} of the discovery's {counted(len(table), what)} {verb}"]
    if len(table) == 1:
        parts = [f"the discovery's one {what} {'recurs' if count else 'does not recur'}"]
    if turned:
        parts.append(f"{turned} {'is' if turned == 1 else 'are'} reversed")
    if untested:
        parts.append(f"{untested} cannot be tested here")
    return joined(parts)


def _pattern_verdict(row: Any, effects: pd.DataFrame, alpha: float) -> Verdict:
    question = f"Does the effect of {row.tested} ({row.contrast}) replicate?"
    if not row.discovered:
        return Verdict(question, "The discovery found none, so there is nothing to replicate.")
    own = effects[(effects["tested"] == row.tested) & (effects["contrast"] == row.contrast)]
    singly = f"; singly, {_counts(own, 'finding')}" if len(own) else ""
    if row.reversed:
        evidence = f"d = {row.d:.2f}, two-sided {p_equals(2 * (1 - row.p))}{singly}"
        return Verdict(question, "No: its pattern is reversed here.", "descriptive", evidence)
    evidence = f"d = {row.d:.2f}, one-sided {p_equals(row.p)}"
    if p_equals(row.q) != p_equals(row.p):
        evidence += f", {p_equals(row.q, 'q')}"
    if row.replicated:
        answer = "Yes, its pattern recurs here."
        return Verdict(question, answer, strength_of(row.q, alpha), evidence + singly)
    power = f"; power was 80% for d = {row.detectable_d:.2f}"
    return Verdict(question, "No evidence that it recurs.", "none", evidence + power + singly)


def _applied(saved: Saved, sizes: "pd.Series[int]") -> str:
    summary = saved.summary
    placed = f"They fall into its subgroups as {joined([f'{n} in {k}' for k, n in sizes.items()])}."
    finding = (
        f"A model of {summary['DiscoveryPeople']} people was applied to {sizes.sum()}, with no new "
        f"search. {placed if summary['Subgroups'] > 1 else 'It has no subgroups.'} Their "
        f"log-likelihood is {summary['Score']:.3f} per time point."
    )
    if summary["DiscoveryScore"] is not None:
        finding += f" The discovery's own was {summary['DiscoveryScore']:.3f}."
    return finding


def replication_chapters(saved: Saved) -> list[Chapter]:
    """Return the chapter on the replication."""
    alpha, shared = saved.summary["Alpha"], saved.table("sharedreplication", TEXT)
    sizes = saved.table("applied")["subgroup"].dropna().astype(int).value_counts().sort_index()
    answer = "Too few new people to tell." if len(shared) else "There were none."
    if shared["p"].notna().any():
        answer = _counts(shared, "shared connection")
        answer = f"{answer[0].upper()}{answer[1:]}."
    recur = Verdict(
        question="Do the shared connections replicate?",
        answer=answer,
        evidence=f"the same sign in {sizes.sum()} new people, at q ≤ {alpha:g}",
    )
    headed, pair = REPLICATION_GLOSSARY.headed, ("first", "second", "lag")
    verdicts, listings = [recur], [listing("Shared connections", shared, headed(*pair, *_TESTS))]
    if saved.has("patternreplication"):
        patterns, effects = (saved.table(f"{n}replication", TEXT) for n in ("pattern", "effect"))
        verdicts += [_pattern_verdict(row, effects, alpha) for row in patterns.itertuples()]
        whole = headed("tested", "contrast", "discovered", "n_people", "r", "d", "p", "q")
        listings.append(listing("Whole patterns", patterns, whole))
        listings.append(listing("Effects", effects, headed("tested", "contrast", *pair, *_TESTS)))
    chapter = Chapter(
        title="Replication",
        verdicts=verdicts,
        findings=[_applied(saved, sizes)],
        cautions=saved.summary["Notes"],
        text="Every p is one-sided, in the discovery's direction. An effect is called reversed if "
        "it has the other sign and survives correction in a two-sided test.",
        listings=listings,
    )
    return [chapter]
