"""The chapter on how the input was read."""

from collections.abc import Sequence

from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, listing


def reading_chapters(saved: Saved, more: Sequence[str] = ()) -> list[Chapter]:
    """Return what each file and column was taken for, and ``more`` findings on the input."""
    findings = [*saved.summary.get("Reading", ()), *more]
    if not findings:
        return []
    listings = []
    if saved.has("reading"):
        table = saved.table("reading", ("name", "reason")).fillna("")
        headings = {"item": "Kind", "name": "Name", "role": "Read as", "reason": "Why"}
        listings = [
            listing("Files and columns", table[table["item"].isin(["file", "column"])], headings)
        ]
    return [
        Chapter(
            "How the input was read",
            findings,
            cautions=saved.summary.get("ReadingCautions", []),
            listings=listings,
            diagnostic=True,
        )
    ]
