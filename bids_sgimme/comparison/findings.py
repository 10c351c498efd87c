"""What a comparison found, in sentences."""

from typing import Any

import pandas as pd

from bids_sgimme.comparison.methods import adjusted_for
from bids_sgimme.report.blocks import Verdict, strength_of
from bids_sgimme.report.wording import counted, joined, p_equals

MOST_NAMED = 3


def connection_name(row: Any) -> str:
    """Return, for example, 'A – B', or 'A → B (lagged)'."""
    return f"{row.first} → {row.second} (lagged)" if row.lag else f"{row.first} – {row.second}"


def relation(about: dict[str, Any]) -> str:
    """Return 'vary with' for a test of a score, and 'differ by' for one of groups."""
    return "vary with" if any(t["Score"] for t in about["Contrasts"].values()) else "differ by"


def _wording(about: dict[str, Any]) -> tuple[str, str]:
    """Return the question, and the claim that answers it with yes."""
    column, by = about["Column"], about["By"]
    if column and by:
        change = f"the change between {by}s"
        return f"Does {change} depend on {column}?", f"{change} depends on {column}"
    claim = f"networks change between {by}s" if by else f"networks {relation(about)} {column}"
    return f"Do {claim}?", claim


def _detectable(row: "pd.Series[Any]") -> str:
    path, d = row["detectable_path"], row["detectable_d"]
    planted = f" (a path of {path:.2f})" if path <= 1.5 else ""
    shown = f"; an effect of d = {d:.2f}{planted} on one connection would have shown 4 times in 5"
    return "" if pd.isna(d) else shown


def _strongest(connections: pd.DataFrame, alpha: float) -> str:
    several = connections["contrast"].nunique() > 1
    named = "; ".join(
        f"{connection_name(row)} ({f'{row.contrast}, ' * several}d = {row.d:.2f})"
        for row in connections[connections["q"] <= alpha].nsmallest(MOST_NAMED, "p").itertuples()
    )
    return f"Clearest{'' if several else ', as ' + connections['contrast'].iloc[0]}: {named}."


def verdict(about: dict[str, Any], whole: "pd.Series[Any]", alpha: float) -> Verdict:
    """Answer the question by the test of the whole network, a row of ``comparison.tsv``."""
    question, claim = _wording(about)
    evidence = f"{p_equals(whole['p'])}; {about['People']} people, "
    evidence += adjusted_for(about["AdjustedFor"])
    found = whole["p"] <= alpha
    return Verdict(
        question=question,
        answer=f"Yes, {claim}." if found else f"No evidence that {claim}.",
        strength=strength_of(whole["p"], alpha),
        evidence=evidence if found else evidence + _detectable(whole),
    )


def single_connections(whole: "pd.Series[Any]", connections: pd.DataFrame, alpha: float) -> str:
    """Say where the effect lies."""
    tests, count = counted(int(whole["n_tests"]), "test"), int(whole["n_fdr"])
    if not count:
        none = f"Of {tests} of single connections, none survives correction"
        return f"{none}{_detectable(whole)}." if whole["p"] <= alpha else f"{none}."
    return (
        f"Of {tests} of single connections, {count} survive{'s' * (count == 1)} false-discovery "
        f"and {int(whole['n_fwe']) or 'none'} family-wise correction. "
        + _strongest(connections, alpha)
        + " Without the test of the whole, this is only a lead." * bool(whole["p"] > alpha)
    )


def beside_it(families: pd.DataFrame, prediction: pd.DataFrame) -> str:
    """Give the same test on correlations, and the best cross-validated contrast."""
    best = prediction.sort_values("p", kind="stable").groupby("family", sort=True).head(1)
    scores = [
        f"{row.score:.2f} from {row.family} ({p_equals(row.p)})"
        for row in best.sort_values("family").itertuples()
    ]
    return (
        f"The same test on plain correlations gives {p_equals(families.loc['correlations', 'p'])}. "
        f"In people held out, {'the best ' * (len(prediction) > 2)}{best['metric'].iloc[0]} is "
        f"{joined(scores)}."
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
        return " ".join([*sentences, "No condition shows subgroups whose agreement could be told."])
    index = agreement["adjusted_rand"].mean()
    return " ".join([*sentences, f"Subgroups agree with an adjusted Rand index of {index:.2f}."])


def detectable_subgroups(summary: dict[str, Any]) -> str:
    """Say what subgroups the sample of an S-GIMME summary would have shown, if that is known."""
    if not (about := summary.get("DetectableSubgroups")):
        return ""
    paths = counted(about["Paths"], "path")
    if about["Weight"] is None:
        return f"not even {paths} of {about['Largest']:g} in half of the people would have shown"
    return f"{paths} of {about['Weight']:g} in half of the people would have shown 4 times in 5"
