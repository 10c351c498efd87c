"""The methods text of the ergodicity analysis, from the settings that were used."""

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


def _tests(settings: Ergodicity, gap: int, sites: str | None) -> str:
    form = "EGAnet's" if settings.eii_form == "eganet" else "the paper's"
    tested = settings.eii_repeats and settings.eii_encoding != "edge list"
    return (
        "Ergodicity was judged by the split-half test of bids-sgimme. Each person's series was "
        f"cut into halves at least {gap} time points apart, or in different runs. The Fisher-"
        "transformed correlations of each half's derivatives were centred within strata of "
        f"similar length{f' and equal {sites}' if sites else ''}, and their correlation between "
        f"halves was compared with {settings.split_half_permutations:,} permutations of people "
        "within strata, allowing for the autocorrelation between halves "
        f"(α = {settings.alpha:g}). With four variables or more, the test was repeated on mean "
        "connectivity and on what a signal common to all variables left unexplained, and "
        "differences in that signal alone were not held against ergodicity. The stable share of "
        "variance is the intraclass correlation of the halves, with a jackknife interval. "
        f"The Ergodicity Information Index (Golino et "
        f"al., 2022) was computed with the {settings.eii_encoding} encoding in {form} form"
        + (
            f", and compared with {settings.eii_repeats:,} scrambles of the edges that each "
            "person shares with the population's network."
            if tested
            else "."
        )
    )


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
    settings: Ergodicity,
    gap: int,
    sites: str | None,
    n_people: int,
    n_measured: int,
    has_relatives: bool,
) -> list[str]:
    """Describe the networks, the tests and the clusters."""
    clusters = _clusters(settings, n_people, n_measured)
    tests = _tests(settings, gap, sites) + (_RELATIVES if has_relatives else "")
    return [_networks(settings), tests, clusters]
