"""What is asked, and the regression coefficients that answer it.

Every comparison is a regression on rows that are made from scans: a person's mean for a
difference between people, and the changes between their visits for a difference within them.
Rows of one family may depend on each other. Without relatives, a family is one person.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import orth

from bids_sgimme.core.compiled import Flags, Floats, Ints

Kind = Literal["mean", "level", "change", "trend", "curvature", "within", "between"]


@dataclass(frozen=True)
class Question:
    """What is tested: a column, the conditions, their interaction or, with neither, the mean."""

    column: str | None = None
    by: str | None = None  #: what a condition is called: session, task, phase or condition
    conditions: tuple[str, ...] = ()  #: an effect is a later one less an earlier one
    ordered: bool = False  #: whether the conditions are visits, which have a course

    @property
    def name(self) -> str:
        """What the outputs call it."""
        return " × ".join(filter(None, (self.column, self.by))) or "mean"

    @property
    def is_course(self) -> bool:
        """Whether it is about the course over three visits or more."""
        return self.by is not None and self.ordered and len(self.conditions) > 2


@dataclass(frozen=True)
class Term:
    """What one coefficient means."""

    kind: Kind
    score: str | None = None  #: the effect is per unit of this column
    groups: tuple[str, str] | None = None  #: the effect is the second less the first
    conditions: tuple[str, ...] = ()  #: the two of a change, or all those of a course

    @property
    def label(self) -> str:
        """What the column ``contrast`` calls it."""
        compared = f"per unit of {self.score}" if self.score else ""
        compared = f"{self.groups[1]} − {self.groups[0]}" if self.groups else compared
        if self.kind in ("within", "between"):
            return f"{compared}, {self.kind} people"
        if not self.conditions:
            return compared or self.kind
        first, last = self.conditions[0], self.conditions[-1]
        over = f"{last} − {first}" if self.kind == "change" else f"{self.kind}, {first} to {last}"
        return f"({over}) × ({compared})" if compared else over


@dataclass(frozen=True)
class Contrast:
    """One regression coefficient, to be estimated for every measure."""

    term: Term
    rows: sparse.csr_array  #: (n, scans): how each row is made from the design's scans
    people: Ints  #: (n,), each row's person, as a position in the design's ids
    families: Ints  #: (n,), the position there of the first person of that family
    sites: Ints  #: (n,), within which families are permuted
    tested: Floats  #: (n,)
    time: Floats  #: (n,), what an interaction multiplies a person's tested value by; otherwise 1
    basis: Floats  #: (n, k), orthonormal: the covariates, with the intercept unless it is tested
    compared: Flags  #: (n,), False for those in a group that this contrast does not compare
    unit: float  #: what an effect is multiplied by to standardise it, such as a score's SD

    @property
    def label(self) -> str:
        """What the column ``contrast`` calls it."""
        return self.term.label

    @property
    def is_permutable(self) -> bool:
        """Whether the tested value belongs to a person, and so could be given to another."""
        compares = self.term.score is not None or self.term.groups is not None
        return compares and self.term.kind != "within"

    @property
    def has_one_row_each(self) -> bool:
        """Whether each row is another person."""
        return len(np.unique(self.people)) == len(self.people)

    @cached_property
    def members(self) -> sparse.csr_array:
        """The (family, row) matrix that sums rows by family."""
        codes = np.unique(self.families, return_inverse=True)[1]
        return sparse.csr_array((np.ones(len(codes), np.float32), (codes, np.arange(len(codes)))))

    def adjusted(self, values: Floats) -> Floats:
        """Return what the covariates leave of values whose first axis is the rows."""
        return values - self.basis @ (self.basis.T @ values)

    def subset(self, kept: Ints) -> Self:
        """Return the same contrast among some of the rows."""
        basis = self.basis[kept]
        return replace(
            self,
            rows=self.rows[kept],
            people=self.people[kept],
            families=self.families[kept],
            sites=self.sites[kept],
            tested=self.tested[kept],
            time=self.time[kept],
            basis=orth(basis, 1e-9) if basis.size else basis,
            compared=self.compared[kept],
        )


@dataclass(frozen=True)
class Design:
    """The contrasts that answer one question, with the record of how they were made."""

    question: Question
    scans: pd.Index  #: ids, or (id, condition); the rows of the measures that it takes
    contrasts: list[Contrast]
    table: pd.DataFrame  #: the tested column and the covariates, with a row for each person used
    covariates: dict[str, str]  #: each column's role: a kind of confound, or "named"
    excluded: dict[str, str] = field(default_factory=dict)  #: reasons by id
    notes: list[str] = field(default_factory=list)
    n_families: int | None = None  #: among the people used, if some are related
    censored_alike: bool = False  #: whether the series were given equal usable lengths

    @cached_property
    def ids(self) -> list[str]:
        """Everyone who has a scan, used or not."""
        return list(self.scans.unique(0))
