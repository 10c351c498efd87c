"""The files at the root of an output folder, and the record of each run."""

import os
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bids_sgimme import __version__
from bids_sgimme.errors import OutputError
from bids_sgimme.io.files import read_json, write_json, write_text

NAME = "bids-sgimme"
#: Raised whenever a later release could not read these outputs unchanged.
FORMAT_VERSION = 1

# Released BIDS has no rules for these. Folder patterns must not end in a slash.
IGNORED = (
    "*.html",
    "log",
    "figures",
    "group",
    "individual",
    "*_timeseries.*",
    "*_relmat.*",
    "*_outliers.*",
    "*_stat-coverage_bold.*",
    "*_stat-power_spectrum.*",
    "*_stat-power_topography.*",
)

README = """\
Directed networks and subgroups from bids-sgimme.

Open the HTML file in this folder for the findings. The tables are in group/, each with a
JSON file that describes its columns. logs/CITATION.md has the methods text.
"""


def check_format(path: Path, content: dict[str, Any]) -> None:
    """Refuse outputs that this version would misread, or spoil."""
    if (found := content.get("FormatVersion", FORMAT_VERSION)) != FORMAT_VERSION:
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


def _check_ours(description: Path) -> None:
    content = read_json(description)
    match content.get("GeneratedBy"):
        case [{"Name": name}, *_] if name == NAME:
            check_format(description, content)
        case _:
            raise OutputError(
                f"{description.parent} holds another dataset. Choose another output folder."
            )


def start_dataset(out: Path, source: Path) -> None:
    """Create the output folder, unless that would overwrite somebody else's files."""
    description = out / "dataset_description.json"
    if out.resolve() == source.resolve():
        raise OutputError(f"The output folder {out} is the input folder. Choose another.")
    try:
        if description.is_file():
            _check_ours(description)
        write_json(
            description,
            {
                "Name": "S-GIMME networks and subgroups",
                "BIDSVersion": "1.11.0",
                "DatasetType": "derivative",
                "FormatVersion": FORMAT_VERSION,
                "GeneratedBy": [{"Name": NAME, "Version": __version__}],
                "SourceDatasets": [{"URL": "bids:preprocessed:"}],
                "DatasetLinks": {"preprocessed": os.path.relpath(source, out)},
                "HowToAcknowledge": "Use the text and references in logs/CITATION.md.",
            },
        )
        ignore = out / ".bidsignore"
        kept = ignore.read_text(encoding="utf-8").splitlines() if ignore.exists() else []
        write_text(ignore, "\n".join(dict.fromkeys([*kept, *IGNORED])) + "\n")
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
