"""The methods text of the hierarchical model."""

from bids_sgimme.gimme.model.correlations import Correlations
from bids_sgimme.gimme.model.design import Design
from bids_sgimme.gimme.model.dimensions import MIN_RELIABILITY
from bids_sgimme.report.wording import counted

_CHECK = (
    "To assess predictive validity, the networks were re-estimated without the last third of each "
    "series, and each variable in that third was predicted from the others."
)
PRIOR_METHODS = (
    "Each participant's network was estimated by a hierarchical model whose prior distribution "
    "came from an earlier sample of {count:,} participants, and is reported with 95% posterior "
    f"intervals. {_CHECK}"
)


def estimation_methods(
    design: Design, people: Correlations, subgroups: bool, noun: str
) -> list[str]:
    """Describe the model of everyone, which has ``subgroups`` or not."""
    layout = design.layout
    given = ", given the exogenous variables" if layout.nodes != layout.targets else ""
    network = f"the partial correlations between {noun}s{given}, and each {noun}'s autocorrelation"
    if design.lagged:
        network = (
            f"the standardised coefficients of a vector autoregression of order {layout.lags}"
            f"{given} (the temporal network), and the partial correlations of its residuals (the "
            "contemporaneous network)"
        )
    whose = "Each participant's" if len(people) > 1 else "The participant's"
    sentences = [f"{whose} network consisted of {network}."]
    if (people.n_whole < people.n_rows).any():
        sentences.append("Missing values were handled by the expectation–maximisation algorithm.")
    if len(people) > 1:
        mean = "their subgroup's mean, and each subgroup's mean towards " if subgroups else ""
        sentences.append(
            "Networks were estimated in a hierarchical model by empirical Bayes, which shrank each "
            f"participant's estimates towards {mean}the sample's mean. The between-person variance "
            "was estimated for each connection, with a second, wider mixture component for "
            "connections that were present in few participants. Correlations were pooled in the "
            "tangent space (Varoquaux et al., 2010)."
        )
    return [
        *sentences,
        "Sampling variances were calibrated against the differences between the two halves of the "
        "series, and estimates are reported with 95% posterior intervals.",
    ]


def validation_methods(n_people: int, n_families: int) -> list[str]:
    """Describe the prediction of held-out time points."""
    if n_families < 3:  # too few for a test
        return [_CHECK]
    across = " across families" if n_families < n_people else ""
    return [
        _CHECK,
        "The variance explained by participants' own networks and by the group's network was "
        f"compared by a paired t test{across}.",
    ]


def dimension_methods(n_dimensions: int) -> list[str]:
    """Describe the search for dimensions of difference, and what it kept."""
    kept = counted(n_dimensions, "component") if n_dimensions else "no component"
    return [
        "Individual differences were summarised by principal component analysis of the connection "
        "strengths, which were computed without shrinkage from the matrix logarithm of each "
        "participant's correlations. The criterion for retaining a component was a split-half "
        f"reliability above {MIN_RELIABILITY:g} in held-out participants, which {kept} met."
    ]
