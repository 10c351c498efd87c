"""``sgimme``: the analyses for plain tables, the generator, and the demo."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from bids_sgimme import __version__
from bids_sgimme.cli import shell
from bids_sgimme.cli.options import Parser, add_options
from bids_sgimme.settings import Settings


def _fit(arguments: argparse.Namespace, settings: Settings, command: str) -> int:
    from bids_sgimme.pipeline.fit import fit_folder
    from bids_sgimme.progress import ProgressBars

    with ProgressBars() as progress:
        return fit_folder(arguments.folder, arguments.out, settings, command, progress)


def _simulate(arguments: argparse.Namespace, settings: Settings, command: str) -> int:
    from bids_sgimme.simulate.folder import write_simulation

    write_simulation(arguments.out, settings.simulation, settings.execution.random_seed)
    return 0


def _demo(arguments: argparse.Namespace, settings: Settings, command: str) -> int:
    from bids_sgimme.pipeline.demo import run_demo
    from bids_sgimme.progress import ProgressBars

    with ProgressBars() as progress:
        return run_demo(arguments.out, settings, command, progress)


#: Name, function, whether it reads a folder of tables, and description.
COMMANDS = (
    ("demo", _demo, False, "Simulate a small fMRIPrep dataset and run the BIDS App on it."),
    ("fit", _fit, True, "Find networks and subgroups in a folder with one table per person."),
    ("simulate", _simulate, False, "Write a folder of tables with known networks and subgroups."),
)


def build_parser() -> Parser:
    """Return the parser of all subcommands."""
    parser = Parser(
        prog="sgimme", description="S-GIMME for plain tables. For BIDS, see bids-sgimme."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name, function, reads_folder, text in COMMANDS:
        usage = f"%(prog)s {'FOLDER ' * reads_folder}OUT [options]"
        command = commands.add_parser(name, help=text, description=text, usage=usage)
        if reads_folder:
            command.add_argument("folder", type=Path, metavar="FOLDER", help="The tables.")
        command.add_argument("out", type=Path, metavar="OUT", help="Where the results go.")
        add_options(command, name)
        command.set_defaults(run=function)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand, and return its exit code."""
    return shell.run(build_parser(), argv)
