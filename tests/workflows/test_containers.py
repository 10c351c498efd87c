"""The files in containers/ agree with the project. containers/check builds and runs the image."""

import json
import re
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bids_sgimme.cli.app import build_parser
from containers import boutiques
from tests.workflows.studies import PROJECT

IMAGE = {"sys_platform": "linux", "platform_machine": "x86_64", "python_version": "3.11"}


def test_the_descriptor_is_that_of_the_present_parser():
    saved = json.loads(boutiques.DESCRIPTOR.read_text(encoding="utf-8"))
    assert saved == boutiques.describe(), "run: python containers/boutiques.py"


def test_the_parser_takes_every_input_of_the_descriptor():
    words = []
    for item in boutiques.describe()["inputs"]:
        words += [item["command-line-flag"]] if item["optional"] else []
        words += item.get("value-choices", ["1"])[:1] if item["type"] != "Flag" else []
    parser = build_parser()
    expected = {action.dest for action in parser._actions} - {"help", "version"}
    assert vars(parser.parse_args(words)).keys() - {"run"} == expected


def test_every_dependency_is_pinned_to_a_version_that_the_project_allows():
    text = (PROJECT / "containers" / "requirements.txt").read_text()
    pins = dict(re.findall(r"^([\w.-]+)==(\S+)$", text, re.MULTILINE))
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    for needed in map(Requirement, project["dependencies"]):
        if needed.marker and not needed.marker.evaluate(IMAGE):
            continue
        pinned = pins.get(canonicalize_name(needed.name))
        assert pinned and pinned in needed.specifier, f"{needed}: see docs/containers.md"
