"""The workflows that other pipelines embed: one recording, or one analysis."""

from collections.abc import Sequence
from typing import Any

from nipype import IdentityInterface, Node, Workflow

from bids_sgimme.comparison.run import COMPARISON
from bids_sgimme.ergodicity.run import ERGODICITY
from bids_sgimme.gimme.run import GIMME
from bids_sgimme.interfaces.analyses import RunAnalysis
from bids_sgimme.interfaces.extraction import ExtractRecording, ExtractTimeseries
from bids_sgimme.interfaces.offline import offline
from bids_sgimme.signals.fmri.plan import FMRI

_FIELDS = ("timeseries", "participants", "bids_dir", "earlier_results")


def _around(node: Node, fields: Sequence[str], name: str) -> Workflow:
    """Connect these inputs of a node, and all its outputs."""
    outputs = sorted(node.outputs.trait_get())
    with offline():
        inputnode = Node(IdentityInterface(fields=list(fields)), name="inputnode")
        outputnode = Node(IdentityInterface(fields=outputs), name="outputnode")
    workflow = Workflow(name=name)
    # A summary names files that no other node asks for, and nipype would remove them.
    node.config = {"execution": {"remove_unnecessary_outputs": False}}
    workflow.connect(
        [
            (inputnode, node, [(field, field) for field in fields]),
            (node, outputnode, [(field, field) for field in outputs]),
        ]
    )
    return workflow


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
    return _around(Node(interface, name="extract", mem_gb=mem_gb), sorted(fields - {*inputs}), name)


def init_analysis_wf(
    analysis: str, *, omp_nthreads: int = 1, name: str | None = None, **inputs: Any
) -> Workflow:
    """Build a workflow that runs any analysis of the registry.

    Parameters
    ----------
    analysis : str
        The analysis's name, as in the name of its summary.
    omp_nthreads : int
        The threads that it may use.
    name : str, optional
        The workflow's name. By default it follows the analysis's.
    **inputs
        Fixed inputs of the interface, such as ``options`` or ``config_file``.

    Returns
    -------
    nipype.Workflow
        Its ``inputnode`` takes ``timeseries``, ``participants``, ``bids_dir`` and
        ``earlier_results``, as far as the analysis needs them. Its ``outputnode`` gives ``tables``,
        ``summary`` and ``out_dir``.
    """
    own = (kind for kind in RunAnalysis.__subclasses__() if kind.input_spec().analysis == analysis)
    interface = next(own, RunAnalysis)(analysis=analysis, **inputs)
    node = Node(interface, name=analysis, n_procs=omp_nthreads)
    return _around(node, [f for f in _FIELDS if f not in inputs], name or f"{analysis}_wf")


def init_sgimme_wf(*, omp_nthreads: int = 1, name: str = "sgimme_wf", **inputs: Any) -> Workflow:
    """Build a workflow that gives each person a directed network, and finds subgroups.

    Parameters
    ----------
    omp_nthreads : int
        The threads that it may use.
    name : str
        The workflow's name.
    **inputs
        Fixed inputs of ``FitSGIMME``, such as ``options={"resamples": 0}`` or ``config_file``.

    Returns
    -------
    nipype.Workflow
        Its ``inputnode`` takes ``timeseries``, a list of TSV files whose names give the ids, and
        optionally ``participants``. Its ``outputnode`` gives the TSV files ``paths``,
        ``subgroups``, ``fit`` and ``weights``, and ``tables``, ``summary`` and ``out_dir``.

    References
    ----------
    Gates, Lane, Varangis, Giovanello and Guiskewicz (2017). Unsupervised classification during
    time-series model building. Multivariate Behavioral Research 52:129.

    Examples
    --------
    >>> workflow = init_sgimme_wf(options={"tr": 2})
    >>> workflow.inputs.inputnode.timeseries = ["sub-01.tsv", "sub-02.tsv"]
    """
    return init_analysis_wf(GIMME.name, omp_nthreads=omp_nthreads, name=name, **inputs)


def init_ergodicity_wf(
    *, omp_nthreads: int = 1, name: str = "ergodicity_wf", **inputs: Any
) -> Workflow:
    """Build a workflow that tests whether the group's network describes its members.

    Parameters
    ----------
    omp_nthreads : int
        The threads that it may use.
    name : str
        The workflow's name.
    **inputs
        Fixed inputs of ``AssessErgodicity``, such as ``options`` or ``config_file``.

    Returns
    -------
    nipype.Workflow
        Its ``inputnode`` takes ``timeseries``, and optionally ``participants`` and, as
        ``earlier_results``, the ``summary`` of ``init_sgimme_wf``. Its ``outputnode`` gives the
        TSV files ``ergodicity`` and ``clusters``, and ``tables``, ``summary`` and ``out_dir``.
    """
    return init_analysis_wf(ERGODICITY.name, omp_nthreads=omp_nthreads, name=name, **inputs)


def init_comparison_wf(
    *, omp_nthreads: int = 1, name: str = "comparison_wf", **inputs: Any
) -> Workflow:
    """Build a workflow that compares networks between groups, or along a score.

    Parameters
    ----------
    omp_nthreads : int
        The threads that it may use.
    name : str
        The workflow's name.
    **inputs
        Fixed inputs of ``CompareNetworks``. ``options`` or ``config_file`` must give ``test``.

    Returns
    -------
    nipype.Workflow
        Its ``inputnode`` takes ``timeseries`` and ``participants``. Its ``outputnode`` gives the
        TSV files ``comparison``, ``connections`` and ``prediction``, and ``tables``, ``summary``
        and ``out_dir``.

    Examples
    --------
    >>> workflow = init_comparison_wf(options={"test": ["diagnosis"], "adjust": ["age"]})
    >>> workflow.inputs.inputnode.participants = "participants.tsv"
    """
    return init_analysis_wf(COMPARISON.name, omp_nthreads=omp_nthreads, name=name, **inputs)
