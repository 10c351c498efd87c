"""What both commands do around their work: logging, thread limits, and errors as messages."""

import argparse
import atexit
import gc
import io
import logging
import os
import shlex
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.util import find_spec

from bids_sgimme.cli.options import settings_of
from bids_sgimme.core.errors import ExitCode, SgimmeError
from bids_sgimme.core.messages import Format, MessageLog
from bids_sgimme.io.locations import argument_without_folders
from bids_sgimme.settings import Settings

logger = logging.getLogger("bids_sgimme")

#: Given the arguments, the settings and the command as typed; returns the exit code.
Command = Callable[[argparse.Namespace, Settings, str], int]

THREAD_VARIABLES = (
    *(f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR")),
    "VECLIB_MAXIMUM_THREADS",
)


@contextmanager
def _bounded(settings: Settings) -> Iterator[None]:
    """Hold threads and memory to the settings, and take SIGTERM as an interruption."""
    from bids_sgimme.core.allocation import memory_bound

    # Work is spread over people, so libraries must not add threads to each, whatever the
    # environment says. They read these variables when they are first imported.
    threads = min(settings.workflow.omp_nthreads, settings.execution.nprocs or sys.maxsize)
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))
    os.environ["NIPYPE_NO_ET"] = "1"  # or it asks a server for its latest version, in workers too
    # Imports and figures make millions of objects, which the collector would keep rereading.
    gc.set_threshold(50_000, 20)
    atexit.register(gc.freeze)
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, before)
        stack.enter_context(memory_bound(settings.execution))
        from bids_sgimme.core.compiled import compilation_notice
        from bids_sgimme.core.progress import ProgressBars

        stack.enter_context(compilation_notice(stack.enter_context(ProgressBars(delay=5))))
        yield


def nipype_can_run() -> bool:
    """Say whether nipype is installed, and has the parts of Unix that it and our workers need."""
    try:
        for module in ("pwd", "fcntl"):
            import_module(module)
        import_module("multiprocessing").get_context("forkserver")
        return hasattr(os, "fork") and find_spec("nipype") is not None
    except (ImportError, ValueError):
        return False


def start_workers(settings: Settings) -> None:
    """Have the app's worker processes get ready, before this process imports what it needs."""
    from bids_sgimme.core.processes import drawing_processes, start_server

    if drawing_processes(settings.execution) > 1:
        start_server("bids_sgimme.workflows.steps.preload")


def run(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    """Parse the arguments and run the command that the parser holds as ``run``."""
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a pipe lacks Greek letters
        sys.stdout.reconfigure(errors="replace")
    arguments = parser.parse_args(argv)
    handlers = [logging.StreamHandler(), MessageLog()]
    handlers[0].setLevel(logging.INFO)
    for handler in handlers:
        handler.setFormatter(Format())
        logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    command: Command = arguments.run
    try:
        settings = settings_of(arguments)
        with _bounded(settings):
            typed = shlex.join([parser.prog, *map(argument_without_folders, argv)])
            return int(command(arguments, settings, typed))
    except SgimmeError as error:
        logger.error("%s", error, exc_info=arguments.verbose > 0)
        return int(error.exit_code)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else error
        logger.error(
            "%s. Check permissions and free space.", message, exc_info=arguments.verbose > 0
        )
        return int(ExitCode.IO_ERROR)
    except MemoryError:
        logger.error("Memory ran out. Give the job more, or analyse fewer regions or people.")
        return int(ExitCode.FAILURE)
    except KeyboardInterrupt:
        logger.error("Interrupted. Run the command again to go on.")
        return 130
    finally:
        for handler in handlers:
            logger.removeHandler(handler)
