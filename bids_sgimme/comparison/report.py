"""The report's chapters on comparisons, on their replication, and on the screen."""

from functools import partial
from typing import Any

import pandas as pd

from bids_sgimme.comparison import findings
from bids_sgimme.comparison.plots import MEASURE, as_edges, plot_effect_matrix
from bids_sgimme.core.confounds import confound_of
from bids_sgimme.gimme.plots.drawing import Drawing
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import (
    Chapter,
    Listing,
    Picture,
    Verdict,
    listing,
    picture,
    strength_of,
)
from bids_sgimme.report.wording import counted, joined, p_equals

MOST_LISTED, MOST_CONTRASTS_DRAWN = 20_000, 6
MOST_UNCORRECTED = 15
_TEXT = ("tested", "first", "second", "contrast", "of", "category", "group", "higher_in")
_PAIR = {"first": "Between", "second": "And", "lag": "Lag"}
_EFFECT = {
    "contrast": "Contrast",
    "effect": "Effect",
    "ci_low": "CI low",
    "ci_high": "CI high",
    "d": "d",
}
_EFFECT |= {"p": "p", "q": "q"}
_FAMILIES = {"family": "Family", "n_tests": "Tests", "p": "Omnibus p", "n_fdr": "Survive FDR"}
_FAMILIES |= {"n_fwe": "Survive FWE", "detectable_effect": "Detectable effect"}
_FAMILIES |= {"detectable_d": "Detectable d"}
_PREDICTION = {"family": "From", "contrast": "Contrast", "folds": "Folds", "metric": "Metric"}
_PREDICTION |= {"score": "Score", "p": "p"}


def _by_p(caption: str, table: pd.DataFrame, headings: dict[str, str]) -> Listing:
    """List tests, the clearest first, as many as a page has room for."""
    if len(table) > MOST_LISTED:
        caption += f", the {MOST_LISTED:,} clearest of {len(table):,}"
    return listing(caption, table.sort_values("p", kind="stable")[:MOST_LISTED], headings)


def _sample(table: pd.DataFrame) -> Listing:
    """Set the groups side by side."""
    rows = table["variable"] + (": " + table["category"]).fillna("")
    cells = [
        str(row.n) if pd.isna(row.mean) else f"{row.mean:.4g} ({row.sd:.3g})"
        for row in table.itertuples()
    ]
    wide = pd.DataFrame({"row": rows, "group": table["group"], "cell": cells})
    groups = table["group"].unique().tolist()
    wide = wide.pivot(index="row", columns="group", values="cell").loc[rows.unique(), groups]
    wide = wide.set_axis(list(map(str, range(len(groups)))), axis=1).reset_index()
    return listing(
        "The sample: counts, or mean (SD)",
        wide,
        dict(zip(wide, ["Variable", *groups], strict=True)),
    )


def _pictures(saved: Saved, connections: pd.DataFrame, name: str, differ: bool) -> list[Picture]:
    """Draw each contrast. If the networks ``differ`` only as a whole, show where they do most."""
    alpha = saved.summary["Alpha"]
    regions, pictures = saved.summary["Variables"], []
    clearest = (
        connections.groupby("contrast", sort=False)["p"].min().nsmallest(MOST_CONTRASTS_DRAWN)
    )
    for k, contrast in enumerate(clearest.index, 1):
        own = connections[connections["contrast"] == contrast]
        found = own[own["q"] <= alpha].sort_values("p", kind="stable")
        caption = f"Contrast {contrast}: the connections with q ≤ {alpha:g}."
        if found.empty and differ:
            found = own.nsmallest(MOST_UNCORRECTED, "p")
            caption = f"Contrast {contrast}: the clearest connections; none survives correction."
        if len(found):
            edges, drawing = as_edges(found), Drawing(saved)
            pictures.append(drawing.connections(f"{name}brain{k}", caption, edges, measure=MEASURE))
        for lag in own["lag"].unique():
            draw = partial(plot_effect_matrix, own, regions, lag, alpha=alpha)
            kind = "lagged" if lag else "contemporaneous"
            caption = f"Contrast {contrast}: every {kind} connection. Dots mark q ≤ {alpha:g}."
            pictures.append(picture(f"{name}matrix{k}lag{lag}", caption, draw, (5.2, 4.6)))
    return pictures


def _listings(tables: dict[str, pd.DataFrame]) -> list[Listing]:
    effect, summary = _EFFECT | {"p_fwe": "p (FWE)"}, {"summary": "Summary", "of": "Of"}
    return [
        _sample(tables["sample"]),
        listing("Omnibus tests", tables["comparison"], _FAMILIES),
        _by_p("Connections", tables["connections"], _PAIR | effect),
        _by_p("Summaries of the network", tables["summaries"], summary | effect),
        listing("Prediction in people held out", tables["prediction"], _PREDICTION),
    ]


def chapters(saved: Saved) -> list[Chapter]:
    """Return a chapter for each question."""
    names = ("comparison", "connections", "summaries", "prediction", "sample", "uncompared")
    tables, alpha, found = {n: saved.table(n, _TEXT) for n in names}, saved.summary["Alpha"], []
    for k, (tested, about) in enumerate(saved.summary["Tests"].items(), 1):
        own = {name: table[table["tested"] == tested] for name, table in tables.items()}
        families, connections = own["comparison"].set_index("family"), own["connections"]
        whole, absent = families.loc["connections"], len(own["uncompared"])
        left_out = {"participant_id": "Person", "reason": "Reason"}
        chapter = Chapter(
            title=f"Comparison: {tested}",
            verdicts=[findings.verdict(about, whole, alpha)],
            findings=[
                findings.single_connections(whole, connections, alpha),
                findings.beside_it(families, own["prediction"]),
                *about["Notes"],
            ],
            cautions=[f"The test of {tested} leaves out {counted(absent, 'person', 'people')}."]
            * (absent > 0.1 * about["People"]),
            text="The test of the whole network answers the question. Summaries and correlations "
            "are families of their own, and are not corrected for it or for each other. For a "
            "contrast A − B, a positive effect means a more positive strength in A; for a negative "
            "connection, that is a weaker one.",
            pictures=_pictures(saved, connections, f"comparison{k}", whole["p"] <= alpha),
            listings=_listings(own)
            + [listing("Not compared", own["uncompared"], left_out)] * (absent > 0),
            key_figures={tested: p_equals(whole["p"])},
        )
        found.append(chapter)
    return found


def condition_chapters(saved: Saved) -> list[Chapter]:
    """Return the chapters on the changes between conditions, and on reliability."""
    reliability, agreement = (saved.table(name, _TEXT) for name in ("reliability", "agreement"))
    pairs = {"first": "Condition", "second": "Condition ", "n_people": "People"}
    pairs |= {"recognised": "Recognised", "chance": "Chance", "adjusted_rand": "Subgroups' index"}
    icc = _PAIR | {
        "icc": "ICC",
        "ci_low": "CI low",
        "ci_high": "CI high",
        "icc_agreement": "Agreement",
    }
    listings = [
        listing("Each two conditions", agreement, pairs),
        listing("Reliability by connection", reliability.nlargest(MOST_LISTED, "icc"), icc),
    ]
    finding = findings.reliability_finding(reliability, agreement)
    return [
        *chapters(saved),
        Chapter(title="Test–retest reliability", findings=[finding], listings=listings),
    ]


def screen_chapters(saved: Saved) -> list[Chapter]:
    """Return the chapter on the exploratory screen."""
    screened, alpha = (
        saved.table("screened", ("adjusted_for", "not_tested")),
        saved.summary["Alpha"],
    )
    tested = screened[screened["not_tested"].isna()].sort_values("smallest_q", kind="stable")
    if tested.empty:
        return []
    leads = tested["variable"][tested["n_fdr"] > 0].tolist()
    shown = joined(leads[:6] + [f"{len(leads) - 6} more"] * (len(leads) > 6) or ["none"])
    finding = (
        f"In an exploratory screen of {counted(len(tested), 'phenotype')}, some connection goes "
        f"with {shown}. One phenotype in {1 / alpha:.0f} does so by chance; use --test to ask a "
        "question."
        if leads
        else f"An exploratory screen of {counted(len(tested), 'phenotype')} found no connection "
        "that goes with any. Use --test to ask a question, and to learn what could have been shown."
    )
    kinds = sorted({kind for name in leads if (kind := confound_of(name))})
    text = "Each phenotype is a family of its own, adjusted as the first table says."
    text += f" Networks go with {joined(kinds)}, so adjusting matters here." if kinds else ""
    columns = {"variable": "Phenotype", "n_people": "People", "n_fdr": "Survive FDR"}
    columns |= {
        "smallest_q": "Smallest q",
        "adjusted_for": "Adjusted for",
        "not_tested": "Not tested",
    }
    order = screened.sort_values("smallest_q", kind="stable")
    tests = saved.table("associations", _TEXT).fillna({"higher_in": ""})
    pair = {"variable": "Phenotype", "source": "Between", "target": "And", "lag": "Lag"}
    listings = [
        listing("Phenotypes", order.fillna({"adjusted_for": "", "not_tested": ""}), columns),
        _by_p("Associations", tests, pair | _EFFECT | {"higher_in": "More positive in"}),
    ]
    return [Chapter(title="Exploratory screen", findings=[finding], text=text, listings=listings)]


def _share(table: pd.DataFrame, what: str) -> str:
    return f"{table['replicated'].sum()} of the discovery's {counted(len(table), what)}"


def _pattern_verdict(row: Any, effects: pd.DataFrame, alpha: float) -> Verdict:
    own = effects[(effects["tested"] == row.tested) & (effects["contrast"] == row.contrast)]
    evidence = f"d = {row.d:.2f}, one-sided {p_equals(row.q)}"
    evidence += "" if row.replicated else f"; d = {row.detectable_d:.2f} would have shown"
    return Verdict(
        question=f"Does the effect of {row.tested} ({row.contrast}) replicate?",
        answer="Yes, its pattern recurs here." if row.replicated else "No evidence that it recurs.",
        strength=strength_of(row.q, alpha),
        evidence=evidence + f"; singly, {_share(own, 'finding')}" * (len(own) > 0),
    )


def replication_chapters(saved: Saved) -> list[Chapter]:
    """Return the chapter on what an earlier run's model and effects show in these people."""
    summary, shared = saved.summary, saved.table("sharedreplication", _TEXT)
    sizes = saved.table("applied")["subgroup"].dropna().astype(int).value_counts().sort_index()
    placed = f"They fall into its subgroups as {joined([f'{n} in {k}' for k, n in sizes.items()])}."
    finding = (
        f"A model of {summary['DiscoveryPeople']} people was applied to {sizes.sum()}, with no new "
        f"search. {placed if summary['Subgroups'] > 1 else 'It has no subgroups.'} Their "
        f"log-likelihood is {summary['Score']:.3f} per time point."
    )
    if summary["DiscoveryScore"] is not None:
        finding += f" The discovery's own was {summary['DiscoveryScore']:.3f}."
    recur = Verdict(
        question="Do the shared connections replicate?",
        answer=f"{_share(shared, 'shared connection')} do." if len(shared) else "There were none.",
        strength="descriptive",
        evidence=f"the same sign in {sizes.sum()} new people, at q ≤ {summary['Alpha']:g}",
    )
    tail = {
        "discovery": "Discovery",
        "effect": "Here",
        "ci_low": "CI low",
        "ci_high": "CI high",
        "p": "p",
    }
    tail |= {"q": "q", "replicated": "Replicates"}
    verdicts, listings = [recur], [listing("Shared connections", shared, _PAIR | tail)]
    if saved.has("patternreplication"):
        patterns, effects = (saved.table(f"{n}replication", _TEXT) for n in ("pattern", "effect"))
        verdicts += [_pattern_verdict(r, effects, summary["Alpha"]) for r in patterns.itertuples()]
        what = {"tested": "Tested", "contrast": "Contrast"}
        whole = {"n_people": "People", "r": "r of effects", "d": "d", "p": "p", "q": "q"}
        listings.append(listing("Whole patterns", patterns, what | whole))
        listings.append(listing("Effects", effects, what | _PAIR | tail))
    chapter = Chapter(
        title="Replication",
        verdicts=verdicts,
        findings=[finding],
        cautions=summary["Notes"],
        text="Every test is one-sided, in the discovery's direction.",
        listings=listings,
    )
    return [chapter]
