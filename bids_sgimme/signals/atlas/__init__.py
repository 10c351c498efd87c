"""Which regions are modelled, and where they are."""

from bids_sgimme.signals.atlas.choose import (
    average_networks,
    networks_of,
    select_regions,
    without_network,
)
from bids_sgimme.signals.atlas.load import atlas_for_images, load_atlas
from bids_sgimme.signals.atlas.model import Atlas

__all__ = [
    "Atlas",
    "atlas_for_images",
    "average_networks",
    "load_atlas",
    "networks_of",
    "select_regions",
    "without_network",
]
