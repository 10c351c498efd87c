"""Add the columns of ``sessions.tsv`` and ``phenotype/`` that options name to the phenotypes."""

import re
from dataclasses import fields

import pandas as pd

from bids_sgimme.core.confounds import confound_of, find_confound
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.privacy import without_labels
from bids_sgimme.core.series import session_key
from bids_sgimme.settings import Settings
from bids_sgimme.signals.base import DatasetJob
from bids_sgimme.tables.ids import match_ids
from bids_sgimme.tables.measures import Catalogue, Measure, instrument_catalogue
from bids_sgimme.tables.names import find_column
from bids_sgimme.tables.phenotypes import read_visits, split_visits
from bids_sgimme.tables.roles import named_phenotypes

#: A row for each person, and a row for each of their sessions with the columns that change.
Phenotypes = tuple[pd.DataFrame, pd.DataFrame]
#: What an option may name that no table holds, since the run itself measures it.
MEASURED = re.compile(r"mean_fd( \(phenotype\))?|usable_length|eeg_.+", re.IGNORECASE)
_KEYWORDS = ("auto", "none", "session", "task")


def named_columns(settings: Settings) -> dict[str, str]:
    """Return the phenotypes that the analyses' options name, each with its flag."""
    names = {}
    for section in (settings.comparison, settings.ergodicity, settings.gimme):
        for setting in fields(section):
            if setting.metadata["metavar"] == "COLUMN" and (own := getattr(section, setting.name)):
                flag = setting.name.replace("_", "-")
                names |= dict.fromkeys([own] if isinstance(own, str) else own, flag)
    return {name: flag for name, flag in names.items() if name not in _KEYWORDS}


def _table_options(settings: Settings) -> tuple[str | None, tuple[str, ...]]:
    """Return the id column and the missing values, which the app has in another section."""
    tables, app = settings.tables, settings.profiles
    return tables.id_column or app.id_column, tables.missing_values or app.missing_values


def _add(phenotypes: Phenotypes, name: str, column: "pd.Series") -> Phenotypes:
    people, visits = phenotypes
    matched = match_ids(list(people.index), list(column.index.unique(0)))
    if not (ours := {theirs: own for own, theirs in matched.items()}):
        raise DataError(
            f"The table with {name} lists none of the people analysed, such as {people.index[0]}. "
            "Make its ids match."
        )
    column = column[column.index.isin(list(ours), level=0)].rename(index=ours, level=0)
    constant, changing = split_visits(column.to_frame(name))
    if not (changing.empty or visits.empty):
        changing = visits.rename(index=session_key, level=1).join(changing, how="outer")
    return people.join(constant), visits if changing.empty else changing


def _scanners(catalogue: Catalogue) -> list[Measure]:
    visits = (measure for measure in catalogue.measures if measure.kind == "sessions")
    return [measure for measure in visits if confound_of(measure.name) == "site"]


def with_instruments(dataset: DatasetJob, phenotypes: Phenotypes) -> Phenotypes:
    """Add what the options name and the phenotypes lack, and for a test each visit's scanner."""
    settings, known = dataset.settings, [name for table in phenotypes for name in table.columns]
    wanted = {
        name: flag
        for name, flag in named_columns(settings).items()
        if find_column(known, (name,)) is None and not MEASURED.fullmatch(name)
    }
    if not (wanted or settings.comparison.test):
        return phenotypes
    catalogue = instrument_catalogue(dataset.folders(), *_table_options(settings), bool(wanted))
    has_site = any(find_confound(table, "site") for table in phenotypes)
    if settings.comparison.site_column == "auto" and not has_site:
        for scanner in (own for own in _scanners(catalogue) if own.name not in (*known, *wanted)):
            phenotypes = _add(phenotypes, scanner.name, without_labels(scanner.checked(), ()))
    for name, flag in wanted.items():
        if (column := catalogue.by_visit(name, flag)) is not None:
            phenotypes = _add(phenotypes, name, column)
        elif catalogue.measures:
            columns = ", ".join(
                [*dict.fromkeys(known), *map(catalogue.label, catalogue.measures)][:60]
            )
            raise UsageError(
                f"--{flag}: there is no phenotype column {name}. The columns are: {columns}."
            )
    return phenotypes


def phenotypes_of(dataset: DatasetJob, ids: list[str]) -> Phenotypes:
    """Return what a BIDS dataset knows of these people, and of their visits."""
    path, phenotypes = dataset.phenotype_file(), (pd.DataFrame(index=ids), pd.DataFrame())
    if path is not None:
        named = named_phenotypes(dataset.settings)
        phenotypes = read_visits(path, ids, *_table_options(dataset.settings), named)
    return with_instruments(dataset, phenotypes)
