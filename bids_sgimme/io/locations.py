"""Keep the folders of the user's machine, which may hold their name, out of what is shared."""

import os
import re
from pathlib import Path

_FOLDERS = re.compile(
    r"""(?<![^\s'"(=:,])(?<!http:)(?<!https:)(?:[A-Z]:)?[/\\](?:[^\s/\\]+[/\\])+"""
)


def without_folders(text: str) -> str:
    """Cut each absolute path in a message down to its last name."""
    for folder in (Path.cwd(), Path.home()):  # whose names may hold spaces
        if len(folder.parts) > 1:
            text = text.replace(f"{folder}{os.sep}", f"{os.sep}folder{os.sep}")
    return _FOLDERS.sub(".../", text)


def argument_without_folders(argument: str) -> str:
    """Do so for one argument of a command, which is at most one path, spaces and all."""
    flag, equals, value = argument.partition("=") if argument[:2] == "--" else ("", "", argument)
    if Path(value).is_absolute() or Path.home().name in Path(value).parts[:-1]:
        return f"{flag}{equals}.../{Path(value).name}"
    return without_folders(argument)


def link_to(source: Path, out: Path) -> str:
    """Return the way from the output to the input, or its name if that passes a home folder."""
    source, out = source.absolute(), out.absolute()
    if source.parts[:2] == out.parts[:2]:  # the same drive, and the same folder on it
        way = Path(os.path.relpath(source, out))
        if Path.home().name not in way.parts:
            return way.as_posix()
    return f"sourcedata/{source.name}"
