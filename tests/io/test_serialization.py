"""A study reads back from its files exactly."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bids_sgimme.core.errors import ExitCode
from bids_sgimme.core.reasons import Reason
from bids_sgimme.io.serialization import TYPE, load, save
from bids_sgimme.settings import Settings

PLAIN = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "é", TYPE])
VALUES = st.recursive(
    PLAIN | st.sampled_from([Path("a/b.tsv"), ExitCode.BAD_DATA, Settings(), {1, 2}]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(st.sampled_from(["a", TYPE, 1, ("b", 2)]), inner)
    ),
)


@pytest.fixture(scope="module")
def read_back(tmp_path_factory):
    def both(value):
        path = save(tmp_path_factory.getbasetemp() / "value.json", value)
        json.loads(path.read_text(), parse_constant=pytest.fail)  # NaN is not JSON
        return load(path)

    return both


@given(VALUES)
def test_values_keep_their_types(read_back, value):
    assert repr(read_back(value)) == repr(value)


@given(arrays(float, (4, 3)), st.sampled_from("CF"))
def test_series_keep_every_bit_and_their_order_in_memory(read_back, values, order):
    table = pd.DataFrame(np.asarray(values, order=order), columns=["a", "b", "c"], copy=False)
    found = read_back(table).to_numpy()
    assert found.tobytes() == values.tobytes() and found.strides == table.to_numpy().strides


def test_tables_keep_their_types_labels_and_attributes(read_back):
    columns = {
        "text": ["1", None, "n/a"],
        "count": pd.array([1, None, 3], "Int64"),
        "mixed": [1, "b", np.nan],
        "level": pd.Categorical(["low", None, "high"], ["low", "high"], ordered=True),
        "day": pd.to_datetime(["2020-01-01", None, "2020-01-03"]),
        "flag": [True, False, True],
        "score": [0.1 + 0.2, np.nan, -np.inf],
    }
    table = pd.DataFrame(columns).set_axis(pd.Index(["01", "02", "03"], name="participant_id"))
    table.attrs["levels"] = {"level": {1.0: "low"}}
    for own in (table, table[[]], table[:0], table.set_index("flag", append=True), pd.DataFrame()):
        pd.testing.assert_frame_equal(found := read_back(own), own, check_exact=True)
        assert found.attrs == own.attrs
    pd.testing.assert_series_equal(read_back(table["count"]), table["count"])


def test_a_reason_stays_one_and_code_is_refused(read_back):
    reason = read_back(Reason("too short", "{n} rows.", n=3))
    assert (type(reason), reason.cause, reason) == (Reason, "too short", "3 rows.")
    with pytest.raises(TypeError, match="function cannot be saved"):
        read_back(lambda: None)
