"""Our own parsers either read a text or refuse it with a message. They never crash.

For a longer search: SGIMME_FUZZ=20000 pytest tests/workflows/test_fuzz.py
"""

import os
from contextlib import suppress
from dataclasses import fields
from functools import partial
from pathlib import Path

import pytest
import tomli_w
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from bids_sgimme import read_series
from bids_sgimme.core.errors import SgimmeError
from bids_sgimme.io.bids import read_filters
from bids_sgimme.io.config import SECTIONS, as_toml, build_settings, read_config
from bids_sgimme.io.names import entities_of, suffix_of
from bids_sgimme.settings.signals import Selection
from bids_sgimme.signals.atlas.labels import read_labels
from bids_sgimme.tables.phenotypes import read_phenotypes
from bids_sgimme.tables.timeseries import read_table
from bids_sgimme.workflows.plugins import read_plugin

fuzz = settings(
    max_examples=int(os.environ.get("SGIMME_FUZZ", 100)), suppress_health_check=list(HealthCheck)
)
CELLS = [
    *("", " ", "0", "1", "2", "-1", "1.5", "1,5", "1e400", "9" * 30, "nan", "n/a", "inf", "²", "٣"),
    *("a", "time", "id", "name", "index", "x", "y", "z", "run", "participant_id", "sub-01"),
    *('"', "#", "\0", "\t", ",", ";", "\n", "\r", "2020-01-01", "31/02/2020", "\ufeff"),
]
TABLES = {
    "series": (read_table, "time a b|0 1.5 2.5|1 0.2 0.1|2 0.7 0.9|3 0.3 0.5"),
    "turned": (partial(read_table, regions_in="rows"), "a 1.5 2.5 0.3|b 0.2 0.1 0.8"),
    "long": (read_series, "id time a b|p 1 0.5 0.1|p 2 0.4 0.7|q 1 0.2 0.3|q 2 0.9 0.6"),
    "diary": (
        read_series,
        "id wave day beep hour a b|p 1 1 1 9 5 1|p 1 1 2 14 4 7|p 1 2 1 9 2 3|q 1 1 2 14 9 6|"
        "q 1 3 1 9 1 2",
    ),
    "stamps": (
        read_series,
        "id sent a b|p 2020-01-01T09:00 5 1|p 2020-01-01T12:00 4 7|p 2020-01-02T09:00 2 3|"
        "q 2020-01-02T12:00 9 6",
    ),
    "labels": (read_labels, "index name x y z|1 a 0 1 2|2 b 3 4 5"),
    "phenotypes": (
        partial(read_phenotypes, ids=["sub-01", "sub-02"]),
        "participant_id age sex|sub-01 20 f|sub-02 31.5 m",
    ),
}
WORDS = st.lists(
    st.sampled_from([*CELLS, *"~=*:@/{}[]()+-.", "~~", "=~", "lag", "G", "alpha", "{id}"]),
    max_size=6,
).map("".join)
SCALARS = st.booleans() | st.integers(-2, 10**18) | st.floats() | WORDS
SETTINGS = [(title, s.name) for title, section in SECTIONS.items() for s in fields(section)]


@st.composite
def spoilt(draw, table):
    """A good table with cells changed, added and removed, under any separator."""
    rows = [row.split() for row in table.split("|")]
    for _ in range(draw(st.integers(1, 6))):
        row = rows[draw(st.integers(0, len(rows) - 1))]
        at = draw(st.integers(0, len(row)))
        row[at : at + draw(st.integers(0, 2))] = draw(st.lists(st.sampled_from(CELLS), max_size=2))
    separator = draw(st.sampled_from("\t,; "))
    text = "\n".join(map(separator.join, rows)).encode()
    return text[: draw(st.none() | st.integers(0, len(text)))]


@pytest.mark.parametrize("kind", TABLES)
@fuzz
@given(st.data())
def test_tables(kind, tmp_path, data):
    read, good = TABLES[kind]
    path = tmp_path / data.draw(st.sampled_from(["table.tsv", "table.csv", "table.txt"]))
    path.write_bytes(data.draw(spoilt(good) | spoilt(good) | st.binary(max_size=20)))
    try:
        read(path)
    except SgimmeError as error:
        assert path.name in str(error) or str(error).startswith("A network needs")


@settings(fuzz, max_examples=5 * fuzz.max_examples)
@given(st.sampled_from(SETTINGS), SCALARS | WORDS | st.lists(SCALARS, max_size=3))
def test_settings_and_the_small_languages_in_them(tmp_path, setting, value):
    path = tmp_path / "settings.toml"
    path.write_text(tomli_w.dumps({setting[0]: {setting[1]: value}}), encoding="utf-8")
    with suppress(SgimmeError):
        accepted = build_settings(read_config(path))
        path.write_text(saved := as_toml(accepted, tuple(SECTIONS)), encoding="utf-8")
        assert as_toml(build_settings(read_config(path)), tuple(SECTIONS)) == saved


PIECES = [
    *'{}[]:,"\n *&!',
    "null",
    "1",
    '"bold"',
    '"task"',
    '{"bold":',
    "plugin: ",
    "plugin_args: ",
]


@pytest.mark.parametrize(
    "read", [read_plugin, read_config, lambda path: read_filters(Selection(bids_filter_file=path))]
)
@fuzz
@given(st.lists(st.sampled_from([*PIECES, "9" * 5000, "a="]), max_size=8).map("".join))
@example("[" * 1200)
@example("a=" + "[" * 1200)
def test_structured_files(read, tmp_path, text):
    (tmp_path / "file").write_text(text)
    try:
        read(tmp_path / "file")
    except SgimmeError as error:
        assert str(tmp_path / "file") in str(error)


@fuzz
@given(st.dictionaries(st.text("abc", min_size=1), st.text("aB1.-", min_size=1), max_size=4))
def test_file_names_give_back_their_entities(entities):
    path = Path("".join(f"{key}-{value}_" for key, value in entities.items()) + "bold.nii.gz")
    assert (entities_of(path), suffix_of(path)) == (entities, "bold")
