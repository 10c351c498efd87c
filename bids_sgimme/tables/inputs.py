"""Read a folder of tables, or one long table, and the phenotypes beside it."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.core.errors import DataError, MissingInputError, SgimmeError, UsageError
from bids_sgimme.core.limits import MAX_REGIONS, check_people, check_size
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.workers import Progress
from bids_sgimme.io.files import require_file
from bids_sgimme.settings import Settings
from bids_sgimme.signals.columns import column_regions
from bids_sgimme.tables.events import events_beside
from bids_sgimme.tables.folder import Source, find_tables, stem_of
from bids_sgimme.tables.long import IN_MEMORY, read_long_table
from bids_sgimme.tables.phenotypes import (
    describe_phenotypes,
    merged,
    read_phenotypes,
    split_visits,
    usable_phenotypes,
)
from bids_sgimme.tables.reading import Entry
from bids_sgimme.tables.roles import NotSeriesError, ReadOptions, named_phenotypes
from bids_sgimme.tables.timeseries import EXTENSIONS, Table, TransposedError, read_runs
from bids_sgimme.tables.workbook import UnreadableError


@dataclass
class InputTables:
    """Everything that was read, with all its variables."""

    runs: list[Table] = field(default_factory=list)
    errors: dict[tuple[str, str], SgimmeError] = field(default_factory=dict)  #: by id and file
    phenotypes: pd.DataFrame = field(default_factory=pd.DataFrame)  #: of everyone with a table
    visits: pd.DataFrame = field(default_factory=pd.DataFrame)  #: indexed by id and session
    session_column: str = ""
    reading: list[Entry] = field(default_factory=list)


def _side_by_side(tables: dict[str, Table]) -> Table:
    """Join one run's parts. Where names repeat, each gets its part as a suffix."""
    if len({len(table.values) for table in tables.values()}) > 1:
        lengths = ", ".join(f"{len(t.values)} in {t.path}" for t in tables.values())
        raise DataError(
            f"The parts differ in their time points: {lengths}. If they are runs, write {{run}} "
            "in --pattern; if their regions are in rows, add --regions-in rows.",
            Reason("parts of unequal length"),
        )
    own = {part: column_regions(table, None)["name"].tolist() for part, table in tables.items()}
    names = [name for part in own for name in own[part]]
    if len(set(names)) < len(names):
        names = [f"{name}_{part}" for part in own for name in own[part]]
    faults, start = dict[int, DataError](), 0
    for table in tables.values():
        faults |= {start + k: fault for k, fault in table.faults.items()}
        start += table.values.shape[1]
    values = np.hstack([table.values for table in tables.values()])
    return replace(next(iter(tables.values())), values=values, names=names, faults=faults)


def _read_source(source: Source, expected: set[str], options: ReadOptions) -> list[Table]:
    first = next(iter(source.parts.values()))
    if absent := sorted(expected - set(source.parts)):
        raise MissingInputError(f"{first} has no part {', '.join(absent)} beside it. Add it.")
    parts = {part: read_runs(source.parts[part], options) for part in sorted(source.parts)}
    tables = next(iter(parts.values()))
    if any(len(own) != len(tables) for own in parts.values()):
        raise DataError(f"{first} and its other parts differ in their runs. Give all the same.")
    if len(parts) > 1:
        tables = [_side_by_side({p: parts[p][k] for p in parts}) for k in range(len(tables))]
    return [replace(table, session=source.session or table.session) for table in tables]


def _refuse_pooled_tasks(sources: list[Source], settings: Settings) -> None:
    tasks = sorted({source.task for source in sources} - {""})
    if len(tasks) > 1 and not settings.tables.pattern and "task" not in settings.comparison.test:
        raise UsageError(
            f"The files are of several tasks: {', '.join(tasks)}. Choose one with --pattern "
            f"'{{id}}_*task-{tasks[0]}*', or take all with --pattern '{{id}}_*task-{{task}}*'."
        )


def _check_width(table: Table, n_people: int, options: ReadOptions) -> None:
    """Refuse at the first file what would be refused after the last."""
    length, width = table.values.shape
    upright = length >= width or options.tables.regions_in != "auto" or length > MAX_REGIONS
    if not options.chooses and upright and width > 1:
        check_size(n_people, width)


def _take_phenotypes(inputs: InputTables, options: ReadOptions) -> pd.DataFrame:
    """A column that is constant in each file, and not zero in all, describes people or visits."""
    constant = {name for name in inputs.runs[0].names or () if not options.is_modelled(name)}
    records = []
    for run in inputs.runs:
        low, high = (f.reduce(run.values, initial=np.nan) for f in (np.fmin, np.fmax))
        same = {name: a for name, a, b in zip(run.names or (), low, high, strict=False) if a == b}
        constant &= same.keys()
        records.append(run.about | same)
    found = sorted(name for name in constant if any(own[name] for own in records))
    inputs.runs = [run.without(found) for run in inputs.runs] if found else inputs.runs
    inputs.reading += [Entry("column", name, "phenotype") for name in found]
    index = pd.MultiIndex.from_tuples([(run.participant_id, run.session) for run in inputs.runs])
    columns = sorted({*found, *(name for run in inputs.runs for name in run.about)})
    return pd.DataFrame(records, index, columns, float)[~index.duplicated()]


def _read_folder(
    folder: Path, settings: Settings, skip: set[Path], progress: Progress
) -> InputTables:
    options = ReadOptions.of(settings)
    sources, passed = find_tables(folder, settings.tables.pattern, skip)
    _refuse_pooled_tasks(sources, settings)
    check_people(n_people := len({source.participant_id for source in sources}))
    inputs, expected = InputTables(reading=passed), {p for source in sources for p in source.parts}
    for done, source in enumerate(sources, 1):
        name = source.participant_id
        file = ", ".join(path.relative_to(folder).as_posix() for path in source.parts.values())
        try:
            tables = _read_source(source, expected, options)
        except NotSeriesError as error:
            inputs.reading.append(Entry("file", file, "ignored", error.reason))
        except (DataError, MissingInputError, TransposedError) as error:
            inputs.errors[name, file] = error
        else:
            if not inputs.runs:
                _check_width(tables[0], n_people, options)
            events = events_beside(tables[0].path, folder)
            inputs.runs += [
                replace(t, participant_id=name, file=file + t.file, task=source.task, events=events)
                for t in tables
            ]
        progress("Reading tables", done, len(sources))
    if not inputs.runs and not inputs.errors:
        raise DataError(
            f"{folder} holds no time series: {inputs.reading[-1].name} is "
            f"{inputs.reading[-1].reason}. Give tables with a row per time point."
        )
    ids = {run.participant_id for run in inputs.runs} | {name for name, _ in inputs.errors}
    if inputs.runs:
        inputs.phenotypes, inputs.visits = split_visits(_take_phenotypes(inputs, options))
    inputs.phenotypes = inputs.phenotypes.reindex(sorted(ids))
    return inputs


def _phenotype_files(source: Path, given: Path | None) -> list[Path]:
    """Return the file that the user names, or those beside the series, the likeliest first."""
    if given:
        return [given]
    if source is IN_MEMORY:
        return []
    beside = sorted((source.parent if source.is_file() else source).glob("[Pp]articipants.*"))
    beside = [p for p in beside if stem_of(p.name).lower() == "participants" and p != source]
    return sorted(beside, key=lambda p: EXTENSIONS.index(p.name[len("participants") :].lower()))


def _add_phenotypes(
    inputs: InputTables, path: Path, settings: Settings, named: frozenset[str] | None
) -> None:
    own, ids = settings.tables, inputs.phenotypes.index.tolist()
    try:
        found = read_phenotypes(path, ids, own.id_column, own.missing_values, named)
    except UnreadableError:
        if settings.people.participants_file:
            raise
        inputs.reading.append(Entry("file", path.name, "ignored", Reason("it cannot be read")))
        return
    inputs.reading += describe_phenotypes(path, found[0])
    inputs.phenotypes, inputs.visits = merged(found, (inputs.phenotypes, inputs.visits))


def read_inputs(
    source: Path | pd.DataFrame,
    settings: Settings,
    skip: set[Path],
    progress: Progress,
    as_written: bool,
) -> InputTables:
    """Read everyone's tables and phenotypes. ``skip`` holds files that serve another purpose."""
    named = None if as_written else named_phenotypes(settings)
    path = source if isinstance(source, Path) else IN_MEMORY
    files = _phenotype_files(path, settings.people.participants_file)[:1]
    if path is IN_MEMORY or path.is_file() or (path.is_symlink() and not path.exists()):
        runs, records, sessions = read_long_table(source, ReadOptions.of(settings))
        inputs = InputTables(runs, {}, *split_visits(usable_phenotypes(records, named)), sessions)
    else:
        others = filter(None, [*skip, *files, settings.gimme.subgroup_file, settings.tables.events])
        inputs = _read_folder(path, settings, set(others), progress)
    if events := settings.tables.events:
        inputs.runs = [replace(run, events=require_file(events)) for run in inputs.runs]
    used = sorted({run.events.name for run in inputs.runs if run.events})
    inputs.reading = [
        e for e in inputs.reading if e.item != "file" or Path(e.name).name not in used
    ]
    inputs.reading += [Entry("file", name, "events") for name in used]
    for file in files:
        _add_phenotypes(inputs, file, settings, named)
    return inputs
