"""A work that the methods text can cite."""

from typing import NamedTuple


class Reference(NamedTuple):
    """An article, found in the methods text by ``cited_as``."""

    cited_as: str
    authors: str  #: as BibTeX lists them
    year: int
    title: str
    journal: str

    def __str__(self) -> str:
        authors = self.authors.replace(" and others", " et al.").replace(" and ", ", ")
        return f"{authors} ({self.year}). {self.title}. {self.journal}."

    def bibtex(self) -> str:
        """Return its BibTeX entry."""
        key = f"{self.authors.split(',')[0].lower()}{self.year}"
        parts = {"author": self.authors, "title": f"{{{self.title}}}", "journal": self.journal}
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in parts.items())
        return f"@article{{{key},\n{lines}  year = {{{self.year}}}\n}}\n"
