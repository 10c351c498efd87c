"""The functions that draw the report's figures. Each takes matplotlib axes, and returns them."""

from bids_sgimme.comparison.plots import plot_differences, plot_effect_matrix
from bids_sgimme.ergodicity.plots import plot_distances, plot_dynamic_network, plot_null
from bids_sgimme.gimme.plots.models import plot_covariances, plot_responses
from bids_sgimme.gimme.plots.networks import plot_network, plot_path_counts, plot_path_matrix
from bids_sgimme.gimme.plots.people import plot_fit, plot_membership, plot_similarity
from bids_sgimme.mixtures.plots import (
    plot_by_class,
    plot_criteria,
    plot_flow,
    plot_local_optima,
    plot_mode,
    plot_profiles,
    plot_trajectories,
)
from bids_sgimme.signals.eeg.plots import (
    plot_band_power,
    plot_band_series,
    plot_scalp_map,
    plot_spectra,
    plot_spectrum,
)
from bids_sgimme.signals.fmri.plots import plot_carpet, plot_cortex, plot_motion, plot_regions

__all__ = [
    "plot_band_power",
    "plot_band_series",
    "plot_by_class",
    "plot_carpet",
    "plot_cortex",
    "plot_covariances",
    "plot_criteria",
    "plot_differences",
    "plot_distances",
    "plot_dynamic_network",
    "plot_effect_matrix",
    "plot_fit",
    "plot_flow",
    "plot_local_optima",
    "plot_membership",
    "plot_mode",
    "plot_motion",
    "plot_network",
    "plot_null",
    "plot_path_counts",
    "plot_path_matrix",
    "plot_profiles",
    "plot_regions",
    "plot_responses",
    "plot_scalp_map",
    "plot_similarity",
    "plot_spectra",
    "plot_spectrum",
    "plot_trajectories",
]
