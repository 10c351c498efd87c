"""The methods text of the ergodicity analysis, from the settings that were used."""

import math

from bids_sgimme.core.families import has_relatives
from bids_sgimme.ergodicity.analysis import DynamicNetworks
from bids_sgimme.ergodicity.global_signal import MIN_REGIONS
from bids_sgimme.ergodicity.index import Index
from bids_sgimme.settings.ergodicity import Ergodicity

_ORDERS = ("Smoothed values", "First derivatives", "Second derivatives")
_RELATIVES = (
    " Relatives were kept together in the permutations, the scrambles and the jackknife, and one "
    "member of each family entered the test for clusters."
)


def _networks(settings: Ergodicity) -> str:
    scaled = settings.scale_series and not settings.as_published
    gamma = "0.5, lowered to 0.25 and 0 while a node was isolated"
    return (
        "Undirected networks were estimated by dynamic exploratory graph analysis (Golino et al., "
        f"2021). {_ORDERS[settings.glla_order]} of the "
        f"{'series, z-scored within runs,' if scaled else 'unscaled series'} were taken by "
        "generalised local linear approximation (Boker et al., 2010) in windows of "
        f"{settings.glla_window} time points at lag {settings.glla_lag}, none of which spanned "
        "runs or censored time points. For each person, and for the stacked derivatives of each "
        "group and of everyone, a graphical lasso of the Pearson correlations was selected among "
        "100 penalties by the extended Bayesian information criterion "
        f"(γ = {gamma if settings.ebic_gamma is None else settings.ebic_gamma}). Communities were "
        "found by Walktrap, unless Louvain found a single one in the correlations."
    )


def _split_half(analysis: DynamicNetworks, sites: str | None) -> str:
    settings, sites = analysis.settings, f" and equal {sites}" if sites else ""
    text = (
        "Ergodicity was judged by the split-half test of bids-sgimme. Each person's series was "
        f"cut into halves, with at least {analysis.halves.gap} time points or a break between "
        "them. The Fisher-transformed correlations of each half's derivatives were centred within "
        f"strata of similar length{sites}. Their correlation between halves was compared with "
        f"{settings.split_half_permutations:,} permutations of people within strata, allowing for "
        f"the autocorrelation between halves (α = {settings.alpha:g}). The stable share of "
        "variance is the intraclass correlation of the halves, with a jackknife interval."
    )
    if len(analysis.regions) >= MIN_REGIONS:
        text += (
            " The test was repeated on mean connectivity and on what a signal common to all "
            "variables left unexplained, and differences in that signal alone were not held "
            "against ergodicity."
        )
    return text + (_RELATIVES if has_relatives(analysis.families) else "")


def _index(settings: Ergodicity, index: Index) -> str:
    form = "EGAnet's" if settings.eii_form == "eganet" else "the paper's"
    text = (
        "The Ergodicity Information Index (Golino et al., 2022) was computed with the "
        f"{settings.eii_encoding} encoding in {form} form."
    )
    if index.n_repeats:
        text += (
            f" It was compared with {index.n_repeats:,} scrambles of the edges that each person "
            "shares with the population's network."
        )
    return text


def _clusters(settings: Ergodicity, n_people: int, n_measured: int) -> str:
    signed = settings.signed_distances or settings.as_published
    sampled = (
        f"The tree was that of a random {n_measured:,} people, and the others joined the nearest "
        "cluster. "
    )
    return (
        "People were clustered by Ward's linkage of the Jensen–Shannon distances between their "
        f"{'signed' if signed else 'absolute'} networks, cut at the largest modularity. "
        + (sampled if n_people > n_measured else "")
        + (
            "This cut divides every sample, and was not tested."
            if settings.as_published
            else "A division was kept only if the split-half test rejected and an excess-mass "
            "test found more than one mode on the first principal coordinate of the people "
            f"divided (α = {settings.alpha:g})."
        )
    )


def ergodicity_methods(
    analysis: DynamicNetworks, index: Index, sites: str | None, n_measured: int
) -> list[str]:
    """Describe the networks, the tests and the clusters."""
    settings = analysis.settings
    return [
        _networks(settings),
        _split_half(analysis, sites),
        *([] if math.isnan(index.eii) else [_index(settings, index)]),
        _clusters(settings, len(analysis.ids), n_measured),
    ]
