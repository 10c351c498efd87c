"""The public callables, and the reference page that is written from their docstrings."""

import inspect
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

from numpydoc.docscrape import NumpyDocString

MODULES = (
    "bids_sgimme",
    "bids_sgimme.plotting",
    "bids_sgimme.simulate",
    "bids_sgimme.interfaces",
    "bids_sgimme.workflows",
    "bids_sgimme.gimme.evidence.associations",
)
_LISTS = ("Parameters", "Attributes", "Returns", "Raises")


def _is_ours(item: object) -> bool:
    return getattr(item, "__module__", "").startswith("bids_sgimme.")


def _methods(kind: type) -> Iterator[tuple[str, Callable[..., Any]]]:
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        # An interface is used through nipype's own methods.
        if name[0] != "_" and _is_ours(method) and ".interfaces." not in kind.__module__:
            yield name, method


def public_callables(module: str) -> Iterator[tuple[str, Callable[..., Any]]]:
    """Yield a public module's functions, its classes, and their methods."""
    found = import_module(module)
    own = [n for n, item in vars(found).items() if getattr(item, "__module__", "") == module]
    for name in getattr(found, "__all__", [name for name in own if name[0] != "_"]):
        if callable(item := getattr(found, name)):
            yield name, item
            if inspect.isclass(item):
                yield from ((f"{name}.{verb}", method) for verb, method in _methods(item))


def parsed(item: Callable[..., Any]) -> NumpyDocString:
    """Return a callable's docstring in sections."""
    return NumpyDocString(inspect.getdoc(item) or "")


def _text(lines: list[str]) -> str:
    return "\n".join(lines).replace("``", "`").strip()


def _signature(item: Callable[..., Any]) -> str:
    signature = inspect.signature(item)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in signature.parameters.items()
        if name != "self"
    ]
    return str(signature.replace(parameters=parameters, return_annotation=signature.empty))


def _entry(name: str, item: Callable[..., Any]) -> str:
    doc = parsed(item)
    parts = [
        f"{'####' if '.' in name else '###'} {name}",
        f"`{name}{_signature(item)}`",
        _text([*doc["Summary"], "", *doc["Extended Summary"]]),
    ]
    for title in filter(doc.get, _LISTS):
        rows = []
        for entry in doc[title]:
            head = f"`{entry.name}`" * bool(entry.name) + f" ({entry.type})" * bool(entry.type)
            rows.append(_text([f"- {head.strip()}: {' '.join(entry.desc)}"]).removesuffix(":"))
        parts += [f"**{title}**", "\n".join(rows)]
    for title in filter(doc.get, ("Notes", "References")):
        parts += [f"**{title}**", _text(doc[title])]
    if doc["Examples"]:
        parts += ["**Examples**", "```pycon\n" + "\n".join(doc["Examples"]).strip() + "\n```"]
    return "\n\n".join(parts)


def reference() -> str:
    """Return the page's text."""
    parts = []
    for module in MODULES:
        parts += [f"## {module}", *(_entry(*named) for named in public_callables(module))]
    return "\n" + "\n\n".join(parts) + "\n"
