"""Write the pages of options, outputs and Python names:  python -m docs.generate."""

import argparse
import re
from pathlib import Path

from bids_sgimme.cli import app, tools
from bids_sgimme.io.glossary import COLUMNS, Glossary
from bids_sgimme.signals.registry import SIGNALS
from bids_sgimme.workflows.steps.registry import reporters_of
from docs.reference import reference

DOCS = Path(__file__).parent
#: Pages are written by hand down to this line.
MARK = "<!-- The rest is written by docs/generate.py. -->\n"
#: Columns that two analyses share are listed once if there are this many.
MANY_COLUMNS = 15


def _table(*rows: tuple[str, ...]) -> str:
    lines = [
        " | ".join(cell.replace("|", "\\|").replace("<", "&lt;") for cell in row) for row in rows
    ]
    lines.insert(1, " | ".join(["---"] * len(rows[0])))
    return "".join(f"| {line} |\n" for line in lines)


def _usage(action: argparse.Action) -> str:
    flags = ", ".join(f"`{flag}`" for flag in action.option_strings)
    if action.choices:
        return f"{flags}: {', '.join(action.choices)}"
    return f"{flags} {action.metavar}".replace("*", "\\*") if action.metavar else flags


def options() -> str:
    """List every flag once, under its heading, with the commands that take it."""
    (subcommands,) = tools.build_parser()._subparsers._group_actions
    parsers = {"app": app.build_parser(), **subcommands.choices}
    found: dict[str, tuple[str, str, list[str]]] = {}
    for command, parser in parsers.items():
        for group in parser._action_groups:
            for action in group._group_actions:
                if action.option_strings and action.dest != "help":
                    title = group.title.replace("options", "General")
                    text = action.help.replace("%%", "%").replace("*", "\\*")
                    found.setdefault(_usage(action), (title, text, []))[2].append(command)
    parts = []
    for title in dict.fromkeys(title for title, _, _ in found.values()):
        rows = [
            (flags, text, "all" if len(commands) == len(parsers) else ", ".join(commands))
            for flags, (heading, text, commands) in found.items()
            if heading == title
        ]
        parts.append(f"\n## {title}\n\n" + _table(("Flag", "Meaning", "Commands"), *rows))
    return "".join(parts)


def _columns(columns: dict[str, str]) -> str:
    return _table(("Column", "Meaning"), *((f"`{name}`", text) for name, text in columns.items()))


def _files(glossary: Glossary) -> str:
    """List an analysis's files. The matrices of all lags share a row."""
    files = {glossary.ending(name): text for name, text in glossary.tables.items()}
    for name, ending in glossary.endings.items():
        if text := glossary.matrices.get(name.rstrip("0123456789")):
            files[re.sub(r"lag\d+", "lagK", ending)] = text
    return _table(("File", "Content"), *((f"`*_{name}`", text) for name, text in files.items()))


def _own_columns(columns: dict[str, str], earlier: dict[str, Glossary]) -> str:
    """List columns, but refer to an earlier analysis if it has many of them."""
    for title, other in earlier.items():
        own = {name: text for name, text in columns.items() if other.columns.get(name) != text}
        if len(columns) - len(own) >= MANY_COLUMNS:
            anchor = re.sub(r"[^\w-]", "", title.lower().replace(" ", "-"))
            rest = f"For more columns, see [{title}](#{anchor}).\n"
            return f"{_columns(own)}\n{rest}" if own else rest
    return _columns(columns)


def outputs() -> str:
    """List each analysis's files and columns."""
    glossaries = {title: own for signal in SIGNALS for title, own in signal.glossaries.items()}
    glossaries |= {reporter.title: reporter.glossary for reporter in reporters_of()}
    parts, earlier = [f"\n## Columns of several tables\n\n{_columns(COLUMNS)}"], {}
    for title, glossary in glossaries.items():
        columns = _own_columns(glossary.columns, earlier)
        parts.append(f"\n## {title}\n\n{_files(glossary)}\n{columns}")
        earlier[title] = glossary
    return "".join(parts)


def pages() -> dict[Path, str]:
    """Return what each generated page should hold."""
    tails = {
        DOCS / "options.md": options(),
        DOCS / "outputs.md": outputs(),
        DOCS / "reference.md": reference(),
    }
    return {
        path: path.read_text(encoding="utf-8").partition(MARK)[0] + MARK + tail
        for path, tail in tails.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
