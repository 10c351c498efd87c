import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bids_sgimme.core.families import (
    families_of,
    family_column,
    family_permutations,
)

PAIRS = np.arange(12) // 2


@pytest.mark.parametrize(
    "name", ["family_id", "Family_ID", "rel_family_id", "FID", "famid", "family"]
)
def test_usual_names_are_recognised(name):
    assert family_column(pd.DataFrame({"age": range(12), name: PAIRS})) == name


def test_other_columns_about_families_are_not_taken():
    people = pd.DataFrame({"family_income": PAIRS, "family_history": PAIRS, "family": PAIRS % 2})
    assert family_column(people) is None
    assert family_column(people, "Family Income") == "family_income"
    with pytest.raises(ValueError, match="no column kin to take families from"):
        family_column(people, "kin")


def test_people_without_a_family_are_unrelated():
    people = pd.DataFrame({"family_id": ["b", None, "a", "b", None]})
    assert families_of(people).tolist() == [0, 1, 2, 0, 3]
    assert families_of(people, "none").tolist() == [0, 1, 2, 3, 4]
    with pytest.raises(ValueError, match="101 people share one value of family_id"):
        families_of(pd.DataFrame({"family_id": [0] * 101}))


@settings(max_examples=20, derandomize=True)
@given(st.lists(st.integers(0, 8), min_size=2, max_size=20))
def test_rearrangements_keep_relatives_together(families):
    families, rng = np.array(families), np.random.default_rng(0)
    related = families[:, None] == families
    for positions in family_permutations(families, 5, rng):
        assert sorted(positions) == list(range(len(families)))
        assert (related[np.ix_(positions, positions)] == related).all()


def test_every_place_is_reached_within_a_stratum():
    positions = family_permutations(PAIRS, 200, np.random.default_rng(0), strata=PAIRS // 3)
    assert set(positions[:, 0]) == set(range(6))
