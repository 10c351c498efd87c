"""The methods text of S-GIMME, from the settings that were used."""

from collections import Counter
from collections.abc import Sequence

from bids_sgimme import __version__
from bids_sgimme.core.short_runs import SHORT
from bids_sgimme.gimme.inputs.prepare import Prepared
from bids_sgimme.gimme.model_methods import RESPONSE_METHOD, model_methods
from bids_sgimme.gimme.refined_methods import DESCRIPTION, refined_methods
from bids_sgimme.gimme.sampled_clustering import MOST_EXACT
from bids_sgimme.settings.gimme import Gimme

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


def _published(gimme: Gimme, fiml: bool) -> list[str]:
    whose = {
        "group": "by",
        "individual": "for each person alone, by the individual search of",
        "pooled": "for everyone's pooled series, by the individual search of",
    }[gimme.scope]
    sentences = [
        *model_methods(gimme, fiml),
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
    return [stability] * bool(resamples) + [comparisons]


def size_methods(many_regions: bool, clustering: str) -> list[str]:
    """Describe what the size of the data changed."""
    regions = "With so many variables, fit indices did not end the individual search."
    people = (
        f"A random sample of {MOST_EXACT:,} people was clustered, and each other person joined the "
        "subgroup to which they added the most modularity."
    )
    return [regions] * many_regions + [people] * (clustering == "sampled")


def gimme_methods(
    gimme: Gimme,
    resamples: int,
    fiml: bool = False,
    departures: Sequence[str] = (),
    *,
    on_band: bool = False,
    denoised: bool = False,
) -> list[str]:
    """Describe the search in one paragraph, and the steps around it in another."""
    if gimme.search == "refined" and not gimme.as_published:
        search, around = refined_methods(gimme, fiml, on_band, denoised), []
    else:
        search, around = _published(gimme, fiml), _ours(gimme)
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
