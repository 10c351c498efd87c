"""nipype's execution plugins: the user's choice, and our pool of local processes."""

import logging
import traceback
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from nipype import Node
from nipype.pipeline.plugins.base import PluginBase
from nipype.pipeline.plugins.tools import report_crash
from nipype.utils.misc import str2bool

from bids_sgimme.core.errors import UsageError
from bids_sgimme.io.files import read_text
from bids_sgimme.pipeline.engine.processes import processes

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


def _run_node(node: Node) -> list[str] | None:
    """Run a node; return its traceback if it crashes."""
    try:
        with quiet_nipype():
            node.run()
    except Exception as error:
        return traceback.format_exception(error)
    return None


class LocalPlugin(PluginBase):
    """Runs nodes that do not depend on each other in ``n_procs`` processes.

    A worker that dies is a crash here. nipype's MultiProc would wait for it for ever.
    """

    def run(self, graph: Any, config: dict[str, Any], updatehash: bool = False) -> None:
        """Run every node of a graph that has no edges."""
        waiting = deque(graph.nodes)
        stop = str2bool(config["execution"]["stop_on_first_crash"])
        while waiting:
            # One worker's death ends all that are running, so each gets another try, alone.
            for node in self._run_until_a_death(waiting, self.plugin_args["n_procs"], stop):
                if self._run_until_a_death(deque([node]), 1, stop):
                    self._report(node, ["The worker process died."], stop)

    def _run_until_a_death(self, waiting: deque[Node], count: int, stop: bool) -> list[Node]:
        """Take nodes from ``waiting``; return those that were running when a worker died."""
        running: dict[Future[list[str] | None], Node] = {}
        with processes(count) as pool, suppress(BrokenExecutor):
            while waiting or running:
                while waiting and len(running) < count:
                    future = pool.submit(_run_node, waiting[0])
                    running[future] = waiting.popleft()
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    self._report(running[future], future.result(), stop)
                    del running[future]
        return list(running.values())

    def _report(self, node: Node, crash: list[str] | None, stop: bool) -> None:
        if crash:
            report_crash(node, traceback=crash)
        self.plugin_args["status_callback"](node, "exception" if crash else "end")
        if crash and stop:
            raise RuntimeError(f"{node.fullname} crashed.")
