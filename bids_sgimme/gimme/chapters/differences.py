"""The report's chapters on people's own networks: whether they predict, and how they differ."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.gimme.glossary import GLOSSARY
from bids_sgimme.gimme.model.dimensions import MIN_FAMILIES, MIN_RELIABILITY
from bids_sgimme.gimme.plots.connections import scale_for
from bids_sgimme.gimme.plots.drawing import Drawing
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, Verdict, listing, sketched, strength_of
from bids_sgimme.report.canvas import FAINT, INK
from bids_sgimme.report.marks import Dots, Lines, Mark
from bids_sgimme.report.reporter import shared_range
from bids_sgimme.report.sketch import Axis, Sketch, span
from bids_sgimme.report.wording import counted, moment_of, p_equals

#: A dimension's figure shows this many of its connections, and its table as many.
MOST_SHOWN = 12
_PREDICTS = "Does a person's own network describe them better than the group's?"
_DIFFER = "How do people's networks differ?"
_PANELS = {"r2": "From all the others", "forecast_r2": "From the past alone"}


def _held_out_panels(saved: Saved) -> Iterator[Sketch]:
    """Sketch each person's R², on axes that are the same in both directions and in all studies."""
    table, ranges = saved.table("heldout"), shared_range(saved, "heldout")
    columns = {name: [f"{name}_group", f"{name}_own"] for name in _PANELS if f"{name}_own" in table}
    ends = span(*(ranges[own] for own in columns.values()))
    x, y = Axis("R² of the group's network"), Axis("R² of the person's own")
    for name, (group, own) in columns.items():
        marks: list[Mark] = [Lines.alike([np.c_[ends, ends]], FAINT, 1)]
        marks.append(Dots(table[group], table[own], f"{INK}b0", 3.5))
        yield Sketch(marks, ends, ends, (200, 200), True, x, y, _PANELS[name])


def _prediction_verdict(check: dict[str, Any], alpha: float) -> Verdict:
    if not check["People"]:
        return Verdict(_PREDICTS, "The series are too short to tell.")
    evidence = f"Held-out R² is {check['Own']:.3f}, and {check['Group']:.3f} for the group's"
    better = f"{check['Better']:,} of {counted(check['People'], 'person', 'people')}"
    if check["P"] is None:
        answer = (
            f"It does for {better}."
            if check["People"] > 1
            else "Yes."
            if check["Better"]
            else "No."
        )
        return Verdict(_PREDICTS, answer, evidence=f"{evidence}.")
    evidence += f"; {p_equals(check['P'])}."
    if check["P"] > alpha:
        return Verdict(_PREDICTS, f"Not clearly: it does for {better}.", "none", evidence)
    if check["Own"] < check["Group"]:
        return Verdict(_PREDICTS, f"No: it does for only {better}.", "none", evidence)
    return Verdict(_PREDICTS, f"Yes, for {better}.", strength_of(check["P"], alpha), evidence)


def held_out_chapter(saved: Saved, noun: str, alone: bool = False) -> Chapter:
    """Say how well the networks predict. A person ``alone`` has no group to be set beside."""
    table, check = saved.table("heldout"), saved.summary["HeldOut"]
    forecast, findings = saved.summary.get("HeldOutForecast"), []
    verdict = _prediction_verdict(check, saved.summary["Settings"]["alpha"])
    if alone and check["People"]:
        answer = (
            f"It explains {max(check['Own'], 0):.0%} of each {noun}'s variance from the others."
        )
        verdict = Verdict(f"How well does the network predict held-out {moment_of(noun)}s?", answer)
    if saved.summary.get("Search") == "published":
        whose = "These networks are the hierarchical model's, not the published search's paths."
        verdict = replace(verdict, evidence=f"{verdict.evidence} {whose}".strip())
    if forecast and forecast["People"]:
        beside = "" if alone else f", and {forecast['Group']:.3f} for the group's"
        findings.append(f"Forecasting from the past alone, R² is {forecast['Own']:.3f}{beside}.")
    text = (
        "The networks were estimated again without the last third of each series, and then "
        f"predicted each {noun} in that third from all the others. R² is the share of the variance "
        "that they explained, and is negative where the person's mean would have done better. The "
        "networks that are reported rest on the whole series."
    )
    caption = "Each dot is a person. Above the line, their own network predicts them better."
    shown = check["People"] > 1
    return Chapter(
        f"Prediction of held-out {moment_of(noun)}s",
        verdicts=[verdict],
        findings=findings,
        text=text,
        pictures=[sketched("heldout", caption, *_held_out_panels(saved))] if shown else [],
        listings=[listing("R² by person", table, GLOSSARY.headed(*table.columns))],
        key_figures={"Held-out R²": f"{check['Own']:.2f}"} if check["People"] else {},
    )


def _largest(patterns: pd.DataFrame, name: str) -> pd.DataFrame:
    edges = patterns.rename(columns={"first": "source", "second": "target", name: "weight"})
    edges = edges.sort_values("weight", key=np.abs, ascending=False, kind="stable")[:MOST_SHOWN]
    return edges.assign(directed=edges["lag"] > 0, dimension=name)


def dimensions_chapter(saved: Saved, drawing: Drawing) -> Chapter:
    """Describe the dimensions along which people differ reliably."""
    title, found = "Dimensions of difference", pd.DataFrame(saved.summary["Dimensions"])
    text = (
        "A dimension is a pattern of connections that rise and fall together between people: "
        "a principal component of the strengths. Its reliability is that of the scores of people "
        "who played no part in finding it, between the two halves of their series. Artefacts of "
        "measurement can be reliable too, so check the scores (dimensions.tsv) against what you "
        "know of the data's quality."
    )
    if found.empty:
        finding = f"No dimension had a reliability clearly above {MIN_RELIABILITY}."
        verdict = Verdict(_DIFFER, "No reliable dimension was found.", evidence=finding)
        if len(saved.table("dimensions")) < 2 * MIN_FAMILIES:
            needed = f"Finding any takes at least {MIN_FAMILIES} unrelated people."
            verdict = replace(verdict, evidence=f"{finding} {needed}")
        return Chapter(title, text=text, verdicts=[verdict])
    low, high = found["reliability"].min(), found["reliability"].max()
    span = f"{low:.2f}" if len(found) == 1 else f"{low:.2f} to {high:.2f}"
    evidence = (
        f"Held-out reliability is {span}; {'it holds' if len(found) == 1 else 'they hold'} "
        f"{found['variance_share'].sum():.0%} of the variance of the strengths."
    )
    answer = f"Along {counted(len(found), 'reliable dimension')}."
    patterns = saved.table("patterns", ("first", "second"))
    edges = [_largest(patterns, name) for name in found["dimension"]]
    scale, measure = scale_for(shared_range(saved, "patterns").drop(columns="lag")), "change per SD"
    pictures = [
        drawing.connections(
            f"dimension{k}",
            f"Dimension {k}: the {len(own)} connections that change most along it.",
            own,
            measure=measure,
            scale=scale,
        )
        for k, own in enumerate(edges, 1)
    ]
    headings = GLOSSARY.headed(
        "dimension", source="Between", target="And", lag="Lag", weight="Change per SD"
    )
    return Chapter(
        title,
        verdicts=[Verdict(_DIFFER, answer, evidence=evidence)],
        text=text,
        pictures=pictures,
        listings=[
            listing("Dimensions", found, GLOSSARY.headed(*found.columns)),
            listing("Their largest connections", pd.concat(edges), headings),
        ],
    )
