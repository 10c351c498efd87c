"""Add the columns of ``sessions.tsv`` and ``phenotype/`` that options name to the phenotypes."""

import re

import pandas as pd

from bids_sgimme.core.confounds import confound_of, find_confound
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.privacy import without_labels
from bids_sgimme.core.series import session_key
from bids_sgimme.settings import Settings
from bids_sgimme.signals.base import DatasetJob
from bids_sgimme.tables.ids import with_our_ids
from bids_sgimme.tables.measures import Catalogue, Measure, instrument_catalogue
from bids_sgimme.tables.names import find_column
from bids_sgimme.tables.phenotypes import Phenotypes, merged, read_phenotypes, split_visits
from bids_sgimme.tables.roles import discovery_columns, named_phenotypes
from bids_sgimme.tables.roles import named_columns as named_columns

#: What an option may name that no table holds, since the run itself measures it.
MEASURED = re.compile(r"mean_fd( \(phenotype\))?|usable_length|eeg_.+", re.IGNORECASE)
_DISCOVERY = "apply-from"


def _table_options(settings: Settings) -> tuple[str | None, tuple[str, ...]]:
    """Return the id column and the missing values, which the app has in another section."""
    tables, app = settings.tables, settings.profiles
    return tables.id_column or app.id_column, tables.missing_values or app.missing_values


def _add(phenotypes: Phenotypes, name: str, column: "pd.Series") -> Phenotypes:
    table = with_our_ids(column.to_frame(name), list(phenotypes[0].index), f"The table with {name}")
    return merged(phenotypes, split_visits(table))


def _at_one_visit(visits: pd.DataFrame, name: str) -> "pd.Series | None":
    """Return ``hamd@baseline``, if the visits have that, as a column of no session."""
    plain, _, session = name.partition("@")
    if not session or (at := find_column(list(visits.columns), (plain,))) is None:
        return None
    column = visits.iloc[:, at].rename(index=session_key, level=1)
    if session_key(session) not in column.index.unique(1):
        raise UsageError(f"{name}: {plain} has no values at a session {session}.")
    return pd.concat({"": column.xs(session_key(session), level=1)}).swaplevel()


def _scanners(catalogue: Catalogue) -> list[Measure]:
    visits = (measure for measure in catalogue.measures if measure.kind == "sessions")
    return [measure for measure in visits if confound_of(measure.name) == "site"]


def with_instruments(dataset: DatasetJob, phenotypes: Phenotypes) -> Phenotypes:
    """Add what the options name and the phenotypes lack, and for a test each visit's scanner."""
    settings, known = dataset.settings, [name for table in phenotypes for name in table.columns]
    named = dict.fromkeys(discovery_columns(settings), _DISCOVERY) | named_columns(settings)
    wanted = {
        name: flag
        for name, flag in named.items()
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
        column = _at_one_visit(phenotypes[1], name)
        if (column := catalogue.by_visit(name, flag) if column is None else column) is not None:
            phenotypes = _add(phenotypes, name, column)
        elif catalogue.measures and flag != _DISCOVERY:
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
        phenotypes = read_phenotypes(path, ids, *_table_options(dataset.settings), named)
    return with_instruments(dataset, phenotypes)
