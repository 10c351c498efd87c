"""Data with a known answer."""

from bids_sgimme.simulate.bold import simulate_bold
from bids_sgimme.simulate.classes import simulate_profiles, simulate_trajectories
from bids_sgimme.simulate.factors import FactorSample, simulate_factors
from bids_sgimme.simulate.networks import SimulatedSample, simulate_sgimme

__all__ = [
    "FactorSample",
    "SimulatedSample",
    "simulate_bold",
    "simulate_factors",
    "simulate_profiles",
    "simulate_sgimme",
    "simulate_trajectories",
]
