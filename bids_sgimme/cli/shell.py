"""What both commands do around their work: logging, thread limits, and errors as messages."""

import argparse
import logging
import os
import shlex
import sys
from collections.abc import Callable, Sequence

from bids_sgimme.cli.options import settings_of
from bids_sgimme.errors import ExitCode, SgimmeError
from bids_sgimme.settings import Settings

logger = logging.getLogger("bids_sgimme")

#: Given the arguments, the settings and the command as typed; returns the exit code.
Command = Callable[[argparse.Namespace, Settings, str], int]


class _Format(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.capitalize()}: " if record.levelno > logging.INFO else ""
        return prefix + record.message


def run(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    """Parse the arguments and run the command that the parser holds as ``run``."""
    argv = sys.argv[1:] if argv is None else argv
    arguments = parser.parse_args(argv)
    # Work is spread over people; libraries must not add threads of their own to each.
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    handler = logging.StreamHandler()
    handler.setFormatter(_Format())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    command: Command = arguments.run
    try:
        return int(command(arguments, settings_of(arguments), shlex.join([parser.prog, *argv])))
    except SgimmeError as error:
        logger.error("%s", error, exc_info=arguments.verbose > 0)
        return int(error.exit_code)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else error
        logger.error(
            "%s. Check permissions and free space.", message, exc_info=arguments.verbose > 0
        )
        return int(ExitCode.IO_ERROR)
    except KeyboardInterrupt:
        logger.error("Interrupted. Run the command again to go on.")
        return 130
    finally:
        logger.removeHandler(handler)
