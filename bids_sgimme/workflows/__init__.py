"""nipype workflows with an ``inputnode`` and an ``outputnode``, which other pipelines embed.

The app runs these same workflows. Importing them changes nothing in the host.
"""

from bids_sgimme.interfaces.offline import offline

with offline():
    from bids_sgimme.workflows.analyses import (
        init_analysis_wf,
        init_comparison_wf,
        init_ergodicity_wf,
        init_sgimme_wf,
    )
    from bids_sgimme.workflows.extraction import init_extraction_wf

__all__ = [
    "init_analysis_wf",
    "init_comparison_wf",
    "init_ergodicity_wf",
    "init_extraction_wf",
    "init_sgimme_wf",
]
