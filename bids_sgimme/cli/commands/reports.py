"""``--reports-only``: the pages again, from the results in an output folder."""

from collections.abc import Sequence
from pathlib import Path

from bids_sgimme.core.errors import MissingInputError
from bids_sgimme.core.workers import Progress
from bids_sgimme.io.files import require_folder
from bids_sgimme.workflows.steps.pages import publish_participant_pages, publish_report
from bids_sgimme.workflows.steps.start import open_output


def rebuild_report(out: Path, page: str, progress: Progress) -> None:
    """Write the group's page, its figures and the methods text."""
    if not (out / "group").is_dir():
        raise MissingInputError(f"{out} holds no group results. Run the group level first.")
    with open_output(out, None) as output:
        publish_report(output, page, progress)


def rebuild_pages(out: Path, level: str, labels: Sequence[str], progress: Progress) -> None:
    """Write the participants' pages and, at the group level, the group's."""
    found = sorted(path.name for path in require_folder(out).glob("sub-*") if path.is_dir())
    people = [person for person in found if person in labels or not labels]
    with open_output(out, None, alone=False) as output:
        publish_participant_pages(output, people, progress, anew=True)
    if level == "group" or not people:
        rebuild_report(out, "group.html", progress)
