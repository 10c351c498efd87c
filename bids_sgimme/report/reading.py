"""The chapter on how the input was read."""

from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, listing


def reading_chapters(saved: Saved) -> list[Chapter]:
    """Return what each file and column was taken for, if the results say."""
    lines = saved.summary.get("Reading")
    if not lines:
        return []
    cautions = [line for line in lines if " have no phenotypes in " in line]
    listings = []
    if saved.has("reading"):
        table = saved.table("reading", ("name", "reason")).fillna("")
        headings = {"item": "Kind", "name": "Name", "role": "Read as", "reason": "Why"}
        listings = [listing("Files and columns", table[table["item"] != "note"], headings)]
    return [
        Chapter(
            "How the input was read",
            [line for line in lines if line not in cautions],
            cautions=cautions,
            listings=listings,
            diagnostic=True,
        )
    ]
