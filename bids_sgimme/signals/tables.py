"""A folder of tables as a study."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.errors import DataError, MissingInputError, UsageError
from bids_sgimme.io.folder import find_tables
from bids_sgimme.io.grid import is_number
from bids_sgimme.io.phenotypes import read_phenotypes
from bids_sgimme.io.timeseries import Table, read_table
from bids_sgimme.limits import check_size
from bids_sgimme.settings import Settings
from bids_sgimme.signals.atlas import Atlas, load_atlas, select_regions
from bids_sgimme.signals.columns import column_regions
from bids_sgimme.signals.study import Exclusion, Run, Study, assemble
from bids_sgimme.workers import Progress


def _repetition_times(given: str | None, phenotypes: pd.DataFrame, ids: list[str]) -> list[float]:
    if given is None:
        return [np.nan] * len(ids)
    if is_number(given):
        times = [float(given.replace(",", "."))] * len(ids)
    elif given in phenotypes and phenotypes[given].dtype == float:
        times = phenotypes[given].tolist()
    else:
        raise UsageError(
            f"--tr {given} is neither a number nor a numeric phenotype column. The columns are: "
            f"{', '.join(phenotypes.columns) or 'none; give --participants-file'}."
        )
    for name, seconds in zip(ids, times, strict=True):
        if not 0 < seconds < np.inf:
            raise UsageError(f"--tr {given} is {seconds:g} for {name}. Give seconds above 0.")
    return times


def _refuse_transposed(tables: list[Table]) -> None:
    """Ask rather than guess where tables look as if time ran along their rows."""
    wide = [t for t in tables if t.values.shape[1] > t.values.shape[0]]
    if 2 * len(wide) > len(tables):
        rows, columns = wide[0].values.shape
        raise UsageError(
            f"{wide[0].path} has {rows} rows and {columns} columns, so it may be transposed. "
            "Say where the regions are with --regions-in rows or --regions-in columns."
        )


def _choose(table: Table, atlas: Atlas | None, wanted: tuple[str, ...], usual: int) -> pd.DataFrame:
    width = table.values.shape[1]
    if table.names is None and width != usual:
        raise DataError(
            f"{table.path} has {width} unnamed regions where most tables have {usual}, so they "
            "cannot be matched. Give everyone the same regions, or name them in a header."
        )
    columns = column_regions(table, atlas).reset_index(drop=True)
    chosen = select_regions(columns, wanted, str(table.path))
    check_size(1, len(chosen))
    return pd.DataFrame(table.values[:, chosen.index], columns=chosen["name"].tolist())


def load_folder(folder: Path, settings: Settings, progress: Progress) -> Study:
    """Read everyone's tables. One that cannot be read is recorded, and the rest go on."""
    options, named = settings.tables, settings.regions.atlas
    atlas = load_atlas(named) if named else None
    phenotype_file = settings.people.participants_file or next(
        (
            path
            for path in sorted(folder.glob("*"))
            if path.stem.lower() == "participants" and path.suffix.lower() in (".tsv", ".csv")
        ),
        None,
    )
    others = {*(atlas.files if atlas else ()), *filter(None, [phenotype_file])}
    files = find_tables(folder, options.pattern, others)
    ids = list(files)
    check_size(len(ids), 2)
    phenotypes = read_phenotypes(phenotype_file, ids) if phenotype_file else pd.DataFrame(index=ids)
    times = dict(zip(ids, _repetition_times(options.tr, phenotypes, ids), strict=True))
    record: list[Exclusion] = []

    def leave_out(name: str, path: Path, error: DataError | MissingInputError | UsageError) -> None:
        file = path.relative_to(folder).as_posix()
        reason = str(error).replace(str(path), file)
        code = DataError.exit_code if isinstance(error, UsageError) else error.exit_code
        record.append(Exclusion("run", reason, name, file, exit_code=code))

    tables: list[tuple[str, Table]] = []
    for done, (name, paths) in enumerate(files.items(), 1):
        for path in paths:
            try:
                tables.append(
                    (name, read_table(path, options.regions_in == "rows", options.header))
                )
            except (DataError, MissingInputError) as error:
                leave_out(name, path, error)
        progress("Reading tables", done, len(files))
    if options.regions_in == "auto":
        _refuse_transposed([table for _, table in tables])
    widths = Counter(table.values.shape[1] for _, table in tables)
    runs, errors = [], []
    for name, table in tables:
        try:
            series = _choose(table, atlas, settings.regions.regions, widths.most_common(1)[0][0])
            runs.append(Run(name, table.path.relative_to(folder).as_posix(), series, times[name]))
        except (DataError, UsageError) as error:
            errors.append(error)
            leave_out(name, table.path, error)
    if errors and not runs:
        raise errors[0]
    study = assemble(runs, record, settings)
    return replace(study, phenotypes=phenotypes.loc[study.sample.ids])
