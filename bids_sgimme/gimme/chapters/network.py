"""The report's chapters on the group's network, and the explorer."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.gimme.glossary import GLOSSARY
from bids_sgimme.gimme.plots.drawing import Drawing
from bids_sgimme.gimme.plots.explorer import explorer_data
from bids_sgimme.gimme.plots.networks import common_edges
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, Verdict, listing
from bids_sgimme.report.wording import counted, moment_of
from bids_sgimme.study.report import noun_of

MOST_NAMED = 3
_QUESTION = "Which connections do people share?"
_SCOPES = {
    "individual": "Not asked: each person's network was searched alone.",
    "pooled": "Not asked: one model was fitted to everyone's pooled series.",
}
_HEADINGS = GLOSSARY.headed("source", "target", "lag", "direction", "mean", "sd")


def _name(row: Any, nodes: list[str]) -> str:
    """Name a path. The ends of an undetermined one are in the same order in every study."""
    ends = [row.source, row.target]
    if not (row.directed or row.lag):
        ends.sort(key=nodes.index)
    return f"{ends[0]} {'→' if row.directed else '–'} {ends[1]}{', lagged' if row.lag else ''}"


def _strongest(shared: pd.DataFrame, nodes: list[str]) -> list[str]:
    rows = shared[:MOST_NAMED].itertuples()
    named = "; ".join(f"{_name(row, nodes)} ({row.weight:+.2f})" for row in rows)
    return [f"The strongest, by mean standardised weight: {named}."] if named else []


def _support(paths: pd.DataFrame, shared: pd.DataFrame) -> list[str]:
    """Say of each shared connection whether the data support its direction."""
    if "support" not in paths:
        return ["supported" if directed else "undetermined" for directed in shared["directed"]]
    ends = ["source", "target", "lag"]
    known = paths[paths["level"] == "group"].drop_duplicates(ends)
    return shared[ends].merge(known, on=ends, how="left")["support"].tolist()


def _verdict(shared: pd.DataFrame, as_estimated: bool, drawing: Drawing) -> Verdict:
    noun, series = drawing.noun, drawing.saved.summary.get("Series", {})
    if shared.empty:
        return Verdict(_QUESTION, f"None, apart from each {noun}'s dependence on its own past.")
    lagged, negative = int((shared["lag"] > 0).sum()), int((shared["weight"] < 0).sum())
    supported = int((shared["direction"] == "supported").sum())
    some = "all" if supported == len(shared) else str(supported or "none")
    answer = f"The group shares {counted(len(shared), 'connection')}"
    strongest = _name(next(shared.itertuples()), drawing.nodes)
    which = f" The strongest is {strongest}."
    signs = f"{len(shared) - negative} positive and {negative} negative."
    evidence = f"{len(shared) - lagged} contemporaneous and {lagged} lagged; {signs}"
    if not (as_estimated or series.get("Lagged", True)):
        evidence = f"{signs} The series are in phase, so lags between {noun}s were not searched."
    if (shared["direction"] == "not tested").all():
        evidence += " Directions were not tested."
        return Verdict(_QUESTION, f"{answer}.{which}", evidence=evidence)
    if as_estimated:
        evidence += " Every arrow is drawn as the published search estimated it."
    answer += f", {some} with a supported direction.{which}"
    if len(shared) == 1:
        way = "supported" if supported else "undetermined"
        answer = f"The group shares 1 connection, {strongest}, whose direction is {way}."
    return Verdict(_QUESTION, answer, evidence=evidence)


def _cautions(saved: Saved, shared: pd.DataFrame) -> list[str]:
    """Warn of arrows between what seem to be scanned regions, if BOLD was not allowed for."""
    study = (saved.sibling("study") or saved).summary
    scanned = study["RepetitionTimes"] and noun_of(saved) == "region"
    generic = saved.summary["Settings"]["signal"] == "generic" and not study["Signal"]
    text = (
        "Directions were judged without allowing for haemodynamics. If these series are BOLD, the "
        "arrows may mislead: run again with --signal bold."
    )
    return [text] if scanned and generic and shared["directed"].any() else []


def group_chapter(saved: Saved, drawing: Drawing, paths: pd.DataFrame) -> Chapter:
    """Describe the paths that everyone has, and draw them with the common individual ones."""
    settings, as_estimated = saved.summary["Settings"], saved.summary["Search"] == "published"
    edges = common_edges(paths[paths["level"] != "subgroup"])
    edges = edges.sort_values("weight", key=np.abs, ascending=False, kind="stable")
    shared = edges[edges["level"] == "group"]
    shared = shared.assign(direction=_support(paths, shared), mean=shared["weight"])
    drawn = edges if settings["plot_individual_paths"] else shared
    caption = "The group's network."
    if (drawn["level"] == "individual").any():
        caption += " An individual path is drawn if a fifth of the people have it."
    network = drawing.every_view("group", caption, drawn)
    verdict, findings = _verdict(shared, as_estimated, drawing), _strongest(shared, drawing.nodes)
    if scope := _SCOPES.get(settings["scope"]):
        verdict = Verdict(_QUESTION, scope)
    elif paths.empty and settings["ar"]:
        verdict = Verdict(_QUESTION, "That cannot be told, since nobody's fit converged.")
    if note := saved.summary["SearchNote"]:
        findings.append(note)
    text = (
        f"A connection says that one {drawing.noun} predicts another beyond the rest of the model, "
        f"at the same {moment_of(drawing.noun)} (contemporaneous) or from an earlier one (lagged). "
    )
    text += (
        "An arrow has the direction that the search chose, which may be wrong unless the table "
        "calls it supported."
        if as_estimated
        else "It has an arrowhead only where the data support that direction. People's weights are "
        "pooled, so their SD is smaller than that of the true ones."
    )
    every = paths if settings["plot_individual_paths"] else paths[paths["level"] != "individual"]
    caption = (
        "Everyone's paths, as papers on GIMME show them: group paths are black, subgroup paths "
        "green and individual paths grey, and the width is the number of people with the path."
    )
    levels = replace(drawing.counts("levels", caption, every), view="By level")
    who = "The share of people who have each path, at any level. The diagonal is autoregression."
    counts = replace(drawing.matrices("counts", who, paths), view="Who has each path")
    return Chapter(
        "Group network",
        verdicts=[verdict],
        findings=findings,
        cautions=_cautions(saved, shared),
        text=f"{text} Autoregression, each {drawing.noun}'s link to its own past, is not drawn.",
        pictures=[replace(network, other_views=(*network.other_views, levels, counts))],
        listings=[listing("Shared connections", shared, _HEADINGS)],
        cover=replace(network, other_views=()),
        key_figures={"Shared connections": str(len(shared))},
    )


def explorer_chapter(
    drawing: Drawing, paths: pd.DataFrame, people: pd.DataFrame, studies: int = 1
) -> Chapter:
    """Offer the network of everyone, of each subgroup and of each person."""
    data = explorer_data(drawing, paths, people, studies)
    text = "Choose whose network to see. Weights are averaged over those who have the path."
    if len(data["people"]) < len(people):
        text += (
            f" To keep this page small, the menu holds only the first {len(data['people']):,} "
            "people. Everyone counts in the averages, and is in paths.tsv."
        )
    return Chapter("Explore the networks", text=text, explorer=data)
