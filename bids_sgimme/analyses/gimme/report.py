"""The report's chapters on S-GIMME."""

from functools import partial

import pandas as pd

from bids_sgimme.analyses.comparison.findings import detectable_subgroups
from bids_sgimme.analyses.gimme.chapters import models
from bids_sgimme.analyses.gimme.chapters.evidence import evidence_chapters, existence_finding
from bids_sgimme.analyses.gimme.chapters.fit import fit_chapter
from bids_sgimme.analyses.gimme.chapters.network import explorer_chapter, group_chapter
from bids_sgimme.analyses.gimme.glossary import SIMILARITIES
from bids_sgimme.analyses.gimme.plots.drawing import Drawing
from bids_sgimme.analyses.gimme.plots.networks import summarise_paths
from bids_sgimme.analyses.gimme.plots.people import plot_similarity
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, Picture, listing, picture
from bids_sgimme.report.wording import counted

MOST_SUBGROUPS_DRAWN = 8

_PATH_HEADINGS = {"source": "From", "target": "To", "lag": "Lag"}
_PATH_HEADINGS |= {"mean": "Mean standardised weight", "sd": "SD"}


def _similarity(saved: Saved, labels: "pd.Series[int]", used: bool) -> Picture:
    order = "subgroup" if used else "clusters that are not used"
    refined = saved.summary.get("Search") == "refined"
    measure = SIMILARITIES["strengths" if refined else saved.summary["Settings"]["similarity"]]
    caption = f"{measure}, by {order}."
    if saved.summary["Clustering"] == "sampled":
        caption += " Only the sample that was clustered is shown."
    matrix = saved.table("similarity")
    draw = partial(plot_similarity, matrix.iloc[:, 1:], labels[matrix.iloc[:, 0]])
    return picture("similarity", caption, draw, (5.2, 4.6))


def _subgroups(saved: Saved, drawing: Drawing, drawn: pd.DataFrame) -> list[Chapter]:
    people, settings = saved.table("subgroups"), saved.summary["Settings"]
    sizes = people["subgroup"].dropna().astype(int).value_counts().sort_index()
    given = bool(settings["subgroup_column"] or settings["subgroup_file"])
    if not (given or (settings["subgroups"] and settings["scope"] == "group")):
        return [
            Chapter("Subgroups", ["Subgroups were not looked for."], "They were not looked for.")
        ]
    pictures: list[Picture] = []
    shared = []
    for label, size in sizes[sizes > 1].items() if len(sizes) > 1 else ():
        members = people["participant_id"][people["subgroup"] == label]
        own = drawn[drawn["participant_id"].isin(members)]
        shared.append(summarise_paths(own).query("level == 'subgroup'").assign(subgroup=label))
        if len(pictures) < MOST_SUBGROUPS_DRAWN:
            found = counted(len(shared[-1]), "subgroup path")
            caption = f"Subgroup {label}: {size} people, {found}."
            pictures.append(drawing.network(f"subgroup{label}", caption, own, label))
    labels = people["subgroup" if len(sizes) > 1 else "walktrap"].fillna(0).astype(int)
    labels.index = people["participant_id"]
    if saved.has("similarity"):
        pictures.append(_similarity(saved, labels, len(sizes) > 1))
    finding = existence_finding(saved.summary["SubgroupTest"], sizes.tolist(), int(labels.max()))
    if shown := detectable_subgroups(saved.summary):
        finding += f" In this sample, {shown}."
    if given:
        finding = f"{counted(len(sizes), 'subgroup')} were given, and none was looked for."
    headings = {"subgroup": "Subgroup", **_PATH_HEADINGS}
    tables = [listing("Subgroup paths", pd.concat(shared), headings)] if shared else []
    return [Chapter("Subgroups", [finding], "", pictures, tables)]


def chapters(saved: Saved) -> list[Chapter]:
    """Return the chapters on the networks, the subgroups, the evidence for them, and fit."""
    paths, settings, drawing = saved.table("paths"), saved.summary["Settings"], Drawing(saved)
    fit = saved.table("fit").astype({"subgroup": "Int64"})
    drawn = paths if settings["plot_individual_paths"] else paths.query("level != 'individual'")
    return [
        group_chapter(saved, drawing, paths),
        *_subgroups(saved, drawing, drawn),
        explorer_chapter(drawing, paths, fit),
        *evidence_chapters(saved),
        *models.chapters(saved),
        fit_chapter(fit, settings),
    ]
