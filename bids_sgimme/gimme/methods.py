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
from bids_sgimme.gimme.model.dimensions import MIN_FAMILIES
from bids_sgimme.gimme.model.methods import (
    dimension_methods,
    estimation_methods,
    validation_methods,
)
from bids_sgimme.report.wording import counted
from bids_sgimme.settings.gimme import Gimme
from bids_sgimme.settings.model import Modelling
from bids_sgimme.settings.syntax import measurement_model, prior_paths
from bids_sgimme.signals.base import StudyJob

RESPONSE_METHOD = (
    "The series from which a response was estimated, and its smoothness, were chosen by marginal "
    "likelihood under AR(1) noise. The canonical double-gamma response was used for participants "
    "in whom no series responded."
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
    centred = " of centred variables" if settings.centers_products else ""
    sentences = {
        f"A measurement model ({measured}) was fitted in each participant, with loadings from "
        f"{_LOADINGS[settings.latent_estimator]}. Paths were selected between the "
        f"{settings.latent_scores} factor scores, and then re-estimated by model-implied "
        "instrumental variables.": factors,
        f"The event series ({', '.join(settings.convolve)}) were convolved with each participant's "
        "own haemodynamic response, estimated as a smoothed finite impulse response of "
        f"{settings.response_length:g} s.": settings.convolve,
        RESPONSE_METHOD: settings.convolve,
        "Variables were standardised within each participant.": settings.zscore,
        f"The model treated {', '.join(settings.inputs)} as exogenous.": settings.inputs,
        f"Product terms{centred} ({', '.join(settings.products)}) were added as exogenous "
        "variables.": settings.products,
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def _constraints(settings: Modelling) -> list[str]:
    given, outcomes = ", ".join(map(str, prior_paths(settings.paths))), ", ".join(settings.outcome)
    sentences = {
        f"No paths were allowed from {outcomes} to other variables.": settings.outcome,
        f"The following paths were specified in advance: {given}.": settings.paths,
        "Where paths fitted equally well, each was followed.": settings.multiple_solutions,
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def _unified_sem(data: ModelData) -> list[str]:
    settings = data.settings
    lags = "lag-1" if settings.lags == 1 else f"lag-1 to lag-{settings.lags}"
    autoregressions = " with free autoregressive paths" if settings.ar else ""
    sentences = [
        f"{'The pooled sample' if settings.scope == 'pooled' else 'Each participant'}'s "
        f"{_MODELS[settings.model].format(lags)}{autoregressions}, "
        "by maximum likelihood."
    ]
    if any(data.observed.gaps):
        sentences.append("Missing values were handled by full-information maximum likelihood.")
    return sentences


_STOPS = {
    "standard": "until fit was excellent or no path was significant",
    "significance": "until no path was significant",
    "model fit": "until fit was excellent",
}


_CLUSTERED_ON = {
    "paths": "the number of significant paths that they shared with the same sign",
    "correlations": "the similarity of their lag-0 correlations",
    "lagged correlations": "the similarity of their lag-0 and lag-1 correlations",
}


def _level(gimme: Gimme) -> str:
    ways = {
        "people": "with Bonferroni's correction for the number of participants",
        "paths": "with Bonferroni's correction for the number of candidate paths",
        "fdr": "with control of the false discovery rate (Benjamini & Hochberg, 1995)",
    }
    if gimme.group_correction in ways:
        return f"at α = {gimme.alpha:g} {ways[gimme.group_correction]}"
    return f"at a level of {gimme.group_correction}"


def _subgrouping(gimme: Gimme) -> str:
    method = {"walktrap": "the Walktrap algorithm (Pons & Latapy, 2005)"}.get(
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
        f"Following S-GIMME (Gates et al., 2017), participants were clustered by {method} on "
        f"{_CLUSTERED_ON[gimme.similarity]}{kind}{thinned}"
    )
    return (
        f"{'Subgroups were specified in advance' if gimme.confirmatory else how}. A path was added "
        f"for a subgroup if it was significant in more than {gimme.subgroup_cutoff:.0%} of its "
        "members."
    )


def _published(gimme: Gimme, divided: bool) -> list[str]:
    whose = {
        "group": "by",
        "individual": "for each participant separately, by the individual search of",
        "pooled": "for the pooled series, by the individual search of",
    }[gimme.scope]
    sentences = [
        f"Paths were selected {whose} group iterative multiple model estimation (GIMME; Gates & "
        f"Molenaar, 2012), as implemented in bids-sgimme {__version__}.",
    ]
    if gimme.scope == "group":
        sentences.append(
            "A path was added for the group if its modification index was significant in more "
            f"than {gimme.group_cutoff:.0%} of participants, {_level(gimme)}."
        )
    if gimme.scope == "group" and gimme.direction_cutoff:
        sentences.append(
            "A shared contemporaneous path also had to have a higher modification index than its "
            f"reverse in {gimme.direction_cutoff:.0%} of participants."
        )
    if divided or (gimme.finds_subgroups and gimme.as_published):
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
            f"Fit was considered excellent when at least {gimme.n_excellent} of 4 criteria were "
            f"met: RMSEA ≤ {gimme.rmsea_cutoff:g}, SRMR ≤ {gimme.srmr_cutoff:g}, NNFI ≥ "
            f"{gimme.nnfi_cutoff:g} and CFI ≥ {gimme.cfi_cutoff:g}."
        )
    return sentences


def _departures(analysis: Analysis, asked: Gimme) -> list[str]:
    """Say where the published search went otherwise than in the paper."""
    data, gimme, sentences = analysis.data, analysis.data.settings, []
    if data.search_note:
        sentences.append("Individual paths are reported without standard errors.")
    elif gimme.stop != asked.stop:
        sentences.append(
            "Because of the number of variables, fit indices were not used to end the search."
        )
    if data.factors.max() > 1:
        sentences.append(
            "In a departure from the published method, tests and fit indices used an effective "
            "sample size, which allowed for the autocorrelation of each participant's residuals "
            "(Bartlett's correction) and for the degrees of freedom lost to denoising. In the "
            "tests of shared paths, this correction was applied only as far as was needed to keep "
            "the error rate of the decision across participants at α."
        )
    if gimme.confirmatory and not gimme.as_published:
        sentences.append(
            "A subgroup path was retained only if it differed between the subgroups in a "
            "permutation test."
        )
    if analysis.clustering == "sampled":
        sentences.append(
            f"A random sample of {MOST_EXACT:,} participants was clustered, and each of the others "
            "was assigned to the subgroup to which they added the most modularity."
        )
    return sentences


def _gap_test(analysis: Analysis, features: str) -> list[str]:
    """Describe the test of whether subgroups exist, if it was made, and how it came out."""
    data, gimme = analysis.data, analysis.data.settings
    untested = gimme.as_published or gimme.confirmatory or len(data.people.ids) < FEWEST_TESTED
    if untested or not gimme.finds_subgroups:
        return []
    who = ", in one participant from each family" if has_relatives(data.families) else ""
    sentences = [
        f"The existence of subgroups was tested on the leading principal components of {features}"
        f"{who}. The test combined the excess-mass statistic for multimodality (Müller & Sawitzki, "
        f"1991) with a test of the spacings in the tails (α = {gimme.alpha:g})."
    ]
    if cause := analysis.test.cause:
        sentences.append(
            f"A division that was attributable to {cause} in the data was projected out, and the "
            "test was repeated."
        )
    if not analysis.divided:
        sentences.append("It found no subgroups, so the sample was analysed as one group.")
    return sentences


def _default_subgroups(analysis: Analysis) -> list[str]:
    gimme = analysis.data.settings
    if gimme.confirmatory:
        return [
            "Subgroups were specified in advance, and played no part in the shrinkage. A "
            "connection could become a subgroup path only if it differed between the subgroups in "
            f"a permutation test (family-wise α = {gimme.alpha:g})."
        ]
    sentences = _gap_test(analysis, "the connection strengths")
    if analysis.divided:
        sentences.append(
            f"Participants were then divided into {analysis.labels.max()} subgroups by k-means "
            "clustering of those components, with the largest k at which all clusters were "
            "separated."
        )
    return sentences


def _stability(analysis: Analysis, resamples: int) -> list[str]:
    who = "families" if has_relatives(analysis.data.families) else "participants"
    sentence = (
        f"To assess stability, the search was repeated in {resamples:,} random subsamples of 80% "
        f"of the {who}, each with a circular block bootstrap of the time points."
    )
    return [sentence] if resamples else []


def _contrasts(analysis: Analysis, job: StudyJob) -> list[str]:
    what = "measures of data quality"
    if set(job.study.phenotypes) - {analysis.data.settings.subgroup_column}:
        what += " and on participant characteristics"
    permuted = (
        "permuting whole families" if has_relatives(analysis.data.families) else "permutation"
    )
    sentence = (
        f"The subgroups were compared on {what} by Kruskal–Wallis tests or, for categories, by "
        f"chi-squared tests evaluated by {permuted}, with control of the false discovery rate "
        "(Benjamini & Hochberg, 1995)."
    )
    return [sentence] if analysis.labels.max() > 1 else []


def _preparation(prepared: Prepared) -> list[str]:
    """Say which trends were removed, and whose short runs were centred together."""
    total, sentences = len(prepared.sample.ids), []
    for degree, count in sorted(Counter(prepared.trends.values()).items()):
        whose = "" if count == total else f" of {count:,} of the {total:,} participants"
        sentences.append(
            f"A {'linear' if degree == 1 else 'quadratic'} trend over time was removed from the "
            f"series{whose}."
        )
    if prepared.joined:
        sentences.append(
            f"In {counted(len(prepared.joined), 'participant')}, runs of fewer than {SHORT} time "
            "points were centred on a common mean, and lagged effects did not span them."
        )
    return sentences


def _hierarchical(analysis: Analysis, noun: str) -> list[list[str]]:
    """Return the paragraphs on the hierarchical model, its check, and the dimensions."""
    data, n_families = analysis.data, len(set(analysis.data.families.tolist()))
    pooled_apart = analysis.labels.max() > 1 and data.given is None
    model = estimation_methods(data.description.design, data.correlations, pooled_apart, noun)
    if any(own.expected is not None for own in data.denoising):
        model.append(
            "Autocorrelations were corrected for the bias that confound regression causes "
            "(Worsley et al., 2002)."
        )
    return [
        [data.kind_sentence, *model] if data.kind.filtered else model,
        validation_methods(len(data.people.ids), n_families),
        dimension_methods(len(analysis.dimensions.names)) if n_families >= MIN_FAMILIES else [],
    ]


def gimme_methods(analysis: Analysis, job: StudyJob, resamples: int) -> list[str]:
    """Return a paragraph for each step of this run."""
    data, gimme = analysis.data, analysis.data.settings
    model, *checks = _hierarchical(analysis, job.variable_noun)
    stability, contrasts = _stability(analysis, resamples), _contrasts(analysis, job)
    if gimme.search == "refined":
        weights = "Path weights were taken from the hierarchical model."
        search, *directions = analysis.search_methods
        steps = [
            model,
            *checks,
            _default_subgroups(analysis) + contrasts,
            [search, *_constraints(gimme), weights],
            directions,
            stability,
        ]
    else:
        besides = "A second model, which is no part of the published method, was also estimated."
        steps = [
            [*_unified_sem(data), *_constraints(gimme), *_published(gimme, analysis.divided)],
            _departures(analysis, job.settings.gimme),
            _gap_test(analysis, "participants' partial correlations") + contrasts,
            stability,
            [besides, *model],
            *checks,
        ]
    series = [*_preparation(data.prepared), *_variables(gimme)]
    return [" ".join(step) for step in (series, *steps) if step]
