"""The arguments of ``sgimme slurm``."""

import argparse
import shlex
from pathlib import Path

from bids_sgimme.cli.options import add_options
from bids_sgimme.settings import Settings

DESCRIPTION = "Write a script that runs the BIDS App as a Slurm job array and a group job."


def _run(arguments: argparse.Namespace, settings: Settings, command: str) -> int:
    from bids_sgimme.cli.commands.slurm import Submission, write_script

    how = Submission(
        arguments.launcher, arguments.sbatch, arguments.resampling_jobs, arguments.dependency
    )
    write_script(arguments.bids_dir, arguments.output_dir, settings, how, flags=vars(arguments))
    return 0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's own arguments, then those of the app."""
    parser.epilog = "--nprocs and --mem are what the group job asks for: by default 4 and 8G."
    parser.add_argument("bids_dir", type=Path, metavar="BIDS_DIR", help="As for bids-sgimme.")
    parser.add_argument("output_dir", type=Path, metavar="OUT", help="Where the results go.")
    parser.add_argument(
        "--launcher",
        type=shlex.split,
        default=[],
        metavar="COMMAND",
        help="What starts the app in a job, such as 'apptainer run /images/bids-sgimme.sif'. "
        "Default: this installation.",
    )
    parser.add_argument(
        "--sbatch",
        type=shlex.split,
        action="extend",
        default=[],
        metavar="FLAGS",
        help="For every job, as in --sbatch='--account=lab --partition=short'.",
    )
    parser.add_argument(
        "--resampling-jobs",
        type=int,
        default=0,
        metavar="N",
        help="Share the resampling among this many jobs. The results are the same.",
    )
    parser.add_argument(
        "--dependency",
        choices=("afterok", "afterany"),
        default="afterok",
        help="Run the group job only if all before it succeeded (the default), or in any case.",
    )
    add_options(parser, "app")
    parser.set_defaults(run=_run)
