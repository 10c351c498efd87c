"""A result as a set of files with their checksums, which its manifest records.

The manifests say which files are ours, whether they are still as we wrote them, and what they
were made from.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Self

from bids_sgimme.core.errors import SgimmeError
from bids_sgimme.io.files import read_json, write_json

MANIFESTS = ".manifests"


def checksum(path: Path) -> str | None:
    """Return a file's SHA-256, or None if there is no such file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_figure(name: str) -> bool:
    """Say whether a file is one that people edit for a paper, and that no result is read from."""
    return name.endswith(".svg")


def _stays_inside(name: str) -> bool:
    path = PureWindowsPath(name)  # which knows both kinds of slash, and drives
    return not path.anchor and ".." not in path.parts


@dataclass(frozen=True)
class Bundle:
    """The files of one extraction, analysis or page. Names are relative to ``root``."""

    root: Path
    record: str  #: the sidecar, summary or page that stands for the rest, and is placed last
    files: dict[str, str | None]  #: name → checksum, the record included
    fingerprint: str = ""

    @classmethod
    def of(cls, root: Path, record: str, names: Iterable[str], fingerprint: str = "") -> Self:
        """Take these files as they are now."""
        files = {name: checksum(root / name) for name in sorted(filter(_stays_inside, names))}
        return cls(root, record, files | {record: checksum(root / record)}, fingerprint)

    @classmethod
    def of_folder(cls, root: Path, record: str, fingerprint: str = "") -> Self:
        """Take every file in a folder."""
        names = (path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())
        return cls.of(root, record, names, fingerprint)

    @classmethod
    def read(cls, root: Path, record: str) -> Self | None:
        """Return what a manifest says. A missing or damaged one vouches for nothing."""
        try:
            manifest = read_json(root / MANIFESTS / f"{record}.json")
            files = {name: own for name, own in manifest["Files"].items() if _stays_inside(name)}
            return cls(root, record, files, manifest["Fingerprint"])
        except (SgimmeError, KeyError, AttributeError):
            return None

    @classmethod
    def find(cls, root: Path, pattern: str) -> list[Self]:
        """Return the bundles whose records fit a glob pattern."""
        paths = sorted((root / MANIFESTS).glob(f"{pattern}.json"))
        records = (path.relative_to(root / MANIFESTS).with_suffix("").as_posix() for path in paths)
        return [bundle for record in records if (bundle := cls.read(root, record))]

    @property
    def manifest(self) -> Path:
        """Where its manifest is."""
        return self.root / MANIFESTS / f"{self.record}.json"

    @property
    def contents(self) -> dict[str, str | None]:
        """The checksums of the files that hold numbers. The record also says how it was run."""
        files = self.files.items()
        return {name: own for name, own in files if name != self.record and not is_figure(name)}

    def write_manifest(self) -> None:
        """Record it."""
        write_json(self.manifest, {"Fingerprint": self.fingerprint, "Files": self.files})

    def is_whole(self) -> bool:
        """Say whether every file is there, and all but the figures are as they were written."""
        return all(
            (self.root / name).is_file() if is_figure(name) else checksum(self.root / name) == own
            for name, own in self.files.items()
        )
