"""A reason holds only our own words, and nothing else takes an error's text into a result."""

import ast
import pickle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bids_sgimme
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.reasons import WITHHELD, Named, Reason, shared_reason
from bids_sgimme.mixtures.profiles.restrictions import Restrictions

PACKAGE = Path(bids_sgimme.__file__).parent
#: These hand a message on to the terminal, the logs or another error, and write no result.
MESSENGERS = ("cli/", "core/", "io/", "signals/atlas/", "tables/", "workflows/")


def sources():
    for path in sorted(PACKAGE.rglob("*.py")):
        yield path.relative_to(PACKAGE).as_posix(), ast.parse(path.read_text(encoding="utf-8"))


@given(st.text())
def test_only_counts_and_named_values_reach_a_reason(cell):
    reason = Reason("a fault", "{cell}, {n} in {file}.", cell=cell, n=3, file=Named("a.tsv"))
    assert reason == f"{WITHHELD}, 3 in a.tsv."
    assert shared_reason(reason + cell) == shared_reason(ValueError(cell)) == shared_reason(cell)
    assert shared_reason(DataError(cell)) == DataError.reason


def test_an_error_keeps_its_message_and_its_reason_between_processes():
    error = DataError("Ann is no number.", Reason("text in a cell", "Line {n} holds text.", n=2))
    error = pickle.loads(pickle.dumps(error))
    assert (str(error), error.reason) == ("Ann is no number.", "Line 2 holds text.")
    assert error.reason.cause == "text in a cell"


def test_a_fault_in_the_options_is_shared_in_full():
    with pytest.raises(UsageError) as caught:
        Restrictions([{"iq": 0}]).means(["memory"], 2)
    error = pickle.loads(pickle.dumps(caught.value))
    assert shared_reason(error) == "A restriction names iq, but the indicators are memory."


def _is_passed(node, file):
    """Say whether it is a parameter that takes only literals."""
    source = (PACKAGE / file).read_text(encoding="utf-8")
    return isinstance(node, ast.Name) and f"{node.id}: LiteralString" in source


def test_every_reason_is_made_from_literals():
    calls = [
        (name, node)
        for name, tree in sources()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "Reason"
    ]
    assert len(calls) > 50
    computed = [
        f"{name}:{call.lineno}"
        for name, call in calls
        if not all(isinstance(part, ast.Constant) or _is_passed(part, name) for part in call.args)
    ]
    assert computed == []


def _spelled_out(node, name):
    """Yield where an error is turned into text, except to be raised or logged."""
    if isinstance(node, ast.Raise) or ast.unparse(node).startswith("logger."):
        return
    as_field = isinstance(node, ast.FormattedValue) and ast.unparse(node.value) == name
    if as_field or ast.unparse(node) in (f"str({name})", f"repr({name})", f"{name}.args"):
        yield node.lineno
    for child in ast.iter_child_nodes(node):
        if not isinstance(node, ast.If) or child is not node.test:
            yield from _spelled_out(child, name)


def test_no_analysis_keeps_the_text_of_an_error():
    found = [
        f"{name}:{line}"
        for name, tree in sources()
        if not name.startswith(MESSENGERS)
        for handler in ast.walk(tree)
        if isinstance(handler, ast.ExceptHandler) and handler.name
        for line in _spelled_out(handler, handler.name)
    ]
    assert found == []
