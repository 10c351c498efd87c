"""Build and run the nipype graphs."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nipype.pipeline.engine import Node, Workflow

from bids_sgimme.errors import SgimmeError
from bids_sgimme.pipeline import interfaces
from bids_sgimme.pipeline.job import GroupJob
from bids_sgimme.settings import Settings
from bids_sgimme.signals.extracted import RunJob
from bids_sgimme.workers import Progress, available_cpus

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

    def extract(self, jobs: list[RunJob]) -> dict[int, Exception]:
        """Extract runs side by side; return the errors by position."""
        if not jobs:
            return {}
        workflow = Workflow("extraction_wf")
        for k, job in enumerate(jobs):
            saved = interfaces.save(self.work / f"run_{k}.pickle", job)
            workflow.add_nodes([Node(interfaces.ExtractRun(job=saved), f"extract_{k}", mem_gb=0.5)])
        cpus = self.settings.execution.nprocs or available_cpus()
        images = sum(job.scan.is_image for job in jobs)
        errors = self.run(workflow, min(cpus, images // RUNS_PER_PROCESS), "Extracting regions")
        return {int(name.removeprefix("extract_")): error for name, error in errors.items()}

    def analyse(self, job: GroupJob) -> None:
        """Run one group analysis. Its nodes use threads, so they run one after another."""
        saved = interfaces.save(self.work / "group.pickle", job)
        nodes = [
            Node(interfaces.GroupSearch(job=saved), "group_search"),
            Node(interfaces.Subgrouping(job=saved), "subgrouping"),
            Node(interfaces.IndividualSearch(job=saved), "individual_search"),
        ]
        workflow = Workflow("sgimme_wf")
        for before, after in itertools.pairwise(nodes):
            workflow.connect(before, "state", after, "state")
        errors = self.run(workflow, 1, None)
        for node in nodes:
            if node.name in errors:
                raise errors[node.name]
