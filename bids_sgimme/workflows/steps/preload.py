"""What every worker process needs, imported once by the server that they are forked from."""

import gc
from importlib import import_module

from bids_sgimme.workflows.steps.registry import reporters_of

MODULES = (
    "bids_sgimme.workflows.steps.extraction",
    "bids_sgimme.workflows.steps.pages",
)


def preload() -> None:
    """Import them, and spare the garbage collector from ever reading them."""
    gc.set_threshold(50_000, 20)
    for name in MODULES:
        import_module(name)
    reporters_of()
    gc.freeze()


preload()
