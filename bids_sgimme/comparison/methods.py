"""The methods text of the comparisons."""

from collections.abc import Mapping, Sequence

from bids_sgimme.comparison.contrasts import Design
from bids_sgimme.comparison.driver import Tester
from bids_sgimme.report.wording import joined

SCREEN_METHODS = (
    "In an exploratory screen, each person's strength on every connection was regressed on each "
    "phenotype in turn, adjusted for site, motion and usable length where these were known, with "
    "HC2 standard errors. The false discovery rate was controlled within each phenotype (Benjamini "
    "& Hochberg, 1995), and not across them."
)
REPLICATION_METHODS = (
    "The model of a discovery sample was applied to these people, with no new search. Its shared "
    "connections, and the effects that had survived correction, were tested one-sided in the "
    "direction that it had shown, controlling the false discovery rate (Benjamini and Hochberg, "
    "1995). Each contrast was also tested as a whole, on one sum of each person's strengths, "
    "weighted by the discovery's effects over their variances."
)
_CENSORED_ALIKE = (
    "Usable length differed too much between the compared series to be adjusted for, so both sides "
    "were censored at the same time points."
)
_RELIABILITY = (
    "One model described the series of all conditions, and what was regressed was each person's "
    "change between two of them. Reliability is ICC(3,1) (Shrout & Fleiss, 1979)."
)


def adjusted_for(covariates: Mapping[str, str]) -> str:
    """Return, for example, 'adjusted for age and mean_fd (motion)'."""
    names = [
        name if role in ("named", name.lower()) or role[-6:] in name else f"{name} ({role})"
        for name, role in covariates.items()
    ]
    return f"adjusted for {joined(names)}" if names else "with no covariate"


def comparison_methods(designs: Sequence[Design], tester: Tester) -> list[str]:
    """Describe the tests that were made."""
    models = "; ".join(
        f"on {own.question.name} in {len(own.table)} people, {adjusted_for(own.covariates)}"
        for own in designs
    )
    sentences = [
        "Everyone's strength on every connection, from one model that no label entered, was "
        f"regressed by least squares {models}.",
        *([_RELIABILITY] if any(own.question.by for own in designs) else []),
        *([_CENSORED_ALIKE] if any(own.censored_alike for own in designs) else []),
        "Standard errors are HC2, with Satterthwaite's degrees of freedom. The whole network was "
        "tested by the more extreme of the largest |t| and the sum of t², in "
        f"{tester.n_permutations:,} sign flips of the adjusted regressor and, between people, as "
        "many permutations of it within sites (Winkler et al., 2014); the larger p is reported. "
        "Single connections were corrected by the largest |t|, and for the false discovery rate "
        "(Benjamini & Hochberg, 1995). Summaries of each network, and plain correlations, were "
        "tested alike as families of their own.",
        "Prediction is by ridge regression with a fixed penalty, holding out whole sites or else "
        "ten random folds, with covariates regressed out by the training people alone. The "
        f"detectable effect is the one that reached a corrected p of {tester.alpha:g} in 80% of "
        "the permuted data sets into which it was planted.",
    ]
    return [" ".join(sentences)]
