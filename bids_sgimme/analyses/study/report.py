"""What the report says of who and what was analysed."""

import numpy as np

from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, listing
from bids_sgimme.report.wording import counted


def regions_of(saved: Saved) -> list[str]:
    """Return the regions of the study that an analysis belongs to."""
    study = saved.sibling("study") or saved
    return study.table("regions")["region"].fillna("n/a").tolist()


def coordinates_of(saved: Saved, names: list[str]) -> np.ndarray:
    """Return the MNI coordinates of these variables, NaN where unknown."""
    regions = (saved.sibling("study") or saved).table("regions", ("network",)).set_index("region")
    return regions.reindex(index=names, columns=["x", "y", "z"]).to_numpy(float)


def chapters(saved: Saved) -> list[Chapter]:
    """Return the chapter on who was left out."""
    table, n_regions = saved.table("exclusions", ("file", "reason")), len(regions_of(saved))
    kinds = table["excluded"]
    counts = {
        ("person", "people"): table["participant_id"][kinds == "participant"].nunique(),
        ("run", "runs"): int((kinds == "run").sum()),
        ("region", "regions"): int((kinds == "region").sum()),
    }
    gone = ", ".join(counted(count, *words) for words, count in counts.items() if count)
    finding = f"{saved.summary['People']:,} people and {n_regions} regions were analysed. "
    finding += f"Left out: {gone}." if gone else "Nobody and no region was left out."
    if (spikes := saved.table("people").get("n_spikes")) is not None and spikes.any():
        finding += (
            f" Censored: {counted(int(spikes.sum()), 'spike')} in "
            f"{counted(int((spikes > 0).sum()), 'person', 'people')}."
        )
    if not saved.summary["RepetitionTimes"]:
        finding += " No repetition time was given, so the checks in seconds were not made."
    headings = {"excluded": "Left out", "participant_id": "Person", "region": "Region"}
    headings |= {"file": "File", "reason": "Reason"}
    chapter = Chapter(
        "Who was left out",
        [finding],
        "" if gone else "Nobody, and no region.",
        listings=[listing("Exclusions", table.fillna(""), headings)],
    )
    return [chapter]
