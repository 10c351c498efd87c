"""The methods text of the ergodicity analysis, from the settings that were used."""

import math

from bids_sgimme.core.families import has_relatives
from bids_sgimme.ergodicity.analysis import DynamicNetworks
from bids_sgimme.ergodicity.glasso import GAMMAS
from bids_sgimme.ergodicity.global_signal import MIN_REGIONS
from bids_sgimme.ergodicity.index import Index
from bids_sgimme.report.wording import counted, joined
from bids_sgimme.settings.ergodicity import Ergodicity

_ORDERS = ("Smoothed values", "First derivatives", "Second derivatives")


def _gamma(analysis: DynamicNetworks) -> str:
    """Give EBIC's γ, which by default falls where a node would be isolated."""
    if analysis.settings.ebic_gamma is not None:
        return f"{analysis.settings.ebic_gamma:g}"
    lowered = sum(network.gamma < GAMMAS[0] for network in analysis.networks)
    others = joined([f"{gamma:g}" for gamma in GAMMAS[1:]], "or")
    why = f", lowered to {others} in {counted(lowered, 'participant')} to avoid isolated nodes"
    return f"{GAMMAS[0]:g}{why if lowered else ''}"


def _networks(analysis: DynamicNetworks) -> str:
    settings = analysis.settings
    scaled = settings.scale_series and not settings.as_published
    return (
        "To assess ergodicity, undirected networks were estimated by dynamic exploratory graph "
        f"analysis (Golino et al., 2021). {_ORDERS[settings.glla_order]} of the "
        f"{'standardised' if scaled else 'unstandardised'} series were estimated by generalised "
        f"local linear approximation (Boker et al., 2010), in windows of {settings.glla_window} "
        f"time points at lag {settings.glla_lag} that did not span gaps in the series. For each "
        "participant, and for the pooled sample, a graphical lasso of their Pearson correlations "
        "was selected among 100 penalties by the extended Bayesian information criterion "
        f"(γ = {_gamma(analysis)}). Communities were detected by the Walktrap algorithm (Pons & "
        "Latapy, 2005), after a check for unidimensionality by the Louvain algorithm."
    )


def _split_half(analysis: DynamicNetworks, sites: str | None) -> str:
    settings, sites = analysis.settings, f" and the same {sites}" if sites else ""
    related = has_relatives(analysis.families)
    text = (
        "Ergodicity was judged by a split-half test of stable individual differences, in "
        f"{counted(analysis.split_half.n_people, 'participant')}. Each "
        "participant's series was divided into two halves, separated by at least "
        f"{counted(analysis.halves.gap, 'time point')} or by a break in the recording. The "
        "Fisher-transformed correlations of each half were centred within strata of participants "
        f"with a similar series length{sites}. Their correlation between the halves was tested "
        f"against {settings.split_half_permutations:,} permutations of "
        f"{'families' if related else 'participants'} within strata, allowing for autocorrelation "
        f"between the halves (α = {settings.alpha:g}). The stable share of variance was estimated "
        "by the intraclass correlation of the halves, with a jackknife confidence interval"
        f"{' over families' if related else ''}."
    )
    if len(analysis.regions) >= MIN_REGIONS:
        text += (
            " The test was repeated on mean connectivity, and after removal of a signal common to "
            "all variables; differences in that signal alone did not count against ergodicity."
        )
    return text


def _index(settings: Ergodicity, index: Index) -> str:
    form = "as in the R package EGAnet" if settings.eii_form == "eganet" else "as published"
    text = (
        f"The Ergodicity Information Index (Golino et al., 2022) was computed {form}, with the "
        f"{settings.eii_encoding} encoding of the networks."
    )
    if index.n_repeats:
        text += (
            f" Its null distribution came from {index.n_repeats:,} random rearrangements of the "
            "edges that each participant shared with the pooled network."
        )
    return text


def _clusters(analysis: DynamicNetworks, n_measured: int) -> str:
    settings = analysis.settings
    if analysis.split_half.ergodic is not False and not settings.as_published:
        return "As no stable differences were shown, participants were not divided into clusters."
    signed = settings.signed_distances or settings.as_published
    sentences = [
        "Participants were clustered by Ward's linkage of the Jensen–Shannon distances between "
        f"their {'signed' if signed else 'absolute'} networks, and the tree was cut at the "
        "highest modularity."
    ]
    if len(analysis.ids) > n_measured:
        sentences.append(
            f"The tree was built from a random {n_measured:,} participants, and the others were "
            "assigned to the nearest cluster."
        )
    if settings.as_published:
        return " ".join([*sentences, "The existence of these clusters was not tested."])
    who = ", in one participant from each family" if has_relatives(analysis.families) else ""
    sentences.append(
        "Each division was retained only if an excess-mass test (Müller & Sawitzki, 1991) found "
        f"more than one mode on the first principal coordinate{who} (α = {settings.alpha:g})."
    )
    return " ".join(sentences)


def ergodicity_methods(
    analysis: DynamicNetworks, index: Index, sites: str | None, n_measured: int
) -> list[str]:
    """Describe the networks, the tests and the clusters."""
    return [
        _networks(analysis),
        _split_half(analysis, sites),
        *([] if math.isnan(index.eii) else [_index(analysis.settings, index)]),
        _clusters(analysis, n_measured),
    ]
