"""The methods text of S-GIMME, from the settings that were used."""

from collections import Counter
from collections.abc import Sequence

from bids_sgimme import __version__
from bids_sgimme.core.short_runs import SHORT
from bids_sgimme.gimme.clustering import MOST_EXACT
from bids_sgimme.gimme.inputs.prepare import Prepared
from bids_sgimme.settings.gimme import Gimme
from bids_sgimme.settings.model import Modelling
from bids_sgimme.settings.syntax import measurement_model, prior_paths

DESCRIPTION = (
    "Everyone was also given a strength on every connection, from the matrix logarithm of their "
    "shrunken correlations (after Varoquaux et al., 2010), with its split-half reliability."
)
DENOISING_METHOD = (
    "Tests allowed for the degrees of freedom that confound regression took, and autoregressions "
    "for its bias where the regressors were known (Worsley et al., 2002)."
)
RESPONSE_METHOD = (
    "Each response was taken from the series, and with the smoothness, that gave the highest "
    "marginal likelihood under AR(1) noise. Where no series responded, a canonical double-gamma "
    "response was used."
)
_MODELS = {
    "usem": "contemporaneous and {} paths were estimated as a unified structural equation model",
    "hybrid": "contemporaneous paths, {} paths and residual covariances were estimated as a "
    "hybrid unified structural equation model",
    "var": "{} paths and residual covariances were estimated as a vector autoregression",
}
_LOADINGS = {
    "miiv": "model-implied instrumental variables",
    "pml": "pseudo-maximum likelihood",
    "svd": "the first principal component",
}


def model_methods(settings: Modelling, fiml: bool) -> list[str]:
    """Describe the model; ``fiml`` says whether anyone's gaps were handled that way."""
    lags = "lag-1" if settings.lags == 1 else f"lag-1 to lag-{settings.lags}"
    factors = measurement_model(settings.latent)
    measured = "; ".join(f"{name} by {', '.join(names)}" for name, names in factors.items())
    centred = ", of centred variables," if settings.centers_products else ""
    autoregressions = " with free autoregressive paths" if settings.ar else ""
    sentences = {
        f"{'Everyone' if settings.scope == 'pooled' else 'Each person'}'s "
        f"{_MODELS[settings.model].format(lags)}{autoregressions}, "
        "by maximum likelihood from consecutive, uncensored time points within a run.": True,
        "Time points with missing values were kept by full-information maximum likelihood.": fiml,
        f"Latent variables were measured in each person ({measured}), with loadings from "
        f"{_LOADINGS[settings.latent_estimator]}; the search ran on their {settings.latent_scores} "
        "scores, and its paths were estimated again by model-implied instrumental "
        "variables.": factors,
        f"The events {', '.join(settings.convolve)} were convolved with each person's smoothed "
        f"finite impulse response of {settings.response_length:g} s.": settings.convolve,
        "Variables were standardised within each person.": settings.zscore,
        f"Exogenous variables were {', '.join(settings.inputs)}.": settings.inputs,
        f"The products {', '.join(settings.products)}{centred} were exogenous.": settings.products,
        f"Outcomes, which predicted no other variable, were {', '.join(settings.outcome)}.": (
            settings.outcome
        ),
        f"These paths were given: {', '.join(map(str, prior_paths(settings.paths)))}.": (
            settings.paths
        ),
        "Where paths tied, each choice was followed.": settings.multiple_solutions,
    }
    return [sentence for sentence, applies in sentences.items() if applies]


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


def _level(gimme: Gimme) -> str:
    ways = {
        "people": "with Bonferroni's correction for the number of people",
        "paths": "with Bonferroni's correction for the number of candidate paths",
        "fdr": "with control of the false discovery rate (Benjamini & Hochberg, 1995)",
    }
    if gimme.group_correction in ways:
        return f"at α = {gimme.alpha:g} {ways[gimme.group_correction]}"
    return f"at a level of {gimme.group_correction}"


def _subgrouping(gimme: Gimme) -> str:
    method = {"walktrap": "Walktrap (Pons & Latapy, 2005)"}.get(
        gimme.subgroup_method, f"igraph's {gimme.subgroup_method} method"
    )
    kind = "" if gimme.subgroup_features == "all" else f" ({gimme.subgroup_features} ones only)"
    thinned = {
        "lowest": "",
        "search": ", with the lowest similarities set to zero for the highest modularity",
    }.get(gimme.similarity_threshold)
    if thinned is None:
        thinned = (
            f", with the lowest {float(gimme.similarity_threshold):.0%} of similarities set to zero"
        )
    how = (
        f"Following S-GIMME (Gates et al., 2017), people were clustered by {method} on "
        f"{_CLUSTERED_ON[gimme.similarity]}{kind}{thinned}"
    )
    return (
        f"{'Subgroups were specified in advance' if gimme.confirmatory else how}, and a subgroup "
        f"path had to be significant for more than {gimme.subgroup_cutoff:.0%} of a subgroup."
    )


def _published(gimme: Gimme) -> list[str]:
    whose = {
        "group": "by",
        "individual": "for each person alone, by the individual search of",
        "pooled": "for everyone's pooled series, by the individual search of",
    }[gimme.scope]
    sentences = [
        f"Paths were chosen {whose} GIMME (Gates & Molenaar, 2012) in bids-sgimme {__version__}.",
    ]
    if gimme.scope == "group":
        sentences.append(
            f"A group path had to be significant for more than {gimme.group_cutoff:.0%} of people, "
            f"{_level(gimme)}."
        )
    if gimme.scope == "group" and gimme.direction_cutoff:
        sentences.append(
            "A shared contemporaneous path also had to have a higher modification index than its "
            f"reverse for {gimme.direction_cutoff:.0%} of people."
        )
    if gimme.finds_subgroups:
        sentences.append(_subgrouping(gimme))
    correction = {
        "fdr": "control of the false discovery rate",
        "bonferroni": "Bonferroni's correction",
    }
    sentences.append(
        f"Individual paths were added {_STOPS[gimme.stop]}, with tests at α = {gimme.alpha:g} and "
        f"{correction[gimme.individual_correction]}."
    )
    if gimme.stop != "significance":
        sentences.append(
            f"Excellent meant {gimme.n_excellent} of RMSEA ≤ {gimme.rmsea_cutoff:g}, SRMR ≤ "
            f"{gimme.srmr_cutoff:g}, NNFI ≥ {gimme.nnfi_cutoff:g} and CFI ≥ {gimme.cfi_cutoff:g}."
        )
    return sentences


def _default_subgroups(gimme: Gimme) -> list[str]:
    if gimme.confirmatory:
        return [
            "Subgroups were specified in advance. They had paths of their own only between series "
            "whose strengths differed more than under permuted labels, with the family-wise error "
            f"held at α = {gimme.alpha:g}."
        ]
    found = (
        "Subgroups were used only if an excess-mass test (after Müller & Sawitzki, 1991) or a test "
        "of spacings found a gap in the leading components of the strengths, at α = "
        f"{gimme.alpha:g}, that noise or spikes did not explain. They were found by k-means on "
        "those components, with the largest k at which all clusters were separated."
    )
    return [found] if gimme.finds_subgroups else []


def _ours(gimme: Gimme) -> list[str]:
    sentences = ["The following steps are bids-sgimme's own, and not part of the published method."]
    if not gimme.as_published:
        sentences.append(
            "Tests and fit indices used an effective number of pairs: each person's number over "
            "Bartlett's factor for the autocorrelation of their residuals, or over n / (n − k) "
            "if k confounds were regressed out of n volumes here and that was larger. Votes on "
            "shared paths applied only as much of that factor as kept the vote's own error at α."
        )
    if gimme.finds_subgroups and not (gimme.as_published or gimme.confirmatory):
        sentences.append(
            "Subgroups were used only if an excess-mass test (after Müller & Sawitzki, 1991) found "
            "two modes in the leading components of people's partial correlations, against an "
            f"even spread, or a test of spacings found a small group apart, at α = {gimme.alpha:g}."
        )
    if gimme.confirmatory and not gimme.as_published:
        sentences.append("A subgroup's paths had to differ more than under permuted labels.")
    if gimme.convolve:
        sentences.append(RESPONSE_METHOD)
    return [*sentences, DESCRIPTION]


def _evidence(resamples: int) -> list[str]:
    stability = (
        f"Stability was assessed by repeating the search on {resamples} resamples (80% of the "
        "people, with a circular block bootstrap of their time points) and on each half of the "
        "scans."
    )
    comparisons = (
        "Any comparisons of subgroups on phenotypes and confounds used rank or permutation tests, "
        "with control of the false discovery rate (Benjamini & Hochberg, 1995)."
    )
    return [stability, comparisons] if resamples else [comparisons]


def size_methods(many_regions: bool, clustering: str) -> list[str]:
    """Describe what the size of the data changed."""
    regions = "With so many variables, fit indices did not end the individual search."
    people = (
        f"A random sample of {MOST_EXACT:,} people was clustered, and each other person joined the "
        "subgroup to which they added the most modularity."
    )
    return ([regions] if many_regions else []) + ([people] if clustering == "sampled" else [])


def gimme_methods(
    gimme: Gimme,
    resamples: int,
    fiml: bool = False,
    departures: Sequence[str] = (),
    *,
    refined: Sequence[str] = (),
    denoised: bool = False,
) -> list[str]:
    """Describe the search in one paragraph, and the steps around it in another.

    ``refined`` is the refined search's account of itself, if that search ran.
    """
    if gimme.search == "refined" and not gimme.as_published:
        search = [*refined, *([DENOISING_METHOD] if denoised else [])]
        around = [DESCRIPTION, *_default_subgroups(gimme)]
    else:
        search, around = _published(gimme), _ours(gimme)
    search = [*model_methods(gimme, fiml), *search]
    return [" ".join(search), " ".join([*around, *_evidence(resamples), *departures])]


def preparation_methods(prepared: Prepared) -> list[str]:
    """Say which trends were removed, and whose short runs were centred together."""
    total, sentences = len(prepared.sample.ids), []
    for degree, count in sorted(Counter(prepared.trends.values()).items()):
        sentences.append(
            f"A {'linear' if degree == 1 else 'quadratic'} trend in time was removed from each "
            f"series of {count:,} of {total:,} people."
        )
    if prepared.joined:
        sentences.append(
            f"In {len(prepared.joined):,} people, runs of fewer than {SHORT} time points were "
            "centred together, with no lag between them."
        )
    return sentences
