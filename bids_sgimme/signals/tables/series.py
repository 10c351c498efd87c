"""A folder of tables, or one long table, as a study."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.errors import DataError, MissingInputError, SgimmeError, UsageError
from bids_sgimme.io.tables.folder import Parts, find_tables
from bids_sgimme.io.tables.long import read_long_table
from bids_sgimme.io.tables.phenotypes import read_phenotypes
from bids_sgimme.io.tables.timeseries import (
    EXTENSIONS,
    Table,
    TransposedError,
    read_table,
    table_of,
)
from bids_sgimme.limits import check_size
from bids_sgimme.settings import Settings
from bids_sgimme.settings.signals import Regions
from bids_sgimme.signals.atlas import (
    Atlas,
    average_networks,
    load_atlas,
    networks_of,
    select_regions,
)
from bids_sgimme.signals.columns import column_regions
from bids_sgimme.signals.sites import repetition_times
from bids_sgimme.signals.study import SAME_TR, Exclusion, Run, Study, assemble
from bids_sgimme.signals.tables.orientation import refuse_transposed
from bids_sgimme.workers import Progress, silent

#: By id, then by the name of a run's files: what reads that run.
Readers = dict[str, dict[str, Callable[[], Table]]]


@dataclass(frozen=True)
class Tables:
    """What was read, before anyone is chosen."""

    runs: list[Run]
    unread: list[Exclusion]
    phenotypes: pd.DataFrame  #: a row for everyone who has a table
    times: "pd.Series"  #: repetition times, indexed alike
    regions: pd.DataFrame  #: what is known of the columns of ``runs``

    @property
    def ids(self) -> list[str]:
        """Everyone who has a table."""
        return self.phenotypes.index.tolist()

    def study(self, people: list[str], settings: Settings) -> Study:
        """Apply the rules of inclusion to these people."""
        chosen = set(people)
        runs = [run for run in self.runs if run.participant_id in chosen]
        unread = [problem for problem in self.unread if problem.participant_id in chosen]
        times = self.times[people]
        if times.max() > SAME_TR * times.min() and not settings.people.pool_trs:
            raise UsageError(
                f"Repetition times differ: {times.min():g} s for {times.idxmin()} and "
                f"{times.max():g} s for {times.idxmax()}, so a lag would not mean the same for "
                "everyone. Analyse them apart with --split-by tr, or together with --pool-trs."
            )
        study = assemble(runs, unread, settings, self.regions)
        return replace(study, phenotypes=self.phenotypes.loc[study.sample.ids])


def _joined(parts: Parts, expected: set[str], read: Callable[[Path], Table]) -> Table:
    """Put one run's files side by side. Where names repeat, each gets its part as a suffix."""
    first = next(iter(parts.values()))
    if absent := sorted(expected - set(parts)):
        raise MissingInputError(f"{first} has no part {', '.join(absent)} beside it. Add it.")
    tables = {part: read(parts[part]) for part in sorted(parts)}
    if len(tables) == 1:
        return next(iter(tables.values()))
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
    return Table(first, np.hstack([table.values for table in tables.values()]), names)


def _folder_readers(folder: Path, settings: Settings, skip: set[Path]) -> Readers:
    options = settings.tables
    files = find_tables(folder, options.pattern, skip)
    expected = {part for runs in files.values() for parts in runs for part in parts}
    read = partial(
        read_table,
        regions_in_rows=options.regions_in == "rows",
        header=options.header,
        time_column=options.time_column,
        mat_variable=options.mat_variable,
    )

    def name_of(parts: Parts) -> str:
        return ", ".join(path.relative_to(folder).as_posix() for path in parts.values())

    return {
        name: {name_of(parts): partial(_joined, parts, expected, read) for parts in runs}
        for name, runs in files.items()
    }


def _find(source: Path, settings: Settings, atlas: Atlas | None) -> tuple[Readers, pd.DataFrame]:
    """Return what reads each run, and everyone's phenotypes."""
    options, long = settings.tables, source.is_file()
    beside = sorted((source.parent if long else source).glob("[Pp]articipants.*"))
    beside = [path for path in beside if path.suffix.lower() in EXTENSIONS and path != source]
    beside.sort(key=lambda path: EXTENSIONS.index(path.suffix.lower()))
    path = settings.people.participants_file or next(iter(beside), None)
    if long:
        table = read_long_table(source, options.id_column, options.time_column)
        read = partial(table_of, regions_in_rows=False, header="yes")
        readers: Readers = {
            name: {
                run: partial(read, grid, time_column=options.time_column)
                for run, grid in own.items()
            }
            for name, own in table.runs.items()
        }
        phenotypes = table.phenotypes
    else:
        others = {*(atlas.files if atlas else ()), *filter(None, [path])}
        readers = _folder_readers(source, settings, others)
        phenotypes = pd.DataFrame(index=list(readers))
    check_size(len(readers), 2)
    if path:
        listed = read_phenotypes(path, list(readers))
        phenotypes = listed.join(phenotypes.drop(columns=listed.columns, errors="ignore"))
    return readers, phenotypes


def _choose(
    table: Table, atlas: Atlas | None, wanted: Regions, usual: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the chosen regions' series, and their rows of the atlas."""
    width = table.values.shape[1]
    if table.names is None and width != usual:
        raise DataError(
            f"{table.path} has {width} unnamed regions where most tables have {usual}, so they "
            "cannot be matched. Give everyone the same regions, or name them in a header."
        )
    columns = column_regions(table, atlas).reset_index(drop=True)
    chosen = select_regions(columns, wanted.regions, str(table.path))
    values = table.values[:, chosen.index]
    if wanted.average_networks:
        values, chosen = average_networks(values, chosen), networks_of(chosen)
    check_size(1, len(chosen))
    return pd.DataFrame(values, columns=chosen["name"].tolist()), chosen


def _exclusion(name: str, file: str, error: SgimmeError, source: Path) -> Exclusion:
    folder = source.parent if source.is_file() else source
    reason = str(error).replace(f"{folder}/", "") if folder != Path() else str(error)
    code = DataError.exit_code if isinstance(error, UsageError) else error.exit_code
    return Exclusion("run", reason, name, file, exit_code=code)


def read_tables(source: Path, settings: Settings, progress: Progress = silent) -> Tables:
    """Read everyone's tables. One that cannot be read is recorded, and the rest go on."""
    wanted = settings.regions
    atlas = load_atlas(wanted.atlas, wanted.atlas_labels) if wanted.atlas else None
    readers, phenotypes = _find(source, settings, atlas)
    times = repetition_times(settings.tables.tr, phenotypes)
    tables: dict[tuple[str, str], Table] = {}
    errors: dict[tuple[str, str], SgimmeError] = {}
    for done, (name, own) in enumerate(readers.items(), 1):
        for file, read in own.items():
            try:
                tables[name, file] = read()
            except (DataError, MissingInputError, TransposedError) as error:
                errors[name, file] = error
        progress("Reading tables", done, len(readers))
    if settings.tables.regions_in == "auto" and source.is_dir():
        refuse_transposed(list(tables.values()))
    widths = Counter(table.values.shape[1] for table in tables.values()).most_common(1)
    runs, described = [], []
    for (name, file), table in tables.items():
        try:
            series, regions = _choose(table, atlas, wanted, widths[0][0])
            described.append(regions)
            runs.append(Run(name, file, series, float(times[name])))
        except (DataError, UsageError) as error:
            errors[name, file] = error
    if not runs:  # The cause is then most likely one for all, so it is told once.
        raise errors[next(iter(tables or errors))]
    unread = [_exclusion(*key, error, source) for key, error in errors.items()]
    return Tables(runs, unread, phenotypes, times, pd.concat(described).drop_duplicates("name"))
