"""Put the pages together, with their figures and methods text beside them."""

import base64
import functools
import json
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from bids_sgimme.core.errors import MissingInputError
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.io.files import write_text
from bids_sgimme.report.articles import DATASET, Article, articles_of, results_first
from bids_sgimme.report.blocks import Chapter, Listing
from bids_sgimme.report.canvas import CAPTION, titled
from bids_sgimme.report.overview import overview_of
from bids_sgimme.report.reporter import Reporter

#: Data of more characters than this are compressed.
LARGEST_PLAIN = 100_000
_PIXELS_PER_POINT = 4 / 3
_STRENGTHS = {
    "strong": "strong evidence",
    "moderate": "moderate evidence",
    "weak": "weak evidence",
    "none": "no evidence",
    "descriptive": "descriptive",
}


def packed(data: Any) -> Any:
    """Return small data as they are, and large data as compressed text that the page unpacks."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    if len(text) <= LARGEST_PLAIN:
        return data
    return base64.b64encode(zlib.compress(text.encode())).decode()


def width_of(svg: str) -> int:
    """Return the width in pixels at which a figure's text has the size that it was drawn for."""
    found = re.match(r'<svg[^>]*\swidth="([\d.]+)pt"', svg)
    return round(float(found[1]) * _PIXELS_PER_POINT) if found else 700


def inline(svg: str, prefix: str) -> str:
    """Make a figure's ids and style its own, since all figures of a page share them.

    matplotlib styles the selector ``*``, whose line caps would erase the dots of other figures.
    """

    def rename(tag: re.Match[str]) -> str:
        return re.sub(r'( id="|url\(#|href="#)', rf"\g<1>{prefix}-", tag[0])

    svg = re.sub(r"<[^>]+>", rename, svg).replace("<svg ", f'<svg data-figure="{prefix}" ', 1)
    return re.sub(r"(<style[^>]*>)\*", rf'\1[data-figure="{prefix}"] *', svg)


def _figures(chapters: Sequence[Chapter], title: str, prefix: str) -> dict[str, str]:
    return {
        f"{prefix}{view.name}.svg": titled(view.svg, f"{title} · {chapter.title}. {view.caption}")
        for chapter in chapters
        for picture in filter(None, (*chapter.pictures, chapter.cover))
        for view in picture.views
    }


def _write(folder: Path, files: dict[str, str]) -> list[str]:
    for name, text in files.items():
        write_text(folder / name, text)
    return list(files)


def _citation(articles: Sequence[Article]) -> dict[str, str]:
    parts = [f"## {a.title}\n\n" + "\n\n".join(a.methods) for a in articles if a.methods]
    references = sorted({reference for article in articles for reference in article.references})
    parts.append("## References\n\n" + "\n".join(f"- {reference}" for reference in references))
    return {
        "logs/CITATION.md": "\n\n".join(parts) + "\n",
        "logs/CITATION.bib": "\n".join(reference.bibtex() for reference in references),
    }


@functools.cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bids_sgimme.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"inline": inline, "packed": packed, "width_of": width_of}
    environment.globals |= {"strengths": _STRENGTHS, "caption_layout": CAPTION}
    return environment.get_template(name)


def _people(articles: Sequence[Article]) -> Listing:
    """List everyone who has a recording, with where they were analysed."""
    studies = [article for article in articles if article.name != DATASET]
    people = sorted({person for study in studies for person in study.people})
    rows = [
        [
            person,
            "; ".join(study.title for study in studies if person in study.analysed),
            "; ".join(study.title for study in studies if person in study.left_out),
        ]
        for person in people
    ]
    return Listing(
        "Each person's page",
        header=["Person", "Analysed in", "Left out of"],
        rows=rows,
        numeric=[False] * 3,
        person_column=0,
    )


def write_report(
    results: Path, folder: Path, name: str, *, reporters: Sequence[Reporter], link_people: bool
) -> list[str]:
    """Write one self-contained page on all results into a folder; return the files' names."""
    if not (articles := articles_of(results, reporters)):
        raise MissingInputError(f"{results} holds no group results. Run the group level first.")
    files = _citation(articles)
    for article in articles:
        files |= _figures(article.chapters, article.title, f"group/figures/{article.name}_")
    people = _people(articles if link_people else [])
    files[name] = _template("group.html").render(
        articles=articles,
        overview=overview_of(articles),
        people=people,
        linked=dict.fromkeys(row[0] for row in people.rows),
        earlier=sorted({Path(saved.stem).name for saved in Saved.earlier(results)}),
    )
    return _write(folder, files)


def write_participant_page(
    folder: Path,
    person: str,
    *,
    recordings: list[Chapter],
    results: list[Chapter],
    group_page: str | None,
) -> list[str]:
    """Write a person's page, and the figures of their results; return the files' names."""
    article = Article(title=person, chapters=results_first(results + recordings))
    page = _template("person.html").render(articles=[article], group_page=group_page, linked={})
    figures = _figures(results, person, f"{person}/figures/")
    return _write(folder, figures | {f"{person}.html": page})
