"""nipype workflows with an ``inputnode`` and an ``outputnode``, which other pipelines embed.

Importing them changes nothing in the host.
"""

from importlib import import_module
from typing import Any

__all__ = [
    "init_analysis_wf",
    "init_comparison_wf",
    "init_ergodicity_wf",
    "init_extraction_wf",
    "init_sgimme_wf",
]


def __getattr__(name: str) -> Any:
    """Import the workflows on first use, so that ``steps`` can be imported without nipype."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import_module("bids_sgimme.interfaces")  # which imports nipype without its version check
    return getattr(import_module(f"{__name__}.embedded"), name)


def __dir__() -> list[str]:
    return __all__
