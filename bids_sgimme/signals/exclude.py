"""The people and runs that ``--exclude`` lists."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.io.names import SOURCE_ENTITIES, entities_of, is_within
from bids_sgimme.tables.ids import match_ids
from bids_sgimme.tables.names import name_key
from bids_sgimme.tables.sheet import Sheet, read_sheet

logger = logging.getLogger(__name__)

LISTED = Reason("listed in --exclude", "--exclude lists it.")

#: What each heading gives, by its letters in lower case. The short names are BIDS entities.
_HEADINGS = {
    **dict.fromkeys(("participantid", "participant", "subjectid", "subject", "sub", "id"), "sub"),
    **dict.fromkeys(("file", "filename", "bidsname"), "file"),
    **dict.fromkeys(("session", "sessionid", "ses"), "ses"),
    **{key: key for key in ("task", "acq", "dir", "run", "used", "include", "exclude")},
}
_ANSWERS = {
    **dict.fromkeys(("true", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "no", "n", "0"), False),
}


class RunName(NamedTuple):
    """What tells one run from the others."""

    person: str
    file: str
    session: str = ""  #: where a table gives it, and the file's name does not
    task: str = ""

    @property
    def entities(self) -> dict[str, str]:
        """The entities of its acquisition, without the person."""
        given = {"ses": self.session, "task": self.task}
        return _acquisition(self.file) | {key: value for key, value in given.items() if value}


def _acquisition(file: str) -> dict[str, str]:
    entities = entities_of(Path(file))
    return {key: entities[key] for key in SOURCE_ENTITIES[1:] if key in entities}


@dataclass(frozen=True)
class _Entry:
    """One line of the list."""

    where: str
    person: str  #: or, for a table of time series that is not named by BIDS, maybe its file
    file: str
    entities: dict[str, str]

    def fits(self, run: RunName, person: str | None) -> bool:
        """Say whether it names a run, given the id that its ``person`` was matched to."""
        spellings = (run.file, PurePosixPath(run.file).name)
        if self.file:
            whose = self.file in spellings and (not self.person or person == run.person)
        else:
            whose = person == run.person or self.person in spellings
        return whose and is_within(self.entities, run.entities)


def _entry(cells: dict[str, str], where: str) -> _Entry:
    person, file = cells.get("sub", ""), cells.get("file", "")
    entities = {k: v.removeprefix(f"{k}-") for k, v in cells.items() if k in SOURCE_ENTITIES[1:]}
    name = PurePosixPath((file or person).replace("\\", "/")).name
    # A BIDS name stands for its acquisition, so that the raw file's name will do too.
    if name.startswith("sub-") and (acquisition := _acquisition(name)):
        return _Entry(where, name.partition("_")[0], "", acquisition | entities)
    if not (person or file):
        raise DataError(f"{where} names nobody. Give a participant_id or a file.")
    return _Entry(where, person, file, entities)


def _is_excluded(cells: dict[str, str], columns: Sequence[str], where: str) -> bool:
    """Read a row's decision. Without a column for that, every row is excluded."""
    column = next((name for name in ("exclude", "used", "include") if name in columns), None)
    if column is None:
        return True
    answer = _ANSWERS.get(cells.get(column, "no" if column == "exclude" else "").lower())
    if answer is None:
        raise DataError(f"{where}: {column} must be true or false, not {cells.get(column, '')!r}.")
    return answer if column == "exclude" else not answer


def _rows(sheet: Sheet) -> list[tuple[int, list[str]]]:
    rows = [(k, [c.cell(k).strip() for c in sheet.columns]) for k in range(len(sheet.lines))]
    return [(k, cells) for k, cells in rows if any(cells) and not cells[0].startswith("#")]


def _read(path: Path) -> list[_Entry]:
    sheet = read_sheet(path, header="no", verbatim=lambda name: True)
    rows, entries = _rows(sheet), []
    columns = [_HEADINGS.get(name_key(cell), "") for cell in rows[0][1]] if rows else []
    if {"sub", "file"}.intersection(columns):
        rows = rows[1:]
    elif any(any(cells[1:]) for _, cells in rows):
        raise DataError(
            f"{path} has several columns, and none is headed participant_id or file. Add that "
            "heading, or list one person or run on each line."
        )
    else:
        columns = ["sub"]
    for row, values in rows:
        pairs = zip(columns, values, strict=False)
        cells = {name: cell for name, cell in pairs if name and cell not in ("", "n/a")}
        if _is_excluded(cells, columns, sheet.where(row)):
            entries.append(_entry(cells, sheet.where(row)))
    return entries


def _matches(path: Path, runs: Sequence[RunName]) -> dict[str, list[RunName]]:
    """Return the runs that each line of the list names, by the line's place."""
    entries = _read(path)
    people = match_ids([entry.person for entry in entries], [run.person for run in runs])
    return {
        entry.where: [run for run in runs if entry.fits(run, people.get(entry.person))]
        for entry in entries
    }


def listed_runs(path: Path | None, runs: Sequence[RunName]) -> set[RunName]:
    """Return those of these runs that the file lists, if there is one."""
    return set().union(*_matches(path, runs).values()) if path else set()


def warn_of_unmatched(path: Path | None, runs: Sequence[RunName]) -> None:
    """Name the lines that fit none of a call's runs, such as those of people not selected."""
    if path and (lines := [where for where, found in _matches(path, runs).items() if not found]):
        names = {entry.where: entry.file or entry.person for entry in _read(path)}
        shown = "; ".join(f"{names[where]} ({where})" for where in lines[:5])
        more = f", and {len(lines) - 5} more lines" if len(lines) > 5 else ""
        logger.warning("--exclude lists what is not among the selected runs: %s%s.", shown, more)
