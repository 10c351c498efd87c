"""What the report says of who and what was analysed."""

import re

import numpy as np
import pandas as pd

from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, Sample, listing
from bids_sgimme.report.reading import reading_chapters
from bids_sgimme.report.wording import counted
from bids_sgimme.study.glossary import GLOSSARY

#: Kinds of reason for leaving something out, by what its text holds.
_KINDS = {
    "too few time points|--min-time|observed together": "too little usable data",
    "is constant|hardly varies": "a series that hardly varies",
    "duplicates|exact copy": "duplicated data",
    "no values": "missing or uncovered series",
    r"displacement|\bFD\b|--max-mean-fd": "too much motion",
    "differ from those|unnamed": "other columns than the rest have",
    "cannot be read|not a number|is empty|, line ": "a file that cannot be read",
}


def regions_of(saved: Saved) -> list[str]:
    """Return the regions of the study that an analysis belongs to."""
    study = saved.sibling("study") or saved
    return study.table("regions")["region"].fillna("n/a").tolist()


def noun_of(saved: Saved) -> str:
    """Return what the study of an analysis calls a variable: region, item, band and so on."""
    return str((saved.sibling("study") or saved).summary.get("Noun", "region"))


def coordinates_of(saved: Saved, names: list[str]) -> np.ndarray:
    """Return the MNI coordinates of these variables, NaN where unknown."""
    regions = (saved.sibling("study") or saved).table("regions", ("network",)).set_index("region")
    return regions.reindex(index=names, columns=["x", "y", "z"]).to_numpy(float)


def _diary(saved: Saved) -> Chapter:
    """Report compliance, and the items that barely vary."""
    people, invariant = saved.table("compliance"), saved.table("invariant")
    shares = people["compliance"]
    findings = [
        f"People answered a median of {shares.median():.0%} of their prompts "
        f"({shares.min():.0%} to {shares.max():.0%})."
    ]
    listings = [listing("Compliance", people, GLOSSARY.headed(*people))]
    text = "No item got the same answer from anyone 90% of the time."
    if len(invariant):
        items = invariant.assign(constant=invariant["same_answer"] == 1).groupby("variable")
        table = items.agg(people=("constant", "size"), constant=("constant", "sum")).reset_index()
        table = table.sort_values("people", ascending=False, kind="stable")
        findings.append(
            f"In {counted(invariant['participant_id'].nunique(), 'person', 'people')} an item "
            f"barely varies, most often {', '.join(table['variable'][:3])}."
        )
        text = (
            "An item barely varies in a person who gives one answer at least 90% of the time. Its "
            "paths then rest on a few prompts, and a person in whom it is constant is left out. "
            "Choose other items with --regions."
        )
        headings = GLOSSARY.headed("variable", "people", constant="Of these, constant")
        listings.append(listing("Items that barely vary", table, headings))
    return Chapter(
        "Compliance", findings[:1], text, listings=listings, cautions=findings[1:], diagnostic=True
    )


def chapters(saved: Saved) -> list[Chapter]:
    """Return the chapters on who was left out, on a diary's compliance, and on the input."""
    diary = [_diary(saved)] if saved.has("compliance") else []
    return [_left_out(saved), *diary, *reading_chapters(saved)]


def _kind_of(reason: str) -> str:
    """Reduce a reason to what many people can share."""
    for pattern, kind in _KINDS.items():
        if re.search(pattern, reason):
            return kind
    clause = re.split(r"[.:;] |\.$", reason)[0]
    return clause if len(clause) <= 60 and not re.search(r"\d", clause) else "other reasons"


def _by_reason(exclusions: pd.DataFrame, noun: str) -> list[str]:
    """Count what was left out, in a line for each kind of reason."""
    words = {"participant": ("person", "people"), "run": ("run",), "region": (noun,)}
    table = exclusions.assign(kind=exclusions["reason"].map(_kind_of))
    people = table[table["excluded"] == "participant"].drop_duplicates("participant_id")
    counts = pd.concat([people, table[table["excluded"] != "participant"]])
    return [
        f"{counted(count, *words[what])}: {kind}"
        for (what, kind), count in counts.value_counts(["excluded", "kind"]).items()
    ]


def _left_out(saved: Saved) -> Chapter:
    table, n_regions = saved.table("exclusions", ("file", "reason")), len(regions_of(saved))
    kinds, noun = table["excluded"], noun_of(saved)
    counts = {
        ("person", "people"): table["participant_id"][kinds == "participant"].nunique(),
        ("run", "runs"): int((kinds == "run").sum()),
        (noun, f"{noun}s"): int((kinds == "region").sum()),
    }
    gone = ", ".join(counted(count, *words) for words, count in counts.items() if count)
    variables = counted(n_regions, noun)
    finding = f"{saved.summary['People']:,} people and {variables} were analysed. "
    finding += f"Left out: {gone}." if gone else f"This study left out nobody, and no {noun}."
    if (spikes := saved.table("people").get("n_spikes")) is not None and spikes.any():
        finding += (
            f" Censored: {counted(int(spikes.sum()), 'spike')} in "
            f"{counted(int((spikes > 0).sum()), 'person', 'people')}."
        )
    if not saved.summary["RepetitionTimes"] and not saved.has("compliance"):
        finding += " No repetition time was given, so the checks in seconds were not made."
    headings = GLOSSARY.headed(
        "excluded", "participant_id", "region", "file", "reason", region=noun.capitalize()
    )
    return Chapter(
        "Who was left out",
        [finding],
        listings=[listing("Exclusions", table.fillna(""), headings)],
        sample=Sample(
            people=saved.summary["People"],
            variables=variables,
            left_out=_by_reason(table, noun),
        ),
        diagnostic=True,
    )
