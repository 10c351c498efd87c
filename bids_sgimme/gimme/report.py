"""The report's chapters on S-GIMME."""

from dataclasses import replace

from bids_sgimme.gimme.chapters import models
from bids_sgimme.gimme.chapters.differences import dimensions_chapter, held_out_chapter
from bids_sgimme.gimme.chapters.evidence import evidence_chapters
from bids_sgimme.gimme.chapters.fit import fit_chapter
from bids_sgimme.gimme.chapters.network import explorer_chapter, group_chapter
from bids_sgimme.gimme.chapters.person import OwnNetworks
from bids_sgimme.gimme.chapters.subgroups import subgroups_chapter
from bids_sgimme.gimme.plots.drawing import Drawing, drawn_paths, subgroup_names
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, Verdict


def chapters(saved: Saved) -> list[Chapter]:
    """Return the chapters on the networks, the subgroups, the evidence for them, and fit."""
    paths, drawing = drawn_paths(saved), Drawing(saved)
    fit = saved.table("fit", ("subgroup_name",)).astype({"subgroup": "Int64"})
    if len(fit) == 1 and saved.has("heldout") and saved.summary["Settings"]["scope"] != "pooled":
        own, *rest = OwnNetworks(saved)(fit["participant_id"].iloc[0])
        verdict = Verdict("What is this person's network?", own.findings[0])
        own = replace(own, verdicts=[verdict], findings=[], cover=own.pictures[0])
        check = held_out_chapter(saved, drawing.noun, alone=True)
        return [own, *rest, check, *models.chapters(saved)]
    found = [
        group_chapter(saved, drawing, paths),
        subgroups_chapter(saved, drawing, paths, subgroup_names(fit)),
    ]
    if saved.has("heldout"):  # version 0.1.0 had no hierarchical model
        found.insert(0, held_out_chapter(saved, drawing.noun))
        found.append(dimensions_chapter(saved, drawing))
    found.append(explorer_chapter(drawing, paths, fit, len(Saved.find(saved.root, saved.analysis))))
    found += evidence_chapters(saved)
    if saved.summary["Search"] == "published" or fit["srmr"].notna().any():
        found.append(fit_chapter(fit, saved.summary["Settings"]))
    return found + models.chapters(saved)
