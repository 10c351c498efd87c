"""The methods text of the comparisons. Each sentence stands only where the run did what it says."""

from collections.abc import Iterator, Mapping, Sequence

from bids_sgimme.comparison.contrasts import Design
from bids_sgimme.comparison.driver import Tester
from bids_sgimme.comparison.results import NetworkComparison
from bids_sgimme.comparison.sandwich import PRIOR_DF
from bids_sgimme.report.wording import joined

FDR = "the false discovery rate (Benjamini & Hochberg, 1995)"
_OVER_VISITS = {
    "change": "Conditions were compared in pairs, by the change in each participant who had both.",
    "trend": "The course over the visits was tested as a linear trend in their order, estimated "
    "within participants from all of their available visits (Guillaume et al., 2014).",
    "curvature": "A quadratic term tested for departures from a linear course.",
    "within": "Time-varying predictors were split into each participant's mean, for the "
    "between-person effect, and the deviations from that mean, for the within-person effect.",
}
#: The covariates that we measure, and the further families of measures, in words.
_COVARIATES = {"mean_fd": "mean head motion", "usable_length": "usable series length"}
_FAMILIES = {
    "summaries": "summaries of the connections",
    "correlations": "zero-order correlations",
    "measures": "network indices",
    "dimensions": "principal component scores",
    "autoregressions": "autoregressive coefficients",
}


def adjusted_for(covariates: Mapping[str, str]) -> str:
    """Return, for example, 'adjusted for age and mean_fd (motion)'."""
    names = [
        name if role == "named" or role.split()[-1] in name.lower() else f"{name} ({role})"
        for name, role in covariates.items()
    ]
    return f"adjusted for {joined(names)}" if names else "with no covariate"


def _in_words(covariate: str) -> str:
    return " ".join(_COVARIATES.get(word, word) for word in covariate.split(" "))


def _tested(design: Design) -> str:
    column, by = design.question.column, design.question.by
    what = f"the effect of {column or by}" if column or by else "whether its mean was zero"
    what = f"the interaction of {column} with {by}" if column and by else what
    families = f" from {design.n_families:,} families" if design.n_families else ""
    adjusted = adjusted_for({_in_words(name): role for name, role in design.covariates.items()})
    return f"{what} in {len(design.table):,} participants{families}, {adjusted}"


def _errors(designs: Sequence[Design]) -> str:
    kind = "Standard errors were heteroscedasticity-consistent (HC2)"
    related = any(design.n_families for design in designs)
    if related or any(not c.has_one_row_each for own in designs for c in own.contrasts):
        kind = (
            f"Standard errors were clustered by {'family' if related else 'participant'}, "
            f"corrected for leverage, and moderated across outcomes with {PRIOR_DF} prior degrees "
            "of freedom"
        )
    return f"{kind}, and tests used Satterthwaite's approximation (Bell & McCaffrey, 2002)."


def _model(measures: str, designs: Sequence[Design]) -> Iterator[str]:
    kinds = {contrast.term.kind for design in designs for contrast in design.contrasts}
    first, *others = map(_tested, designs)
    yield f"{measures} was the outcome of a linear regression that tested {first}."
    yield from (f"A separate model tested {other}." for other in others)
    yield from (sentence for kind, sentence in _OVER_VISITS.items() if kind in kinds)
    if any(design.censored_alike for design in designs):
        yield (
            "Because the compared series differed too much in usable length for adjustment, the "
            "same time points were censored in each."
        )
    yield _errors(designs)


def _permutations(designs: Sequence[Design], tester: Tester) -> Iterator[str]:
    whom = "family" if any(design.n_families for design in designs) else "participant"
    yield (
        "An omnibus test across outcomes combined the maximum |t| and the sum of t², taking the "
        f"more extreme of the two. Its null distribution came from {tester.n_permutations:,} "
        f"random sign flips, by {whom}, of the covariate-adjusted predictor (a wild bootstrap)."
    )
    permuted = [c for design in designs for c in design.contrasts if c.is_permutable]
    if permuted:
        where = " within sites" if any(len(set(c.sites)) > 1 for c in permuted) else ""
        yield (
            "Between-person effects were also tested by the same number of permutations of the "
            f"predictor{where} (Winkler et al., 2014), and the larger p value is reported."
        )
    yield (
        "Resampling was sequential, and stopped once a result could no longer reach significance "
        f"(Besag & Clifford, 1991). Tests of single outcomes were corrected for {FDR} at q = "
        f"{tester.alpha:g}, and family-wise p values were obtained from the maximum |t|."
    )


def regression_methods(measures: str, designs: Sequence[Design], tester: Tester) -> list[str]:
    """Return a paragraph on the model of ``measures``, such as 'Each measure', and one on tests."""
    return [" ".join(_model(measures, designs)), " ".join(_permutations(designs, tester))]


def _secondary(results: Sequence[NetworkComparison]) -> Iterator[str]:
    families = [_FAMILIES.get(name, name) for name in results[0].tests["family"].drop(0)]
    yield (
        "The omnibus test of the connections was the primary analysis. Secondary sets of outcomes "
        f"({joined(families)}) were tested in the same way, with correction within each set."
    )
    for result in results:
        for row in result.matched.dropna(subset="p").itertuples():
            yield (
                f"Because {result.design.question.name} was associated with head motion, its test "
                f"was repeated in {row.n_people} participants selected by coarsened exact matching "
                f"on {_in_words(str(row.motion))} (Iacus et al., 2012)."
            )
    yield (
        "The minimum detectable effect was estimated by adding effects of known size to resampled "
        "data, as the size that reached family-wise significance in 80% of the data sets."
    )
    if results[0].design.question.conditions:
        yield "Test–retest reliability was measured by ICC(3,1) (Shrout & Fleiss, 1979)."


def _prediction(results: Sequence[NetworkComparison]) -> str:
    related = any(result.design.n_families for result in results)
    kinds = dict.fromkeys(kind for own in results for kind in own.prediction["folds"])
    folds = joined([kind.replace(" ", " folds formed ", 1) for kind in kinds], "or")
    return (
        "Out-of-sample prediction from the connections was assessed by ridge regression with a "
        f"fixed penalty, cross-validated in {folds}"
        f"{', with relatives kept in the same fold' if related else ''}."
        + (
            " Covariates were regressed out within the training data."
            if any(own.design.covariates for own in results)
            else ""
        )
    )


def comparison_methods(results: Sequence[NetworkComparison], tester: Tester) -> list[str]:
    """Describe the comparisons of networks that were made."""
    measures = "The strength of each connection, estimated without shrinkage and blind to the "
    designs = [result.design for result in results]
    paragraphs = regression_methods(f"{measures}predictors,", designs, tester)
    return [*paragraphs, " ".join(_secondary(results)), _prediction(results)]


def screen_methods(has_relatives: bool) -> str:
    """Describe the exploratory screen."""
    errors = "clustered by family" if has_relatives else "robust to heteroscedasticity (HC2)"
    return (
        "In an exploratory screen, the strength of each connection was regressed on each "
        "participant characteristic in turn, with the covariates that are listed beside its "
        f"results and standard errors {errors}. Tests were corrected for {FDR} within each "
        "characteristic, but not across characteristics."
    )


def replication_methods(designs: Sequence[Design], n_findings: int) -> list[str]:
    """Describe the test in new people of a discovery, with its findings on single connections."""
    text = (
        "The model from the discovery sample was applied to the replication sample without "
        "re-estimation. The discovery sample's shared connections were tested one-sided, with the "
        f"sign that they had there, and corrected for {FDR}."
    )
    if not designs:
        return [text]
    score = (
        "For each contrast of the discovery sample, participants were scored by a weighted sum of "
        "their connection strengths, whose weights were the discovery sample's effects divided by "
        "their variances."
    )
    sentences = [score, *_model("This score", designs)]
    sentences.append("These tests were one-sided, and corrected for the false discovery rate.")
    if n_findings:
        sentences.append(
            "Effects on single connections that had been significant after correction in the "
            f"discovery sample (n = {n_findings:,}) were tested in the same way."
        )
    return [text, " ".join(sentences)]
