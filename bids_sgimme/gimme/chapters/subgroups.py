"""The report's chapter on whether there are subgroups, and on their networks."""

from typing import Any

import pandas as pd

from bids_sgimme.gimme.evidence.existence import FEWEST_TESTED
from bids_sgimme.gimme.glossary import GLOSSARY, SIMILARITIES
from bids_sgimme.gimme.plots.drawing import Drawing
from bids_sgimme.gimme.plots.networks import summarise_paths
from bids_sgimme.gimme.plots.people import sketch_similarity
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import (
    Chapter,
    Listing,
    Picture,
    Verdict,
    listing,
    sketched,
    strength_of,
)
from bids_sgimme.report.wording import counted, joined, p_equals, sized

MOST_DRAWN = 8
_QUESTION = "Are there subgroups with different networks?"
_HEADINGS = GLOSSARY.headed("subgroup", "source", "target", "lag", "directed", "mean", "sd")


def _power(about: dict[str, Any]) -> str:
    power = "under 80% even" if about["Weight"] is None else "80%"
    return (
        f"Power was {power} for two equal subgroups that differ by "
        f"{about['Weight'] or about['Largest']:g} on {counted(about['Paths'], 'connection')}."
    )


def _verdict(summary: dict[str, Any], sizes: list[int]) -> Verdict:
    if (test := summary["SubgroupTest"]) is None:
        if len(sizes) < 2:
            return Verdict(_QUESTION, "Clustering finds none.", evidence="No test was made.")
        evidence = "No test was made, and clustering divides nearly any sample."
        return Verdict(
            _QUESTION, f"Clustering gives {sized('subgroups', sizes)}.", evidence=evidence
        )
    if sum(sizes) < FEWEST_TESTED and not test["supported"]:
        evidence = f"The test for a gap between people needs {FEWEST_TESTED} of them."
        return Verdict(_QUESTION, "Too few people to tell.", evidence=evidence)
    evidence = f"Test for a gap between people: {p_equals(test['p_value'])}."
    if not test["supported"]:
        if about := summary.get("DetectableSubgroups"):
            evidence += f" {_power(about)}"
        return Verdict(_QUESTION, "No evidence of subgroups.", "none", evidence)
    if len(sizes) < 2:
        answer = "Unclear: there is a gap between people, but clustering finds no subgroups."
        return Verdict(_QUESTION, answer, "weak", evidence)
    strength = strength_of(test["p_value"], summary["Settings"]["alpha"])
    return Verdict(_QUESTION, f"Yes: {sized('subgroups', sizes)}.", strength, evidence)


def _given(paths: pd.DataFrame, people: pd.DataFrame, names: dict[int, str]) -> Verdict:
    """Say which of the subgroups that the user gave have paths of their own."""
    labels = people.set_index("participant_id")["subgroup"]
    own = paths[paths["level"] == "subgroup"]
    own = own.assign(label=own["participant_id"].map(labels))
    counts = own.drop_duplicates(["label", "source", "target", "lag"])["label"].value_counts()
    found = [f"{name} has {counts[k]:,}" for k, name in names.items() if k in counts.index]
    each = [f"{name} ({(labels == k).sum():,})" for k, name in names.items()]
    return Verdict(
        "Do the given subgroups have paths of their own?",
        f"Yes: {joined(found)}." if found else "None was found.",
        evidence=f"People in each: {', '.join(each)}.",
    )


def _similarity(saved: Saved, people: pd.DataFrame, names: dict[int, str]) -> list[Picture]:
    """Show the subgroups' blocks. Without subgroups, blocks would suggest some."""
    if not (len(names) > 1 and saved.has("similarity")):
        return []
    refined = saved.summary["Search"] == "refined"
    measure = SIMILARITIES["strengths" if refined else saved.summary["Settings"]["similarity"]]
    caption = f"{measure}, by subgroup."
    if saved.summary["Clustering"] == "sampled":
        caption += " Only the sample that was clustered is shown."
    matrix, labels = saved.table("similarity"), people.set_index("participant_id")["subgroup"]
    own = labels[matrix.iloc[:, 0]].fillna(0).astype(int)
    return [sketched("similarity", caption, sketch_similarity(matrix.iloc[:, 1:], own, names))]


def _networks(
    drawing: Drawing, paths: pd.DataFrame, people: pd.DataFrame, names: dict[int, str]
) -> tuple[list[Picture], list[Listing]]:
    pictures: list[Picture] = []
    shared = []
    for label, members in people.groupby("subgroup")["participant_id"]:
        if len(members) < 2:
            continue
        own = paths[paths["participant_id"].isin(members)]
        shared.append(
            summarise_paths(own).query("level == 'subgroup'").assign(subgroup=names[label])
        )
        if len(pictures) < MOST_DRAWN:
            found = counted(len(shared[-1]), "subgroup path")
            caption = f"{names[label]}: {len(members):,} people, with {found}."
            pictures.append(drawing.network(f"subgroup{label}", caption, own, label))
    tables = [listing("Subgroup paths", pd.concat(shared), _HEADINGS)] if shared else []
    members = listing(
        "Members",
        people.assign(subgroup=people["subgroup"].map(names)),
        GLOSSARY.headed("participant_id", "subgroup"),
    )
    return pictures, [*tables, members]


def subgroups_chapter(
    saved: Saved, drawing: Drawing, paths: pd.DataFrame, names: dict[int, str]
) -> Chapter:
    """Say whether there are subgroups, and draw the network of each."""
    people = saved.table("subgroups").astype({"subgroup": "Int64"})
    settings, test = saved.summary["Settings"], saved.summary["SubgroupTest"] or {}
    sizes = people["subgroup"].value_counts().sort_index().tolist()
    given, divided = bool(settings["subgroup_column"] or settings["subgroup_file"]), len(sizes) > 1
    if not (given or (settings["subgroups"] and settings["scope"] == "group")):
        return Chapter("Subgroups", ["Subgroups were not looked for."], diagnostic=True)
    verdict, findings, cautions = _verdict(saved.summary, sizes), [], []
    if given:
        verdict = _given(paths, people, names)
    elif not divided:
        findings.append(
            "Everyone is analysed as one group. That does not mean that people are alike: they may "
            "differ by degrees, or too little to tell in series of this length."
        )
        if (clusters := people["walktrap"].nunique()) > 1:
            findings.append(
                f"Clustering alone would have given {clusters} clusters. It divides nearly any "
                "sample, so they are not shown."
            )
    if cause := test.get("cause"):
        cautions.append(
            f"People fall into two sets by the quality of their data ({cause}). That gap was not "
            "taken for subgroups."
        )
    drawn = paths if settings["plot_individual_paths"] else paths.query("level != 'individual'")
    pictures, listings = _networks(drawing, drawn, people, names) if divided else ([], [])
    return Chapter(
        "Subgroups",
        verdicts=[verdict],
        findings=findings,
        cautions=cautions,
        text="A subgroup path is in the model of each of that subgroup's members."
        if divided
        else "",
        pictures=pictures + _similarity(saved, people, names),
        listings=listings,
        key_figures={"Subgroups": str(len(sizes)) if divided else "none"},
    )
