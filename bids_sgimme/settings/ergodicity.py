"""Settings of the ergodicity analysis."""

from dataclasses import dataclass

from bids_sgimme.settings.base import Section


@dataclass(frozen=True)
class Ergodicity(Section):
    """Ergodicity."""
