"""What the report says of the results under other denoising."""

import pandas as pd

from bids_sgimme.io.derivatives import Saved
from bids_sgimme.quality.glossary import DENOISING_GLOSSARY
from bids_sgimme.quality.plots import sketch_strategies
from bids_sgimme.report.blocks import Chapter, Verdict, listing, sketched
from bids_sgimme.report.reporter import shared_range
from bids_sgimme.report.wording import joined, rounded_p

#: A finding holds under a strategy only if its effects, or subgroups, agree this well.
MIN_AGREEMENT = 0.5
_DRAWN = ("n_people", "degrees_of_freedom", "qcfc", "reliability", "p", "pattern_agreement")
_NO_OTHER = "Not known: no other strategy could be run."
_TEXT = (
    "Each strategy denoises the same regional series, and the rules of inclusion then apply "
    "anew. All other chapters use the main strategy. QC-FC near its chance level is good. "
    "Reliability is no proof of quality, since artefacts of motion are reliable too. Choose no "
    "strategy for its p value."
)


def _span(values: "pd.Series[float]") -> str:
    return " to ".join(dict.fromkeys(f"{end:.2f}" for end in (values.min(), values.max())))


def _p_span(values: "pd.Series[float]") -> str:
    low, high = rounded_p(values.min()), rounded_p(values.max())
    return f"p = {low} in each" if low == high else f"p from {low} to {high}"


def _every(done: pd.DataFrame, rows: pd.DataFrame) -> str:
    return f"all {len(done)} strategies" + (" that could be run" if len(done) < len(rows) else "")


def _verdict(tested: str, rows: pd.DataFrame, alpha: float) -> Verdict:
    """Say whether one test comes out as in the main analysis under every strategy."""
    question = f"Does the result on {tested} survive other denoising?"
    done = rows.dropna(subset="p")
    if len(done) < 2:
        return Verdict(question, _NO_OTHER)
    found = rows["p"].iloc[0] <= alpha
    others = done[~done["main"]]
    changed = others["strategy"][(others["p"] <= alpha) != found].tolist()
    unlike = others["strategy"][
        (others["p"] <= alpha) & (others["pattern_agreement"] < MIN_AGREEMENT)
    ]
    every = _every(done, rows)
    if changed:
        what = "the effect is not significant" if found else "a significant effect appears"
        answer = f"No: {what} under {joined(changed)}."
    elif len(unlike):
        answer = f"No: under {joined(unlike.tolist())}, the effect lies in other connections."
    elif found:
        answer = f"Yes, the effect holds under {every}."
    else:
        answer = f"Yes, {every} agree that there is no evidence of an effect."
    evidence = _p_span(done["p"])
    if others["pattern_agreement"].notna().any():
        evidence += f"; effects correlate {_span(others['pattern_agreement'])} with the main ones"
    return Verdict(question, answer, evidence=evidence)


def _subgroups(strategies: pd.DataFrame) -> Verdict:
    """Say whether every strategy finds the subgroups that the main one does, or none as it does."""
    question = "Does the result on subgroups survive other denoising?"
    done = strategies.dropna(subset="n_subgroups")
    if len(done) < 2:
        return Verdict(question, _NO_OTHER)
    count, agreement = int(done["n_subgroups"].iloc[0]), done["subgroups_agreement"][1:].dropna()
    unlike = (done["n_subgroups"] != count) | (done["subgroups_agreement"] < MIN_AGREEMENT)
    if unlike.any():
        what = "subgroups appear" if count == 1 else "the subgroups are lost or differ"
        answer = f"No: {what} under {joined(done['strategy'][unlike].tolist())}."
    else:
        found = "no subgroups" if count == 1 else f"{count} subgroups"
        answer = f"Yes, {_every(done, strategies)} find {found}."
    evidence = _p_span(done["subgroups_p"])
    if len(agreement):
        evidence += f"; adjusted Rand index {_span(agreement)} with the main subgroups"
    return Verdict(question, answer, evidence=evidence)


def _networks(strategies: pd.DataFrame) -> Verdict:
    """Say how alike the differences between people are, where nothing was tested."""
    question = "Do people's networks survive other denoising?"
    agreement = strategies["network_agreement"][~strategies["main"]].dropna()
    if agreement.empty:
        return Verdict(question, _NO_OTHER)
    answer = f"People's differences correlate {_span(agreement)} with those of the main strategy."
    return Verdict(question, answer, evidence=f"{len(agreement)} other strategies")


def chapters(saved: Saved) -> list[Chapter]:
    """Return the chapter that sets the strategies side by side."""
    table, alpha = saved.table("denoising", ("tested", "reason")), saved.summary["Alpha"]
    strategies = table.drop_duplicates("strategy")
    if "tested" in table:
        tests = table.groupby("tested", sort=False)
        verdicts = [_verdict(str(tested), rows, alpha) for tested, rows in tests]
    else:
        verdicts = [_networks(strategies)]
    if "n_subgroups" in table:
        verdicts.append(_subgroups(strategies))
    findings = [f"The main strategy is {table['strategy'][0]}."]
    for reason, rows in table.groupby("reason"):
        findings.append(f"{joined(rows['strategy'].unique())} gave no result: {reason}.")
    table = table.dropna(axis=1, how="all")
    measures = DENOISING_GLOSSARY.headed(*(name for name in _DRAWN if name in table))
    drawn = sketched(
        "denoising",
        "Each strategy, with the main one shaded. The dashed line is the level of the tests.",
        *sketch_strategies(table, shared_range(saved, "denoising"), alpha, measures),
    )
    first = [name for name in ("strategy", "tested", "p", "pattern_agreement") if name in table]
    headings = DENOISING_GLOSSARY.headed(*first, *table.drop(columns="main"))
    shown = listing("Strategies", table.fillna({"reason": ""}), headings)
    return [Chapter("Other denoising", findings, _TEXT, [drawn], [shown], verdicts=verdicts)]
