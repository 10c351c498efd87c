"""Find each person's tables in a folder."""

import re
from pathlib import Path

from bids_sgimme.errors import NoMatchError, UsageError
from bids_sgimme.io.files import require_folder
from bids_sgimme.io.tables.timeseries import EXTENSIONS

#: Stems of files that lie among the series and are not a person.
NOT_SERIES = ("participants", "readme", "license", "changes")
FIELDS = ("id", "run", "part")

#: One run's files, by the part of the regions that each holds.
Parts = dict[str, Path]


def _by_pattern(folder: Path, pattern: str) -> list[tuple[Path, dict[str, str]]]:
    unknown = set(re.findall(r"\{(.*?)\}", pattern)) - set(FIELDS)
    if "{id}" not in pattern or unknown or Path(pattern).is_absolute():
        raise UsageError(
            f"--pattern {pattern} must be relative to the folder and contain {{id}}, as in "
            "'{id}/timeseries.csv'. It may also contain {run}, {part}, * and ?."
        )
    pattern = Path(pattern).as_posix()
    expression = re.escape(pattern).replace(r"\*\*/", "(?:[^/]+/)*")
    expression = expression.replace(r"\*", "[^/]*").replace(r"\?", "[^/]")
    for name in FIELDS:
        field = rf"\{{{name}\}}"
        expression = expression.replace(field, f"(?P<{name}>[^/]+?)", 1)
        expression = expression.replace(field, f"(?P={name})")
    wildcard = "/".join(
        level if level == "**" else re.sub(r"(\*|\{\w+\})+", "*", level.replace("[", "[[]"))
        for level in pattern.split("/")
    )
    matches = (
        (path, re.fullmatch(expression, path.relative_to(folder).as_posix()))
        for path in folder.glob(wildcard)
    )
    return [(path, match.groupdict()) for path, match in matches if match]


def _run_of(path: Path, folder: Path, fields: dict[str, str]) -> tuple[str, ...]:
    """Tell runs apart by ``{run}``, and by names that plainly number them."""
    name = path.relative_to(folder).as_posix().lower()
    return fields.get("run", ""), *re.findall(r"(?<![a-z])(?:run|scan)[-_ ]?\d+", name)


def _ambiguous(first: Path, second: Path, pattern: str | None) -> UsageError:
    if pattern is None:
        return UsageError(
            f"{first} and {second.name} have the same id. Remove one, or choose with "
            f"--pattern '{{id}}{first.suffix}'."
        )
    return UsageError(
        f"--pattern {pattern} gives one person both {first} and {second}. Where their names "
        "differ, write {run} if they are runs, or {part} if they hold different regions; or "
        "narrow the pattern to one of them."
    )


def find_tables(folder: Path, pattern: str | None, skip: set[Path]) -> dict[str, list[Parts]]:
    """Map each id to its runs, both sorted. ``skip`` holds files that are no series."""
    require_folder(folder)
    if pattern is None:
        found = [(p, {"id": p.stem}) for p in folder.iterdir() if p.suffix.lower() in EXTENSIONS]
    else:
        found = _by_pattern(folder, pattern)
    skip = {path.resolve() for path in skip}
    people: dict[str, dict[tuple[str, ...], Parts]] = {}
    for path, fields in sorted(found, key=lambda match: (match[1]["id"], match[0])):
        hidden = path.name.startswith((".", "~$")) or path.stem.lower() in NOT_SERIES
        if hidden or path.is_dir() or path.resolve() in skip:
            continue
        parts = people.setdefault(fields["id"], {}).setdefault(_run_of(path, folder, fields), {})
        if (other := parts.setdefault(fields.get("part", ""), path)) != path:
            raise _ambiguous(other, path, pattern)
    if not people:
        wanted = pattern or ", ".join(f"*{extension}" for extension in EXTENSIONS)
        raise NoMatchError(
            f"No file in {folder} matches {wanted}. Give the folder that holds one table per "
            "person, or say where they are with --pattern, as in '{id}/timeseries.csv'."
        )
    if pattern is None:
        _refuse_runs_as_people(list(people))
    return {name: list(runs.values()) for name, runs in people.items()}


def _refuse_runs_as_people(stems: list[str]) -> None:
    """Counting a person's runs as people would inflate the sample."""
    seen: dict[str, str] = {}
    for stem in stems:
        match = re.fullmatch(r"(.+?)([-_. ]run[-_]?)\d+(.*)", stem, re.IGNORECASE)
        if match and (other := seen.setdefault(match[1], stem)) != stem:
            raise UsageError(
                f"{other} and {stem} look like runs of one person. Pool them with --pattern "
                f"'{{id}}{match[2]}{{run}}{match[3]}.*', or keep them apart with --pattern "
                "'{id}.<extension>'."
            )
