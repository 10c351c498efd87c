"""Find each person's tables in a folder."""

import re
from pathlib import Path

from bids_sgimme.errors import NoMatchError, UsageError
from bids_sgimme.io.files import require_folder
from bids_sgimme.io.timeseries import EXTENSIONS

#: Stems of files that lie among the series and are not a person.
NOT_SERIES = ("participants", "readme", "license", "changes")


def _by_pattern(folder: Path, pattern: str) -> list[tuple[str, Path]]:
    if "{id}" not in pattern or Path(pattern).is_absolute():
        raise UsageError(
            f"--pattern {pattern} must be relative to the folder and contain {{id}}, as in "
            "'{id}/timeseries.csv'."
        )
    pattern = Path(pattern).as_posix()
    expression = re.escape(pattern).replace(r"\*", "[^/]*").replace(r"\?", "[^/]")
    expression = expression.replace(r"\{id\}", "(?P<id>[^/]+?)", 1).replace(r"\{id\}", "(?P=id)")
    wildcard = re.sub(r"\*+", "*", pattern.replace("[", "[[]").replace("{id}", "*"))
    matches = (
        (re.fullmatch(expression, path.relative_to(folder).as_posix()), path)
        for path in folder.glob(wildcard)
    )
    return [(match["id"], path) for match, path in matches if match]


def find_tables(folder: Path, pattern: str | None, skip: set[Path]) -> dict[str, list[Path]]:
    """Map each id to its files, both sorted. ``skip`` holds files that are no series."""
    require_folder(folder)
    if pattern is None:
        found = [(p.stem, p) for p in folder.iterdir() if p.suffix.lower() in EXTENSIONS]
    else:
        found = _by_pattern(folder, pattern)
    skip = {path.resolve() for path in skip}
    tables: dict[str, list[Path]] = {}
    for name, path in sorted(found):
        hidden = path.name.startswith((".", "~$")) or path.stem.lower() in NOT_SERIES
        if not (hidden or path.is_dir() or path.resolve() in skip):
            tables.setdefault(name, []).append(path)
    if not tables:
        wanted = pattern or ", ".join(f"*{extension}" for extension in EXTENSIONS)
        raise NoMatchError(
            f"No file in {folder} matches {wanted}. Give the folder that holds one table per "
            "person, or say where they are with --pattern, as in '{id}/timeseries.csv'."
        )
    for paths in tables.values() if pattern is None else ():
        if len(paths) > 1:
            raise UsageError(
                f"{paths[0]} and {paths[1].name} have the same id. Remove one, or choose with "
                f"--pattern '{{id}}{paths[0].suffix}'."
            )
    return tables
