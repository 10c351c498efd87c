"""What the pages need to know of one kind of result."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from bids_sgimme.io.derivatives import Saved
from bids_sgimme.io.files import read_tsv
from bids_sgimme.io.glossary import Glossary
from bids_sgimme.report.blocks import Chapter

#: Returns the chapters on one person, given their id.
PersonChapters = Callable[[str], list[Chapter]]


@dataclass(frozen=True, kw_only=True)
class Reporter:
    """A kind of saved result, and what the pages say of it."""

    title: str  #: as the subject of a sentence
    glossary: Glossary
    chapters: Callable[[Saved], list[Chapter]]
    #: Reads a result once, for everyone's pages.
    person_chapters: Callable[[Saved], PersonChapters] | None = None

    @property
    def name(self) -> str:
        """What the names of its summaries call it."""
        return self.glossary.analysis


@lru_cache(maxsize=1024)
def _summed_up(file: Path, written: int, summarise: Callable[[pd.DataFrame], Any]) -> Any:
    return summarise(read_tsv(file, ("tested", "first", "second")))


def in_every_study(saved: Saved, name: str, summarise: Callable[[pd.DataFrame], Any]) -> list[Any]:
    """Sum up one table of each study that has this analysis, so that figures can share a scale."""
    files = [own.path(name) for own in Saved.find(saved.root, saved.analysis) if own.has(name)]
    return [_summed_up(file, file.stat().st_mtime_ns, summarise) for file in files]


def _range(table: pd.DataFrame) -> pd.DataFrame:
    numbers = table.select_dtypes("number")
    return pd.DataFrame({"min": numbers.min(), "max": numbers.max()}).T


def shared_range(saved: Saved, name: str) -> pd.DataFrame:
    """Return the least and greatest value of each numeric column of a table, over all studies."""
    return _range(pd.concat(in_every_study(saved, name, _range)))
