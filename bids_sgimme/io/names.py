"""BIDS file names, and the files that go with a scan."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

#: Entities that tell one acquisition from another. The rest tell how it was processed.
SOURCE_ENTITIES = ("sub", "ses", "task", "acq", "ce", "rec", "dir", "run")


def _parts(path: Path) -> list[str]:
    """Split a name. Only the last part has the extension: giga_connectome puts dots in labels."""
    *parts, last = path.name.split("_")
    return [*parts, last.split(".")[0]]


def entities_of(path: Path) -> dict[str, str]:
    """Parse a name as written.

    pybids drops entities that it does not know (``feature``, ``stat``), and cuts labels at a dot.
    """
    return dict(part.split("-", 1) for part in _parts(path) if "-" in part)


def suffix_of(path: Path) -> str:
    """Return the last word of a name, such as ``bold``."""
    return _parts(path)[-1]


def space_in(entities: dict[str, str]) -> str | None:
    """Return the template that a name declares, with any cohort: ``MNIInfant+1``."""
    space, cohort = entities.get("space") or entities.get("tpl"), entities.get("cohort")
    return f"{space}+{cohort.lstrip('0') or 0}" if space and cohort else space


def same_label(key: str, one: str | None, other: str | None) -> bool:
    """Compare two values of an entity; ``run-01`` is ``run-1``."""
    if key in ("run", "res", "echo") and one and other:
        return one.lstrip("0") == other.lstrip("0")
    return one == other


def is_within(some: dict[str, str], others: dict[str, str]) -> bool:
    """Say whether ``others`` has each of these entities, with the same value."""
    return all(same_label(key, value, others.get(key)) for key, value in some.items())


@dataclass(frozen=True)
class Scan:
    """One run: a preprocessed image, or a table of its regions' time series."""

    path: Path
    entities: dict[str, str]

    @property
    def participant(self) -> str:
        """The id, with its prefix."""
        return f"sub-{self.entities['sub']}"

    @property
    def folder(self) -> Path:
        """Where BIDS puts it, relative to a dataset's root."""
        session = f"ses-{self.entities['ses']}" if "ses" in self.entities else ""
        return Path(self.participant, session, "func")

    @property
    def is_image(self) -> bool:
        """Whether regions still have to be extracted."""
        return self.path.name.endswith((".nii", ".nii.gz")) and not self.is_parcellated_cifti

    @property
    def is_cifti(self) -> bool:
        """Whether it holds grayordinates."""
        return self.path.name.endswith(".dtseries.nii")

    @property
    def is_parcellated_cifti(self) -> bool:
        """Whether it holds its regions' time series as CIFTI."""
        return self.path.name.endswith(".ptseries.nii")

    @property
    def atlas(self) -> str:
        """The label of the atlas in its name, if there is one."""
        return self.entities.get("atlas") or self.entities.get("seg") or ""

    @property
    def space(self) -> str | None:
        """Its template, with the cohort."""
        return space_in(self.entities)

    @property
    def source(self) -> str:
        """The part of the name that the acquisition gave, as it was written."""
        return "_".join(f"{k}-{self.entities[k]}" for k in SOURCE_ENTITIES if k in self.entities)

    def label(self, key: str) -> str | None:
        """Return the value of an entity, or the ``suffix``."""
        return suffix_of(self.path) if key == "suffix" else self.entities.get(key)

    def shares(self, path: Path, keys: Iterable[str] = SOURCE_ENTITIES) -> bool:
        """Say whether a file agrees with it in these entities: by default, is of the same run."""
        entities = entities_of(path)
        return all(same_label(key, entities.get(key), self.entities.get(key)) for key in keys)


@dataclass
class Finder:
    """Finds the files that go with scans, and lists each folder only once."""

    listed: dict[Path, list[Path]] = field(default_factory=dict)

    def files(self, folder: Path, ending: str) -> list[Path]:
        """Return the files, and links to nothing, whose names end in a regular expression."""
        if folder not in self.listed:
            found = folder.iterdir() if folder.is_dir() else ()
            self.listed[folder] = sorted(p for p in found if "." in p.name and p.name[0] != ".")
        pattern = re.compile(f"(^|_)({ending})$")
        return [path for path in self.listed[folder] if pattern.search(path.name)]

    def companion(self, scan: Scan, folder: Path, ending: str, *keys: str) -> Path | None:
        """Return the file of the same run, and the same ``keys``, whose name is most alike."""
        found = [p for p in self.files(folder, ending) if scan.shares(p, SOURCE_ENTITIES + keys)]

        def likeness(path: Path) -> tuple[int, int]:
            entities = entities_of(path).items()
            return len(entities & scan.entities.items()), -len(entities)

        return max(found, key=likeness, default=None)

    def inherited(self, scan: Scan, root: Path, ending: str) -> list[Path]:
        """Return the files that apply by BIDS inheritance, the most specific last."""
        folders = [root / folder for folder in (*scan.folder.parents[::-1], scan.folder)]
        if scan.path.is_relative_to(root) and scan.path.parent not in folders:
            folders.append(scan.path.parent)
        return [
            path
            for folder in folders
            for path in sorted(self.files(folder, ending), key=lambda p: len(entities_of(p)))
            if is_within(entities_of(path), scan.entities)
        ]
