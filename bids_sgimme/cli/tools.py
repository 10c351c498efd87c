"""``sgimme``: the analyses for plain tables, the generator, and the demo."""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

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

#: By name: the function in ``cli.commands``, the paths that it takes, and the description. It is
#: also given the settings, the command as typed and the progress, and returns the exit code.
COMMANDS = {
    "demo": ("demo:run_demo", "OUT", "Simulate a small dataset and analyse it."),
    "fit": ("fit:run_fit", "FOLDER OUT", "Find each person's network, and subgroups."),
    "ergodicity": (
        "fit:run_ergodicity",
        "FOLDER OUT",
        "Test whether the group's network describes its members.",
    ),
    "profiles": ("fit:run_profiles", "TABLE OUT", "Find latent profiles of indicators."),
    "growth": ("fit:run_growth", "TABLE OUT", "Find classes of trajectories."),
    "plan": (
        "plan:run_plan",
        "OUT",
        "Plan the next study's size, with the run in OUT as the pilot.",
    ),
    "simulate": ("demo:run_simulation", "OUT", "Write tables with known networks and subgroups."),
    "compile": ("compilation:run_compile", "", "Compile every kernel now, not on its first use."),
}


def _run(name: str, arguments: argparse.Namespace, settings: Settings, command: str) -> int:
    from bids_sgimme.core.progress import ProgressBars

    if getattr(arguments, "reports_only", False):
        from bids_sgimme.cli.commands.reports import rebuild_report

        with ProgressBars() as progress:
            rebuild_report(arguments.OUT, "report.html", progress)
        return 0
    check_effects(Invocation(name, settings), flags=vars(arguments))
    if name == "demo" and shell.nipype_can_run():
        shell.start_workers(settings)
    function, names, _ = COMMANDS[name]
    work = resolve_name(f"bids_sgimme.cli.commands.{function}")  # only now, to keep --help quick
    paths = [getattr(arguments, path) for path in names.split()]
    with ProgressBars() as progress:
        return work(*paths, settings, command, progress)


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
