"""Directed brain networks per person, their subgroups, and how far to trust them."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Imported on first use, so that the command line answers --help at once.
_HOMES = {
    "read_series": "tables.api",
    "SGIMME": "gimme.estimator",
    "fit_usem": "gimme.single",
    "compare_networks": "comparison.networks",
    "compare_conditions": "comparison.conditions",
    "remove_responses": "tasks.library",
    "estimate_modulation": "tasks.library",
    "DynamicEGA": "ergodicity.estimator",
    "ergodicity_test": "ergodicity.verdict",
    "LatentProfiles": "mixtures.profiles.estimator",
    "GrowthMixture": "mixtures.growth.estimator",
    "explore_profiles": "mixtures.profiles.analysis",
    "compare_trajectories": "mixtures.growth.analysis",
}

__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
