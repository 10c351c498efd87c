"""``sgimme simulate``."""

from pathlib import Path

from bids_sgimme.core.workers import Progress
from bids_sgimme.settings import Settings
from bids_sgimme.simulate.folder import write_simulation


def run_simulation(out: Path, settings: Settings, command: str, progress: Progress) -> int:
    """Write a folder of tables with known networks."""
    write_simulation(out, settings.simulation, settings.execution.random_seed)
    return 0
