"""The outputs of the trajectory analysis."""

from bids_sgimme.mixtures.glossary import class_glossary

_LINE = {
    "intercept": "The class's mean value at the time origin.",
    "slope": "Its mean change in one unit of time.",
}
_PARTS = {
    "se": "Standard error",
    "lower": "Lower end of the 95% interval",
    "upper": "Upper end of the 95% interval",
}

GLOSSARY = class_glossary(
    "growth",
    "growth",
    {
        "methods": "What each of the four methods chose, and how it agrees with the first.",
        "visits": "The visits that were modelled.",
    },
    {
        **_LINE,
        **{f"{n}_{part}": f"{text} of the {n}." for n in _LINE for part, text in _PARTS.items()},
        "first_level": "The class's mean value at the earliest time that anyone was seen.",
        "last_level": "The same at the latest time.",
        "intercept_variance": "Variance of people's intercepts within the class.",
        "slope_variance": "Variance of people's slopes within the class.",
        "covariance": "Their covariance.",
        "residual_variance": "Variance of visits about a person's own line.",
        "within_ss": "For k-means: the sum of squares within clusters.",
        "silhouette": "For k-means: the mean silhouette; higher is better.",
        "sizes": "People in each class.",
        "finite_class": "Class in the finite mixture.",
        "kmeans_class": "Cluster by k-means of all visits; n/a for a person who missed one.",
        "baseline_class": "Cluster by k-means of the first visit; n/a for a person who missed it.",
        "time": "Time since the time origin.",
        "value": "The value that was followed.",
    },
)
