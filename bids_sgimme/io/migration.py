"""Give manifests to an output folder that release 0.1.0 wrote without them."""

from contextlib import suppress
from pathlib import Path

from bids_sgimme.core.errors import DataError
from bids_sgimme.io.bundles import MANIFESTS, Bundle
from bids_sgimme.io.derivatives import SUMMARIES, read_summary
from bids_sgimme.io.files import read_json

_PAGES = ("group.html", "report.html", "sub-*.html")
_CITATIONS = ("logs/CITATION.md", "logs/CITATION.bib")


def _names(out: Path, pattern: str) -> list[str]:
    return sorted(path.relative_to(out).as_posix() for path in out.glob(pattern))


def _extraction(out: Path, record: str) -> Bundle:
    """Take the sidecar of a recording's series, and the tables beside it."""
    stem = record.rpartition("_stat-")[0]
    kinds = ("*_timeseries", "coverage_bold", "power_spectrum", "power_topography")
    names = [name for kind in kinds for name in _names(out, f"{stem}_stat-{kind}.*")]
    return Bundle.of(out, record, names)


def _page(out: Path, name: str) -> Bundle | None:
    """Take a page of ours, and the figures that it shows as they are."""
    page = (out / name).read_text(encoding="utf-8", errors="replace")
    if "bids-sgimme report" not in page:
        return None
    is_person = name.startswith("sub-")
    pattern = f"{Path(name).stem}/figures/*_network.svg" if is_person else "group/figures/*.svg"
    figures = _names(out, pattern)
    bundle = Bundle.of(out, name, [*figures, *([] if is_person else _CITATIONS)])
    for figure in figures:
        if (out / figure).read_text(encoding="utf-8", errors="replace") not in page:
            bundle.files[figure] = "edited"
    return bundle


def add_manifests(out: Path) -> None:
    """Record the results that are there. Without a fingerprint, none of them is reused."""
    if (out / MANIFESTS).exists() or not (out / "dataset_description.json").exists():
        return
    bundles = [_page(out, name) for pattern in _PAGES for name in _names(out, pattern)]
    for record in _names(out, SUMMARIES):
        with suppress(DataError):
            bundles.append(Bundle.of(out, record, read_summary(out / record)["Files"]))
    for record in _names(out, "sub-*/**/sub-*_timeseries.json"):
        with suppress(DataError):
            if "Fingerprint" in read_json(out / record):
                bundles.append(_extraction(out, record))
    for bundle in filter(None, bundles):
        bundle.write_manifest()
