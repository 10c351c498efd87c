"""nipype's execution plugins, as ``--use-plugin`` chooses them."""

import getpass
import logging
import math
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from nipype import Node
from nipype.pipeline import plugins
from nipype.pipeline.plugins.base import PluginBase
from nipype.pipeline.plugins.tools import report_crash

from bids_sgimme.core.allocation import spare_memory
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.workers import available_cpus
from bids_sgimme.io.files import read_text
from bids_sgimme.settings import Settings

LOCAL = ("Linear", "MultiProc")
#: With the command that submits a job. The "Graph" plugins return before anything has run.
BATCH = {
    "SLURM": "sbatch",
    "SGE": "qsub",
    "PBS": "qsub",
    "LSF": "bsub",
    "OAR": "oarsub",
    "Condor": "condor_qsub",
}


class _ReportsDeadJobs:
    """Mends nipype's cluster plugins, which fail in reporting a job that left no result."""

    def _report_crash(self, node: Node, result: dict[str, Any]) -> str:
        return report_crash(node, traceback=["".join(result["traceback"])])


@dataclass(frozen=True)
class Plugin:
    """What ``--use-plugin`` asks for."""

    name: str
    arguments: Mapping[str, Any]

    @property
    def submits(self) -> bool:
        """Whether it runs nodes as cluster jobs."""
        return self.name in BATCH

    def scheduler(self, status_callback: Callable[[Node, str], None]) -> PluginBase:
        """Return what runs the nodes.

        On one machine they take turns, and each shares out its own work among the CPUs. nipype's
        MultiProc would wait for ever for a worker that died.
        """
        arguments = {**self.arguments, "status_callback": status_callback}
        if not self.submits:
            return plugins.LinearPlugin(arguments)
        kind = getattr(plugins, f"{self.name}Plugin")
        return type(kind.__name__, (_ReportsDeadJobs, kind), {})(plugin_args=arguments)

    def limits(self, settings: Settings) -> tuple[int, float]:
        """Return how many extractions may run at once, and the gigabytes that they share."""
        execution = settings.execution
        cpus = execution.nprocs or self.arguments.get("n_procs") or available_cpus()
        count = int(cpus // settings.workflow.omp_nthreads) if self.name == "MultiProc" else 1
        return count, min(
            spare_memory(execution) / 2**30, self.arguments.get("memory_gb", math.inf)
        )


def read_plugin(path: Path | None) -> Plugin:
    """Read a plugin file; without one, processes run on this machine."""
    if path is None:
        return Plugin("MultiProc", {})
    text = read_text(path)
    try:
        content = yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid YAML ({error}). Correct it.") from None
    known = isinstance(content, dict) and content.keys() <= {"plugin", "plugin_args"}
    if not known or not isinstance(arguments := content.get("plugin_args") or {}, dict):
        raise UsageError(f"{path} must hold only 'plugin: NAME' and a mapping 'plugin_args'.")
    names = {name.lower(): name for name in (*LOCAL, *BATCH)} | {"legacymultiproc": "MultiProc"}
    if (name := names.get(str(content.get("plugin")).lower())) is None:
        raise UsageError(
            f"{path}: the plugin must be one that waits for its jobs: "
            f"{', '.join((*LOCAL, *BATCH))}. To submit everything at once, see 'sgimme slurm'."
        )
    for key in ("n_procs", "memory_gb", "max_jobs"):
        value = arguments.get(key, 1)
        if not isinstance(value, int | float) or not 0 < value < 1e9:
            raise UsageError(f"{path}: {key} must be a number above 0, not {value!r}.")
    if command := BATCH.get(name):
        if shutil.which(command) is None:
            raise UsageError(
                f"The {name} plugin needs {command}, which is not installed here. In a container, "
                "use 'sgimme slurm' instead."
            )
        os.environ.setdefault("LOGNAME", getpass.getuser())  # nipype names its jobs after it
    return Plugin(name, arguments)


@contextmanager
def quiet_nipype() -> Iterator[None]:
    """Keep nipype from narrating every node on standard output, while the app runs."""
    logger = logging.getLogger("nipype")
    before = logger.handlers, logger.propagate
    logger.handlers, logger.propagate = [logging.NullHandler()], False
    try:
        yield
    finally:
        logger.handlers, logger.propagate = before
