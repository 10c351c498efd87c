"""``--reports-only``: the pages again, from the results in an output folder."""

from pathlib import Path

from bids_sgimme.io.files import require_folder
from bids_sgimme.report.page import write_participant_pages, write_report
from bids_sgimme.settings import Settings
from bids_sgimme.workers import Progress


def rebuild_pages(out: Path, level: str, settings: Settings, progress: Progress) -> None:
    """Write the participants' pages and, at the group level, the group's."""
    labels = settings.selection.participants
    found = sorted(path.name for path in require_folder(out).glob("sub-*") if path.is_dir())
    people = [person for person in found if person in labels or not labels]
    write_participant_pages(out, people, progress)
    if level == "group" or not people:
        write_report(out, "group.html")
