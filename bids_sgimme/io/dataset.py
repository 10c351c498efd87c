"""The files at the root of an output folder, and the record of each run."""

import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bids_sgimme import __version__
from bids_sgimme.core.errors import OutputError
from bids_sgimme.io.files import read_json, write_json, write_text
from bids_sgimme.io.locations import link_to

NAME = "bids-sgimme"
#: Raised whenever a release cannot read earlier outputs unchanged; see ``io/migration.py``.
FORMAT_VERSION = 2

# Released BIDS has no rules for these. Folder patterns must not end in a slash.
IGNORED = (
    "*.html",
    "log",
    "figures",
    "group",
    "individual",
    "*_timeseries.*",
    "*_undenoised.*",
    "*_relmat.*",
    "*_outliers.*",
    "*_design.*",
    "*_stat-coverage_bold.*",
    "*_stat-power_spectrum.*",
    "*_stat-power_topography.*",
    "*_desc-ica_components.*",
    "*_desc-clean_*",
)

_OWN_NAMES = ("report.html", "group.html", "sub-*.html", "logs/CITATION.*")

README = """\
Directed networks and subgroups from bids-sgimme.

Open the HTML file in this folder for the findings. The tables are in group/, each with a
JSON file that describes its columns. logs/CITATION.md has the methods text.
"""


def check_format(path: Path, content: dict[str, Any]) -> None:
    """Refuse outputs of a later format, which this version would misread or spoil."""
    if (found := content.get("FormatVersion", 1)) not in range(1, FORMAT_VERSION + 1):
        raise OutputError(
            f"{path} has output format {found}, and this {NAME} has format {FORMAT_VERSION}. "
            "Use the version that wrote it, or choose another output folder."
        )


def refuse_inside(folder: Path, role: str, datasets: Sequence[Path]) -> None:
    """Refuse to write in a BIDS dataset, except where BIDS puts derivatives."""
    for dataset in map(Path.resolve, datasets):
        below = folder.resolve().parents
        if dataset == folder.resolve() or (
            dataset in below and dataset / "derivatives" not in below
        ):
            raise OutputError(
                f"The {role} {folder} is in the input {dataset}, which is never written to. "
                "Choose a folder outside it, or below its derivatives folder."
            )


def _earlier_description(out: Path) -> dict[str, Any]:
    """Return the description of a folder that we made. Refuse to take another's files."""
    description = out / "dataset_description.json"
    if not description.is_file():
        for path in (path for pattern in _OWN_NAMES for path in sorted(out.glob(pattern))):
            if not description.is_file():  # which a job beside this one may just have written
                raise OutputError(
                    f"{path} was not written by {NAME}, which needs that name. Move it, or "
                    "choose another output folder."
                )
        return {}
    content = read_json(description)
    match content.get("GeneratedBy"):
        case [{"Name": name}, *_] if name == NAME:
            check_format(description, content)
            return content
    raise OutputError(f"{out} holds another dataset. Choose another output folder.")


def _describe(out: Path, source: Path) -> None:
    """Write the dataset's description, keeping what people added, such as its authors."""
    earlier = _earlier_description(out)
    content = {
        "Name": "S-GIMME networks and subgroups",
        "BIDSVersion": "1.11.0",
        "DatasetType": "derivative",
        "FormatVersion": FORMAT_VERSION,
        "SourceDatasets": [{"URL": "bids:preprocessed:"}],
        "HowToAcknowledge": "Use the text and references in logs/CITATION.md.",
    } | earlier
    ours, *others = earlier.get("GeneratedBy", [{"Name": NAME}])
    content["GeneratedBy"] = [ours | {"Version": __version__}, *others]
    links = earlier.get("DatasetLinks", {})
    content["DatasetLinks"] = links | {"preprocessed": link_to(source, out)}
    if content != earlier:
        write_json(out / "dataset_description.json", content)


def start_dataset(out: Path, source: Path) -> None:
    """Create the output folder, unless that would overwrite somebody else's files."""
    if out.resolve() == source.resolve():
        raise OutputError(f"The output folder {out} is the input folder. Choose another.")
    try:
        _describe(out, source)
        ignore = out / ".bidsignore"
        kept = ignore.read_text(encoding="utf-8").splitlines() if ignore.exists() else []
        if added := [pattern for pattern in IGNORED if pattern not in kept]:
            write_text(ignore, "\n".join([*kept, *added]) + "\n")
        if not (out / "README").exists():
            write_text(out / "README", README)
    except OSError as error:
        raise OutputError(
            f"Cannot write to {out}: {error.strerror}. Check permissions and free space, or "
            "choose another output folder."
        ) from None


def run_id() -> str:
    """Name this run's log folders."""
    return f"{time.strftime('%Y%m%d-%H%M%S')}_{uuid.uuid4()}"
