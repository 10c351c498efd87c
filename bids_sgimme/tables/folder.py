"""Decide what each file in a folder is: whose it is and which run, or why it is passed over."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from bids_sgimme.core.errors import NoMatchError, UsageError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.io.files import require_folder
from bids_sgimme.tables.ids import check_ids
from bids_sgimme.tables.reading import Entry
from bids_sgimme.tables.timeseries import EXTENSIONS

#: Stems of files that lie among the series and are not a person.
NOT_SERIES = re.compile(r"participants|readme|license|changes|(.*_)?(events|sessions|scans)", re.I)
FIELDS = ("id", "ses", "task", "run", "part")

_CONN = re.compile(r"ROI_(?P<id>Subject\d+)_Condition(?P<condition>\d+)")
_DPABI = re.compile(r"ROISignals_(?P<id>.+)")
_BIDS = re.compile(r"(?P<id>sub-[A-Za-z0-9+]+)(_[a-z]+-[A-Za-z0-9+]+)*(_[a-z]+)?")
_COPY = re.compile(r"(.+?)(?:[- _]+(?:copy|kopie|copie|copia)(?: ?\(?\d+\)?)?| ?\(\d+\))", re.I)
#: Parts of a name that number one person's runs or sessions, by their field in a pattern.
_REPEATS = {
    "run": r"(.+?)([-_. ](?:run|scan|day)[-_ ]?)\d+(.*)",
    "ses": r"(.+?)([-_. ](?:ses|session|visit|wave|t|tp|time)[-_ ]?(?=\d)|[-_. ](?=pre|post))"
    r"(?:\d+|pre|post)\b(.*)",
}

#: What a file's name says of it, by the fields of a pattern.
Fields = dict[str, str]


@dataclass(frozen=True)
class Source:
    """One run's files, by the part of the regions that each holds."""

    participant_id: str
    session: str
    task: str
    parts: dict[str, Path] = field(default_factory=dict)


def stem_of(name: str) -> str:
    """Return a file's name without a table's extension, such as .csv or .csv.gz."""
    ends = [end for end in EXTENSIONS if name.lower().endswith(end)]
    return name[: -len(ends[0])] if ends else name


def id_of(name: str) -> str:
    """Return the id that a file of this name stands for."""
    stem = stem_of(name)
    named = (layout.fullmatch(stem) for layout in (_CONN, _DPABI, _BIDS))
    return next((match["id"] for match in named if match), stem)


def _by_pattern(folder: Path, pattern: str) -> dict[Path, Fields]:
    pattern = pattern.replace("{session}", "{ses}")
    unknown = set(re.findall(r"\{(.*?)\}", pattern)) - set(FIELDS)
    if "{id}" not in pattern or unknown or Path(pattern).is_absolute():
        raise UsageError(
            f"--pattern {pattern} must be relative to the folder and contain {{id}}, as in "
            "'{id}/timeseries.csv'. It may also contain {ses}, {task}, {run}, {part}, * and ?."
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
    return {path: match.groupdict() for path, match in matches if match}


def _by_name(paths: list[Path]) -> tuple[dict[Path, Fields], dict[Path, Reason]]:
    """Read the names that CONN, DPABI and BIDS give; any other stem is an id."""
    stems = {path: stem_of(path.name) for path in paths if stem_of(path.name) != path.name}
    conn = {path: match for path, stem in stems.items() if (match := _CONN.fullmatch(stem))}
    dpabi = {path for path, stem in stems.items() if _DPABI.fullmatch(stem)}
    conditions = sorted({match["condition"] for match in conn.values()})
    if len(conditions) > 1 and int(conditions[0]):
        raise UsageError(
            f"{paths[0].parent} holds CONN's conditions {', '.join(conditions)}. Choose one, as "
            f"with --pattern 'ROI_{{id}}_Condition{conditions[0]}.mat'."
        )
    found, passed, known = {}, {}, set(stems.values())
    for path, stem in stems.items():
        if conn and (path not in conn or conn[path]["condition"] != conditions[0]):
            passed[path] = Reason("not CONN's series of condition {k:03}", k=int(conditions[0]))
        elif dpabi and path not in dpabi:
            passed[path] = Reason("not DPABI's ROISignals")
        elif dpabi and path.suffix != ".mat" and path.with_suffix(".mat") in dpabi:
            passed[path] = Reason("the same series as the .mat file")
        elif (copy := _COPY.fullmatch(stem)) and copy[1] in known:
            passed[path] = Reason("named as a copy of another file")
        else:
            entities = re.findall(r"_(ses|task|run|acq|dir)-([^_]+)", stem)
            found[path] = dict(entities if _BIDS.fullmatch(stem) else ()) | {"id": id_of(path.name)}
    return found, passed


def _refuse_runs_as_people(ids: Iterable[str]) -> None:
    """Counting a person's runs or sessions as people would inflate the sample."""
    for name, expression in _REPEATS.items():
        seen: dict[str, str] = {}
        matches = [re.fullmatch(expression, stem, re.IGNORECASE) for stem in ids]
        for match in filter(None, matches):
            if (other := seen.setdefault(match[1], match[0])) != match[0]:
                kind = "runs" if name == "run" else "sessions"
                raise UsageError(
                    f"{other} and {match[0]} look like {kind} of one person. Read them so with "
                    f"--pattern '{{id}}{match[2]}{{{name}}}{match[3]}.*', or as two people with "
                    "--pattern '{id}.<extension>'."
                )


def _ambiguous(first: Path, second: Path, pattern: str | None) -> UsageError:
    if pattern is None:
        own = first.name.replace(id_of(first.name), "{id}", 1)
        return UsageError(
            f"{first} and {second.name} have the same id. Remove one, or choose with "
            f"--pattern {own!r}."
        )
    return UsageError(
        f"--pattern {pattern} gives one person both {first} and {second}. Where their names "
        "differ, write {run} if they are runs, {ses} if they are sessions, or {part} if they hold "
        "different regions; or narrow the pattern to one of them."
    )


def _sources(found: dict[Path, Fields], folder: Path, pattern: str | None) -> list[Source]:
    """Gather each run's parts. Names that plainly number runs or sessions tell them apart."""
    runs: dict[tuple[str, ...], Source] = {}
    for path, fields in sorted(found.items(), key=lambda match: (match[1]["id"], match[0])):
        name = path.relative_to(folder).as_posix()
        entity = re.search(r"(?<![a-z])ses-([A-Za-z0-9]+)", name)
        session = fields.get("ses", entity[1] if entity and entity[0] not in fields["id"] else "")
        numbered = re.findall(r"(?<![a-z])(?:run|scan)[-_ ]?\d+", name.lower())
        key = (*(value for key, value in fields.items() if key != "part"), session, *numbered)
        source = Source(fields["id"], session.removeprefix("ses-"), fields.get("task", ""))
        parts = runs.setdefault(key, source).parts
        if (other := parts.setdefault(fields.get("part", ""), path)) != path:
            raise _ambiguous(other, path, pattern)
    return list(runs.values())


def _is_our_dataset(folder: Path) -> bool:
    try:
        about = json.loads((folder / "dataset_description.json").read_bytes())
        return about["GeneratedBy"][0]["Name"] == "bids-sgimme"
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _unseen(folder: Path, skip: set[Path]) -> Callable[[Path], bool]:
    """Return the test for what is not even listed: hidden files, our results, and ``skip``."""
    resolved, ours = {path.resolve() for path in skip}, cache(_is_our_dataset)

    def unseen(path: Path) -> bool:
        parts = path.relative_to(folder).parts
        levels = [folder.joinpath(*parts[:k]) for k in range(1, len(parts) + path.is_dir())]
        written = (
            ours(folder)
            and not parts[0].startswith("sub-")
            and (
                parts[0] in ("group", "individual", "logs", "figures", "dataset_description.json")
                or path.suffix == ".html"
            )
        )
        hidden = any(part.startswith((".", "~$")) for part in parts)
        return hidden or written or any(map(ours, levels)) or path.resolve() in resolved

    return unseen


def find_tables(
    folder: Path, pattern: str | None, skip: set[Path]
) -> tuple[list[Source], list[Entry]]:
    """Return everyone's runs, sorted, and the files and folders that are passed over.

    ``skip`` holds files that are read for another purpose.
    """
    unseen = _unseen(require_folder(folder), skip)
    if pattern is None:
        files = [path for path in sorted(folder.iterdir()) if not (path.is_dir() or unseen(path))]
        found, passed = _by_name(files)
    else:
        matches = _by_pattern(folder, pattern).items()
        found, passed = {p: own for p, own in matches if not (p.is_dir() or unseen(p))}, {}
    for path in [path for path in found if NOT_SERIES.fullmatch(stem_of(path.name))]:
        passed[path] = Reason("not a person's series")
        del found[path]
    if not found:
        wanted = pattern or ", ".join(f"*{extension}" for extension in EXTENSIONS)
        raise NoMatchError(
            f"No file in {folder} matches {wanted}. Give the folder that holds one table per "
            "person, or say where they are with --pattern, as in '{id}/timeseries.csv'."
        )
    ids = sorted({fields["id"] for fields in found.values()})
    check_ids(ids, folder)
    if pattern is None:
        _refuse_runs_as_people(ids)
    entered = {parent for path in found for parent in path.parents if parent.is_relative_to(folder)}
    for path in (path for parent in entered for path in parent.iterdir()):
        if path not in found and path not in entered and not unseen(path):
            kind = (
                Reason("a folder, which --pattern can reach")
                if path.is_dir()
                else Reason("not a table")
            )
            passed.setdefault(path, Reason("no match for --pattern") if pattern else kind)
    entries = [
        Entry("file", path.relative_to(folder).as_posix(), "ignored", passed[path])
        for path in sorted(passed)
    ]
    return _sources(found, folder, pattern), entries
