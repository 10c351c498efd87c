"""Settings of the ergodicity analysis."""

from dataclasses import dataclass

from bids_sgimme.settings.base import NOT_NEGATIVE, PROBABILITY, Section, option, whole
from bids_sgimme.settings.comparison import SITE_HELP


@dataclass(frozen=True)
class Ergodicity(Section):
    """Ergodicity."""

    ergodicity: bool = option(True, "Test whether the group's network describes its members.")
    group_column: tuple[str, ...] = option(
        (),
        "Phenotype columns that hold known groups, such as a diagnosis. Each group gets a "
        "network, and both tests of ergodicity are run again within it.",
        metavar="COLUMN",
    )
    site_column: str = option(
        "auto",
        SITE_HELP,
        metavar="COLUMN",
    )
    censor_spikes: bool = option(
        True,
        "Censor spikes: time points at which many regions are far from their means at once. "
        "Ratings are never censored, nor is anything under --as-published.",
    )
    glla_window: int = option(
        5,
        "Time points in the window from which each derivative is estimated.",
        rule=whole(3, 1000),
        metavar="N",
    )
    glla_lag: int = option(
        1, "Distance between the time points of that window.", rule=whole(1, 1000), metavar="N"
    )
    glla_order: int = option(
        1,
        "Which derivative the networks are made from; 0 takes the smoothed series.",
        rule=whole(0, 2),
    )
    scale_series: bool = option(
        True, "Z-score each run's regions, so that nobody dominates a pooled network."
    )
    ebic_gamma: float | None = option(
        None,
        "How strongly EBIC prefers sparse networks. Default: 0.5, lowered to 0.25 and then 0 if a "
        "region is left without an edge.",
        rule=NOT_NEGATIVE,
        metavar="GAMMA",
    )
    eii_encoding: str = option(
        "unweighted",
        "What the Ergodicity Information Index uses of each edge: its presence (unweighted), or "
        "its weight. 'edge list' serves only to compare with EGAnet; it ignores people's "
        "networks, and has no test.",
        choices=("unweighted", "weighted", "edge list"),
    )
    eii_form: str = option(
        "eganet",
        "Whether the index is computed as in EGAnet, from all pairs of regions, or as in the "
        "paper, from the pairs that somebody has.",
        choices=("eganet", "paper"),
    )
    eii_repeats: int | None = option(
        None,
        "Repeats of the published test of ergodicity; 0 skips it. Default: as many as the verdict "
        "needs, from 100 to 1,000; large networks get 100.",
        rule=whole(0, 100_000),
        metavar="N",
    )
    eii_draws: int | None = option(
        None,
        "Random draws from which the index is estimated, for the data and for each repeat. "
        "Default: chosen by the size of the networks.",
        rule=whole(1, 100_000),
        metavar="N",
    )
    split_half_gap: int | None = option(
        None,
        "Time points left out between the two halves of a person's series. Default: at least 10 "
        "time points and 20 s, and more if the series are still autocorrelated.",
        rule=whole(0, 1_000_000),
        metavar="N",
    )
    split_half_permutations: int = option(
        9999, "Permutations of the split-half test.", rule=whole(19, 1_000_000), metavar="N"
    )
    signed_distances: bool = option(
        False,
        "Keep the signs of edges in the Jensen–Shannon distances between people, as EGAnet does. "
        "They are then no true distances.",
    )
    alpha: float = option(0.05, "Significance level, before correction.", rule=PROBABILITY)
    as_published: bool = option(
        False,
        "Follow EGAnet: leave spikes in, z-score nothing, use signed distances, and do not test "
        "the clusters.",
    )
