"""The methods text of the comparisons. Each sentence stands only where the run did what it says."""

from collections.abc import Iterator, Mapping, Sequence

from bids_sgimme.comparison.contrasts import Design
from bids_sgimme.comparison.driver import Tester
from bids_sgimme.comparison.results import NetworkComparison
from bids_sgimme.comparison.sandwich import PRIOR_DF
from bids_sgimme.report.wording import joined

FDR = "the false discovery rate (Benjamini & Hochberg, 1995)"
_MODERATED = (
    f", corrected for leverage, and moderated across measures with {PRIOR_DF} prior degrees of "
    "freedom"
)
_OVER_VISITS = {
    "change": "Conditions were compared in pairs, by the change in each person who had both.",
    "trend": "The course over the visits was tested by a linear trend in their order, estimated "
    "within people from all the visits that each person had (Guillaume et al., 2014).",
    "curvature": "A quadratic term tested whether the course was bent.",
    "within": "A variable measured at each visit was split into the person's mean, which was "
    "compared between people, and the deviations from that mean, which were tested within people.",
}


def adjusted_for(covariates: Mapping[str, str]) -> str:
    """Return, for example, 'adjusted for age and mean_fd (motion)'."""
    names = [
        name if role == "named" or role.split()[-1] in name.lower() else f"{name} ({role})"
        for name, role in covariates.items()
    ]
    return f"adjusted for {joined(names)}" if names else "with no covariate"


def _tested(design: Design) -> str:
    column, by = design.question.column, design.question.by
    what = f"the interaction of {column} with {by}" if column and by else column or by
    families = f" from {design.n_families} families" if design.n_families else ""
    return f"{what} in {len(design.table)} people{families}, {adjusted_for(design.covariates)}"


def _errors(designs: Sequence[Design]) -> str:
    if any(design.n_families for design in designs):
        kind = "were clustered by family" + _MODERATED
    elif any(not c.has_one_row_each for own in designs for c in own.contrasts):
        kind = "were clustered by person" + _MODERATED
    else:
        kind = "allowed for unequal variances (HC2)"
    return (
        f"Sandwich standard errors {kind}, "
        "and degrees of freedom were Satterthwaite's (Bell & McCaffrey, 2002)."
    )


def _model(measures: str, designs: Sequence[Design]) -> Iterator[str]:
    kinds = {contrast.term.kind for design in designs for contrast in design.contrasts}
    first, *others = map(_tested, designs)
    yield f"{measures} was regressed by least squares on {first}."
    yield from (f"A separate model tested {other}." for other in others)
    yield from (sentence for kind, sentence in _OVER_VISITS.items() if kind in kinds)
    if any(design.censored_alike for design in designs):
        yield (
            "Usable length differed too much between the compared series to be adjusted for, so "
            "both sides were censored at the same time points."
        )
    yield _errors(designs)


def _permutations(designs: Sequence[Design], tester: Tester) -> Iterator[str]:
    whom = "family" if any(design.n_families for design in designs) else "person"
    yield (
        "Each family of measures was tested as a whole by the more extreme of the largest |t| and "
        f"the sum of t². Their null distributions came from {tester.n_permutations:,} sign flips, "
        f"by {whom}, of the tested regressor after adjustment for the covariates."
    )
    permuted = [c for design in designs for c in design.contrasts if c.is_permutable]
    if permuted:
        where = " within sites" if any(len(set(c.sites)) > 1 for c in permuted) else ""
        yield (
            f"Differences between people were also tested by as many permutations of it{where} "
            "(Winkler et al., 2014), and the larger p value is reported."
        )
    yield (
        "Permutations were stopped early where a result could no longer become significant (Besag "
        f"& Clifford, 1991). Single measures were corrected for {FDR} at {tester.alpha:g}, and "
        "family-wise p values came from the largest |t|."
    )


def regression_methods(measures: str, designs: Sequence[Design], tester: Tester) -> list[str]:
    """Describe the model and its tests, given what was regressed: 'Each measure', for example."""
    return [" ".join(_model(measures, designs)), " ".join(_permutations(designs, tester))]


def _further(results: Sequence[NetworkComparison]) -> Iterator[str]:
    families = results[0].tests["family"].drop(0).tolist()
    yield (
        "The test of all connections was the primary one. Further families of measures "
        f"({joined(families)}) were tested in the same way, each corrected for its own tests only."
    )
    for result in results:
        for row in result.matched.dropna(subset="p").itertuples():
            yield (
                f"As {result.design.question.name} was associated with head motion, its test was "
                f"repeated in {row.n_people} people selected by coarsened exact matching on "
                f"{row.motion} (Iacus et al., 2012)."
            )
    related = any(result.design.n_families for result in results)
    folds = joined(list(dict.fromkeys(f for own in results for f in own.prediction["folds"])), "or")
    yield (
        "Prediction used ridge regression with a fixed penalty and cross-validation (folds: "
        f"{folds}{', with relatives in the same fold' if related else ''}); covariates were "
        "regressed out within the training data. The detectable effect is the one that reached "
        "family-wise significance in 80% of the permuted data sets into which it was planted."
    )
    if results[0].design.question.conditions:
        yield "Test–retest reliability is ICC(3,1) (Shrout & Fleiss, 1979)."


def comparison_methods(results: Sequence[NetworkComparison], tester: Tester) -> list[str]:
    """Describe the comparisons of networks that were made."""
    measures = "The strength of every connection, estimated without regard to any label,"
    designs = [result.design for result in results]
    return [*regression_methods(measures, designs, tester), " ".join(_further(results))]


def screen_methods(has_relatives: bool) -> str:
    """Describe the exploratory screen."""
    errors = "clustered by family" if has_relatives else "that allow for unequal variances (HC2)"
    return (
        "In an exploratory screen, the strength of every connection was regressed on each "
        f"phenotype in turn, with standard errors {errors}. The table of screened phenotypes lists "
        f"the covariates of each. Tests were corrected for {FDR} within each phenotype, and not "
        "across them."
    )


def replication_methods(designs: Sequence[Design]) -> str:
    """Describe the test of a discovery's results in new people."""
    text = (
        "The model of a discovery sample was applied to these people, with no new search. Its "
        "shared connections were tested one-sided, in the direction that they had there, and "
        f"corrected for {FDR}."
    )
    if not designs:
        return text
    return (
        f"{text} Its tests were repeated: of {'; and of '.join(map(_tested, designs))}. "
        f"{_errors(designs)} The effects that had survived correction were tested singly in the "
        "same way. Each contrast was also tested as a whole, on one sum of each person's "
        "strengths, weighted by the discovery's effects over their variances."
    )
