"""Make a contrast from regressors with a value for each scan, and check that it has an answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from bids_sgimme.comparison.contrasts import Contrast, Term
from bids_sgimme.comparison.covariates import groups_of, share_left
from bids_sgimme.comparison.sandwich import MIN_DF, is_estimable
from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.messages import listed
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.core.statistics import orthonormal

#: With less than this share of its sum of squares left by the covariates, a test has no answer.
COLLINEAR = 1e-4


@dataclass(frozen=True)
class Scans:
    """Those of a design's scans that a contrast uses, with each person's together and in order."""

    table: pd.DataFrame
    roles: Mapping[str, str]  #: of the covariates among its columns
    index: pd.Index  #: all scans of the design
    families: Ints  #: for each of the design's people, the position of their family's first

    def where(self, kept: Flags) -> Self:
        """Return some of the scans."""
        return type(self)(self.table[kept], self.roles, self.index, self.families)

    @cached_property
    def people(self) -> Ints:
        """Each scan's person, as a position among the design's people."""
        return np.asarray(self.index.unique(0).get_indexer(self.table.index.get_level_values(0)))

    @cached_property
    def conditions(self) -> pd.Index:
        """Each scan's condition."""
        return self.table.index.get_level_values(-1)

    @cached_property
    def sites(self) -> Ints:
        """Each scan's site, if that is adjusted for."""
        name = next((name for name, role in self.roles.items() if role == "site"), None)
        return groups_of(self.table[name])[0] if name else np.zeros(len(self.table), np.int64)

    @cached_property
    def means(self) -> sparse.csr_array:
        """A row for each person: the mean of their scans."""
        _, owners, counts = np.unique(self.people, return_inverse=True, return_counts=True)
        return sparse.csr_array((1 / counts[owners], (owners, np.arange(len(owners)))))

    @cached_property
    def changes(self) -> sparse.csr_array:
        """A row for each scan after a person's first: that scan less the mean of the earlier ones.

        These are Helmert's contrasts, scaled so that two scans give their difference. Regression
        on them gives the estimates of a model with an intercept for each person.
        """
        first = np.searchsorted(self.people, self.people)
        later = np.flatnonzero(first < np.arange(len(first)))
        matrix = sparse.lil_array((len(later), len(first)))
        for row, scan in enumerate(later):
            k = scan - first[scan]
            weights = np.append(np.full(k, -1 / k), 1) * np.sqrt(2 * k / (k + 1))
            matrix[row, first[scan] : scan + 1] = weights
        return matrix.tocsr()

    def own_mean(self, values: Floats) -> Floats:
        """Give each scan its person's mean of these values."""
        return np.asarray((self.means @ values)[np.unique(self.people, return_inverse=True)[1]])


@dataclass(frozen=True)
class Regression:
    """A tested regressor and those beside it, each with a value for every scan."""

    term: Term
    tested: Floats
    fixed: Sequence[Floats]  #: terms that the question itself needs, such as the intercept
    covariates: Mapping[str, Floats]
    unit: float = 1.0
    other_groups: Sequence[Floats] = ()  #: indicators of those not compared
    time: Floats | None = None  #: the code of time in an interaction


def on_rows(rows: sparse.csr_array, values: Floats) -> Floats:
    """Return regressors for the rows. One that cancels within people becomes exactly zero."""
    result = np.asarray(rows @ values)
    return np.where(np.abs(result) > 1e-9 * np.abs(values).max(axis=0, initial=0), result, 0)


def _check_collinearity(
    name: str, tested: Floats, fixed: Sequence[Floats], covariates: Mapping[str, Floats]
) -> None:
    """Name the covariates that leave nothing to test."""
    least = COLLINEAR * share_left(tested, fixed)
    if share_left(tested, [*fixed, *covariates.values()]) >= least:
        return
    needed = dict(covariates)
    for covariate in covariates:
        others = [block for other, block in needed.items() if other != covariate]
        if share_left(tested, [*fixed, *others]) < least:
            del needed[covariate]
    raise DataError(
        Reason(
            "{name} is collinear with {covariates}",
            "{name} is collinear with {covariates}, so these data cannot tell their effects apart. "
            "Leave that covariate out (for site, motion or length, give 'none' as its column), and "
            "read the result as the effect of either.",
            name=Named(name),
            covariates=Named(listed(list(needed))),
        )
    )


def contrast_of(name: str, scans: Scans, rows: sparse.csr_array, model: Regression) -> Contrast:
    """Return the contrast that tests ``name`` on these rows, or say why it has no answer."""
    owners = rows.indices[rows.indptr[:-1]]
    tested, fixed = on_rows(rows, model.tested), [on_rows(rows, own) for own in model.fixed]
    covariates = {covariate: on_rows(rows, own) for covariate, own in model.covariates.items()}
    basis = orthonormal(np.empty((len(owners), 0)), *fixed, *covariates.values())
    people, adjusted = scans.people[owners], Named(listed(list(covariates)) or "the mean")
    if len(owners) - basis.shape[1] - 1 < MIN_DF or share_left(tested, fixed) < 1e-10:
        raise DataError(
            Reason(
                "{count} people are too few to test {name}",
                "{count} people are too few to test {name} with {adjusted} adjusted for. Add "
                "people, or adjust for less.",
                count=len(np.unique(people)),
                name=Named(name),
                adjusted=adjusted,
            )
        )
    _check_collinearity(name, tested, fixed, covariates)
    positions = scans.index.get_indexer(scans.table.index)
    contrast = Contrast(
        term=model.term,
        rows=sparse.csr_array(
            (rows.data, positions[rows.indices], rows.indptr), (len(owners), len(scans.index))
        ),
        people=people,
        families=scans.families[people],
        sites=scans.sites[owners],
        tested=tested,
        time=np.ones(len(owners)) if model.time is None else on_rows(rows, model.time),
        basis=basis,
        compared=sum(model.other_groups, np.zeros(len(positions)))[owners] == 0,
        unit=model.unit,
    )
    if not is_estimable(contrast):
        related = len(np.unique(contrast.families)) < len(np.unique(people))
        raise DataError(
            Reason(
                "the effect of {name} would rest on one or two {whom}",
                "{name} is collinear with {adjusted} in all but one or two {whom}, so its effect "
                "would rest on them alone. Add {whom}, or adjust for less.",
                name=Named(name),
                adjusted=adjusted,
                whom=Reason("families") if related else Reason("people"),
            )
        )
    return contrast
