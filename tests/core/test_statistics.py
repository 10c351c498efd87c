import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

from bids_sgimme.core.errors import DataError
from bids_sgimme.core.statistics import align, align_values, fdr, is_categorical, permutation_p

WHOLE = st.integers(-3, 3).map(float)


@given(st.lists(WHOLE, min_size=1), st.lists(WHOLE, min_size=1))
def test_a_permutation_p_counts_ties_and_the_data_themselves(observed, null):
    expected = [(1 + sum(draw >= own for draw in null)) / (1 + len(null)) for own in observed]
    assert permutation_p(np.array(observed), null).tolist() == expected
    assert permutation_p(observed[0], null) == expected[0]


def test_a_permutation_p_needs_a_statistic_and_draws():
    assert np.isnan([permutation_p(np.nan, [1.0]), permutation_p(1.0, [])]).all()
    assert permutation_p(1.0, [1 - 1e-9], tolerance=1e-6) == 1


@given(st.lists(st.floats(0, 1) | st.just(np.nan), min_size=1))
def test_q_values_are_scipys_among_the_tests_that_were_made(p):
    p, q = np.array(p), fdr(p)
    made = ~np.isnan(p)
    assert np.isnan(q[~made]).all()
    np.testing.assert_allclose(q[made], false_discovery_control(p[made]), atol=1e-300)


@given(st.permutations(["1", "2", "3"]))
def test_every_form_of_table_is_matched_to_the_ids(ids):
    known = {3: "c", 1: "a", 9: "z"}
    table = pd.DataFrame({"participant_id": list(known), "label": list(known.values())})
    for form in (known, pd.Series(known), table, [known.get(int(name)) for name in ids]):
        assert align(form, ids, "labels").index.tolist() == ids
        assert align_values(form, ids, "labels") == {"1": "a", "3": "c"}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ([1], "one entry for each"),
        ({"x": 1}, "none of"),
        (pd.Series([1, 2], ["a", "a"]), "two rows"),
    ],
)
def test_a_table_that_cannot_be_matched_is_refused(table, cause):
    with pytest.raises(DataError, match=f"^motion.*{cause}"):
        align(table, ["a", "b"], "motion")


def test_text_two_values_and_sites_are_categories():
    table = pd.DataFrame({"dx": list("abc"), "sex": [0, 1, 0], "site": [1, 2, 3], "iq": [1, 2, 3]})
    assert [name for name, column in table.items() if is_categorical(column)] == [
        "dx",
        "sex",
        "site",
    ]
