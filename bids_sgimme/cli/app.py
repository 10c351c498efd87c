"""``bids-sgimme``, the BIDS App."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from bids_sgimme import __version__
from bids_sgimme.cli import shell
from bids_sgimme.cli.options import Parser, add_options
from bids_sgimme.core.errors import UsageError
from bids_sgimme.settings import Settings


def _run(arguments: argparse.Namespace, settings: Settings, command: str) -> int:
    from bids_sgimme.core.progress import ProgressBars

    out, level = arguments.output_dir, arguments.analysis_level
    with ProgressBars() as progress:
        if arguments.boilerplate_only:
            from bids_sgimme.cli.commands.reports import rebuild_report

            rebuild_report(out, "group.html", progress)
            print((out / "logs" / "CITATION.md").read_text(encoding="utf-8"))
        elif arguments.reports_only:
            from bids_sgimme.cli.commands.reports import rebuild_pages

            rebuild_pages(out, level, settings.selection.participants, progress)
        else:
            if not shell.nipype_can_run():
                raise UsageError(
                    "The BIDS App runs on nipype, which needs Linux or macOS. On Windows, use the "
                    "container or the Windows Subsystem for Linux (WSL). 'sgimme fit' analyses "
                    "tables of time series on any system."
                )
            if len(settings.selection.participant_label) != 1:
                shell.start_workers(settings)
            from bids_sgimme.cli.commands.app import run_app

            root, flags = arguments.bids_dir, vars(arguments)
            return run_app(root, out, level, settings, command, flags=flags)
    return 0


def build_parser() -> Parser:
    """Return the app's parser."""
    parser = Parser(
        prog="bids-sgimme",
        usage="%(prog)s BIDS_DIR OUT {participant,group} [options]",
        description="Directed networks and subgroups (S-GIMME) from preprocessed fMRI and EEG.",
    )
    parser.add_argument(
        "bids_dir",
        type=Path,
        metavar="BIDS_DIR",
        help="The output of fMRIPrep, derivatives that hold time series, or EEG in BIDS.",
    )
    parser.add_argument("output_dir", type=Path, metavar="OUT", help="Where the results go.")
    parser.add_argument(
        "analysis_level",
        choices=("participant", "group"),
        help="'participant' extracts time series. 'group' extracts what is missing, then "
        "analyses everyone.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    parser.add_argument(
        "--reports-only", action="store_true", help="Rebuild the pages from the results in OUT."
    )
    parser.add_argument(
        "--boilerplate-only",
        "--boilerplate",
        action="store_true",
        help="Rebuild and print the methods text of the results in OUT. Nothing is analysed.",
    )
    parser.add_argument(
        "--bids-database-dir",
        type=Path,
        metavar="DIR",
        help="Accepted, and not used: each job indexes its own people afresh.",
    )
    parser.add_argument(
        "--notrack",
        "--skip-bids-validation",
        "--skip_bids_validation",
        action="store_true",
        help="Accepted, as by other BIDS Apps. Nothing is tracked, and no validator is run.",
    )
    add_options(parser, "app")
    parser.set_defaults(run=_run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the app, and return its exit code."""
    return shell.run(build_parser(), argv)


if __name__ == "__main__":
    raise SystemExit(main())
