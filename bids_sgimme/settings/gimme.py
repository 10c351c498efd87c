"""Settings of S-GIMME and of its generator."""

from dataclasses import dataclass

from bids_sgimme.settings.base import NOT_NEGATIVE, POSITIVE, PROBABILITY, SHARE, Section, option


@dataclass(frozen=True)
class Gimme(Section):
    """S-GIMME."""

    subgroups: bool = option(True, "Look for subgroups of people.")
    stop: str = option(
        "standard",
        "When a person's search ends: at excellent fit or no significant path (standard), only "
        "at no significant path (significance), or only at excellent fit (model fit, as in R).",
        choices=("standard", "significance", "model fit"),
    )
    group_cutoff: float = option(
        0.75,
        "Share of people for whom a group path must be significant.",
        rule=SHARE,
        metavar="SHARE",
    )
    subgroup_cutoff: float = option(
        0.75, "The same within a subgroup. The paper used 0.51.", rule=SHARE, metavar="SHARE"
    )
    alpha: float = option(0.05, "Significance level, before correction.", rule=PROBABILITY)


@dataclass(frozen=True)
class Simulation(Section):
    """The design of Gates et al. (2017)."""

    n_people: int = option(50, "People.", rule=POSITIVE, metavar="N")
    n_subgroups: int = option(2, "Subgroups; 1 for none.", rule=POSITIVE, metavar="N")
    unequal: bool = option(False, "Put half of the people in the first subgroup.")
    n_regions: int = option(10, "Regions.", rule=POSITIVE, metavar="N")
    n_timepoints: int = option(200, "Time points a person.", rule=POSITIVE, metavar="N")
    group_paths: int = option(10, "Paths that everyone has.", rule=NOT_NEGATIVE, metavar="N")
    subgroup_paths: int = option(6, "Paths of each subgroup.", rule=NOT_NEGATIVE, metavar="N")
    individual_paths: int = option(4, "Paths of each person.", rule=NOT_NEGATIVE, metavar="N")
    strength: float = option(
        0.5, "Weight of contemporaneous paths; lagged ones get its negative.", rule=PROBABILITY
    )
    autoregression: float = option(0.6, "Weight of the autoregressive paths.", rule=PROBABILITY)
