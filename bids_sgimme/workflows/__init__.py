"""nipype workflows with an ``inputnode`` and an ``outputnode``, which other pipelines embed.

Importing them changes nothing in the host.
"""

from importlib import import_module
from typing import Any

# Imported on first use, so that ``steps`` can be imported without nipype.
_MODULES = {
    "init_analysis_wf": "analyses",
    "init_comparison_wf": "analyses",
    "init_ergodicity_wf": "analyses",
    "init_extraction_wf": "extraction",
    "init_sgimme_wf": "analyses",
}

__all__ = [*_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import_module("bids_sgimme.interfaces")  # which imports nipype without its version check
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
