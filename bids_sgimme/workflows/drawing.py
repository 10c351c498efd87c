"""``--write-graph``: the app's workflow as a picture."""

import logging
import shutil
from pathlib import Path

import networkx as nx
import pydot
from nipype import Node, Workflow

from bids_sgimme.io.files import write_text
from bids_sgimme.workflows.plugins import quiet_nipype
from bids_sgimme.workflows.steps.registry import ANALYSES, analysis_named

logger = logging.getLogger(__name__)

_STYLE = {"fontname": "Helvetica,Arial,sans-serif", "fontsize": 11}


def _label(node: Node) -> str:
    """Name a node; for an analysis that divides people, also what it divides them into."""
    partition = analysis_named(node.name).partition if node.name in ANALYSES else None
    classes = f"{partition.name}s" if partition else node.name
    return node.name if classes == node.name else f"{node.name}\\n({classes})"


def write_graph(workflow: Workflow, folder: Path) -> None:
    """Save the graph for Graphviz, and as SVG if that is installed.

    An edge is labelled with the files that it passes. Those that a longer way implies are left
    out, such as the edge from the study to every analysis.
    """
    with quiet_nipype():  # this plugin runs nothing
        graph = workflow.run("Debug", {"callable": lambda node, graph: None})
    drawing, needed = pydot.Dot(workflow.name, ranksep=0.3), nx.transitive_reduction(graph)
    drawing.set_node_defaults(shape="box", style="rounded,filled", fillcolor="#e8f0f8", **_STYLE)
    drawing.set_edge_defaults(fontcolor="#555555", **_STYLE)
    for node in sorted(graph, key=lambda node: node.name):
        drawing.add_node(pydot.Node(node.name, label=_label(node)))
    for source, target in sorted(needed.edges, key=lambda edge: [node.name for node in edge]):
        files = ", ".join(output for output, _ in graph.edges[source, target]["connect"])
        drawing.add_edge(pydot.Edge(source.name, target.name, label=f" {files}"))
    write_text(path := folder / "graph.dot", drawing.to_string())
    if shutil.which("dot"):
        drawing.write(path := folder / "graph.svg", format="svg")
    logger.info("The workflow is drawn in %s.", path)
