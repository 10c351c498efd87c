"""The methods text of S-GIMME, from the settings that were used."""

from bids_sgimme import __version__
from bids_sgimme.report.references import Reference
from bids_sgimme.settings.gimme import Gimme

REFERENCES = (
    Reference(
        "Benjamini & Hochberg, 1995",
        "Benjamini, Y. and Hochberg, Y.",
        1995,
        "Controlling the false discovery rate: a practical and powerful approach to "
        "multiple testing",
        "Journal of the Royal Statistical Society, Series B",
    ),
    Reference(
        "Müller & Sawitzki, 1991",
        "Müller, D. W. and Sawitzki, G.",
        1991,
        "Excess mass estimates and tests for multimodality",
        "Journal of the American Statistical Association",
    ),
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


_CLUSTERED_ON = {
    "paths": "the signed significant paths that they share",
    "correlations": "the likeness of their lag-0 correlations",
    "lagged correlations": "the likeness of their lag-0 and lag-1 correlations",
}


def _published(gimme: Gimme) -> list[str]:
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
            f"Latapy, 2005) on {_CLUSTERED_ON[gimme.similarity]}, and a subgroup path "
            f"had to be significant for more than {gimme.subgroup_cutoff:.0%} of a subgroup."
        )
    sentences.append(f"Individual paths were added {_STOPS[gimme.stop]}.")
    if gimme.stop != "significance":
        sentences.append(
            "Excellent meant two of RMSEA ≤ .05, SRMR ≤ .05, NNFI ≥ .95 and CFI ≥ .95."
        )
    return sentences


def _ours(gimme: Gimme, resamples: int) -> list[str]:
    sentences = ["The following steps are bids-sgimme's own, and not part of the published method."]
    if not gimme.as_published:
        sentences.append(
            "Tests and fit indices used an effective number of pairs: each person's number over "
            "Bartlett's factor for the autocorrelation of their residuals. Votes on shared paths "
            "applied only as much of that factor as kept the vote's own error at α."
        )
    if gimme.subgroups and not gimme.as_published:
        sentences.append(
            "Subgroups were used only if an excess-mass test (after Müller & Sawitzki, 1991) found "
            "two modes in the leading components of people's partial correlations, against an "
            f"even spread, at α = {gimme.alpha:g}."
        )
    if gimme.search == "refined":
        sentences.append(
            "Paths were then added, dropped and reversed to minimise a penalised likelihood, with "
            "lower penalties for paths that a person's peers had. Any subgroups found from paths "
            "were estimated again with a Bernoulli mixture."
        )
    if resamples:
        sentences.append(
            f"Stability was assessed by repeating the search on {resamples} resamples (80% of the "
            "people, with a circular block bootstrap of their time points) and on each half of the "
            "scans."
        )
    sentences.append(
        "Any comparisons with phenotypes and confounds used rank or permutation tests, with "
        "control of the false discovery rate (Benjamini & Hochberg, 1995); path weights came from "
        "refitting everyone with all group and subgroup paths."
    )
    return sentences


def gimme_methods(gimme: Gimme, resamples: int) -> list[str]:
    """Describe the published steps in one paragraph, and ours in another."""
    return [" ".join(_published(gimme)), " ".join(_ours(gimme, resamples))]
