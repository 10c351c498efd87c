"""The parameters of ``SGIMME``. Their defaults are those of the settings."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from bids_sgimme.settings.gimme import Gimme


@dataclass(kw_only=True, repr=False, eq=False)
class Parameters:
    """Only stores its arguments, as scikit-learn asks."""

    subgroups: bool = Gimme.subgroups
    search: str = Gimme.search
    signal: str = Gimme.signal
    censor_spikes: bool = Gimme.censor_spikes
    as_published: bool = Gimme.as_published
    similarity: str = Gimme.similarity
    stop: str = Gimme.stop
    group_cutoff: float = Gimme.group_cutoff
    subgroup_cutoff: float = Gimme.subgroup_cutoff
    alpha: float = Gimme.alpha
    model: str = Gimme.model
    lags: int = Gimme.lags
    ar: bool = Gimme.ar
    paths: str | Sequence[str] | None = Gimme.paths
    exogenous: Sequence[str] = Gimme.exogenous
    outcome: Sequence[str] = Gimme.outcome
    products: Sequence[str] = Gimme.products
    center_products: bool | None = Gimme.center_products
    detrend: str = Gimme.detrend
    zscore: bool = Gimme.zscore
    convolve: Sequence[str] = Gimme.convolve
    response_length: float = Gimme.response_length
    tr: Any = None
    missing: str = Gimme.missing
    scope: str = Gimme.scope
    group_correction: str | float = Gimme.group_correction
    individual_correction: str = Gimme.individual_correction
    direction_cutoff: float = Gimme.direction_cutoff
    rmsea_cutoff: float = Gimme.rmsea_cutoff
    srmr_cutoff: float = Gimme.srmr_cutoff
    nnfi_cutoff: float = Gimme.nnfi_cutoff
    cfi_cutoff: float = Gimme.cfi_cutoff
    n_excellent: int = Gimme.n_excellent
    subgroup_method: str = Gimme.subgroup_method
    subgroup_features: str = Gimme.subgroup_features
    similarity_threshold: str | float = Gimme.similarity_threshold
    confirm_subgroups: Any = None
    multiple_solutions: bool = Gimme.multiple_solutions
    tie_tolerance: float = Gimme.tie_tolerance
    latent: str | Sequence[str] | None = Gimme.latent
    latent_estimator: str = Gimme.latent_estimator
    latent_scores: str = Gimme.latent_scores
    latent_scaling: str = Gimme.latent_scaling
    n_jobs: int | None = 1
    random_state: Any = 0

    def _settings(self) -> Gimme:
        given: dict[str, Any] = {s.name: getattr(self, s.name, s.default) for s in fields(Gimme)}
        if self.confirm_subgroups is not None:
            given["subgroup_column"] = "confirm_subgroups"
        return Gimme(**given)
