"""The methods text of latent profiles and trajectories. It describes one run, step by step."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from bids_sgimme import __version__
from bids_sgimme.mixtures.existence.assessment import ALPHA, NULL_SAMPLES
from bids_sgimme.mixtures.fitting.search import OTHER_STARTS
from bids_sgimme.report.wording import counted, joined
from bids_sgimme.settings.mixtures import Classes, Growth, Profiles

if TYPE_CHECKING:  # it imports scikit-learn, for which the other commands should not wait
    from bids_sgimme.mixtures.findings import Findings

_VARIANCES = {
    "pooled": "conditionally independent indicators and variances equal across classes",
    "free": "conditionally independent indicators and class-specific variances",
    "shared_full": "one covariance matrix for all classes",
    "free_full": "class-specific covariance matrices",
}
_RANDOM_EFFECTS = {
    "shared": "random intercepts and slopes, and all variances equal across classes",
    "free": "random intercepts and slopes, and all variances free in each class",
    "free_random": "random intercepts and slopes that varied by class, and one residual variance",
    "lcga": "no random effects, and one residual variance",
}
_CURVES = {"linear": "linear", "quadratic": "quadratic", "spline": "a natural cubic spline"}


def _paragraph(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _models(fit: pd.DataFrame, structures: dict[str, str]) -> str:
    """Describe the models that were fitted, and their estimation."""
    fit = fit.dropna(subset="loglik")
    largest = fit.loc[fit["n_classes"].idxmax()]
    variances = ", or with ".join(structures[name] for name in fit["structure"].unique())
    if largest["n_classes"] == 1:
        return f"The model had one class, with {variances}, and was fitted by maximum likelihood."
    text = (
        f"Models with 1 to {largest['n_classes']} classes were fitted, with {variances}. Each was "
        f"estimated by maximum likelihood from {counted(largest['n_starts'], 'random start')}"
    )
    if largest["starts_continued"] < largest["n_starts"]:
        text += (
            ", which were screened on random subsamples; the best "
            f"{largest['starts_continued']} were continued on the whole sample"
        )
    return f"{text}."


def _profile_model(settings: Profiles, findings: "Findings") -> str:
    facts, fit = findings.facts, findings.tables["fit"]
    sentences = [
        f"Latent profiles of {joined(findings.model.indicators_)} were estimated in "
        f"{findings.model.statistics_['n']:,} participants with bids-sgimme {__version__}, "
        "following a published framework (Arnett & Flaherty, 2022)."
    ]
    if settings.standardize_indicators:
        sentences.append("The indicators were standardised.")
    if settings.reverse_indicators:
        sentences.append(f"The scale of {joined(settings.reverse_indicators)} was reversed.")
    if settings.winsorize:
        count = facts["Winsorized"]
        sentences.append(
            f"Values beyond {settings.winsorize:g} SD (n = {count:,}) were winsorized."
        )
    if facts["MissingValues"]:
        sentences.append(
            f"Missing values (n = {facts['MissingValues']:,}) were handled by full-information "
            "maximum likelihood, under the assumption that they were missing at random."
        )
    sentences.append(_models(fit, _VARIANCES))
    given = {"fixed means": settings.fixed_means, "fixed variances": settings.fixed_variances}
    given |= {"equal means": settings.equal_means}
    if listed := [f"{name} {' '.join(map(str, own))}" for name, own in given.items() if own]:
        sentences.append(f"All models were constrained to {joined(listed)}.")
    if "sensitivity" in findings.tables:
        sentences.append(
            "As a sensitivity analysis, the model was refitted under other constraints."
        )
    if "jointmeans" in findings.tables:
        names = findings.tables["jointmeans"]["variable"].unique()[findings.model.n_features_in_ :]
        sentences.append(f"It was compared with a joint model that also included {joined(names)}.")
    return _paragraph(*sentences)


def _growth_model(findings: "Findings", followed: str, time: str) -> str:
    facts, fit = findings.facts, findings.tables["fit"].query("method == 'growth'")
    curves = [_CURVES[name] for name in fit.dropna(subset="loglik")["curve"].unique()]
    shapes = f"The mean trajectory of each class was {joined(curves, 'or')}"
    if "Knots" in facts:
        shapes += f" with knots at {joined([f'{knot:.4g}' for knot in facts['Knots']])}"
    if len(curves) > 1:
        shapes += ", and BIC chose among these for each number of classes"
    return _paragraph(
        f"Growth mixture models (Muthén & Shedden, 1999) of {followed} over {time} were estimated "
        f"with bids-sgimme {__version__} from {len(findings.tables['visits']):,} visits of "
        f"{findings.model.statistics_['n']:,} participants, with individually varying times.",
        f"{shapes}.",
        f"Time was centred at {facts['TimeOrigin']:g}.",
        _models(fit, _RANDOM_EFFECTS),
    )


def _choice(findings: "Findings", asked: int | None) -> str:
    facts, fit, model = findings.facts, findings.tables["fit"], findings.model
    described = f"The model with {counted(model.n_classes, 'class', 'classes')}"
    if curve := getattr(model, "curve", None):
        described += f", in which each trajectory was {_CURVES[curve]},"
    sentences = []
    if facts["MostClassesTried"] > 1:
        by_bic, most = facts["ClassesByBIC"], facts["MostClassesTried"]
        sentences.append(
            "The Bayesian information criterion (BIC) was lowest with "
            f"{counted(by_bic, 'class', 'classes')}"
            f"{', the largest number that was fitted' if by_bic == most else ''}."
        )
    if "lrt" in fit:
        sentences.append(
            "Successive numbers of classes were compared by a bootstrap likelihood-ratio test with "
            f"up to {facts['Replicates']} samples, stopped sequentially (Besag & Clifford, 1991)."
        )
    tested = "existence_p" in fit
    if tested:
        sentences.append(
            "Because skewed data also favour several classes, classes were accepted as distinct "
            "only if the density between neighbouring classes, along their discriminant axis, was "
            "lower than expected both under a uniform distribution and in "
            f"{NULL_SAMPLES} samples from a single-population Gaussian copula with the observed "
            f"marginal distributions (α = {ALPHA:g})."
        )
    how = "specified by the analyst" if asked else "selected by this test" if tested else "retained"
    sentences.append(f"{described} was {how}.")
    if facts["Continuum"]:
        sentences.append(
            f"The {facts['ClassesByBIC']} classes that BIC preferred are reported as a summary of "
            "a continuum, not as distinct groups."
        )
    return _paragraph(*sentences, "Standard errors were obtained from the observed information.")


def _outcomes(settings: Classes, tables: dict[str, pd.DataFrame]) -> str:
    methods, sentences = set(tables["outcomes"]["method"]) if "outcomes" in tables else (), []
    if "bch" in methods:
        sentences.append(
            f"The classes were compared on {joined(tables['outcomes']['variable'].unique())} by "
            "the BCH method (Bolck et al., 2004), with sandwich standard errors and control of the "
            "false discovery rate (Benjamini & Hochberg, 1995)."
        )
    if "draws" in methods:
        sentences.append(
            f"Class means were {'also ' if sentences else ''}estimated from {settings.class_draws} "
            "pseudo-class draws, pooled by Rubin's rules."
        )
    if "prediction" in tables:
        source = "individual trajectories" if isinstance(settings, Growth) else "the indicators"
        sources = f"the classes and from {source}" if methods else source
        sentences.append(
            f"Each outcome was predicted from {sources} by linear regression, with leave-one-out "
            "cross-validation."
        )
    return _paragraph(*sentences)


def _covariates(findings: "Findings") -> str:
    tables, sentences = findings.tables, []
    if "effects" in tables:
        how = "in a latent growth model"
        if findings.model.n_classes > 1:
            how = "as common to all classes, in a model in which they also predicted class"
        sentences.append(
            f"The effects of {joined(tables['effects']['variable'].unique())} on the intercept and "
            f"the slope were estimated {how}, with Wald tests adjusted for the false discovery "
            "rate."
        )
    if "regressiontests" in tables:
        sentences.append(
            f"Class was regressed on {joined(tables['regressiontests']['variable'].tolist())} by "
            "the maximum-likelihood three-step method (Vermunt, 2010), with a likelihood-ratio "
            "test of each covariate, adjusted for the false discovery rate."
        )
    if "OneStep" in findings.facts:
        sentences.append("The regression of class on the covariates was estimated in one step too.")
    return _paragraph(*sentences)


def _other_methods(settings: Growth, facts: dict[str, Any]) -> str:
    if "VisitsMatchedBy" not in facts:
        return ""
    return (
        "Following a published comparison of methods (Martin & von Oertzen, 2015), the visits were "
        f"aligned by {facts['VisitsMatchedBy']}, and participants were also clustered by Gaussian "
        "finite mixtures, by k-means of all visits, and by k-means of the first visit. The number "
        "of clusters was chosen by BIC for the mixtures and by the mean silhouette for k-means, "
        f"each with {min(OTHER_STARTS, settings.growth_starts)} random starts."
    )


def methods_text(settings: Classes, findings: "Findings", about: dict[str, Any]) -> list[str]:
    """Return the paragraphs that describe either analysis."""
    if isinstance(settings, Growth):
        model = _growth_model(findings, about["Followed"], about["Time"])
        asked, others = settings.n_trajectories, _other_methods(settings, findings.facts)
    else:
        assert isinstance(settings, Profiles)
        model, asked, others = _profile_model(settings, findings), settings.n_profiles, ""
    auxiliary = _outcomes(settings, findings.tables), _covariates(findings)
    return [text for text in (model, _choice(findings, asked), *auxiliary, others) if text]
