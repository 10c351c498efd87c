"""The one writer of an analysis's files, and the way to read them back."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bids_sgimme import __version__
from bids_sgimme.core.errors import DataError, SgimmeError
from bids_sgimme.io.dataset import FORMAT_VERSION, NAME, check_format
from bids_sgimme.io.files import (
    read_json,
    read_numbers,
    read_tsv,
    write_json,
    write_matrix,
    write_tsv,
)
from bids_sgimme.io.glossary import ORIENTATION, Glossary

SUMMARIES = "group/[!.]*_analysis-*_summary.json"


def summary_path(root: Path, stem: str, analysis: str) -> Path:
    """Return where an analysis's summary goes."""
    return root / f"{stem}_analysis-{analysis}_summary.json"


def read_summary(path: Path) -> dict[str, Any]:
    """Read a summary, unless it is damaged or of a later format."""
    summary = read_json(path)
    if not {"FormatVersion", "Files", "Current"} <= summary.keys():
        raise DataError(f"{path} is not a summary that {NAME} wrote. Run the analysis again.")
    check_format(path, summary)
    return summary


@dataclass(frozen=True)
class Saved:
    """A finished analysis as it lies in an output folder."""

    root: Path
    stem: str  #: such as ``group/task-rest_atlas-A``; the analyses of one study share it
    analysis: str
    summary: dict[str, Any]

    @property
    def record(self) -> str:
        """The name of its summary within the folder."""
        return summary_path(Path(), self.stem, self.analysis).as_posix()

    def has(self, name: str) -> bool:
        """Say whether it wrote this table or matrix."""
        return name in self.summary["Outputs"]

    def path(self, name: str) -> Path:
        """Return where one of its tables or matrices is."""
        return self.root / self.summary["Outputs"][name]

    def table(self, name: str, text_columns: tuple[str, ...] = ()) -> pd.DataFrame:
        """Read one of its tables. Ids, names and ``text_columns`` stay text."""
        return read_tsv(self.path(name), text_columns)

    def numbers(self, name: str) -> pd.DataFrame:
        """Read one of its tables that has only numbers beside the ids, which become its index."""
        return read_numbers(self.path(name))

    def sibling(self, analysis: str) -> "Saved | None":
        """Return another analysis of the same study, if it has results."""
        return Saved.of(self.root, self.stem, analysis)

    @classmethod
    def _read(cls, root: Path, path: Path) -> Self:
        stem, _, analysis = path.name.removesuffix("_summary.json").rpartition("_analysis-")
        return cls(root, f"group/{stem}", analysis, read_summary(path))

    @classmethod
    def of(cls, root: Path, stem: str, analysis: str) -> Self | None:
        """Return one analysis, if it has results."""
        path = summary_path(root, stem, analysis)
        saved = cls._read(root, path) if path.exists() else None
        return (
            saved if saved and saved.summary["Current"] and "Error" not in saved.summary else None
        )

    @classmethod
    def _all(cls, root: Path, analysis: str) -> list[Self]:
        paths = sorted(root.glob(f"group/[!.]*_analysis-{analysis}_summary.json"))
        return [cls._read(root, path) for path in paths]

    @classmethod
    def find(cls, root: Path, analysis: str = "*", failed: bool = False) -> list[Self]:
        """Return every current analysis that has results, or has ended at all if ``failed``."""
        found = [saved for saved in cls._all(root, analysis) if saved.summary["Current"]]
        return [saved for saved in found if failed or "Error" not in saved.summary]

    @classmethod
    def sound(cls, root: Path) -> list[Self]:
        """Return everything that has a summary, current or not, unless that is damaged."""
        found = []
        for path in sorted(root.glob(SUMMARIES)):
            with suppress(DataError):
                found.append(cls._read(root, path))
        return found

    @classmethod
    def earlier(cls, root: Path) -> list[Self]:
        """Return the results that earlier runs left, and that the last one did not ask for."""
        found = cls._all(root, "*")
        return [s for s in found if not s.summary["Current"] and "Error" not in s.summary]


class Writer:
    """Writes one analysis. Its summary goes last, so that only a whole analysis has one."""

    def __init__(self, root: Path, stem: str, glossary: Glossary) -> None:
        self.root, self.stem, self.glossary = root, stem, glossary
        self._written: set[str] = set()
        self._outputs: dict[str, str] = {}

    def own(self, path: Path) -> Path:
        """Count a file that the caller is about to write among this analysis's, and return it."""
        self._written.add(path.relative_to(self.root).as_posix())
        return path

    def _start(self, name: str, stem: str | None, sidecar: dict[str, Any]) -> Path:
        path = self.own(self.root / f"{stem or self.stem}_{self.glossary.ending(name)}")
        write_json(self.own(path.with_suffix(".json")), sidecar)
        if stem is None:
            self._outputs[name] = path.relative_to(self.root).as_posix()
        return path

    def table(
        self,
        name: str,
        table: pd.DataFrame,
        columns: Mapping[str, str] | None = None,
        *,
        stem: str | None = None,
    ) -> None:
        """Write a table and its sidecar. ``columns`` describes those that users' data named."""
        about = {
            column: {"Description": (columns or {}).get(column) or self.glossary.describe(column)}
            for column in table.columns
        }
        write_tsv(
            self._start(name, stem, about | {"Description": self.glossary.tables[name]}), table
        )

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
        about = {
            "RelationshipMeasure": measure,
            "Directed": directed,
            "Weighted": True,
            "ValidDiagonal": diagonal,
            "Software": f"{NAME} {__version__}",
        }
        about |= {"Orientation": ORIENTATION} if directed else {}
        write_matrix(self._start(name, stem, about), values, nodes)

    def finish(self, summary: dict[str, Any]) -> None:
        """Write the summary, which holds ``Methods``: a list of paragraphs."""
        head = {"FormatVersion": FORMAT_VERSION, "Version": __version__, "Current": True}
        files = {"Outputs": dict(sorted(self._outputs.items())), "Files": sorted(self._written)}
        path = summary_path(self.root, self.stem, self.glossary.analysis)
        write_json(path, head | summary | files)


def record_failure(
    root: Path, stem: str, analysis: str, error: SgimmeError, **more: object
) -> None:
    """Write, in place of an analysis's results, why it has none, as far as that may be shared."""
    summary = {"Error": error.reason, "ExitCode": int(error.exit_code), "Methods": [], **more}
    Writer(root, stem, Glossary(analysis, {}, {})).finish(summary)
