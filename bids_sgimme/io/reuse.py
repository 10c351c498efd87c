"""Which saved results count.

A run first sets earlier results aside, which hides them from the report and from other
analyses. It reinstates those that are whole and were made from what it would use itself.
"""

import hashlib
from pathlib import Path
from typing import Any

from bids_sgimme.errors import DataError
from bids_sgimme.io.derivatives import read_summary, summary_path
from bids_sgimme.io.files import write_json


def _summary(path: Path) -> dict[str, Any] | None:
    """Read a summary. A damaged one vouches for nothing, so it is removed."""
    try:
        return read_summary(path) if path.exists() else None
    except DataError:
        path.unlink()
        return None


def _checksum(root: Path, summary: dict[str, Any]) -> str | None:
    """Digest an analysis's files, unless one is gone."""
    digest = hashlib.sha256()
    for name in summary["Files"]:
        if not (root / name).is_file():
            return None
        with (root / name).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def seal(root: Path, stem: str, analysis: str, fingerprint: str) -> None:
    """Record what a finished analysis was made from, and what it wrote."""
    if summary := _summary(path := summary_path(root, stem, analysis)):
        stamps = {"Fingerprint": fingerprint, "Checksum": _checksum(root, summary)}
        write_json(path, summary | stamps)


def _set_aside(path: Path) -> None:
    if (summary := _summary(path)) and summary["Current"]:
        write_json(path, summary | {"Current": False})


def set_aside(root: Path, stem: str, analysis: str) -> None:
    """Mark an analysis as not part of the present results. Its tables stay."""
    _set_aside(summary_path(root, stem, analysis))


def set_all_aside(root: Path) -> None:
    """Mark every analysis in an output folder so."""
    for path in sorted(root.glob("group/[!.]*_analysis-*_summary.json")):
        _set_aside(path)


def reinstate(root: Path, stem: str, analysis: str, fingerprint: str, command: str) -> bool:
    """Make an analysis current again if it is whole and has this fingerprint; say if it is."""
    summary = _summary(path := summary_path(root, stem, analysis))
    if summary is None or summary.get("Fingerprint") != fingerprint:
        return False
    if summary["Checksum"] != _checksum(root, summary):
        return False
    write_json(
        path, summary | {"Current": True} | ({"Command": command} if "Command" in summary else {})
    )
    return True
