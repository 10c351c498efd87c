"""Settings of S-GIMME and of its generator."""

from dataclasses import dataclass

from bids_sgimme.settings.base import NOT_NEGATIVE, POSITIVE, PROBABILITY, SHARE, Section, option
from bids_sgimme.settings.model import Modelling


@dataclass(frozen=True)
class Gimme(Modelling):
    """S-GIMME."""

    subgroups: bool = option(True, "Look for subgroups of people.")
    search: str = option(
        "refined",
        "Our search, or the paper's. The paper's also runs for a model that ours does not cover, "
        "and where one of its own settings is changed; the output then says so.",
        choices=("refined", "published"),
    )
    signal: str = option(
        "generic",
        "What the series are. With 'bold', which the app sets for fMRI, directions rest on the "
        "skew of BOLD and not on forecasts, which haemodynamic delays mislead.",
        choices=("generic", "bold"),
    )
    censor_spikes: bool = option(
        True,
        "Censor spikes, the time points at which many regions are far out at once. Ratings are "
        "left alone, and so is everything under --as-published.",
    )
    as_published: bool = option(
        False,
        "Run the paper's search without any of our guards. With --stop 'model fit' as well, that "
        "gives the result of R's defaults.",
    )
    similarity: str = option(
        "paths",
        "What the published search clusters people on: their significant paths, or the paper's "
        "baselines, which are their correlations without or with those at lag 1.",
        choices=("paths", "correlations", "lagged correlations"),
    )
    stop: str = option(
        "standard",
        "When a person's published search ends: at excellent fit or no significant path "
        "(standard), only at no significant path (significance), or only at excellent fit (model "
        "fit, as in R).",
        choices=("standard", "significance", "model fit"),
    )
    group_cutoff: float = option(
        0.75,
        "Share of people who must have a group path.",
        rule=SHARE,
        metavar="SHARE",
    )
    subgroup_cutoff: float = option(
        0.75, "The same within a subgroup. The paper used 0.51.", rule=SHARE, metavar="SHARE"
    )
    alpha: float = option(0.05, "Significance level, before correction.", rule=PROBABILITY)

    @property
    def finds_subgroups(self) -> bool:
        """Whether there is a step that puts people into subgroups."""
        return self.subgroups and self.scope == "group"

    def _contradictions(self) -> list[tuple[object, str]]:
        return [
            *super()._contradictions(),
            (
                self.confirmatory and not self.subgroups,
                "Subgroups are given, but subgroups are turned off. Leave one of the two out.",
            ),
            (
                self.similarity != "paths" and self.subgroup_features != "all",
                f"subgroup_features chooses paths, but similarity is {self.similarity!r}. Leave "
                "one of them out.",
            ),
        ]


@dataclass(frozen=True)
class Resampling(Section):
    """Stability."""

    resamples: int | None = option(
        None,
        "Repeats of the search on resampled people and time; 0 for none. Default: 100, or down "
        "to 20 for large data.",
        rule=NOT_NEGATIVE,
        metavar="N",
    )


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
    opposed_paths: int = option(
        0,
        "Group paths whose sign differs between subgroups; 2 in the authors' example data.",
        rule=NOT_NEGATIVE,
        metavar="N",
    )
    pool: int = option(
        0,
        "Draw each subgroup's paths from this many, so that subgroups overlap; 0 for no overlap.",
        rule=NOT_NEGATIVE,
        metavar="N",
    )
    individual_paths: int = option(4, "Paths of each person.", rule=NOT_NEGATIVE, metavar="N")
    strength: float = option(
        0.5, "Weight of contemporaneous paths; lagged ones get its negative.", rule=PROBABILITY
    )
    autoregression: float = option(0.6, "Weight of the autoregressive paths.", rule=PROBABILITY)
