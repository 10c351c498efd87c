"""Settings of the comparison of groups, scores and conditions."""

from dataclasses import dataclass
from pathlib import Path

from bids_sgimme.settings.base import Section, option, whole

#: Values of ``test`` that name conditions, which are compared within people.
CONDITIONS = ("session", "task")
SITE_HELP = (
    "The phenotype column that holds the site. Comparisons are adjusted for it, and the "
    "split-half test compares people within sites. 'auto' takes a column named like site or "
    "scanner, and 'none' ignores sites."
)


@dataclass(frozen=True)
class Comparison(Section):
    """Comparing groups, scores and conditions."""

    test: tuple[str, ...] = option(
        (),
        "Phenotype columns to test against the networks: groups or scores. 'session' and 'task' "
        "compare each person with themselves; add a column to test whether groups change "
        "differently. Default: an exploratory screen of all phenotypes.",
        metavar="COLUMN",
    )
    adjust: tuple[str, ...] = option(
        (),
        "Phenotype columns to adjust for, besides site, motion and usable length.",
        metavar="COLUMN",
    )
    categorical: tuple[str, ...] = option(
        (),
        "Columns of --test or --adjust whose numbers are the codes of groups, such as 1, 2 and 3.",
        metavar="COLUMN",
    )
    continuous: tuple[str, ...] = option(
        (),
        "Columns of --test or --adjust whose few whole numbers are scores, to be fitted by a "
        "slope.",
        metavar="COLUMN",
    )
    visit_order: tuple[str, ...] = option(
        (),
        "The sessions in order of time, if their names do not show it as baseline and month6 do. "
        "Three or more ordered sessions are tested for a trend, and not in pairs.",
        metavar="LABEL",
    )
    site_column: str = option(
        "auto",
        SITE_HELP,
        metavar="COLUMN",
    )
    motion_column: str = option(
        "auto",
        "The phenotype column that holds head motion. 'auto' takes the measured mean framewise "
        "displacement, or else a column named like mean_fd; 'none' does not adjust for motion.",
        metavar="COLUMN",
    )
    length_column: str = option(
        "auto",
        "The phenotype column that holds each person's usable length. 'auto' counts the time "
        "points that are not censored; 'none' does not adjust for length.",
        metavar="COLUMN",
    )
    family_column: str = option(
        "auto",
        "The phenotype column that says who is related to whom. Tests and resampling keep "
        "relatives together. 'auto' takes a column named like family_id, and 'none' takes "
        "everybody as unrelated.",
        metavar="COLUMN",
    )
    permutations: int = option(
        5000, "Number of permutations in each test.", rule=whole(19, 1_000_000), metavar="N"
    )
    apply_from: Path | None = option(
        None,
        "The output folder of a finished run. Its model is used on these people, with no new "
        "search, and its connections and effects are tested for replication.",
        metavar="OUT",
    )
