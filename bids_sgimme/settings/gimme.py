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
        "Which search chooses the paths: ours (refined), or that of Gates et al. (2017) with our "
        "guards (published). The published one also runs for a model that ours does not cover, or "
        "if you change one of its own settings; the output then says so.",
        choices=("refined", "published"),
    )
    signal: str = option(
        "generic",
        "What the series are. Give 'bold' for tables of fMRI, so that haemodynamic delays are not "
        "taken for directions. The app sets this itself.",
        choices=("generic", "bold"),
    )
    censor_spikes: bool = option(
        True,
        "Censor spikes: time points at which many regions are far from their means at once. "
        "Ratings are never censored, nor is anything under --as-published.",
    )
    as_published: bool = option(
        False,
        "Run the published search without any of our guards. To get the result of R gimme's "
        "defaults, add --stop 'model fit'.",
    )
    similarity: str = option(
        "paths",
        "What the published search clusters people on: their significant paths; or, as the "
        "paper's baselines, their correlations at lag 0, or at lags 0 and 1.",
        choices=("paths", "correlations", "lagged correlations"),
    )
    stop: str = option(
        "standard",
        "When the published search stops adding a person's own paths: at excellent fit or when "
        "none is significant (standard), only when none is significant (significance), or only at "
        "excellent fit (model fit, which is R's default).",
        choices=("standard", "significance", "model fit"),
    )
    group_cutoff: float = option(
        0.75,
        "Share of people who must have a group path.",
        rule=SHARE,
        metavar="SHARE",
    )
    subgroup_cutoff: float = option(
        0.75,
        "Share of a subgroup who must have a subgroup path. Gates et al. (2017) used 0.51.",
        rule=SHARE,
        metavar="SHARE",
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
        "How often the search is repeated on resampled data, to measure the stability of paths "
        "and subgroups; 0 skips this. Default: 100, or down to 20 for large data.",
        rule=NOT_NEGATIVE,
        metavar="N",
    )


@dataclass(frozen=True)
class Simulation(Section):
    """The design of Gates et al. (2017)."""

    n_people: int = option(50, "Number of people.", rule=POSITIVE, metavar="N")
    n_subgroups: int = option(2, "Number of subgroups; 1 for none.", rule=POSITIVE, metavar="N")
    unequal: bool = option(False, "Put half of the people in the first subgroup.")
    n_regions: int = option(10, "Number of regions.", rule=POSITIVE, metavar="N")
    n_timepoints: int = option(200, "Time points for each person.", rule=POSITIVE, metavar="N")
    group_paths: int = option(
        10, "Number of paths that everyone has.", rule=NOT_NEGATIVE, metavar="N"
    )
    subgroup_paths: int = option(
        6, "Number of paths of each subgroup.", rule=NOT_NEGATIVE, metavar="N"
    )
    opposed_paths: int = option(
        0,
        "Number of group paths whose sign differs between subgroups. The authors' example data "
        "have 2.",
        rule=NOT_NEGATIVE,
        metavar="N",
    )
    pool: int = option(
        0,
        "Draw each subgroup's paths from a common pool of this many, so that subgroups share "
        "some; 0 gives each its own.",
        rule=NOT_NEGATIVE,
        metavar="N",
    )
    individual_paths: int = option(
        4, "Number of paths of each person's own.", rule=NOT_NEGATIVE, metavar="N"
    )
    strength: float = option(
        0.5, "Weight of contemporaneous paths; lagged ones get its negative.", rule=PROBABILITY
    )
    autoregression: float = option(0.6, "Weight of the autoregressive paths.", rule=PROBABILITY)
