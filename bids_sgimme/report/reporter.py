"""What the pages need to know of one kind of result."""

from collections.abc import Callable
from dataclasses import dataclass

from bids_sgimme.io.derivatives import Saved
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
