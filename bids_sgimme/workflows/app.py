"""The BIDS App as one nipype workflow, from the recordings to the pages."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nipype import MapNode, Node, Workflow
from nipype.utils.misc import flatten

from bids_sgimme.core.errors import SgimmeError
from bids_sgimme.interfaces.app import (
    Analyse,
    Extract,
    GatherStudies,
    Step,
    WritePages,
    WriteReport,
)
from bids_sgimme.io import serialization
from bids_sgimme.workflows.drawing import write_graph
from bids_sgimme.workflows.plugins import Plugin, quiet_nipype
from bids_sgimme.workflows.steps.call import Call
from bids_sgimme.workflows.steps.extraction import due, record_error, without_errors
from bids_sgimme.workflows.steps.registry import wanted_analyses

#: The seconds to wait for a job's files, which shared file systems show late.
JOB_FINISHED_TIMEOUT = 60


def _extraction(call: Call, signal: str, submit: bool, inputs: dict[str, str]) -> Node:
    """Return a node that shares the recordings among processes, or gives each a cluster job."""
    recordings, name = call.plans[signal].recordings, f"extract_{signal}"
    interface = Extract(signal=signal, **inputs)
    waiting = due(without_errors(call, recordings), call.output) if submit else []
    if waiting:
        node = MapNode(interface, ["recordings"], name)
    else:
        node = Node(interface, name, run_without_submitting=True)
    node.inputs.recordings = [str(recording.path) for recording in waiting or recordings]
    return node


def init_app_wf(
    call: Call, submit: bool = False, ended: Mapping[str, str] | None = None
) -> Workflow:
    """Build the workflow of one call.

    With ``submit``, extractions and analyses are cluster jobs. ``ended`` has the status of
    each node of an earlier attempt, which is not submitted again.
    """
    ended = ended or {}
    inputs = {"call": str(serialization.save(call.work / "call.json", call))}
    workflow = Workflow(name="bids_sgimme_wf", base_dir=str(call.work))
    workflow.config["execution"] |= {
        "crashdump_dir": str(call.logs),
        "crashfile_format": "txt",
        "job_finished_timeout": JOB_FINISHED_TIMEOUT,
        "create_report": False,
        "remove_unnecessary_outputs": False,
        "stop_on_first_crash": call.settings.workflow.stop_on_first_crash,
    }

    def add(name: str, interface: Step, after: list[Node], output: str) -> Node:
        """Add a node, and give it this output of each node that it comes after."""
        is_job = isinstance(interface, Analyse) and name not in ended
        node = Node(interface, name, run_without_submitting=not is_job)
        workflow.connect([(source, node, [(output, source.name)]) for source in after])
        return node

    extractions = [_extraction(call, signal, submit, inputs) for signal in call.plans]
    if call.level == "participant":
        add("participant_pages", WritePages(**inputs), extractions, "series")
        return workflow
    study = add("study", GatherStudies(**inputs), extractions, "series")
    nodes: dict[str, Node] = {}
    unread: list[str] = []  # the analyses whose results no later one has taken
    for analysis in wanted_analyses("app", call.settings):
        name, reads = analysis.name, unread if analysis.reads is None else analysis.reads
        after = [nodes[earlier] for earlier in reads if earlier in nodes]
        interface = Analyse(analysis=name, died=ended.get(name) == "exception", **inputs)
        nodes[name] = add(name, interface, after, "results")
        workflow.connect(study, "studies", nodes[name], "studies")
        unread = [*(earlier for earlier in unread if earlier not in reads), name]
    if not call.settings.workflow.part():
        report = add("report", WriteReport(**inputs), [study, *nodes.values()], "results")
        add("participant_pages", WritePages(**inputs), [report], "report")
    return workflow


def _listed(output: Any) -> list[Any]:
    """Return what a node gave as one output, of which a ``MapNode`` has a list."""
    return [value for value in (output if isinstance(output, list) else [output]) if value]


@dataclass
class _Outcome:
    """Hears of each node that ends. nipype pickles it with a ``MapNode``, so it is no closure."""

    exit_code: int = 0
    error: BaseException | None = None  #: one that ends the run
    crashed: list[Node] = field(default_factory=list)
    ended: dict[str, str] = field(default_factory=dict)  #: each node's status

    def __call__(self, node: Node, status: str) -> None:
        self.ended[node.name] = status
        if status == "exception":
            self.crashed.append(node)
        elif status == "end" and (outputs := getattr(node.result, "outputs", None)):
            self.exit_code = max([self.exit_code, *_listed(outputs.exit_code)])
            for error in _listed(outputs.error):
                self.error = error
                raise error


def _attempt(workflow: Workflow, plugin: Plugin) -> _Outcome:
    """Run the workflow as far as it goes."""
    outcome = _Outcome()
    try:
        with quiet_nipype():
            workflow.run(plugin.scheduler(outcome))
    except Exception as error:
        if outcome.error:
            raise outcome.error from None
        if str(error).startswith("Could not submit"):
            raise SgimmeError(f"{error}\nCheck the file given as --use-plugin.") from None
        if not (outcome.crashed and plugin.submits and isinstance(error, RuntimeError)):
            raise
    return outcome


def run_app_wf(call: Call, plugin: Plugin) -> int:
    """Run the workflow of one call, and return the exit code.

    nipype runs nothing after a cluster job that died. So its failure is recorded, as that of bad
    input is, and the workflow is taken up again.
    """
    ended: dict[str, str] = {}
    while True:
        workflow = init_app_wf(call, plugin.submits, ended)
        if call.settings.workflow.write_graph and not ended:
            write_graph(workflow, call.logs)
        outcome = _attempt(workflow, plugin)
        if not outcome.crashed:
            return outcome.exit_code
        for node in outcome.crashed:
            if node.run_without_submitting or ended.get(node.name) == "exception":
                raise call.crash(node.name)
            if isinstance(node.interface, Extract):
                for name in flatten(node.inputs.recordings):
                    record_error(call, Path(name), None)
        ended = outcome.ended | ended
