"""Recognise who is related to whom, and rearrange people without breaking their families up."""

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Ints
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.privacy import words_of
from bids_sgimme.core.reasons import Reason

MAX_FAMILY_SIZE = 100
#: A column named ``family`` with more people to a value than this holds a rating or a category.
MAX_MEAN_SIZE = 5

_RELATIVES = {"family", "fam", "household", "pedigree", "kindred", "twinpair", "sibship", "pair"}
_IDENTIFIERS = {"id", "identifier", "no", "nr", "num", "number", "code"}
_JOINED = {f"{word}{ending}" for word in _RELATIVES for ending in ("id", "no", "nr")} | {"fid"}
_QUALIFIERS = {"rel", "twin", "sib", "sibling", "genetic"}


def _holds_families(name: object, column: "pd.Series") -> bool:
    words = set(words_of(name).split()) - _QUALIFIERS
    if len(words - _IDENTIFIERS) != 1 or not words & (_RELATIVES | _JOINED) or column.isna().all():
        return False
    named_as_id = bool(words & (_IDENTIFIERS | _JOINED))
    return named_as_id or column.count() <= MAX_MEAN_SIZE * column.nunique()


def family_column(people: pd.DataFrame, family: str | None = "auto") -> str | None:
    """Return the column that holds each person's family, or None.

    "auto" takes one whose whole name says so, as ``family_id``, ``rel_family_id`` and ``FID`` do,
    and ``family_income`` does not. None and "none" take everybody as unrelated.
    """
    if family in (None, "none"):
        return None
    if family == "auto":
        found = [str(name) for name, column in people.items() if _holds_families(name, column)]
        # Where twin pairs are numbered too, the families are the larger sets.
        return min(found, key=lambda name: people[name].nunique(), default=None)
    spellings = {words_of(name): str(name) for name in people.columns}
    if family in people.columns or words_of(family) in spellings:
        return family if family in people.columns else spellings[words_of(family)]
    known = ", ".join(map(str, people.columns[:30])) or "none"
    raise UsageError(
        f"There is no column {family} to take families from. The columns: {known}.",
        Reason("the column of families is missing"),
    )


def families_of(people: pd.DataFrame, family: str | None = "auto") -> Ints:
    """Number the family of each row of ``people`` from 0, in order of first appearance.

    Whoever has no family in the table is a family of their own, so without relatives the result
    is 0, 1, 2 and so on.
    """
    name = family_column(people, family)
    if name is None:
        return np.arange(len(people))
    codes = pd.factorize(people[name])[0]
    families = pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]
    if (largest := np.bincount(families).max(initial=0)) > MAX_FAMILY_SIZE:
        raise DataError(
            f"{largest} people share one value of {name}, and a family may have at most "
            f"{MAX_FAMILY_SIZE}. Leave the cell empty for people without relatives, or name "
            "another column (or none) with --family-column.",
            Reason("too many people share one family"),
        )
    return families


def has_relatives(families: Ints | None) -> bool:
    """Say whether any two people share a family."""
    return families is not None and len(np.unique(families)) < len(families)


def family_permutations(
    families: Ints, n_permutations: int, rng: np.random.Generator, strata: Ints | None = None
) -> Ints:
    """Return (permutation, person) positions that keep relatives together.

    Whole families change places with others of their size, and their members are shuffled
    (Winkler et al., 2015). ``labels[positions]`` is then as likely as ``labels`` if labels have
    nothing to do with the data, whether or not relatives share them. With ``strata``, a family
    stays in the stratum of its first member.
    """
    _, first, families, sizes = np.unique(
        families, return_index=True, return_inverse=True, return_counts=True
    )
    blocks = sizes if strata is None else sizes + (sizes.max() + 1) * np.asarray(strata)[first]
    family_keys = (blocks + rng.random((n_permutations, len(sizes))))[:, families]
    positions = np.empty(family_keys.shape, np.int64)
    places = np.lexsort((families, blocks[families]))
    positions[:, places] = np.lexsort((rng.random(family_keys.shape), family_keys))
    return positions
