"""The methods text of the refined search."""

from bids_sgimme import __version__
from bids_sgimme.gimme.refined.directions import LEVEL
from bids_sgimme.gimme.refined.pooling import LEAST_SIZE
from bids_sgimme.settings.gimme import Gimme

DESCRIPTION = (
    "Everyone was also given a strength on every connection, from the matrix logarithm of their "
    "shrunken correlations (after Varoquaux et al., 2010), with its split-half reliability."
)
_BAND = (
    "Each person's series were divided by the spectrum that their residuals had in "
    "common, and fitted by Whittle's likelihood within the band that they filled. Their "
    "autoregressions were estimated afterwards from the series as given."
)
_BOLD = (
    "A shared connection also had to keep that partial coherency given every set of up to three "
    "neighbours. Its direction was called supported only if the skew of the series showed it "
    f"across people at p < {LEVEL:g} (Hyvärinen & Smith, 2013), also among the half who moved "
    "least; all other directions are undetermined."
)
_LIKELIHOOD = (
    "A contemporaneous path's direction was called supported only if its reverse fitted clearly "
    "worse, and otherwise undetermined."
)


def _subgroups(gimme: Gimme) -> list[str]:
    if gimme.confirmatory:
        return [
            "Subgroups were specified in advance. They had paths of their own only between series "
            "whose strengths differed more than under permuted labels, with the family-wise error "
            f"held at α = {gimme.alpha:g}."
        ]
    found = (
        "Subgroups were used only if an excess-mass test (after Müller & Sawitzki, 1991) or a test "
        "of spacings found a gap in the leading components of the strengths, at α = "
        f"{gimme.alpha:g}, that noise or spikes did not explain. They were the most k-means "
        "classes of those components that were all separated by gaps."
    )
    return [found] * gimme.finds_subgroups


def refined_methods(gimme: Gimme, on_band: bool, denoised: bool) -> list[str]:
    """Describe the search; ``on_band`` and ``denoised`` say whether anyone's series were so."""
    sentences = [
        f"Paths were chosen by the refined search of bids-sgimme {__version__}, which keeps the "
        "group, subgroup and individual levels of S-GIMME (Gates et al., 2017) but not its votes.",
        *[_BAND] * on_band,
        *[
            "Tests allowed for the degrees of freedom that confound regression took, and "
            "autoregressions for its bias where the regressors were known (Worsley et al., 2002)."
        ]
        * denoised,
        "A path was shared if a random-effects test of people's own estimates was significant at "
        f"α = {gimme.alpha:g} with Bonferroni's correction for the candidate paths, their median "
        f"partial correlation exceeded {LEAST_SIZE:g}, and no more people seemed to lack it than "
        f"{1 - gimme.group_cutoff:.0%} of the group or {1 - gimme.subgroup_cutoff:.0%} of a "
        "subgroup.",
        _BOLD if gimme.signal == "bold" else _LIKELIHOOD,
        "Individual paths were added, dropped and reversed to minimise a penalised likelihood. "
        "Since the same data chose them, they have no standard errors.",
        DESCRIPTION,
    ]
    return sentences + _subgroups(gimme)
