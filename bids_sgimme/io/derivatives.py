"""Names of the outputs, and the one writer of an analysis's files."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bids_sgimme import __version__
from bids_sgimme.errors import DataError
from bids_sgimme.io.dataset import FORMAT_VERSION, NAME
from bids_sgimme.io.files import read_json, write_json, write_matrix, write_tsv
from bids_sgimme.io.glossary import COLUMNS, ORIENTATION, TABLES

#: What follows a file's entities.
ENDINGS = {
    "timeseries": "stat-mean_timeseries.tsv",
    "coverage": "stat-coverage_bold.tsv",
    "outliers": "outliers.tsv",
    "beta0": "stat-beta_desc-lag0_relmat.tsv",
    "beta1": "stat-beta_desc-lag1_relmat.tsv",
    "count0": "stat-count_desc-lag0_relmat.tsv",
    "count1": "stat-count_desc-lag1_relmat.tsv",
    "similarity": "stat-similarity_relmat.tsv",
    "summary": "summary.json",
    **{name: f"{name}.tsv" for name in TABLES},
}


def output_path(root: Path, stem: str, name: str) -> Path:
    """Return the file ``name`` for a stem such as ``group/task-rest_atlas-A``."""
    return root / f"{stem}_{ENDINGS[name]}"


@dataclass(frozen=True)
class Saved:
    """An analysis as it lies in an output folder."""

    root: Path
    stem: str
    summary: dict[str, Any]

    def path(self, name: str) -> Path:
        """Return where one of its tables is."""
        return output_path(self.root, self.stem, name)

    def has(self, name: str) -> bool:
        """Say whether it wrote this table."""
        return self.path(name).relative_to(self.root).as_posix() in self.summary["Files"]

    @classmethod
    def find(cls, root: Path) -> list[Self]:
        """Return every finished analysis in a folder."""
        found = []
        for path in sorted(root.glob(f"group/*_{ENDINGS['summary']}")):
            summary = read_json(path)
            if summary.get("FormatVersion") != FORMAT_VERSION:
                raise DataError(f"{path} was written by a later {NAME}. Upgrade to read it.")
            stem = f"group/{path.name.removesuffix('_' + ENDINGS['summary'])}"
            found.append(cls(root, stem, summary))
        return found


@dataclass
class Writer:
    """Writes one analysis. Its summary goes last, so that only a whole analysis has one."""

    root: Path
    stem: str
    written: list[Path] = field(default_factory=list)
    earlier: list[str] = field(init=False)

    def __post_init__(self) -> None:
        summary = output_path(self.root, self.stem, "summary")
        # Kept aside under another name, so that a killed run still knows what to clear away.
        self._aside = summary.with_name(f".{summary.name}")
        if summary.exists():
            summary.replace(self._aside)
        self.earlier = read_json(self._aside)["Files"] if self._aside.exists() else []

    def _sidecar(self, path: Path, content: dict[str, Any]) -> None:
        write_json(path.with_suffix(".json"), content)
        self.written += [path, path.with_suffix(".json")]

    def table(self, name: str, table: pd.DataFrame) -> None:
        """Write a table of the glossary, with a sidecar that describes its columns."""
        path = output_path(self.root, self.stem, name)
        write_tsv(path, table)
        columns = {column: {"Description": COLUMNS[column]} for column in table.columns}
        self._sidecar(path, {"Description": TABLES[name], **columns})

    def matrix(
        self,
        name: str,
        values: np.ndarray,
        nodes: Sequence[str],
        measure: str,
        *,
        directed: bool = True,
        diagonal: bool = False,
        stem: str | None = None,
    ) -> None:
        """Write a square matrix as BEP017 drafts it; ``stem`` is for one person's."""
        path = output_path(self.root, stem or self.stem, name)
        write_matrix(path, values, nodes)
        about = {
            "RelationshipMeasure": measure,
            "Directed": directed,
            "Weighted": True,
            "ValidDiagonal": diagonal,
            "Software": f"{NAME} {__version__}",
        }
        self._sidecar(path, about | ({"Orientation": ORIENTATION} if directed else {}))

    def finish(self, summary: dict[str, Any]) -> None:
        """Remove what an earlier run of this analysis wrote and this one did not; sum up."""
        files = sorted(path.relative_to(self.root).as_posix() for path in self.written)
        for name in set(self.earlier) - set(files):
            if (self.root / name).resolve().is_relative_to(self.root.resolve()):
                (self.root / name).unlink(missing_ok=True)
        head = {"FormatVersion": FORMAT_VERSION, "Version": __version__}
        write_json(output_path(self.root, self.stem, "summary"), head | summary | {"Files": files})
        self._aside.unlink(missing_ok=True)
