"""``sgimme``: the analyses for plain tables, the generator, and the demo."""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from bids_sgimme import __version__
from bids_sgimme.cli import shell, slurm
from bids_sgimme.cli.options import Parser, add_options
from bids_sgimme.settings import Settings
from bids_sgimme.settings.effects import Invocation, check_effects

_PATHS = {
    "FOLDER": "A folder with one table of time series per person, or one long table.",
    "TABLE": "A table with an id column.",
    "OUT": "Where the results go.",
}

#: Takes the paths, the settings, the command as typed and the progress; returns the exit code.
Work = Callable[..., int]


# Each imports its work only when it is asked for, which keeps --help and the others quick.
def _demo() -> Work:
    from bids_sgimme.cli.commands.demo import run_demo

    return run_demo


def _fit() -> Work:
    from bids_sgimme.cli.commands.fit import run_fit

    return run_fit


def _ergodicity() -> Work:
    from bids_sgimme.cli.commands.fit import run_ergodicity

    return run_ergodicity


def _table(name: str, stem: str) -> Work:
    from bids_sgimme.cli.commands.fit import analyse_table

    return partial(analyse_table, name=name, stem=stem)


def _compile() -> Work:
    from bids_sgimme.cli.commands.compilation import run_compile

    return run_compile


def _simulate() -> Work:
    from bids_sgimme.cli.commands.simulation import run_simulation

    return run_simulation


#: By name: what provides the work, the paths that it takes, and the description.
COMMANDS: dict[str, tuple[Callable[[], Work], str, str]] = {
    "demo": (_demo, "OUT", "Simulate a small dataset and run the BIDS App on it."),
    "fit": (_fit, "FOLDER OUT", "Find each person's network, and subgroups."),
    "ergodicity": (
        _ergodicity,
        "FOLDER OUT",
        "Test whether the group's network describes its members.",
    ),
    "profiles": (
        partial(_table, "profiles", "group/desc-indicators"),
        "TABLE OUT",
        "Find latent profiles of indicators.",
    ),
    "growth": (
        partial(_table, "growth", "group/desc-visits"),
        "TABLE OUT",
        "Find classes of trajectories.",
    ),
    "simulate": (_simulate, "OUT", "Write tables with known networks and subgroups."),
    "compile": (_compile, "", "Compile every kernel now, and not on its first use."),
}


def _run(name: str, arguments: argparse.Namespace, settings: Settings, command: str) -> int:
    from bids_sgimme.core.progress import ProgressBars

    if getattr(arguments, "reports_only", False):
        from bids_sgimme.cli.commands.reports import rebuild_report

        rebuild_report(arguments.OUT, "report.html")
        return 0
    check_effects(Invocation(name, settings), flags=vars(arguments))
    if name == "demo":
        shell.start_workers(settings)
    work, names, _ = COMMANDS[name]
    paths = [getattr(arguments, path) for path in names.split()]
    with ProgressBars() as progress:
        return work()(*paths, settings, command, progress)


def build_parser() -> Parser:
    """Return the parser of all subcommands."""
    parser = Parser(
        prog="sgimme", description="S-GIMME for plain tables. For BIDS, see bids-sgimme."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name, (_, paths, text) in COMMANDS.items():
        usage = f"%(prog)s {paths} [options]"
        command = commands.add_parser(name, help=text, description=text, usage=usage)
        for path in paths.split():
            command.add_argument(path, type=Path, help=_PATHS[path])
        if len(paths.split()) > 1:
            rebuild = "Rebuild the report from the results in OUT."
            command.add_argument("--reports-only", action="store_true", help=rebuild)
        add_options(command, name)
        command.set_defaults(run=partial(_run, name))
    usage, text = "%(prog)s BIDS_DIR OUT [options]", slurm.DESCRIPTION
    slurm.add_arguments(commands.add_parser("slurm", help=text, description=text, usage=usage))
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand, and return its exit code."""
    return shell.run(build_parser(), argv)
