"""Put the pages together, with their figures and methods text beside them."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from bids_sgimme import __version__
from bids_sgimme.errors import MissingInputError
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.io.files import write_text
from bids_sgimme.report.blocks import Chapter
from bids_sgimme.report.references import Reference, cited_in
from bids_sgimme.report.reporter import Reporter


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


def _chapters(saved: Saved, reporter: Reporter) -> list[Chapter]:
    if "Error" in saved.summary:
        text = f"{reporter.title} failed. {saved.summary['Error']}"
        return [Chapter("Error", [text], text)]
    return reporter.chapters(saved)


def _article(analyses: list[Saved], reporters: dict[str, Reporter]) -> Article:
    """Describe the analyses that share a stem."""
    analyses = sorted(analyses, key=lambda saved: list(reporters).index(saved.analysis))
    first = analyses[0]
    by_analysis = [_chapters(saved, reporters[saved.analysis]) for saved in analyses]
    findings = [
        text
        for chapter in itertools.chain(*by_analysis)
        for text in (*(v.answer for v in chapter.verdicts), *chapter.cautions, *chapter.findings)
    ]
    if first.analysis == "study":  # found first, shown last
        by_analysis.append(by_analysis.pop(0))
    methods = [text for saved in analyses for text in saved.summary["Methods"]]
    return Article(
        first.summary.get("Title", Path(first.stem).name.removeprefix("desc-")),
        list(itertools.chain(*by_analysis)),
        findings,
        methods,
        cited_in(methods),
        first.summary["Version"],
        first.summary.get("Command", ""),
    )


def _figures(chapters: list[Chapter], prefix: str) -> dict[str, str]:
    return {f"{prefix}{p.name}.svg": p.svg for chapter in chapters for p in chapter.pictures}


def _write(folder: Path, files: dict[str, str]) -> list[str]:
    for name, text in files.items():
        write_text(folder / name, text)
    return list(files)


def _citation(articles: list[Article]) -> dict[str, str]:
    parts = [f"## {article.title}\n\n" + "\n\n".join(article.methods) for article in articles]
    references = sorted({reference for article in articles for reference in article.references})
    parts.append("## References\n\n" + "\n".join(f"- {reference}" for reference in references))
    return {
        "logs/CITATION.md": "\n\n".join(parts) + "\n",
        "logs/CITATION.bib": "\n".join(reference.bibtex() for reference in references),
    }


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


def write_report(
    results: Path, folder: Path, name: str, reporters: Sequence[Reporter]
) -> list[str]:
    """Write one self-contained page on all results into a folder; return the files' names."""
    by_stem: dict[str, list[Saved]] = {}
    for saved in Saved.find(results, failed=True):
        by_stem.setdefault(saved.stem, []).append(saved)
    if not by_stem:
        raise MissingInputError(f"{results} holds no group results. Run the group level first.")
    by_name = {reporter.name: reporter for reporter in reporters}
    studies_first = sorted(by_stem, key=lambda stem: by_stem[stem][0].sibling("study") is None)
    articles = {stem: _article(by_stem[stem], by_name) for stem in studies_first}
    files = _citation(list(articles.values()))
    for stem, article in articles.items():
        files |= _figures(article.chapters, f"group/figures/{Path(stem).name}_")
    earlier = sorted({Path(saved.stem).name for saved in Saved.earlier(results)})
    files[name] = _template().render(analyses=list(articles.values()), earlier=earlier)
    return _write(folder, files)


def write_participant_page(
    folder: Path, person: str, recordings: list[Chapter], results: list[Chapter]
) -> list[str]:
    """Write a person's page, and the figures of their results; return the files' names."""
    chapters = recordings + results
    findings = [text for chapter in chapters for text in chapter.findings]
    page = _template().render(analyses=[Article(person, chapters, findings)], earlier=[])
    return _write(folder, _figures(results, f"{person}/figures/") | {f"{person}.html": page})
