"""Run our workflows under nipype, and take their results and errors."""

import errno
import getpass
import itertools
import logging
import os
import pickle
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nipype import Node, Workflow

from bids_sgimme.core.errors import SgimmeError, UsageError
from bids_sgimme.core.workers import Progress, available_cpus
from bids_sgimme.io.bundles import Bundle
from bids_sgimme.io.files import replacing
from bids_sgimme.io.output_folder import OutputFolder
from bids_sgimme.pipeline.engine.allocation import spare_memory
from bids_sgimme.pipeline.engine.plugins import BATCH, LocalPlugin, Plugin, quiet_nipype
from bids_sgimme.pipeline.engine.workdir import STAGES
from bids_sgimme.report.wording import counted
from bids_sgimme.settings import Settings
from bids_sgimme.signals.base import DatasetJob, Recording, Signal
from bids_sgimme.study.analysis import Analysis, Inputs, J
from bids_sgimme.workflows import init_analysis_wf, init_extraction_wf

logger = logging.getLogger(__name__)

#: Starting a worker process takes about as long as extracting this many small runs.
RUNS_PER_PROCESS = 2
#: nipype's bookkeeping grows with the square of a graph's size.
RUNS_PER_GRAPH = 200
#: Faults of the disk. They are nobody's fault, so nobody is left out for them: the run stops.
DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG)


@dataclass(frozen=True)
class Engine:
    """Where and how workflows run."""

    work: Path
    logs: Path
    settings: Settings
    progress: Progress
    plugin: Plugin
    output: OutputFolder

    def __post_init__(self) -> None:
        if command := BATCH.get(self.plugin.name):
            if shutil.which(command) is None:
                raise UsageError(
                    f"The {self.plugin.name} plugin needs {command}, which is not installed here. "
                    "In a container, use 'sgimme slurm' instead."
                )
            os.environ.setdefault("LOGNAME", getpass.getuser())  # nipype names its jobs after it

    def _crash(self) -> SgimmeError:
        return SgimmeError(
            f"A step crashed, or was killed for its memory or time. The details are in "
            f"{self.logs}; if they show a fault in the program, please report it."
        )

    def _error(self, node: Node, status: str) -> Exception | None:
        """Return why a node gave no results, unless that ends the whole run."""
        try:
            error = node.result.outputs.error if status == "end" else self._crash()
        except (AttributeError, FileNotFoundError):
            return self._crash()
        if isinstance(error, KeyboardInterrupt) or getattr(error, "errno", None) in DISK_FAULTS:
            raise error
        if isinstance(error, MemoryError):
            return SgimmeError("Memory ran out. Give the job more, or lower --nprocs.")
        return error or None

    def run(
        self,
        workflow: Workflow,
        limits: dict[str, Any],
        ended: Callable[[Node, Exception | None], None],
    ) -> None:
        """Run a workflow, and call ``ended`` with each node and its error, if it has one."""
        workflow.base_dir = str(self.work)
        workflow.config["execution"] |= {
            "crashdump_dir": str(self.logs),
            "crashfile_format": "txt",
            "job_finished_timeout": 60,  # shared file systems show a job's files late
            "create_report": False,
            "stop_on_first_crash": self.settings.workflow.stop_on_first_crash,
        }
        if self.settings.workflow.write_graph:
            workflow.write_hierarchical_dotfile(str(self.logs / f"{workflow.name}.dot"))

        def note(node: Node, status: str) -> None:
            if status != "start":
                ended(node, self._error(node, status))

        arguments = {**self.plugin.arguments, **limits, "status_callback": note}
        try:
            with quiet_nipype():
                if self.plugin.name in BATCH:
                    workflow.run(self.plugin.name, arguments)
                else:
                    workflow.run(
                        LocalPlugin(arguments) if limits["n_procs"] > 1 else "Linear", arguments
                    )
        except RuntimeError as error:
            if str(error).startswith("Could not submit"):
                raise SgimmeError(f"{error}\nCheck the file given as --use-plugin.") from None
            if self.settings.workflow.stop_on_first_crash:
                raise self._crash() from None

    def limits(self, recordings: Sequence[Recording]) -> dict[str, Any]:
        """Return how many extractions may run at once."""
        execution, asked = self.settings.execution, self.plugin.arguments
        cpus = execution.nprocs or asked.get("n_procs") or available_cpus()
        memory = min(spare_memory(execution) / 2**30, asked.get("memory_gb", float("inf")))
        count = min(
            1 if self.plugin.name == "Linear" else cpus // self.settings.workflow.omp_nthreads,
            sum(recording.is_slow for recording in recordings) // RUNS_PER_PROCESS,
            memory // max(own.memory_gb for own in recordings),  # idle workers keep their memory
        )
        return {"n_procs": max(int(count), 1)}

    def extract(
        self, signal: Signal, dataset: DatasetJob, recordings: dict[int, Recording]
    ) -> dict[int, Exception]:
        """Extract recordings side by side, and publish each when it is whole; return the errors."""
        if recordings:
            logger.info("%s to extract.", counted(len(recordings), "recording"))
        # Taken first, so that an input that changes meanwhile is extracted again next time.
        fingerprints = {key: recording.fingerprint() for key, recording in recordings.items()}
        keys = {f"{signal.name}_{key}_wf": key for key in recordings}
        errors: dict[int, Exception] = dict.fromkeys(recordings, self._crash())
        count = itertools.count(1)

        def publish(node: Node, error: Exception | None) -> None:
            key = keys[node.fullname.split(".")[-2]]
            if error is None:
                folder, recording = Path(node.result.outputs.out_dir), recordings[key]
                record = recording.record.relative_to(dataset.out).as_posix()
                bundle = Bundle.of_folder(folder, record, fingerprints[key])
                self.output.publish_series(bundle, recording.person)
                shutil.rmtree(folder)
                del errors[key]
            else:
                errors[key] = error
            self.progress("Extracting", next(count), len(recordings))

        for start in range(0, len(keys), RUNS_PER_GRAPH):
            own = {name: recordings[keys[name]] for name in [*keys][start : start + RUNS_PER_GRAPH]}
            workflow = Workflow("participants_wf")
            workflow.add_nodes([_extraction(n, signal, dataset, r) for n, r in own.items()])
            self.run(workflow, self.limits(list(own.values())), publish)
        return errors

    def analyse(self, analysis: Analysis[J, Inputs], job: J, inputs: Inputs) -> None:
        """Run one analysis. It uses threads, so analyses take turns."""
        work_dir, key = self.settings.workflow.work_dir, analysis.fingerprint(job, inputs)
        if work_dir and not self.settings.workflow.part():
            job = replace(job, checkpoints=work_dir.absolute() / STAGES / key)
        gathered = self.work / f"{key}.pickle"
        with replacing(gathered) as file:
            pickle.dump((job, inputs), file, pickle.HIGHEST_PROTOCOL)
        threads = self.settings.execution.nprocs or available_cpus()
        workflow = init_analysis_wf(analysis.name, omp_nthreads=threads, raise_errors=False)
        workflow.inputs.inputnode.gathered = str(gathered)
        errors: list[Exception | None] = [self._crash()]
        self.run(workflow, {"n_procs": 1}, lambda node, error: errors.append(error))
        gathered.unlink()
        # A kept stage may be the very cause of an error, so only an interruption leaves them.
        if job.checkpoints:
            shutil.rmtree(job.checkpoints, ignore_errors=True)
        if errors[-1]:
            raise errors[-1]


def _extraction(name: str, signal: Signal, dataset: DatasetJob, recording: Recording) -> Workflow:
    workflow = init_extraction_wf(
        signal=signal.name,
        mem_gb=recording.memory_gb,
        name=name,
        settings=dataset.settings,
        raise_errors=False,
    )
    workflow.inputs.inputnode.in_file = str(recording.path)
    workflow.inputs.inputnode.bids_dir = str(dataset.root)
    return workflow
