"""What the report says of who and what was analysed."""

import numpy as np
import pandas as pd

from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, listing
from bids_sgimme.report.reading import reading_chapters
from bids_sgimme.report.wording import counted, joined
from bids_sgimme.study.glossary import GLOSSARY


def regions_of(saved: Saved) -> list[str]:
    """Return the regions of the study that an analysis belongs to."""
    study = saved.sibling("study") or saved
    return study.table("regions")["region"].fillna("n/a").tolist()


def noun_of(saved: Saved) -> str:
    """Return what the study of an analysis calls a variable: region, item, band and so on."""
    return str((saved.sibling("study") or saved).summary["Noun"])


def coordinates_of(saved: Saved, names: list[str]) -> np.ndarray:
    """Return the MNI coordinates of these variables, NaN where unknown."""
    regions = (saved.sibling("study") or saved).table("regions", ("network",)).set_index("region")
    return regions.reindex(index=names, columns=["x", "y", "z"]).to_numpy(float)


def _compliance(people: pd.DataFrame) -> str:
    """Say how many prompts the people who were analysed answered."""
    answers, shares = int(people["n_answered"].sum()), people["compliance"]
    if shares.isna().any():
        return (
            f"Compliance is unknown, since the table does not say how many prompts were sent. "
            f"People answered a median of {people['n_answered'].median():g}, {answers:,} in all."
        )
    return (
        f"Compliance was {answers / people['n_prompts'].sum():.0%}: those analysed answered "
        f"{answers:,} of {int(people['n_prompts'].sum()):,} prompts. The median person answered "
        f"{shares.median():.0%} (range {shares.min():.0%} to {shares.max():.0%})."
    )


def _diary(saved: Saved) -> Chapter:
    """Report compliance, and the items that barely vary."""
    people, invariant = saved.table("compliance"), saved.table("invariant")
    people["analysed"] = people["participant_id"].isin(saved.table("people")["participant_id"])
    finding = _compliance(people[people["analysed"]])
    listings, cautions = [listing("Compliance", people, GLOSSARY.headed(*people))], []
    text = "No item got the same answer from anyone 90% of the time."
    if len(invariant):
        items = invariant.assign(constant=invariant["same_answer"] == 1).groupby("variable")
        table = items.agg(people=("constant", "size"), constant=("constant", "sum")).reset_index()
        table = table.sort_values("people", ascending=False, kind="stable")
        cautions.append(
            f"{counted(invariant['participant_id'].nunique(), 'person', 'people')} gave nearly "
            f"always the same answer to some item, most often {joined(table['variable'][:3])}."
        )
        text = (
            "An item barely varies in a person who gives one answer at least 90% of the time. Its "
            "connections in that person then rest on a few prompts, or on none. Choose other items "
            "with --regions."
        )
        headings = GLOSSARY.headed("variable", "people", constant="Of these, constant")
        listings.append(listing("Items that barely vary", table, headings))
    return Chapter(
        "Compliance",
        [finding],
        text,
        listings=listings,
        cautions=cautions,
        diagnostic=True,
        sample_notes=[finding],
    )


def _checks(saved: Saved) -> list[str]:
    """Say what was censored, and which checks could not be made."""
    findings, spikes = [], saved.table("people").get("n_spikes")
    if spikes is not None and spikes.any():
        findings.append(
            f"Censored as spikes: {counted(int(spikes.sum()), 'time point')} in "
            f"{counted(int((spikes > 0).sum()), 'person', 'people')}."
        )
    findings += saved.summary.get("Repairs", [])
    if not saved.summary["RepetitionTimes"] and not saved.has("compliance"):
        findings.append("No repetition time was given, so the checks in seconds were not made.")
    return findings


def chapters(saved: Saved) -> list[Chapter]:
    """Return the chapters on a diary's compliance, and on the input."""
    diary = [_diary(saved)] if saved.has("compliance") else []
    return [*diary, *reading_chapters(saved, _checks(saved))]
