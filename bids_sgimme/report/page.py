"""Put the pages together, with their figures and methods text beside them."""

import functools
import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import ModuleType

import jinja2

from bids_sgimme import __version__
from bids_sgimme.analyses.gimme.chapters.person import OwnNetworks
from bids_sgimme.errors import MissingInputError
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.io.files import write_text
from bids_sgimme.report.blocks import Chapter
from bids_sgimme.report.references import Reference, cited_in
from bids_sgimme.workers import Progress

logger = logging.getLogger(__name__)

#: Modules of ``chapters`` that have ``chapters(saved)``, in the page's order.
ANALYSES = {
    "study": "Gathering the data",
    "eeg": "EEG band power",
    "gimme": "S-GIMME",
    "ergodicity": "The ergodicity analysis",
    "profiles": "The latent profile analysis",
    "growth": "The trajectory analysis",
    "mixtures": "The mixture analysis",
}
#: Those that have ``participant_chapters(out, person)``.
SIGNALS = ("fmri", "eeg")


@dataclass(frozen=True)
class Article:
    """What a page says of one study, or of one person."""

    title: str
    chapters: list[Chapter]
    findings: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)
    version: str = __version__
    command: str = ""


def _module(name: str) -> ModuleType:
    package = "signals" if name in SIGNALS else "analyses"
    return import_module(f"bids_sgimme.{package}.{name.replace('mixtures', 'crossing')}.report")


def _chapters(saved: Saved) -> list[Chapter]:
    if "Error" in saved.summary:
        text = f"{ANALYSES[saved.analysis]} failed. {saved.summary['Error']}"
        return [Chapter("Error", [text], text)]
    chapters: list[Chapter] = _module(saved.analysis).chapters(saved)
    return chapters


def _article(analyses: list[Saved]) -> Article:
    """Describe the analyses that share a stem, and save their figures."""
    analyses = sorted(analyses, key=lambda saved: list(ANALYSES).index(saved.analysis))
    first, by_analysis = analyses[0], [_chapters(saved) for saved in analyses]
    findings = [text for own in by_analysis for chapter in own for text in chapter.findings]
    if first.analysis == "study":  # found first, shown last
        by_analysis.append(by_analysis.pop(0))
    chapters = list(itertools.chain(*by_analysis))
    for picture in (picture for chapter in chapters for picture in chapter.pictures):
        name = f"{Path(first.stem).name}_{picture.name}.svg"
        write_text(first.root / "group" / "figures" / name, picture.svg)
    methods = [text for saved in analyses for text in saved.summary["Methods"]]
    return Article(
        first.summary.get("Title", Path(first.stem).name.removeprefix("desc-")),
        chapters,
        findings,
        methods,
        cited_in(methods),
        first.summary["Version"],
        first.summary.get("Command", ""),
    )


def _write_citation(out: Path, articles: list[Article]) -> None:
    parts = [f"## {article.title}\n\n" + "\n\n".join(article.methods) for article in articles]
    references = sorted({reference for article in articles for reference in article.references})
    parts.append("## References\n\n" + "\n".join(f"- {reference}" for reference in references))
    write_text(out / "logs" / "CITATION.md", "\n\n".join(parts) + "\n")
    write_text(out / "logs" / "CITATION.bib", "\n".join(r.bibtex() for r in references))


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bids_sgimme.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("report.html")


def write_report(out: Path, name: str) -> None:
    """Write one self-contained page for all the analyses in an output folder."""
    by_stem: dict[str, list[Saved]] = {}
    for saved in Saved.find(out, failed=True):
        by_stem.setdefault(saved.stem, []).append(saved)
    if not by_stem:
        raise MissingInputError(f"{out} holds no group results. Run the group level first.")
    for path in out.glob("group/figures/*.svg"):
        path.unlink()
    studies_first = sorted(by_stem.values(), key=lambda own: own[0].sibling("study") is None)
    articles = [_article(analyses) for analyses in studies_first]
    _write_citation(out, articles)
    earlier = sorted({Path(saved.stem).name for saved in Saved.earlier(out)})
    write_text(out / name, _template().render(analyses=articles, earlier=earlier))
    logger.info("The report is %s", out / name)


def write_participant_pages(out: Path, people: Sequence[str], progress: Progress) -> None:
    """Write a page for each of these people who has anything to show."""
    networks = [OwnNetworks(saved) for saved in Saved.find(out, "gimme")]
    for done, person in enumerate(people, 1):
        chapters = [c for name in SIGNALS for c in _module(name).participant_chapters(out, person)]
        chapters += [chapter for study in networks for chapter in study.chapters(person)]
        if chapters:
            findings = [text for chapter in chapters for text in chapter.findings]
            page = _template().render(analyses=[Article(person, chapters, findings)], earlier=[])
            write_text(out / f"{person}.html", page)
        progress("Participant pages", done, len(people))
