"""The works that the methods text can cite."""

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


REFERENCES = (
    Reference(
        "Dosenbach et al., 2010",
        "Dosenbach, N. U. F. and others",
        2010,
        "Prediction of individual brain maturity using fMRI",
        "Science",
    ),
    Reference(
        "Gates & Molenaar, 2012",
        "Gates, K. M. and Molenaar, P. C. M.",
        2012,
        "Group search algorithm recovers effective connectivity maps for individuals in "
        "homogeneous and heterogeneous samples",
        "NeuroImage",
    ),
    Reference(
        "Gates et al., 2017",
        "Gates, K. M. and Lane, S. T. and Varangis, E. and Giovanello, K. and Guskiewicz, K.",
        2017,
        "Unsupervised classification during time-series model building",
        "Multivariate Behavioral Research",
    ),
    Reference(
        "Pons & Latapy, 2005",
        "Pons, P. and Latapy, M.",
        2005,
        "Computing communities in large networks using random walks",
        "Computer and Information Sciences (ISCIS 2005)",
    ),
)


def cited_in(text: str) -> list[Reference]:
    """Return the works that a text cites."""
    return [reference for reference in REFERENCES if reference.cited_as in text]
