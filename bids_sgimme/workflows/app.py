"""The BIDS App as one nipype workflow, from the recordings to the pages."""

import logging
import shutil
from pathlib import Path
from typing import Any

from nipype import MapNode, Node, Workflow

from bids_sgimme.core.errors import SgimmeError
from bids_sgimme.interfaces.app import Analyse, Extract, GatherStudies, WritePages, WriteReport
from bids_sgimme.io import serialization
from bids_sgimme.workflows.plugins import Plugin, quiet_nipype
from bids_sgimme.workflows.steps.call import Call
from bids_sgimme.workflows.steps.extraction import due
from bids_sgimme.workflows.steps.registry import wanted_analyses

logger = logging.getLogger(__name__)


def _extraction(call: Call, signal: str, submit: bool, inputs: dict[str, str]) -> Node:
    """Return a node that shares the recordings among processes, or gives each a cluster job."""
    recordings, name = call.plans[signal].recordings, f"extract_{signal}"
    waiting = due(recordings, call.output) if submit else []
    if waiting:
        node = MapNode(Extract(signal=signal, **inputs), ["recordings"], name)
    else:
        node = Node(Extract(signal=signal, **inputs), name, run_without_submitting=True)
    node.inputs.recordings = [str(recording.path) for recording in waiting or recordings]
    return node


def init_app_wf(call: Call, submit: bool = False) -> Workflow:
    """Build the workflow of one call. With ``submit``, extractions are cluster jobs."""
    inputs = {"call": str(serialization.save(call.work / "call.json", call))}
    workflow = Workflow(name="bids_sgimme_wf", base_dir=str(call.work))

    def add(name: str, kind: type, after: list[Node], output: str, **own: str) -> Node:
        """Add a node, and give it this output of each node that it comes after."""
        node = Node(kind(**inputs, **own), name, run_without_submitting=kind is not Analyse)
        workflow.connect([(source, node, [(output, source.name)]) for source in after])
        return node

    extractions = [_extraction(call, signal, submit, inputs) for signal in call.plans]
    if call.level == "participant":
        add("participant_pages", WritePages, extractions, "sidecars")
        return workflow
    study = add("study", GatherStudies, extractions, "sidecars")
    nodes: dict[str, Node] = {}
    unread: dict[str, Node] = {}  # those whose results no later analysis has taken
    for analysis in wanted_analyses("app", call.settings):
        names = unread.keys() if analysis.reads is None else analysis.reads
        after = [nodes[name] for name in names if name in nodes]
        node = add(analysis.name, Analyse, after, "summaries", analysis=analysis.name)
        workflow.connect(study, "studies", node, "studies")
        nodes[node.name] = node
        unread = {name: own for name, own in unread.items() if own not in after} | {node.name: node}
    if not call.settings.workflow.part():
        report = add("report", WriteReport, [study, *nodes.values()], "summaries")
        add("participant_pages", WritePages, [report], "report")
    return workflow


def write_graph(workflow: Workflow, folder: Path) -> None:
    """Save the graph for Graphviz, and as a picture if that is installed."""
    kind = "svg" if shutil.which("dot") else "dot"
    with quiet_nipype():
        workflow.write_graph(str(folder / "graph.dot"), graph2use="colored", format=kind)
    logger.info("The workflow is drawn in %s.", folder / f"graph.{kind}")


def _listed(output: Any) -> list[Any]:
    """Return what a node gave as one output, of which a ``MapNode`` has a list."""
    return [value for value in (output if isinstance(output, list) else [output]) if value]


def _attempt(workflow: Workflow, plugin: Plugin) -> tuple[list[Node], int]:
    """Run all that has not run yet; return the nodes that crashed, and the exit code."""
    crashed, codes, errors = [], [0], []

    def note(node: Node, status: str) -> None:
        if status == "exception":
            crashed.append(node)
        elif status == "end" and (outputs := getattr(node.result, "outputs", None)):
            codes.extend(_listed(outputs.exit_code))
            errors.extend(_listed(outputs.error))
            if errors:
                raise errors[0]

    try:
        with quiet_nipype():
            workflow.run(plugin.scheduler, {**plugin.arguments, "status_callback": note})
    except Exception as error:
        if errors:
            raise errors[0] from None
        if str(error).startswith("Could not submit"):
            raise SgimmeError(f"{error}\nCheck the file given as --use-plugin.") from None
        if not (crashed and plugin.submits):
            raise
    return crashed, max(codes)


def run_app_wf(call: Call, plugin: Plugin) -> int:
    """Run the workflow of one call, and return the exit code.

    nipype runs nothing after a cluster job that died. So its failure is recorded, as that of bad
    input is, and the workflow is taken up again.
    """
    workflow = init_app_wf(call, plugin.submits)
    workflow.config["execution"] |= {
        "crashdump_dir": str(call.logs),
        "crashfile_format": "txt",
        "job_finished_timeout": 60,  # shared file systems show a job's files late
        "create_report": False,
        "remove_unnecessary_outputs": False,
        "stop_on_first_crash": call.settings.workflow.stop_on_first_crash,
    }
    if call.settings.workflow.write_graph:
        write_graph(workflow, call.logs)
    given_up: set[str] = set()
    while True:
        crashed, code = _attempt(workflow, plugin)
        if not crashed:
            return code
        for node in crashed:
            if node.name in given_up or not node.interface.give_up(call):
                raise call.crash(node.name)
            given_up.add(node.name)
