"""Build the report and the participants' pages, and publish them."""

import logging
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from bids_sgimme.core.processes import in_processes
from bids_sgimme.core.workers import Progress, silent
from bids_sgimme.io.bundles import Bundle
from bids_sgimme.io.derivatives import SUMMARIES, Saved
from bids_sgimme.io.fingerprints import fingerprint
from bids_sgimme.io.output_folder import OutputFolder
from bids_sgimme.report.blocks import Chapter
from bids_sgimme.report.page import write_participant_page, write_report
from bids_sgimme.report.reporter import PersonChapters, Reporter
from bids_sgimme.workflows.steps.registry import reporters_of

logger = logging.getLogger(__name__)

#: The report of the BIDS App, which alone writes a page for each person.
GROUP_PAGE = "group.html"
#: Fewer pages than this are not worth a process.
PAGES_PER_PROCESS = 5
_OUTDATED = (
    "This person's time series were extracted again after the group level ran, so its results do "
    "not describe them and are not shown. Run the group level again."
)


def _reporters(results: Path) -> list[Reporter]:
    return reporters_of({saved.analysis for saved in Saved.find(results, failed=True)})


def _chapters(saved: Saved) -> list[Chapter]:
    return next(
        own for own in reporters_of([saved.analysis]) if own.name == saved.analysis
    ).chapters(saved)


def _pages_from_tables(results: Path, folder: Path, progress: Progress) -> list[str]:
    """Write a page for each person whom an analysis lists, and return the files' names."""
    people = {
        name for saved in Saved.find(results) for name in saved.summary.get("PersonPages", ())
    }
    readers, files = _results_by_person(results, folder) if people else [], []
    for done, person in enumerate(sorted(people), 1):
        chapters = [chapter for reader in readers for chapter in reader(person)]
        written = write_participant_page(
            folder / "individual", person, recordings=[], results=chapters, group_page=None
        )
        files += [f"individual/{name}" for name in written]
        progress("Participant pages", done, len(people))
    return files


def report_bundle(
    results: Path,
    folder: Path,
    page: str,
    link_people: bool = True,
    processes: int = 1,
    progress: Progress = silent,
) -> Bundle:
    """Write the report on the results in one folder into another."""
    link_people &= page == GROUP_PAGE
    # Those with the most tables take longest, so they go first.
    found = sorted(Saved.find(results), key=lambda saved: -len(saved.summary["Outputs"]))
    drawn: dict[str, list[Chapter]] = {}
    progress("Drawing the report", 0, len(found))
    for saved, chapters in in_processes(_chapters, found, processes):
        drawn[saved.record] = chapters
        progress("Drawing the report", len(drawn), len(found))
    reporters = [
        replace(own, chapters=lambda saved: drawn[saved.record]) for own in _reporters(results)
    ]
    files = write_report(results, folder, page, reporters=reporters, link_people=link_people)
    if page != GROUP_PAGE:
        files = [*files, *_pages_from_tables(results, folder, progress)]
    return Bundle.of(folder, page, files)


def publish_report(output: OutputFolder, page: str, progress: Progress) -> None:
    """Build the report again from the results that are there."""
    with tempfile.TemporaryDirectory() as folder:
        link_people = any(output.root.glob("sub-*.html"))
        output.publish([report_bundle(output.root, Path(folder), page, link_people, 1, progress)])
    logger.info("The report is %s", output.root / page)


@lru_cache(maxsize=1)
def _results_by_person(root: Path, folder: Path) -> list[PersonChapters]:
    """Read the group's results, once in a process for all the pages that go into one folder."""
    return [
        reporter.person_chapters(saved)
        for reporter in _reporters(root)
        if reporter.person_chapters
        for saved in Saved.find(root, reporter.name)
    ]


def _notices(output: OutputFolder, person: str, errors: Sequence[str]) -> list[Chapter]:
    texts = [
        f"An extraction failed ({reason.removesuffix('.')}), so whatever this page shows of that "
        "recording is from an earlier run. The run's messages, in logs/, say more."
        for reason in errors
    ]
    if output.has_newer_series(person):
        texts.append(_OUTDATED)
    return [Chapter("Out of date", cautions=texts)] if texts else []


@dataclass(frozen=True)
class _Page:
    """A person's page that is due."""

    person: str
    notices: list[Chapter]
    key: str  #: the fingerprint of all that it shows
    shows_results: bool

    @property
    def name(self) -> str:
        return f"{self.person}.html"


def _write_page(root: Path, folder: Path, group_page: str | None, page: _Page) -> Bundle | None:
    """Write a page into a folder of its own, if there is anything to show."""
    from bids_sgimme.signals.registry import SIGNALS  # which the commands for tables never need

    person = page.person
    signals = [c for signal in SIGNALS for c in signal.participant_chapters(root, person)]
    readers = _results_by_person(root, folder) if page.shows_results else []
    results = [chapter for chapters in readers for chapter in chapters(person)]
    if not (signals or results):
        return None
    files = write_participant_page(
        folder / person,
        person,
        recordings=signals,
        results=page.notices + results,
        group_page=group_page,
    )
    return Bundle.of(folder / person, page.name, files, page.key)


def publish_participant_pages(
    output: OutputFolder,
    people: Sequence[str],
    progress: Progress,
    *,
    errors: Mapping[str, Sequence[str]] | None = None,
    anew: bool = False,
    processes: int = 1,
) -> None:
    """Write a page for each person who has anything to show, unless it would be the same."""
    root, due = output.root, []
    group = fingerprint(
        [bundle.contents for bundle in Bundle.find(root, SUMMARIES)],
        [saved.record for saved in Saved.find(root)],
    )
    for person in people:
        notices = _notices(output, person, (errors or {}).get(person, ()))
        key = fingerprint(group, notices, [b.files for b in Bundle.find(root, f"{person}/**/*")])
        page = _Page(person, notices, key, shows_results=not output.has_newer_series(person))
        if anew or not output.holds(page.name, key):
            due.append(page)
    with tempfile.TemporaryDirectory() as folder:
        write = partial(_write_page, root, Path(folder), GROUP_PAGE if Saved.find(root) else None)
        count = min(processes, len(due) // PAGES_PER_PROCESS)
        with closing(in_processes(write, due, count)) as bundles:
            for done, (page, bundle) in enumerate(bundles, 1):
                output.publish([bundle] if bundle else [], withdraw=[] if bundle else [page.name])
                shutil.rmtree(Path(folder, page.person), ignore_errors=True)
                progress("Participant pages", done, len(due))
