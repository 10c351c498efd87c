"""Data with a known answer."""

from bids_sgimme.simulate.networks import SimulatedSample, simulate_sgimme

__all__ = ["SimulatedSample", "simulate_sgimme"]
