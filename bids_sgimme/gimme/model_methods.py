"""The methods text on the model itself: its variables, given paths and estimator."""

from bids_sgimme.settings.model import Modelling
from bids_sgimme.settings.syntax import measurement_model, prior_paths

RESPONSE_METHOD = (
    "Each response was taken from the series, and with the smoothness, that gave the highest "
    "marginal likelihood under AR(1) noise. Where no series responded, a canonical double-gamma "
    "response was used."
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


def model_methods(settings: Modelling, fiml: bool) -> list[str]:
    """Describe the model; ``fiml`` says whether anyone's gaps were handled that way."""
    lags = "lag-1" if settings.lags == 1 else f"lag-1 to lag-{settings.lags}"
    factors = measurement_model(settings.latent)
    measured = "; ".join(f"{name} by {', '.join(names)}" for name, names in factors.items())
    centred = ", of centred variables," * settings.centers_products
    sentences = {
        f"{'Everyone' if settings.scope == 'pooled' else 'Each person'}'s "
        f"{_MODELS[settings.model].format(lags)}{' with free autoregressive paths' * settings.ar}, "
        "by maximum likelihood from consecutive, uncensored time points within a run.": True,
        "Time points with missing values were kept by full-information maximum likelihood.": fiml,
        f"Latent variables were measured in each person ({measured}), with loadings from "
        f"{_LOADINGS[settings.latent_estimator]}; the search ran on their {settings.latent_scores} "
        "scores, and its paths were estimated again by model-implied instrumental "
        "variables.": factors,
        f"The events {', '.join(settings.convolve)} were convolved with each person's smoothed "
        f"finite impulse response of {settings.response_length:g} s.": settings.convolve,
        "Variables were standardised within each person.": settings.zscore,
        f"Exogenous variables were {', '.join(settings.inputs)}.": settings.inputs,
        f"The products {', '.join(settings.products)}{centred} were exogenous.": settings.products,
        f"Outcomes, which predicted no other variable, were {', '.join(settings.outcome)}.": (
            settings.outcome
        ),
        f"These paths were given: {', '.join(map(str, prior_paths(settings.paths)))}.": (
            settings.paths
        ),
        "Where paths tied, each choice was followed.": settings.multiple_solutions,
    }
    return [sentence for sentence, applies in sentences.items() if applies]
