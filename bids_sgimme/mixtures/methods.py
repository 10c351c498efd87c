"""The methods text of latent profiles and trajectories."""

from typing import TYPE_CHECKING, Any

from bids_sgimme import __version__
from bids_sgimme.mixtures.existence.assessment import ALPHA, NULL_SAMPLES
from bids_sgimme.mixtures.fitting.bootstrap import STARTS
from bids_sgimme.mixtures.fitting.search import (
    CONTINUED,
    OTHER_STARTS,
    SCREENED,
    SHORT,
    is_screened,
)
from bids_sgimme.settings.mixtures import Classes, Growth, Profiles

if TYPE_CHECKING:  # it imports scikit-learn, for which the other commands should not wait
    from bids_sgimme.mixtures.findings import Findings

_VARIANCES = {
    "pooled": "independent indicators whose variances the classes share",
    "free": "independent indicators with variances for each class",
    "shared_full": "one covariance matrix for all classes",
    "free_full": "a covariance matrix for each class",
}
_RANDOM_EFFECTS = {
    "shared": "random intercepts and slopes, and all variances shared by the classes",
    "free": "random intercepts and slopes, and all variances free in each class",
    "free_random": "random intercepts and slopes that vary by class, and one residual variance",
    "lcga": "no random effects, and one residual variance",
}


def _choice(findings: "Findings", asked: int | None, starts: int) -> str:
    count = findings.model.n_classes
    text = f"Each was estimated by maximum likelihood from {starts:,} random starts. "
    if is_screened(n := findings.model.solution_.model.n, starts):
        text += (
            f"Each start had {SHORT} steps on {min(n, SCREENED):,} of the people, and the best "
            f"{CONTINUED} distinct solutions were continued on everyone. "
        )
    model = f"The model with {count} class{'es' if count > 1 else ''}"
    if asked or "ClassesSupported" not in findings.facts:
        return f"{text}{model} {'was chosen by the analyst' if asked else 'had the lowest BIC'}."
    return (
        f"{text}BIC was lowest at {findings.facts['ClassesByBIC']}. Up to that number, "
        "classes were accepted only if people were scarcer between neighbouring classes, "
        f"on their discriminant axis, than both a flat density and {NULL_SAMPLES} samples from a "
        f"Gaussian copula with the data's margins explained (α = {ALPHA:g}). {model} was chosen "
        "by this test."
    )


def _auxiliary(settings: Classes, findings: "Findings") -> list[str]:
    parts = []
    if "outcomes" in findings.tables:
        parts.append(
            "Outcomes were compared between classes with BCH weights (Bolck et al., 2004) and "
            "sandwich standard errors, with Welch's degrees of freedom and the false "
            "discovery rate adjusted over outcomes, and with "
            f"{settings.class_draws} pseudo-class draws pooled by Rubin's rules."
        )
    if "regression" in findings.tables:
        parts.append(
            "Class was regressed on covariates by the maximum-likelihood three-step method "
            "(Vermunt, 2010), and in one step together with the classes."
        )
    return [" ".join(parts)] if parts else []


def _preparation(settings: Profiles, findings: "Findings") -> str:
    text = "Indicators were standardised. " if settings.standardize_indicators else ""
    if settings.reverse_indicators:
        text += f"{', '.join(settings.reverse_indicators)} were reversed. "
    if settings.winsorize:
        count = findings.facts["Winsorized"]
        text += f"{count} values beyond {settings.winsorize:g} SD were winsorized. "
    return text + "Any missing values were treated as missing at random. "


def _profile_methods(settings: Profiles, findings: "Findings") -> str:
    """Describe a latent profile analysis."""
    tables, model = findings.tables, findings.model
    structures = ", or ".join(_VARIANCES[name] for name in tables["fit"]["structure"].unique())
    text = (
        f"Latent profiles of {', '.join(model.indicators_)} were estimated with bids-sgimme "
        f"{__version__}, following a published framework (Arnett & Flaherty, 2022). "
        f"{_preparation(settings, findings)}Models had 1 to {tables['fit']['n_classes'].max()} "
        f"classes, with {structures}. "
    )
    given = {"fixed means": settings.fixed_means, "fixed variances": settings.fixed_variances}
    given |= {"equal means": settings.equal_means}
    if listed := [f"{name} {' '.join(map(str, own))}" for name, own in given.items() if own]:
        text += f"The choice was among models that were restricted to {' and '.join(listed)}. "
    text += _choice(findings, settings.n_profiles, settings.profile_starts)
    if "lrt" in tables["fit"]:
        text += (
            f" Successive models were compared by a bootstrap likelihood-ratio test with "
            f"{findings.facts['Replicates']} samples and {min(STARTS, settings.profile_starts)} "
            "starts."
        )
    return text + " Intervals are from the observed information."


def _growth_methods(settings: Growth, findings: "Findings", followed: str, time: str) -> str:
    """Describe a trajectory analysis."""
    fit = findings.tables["fit"].query("method == 'growth'")
    structures = ", or ".join(_RANDOM_EFFECTS[name] for name in fit["structure"].unique())
    text = (
        f"Linear growth mixtures of {followed} over {time}, with intercepts at "
        f"{findings.facts['TimeOrigin']:g}, were estimated with bids-sgimme {__version__} from "
        "each person's own visit times, treating missed visits as missing at random. Models had "
        f"1 to {fit['n_classes'].max()} classes, with {structures}. "
        + _choice(findings, settings.n_trajectories, settings.growth_starts)
    )
    if "VisitsMatchedBy" in findings.facts:
        text += (
            " As in a published comparison (Martin & von Oertzen, 2015), the visits, lined up by "
            f"{findings.facts['VisitsMatchedBy']}, were also clustered by Gaussian finite mixtures "
            "chosen by BIC, and by k-means of all visits and of the first, chosen by the mean "
            f"silhouette; each had {min(OTHER_STARTS, settings.growth_starts)} starts."
        )
    return text


def methods_text(settings: Classes, findings: "Findings", about: dict[str, Any]) -> list[str]:
    """Return the paragraphs that describe either analysis."""
    if isinstance(settings, Growth):
        model = _growth_methods(settings, findings, about["Followed"], about["Time"])
    else:
        assert isinstance(settings, Profiles)
        model = _profile_methods(settings, findings)
    return [model, *_auxiliary(settings, findings)]
