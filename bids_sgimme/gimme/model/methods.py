"""The methods text of the hierarchical model."""

from bids_sgimme.gimme.model.correlations import Correlations
from bids_sgimme.gimme.model.design import Design
from bids_sgimme.gimme.model.dimensions import MIN_RELIABILITY

_CHECK = (
    "To check the networks, they were estimated again without the last third of each series, and "
    "each variable in that third was predicted from the others."
)
PRIOR_METHODS = (
    "Each person's network was estimated by a hierarchical model whose prior came from an earlier "
    f"sample of {{count:,}} people, with 95% posterior intervals and no search. {_CHECK}"
)


def hierarchical_methods(design: Design, people: Correlations, subgroups: bool) -> list[str]:
    """Describe the model of everyone, which has ``subgroups`` or not."""
    layout, n_people = design.layout, len(people)
    given = ", given the inputs" if layout.nodes != layout.targets else ""
    network = f"the partial correlations of their series{given}, and each one's autocorrelation"
    if design.lagged:
        network = (
            f"the standardised weights of a vector autoregression of order {layout.lags}{given}, "
            "and the partial correlations of its innovations"
        )
    sentences = [f"A person's network consisted of {network}."]
    if (people.n_whole < people.n_rows).any():
        sentences.append("Time points with missing values were kept by the EM algorithm.")
    if n_people > 1:
        mean = (
            "their subgroup's mean, and those towards the group's" if subgroups else "the group's"
        )
        sentences.append(
            f"In a hierarchical model, each person's estimates were pooled towards {mean}, "
            "by empirical Bayes. The variance "
            "between people was estimated for each connection, with a wider second component for "
            "connections that few people have. Correlations were pooled in the tangent space "
            "(Varoquaux et al., 2010)."
        )
    sentences += [
        "Sampling variances were calibrated on the differences between the halves of the series, "
        "and intervals are 95% posterior intervals.",
        _CHECK,
    ]
    if n_people > 1:
        sentences.append(
            "For comparisons, each person also had unpooled strengths, from the matrix logarithm "
            "of their correlations. Dimensions of difference were those principal components of "
            f"the strengths whose split-half reliability exceeded {MIN_RELIABILITY:g} in people "
            "who were held out from finding them."
        )
    return sentences
