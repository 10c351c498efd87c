"""The functions that draw the report's figures. Each takes matplotlib axes, and returns them."""

from bids_sgimme.report.ergodicity_plots import plot_distances, plot_dynamic_network, plot_null
from bids_sgimme.report.networks import plot_network, plot_path_matrix
from bids_sgimme.report.people import plot_fit, plot_membership, plot_similarity

__all__ = [
    "plot_distances",
    "plot_dynamic_network",
    "plot_fit",
    "plot_membership",
    "plot_network",
    "plot_null",
    "plot_path_matrix",
    "plot_similarity",
]
