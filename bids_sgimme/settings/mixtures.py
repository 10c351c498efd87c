"""Settings of latent profiles and trajectories."""

from dataclasses import dataclass

from bids_sgimme.settings.base import Section


@dataclass(frozen=True)
class Profiles(Section):
    """Latent profiles."""


@dataclass(frozen=True)
class Growth(Section):
    """Trajectories."""
