"""The workflow of one recording."""

from typing import Any

from nipype import Node, Workflow

from bids_sgimme.interfaces.extraction import ExtractRecording, ExtractTimeseries
from bids_sgimme.signals.fmri.plan import FMRI
from bids_sgimme.workflows.base import around


def init_extraction_wf(
    *, signal: str = FMRI.name, mem_gb: float = 0.5, name: str = "extraction_wf", **inputs: Any
) -> Workflow:
    """Build a workflow that extracts the time series of one run.

    Parameters
    ----------
    signal : {"fmri", "eeg"}
        The kind of recording.
    mem_gb : float
        The memory that nipype sets aside for it.
    name : str
        The workflow's name.
    **inputs
        Fixed inputs of the interface, such as ``options={"atlas": "dosenbach2010"}`` or
        ``config_file``.

    Returns
    -------
    nipype.Workflow
        Its ``inputnode`` takes ``in_file`` and optionally ``bids_dir``; for fMRI also
        ``confounds_file`` and ``mask_file``. Its ``outputnode`` gives ``timeseries``, ``sidecar``
        and ``out_dir``.

    Examples
    --------
    >>> init_extraction_wf(options={"denoise_strategy": "simple"}).list_node_names()
    ['extract', 'inputnode', 'outputnode']
    """
    interface = (ExtractTimeseries if signal == FMRI.name else ExtractRecording)(
        signal=signal, **inputs
    )
    fields = {"in_file", "bids_dir", "confounds_file", "mask_file"} & {
        *interface.inputs.trait_get()
    }
    return around(Node(interface, name="extract", mem_gb=mem_gb), sorted(fields - {*inputs}), name)
