"""Every public callable has a whole numpydoc docstring, whose examples run."""

import doctest
import inspect
from importlib import import_module

import pytest

import bids_sgimme
from docs.reference import MODULES, parsed, public_callables

CALLABLES = [
    pytest.param(module, item, id=name)
    for module in MODULES
    for name, item in public_callables(module)
]


@pytest.mark.parametrize(("module", "item"), CALLABLES)
def test_parameters_and_returns_are_those_of_the_signature(module, item):
    doc, signature = parsed(item), inspect.signature(item)
    entries = doc["Parameters"] + doc["Other Parameters"]
    documented = {name.strip("* ") for entry in entries for name in entry.name.split(",")}
    assert doc["Summary"][0] and all(entry.desc for entry in entries)
    assert documented == signature.parameters.keys() - {"self"}
    if not inspect.isclass(item) and signature.return_annotation not in (None, "None"):
        assert doc["Returns"] or doc["Yields"]


@pytest.mark.parametrize("name", [name for name in bids_sgimme.__all__ if name[0] != "_"])
def test_the_main_callables_have_examples_and_references(name):
    doc = parsed(getattr(bids_sgimme, name))
    assert doc["Examples"] and doc["References"]


@pytest.mark.parametrize(
    ("module", "item"), [case for case in CALLABLES if parsed(case.values[1])["Examples"]]
)
def test_examples_run(module, item, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = dict(vars(import_module(item.__module__)))
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(item), names, module, None, None)
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test)
    assert result.attempted and not result.failed
