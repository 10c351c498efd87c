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
        "Censor spikes, the time points at which many regions are far out at once. Ratings are "
        "left alone, and so is everything under --as-published.",
    )
    glla_window: int = option(5, "Time points per derivative.", rule=whole(3, 1000), metavar="N")
    glla_lag: int = option(1, "Steps between them.", rule=whole(1, 1000), metavar="N")
    glla_order: int = option(
        1, "The derivative that is correlated; 0 smooths the series.", rule=whole(0, 2)
    )
    scale_series: bool = option(
        True, "Z-score each run's regions, so that nobody dominates a pooled network."
    )
    ebic_gamma: float | None = option(
        None,
        "EBIC's penalty on edges. Default: 0.5, then 0.25 and 0 while a region is isolated.",
        rule=NOT_NEGATIVE,
        metavar="GAMMA",
    )
    eii_encoding: str = option(
        "unweighted",
        "What the Ergodicity Information Index encodes of each edge. 'edge list' is there to "
        "compare with EGAnet: it ignores people's networks, so it has no test.",
        choices=("unweighted", "weighted", "edge list"),
    )
    eii_form: str = option(
        "eganet",
        "Whether the index resamples all pairs of regions (eganet), or permutes the pairs that "
        "somebody has (paper).",
        choices=("eganet", "paper"),
    )
    eii_repeats: int | None = option(
        None,
        "Repeats of the published test; 0 to skip it. Default: 100 at a time until the verdict is "
        "certain, and at most 1,000; that falls to EGAnet's 100 between about 25 and 45 regions.",
        rule=whole(0, 100_000),
        metavar="N",
    )
    eii_draws: int | None = option(
        None,
        "Row draws behind the index and behind each repeat. Default: fewer the larger the table.",
        rule=whole(1, 100_000),
        metavar="N",
    )
    split_half_gap: int | None = option(
        None,
        "Time points left out between a person's halves. Default: at least 10 and 20 s, and more "
        "if the derivatives are still autocorrelated.",
        rule=whole(0, 1_000_000),
        metavar="N",
    )
    split_half_permutations: int = option(
        9999, "Permutations of the split-half test.", rule=whole(19, 1_000_000), metavar="N"
    )
    signed_distances: bool = option(
        False, "Keep edges' signs in Jensen–Shannon distances, which are then no true distances."
    )
    alpha: float = option(0.05, "Significance level, before correction.", rule=PROBABILITY)
    as_published: bool = option(
        False,
        "Follow EGAnet: no spike screen or z-scoring, signed distances, and ungated clusters.",
    )
