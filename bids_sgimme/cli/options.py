"""Flags from the settings, and settings from the flags."""

import argparse
import sys
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, NoReturn

from bids_sgimme.core.errors import ExitCode
from bids_sgimme.io.config import SECTIONS, build_settings, kind_of, read_config
from bids_sgimme.settings import COMMAND_SECTIONS, Settings

#: The settings and flags that most people need. ``--help`` shows these, and ``--help-all`` all.
COMMON = {
    "help",
    "participant_label",
    "task_id",
    "atlas",
    "regions",
    "pattern",
    "tr",
    "signal",
    "participants_file",
    "test",
    "adjust",
    "indicators",
    "follow",
    "as_published",
    "nprocs",
    "config_file",
    "sbatch",
    "launcher",
}
#: A command with no more flags than this shows them all.
FEW_FLAGS = 20


class _Help(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, namespace: Any, values: Any, flag: str | None = None
    ) -> None:
        flags = [action for action in parser._actions if action.option_strings]
        if flag != "--help-all" and len(flags) > FEW_FLAGS:
            rare = [action for action in flags if action.dest not in COMMON]
            for action in rare:
                action.help = argparse.SUPPRESS
            parser.epilog = f"{parser.epilog or ''} --help-all shows {len(rare)} more options."
        parser.print_help()
        parser.exit()


class Parser(argparse.ArgumentParser):
    """Fails with one line and the conventional code. Flags are not abbreviated."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(allow_abbrev=False, add_help=False, **arguments)
        how: dict[str, Any] = {"action": _Help, "nargs": 0, "default": argparse.SUPPRESS}
        self.add_argument("-h", "--help", help="Show the options that most people need.", **how)
        self.add_argument("--help-all", dest="help", help="Show every option.", **how)

    def error(self, message: str) -> NoReturn:
        """Report a mistake in the arguments."""
        print(f"{self.prog}: {message}\nSee '{self.prog} --help'.", file=sys.stderr)
        wrong_level = message.startswith("argument analysis_level")
        sys.exit(ExitCode.UNKNOWN_LEVEL if wrong_level else ExitCode.USAGE)


def flags_of(setting: "Field[Any]") -> list[str]:
    """Return a setting's flag and its aliases."""
    return ["--" + setting.name.replace("_", "-"), *setting.metadata["aliases"]]


def help_of(setting: "Field[Any]") -> str:
    """Return a setting's help, with its default."""
    default = setting.default
    if default in (None, ()) or default is False:
        return setting.metadata["help"]
    if isinstance(default, tuple):
        default = " ".join(default)
    shown = "on" if default is True else f"{default:g}" if isinstance(default, float) else default
    return f"{setting.metadata['help']} Default: {shown}."


def add_options(parser: argparse.ArgumentParser, command: str) -> None:
    """Add the flags of a command's settings."""
    added: dict[str, argparse.Action] = {}
    for title in COMMAND_SECTIONS[command]:
        group = parser.add_argument_group(SECTIONS[title].__doc__.rstrip("."))
        for setting in fields(SECTIONS[title]):
            text = help_of(setting).replace("%", "%%")
            if shared := added.get(setting.name):
                if text not in str(shared.help):
                    shared.help = f"{shared.help} Under {group.title!r}: {text}"
                continue
            kind, about = kind_of(setting), setting.metadata
            how: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
            if kind is tuple:
                how = {"nargs": "+", "action": "extend", "metavar": about["metavar"]}
            elif kind is not bool:
                how = {"type": kind, "choices": about["choices"], "metavar": about["metavar"]}
            added[setting.name] = group.add_argument(
                *flags_of(setting), default=argparse.SUPPRESS, help=text, **how
            )
    parser.add_argument(
        "--config-file",
        type=Path,
        metavar="FILE",
        help="Settings as TOML, such as those that an earlier run saved. Flags win.",
    )
    parser.add_argument(
        "-v", "--verbose", action="count", default=0, help="Show where an error came from."
    )


def settings_of(arguments: argparse.Namespace) -> Settings:
    """Combine defaults, the configuration file and the flags."""
    saved = read_config(arguments.config_file) if arguments.config_file else {}
    given = {k: tuple(v) if isinstance(v, list) else v for k, v in vars(arguments).items()}
    return build_settings(given, saved)
