"""What a comparison found, in sentences. To survive correction always means q ≤ alpha."""

from typing import Any

import pandas as pd

from bids_sgimme.comparison.methods import adjusted_for
from bids_sgimme.report.blocks import Verdict, strength_of
from bids_sgimme.report.wording import counted, joined, p_equals

#: A test's entry under ``Tests`` in a summary, or one of the entries under its ``Contrasts``.
Record = dict[str, Any]
MAX_NAMED = 3
#: A planted path with a larger weight than this says nothing to a reader.
MAX_PATH = 1.5


def connection_name(row: Any) -> str:
    """Return, for example, 'A – B', or 'A → B (lagged)'."""
    return f"{row.first} → {row.second} (lagged)" if row.lag else f"{row.first} – {row.second}"


def _over_time(term: Record, effect: float) -> str:
    first, last = term["Conditions"][0], term["Conditions"][-1]
    if term["Kind"] == "curvature":
        return f"{'dips' if effect > 0 else 'peaks'} between {first} and {last}"
    return f"{'rises' if effect > 0 else 'falls'} from {first} to {last}"


def direction(term: Record, effect: float) -> str:
    """Say what an effect's sign means: 'is higher in patient than in control', for example."""
    score, groups, kind = term["Score"], term["Groups"], term["Kind"]
    higher = "higher" if effect > 0 else "lower"
    if term["Conditions"] and groups:
        return f"{_over_time(term, effect)} in {groups[1]}, relative to {groups[0]}"
    if term["Conditions"] and score:
        return f"{_over_time(term, effect)} in people with higher {score}, relative to the others"
    if kind in ("trend", "curvature"):
        return _over_time(term, effect)
    if pair := groups or term["Conditions"]:
        low, high = pair if effect > 0 else pair[::-1]
        suffix = f", {kind} people" if kind in ("within", "between") else ""
        return f"is higher in {high} than in {low}{suffix}"
    if kind == "within":
        return f"is {higher} when a person's {score} is higher than their own mean"
    if score:
        return f"is {higher} in people with higher {score}"
    return f"is {'above' if effect > 0 else 'below'} zero"


def relation(about: Record) -> str:
    """Return 'vary with' for a test of a score, and 'differ by' for one of groups."""
    return "vary with" if any(t["Score"] for t in about["Contrasts"].values()) else "differ by"


def over_conditions(about: Record) -> str:
    """Return 'over sessions' for a course, and 'between sessions' for pairs."""
    is_course = any(term["Kind"] == "trend" for term in about["Contrasts"].values())
    return f"{'over' if is_course else 'between'} {about['By']}s"


def _wording(about: Record) -> tuple[str, str]:
    """Return the question, and the claim that answers it with yes."""
    column = about["Column"]
    if column and about["By"]:
        change = f"the change {over_conditions(about)}"
        return f"Does {change} depend on {column}?", f"{change} depends on {column}"
    verb = f"change {over_conditions(about)}" if about["By"] else f"{relation(about)} {column}"
    return f"Do networks {verb}?", f"networks {verb}"


def evidence(about: Record) -> str:
    """Give the p of the whole, and whom and what it rests on."""
    families = f" in {about['Families']:,} families" if about["Families"] else ""
    people = counted(about["People"], "person", "people") + families
    return f"{p_equals(about['OmnibusP'])}; {people}, {adjusted_for(about['AdjustedFor'])}"


def _detectable(row: "pd.Series[Any]") -> str:
    path, d = row["detectable_path"], row["detectable_d"]
    planted = f" (a path of {path:.2f})" if path <= MAX_PATH else ""
    return "" if pd.isna(d) else f"; power was 80% for d = {d:.2f}{planted} on one connection"


def clearest_of(connections: pd.DataFrame, alpha: float) -> tuple[str, pd.DataFrame]:
    """Return how to introduce the clearest tests, and those: all that survive, or else one."""
    ordered = connections.sort_values("p", kind="stable")
    if len(found := ordered[ordered["q"] <= alpha]):
        return "Most clearly,", found
    return "No single connection survives correction; as a lead only,", ordered[:1]


def _clearest(about: Record, connections: pd.DataFrame, alpha: float) -> str:
    """Say where the effect is clearest and which way it goes, for up to two contrasts."""
    opening, rows = clearest_of(connections, alpha)
    clauses = [
        f"{connection_name(row)} {direction(about['Contrasts'][row.contrast], row.effect)}"
        for row in rows.drop_duplicates("contrast").head(2).itertuples()
    ]
    return f"{opening} {', and '.join(clauses)}."


def verdict(
    about: Record, whole: "pd.Series[Any]", connections: pd.DataFrame, alpha: float
) -> Verdict:
    """Answer the question by the test of the whole network, a row of ``comparison.tsv``."""
    (question, claim), p = _wording(about), about["OmnibusP"]
    if p > alpha:
        shown = evidence(about) + _detectable(whole)
        return Verdict(question, f"No evidence that {claim}.", "none", shown)
    answer = f"Yes, {claim}. {_clearest(about, connections, alpha)}"
    return Verdict(question, answer, strength_of(p, alpha), evidence(about))


def single_connections(whole: "pd.Series[Any]", connections: pd.DataFrame, alpha: float) -> str:
    """Say where the effect lies."""
    tests, count = counted(int(whole["n_tests"]), "test"), int(whole["n_fdr"])
    start = f"Of {tests} of single connections, "
    if not count:
        power = _detectable(whole) if whole["p"] <= alpha else ""
        return f"{start}none survives correction (q ≤ {alpha:g}){power}."
    clearest = connections[connections["q"] <= alpha].nsmallest(MAX_NAMED, "p")
    named = "; ".join(
        f"{connection_name(row)} ({row.contrast}: d = {row.d:.2f})" for row in clearest.itertuples()
    )
    lead = " Without the test of the whole, this is only a lead." if whole["p"] > alpha else ""
    return (
        f"{start}{count:,} {'survives' if count == 1 else 'survive'} correction (q ≤ {alpha:g}). "
        f"The stricter family-wise p is at most {alpha:g} for {int(whole['n_fwe']) or 'none'}. "
        f"Clearest: {named}.{lead}"
    )


def other_families(families: pd.DataFrame, prediction: pd.DataFrame) -> str:
    """Give the same test on the other families of measures, and the best prediction."""
    others = [f"{name} ({p_equals(p)})" for name, p in families["p"].drop("connections").items()]
    best = prediction.sort_values("p", kind="stable").drop_duplicates("family")
    scores = [
        f"{row.metric} = {row.score:.2f} from {row.family} ({p_equals(row.p)})"
        for row in best.sort_values("family").itertuples()
    ]
    several = " at best" if len(prediction) > len(best) else ""
    return (
        f"The same test was made on {joined(others)}. Prediction in people who were held out "
        f"gives{several} {joined(scores)}."
    )


def measure_findings(
    about: Record, families: pd.DataFrame, effects: pd.DataFrame, alpha: float
) -> list[str]:
    """Name the clearest of the measures that survive correction, in each significant family."""
    sentences = []
    for family, own in effects[effects["q"] <= alpha].groupby("family", sort=False):
        if families.loc[family, "p"] <= alpha:
            row = next(own.nsmallest(1, "p").itertuples())
            way = direction(about["Contrasts"][row.contrast], row.effect)
            name = f"that of {row.measure}" if family == "autoregressions" else row.measure
            count = counted(len(own), "test survives", "tests survive")
            sentences.append(f"Among the {family}, {count} correction. Most clearly, {name} {way}.")
    return sentences


def matched_finding(tested: str, row: "pd.Series[Any]") -> str:
    """Say what the test gave in people matched on motion, a row of ``matched.tsv``."""
    start = f"Head motion ({row['motion']}) goes with {tested}"
    if pd.isna(row["p"]):
        return f"{start}, and too few people ({row['n_people']}) can be matched to repeat the test."
    alike = "" if pd.isna(row["r"]) else f", and its effects correlate {row['r']:.2f} with these"
    return (
        f"{start}, so the test was repeated in {row['n_people']} people matched on motion. There "
        f"it gives {p_equals(row['p'])}{alike}."
    )


def reliability_finding(reliability: pd.DataFrame, agreement: pd.DataFrame) -> str:
    """Say how far strengths, people and subgroups recur."""
    icc, sentences = reliability["icc"].dropna(), []
    if len(icc):
        sentences.append(
            f"Across conditions, the median connection has an ICC of {icc.median():.2f} (quartiles "
            f"{icc.quantile(0.25):.2f} and {icc.quantile(0.75):.2f})."
        )
    sentences.append(
        f"People are recognised from another condition {agreement['recognised'].mean():.0%} of the "
        f"time, where chance is {agreement['chance'].mean():.1%}."
    )
    if agreement["adjusted_rand"].isna().all():
        return " ".join(sentences)
    index = agreement["adjusted_rand"].mean()
    return " ".join([*sentences, f"Subgroups agree with an adjusted Rand index of {index:.2f}."])
