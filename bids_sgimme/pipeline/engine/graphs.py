"""Build and run the nipype graphs."""

import errno
import getpass
import itertools
import logging
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nipype.pipeline.engine import Node, Workflow

from bids_sgimme.errors import SgimmeError, UsageError
from bids_sgimme.pipeline.analyses import Stage
from bids_sgimme.pipeline.engine import interfaces
from bids_sgimme.pipeline.engine.allocation import spare_memory
from bids_sgimme.pipeline.engine.plugins import BATCH, LocalPlugin, Plugin
from bids_sgimme.pipeline.engine.workdir import STAGES
from bids_sgimme.pipeline.job import Task
from bids_sgimme.settings import Settings
from bids_sgimme.workers import Progress, available_cpus

logger = logging.getLogger(__name__)

#: Starting a worker process takes about as long as extracting this many small runs.
RUNS_PER_PROCESS = 2
#: nipype's bookkeeping grows with the square of a graph's size.
NODES_PER_GRAPH = 1000
#: Faults of the disk. They are nobody's fault, so nobody is left out for them: the run stops.
DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG)


def _ends_the_run(state: object) -> bool:
    full = isinstance(state, OSError) and state.errno in DISK_FAULTS
    return full or isinstance(state, KeyboardInterrupt)


def _state(node: Node) -> Any:
    """Return what a node handed on, or None if it crashed."""
    try:
        return node.result.outputs.state or None
    except (AttributeError, FileNotFoundError):
        return None


@dataclass(frozen=True)
class Engine:
    """Where and how graphs run."""

    work: Path
    logs: Path
    settings: Settings
    progress: Progress
    plugin: Plugin

    def __post_init__(self) -> None:
        if command := BATCH.get(self.plugin.name):
            if shutil.which(command) is None:
                raise UsageError(
                    f"The {self.plugin.name} plugin needs {command}, which is not installed here. "
                    "In a container, use 'sgimme slurm' instead."
                )
            os.environ.setdefault("LOGNAME", getpass.getuser())  # nipype names its jobs after it

    def _execute(self, workflow: Workflow, arguments: dict[str, Any]) -> None:
        if self.plugin.name in BATCH:
            workflow.run(self.plugin.name, arguments)
        elif arguments["n_procs"] < 2:
            workflow.run("Linear", arguments)
        else:
            pool = LocalPlugin(arguments)
            try:
                workflow.run(pool)
            finally:
                pool.stop()

    def run(self, workflow: Workflow, limits: dict[str, Any], done: Any = None) -> dict[str, Any]:
        """Run a graph, calling ``done`` after each node; return the nodes' errors by name."""
        workflow.base_dir = str(self.work)
        workflow.config["execution"] |= {
            "crashdump_dir": str(self.logs),
            "crashfile_format": "txt",
            "poll_sleep_duration": 2 if self.plugin.name in BATCH else 0.1,
            "job_finished_timeout": 60,  # shared file systems show a job's files late
            "create_report": False,
            "remove_unnecessary_outputs": False,
            "stop_on_first_crash": self.settings.workflow.stop_on_first_crash,
        }
        if self.settings.workflow.write_graph:
            workflow.write_hierarchical_dotfile(str(self.logs / f"{workflow.name}.dot"))
        outcomes: dict[str, Any] = {}

        def note(node: Node, status: str) -> None:
            if status != "start":
                outcomes[node.name] = _state(node) if status == "end" else None
                if _ends_the_run(outcomes[node.name]):
                    raise outcomes[node.name]
                if done is not None:
                    done()

        try:
            self._execute(workflow, {**self.plugin.arguments, **limits, "status_callback": note})
        except RuntimeError as error:
            if str(error).startswith("Could not submit"):
                raise SgimmeError(f"{error}\nCheck the file given as --use-plugin.") from None
            if self.settings.workflow.stop_on_first_crash:
                raise self._crash() from None
        results = {name: outcomes.get(name) or self._crash() for name in workflow.list_node_names()}
        return {name: state for name, state in results.items() if isinstance(state, Exception)}

    def _crash(self) -> SgimmeError:
        return SgimmeError(
            f"A step crashed, or was killed for its memory or time. The details are in "
            f"{self.logs}; if they show a fault in the program, please report it."
        )

    def limits(self, tasks: Sequence[Task]) -> dict[str, Any]:
        """Return how many extractions may run at once, and the memory that they share."""
        execution, asked = self.settings.execution, self.plugin.arguments
        cpus = execution.nprocs or asked.get("n_procs") or available_cpus()
        memory = min(spare_memory(execution) / 2**30, asked.get("memory_gb", float("inf")))
        count = min(
            1 if self.plugin.name == "Linear" else cpus // self.settings.workflow.omp_nthreads,
            sum(task.slow for task in tasks) // RUNS_PER_PROCESS,
            memory // max(task.memory_gb for task in tasks),  # idle workers keep their memory
        )
        return {"n_procs": max(int(count), 1), "memory_gb": memory}

    def extract(self, tasks: dict[int, Task]) -> dict[int, Exception]:
        """Extract recordings side by side; return the errors by key."""
        if tasks:
            logger.info("%d recordings to extract.", len(tasks))
        keys, count = list(tasks), itertools.count(1)
        errors: dict[str, Exception] = {}
        for start in range(0, len(keys), NODES_PER_GRAPH):
            own = {key: tasks[key] for key in keys[start : start + NODES_PER_GRAPH]}
            nodes = []
            for key, task in own.items():
                job = interfaces.save(self.work / f"{key}.pickle", task)
                interface = interfaces.Extract(job=job, folder=str(Path.cwd()))
                nodes.append(Node(interface, f"extract_{key}", mem_gb=task.memory_gb))
            workflow = Workflow("extraction_wf")
            workflow.add_nodes(nodes)
            errors |= self.run(
                workflow,
                self.limits(list(own.values())),
                lambda: self.progress("Extracting", next(count), len(tasks)),
            )
        return {int(name.removeprefix("extract_")): error for name, error in errors.items()}

    def analyse(self, name: str, stages: Sequence[Stage], job: Any, key: str = "") -> None:
        """Run one analysis, from its last kept stage. Nodes use threads, so they take turns."""
        work_dir = self.settings.workflow.work_dir
        folder = work_dir.absolute() / STAGES / key if work_dir and key else self.work / name
        kept = [folder / f"{stage.__name__}.pickle" for stage in stages[:-1]]
        first = max((k for k, path in enumerate(kept, 1) if path.exists()), default=0)
        common = {
            "job": interfaces.save(self.work / f"{name}.pickle", job),
            "folder": str(Path.cwd()),
        }
        nodes = [
            Node(interfaces.Analyse(stage=stage, keep=keep, **common), stage.__name__)
            for stage, keep in zip(stages, [*map(str, kept), ""], strict=True)
        ][first:]
        if first:
            logger.info("%s goes on after its stage %s.", name, stages[first - 1].__name__)
            nodes[0].inputs.state = str(kept[first - 1])
        workflow = Workflow(f"{name}_wf")
        workflow.add_nodes(nodes)
        for before, after in itertools.pairwise(nodes):
            workflow.connect(before, "state", after, "state")
        errors = self.run(workflow, {"n_procs": 1})
        # A kept stage may be the very cause of an error, so only an interruption leaves them.
        shutil.rmtree(folder, ignore_errors=True)
        for node in nodes:
            if node.name in errors:
                raise errors[node.name]
