"""Write boutiques.json from the app's parser:  python containers/boutiques.py."""

import argparse
import json
from pathlib import Path
from typing import Any

from bids_sgimme import __version__
from bids_sgimme.cli.app import build_parser

DESCRIPTOR = Path(__file__).with_suffix(".json")
#: Paths that the app creates. To Boutiques a File is something that exists.
CREATED = ("output_dir", "work_dir")


def _kind(action: argparse.Action) -> dict[str, Any]:
    if action.nargs == 0:
        return {"type": "Flag"}
    if action.type in (int, float):
        return {"type": "Number", "integer": action.type is int}
    kind: dict[str, Any] = {"type": "String"}
    if action.type is Path and action.dest not in CREATED:
        kind["type"] = "File"
    if action.choices:
        kind["value-choices"] = list(action.choices)
    return kind | ({"list": True} if action.nargs == "+" else {})


def _input(action: argparse.Action, flag: str | None, text: str) -> dict[str, Any]:
    name = flag.lstrip("-").replace("-", "_") if flag else action.dest
    about = {"id": name, "name": name.replace("_", " "), "description": text, **_kind(action)}
    about |= {"value-key": f"[{name.upper()}]", "optional": flag is not None}
    return about | ({"command-line-flag": flag} if flag else {})


def _inputs(action: argparse.Action) -> list[dict[str, Any]]:
    flag = next((f for f in action.option_strings if f.startswith("--")), None)
    inputs = [_input(action, flag, str(action.help).replace("%%", "%"))]
    if isinstance(action, argparse.BooleanOptionalAction):
        inputs.append(_input(action, action.option_strings[1], f"Turn {flag} off."))
    return inputs


def describe() -> dict[str, Any]:
    """Return the descriptor."""
    parser = build_parser()
    actions = [action for action in parser._actions if action.dest not in ("help", "version")]
    inputs = [item for action in actions for item in _inputs(action)]
    outputs = {"derivatives": "[OUTPUT_DIR]", "report": "[OUTPUT_DIR]/group.html"}
    return {
        "name": parser.prog,
        "description": parser.description,
        "tool-version": __version__,
        "schema-version": "0.5",
        "command-line": " ".join([parser.prog, *(item["value-key"] for item in inputs)]),
        "container-image": {"type": "docker", "image": parser.prog, "entrypoint": True},
        "inputs": inputs,
        "output-files": [
            {"id": name, "name": name, "path-template": path, "optional": name == "report"}
            for name, path in outputs.items()
        ],
        "tags": {"application-type": ["bids"], "domain": ["neuroinformatics", "fmri", "eeg"]},
    }


if __name__ == "__main__":
    DESCRIPTOR.write_text(json.dumps(describe(), indent=2) + "\n", encoding="utf-8")
