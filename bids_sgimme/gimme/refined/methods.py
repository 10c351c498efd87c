"""The methods text of the refined search."""

from bids_sgimme import __version__
from bids_sgimme.gimme.refined.paths import PathSearch
from bids_sgimme.gimme.refined.pooling import DIRECTION_LEVEL, MIN_SIZE


def _series(search: PathSearch) -> list[str]:
    if not search.kind.filtered:
        return []
    whitened = (
        "For this search, each person's series were restricted to the band that the sample's "
        "series filled, and prewhitened by their mean spectrum."
    )
    if search.layout.nodes == search.layout.targets:
        return [whitened]
    return [whitened, "The exogenous inputs were regressed out first."]


def _further(search: PathSearch) -> list[str]:
    layout, p = search.layout, len(search.layout.targets)
    columns = search.further.any(axis=0)
    sources = {"the inputs": layout.node >= p, "lags beyond the first": layout.node < p}
    names = " and ".join(name for name, own in sources.items() if (own & columns).any())
    how = "stepwise, by the same tests, from the series as given"
    return [f"Paths from {names} were then chosen {how}."] if names else []


def _paths(search: PathSearch, divided: bool) -> list[str]:
    settings = search.settings
    subgroup = f" (or {1 - settings.subgroup_cutoff:.0%} of a subgroup)" if divided else ""
    test = (
        "a moderated t test of people's own partial correlations was significant at "
        f"α = {settings.alpha:g}, with Bonferroni's correction for {search.criteria.candidates:,} "
        f"candidates, and their distribution suggested that no more than "
        f"{1 - settings.group_cutoff:.0%} of the people{subgroup} lacked it"
    )
    if search.is_static:
        return [
            f"Two series were joined if their mean correlation exceeded {MIN_SIZE:g} in size by "
            "itself, given any one other series, and given all the others. Such a path was shared "
            f"if {test}.",
            "A person had a further path if it was significant at that level in the regressions of "
            "both series on their neighbours, and stood out from the other people's estimates.",
        ]
    likelihood = "Whittle likelihood" if search.kind.filtered else "likelihood"
    return [
        f"A path was shared if its median partial correlation exceeded {MIN_SIZE:g} in size, "
        f"{test}.",
        "Each person's further paths were added, dropped and reversed to minimise the penalised "
        f"{likelihood} of a unified structural equation model, with that critical value as the "
        "penalty of a path.",
    ]


def _directions(search: PathSearch) -> str:
    if search.kind.bold:
        return (
            "The direction of a shared path was called supported if the skew of the series showed "
            f"it across people (Hyvärinen & Smith, 2013), at a false discovery rate of "
            f"{DIRECTION_LEVEL:g}, and if their third and fourth moments gave no sign of a hidden "
            "cause, of symmetric or changing coupling, or of a global signal. All other directions "
            "were left undetermined."
        )
    if search.kind.filtered:
        return "Since filtering blurs the order of time, all directions were left undetermined."
    return (
        "A lagged path's direction was called supported if its source forecast its target in an "
        "unrestricted vector autoregression. A contemporaneous path's was called supported if it "
        "passed on the forecast part of its source as well as the innovation, and fitted better "
        "than its reverse. Where the target also forecast the source, as under a hidden cause or "
        "feedback, and in all other cases, the direction was left undetermined."
    )


def search_methods(search: PathSearch, divided: bool) -> list[str]:
    """Describe the search as it ran; ``divided`` says whether it looked for subgroups' paths."""
    return [
        f"The paths to draw were chosen by the refined search of bids-sgimme {__version__}, which "
        "keeps the group, subgroup and individual levels of S-GIMME (Gates et al., 2017) and "
        "replaces its votes by random-effects tests.",
        *_series(search),
        *_paths(search, divided),
        *_further(search),
        _directions(search),
    ]
