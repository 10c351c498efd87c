"""The methods text of S-GIMME, from the settings that were used."""

from collections import Counter

from bids_sgimme import __version__
from bids_sgimme.core.families import has_relatives
from bids_sgimme.core.short_runs import SHORT
from bids_sgimme.gimme.analysis import Analysis
from bids_sgimme.gimme.clustering import MOST_EXACT
from bids_sgimme.gimme.data import ModelData
from bids_sgimme.gimme.evidence.existence import FEWEST_TESTED
from bids_sgimme.gimme.inputs.prepare import Prepared
from bids_sgimme.gimme.model.methods import hierarchical_methods
from bids_sgimme.settings.gimme import Gimme
from bids_sgimme.settings.model import Modelling
from bids_sgimme.settings.syntax import measurement_model, prior_paths

RESPONSE_METHOD = (
    "Each response was taken from the series, and with the smoothness, that gave the highest "
    "marginal likelihood under AR(1) noise, and was the canonical double-gamma response for a "
    "person in whom no series responded."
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


def _variables(settings: Modelling) -> list[str]:
    factors = measurement_model(settings.latent)
    measured = "; ".join(f"{name} by {', '.join(names)}" for name, names in factors.items())
    centred = ", of centred variables," if settings.centers_products else ""
    sentences = {
        f"Latent variables were measured in each person ({measured}), with loadings from "
        f"{_LOADINGS[settings.latent_estimator]}; the search ran on their {settings.latent_scores} "
        "scores, and its paths were estimated again by model-implied instrumental "
        "variables.": factors,
        f"The events {', '.join(settings.convolve)} were convolved with each person's smoothed "
        f"finite impulse response of {settings.response_length:g} s.": settings.convolve,
        RESPONSE_METHOD: settings.convolve,
        "Variables were standardised within each person.": settings.zscore,
        f"Exogenous variables were {', '.join(settings.inputs)}.": settings.inputs,
        f"The products {', '.join(settings.products)}{centred} were exogenous.": settings.products,
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def _constraints(settings: Modelling) -> list[str]:
    given, outcomes = ", ".join(map(str, prior_paths(settings.paths))), ", ".join(settings.outcome)
    sentences = {
        f"Outcomes, which had no paths to other variables, were {outcomes}.": settings.outcome,
        f"These paths were given: {given}.": settings.paths,
        "Where paths tied, each choice was followed.": settings.multiple_solutions,
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def _unified_sem(data: ModelData) -> list[str]:
    settings = data.settings
    lags = "lag-1" if settings.lags == 1 else f"lag-1 to lag-{settings.lags}"
    autoregressions = " with free autoregressive paths" if settings.ar else ""
    sentences = [
        f"{'Everyone' if settings.scope == 'pooled' else 'Each person'}'s "
        f"{_MODELS[settings.model].format(lags)}{autoregressions}, "
        "by maximum likelihood from consecutive, uncensored time points within a run."
    ]
    if any(data.observed.gaps):
        sentences.append(
            "Time points with missing values were kept by full-information maximum likelihood."
        )
    return sentences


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


def _departures(analysis: Analysis, asked: Gimme) -> list[str]:
    """Say where the published search went otherwise than in the paper."""
    data, gimme, sentences = analysis.data, analysis.data.settings, []
    if data.search_note:
        sentences += [data.search_note, "Its individual paths have no standard errors."]
    elif gimme.stop != asked.stop:
        sentences.append("With so many variables, fit indices did not end the individual search.")
    if data.factors.max() > 1:
        sentences.append(
            "Unlike in the published method, tests and fit indices used an effective number of "
            "pairs, which allowed for the autocorrelation of each person's residuals by Bartlett's "
            "factor, and for the degrees of freedom of confound regression. Votes on shared paths "
            "applied only as much of that factor as kept the vote's own error at α."
        )
    if gimme.finds_subgroups and not (gimme.as_published or gimme.confirmatory):
        sentences.append(
            f"Unlike in the published method, subgroups had to pass {_gap_test(data)} of people's "
            f"partial correlations, at α = {gimme.alpha:g}."
        )
    if gimme.confirmatory and not gimme.as_published:
        sentences.append("A subgroup's paths also had to differ more than under permuted labels.")
    if analysis.clustering == "sampled":
        sentences.append(
            f"A random sample of {MOST_EXACT:,} people was clustered, and each other person joined "
            "the subgroup to which they added the most modularity."
        )
    return sentences


def _gap_test(data: ModelData) -> str:
    who = ", with one person from each family," if has_relatives(data.families) else ""
    return (
        "an excess-mass test (after Müller & Sawitzki, 1991) or a test of spacings"
        f"{who} for a gap in the leading principal components"
    )


def _default_subgroups(analysis: Analysis) -> list[str]:
    data, gimme = analysis.data, analysis.data.settings
    if gimme.confirmatory:
        return [
            "Subgroups were specified in advance, and played no part in pooling. They had paths of "
            "their own only between variables whose estimates differed more than under permuted "
            f"labels, with the family-wise error held at α = {gimme.alpha:g}."
        ]
    if not gimme.finds_subgroups or len(data.people.ids) < FEWEST_TESTED:
        return []
    sentences = [
        f"Subgroups had to pass {_gap_test(data)} of the strengths, at α = {gimme.alpha:g}."
    ]
    if analysis.test.cause:
        sentences.append(f"A gap that was due to {analysis.test.cause} was projected out first.")
    if analysis.divided:
        sentences.append(
            "People were divided by k-means on those components, with the largest k at which all "
            "clusters were separated."
        )
    return sentences


def _evidence(analysis: Analysis, resamples: int) -> list[str]:
    sentences, who = [], "families" if has_relatives(analysis.data.families) else "people"
    if resamples:
        sentences.append(
            f"Stability was assessed by repeating the search on {resamples} resamples: 80% of the "
            f"{who}, with a circular block bootstrap of their time points."
        )
    if analysis.labels.max() > 1:
        sentences.append(
            "Subgroups were compared on other variables by rank or permutation tests, with control "
            "of the false discovery rate (Benjamini & Hochberg, 1995)."
        )
    return sentences


def _preparation(prepared: Prepared) -> list[str]:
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


def gimme_methods(analysis: Analysis, asked: Gimme, resamples: int) -> list[str]:
    """Return a paragraph for each step of this run. ``asked`` holds the user's own settings."""
    data, gimme = analysis.data, analysis.data.settings
    series = [*_preparation(data.prepared), *_variables(gimme), data.kind_sentence]
    model = hierarchical_methods(
        data.description.design, data.correlations, analysis.labels.max() > 1 and data.given is None
    )
    if any(own.expected is not None for own in data.denoising):
        model.append(
            "Autoregressions were corrected for the bias of confound regression (Worsley et "
            "al., 2002)."
        )
    if gimme.search == "refined":
        weights = "The paths' weights were those of the hierarchical model."
        steps = [
            model,
            _default_subgroups(analysis),
            [*analysis.search_methods, *_constraints(gimme), weights],
        ]
    else:
        search = [*_unified_sem(data), *_constraints(gimme), *_published(gimme)]
        besides = "The following was estimated besides, and is no part of the published method."
        steps = [search, _departures(analysis, asked), [besides, *model]]
    return [" ".join(step) for step in (series, *steps, _evidence(analysis, resamples)) if step]
