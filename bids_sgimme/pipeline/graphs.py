"""Build and run the nipype graphs."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nipype.pipeline.engine import Node, Workflow

from bids_sgimme.errors import SgimmeError
from bids_sgimme.pipeline import interfaces
from bids_sgimme.pipeline.analyses import Stage
from bids_sgimme.pipeline.job import Task
from bids_sgimme.settings import Settings
from bids_sgimme.workers import Progress, available_cpus

logger = logging.getLogger(__name__)

#: Starting a worker process takes about as long as extracting this many small runs.
RUNS_PER_PROCESS = 2


@dataclass(frozen=True)
class Engine:
    """Where and how graphs run."""

    work: Path
    logs: Path
    settings: Settings
    progress: Progress

    def run(self, workflow: Workflow, processes: int, step: str | None) -> dict[str, Any]:
        """Run a graph; return the error of each node that has one, by the node's name."""
        workflow.base_dir = str(self.work)
        workflow.config["execution"] |= {
            "crashdump_dir": str(self.logs),
            "crashfile_format": "txt",
            "poll_sleep_duration": 0.02,
            "create_report": False,
            "remove_unnecessary_outputs": False,
            "stop_on_first_crash": self.settings.workflow.stop_on_first_crash,
        }
        names = workflow.list_node_names()
        outcomes: dict[str, Any] = {}

        def note(node: Node, status: str) -> None:
            if status != "start":
                outcomes[node.name] = node.result.outputs.state if status == "end" else None
                if step is not None:
                    self.progress(step, len(outcomes), len(names))

        arguments = {"n_procs": processes, "mp_context": "forkserver", "status_callback": note}
        try:
            workflow.run("MultiProc" if processes > 1 else "Linear", arguments)
        except RuntimeError:
            if self.settings.workflow.stop_on_first_crash:
                raise self._crash() from None
        results = {name: outcomes.get(name) or self._crash() for name in names}
        return {name: state for name, state in results.items() if isinstance(state, Exception)}

    def _crash(self) -> SgimmeError:
        return SgimmeError(f"A step crashed. The details are in {self.logs}; please report them.")

    def extract(self, tasks: dict[int, Task]) -> dict[int, Exception]:
        """Extract recordings side by side; return the errors by key."""
        if not tasks:
            return {}
        logger.info("%d recordings to extract.", len(tasks))
        workflow = Workflow("extraction_wf")
        for key, task in tasks.items():
            interface = interfaces.Extract(job=interfaces.save(self.work / f"{key}.pickle", task))
            workflow.add_nodes([Node(interface, f"extract_{key}", mem_gb=task.memory_gb)])
        cpus = self.settings.execution.nprocs or available_cpus()
        slow = sum(task.slow for task in tasks.values())
        errors = self.run(workflow, min(cpus, slow // RUNS_PER_PROCESS), "Extracting")
        return {int(name.removeprefix("extract_")): error for name, error in errors.items()}

    def analyse(self, name: str, stages: Sequence[Stage], job: Any) -> None:
        """Run one analysis. Its nodes use threads, so they run one after another."""
        saved = interfaces.save(self.work / f"{name}.pickle", job)
        nodes = [Node(interfaces.Analyse(job=saved, stage=s), s.__name__) for s in stages]
        workflow = Workflow(f"{name}_wf")
        workflow.add_nodes(nodes)
        for before, after in itertools.pairwise(nodes):
            workflow.connect(before, "state", after, "state")
        errors = self.run(workflow, 1, None)
        for node in nodes:
            if node.name in errors:
                raise errors[node.name]
