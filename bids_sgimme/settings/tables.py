"""Settings of plain tables."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bids_sgimme.settings.base import Section, option


def missing_values_option() -> Any:
    """Declare the setting that every command with tables has."""
    return option(
        (),
        "Codes for a missing value in tables, such as 9999 or -999. An undeclared one that lies "
        "far from all other values is refused; 'none' among the codes accepts it as measured.",
        metavar="CODE",
    )


@dataclass(frozen=True)
class Tables(Section):
    """Reading the tables."""

    pattern: str | None = option(
        None,
        "Where each person's table is, such as '{id}/timeseries.csv'. Files that differ in {run}, "
        "{ses} or {task} are one person's runs; files that differ in {part} hold more regions. "
        "Default: every table in FOLDER, named by its id or as BIDS, CONN or DPABI name them.",
    )
    regions_in: str = option(
        "auto",
        "Where the regions are. 'auto' takes columns, and asks if the tables look transposed.",
        choices=("auto", "columns", "rows"),
    )
    header: str = option(
        "auto", "Whether the tables name their regions.", choices=("auto", "yes", "no")
    )
    mat_variable: str | None = option(
        None, "The variable to read from .mat files. Default: the only matrix.", metavar="NAME"
    )
    id_column: str | None = option(
        None,
        "The column of ids in one long table, or in the phenotypes. Default: participant_id, "
        "subject, id or the like.",
        metavar="COLUMN",
    )
    time_column: str | None = option(
        None,
        "The numbers, dates or timestamps that order the rows and show the gaps; 'none' takes the "
        "rows as they are. Default: time, volume, date, scheduled or the like.",
        metavar="COLUMN",
    )
    day_column: str | None = option(
        None,
        "A diary's day, as a number or a date. No lag crosses a night. Default: day, dayno, date "
        "or the like; 'none' for no such column.",
        metavar="COLUMN",
    )
    prompt_column: str | None = option(
        None,
        "The number of a diary's prompt. No lag crosses a missed one. Default: beep, prompt or "
        "the like; 'none' for no such column.",
        aliases=("--beep-column",),
        metavar="COLUMN",
    )
    session_column: str | None = option(
        None,
        "The column that cuts a person's rows into sessions. Default: session, visit, wave, "
        "phase or the like; 'none' for no such column.",
        metavar="COLUMN",
    )
    run_column: str | None = option(
        None,
        "The column that cuts a session's rows into runs. Default: run, scan or block; 'none' for "
        "no such column.",
        metavar="COLUMN",
    )
    ignore_columns: tuple[str, ...] = option(
        (), "Columns to pass over, whatever they hold or are called.", metavar="COLUMN"
    )
    missing_values: tuple[str, ...] = missing_values_option()
    events: Path | None = option(
        None,
        "One BIDS events table for every run. Default: a run's own *_events.tsv, or else the "
        "folder's task-*_events.tsv or events.tsv.",
        metavar="FILE",
    )
    tr: str | None = option(
        None,
        "Seconds between time points: a number, the phenotype column that holds them, or one "
        "number per value of a column, as in 'site:A=2,B=1.5'. Without it, checks in seconds "
        "are not made.",
        metavar="SECONDS_OR_COLUMN",
    )
    split_by: str | None = option(
        None,
        "Run a separate analysis for each value of this phenotype column, or of 'tr'.",
        metavar="COLUMN",
    )
