"""The app is one workflow, whose edges are files."""

import json
import re
import shutil
from pathlib import Path

import networkx as nx
import pytest

from bids_sgimme.io import serialization
from bids_sgimme.io.bundles import Bundle
from bids_sgimme.io.derivatives import SUMMARIES, Saved
from bids_sgimme.io.fingerprints import fingerprint
from bids_sgimme.workflows import app as workflow
from bids_sgimme.workflows.steps.group import GroupLevel
from bids_sgimme.workflows.steps.registry import ANALYSES, analysis_named
from tests.workflows.studies import arguments, without_figures

FLAGS = ("--test", "age", "--permutations", "99", "--indicators", "age", "--max-profiles", "1")


def edges_of(path):
    return nx.DiGraph(re.findall(r"(\w+) -> (\w+)", path.read_text()))


@pytest.fixture(scope="module")
def watched(study, tmp_path_factory):
    """One run: its output, each node's outputs, and the results that each analysis opened."""
    from bids_sgimme.cli.app import main

    out, passed, opened, running = tmp_path_factory.mktemp("graph") / "out", {}, {}, []
    hear, attempt, read, save = (
        workflow._Outcome.__call__,
        GroupLevel.attempt,
        Saved.path,
        serialization.save,
    )

    def heard(outcome, node, status):
        if status == "end":
            values = map(node.result.outputs.trait_get().get, ("series", "studies", "results"))
            passed[node.name] = [Path(name).read_text() for own in values if own for name in own]
        hear(outcome, node, status)

    def attempted(group, analysis, *rest):
        running.append(analysis.name)
        attempt(group, analysis, *rest)
        running.pop()

    def path(saved, name):
        if running:
            opened.setdefault(running[-1], set()).add(saved.analysis)
        return read(saved, name)

    def saved_exactly(path, value):
        assert fingerprint(serialization.load(save(path, value))) == fingerprint(value)
        return path

    with pytest.MonkeyPatch.context() as patch:
        without_figures(patch.setattr)
        patch.setattr(workflow._Outcome, "__call__", heard)
        patch.setattr(GroupLevel, "attempt", attempted)
        patch.setattr(Saved, "path", path)
        patch.setattr(serialization, "save", saved_exactly)
        assert main(arguments(study, out, "group", "--write-graph", *FLAGS)) == 0
    return out, passed, opened


def test_one_graph_leads_from_the_recordings_to_the_pages(watched):
    out, passed, _ = watched
    graph = edges_of(*out.glob("logs/*/graph.dot"))
    assert set(graph) == set(passed)
    assert nx.descendants(graph, "extract_fmri") == set(graph) - {"extract_fmri"}
    assert nx.ancestors(graph, "participant_pages") == set(graph) - {"participant_pages"}
    for way in (("study", "gimme"), ("gimme", "comparison"), ("ergodicity", "report")):
        assert nx.has_path(graph, *way)
    assert bool(list(out.glob("logs/*/graph.svg"))) == bool(shutil.which("dot"))


def test_what_the_nodes_pass_on_is_json(watched):
    _, passed, _ = watched
    series, (study, *_) = (
        [json.loads(text) for text in passed[n]] for n in ("extract_fmri", "study")
    )
    assert len(series) == 8 and series[0]["RepetitionTime"] == 2
    assert study["study"]["sample"]["ids"] == [f"sub-0{k}" for k in range(1, 9)]
    assert "paths" in json.loads(passed["gimme"][0])["Outputs"]


def test_an_analysis_opens_only_results_that_the_graph_has_it_wait_for(watched):
    out, _, opened = watched
    graph = edges_of(*out.glob("logs/*/graph.dot"))
    assert "gimme" in opened["ergodicity"]
    for name, others in opened.items():
        assert others <= nx.ancestors(graph, name) | {name}, name


def test_every_result_can_be_reused(watched):
    out, _, _ = watched
    bundles = Bundle.find(out, SUMMARIES)
    assert len(bundles) > 4 and all(bundle.fingerprint for bundle in bundles)


def test_the_registry_knows_each_analysis_by_its_own_name():
    assert [analysis_named(name).name for name in ANALYSES] == list(ANALYSES)
