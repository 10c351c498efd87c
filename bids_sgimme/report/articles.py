"""Gather the chapters of each study, and of the dataset, from saved results."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from bids_sgimme import __version__
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, Picture, Sample, Verdict, listing
from bids_sgimme.report.references import Reference, cited_in
from bids_sgimme.report.reporter import Reporter
from bids_sgimme.report.wording import counted

#: Begins the names of the results that belong to no single study.
DATASET = "desc-dataset"


@dataclass(frozen=True)
class Failure:
    """An analysis that ended with an error."""

    title: str
    lines: list[str]  #: of its message


@dataclass(frozen=True, kw_only=True, eq=False)
class Article:
    """What a page says of one study, of the dataset as a whole, or of one person."""

    title: str
    chapters: list[Chapter]
    name: str = ""  #: begins the names of its files
    kind: str = ""  #: its first analysis; articles of one kind are set side by side
    analysed: frozenset[str] = frozenset()
    left_out: frozenset[str] = frozenset()
    failures: list[Failure] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    version: str = __version__
    command: str = ""

    @property
    def is_study(self) -> bool:
        """Whether it is about one task and session, or one set of tables."""
        return self.kind == "study"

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
    def sample(self) -> Sample | None:
        """Who was analysed, and who was not."""
        samples = [chapter.sample for chapter in self.chapters if chapter.sample]
        lines = list(dict.fromkeys(line for sample in samples for line in sample.left_out))
        return replace(max(samples, key=lambda s: s.people), left_out=lines) if samples else None

    @property
    def key_figures(self) -> dict[str, str]:
        """Its cells in the table of studies."""
        return {k: v for chapter in self.chapters for k, v in chapter.key_figures.items()}


def results_first(chapters: Iterable[Chapter]) -> list[Chapter]:
    """Move the diagnostics to the end."""
    return sorted(chapters, key=lambda chapter: chapter.diagnostic)


def _dropped(article: Article, reasons: dict[str, str]) -> Article:
    """List the people of a study that could not be analysed, where they were recorded."""
    if not reasons:
        return article
    table = pd.DataFrame(sorted(reasons.items()), columns=["participant_id", "reason"])
    chapter = Chapter(
        "Who was left out",
        findings=[f"The whole study was left out: {counted(len(table), 'person', 'people')}."],
        listings=[listing("Exclusions", table, {"participant_id": "Person", "reason": "Reason"})],
    )
    first, reason = table.iloc[0]
    cause = article.failures[0].lines[0].removesuffix(" Left out:")
    failure = replace(article.failures[0], lines=[f"{cause} For example, {first}: {reason}"])
    return replace(article, chapters=[chapter], failures=[failure], left_out=frozenset(reasons))


def _with_study(article: Article, study: Saved) -> Article:
    """Add who is in a study."""
    if "Error" in study.summary:
        return _dropped(article, study.summary.get("LeftOut", {}))
    excluded = study.table("exclusions").query("excluded == 'participant'")
    return replace(
        article,
        analysed=frozenset(study.table("people")["participant_id"]),
        left_out=frozenset(excluded["participant_id"].dropna()),
    )


def _title(analyses: Sequence[Saved], name: str) -> str:
    """Return the recorded title, or else spell out the entities of the files' names."""
    spelled = re.sub(r"_desc-\w+$|^desc-", "", name).replace("-", " ").replace("_", ", ")
    return next((str(s.summary["Title"]) for s in analyses if "Title" in s.summary), spelled)


def _chapters(saved: Saved, reporters: dict[str, Reporter]) -> list[Chapter]:
    return reporters[saved.analysis].chapters(saved)


def _article(analyses: list[Saved], reporters: dict[str, Reporter]) -> Article:
    """Describe the analyses that share a stem."""
    analyses = sorted(analyses, key=lambda saved: list(reporters).index(saved.analysis))
    first, name = analyses[0], Path(analyses[0].stem).name
    finished = [saved for saved in analyses if "Error" not in saved.summary]
    study_last = sorted(finished, key=lambda saved: saved.analysis == "study")
    article = Article(
        title=_title(analyses, name),
        name=name,
        chapters=results_first(c for saved in study_last for c in _chapters(saved, reporters)),
        kind=first.analysis,
        failures=[
            Failure(reporters[saved.analysis].title, saved.summary["Error"].splitlines())
            for saved in analyses
            if "Error" in saved.summary
        ],
        methods=[text for saved in analyses for text in saved.summary["Methods"]],
        version=first.summary["Version"],
        command=first.summary.get("Command", ""),
    )
    return _with_study(article, first) if article.is_study else article


def _place(article: Article) -> tuple[bool, ...]:
    """Lead with what has a picture of its own, such as spectra; then come the networks."""
    networks = article.is_study or article.cover is None
    return article.dropped, article.name == DATASET, networks, article.is_study


def articles_of(results: Path, reporters: Sequence[Reporter]) -> list[Article]:
    """Describe all current results in a folder, in the order of the page."""
    by_stem: dict[str, list[Saved]] = {}
    for saved in Saved.find(results, failed=True):
        by_stem.setdefault(saved.stem, []).append(saved)
    by_name = {reporter.name: reporter for reporter in reporters}
    return sorted((_article(analyses, by_name) for analyses in by_stem.values()), key=_place)
