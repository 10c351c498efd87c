"""nipype interfaces: files in, files out. Importing them changes nothing in the host."""

from bids_sgimme.interfaces.offline import offline

with offline():
    from bids_sgimme.interfaces.analyses import (
        AssessErgodicity,
        CompareNetworks,
        FitSGIMME,
        RunAnalysis,
    )
    from bids_sgimme.interfaces.extraction import ExtractRecording, ExtractTimeseries

__all__ = [
    "AssessErgodicity",
    "CompareNetworks",
    "ExtractRecording",
    "ExtractTimeseries",
    "FitSGIMME",
    "RunAnalysis",
]
