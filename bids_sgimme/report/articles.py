"""Gather the chapters of each study, and of the dataset, from saved results."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bids_sgimme import __version__
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, Picture, Verdict
from bids_sgimme.report.flow import (
    TITLE,
    Step,
    exclusion_rows,
    flow_chapter,
    left_out_lines,
    steps_of,
)
from bids_sgimme.report.references import Reference, cited_in
from bids_sgimme.report.reporter import Reporter
from bids_sgimme.report.wording import counted

#: Begins the names of the results that belong to no single study.
DATASET = "desc-dataset"


@dataclass(frozen=True)
class Failure:
    """An analysis that ended with an error."""

    title: str
    reason: str  #: what may be shared of its message


@dataclass(frozen=True, kw_only=True, eq=False)
class Article:
    """What a page says of one study, of the dataset as a whole, or of one person."""

    title: str
    chapters: list[Chapter]
    name: str = ""  #: begins the names of its files
    kind: str = ""  #: its first analysis; articles of one kind are set side by side
    steps: list[Step] = field(default_factory=list)  #: who entered each of its analyses
    variables: str = ""  #: of a study: "12 regions"
    failures: list[Failure] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    version: str = __version__
    command: str = ""

    @property
    def is_study(self) -> bool:
        """Whether it is about one task and session, or one set of tables."""
        return self.kind == "study"

    @property
    def analysed(self) -> frozenset[str]:
        """Those on whom any of its results rests."""
        later = [step for step in self.steps if not step.is_entry]
        return frozenset().union(*(s.used for s in (later if self.failures else self.steps)))

    @property
    def left_out(self) -> frozenset[str]:
        """Those who were in its input, and are in none of its results."""
        given = frozenset().union(*({*step.used, *step.left_out} for step in self.steps))
        return given - self.analysed

    @property
    def dropped(self) -> bool:
        """Whether it is a study that could not be analysed."""
        return self.is_study and not self.analysed

    @property
    def references(self) -> list[Reference]:
        """The works that its methods text cites."""
        return cited_in(self.methods)

    @property
    def people(self) -> frozenset[str]:
        """Everyone whom it names."""
        tables = [table for chapter in self.chapters for table in chapter.listings]
        listed = {
            row[t.person_column] for t in tables if t.person_column is not None for row in t.rows
        }
        return (self.analysed | self.left_out | listed) - {"", "n/a"}

    @property
    def verdicts(self) -> list[tuple[int, Verdict]]:
        """Every verdict, with the number of its chapter."""
        return [(k, v) for k, chapter in enumerate(self.chapters, 1) for v in chapter.verdicts]

    @property
    def cover(self) -> Picture | None:
        """Its picture for the first screen."""
        return next((chapter.cover for chapter in self.chapters if chapter.cover), None)

    @property
    def sample_notes(self) -> list[str]:
        """The lines under the first screen's counts."""
        notes = [note for chapter in self.chapters for note in chapter.sample_notes]
        return left_out_lines(self.steps) + notes

    @property
    def key_figures(self) -> dict[str, str]:
        """Its cells in the table of studies."""
        return {k: v for chapter in self.chapters for k, v in chapter.key_figures.items()}


def results_first(chapters: Iterable[Chapter]) -> list[Chapter]:
    """Move the diagnostics to the end."""
    return sorted(chapters, key=lambda chapter: chapter.diagnostic)


def _title(analyses: Sequence[Saved], name: str) -> str:
    """Return the recorded title, or else spell out the entities of the files' names."""
    spelled = re.sub(r"_desc-\w+$|^desc-", "", name).replace("-", " ").replace("_", ", ")
    return next((str(s.summary["Title"]) for s in analyses if "Title" in s.summary), spelled)


def _chapters(saved: Saved, reporters: dict[str, Reporter]) -> list[Chapter]:
    return reporters[saved.analysis].chapters(saved)


def _variables(saved: Saved) -> str:
    if saved.analysis != "study" or "Error" in saved.summary:
        return ""
    return counted(len(saved.table("regions")), saved.summary["Noun"])


def _article(analyses: list[Saved], reporters: dict[str, Reporter]) -> Article:
    """Describe the analyses that share a stem."""
    analyses = sorted(analyses, key=lambda saved: list(reporters).index(saved.analysis))
    first, name = analyses[0], Path(analyses[0].stem).name
    finished = [saved for saved in analyses if "Error" not in saved.summary]
    study_last = sorted(finished, key=lambda saved: saved.analysis in ("study", "inclusion"))
    chapters = [chapter for saved in study_last for chapter in _chapters(saved, reporters)]
    steps = steps_of(analyses)
    if steps and all(chapter.title != TITLE for chapter in chapters):
        chapters.append(flow_chapter(steps, exclusion_rows(steps)))
    return Article(
        title=_title(analyses, name),
        name=name,
        chapters=results_first(chapters),
        steps=steps,
        variables=_variables(first),
        kind=first.analysis,
        failures=[
            Failure(reporters[saved.analysis].title, saved.summary["Error"])
            for saved in analyses
            if "Error" in saved.summary
        ],
        methods=[text for saved in analyses for text in saved.summary["Methods"]],
        version=first.summary["Version"],
        command=first.summary.get("Command", ""),
    )


def _place(article: Article) -> tuple[bool, bool, bool, bool, str]:
    """Lead with what has a picture of its own, such as spectra; then come the networks."""
    networks = article.is_study or article.cover is None
    by_number = re.sub(r"\d+", lambda digits: digits[0].zfill(9), article.name)  # 6 before 12
    return article.dropped, article.name == DATASET, networks, article.is_study, by_number


def articles_of(results: Path, reporters: Sequence[Reporter]) -> list[Article]:
    """Describe all current results in a folder, in the order of the page."""
    by_stem: dict[str, list[Saved]] = {}
    for saved in Saved.find(results, failed=True):
        by_stem.setdefault(saved.stem, []).append(saved)
    by_name = {reporter.name: reporter for reporter in reporters}
    return sorted((_article(analyses, by_name) for analyses in by_stem.values()), key=_place)
