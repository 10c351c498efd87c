"""nipype's execution plugins: the user's choice, and our pool of local processes."""

import multiprocessing
import os
import threading
from collections.abc import Mapping
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from nipype.pipeline.plugins.multiproc import MultiProcPlugin, run_node

from bids_sgimme.errors import UsageError
from bids_sgimme.io.files import read_text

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


@dataclass(frozen=True)
class Plugin:
    """What ``--use-plugin`` asks for."""

    name: str
    arguments: Mapping[str, Any]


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
    return Plugin(name, arguments)


def _end_with_parent() -> None:
    """Have this worker stop when the run does. A killed run's workers would wait for ever."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


class LocalPlugin(MultiProcPlugin):
    """MultiProc, but a worker that dies is a crash. nipype's own would wait for it for ever."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        super().__init__(arguments | {"raise_insufficient": False, "mp_context": "forkserver"})
        self.pool.shutdown()
        self.pool: ProcessPoolExecutor = self._new_pool()
        self._nodes: dict[int, Any] = {}

    def _new_pool(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("forkserver")
        return ProcessPoolExecutor(self.processors, context, _end_with_parent)

    def _async_callback(self, future: "Future[Any]") -> None:
        """Leave the outcome in the future, for ``_get_result``."""

    def _get_result(self, taskid: int) -> Any:
        future = self._task_obj[taskid]
        if not future.done():
            return None
        node = self._nodes.pop(taskid)
        if isinstance(future.exception(), BrokenExecutor):
            # One worker's death ends all that are running, so each gets another try, alone.
            with self._new_pool() as alone:
                future = alone.submit(run_node, node, False, taskid)
        if error := future.exception():
            return {"result": None, "traceback": [f"The worker process died: {error!r}"]}
        return future.result()

    def _submit_job(self, node: Any, updatehash: bool = False) -> int:
        if self.pool._broken:
            self.pool = self._new_pool()
        taskid = super()._submit_job(node, updatehash)
        self._nodes[taskid] = node
        return taskid

    def stop(self) -> None:
        """End the workers, even in the middle of a step."""
        for process in list((self.pool._processes or {}).values()):
            process.kill()
        self.pool.shutdown(cancel_futures=True)
