"""Settings of plain tables."""

from dataclasses import dataclass

from bids_sgimme.settings.base import Section, option


@dataclass(frozen=True)
class Tables(Section):
    """Reading the tables."""

    pattern: str | None = option(
        None,
        "Where each person's table is, such as '{id}/timeseries.csv'. Files that differ in {run} "
        "are runs; files that differ in {part} hold more regions. Default: every table in "
        "FOLDER, named by its id.",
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
        "The column of ids, where FOLDER is one long table. Default: participant_id, subject, id "
        "or the like.",
        metavar="COLUMN",
    )
    time_column: str | None = option(
        None,
        "The column that orders the rows. Default: time, volume or the like, if there is one.",
        metavar="COLUMN",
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
        "Analyse people apart by this phenotype column or by 'tr'.",
        metavar="COLUMN",
    )
