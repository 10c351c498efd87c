"""Interfaces that run one analysis on everyone's time series."""

import pickle
from pathlib import Path

from nipype.interfaces.base import File, InputMultiObject, traits

from bids_sgimme.comparison.run import COMPARISON
from bids_sgimme.core.progress import ProgressBars
from bids_sgimme.core.workers import SERIAL, workers
from bids_sgimme.ergodicity.run import ERGODICITY
from bids_sgimme.gimme.run import GIMME
from bids_sgimme.interfaces.base import Inputs, Interface, Outputs
from bids_sgimme.io.derivatives import Saved, read_summary, summary_path
from bids_sgimme.io.files import copy_file
from bids_sgimme.pipeline.registry import ANALYSES
from bids_sgimme.signals.base import Job, StudyJob, announce
from bids_sgimme.signals.files import study_of_files
from bids_sgimme.study.run import STUDY


class AnalysisInputs(Inputs):
    """The inputs of every analysis."""

    analysis = traits.Enum(*ANALYSES, mandatory=True, desc="the analysis, by its name")
    timeseries = InputMultiObject(
        File(exists=True),
        mandatory=True,
        xor=["gathered"],
        desc="a table for each person or run, with the id in its name",
    )
    participants = File(exists=True, desc="a table of phenotypes, with a row per person")
    earlier_results = InputMultiObject(
        File(exists=True), desc="the summaries of analyses that this one builds on"
    )
    gathered = File(
        exists=True,
        mandatory=True,
        xor=["timeseries"],
        desc="in place of timeseries: a study or dataset that the app has gathered and checked",
    )

    def dependencies(self) -> object:
        """Return the settings, and the sidecars that say how the series were made."""
        sidecars = [Path(name).with_suffix(".json") for name in self.timeseries or ()]
        return super().dependencies(), sidecars


class AnalysisOutputs(Outputs):
    """The outputs of every analysis."""

    summary = File(exists=True, desc="single figures, settings, methods text and all file names")
    tables = traits.Dict(traits.Str, File(exists=True), desc="the group's tables, by name")


class RunAnalysis(Interface):
    """Run any analysis of the registry. A subclass's outputs are tables of the same names.

    Parameters
    ----------
    **inputs
        ``analysis``, ``timeseries`` and ``options``. ``RunAnalysis.help()`` lists them all.
    """

    input_spec: type[AnalysisInputs] = AnalysisInputs
    output_spec: type[AnalysisOutputs] = AnalysisOutputs

    def _study(self, folder: Path) -> StudyJob:
        """Gather the files into a study, and record who is in it."""
        inputs = self.inputs
        people = Path(inputs.participants) if inputs.participants else None
        job = study_of_files(list(map(Path, inputs.timeseries)), people, inputs.resolved(), folder)
        for summary in map(Path, inputs.earlier_results or ()):
            root = summary.parents[1]
            for name in (*read_summary(summary)["Outputs"].values(), summary.relative_to(root)):
                copy_file(root / name, folder / name)
        announce(job.study.exclusions)
        STUDY.run(job, STUDY.gather(job), SERIAL)
        return job

    def produce(self, folder: Path) -> dict[str, Path]:  # noqa: D102
        analysis = ANALYSES[self.inputs.analysis]
        job: Job
        if self.inputs.gathered:
            job, inputs = pickle.loads(Path(self.inputs.gathered).read_bytes())
        else:
            job = self._study(folder)
            inputs = analysis.gather(job)
        threads = self.inputs.num_threads or job.settings.execution.nprocs
        with ProgressBars() as progress, workers(threads, progress) as pool:
            analysis.execute(job, inputs, pool)
        if (saved := Saved.of(job.out, job.stem, analysis.name)) is None:
            return {}
        tables = {name: saved.path(name) for name in saved.summary["Outputs"]}
        self._results["tables"] = {name: str(path) for name, path in tables.items()}
        named = {name: tables[name] for name in tables.keys() & self.output_spec().trait_get()}
        return named | {
            "out_dir": job.out,
            "summary": summary_path(job.out, job.stem, analysis.name),
        }


class _SGIMMEInputs(AnalysisInputs):
    analysis = traits.Enum(GIMME.name, usedefault=True, desc="the analysis, by its name")


class _SGIMMEOutputs(AnalysisOutputs):
    paths = File(exists=True, desc="everyone's paths")
    subgroups = File(exists=True, desc="everyone's subgroup")
    fit = File(exists=True, desc="the fit of everyone's model")
    weights = File(exists=True, desc="everyone's weight on every shared path")


class FitSGIMME(RunAnalysis):
    """Give each person a directed network, and find subgroups of people.

    Parameters
    ----------
    **inputs
        ``timeseries``, and optionally ``participants`` and ``options``. ``FitSGIMME.help()``
        lists them all.

    Examples
    --------
    >>> fit = FitSGIMME(options={"resamples": 0, "tr": 2})
    >>> fit.inputs.resolved().resampling.resamples
    0
    """

    input_spec = _SGIMMEInputs
    output_spec = _SGIMMEOutputs


class _ErgodicityInputs(AnalysisInputs):
    analysis = traits.Enum(ERGODICITY.name, usedefault=True, desc="the analysis, by its name")


class _ErgodicityOutputs(AnalysisOutputs):
    ergodicity = File(exists=True, desc="the tests, of everyone and within each group")
    clusters = File(exists=True, desc="everyone's information cluster")


class AssessErgodicity(RunAnalysis):
    """Test whether the group's network describes its members.

    Parameters
    ----------
    **inputs
        ``timeseries``, and optionally ``participants`` and ``options``. With the summary of
        ``FitSGIMME`` as ``earlier_results``, each of its subgroups is tested too.
        ``AssessErgodicity.help()`` lists them all.
    """

    input_spec = _ErgodicityInputs
    output_spec = _ErgodicityOutputs


class _ComparisonInputs(AnalysisInputs):
    analysis = traits.Enum(COMPARISON.name, usedefault=True, desc="the analysis, by its name")


class _ComparisonOutputs(AnalysisOutputs):
    comparison = File(exists=True, desc="the test of the whole network")
    connections = File(exists=True, desc="the adjusted effect on every connection")
    prediction = File(exists=True, desc="cross-validated prediction")


class CompareNetworks(RunAnalysis):
    """Test whether groups differ in their networks, or whether a score goes with them.

    Parameters
    ----------
    **inputs
        ``timeseries``, ``participants``, and ``options`` with ``test`` and any ``adjust``.
        ``CompareNetworks.help()`` lists them all.
    """

    input_spec = _ComparisonInputs
    output_spec = _ComparisonOutputs
