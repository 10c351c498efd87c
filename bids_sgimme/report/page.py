"""Put the report together, with its figures and methods text beside it."""

import logging
from pathlib import Path
from typing import Any

import jinja2

from bids_sgimme.errors import MissingInputError
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.io.files import read_tsv, write_text
from bids_sgimme.report.blocks import Chapter, counted, listing
from bids_sgimme.report.gimme import gimme_chapters
from bids_sgimme.report.references import cited_in

logger = logging.getLogger(__name__)


def _left_out(saved: Saved, n_regions: int) -> Chapter:
    table = read_tsv(saved.path("exclusions"), ("file", "reason"))
    kinds = table["excluded"]
    counts = {
        ("person", "people"): table["participant_id"][kinds == "participant"].nunique(),
        ("run", "runs"): int((kinds == "run").sum()),
        ("region", "regions"): int((kinds == "region").sum()),
    }
    gone = ", ".join(counted(count, *words) for words, count in counts.items() if count)
    finding = f"{saved.summary['People']:,} people and {n_regions} regions were analysed. "
    finding += f"Left out: {gone}." if gone else "Nobody and no region was left out."
    if not saved.summary["RepetitionTimes"]:
        finding += " No repetition time was given, so the checks in seconds were not made."
    headings = {"excluded": "Left out", "participant_id": "Person", "region": "Region"}
    headings |= {"file": "File", "reason": "Reason"}
    return Chapter(
        "Who was left out",
        [finding],
        "" if gone else "Nobody, and no region.",
        listings=[listing("Exclusions", table.fillna(""), headings)],
    )


def _analysis(saved: Saved) -> dict[str, Any]:
    regions = read_tsv(saved.path("regions"))["region"].fillna("n/a").tolist()
    left_out, chapters = _left_out(saved, len(regions)), gimme_chapters(saved, regions)
    stem = Path(saved.stem).name
    pictures = {
        saved.root / "group" / "figures" / f"{stem}_{picture.name}.svg": picture.svg
        for chapter in chapters
        for picture in chapter.pictures
    }
    for path in saved.root.glob(f"group/figures/{stem}_*.svg"):
        path.unlink()
    for path, svg in pictures.items():
        write_text(path, svg)
    return {
        "summary": saved.summary,
        "findings": [text for chapter in (left_out, *chapters) for text in chapter.findings],
        "chapters": [*chapters, left_out],
        "references": cited_in(" ".join(saved.summary["Methods"])),
    }


def _write_citation(out: Path, analyses: list[Saved]) -> None:
    parts = [f"## {s.summary['Title']}\n\n" + "\n\n".join(s.summary["Methods"]) for s in analyses]
    references = cited_in(" ".join(parts))
    parts.append("## References\n\n" + "\n".join(f"- {reference}" for reference in references))
    write_text(out / "logs" / "CITATION.md", "\n\n".join(parts) + "\n")
    write_text(out / "logs" / "CITATION.bib", "\n".join(r.bibtex() for r in references))


def write_report(out: Path, name: str) -> None:
    """Write one self-contained page for all the analyses in an output folder."""
    analyses = Saved.find(out)
    if not analyses:
        raise MissingInputError(f"{out} holds no group results. Run the group level first.")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bids_sgimme.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html").render(analyses=list(map(_analysis, analyses)))
    _write_citation(out, analyses)
    write_text(out / name, page)
    logger.info("The report is %s", out / name)
