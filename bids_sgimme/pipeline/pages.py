"""Build the report and the participants' pages, and publish them."""

import logging
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from bids_sgimme.analyses.registry import DATASET_ANALYSES, STUDY_ANALYSES
from bids_sgimme.io.bundles import Bundle
from bids_sgimme.io.derivatives import SUMMARIES, Saved
from bids_sgimme.io.fingerprints import fingerprint
from bids_sgimme.io.locations import without_folders
from bids_sgimme.io.output_folder import OutputFolder
from bids_sgimme.report.blocks import Chapter
from bids_sgimme.report.page import write_participant_page, write_report
from bids_sgimme.report.reporter import PersonChapters, Reporter
from bids_sgimme.signals.registry import SIGNALS
from bids_sgimme.workers import Progress

logger = logging.getLogger(__name__)

#: The report of the BIDS App, which alone writes a page for each person.
GROUP_PAGE = "group.html"
#: In the order of the report.
REPORTERS: tuple[Reporter, ...] = (
    STUDY_ANALYSES[0],
    *(reporter for signal in SIGNALS for reporter in signal.reporters),
    *STUDY_ANALYSES[1:],
    *DATASET_ANALYSES,
)
_OUTDATED = (
    "This person's time series were extracted again after the group level ran, so its results do "
    "not describe them and are not shown. Run the group level again."
)


def report_bundle(results: Path, folder: Path, page: str, link_people: bool = True) -> Bundle:
    """Write the report on the results in one folder into another."""
    link_people &= page == GROUP_PAGE
    files = write_report(results, folder, page, reporters=REPORTERS, link_people=link_people)
    return Bundle.of(folder, page, files)


def publish_report(output: OutputFolder, page: str) -> None:
    """Build the report again from the results that are there."""
    with tempfile.TemporaryDirectory() as folder:
        link_people = any(output.root.glob("sub-*.html"))
        output.publish([report_bundle(output.root, Path(folder), page, link_people)])
    logger.info("The report is %s", output.root / page)


def _results_by_person(root: Path) -> list[PersonChapters]:
    return [
        reporter.person_chapters(saved)
        for reporter in REPORTERS
        if reporter.person_chapters
        for saved in Saved.find(root, reporter.name)
    ]


def _notices(output: OutputFolder, person: str, errors: Sequence[str]) -> list[Chapter]:
    texts = [
        f"An extraction failed, so whatever this page shows of that recording is from an earlier "
        f"run. {without_folders(error)}"
        for error in errors
    ]
    texts += [_OUTDATED] * output.has_newer_series(person)
    return [Chapter("Out of date", cautions=texts)] if texts else []


def publish_participant_pages(
    output: OutputFolder,
    people: Sequence[str],
    progress: Progress,
    *,
    errors: Mapping[str, Sequence[str]] | None = None,
    anew: bool = False,
) -> None:
    """Write a page for each person who has anything to show, unless it would be the same."""
    root, readers = output.root, None
    group = fingerprint(
        [bundle.contents for bundle in Bundle.find(root, SUMMARIES)],
        [saved.record for saved in Saved.find(root)],
    )
    group_page = GROUP_PAGE if Saved.find(root) else None
    for done, person in enumerate(people, 1):
        page, notices = f"{person}.html", _notices(output, person, (errors or {}).get(person, ()))
        key = fingerprint(group, notices, [b.files for b in Bundle.find(root, f"{person}/**/*")])
        if anew or not output.holds(page, key):
            readers = _results_by_person(root) if readers is None else readers
            signals = [c for s in SIGNALS for c in s.participant_chapters(root, person)]
            current = [] if output.has_newer_series(person) else readers
            results = [chapter for chapters in current for chapter in chapters(person)]
            with tempfile.TemporaryDirectory() as name:
                if signals or results:
                    files = write_participant_page(
                        Path(name),
                        person,
                        recordings=signals,
                        results=notices + results,
                        group_page=group_page,
                    )
                    output.publish([Bundle.of(Path(name), page, files, key)])
                else:
                    output.publish([], withdraw=[page])
        progress("Participant pages", done, len(people))
