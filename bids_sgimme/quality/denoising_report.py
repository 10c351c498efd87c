"""What the report says of the results under other denoising."""

import pandas as pd

from bids_sgimme.io.derivatives import Saved
from bids_sgimme.quality.glossary import DENOISING_GLOSSARY
from bids_sgimme.quality.plots import plot_strategies
from bids_sgimme.quality.report import panels
from bids_sgimme.report.blocks import Chapter, Verdict, listing
from bids_sgimme.report.wording import joined, rounded_p

#: A finding holds under a strategy only if its effects correlate this well with the main ones.
MIN_AGREEMENT = 0.5
_DRAWN = ("n_people", "degrees_of_freedom", "qcfc", "reliability", "p", "pattern_agreement")
_TEXT = (
    "Each strategy denoises the same regional series, and the rules of inclusion then apply "
    "anew. All other chapters use the main strategy. QC-FC near its chance level is good. "
    "Reliability is no proof of quality, since artefacts of motion are reliable too. Choose no "
    "strategy for its p value."
)


def _span(values: "pd.Series[float]") -> str:
    return f"{values.min():.2f} to {values.max():.2f}"


def _verdict(tested: str, rows: pd.DataFrame, alpha: float) -> Verdict:
    """Say whether one test comes out as in the main analysis under every strategy."""
    question = f"Does the result on {tested} survive other denoising?"
    done, failed = rows.dropna(subset="p"), rows["strategy"][rows["p"].isna()].tolist()
    if len(done) < 2:
        return Verdict(question, "Not known: no other strategy could be run.")
    found = rows["p"].iloc[0] <= alpha
    others = done[~done["main"]]
    changed = others["strategy"][(others["p"] <= alpha) != found].tolist()
    unlike = others["strategy"][
        (others["p"] <= alpha) & (others["pattern_agreement"] < MIN_AGREEMENT)
    ]
    every = f"all {len(done)} strategies" + (" that could be run" if failed else "")
    if changed:
        what = "the effect is not significant" if found else "a significant effect appears"
        answer = f"No: {what} under {joined(changed)}."
    elif len(unlike):
        answer = f"No: under {joined(unlike.tolist())}, the effect lies in other connections."
    elif found:
        answer = f"Yes, the effect holds under {every}."
    else:
        answer = f"Yes, {every} agree that there is no evidence of an effect."
    evidence = f"p from {rounded_p(done['p'].min())} to {rounded_p(done['p'].max())}"
    if others["pattern_agreement"].notna().any():
        evidence += f"; effects correlate {_span(others['pattern_agreement'])} with the main ones"
    return Verdict(question, answer, evidence=evidence)


def _networks(strategies: pd.DataFrame) -> Verdict:
    """Say how alike the differences between people are, where nothing was tested."""
    question = "Do people's networks survive other denoising?"
    agreement = strategies["network_agreement"][~strategies["main"]].dropna()
    if agreement.empty:
        return Verdict(question, "Not known: no other strategy could be compared.")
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
    findings = [f"The main strategy is {table['strategy'][0]}."]
    if "qcfc" in table and strategies["qcfc"].notna().any():
        least = strategies.loc[
            (strategies["qcfc"] - strategies["qcfc_chance"]).idxmin(), "strategy"
        ]
        findings.append(f"Connections go least with motion under {least}, allowing for chance.")
    for reason, rows in table.groupby("reason"):
        findings.append(f"{joined(rows['strategy'].unique())} gave no result: {reason}.")
    table = table.dropna(axis=1, how="all")
    drawn = panels(
        "denoising",
        "Each strategy, with the main one shaded. The dotted line is the level of the tests.",
        DENOISING_GLOSSARY.headed(*(name for name in _DRAWN if name in table)),
        len(strategies),
        lambda headings, axes: plot_strategies(table, headings, alpha, axes),
    )
    shown = listing(
        "Strategies",
        table.fillna({"reason": ""}),
        DENOISING_GLOSSARY.headed(*table.drop(columns="main")),
    )
    return [Chapter("Other denoising", findings, _TEXT, [drawn], [shown], verdicts=verdicts)]
