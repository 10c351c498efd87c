"""The report's chapters on S-GIMME."""

from bids_sgimme.gimme.chapters import models
from bids_sgimme.gimme.chapters.evidence import evidence_chapters
from bids_sgimme.gimme.chapters.fit import fit_chapter
from bids_sgimme.gimme.chapters.network import explorer_chapter, group_chapter
from bids_sgimme.gimme.chapters.subgroups import subgroups_chapter
from bids_sgimme.gimme.plots.drawing import Drawing, drawn_paths, subgroup_names
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter


def chapters(saved: Saved) -> list[Chapter]:
    """Return the chapters on the networks, the subgroups, the evidence for them, and fit."""
    paths, drawing = drawn_paths(saved), Drawing(saved)
    fit = saved.table("fit", ("subgroup_name",)).astype({"subgroup": "Int64"})
    return [
        group_chapter(saved, drawing, paths),
        subgroups_chapter(saved, drawing, paths, subgroup_names(fit)),
        explorer_chapter(drawing, paths, fit, len(Saved.find(saved.root, saved.analysis))),
        *evidence_chapters(saved),
        fit_chapter(fit, saved.summary["Settings"]),
        *models.chapters(saved),
    ]
