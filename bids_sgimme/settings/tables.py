"""Settings of plain tables."""

from dataclasses import dataclass

from bids_sgimme.settings.base import Section, option


@dataclass(frozen=True)
class Tables(Section):
    """Reading the tables."""

    pattern: str | None = option(
        None,
        "Where each person's table is, such as '{id}/timeseries.csv'. Several files for one id "
        "are runs. Default: every table in FOLDER, named by its id.",
    )
    regions_in: str = option(
        "auto",
        "Where the regions are. 'auto' takes columns, and asks if the tables look transposed.",
        choices=("auto", "columns", "rows"),
    )
    header: str = option(
        "auto", "Whether the tables name their regions.", choices=("auto", "yes", "no")
    )
    tr: str | None = option(
        None,
        "Seconds between time points, or the phenotype column that holds them. Without it, "
        "checks in seconds are not made.",
        metavar="SECONDS_OR_COLUMN",
    )
