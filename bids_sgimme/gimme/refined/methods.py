"""The methods text of the refined search."""

from bids_sgimme import __version__
from bids_sgimme.gimme.refined.paths import PathSearch
from bids_sgimme.gimme.refined.pooling import DIRECTION_LEVEL, MIN_SIZE


def _series(search: PathSearch) -> list[str]:
    if not search.kind.filtered:
        return []
    whitened = (
        "For this search, each participant's series were restricted to the frequency band in which "
        "the sample had power, and prewhitened by their mean spectrum."
    )
    if search.layout.nodes == search.layout.targets:
        return [whitened]
    return [whitened, "The exogenous variables were regressed out first."]


def _further(search: PathSearch) -> list[str]:
    layout, p = search.layout, len(search.layout.targets)
    columns = search.further.any(axis=0)
    sources = {"exogenous variables": layout.node >= p, "lags beyond the first": layout.node < p}
    names = " and ".join(name for name, own in sources.items() if (own & columns).any())
    how = "stepwise by the same tests, without prewhitening"
    return [f"Paths from {names} were then selected {how}."] if names else []


def _paths(search: PathSearch, divided: bool) -> list[str]:
    settings = search.settings
    subgroup = (
        f" Subgroup paths had to meet the same criteria, in {settings.subgroup_cutoff:.0%} of a "
        "subgroup."
    )
    test = (
        "participants' partial correlations differed from zero in a moderated t test "
        f"(α = {settings.alpha:g}, with Bonferroni's correction for {search.criteria.candidates:,} "
        "candidate paths), and their distribution indicated that it was present in at least "
        f"{settings.group_cutoff:.0%} of participants.{subgroup if divided else ''}"
    )
    if search.is_static:
        return [
            "A pair of variables was a candidate for a path if its mean correlation exceeded "
            f"{MIN_SIZE:g} in absolute value unconditionally, given each single other variable, "
            f"and given all others. A candidate was selected for the group if {test}",
            "An individual path was added if it was significant at the same corrected level in the "
            "participant's own nodewise regressions, against an empirical null distribution from "
            "the other participants.",
        ]
    likelihood = "Whittle likelihood" if search.kind.filtered else "likelihood"
    return [
        "A path was selected for the group if its median partial correlation exceeded "
        f"{MIN_SIZE:g} in absolute value, {test}",
        f"Individual paths were added, removed and reversed to maximise the penalised {likelihood} "
        "of each participant's unified structural equation model, with the corrected critical "
        "value of χ² as the penalty for each path.",
    ]


def _directions(search: PathSearch, with_motion: bool) -> str:
    if search.kind.bold:
        still = ", and if it held without the participants whose head motion exceeded the median"
        return (
            "The direction of each shared path was tested across participants from the skewness of "
            f"the series (Hyvärinen & Smith, 2013), at a false discovery rate of "
            f"{DIRECTION_LEVEL:g}. A direction was reported only if the third and fourth moments "
            "gave no sign of an unmeasured common cause, of reciprocal or time-varying coupling, "
            f"or of a global signal{still if with_motion else ''}. All other paths are reported as "
            "undirected."
        )
    if search.kind.filtered:
        return "Because filtering obscures temporal order, all paths are reported as undirected."
    return (
        "A direction was reported for a lagged path if its source predicted its target in an "
        "unrestricted vector autoregression. A direction was reported for a contemporaneous path "
        "if both the predictable and the unpredictable part of its source reached the target, and "
        "if it fitted better than its reverse. Directions were withheld where the target also "
        "predicted the source, which suggests feedback or an unmeasured common cause. All other "
        "paths are reported as undirected."
    )


def search_methods(search: PathSearch, divided: bool, with_motion: bool) -> list[str]:
    """Return a paragraph on the search, with subgroups if ``divided``, and one on directions."""
    selection = [
        f"Paths were selected by the refined search of bids-sgimme {__version__}, an adaptation of "
        "subgrouping group iterative multiple model estimation (S-GIMME; Gates et al., 2017) that "
        "uses random-effects tests in place of counts of significant participants.",
        *_series(search),
        *_paths(search, divided),
        *_further(search),
    ]
    return [" ".join(selection), _directions(search, with_motion)]
