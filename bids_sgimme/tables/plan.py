"""The studies that a folder of tables, or one long table, makes up."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from bids_sgimme.core.errors import SgimmeError
from bids_sgimme.core.workers import Progress, silent
from bids_sgimme.signals.base import DatasetJob, StudyJob
from bids_sgimme.tables.instruments import with_instruments
from bids_sgimme.tables.series import Tables, read_tables
from bids_sgimme.tables.sites import file_label, split_people

STEM_ENDING = "desc-sgimme"


def _stem(value: str) -> str:
    return f"group/set-{file_label(value)}_{STEM_ENDING}" if value else f"group/{STEM_ENDING}"


def _gather(dataset: DatasetJob, tables: Tables, value: str, people: list[str]) -> StudyJob:
    by, title = dataset.settings.tables.split_by, dataset.root.resolve().name
    try:
        study = tables.study(people, dataset.settings)
    except SgimmeError as error:
        error.args = (f"{by} {value}: {error}",) if by else error.args
        raise
    return StudyJob(
        study=study,
        settings=dataset.settings,
        out=dataset.out,
        stem=_stem(value),
        person_stems={name: f"individual/{name}" for name in study.sample.ids},
        title=f"{title}, {by} {value}" if by else title,
        command=dataset.command,
    )


def table_studies(
    dataset: DatasetJob, progress: Progress = silent
) -> dict[str, Callable[[], StudyJob]]:
    """Read the tables; return, by stem, what gathers the study of each value of ``--split-by``."""
    tables = read_tables(dataset.root, dataset.settings, progress)
    phenotypes, visits = with_instruments(dataset, (tables.phenotypes, tables.visits))
    tables = replace(tables, phenotypes=phenotypes, visits=visits)
    by = dataset.settings.tables.split_by
    sets = split_people(by, tables.phenotypes, tables.times) if by else {"": tables.ids}
    return {
        _stem(value): partial(_gather, dataset, tables, value, people)
        for value, people in sets.items()
    }
