"""The methods text of S-GIMME, from the settings that were used."""

from bids_sgimme import __version__
from bids_sgimme.report.references import Reference
from bids_sgimme.settings.gimme import Gimme

REFERENCES = (
    Reference(
        "Gates & Molenaar, 2012",
        "Gates, K. M. and Molenaar, P. C. M.",
        2012,
        "Group search algorithm recovers effective connectivity maps for individuals in "
        "homogeneous and heterogeneous samples",
        "NeuroImage",
    ),
    Reference(
        "Gates et al., 2017",
        "Gates, K. M. and Lane, S. T. and Varangis, E. and Giovanello, K. and Guskiewicz, K.",
        2017,
        "Unsupervised classification during time-series model building",
        "Multivariate Behavioral Research",
    ),
    Reference(
        "Pons & Latapy, 2005",
        "Pons, P. and Latapy, M.",
        2005,
        "Computing communities in large networks using random walks",
        "Computer and Information Sciences (ISCIS 2005)",
    ),
)

_STOPS = {
    "standard": "until fit was excellent or no path was significant",
    "significance": "until no path was significant",
    "model fit": "until fit was excellent",
}


def gimme_methods(gimme: Gimme) -> list[str]:
    """Describe the search."""
    sentences = [
        "Each person's contemporaneous and lag-1 paths were estimated as a unified structural "
        "equation model with free autoregressive paths, by maximum likelihood from pairs of "
        "consecutive, uncensored time points within a run.",
        f"Paths were chosen by GIMME (Gates & Molenaar, 2012) in bids-sgimme {__version__}, with "
        f"Bonferroni-corrected tests at α = {gimme.alpha:g}.",
        f"A group path had to be significant for more than {gimme.group_cutoff:.0%} of people.",
    ]
    if gimme.subgroups:
        sentences.append(
            "Following S-GIMME (Gates et al., 2017), people were clustered by Walktrap (Pons & "
            "Latapy, 2005) on the signed significant paths that they share, and a subgroup path "
            f"had to be significant for more than {gimme.subgroup_cutoff:.0%} of a subgroup."
        )
    sentences.append(f"Individual paths were added {_STOPS[gimme.stop]}.")
    if gimme.stop != "significance":
        sentences.append(
            "Excellent meant two of RMSEA ≤ .05, SRMR ≤ .05, NNFI ≥ .95 and CFI ≥ .95."
        )
    return [" ".join(sentences)]
