"""Read a folder of tables, or one long table, and the phenotypes beside it."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.core.errors import DataError, MissingInputError, SgimmeError, UsageError
from bids_sgimme.core.limits import MAX_REGIONS, check_people, check_size
from bids_sgimme.core.privacy import identifying_columns
from bids_sgimme.core.workers import Progress
from bids_sgimme.settings import Settings
from bids_sgimme.signals.columns import column_regions
from bids_sgimme.tables.folder import Source, find_tables, stem_of
from bids_sgimme.tables.long import read_long_table
from bids_sgimme.tables.phenotypes import describe_phenotypes, read_phenotypes, refuse_codes
from bids_sgimme.tables.reading import Entry
from bids_sgimme.tables.roles import NotSeriesError, ReadOptions
from bids_sgimme.tables.timeseries import EXTENSIONS, Table, TransposedError, read_runs
from bids_sgimme.tables.workbook import UnreadableError


@dataclass(frozen=True)
class LabelledTable:
    """A run's table, and whose it is."""

    participant_id: str
    file: str  #: relative to the input folder, with what tells the run from others in the file
    table: Table
    task: str = ""


@dataclass
class InputTables:
    """Everything that was read, with all its variables."""

    runs: list[LabelledTable] = field(default_factory=list)
    errors: dict[tuple[str, str], SgimmeError] = field(default_factory=dict)  #: by id and file
    phenotypes: pd.DataFrame = field(default_factory=pd.DataFrame)  #: of everyone with a table
    reading: list[Entry] = field(default_factory=list)


def read_options(settings: Settings) -> ReadOptions:
    """Gather what the settings say of the columns."""
    model = settings.gimme
    named = (*settings.regions.regions, *model.inputs, *model.outcome)
    return ReadOptions(
        tables=settings.tables,
        modelled=frozenset(name.casefold() for name in named if not name.isdecimal()),
        chooses=bool(settings.regions.regions or settings.regions.average_networks),
        lags=model.lags,
    )


def _side_by_side(tables: dict[str, Table]) -> Table:
    """Join one run's parts. Where names repeat, each gets its part as a suffix."""
    if len({len(table.values) for table in tables.values()}) > 1:
        lengths = ", ".join(f"{len(t.values)} in {t.path}" for t in tables.values())
        raise DataError(
            f"The parts differ in their time points: {lengths}. If they are runs, write {{run}} "
            "in --pattern; if their regions are in rows, add --regions-in rows."
        )
    own = {part: column_regions(table, None)["name"].tolist() for part, table in tables.items()}
    names = [name for part in own for name in own[part]]
    if len(set(names)) < len(names):
        names = [f"{name}_{part}" for part in own for name in own[part]]
    faults, start = dict[int, str](), 0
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


def _take_phenotypes(inputs: InputTables, options: ReadOptions) -> None:
    """A column that is constant in everyone's files, and not zero, describes the person."""
    found: dict[str, dict[str, float]] = {}
    for k, run in enumerate(inputs.runs):
        names, values = run.table.names or [], run.table.values
        for name in list(found) if k else set(names):
            own = values[:, names.index(name)] if name in names else np.empty(0)
            own = own[~np.isnan(own)]
            if len(own) < 2 or (own != own[0]).any() or name.casefold() in options.modelled:
                found.pop(name, None)
            else:
                found.setdefault(name, {}).setdefault(run.participant_id, own[0])
    found = {name: own for name, own in sorted(found.items()) if any(own.values())}
    for k, run in enumerate(inputs.runs if found else ()):
        inputs.runs[k] = replace(run, table=run.table.without(found))
    for name, by_person in found.items():
        inputs.phenotypes[name] = pd.Series(by_person)
        inputs.reading.append(Entry("column", name, "phenotype"))


def _read_folder(
    folder: Path, settings: Settings, skip: set[Path], progress: Progress
) -> InputTables:
    options = read_options(settings)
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
            inputs.reading.append(Entry("file", file, "ignored", str(error)))
        except (DataError, MissingInputError, TransposedError) as error:
            inputs.errors[name, file] = error
        else:
            if not inputs.runs:
                _check_width(tables[0], n_people, options)
            inputs.runs += [LabelledTable(name, file + t.label, t, source.task) for t in tables]
        progress("Reading tables", done, len(sources))
    if not inputs.runs and not inputs.errors:
        raise DataError(
            f"{folder} holds no time series: {inputs.reading[-1].name} is "
            f"{inputs.reading[-1].reason}. Give tables with a row per time point."
        )
    ids = {run.participant_id for run in inputs.runs} | {name for name, _ in inputs.errors}
    inputs.phenotypes = pd.DataFrame(index=sorted(ids))
    _take_phenotypes(inputs, options)
    return inputs


def _read_long(path: Path, settings: Settings) -> InputTables:
    long = read_long_table(path, read_options(settings))
    runs = [
        LabelledTable(name, path.name + t.label, t) for name, own in long.runs.items() for t in own
    ]
    refuse_codes(long.phenotypes.drop(columns=list(identifying_columns(long.phenotypes))))
    long.phenotypes.attrs = {}
    return InputTables(runs, phenotypes=long.phenotypes)


def _phenotype_files(source: Path, given: Path | None) -> list[Path]:
    """Return the file that the user names, or those beside the series, the likeliest first."""
    if given:
        return [given]
    beside = sorted((source.parent if source.is_file() else source).glob("[Pp]articipants.*"))
    beside = [p for p in beside if stem_of(p.name).lower() == "participants" and p != source]
    return sorted(beside, key=lambda p: EXTENSIONS.index(p.name[len("participants") :].lower()))


def _add_phenotypes(inputs: InputTables, path: Path, settings: Settings) -> None:
    options, own = settings.tables, inputs.phenotypes
    try:
        table = read_phenotypes(path, own.index.tolist(), options.id_column, options.missing_values)
    except UnreadableError:
        if settings.people.participants_file:
            raise
        inputs.reading.append(Entry("file", path.name, "ignored", "it cannot be read"))
        return
    inputs.reading += describe_phenotypes(path, table)
    inputs.phenotypes = table.join(own.drop(columns=table.columns, errors="ignore"))


def read_inputs(
    source: Path, settings: Settings, skip: set[Path], progress: Progress
) -> InputTables:
    """Read everyone's tables and phenotypes. ``skip`` holds files that serve another purpose."""
    files = _phenotype_files(source, settings.people.participants_file)[:1]
    if source.is_file():
        inputs = _read_long(source, settings)
    else:
        others = {*skip, *files, *filter(None, [settings.gimme.subgroup_file])}
        inputs = _read_folder(source, settings, others, progress)
    for path in files:
        _add_phenotypes(inputs, path, settings)
    return inputs
