"""Interfaces that run one analysis on everyone's time series."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from nipype.interfaces.base import Directory, File, InputMultiObject, OutputMultiObject, traits

from bids_sgimme.comparison.run import COMPARISON
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.progress import ProgressBars
from bids_sgimme.core.workers import SERIAL, workers
from bids_sgimme.ergodicity.run import ERGODICITY
from bids_sgimme.gimme.run import GIMME
from bids_sgimme.interfaces.base import Interface, Outputs, SettingsInputs
from bids_sgimme.io.derivatives import Saved, read_summary
from bids_sgimme.io.files import copy_file
from bids_sgimme.signals.base import DatasetJob, Job, StudyJob, announce
from bids_sgimme.signals.files import studies_of_files
from bids_sgimme.study.analysis import AnyAnalysis
from bids_sgimme.study.inclusion import INCLUSION
from bids_sgimme.study.run import STUDY
from bids_sgimme.workflows.steps.group import jobs_of
from bids_sgimme.workflows.steps.registry import ANALYSES, analysis_named

#: The tables of a dataset that analyses may read.
_DATASET_TABLES = (
    "*.tsv",
    "phenotype/*",
    "sub-*/*_sessions.tsv",
    "sub-*/**/*_events.tsv",
    "truth/*.tsv",
)


class AnalysisInputs(SettingsInputs):
    """The inputs of every analysis."""

    analysis = traits.Enum(*ANALYSES, mandatory=True, desc="the analysis, by its name")
    timeseries = InputMultiObject(
        File(exists=True), desc="a table for each person or run, with the id in its name"
    )
    participants = File(exists=True, desc="a table of phenotypes, with a row per person")
    bids_dir = Directory(
        exists=True, desc="a dataset, for its events, phenotypes and sessions files"
    )
    earlier_results = InputMultiObject(
        File(exists=True), desc="the summaries of analyses that this one builds on"
    )

    def dependencies(self) -> object:
        """Return the settings, the sidecars that say how the series were made, and the tables."""
        sidecars = [Path(name).with_suffix(".json") for name in self.timeseries or ()]
        patterns = _DATASET_TABLES if self.bids_dir else ()
        tables = [path for pattern in patterns for path in Path(self.bids_dir).glob(pattern)]
        return super().dependencies(), sidecars, sorted(tables)

    def dataset(self, out: Path) -> DatasetJob:
        """Return the dataset that these inputs describe, without its studies."""
        settings = self.resolved()
        if self.participants:
            people = replace(settings.people, participants_file=Path(self.participants))
            settings = replace(settings, people=people)
        return DatasetJob(root=Path(self.bids_dir or out), out=out, settings=settings)


class AnalysisOutputs(Outputs):
    """The outputs of every analysis."""

    summary = OutputMultiObject(
        File(exists=True), desc="single figures, settings, methods text and all file names"
    )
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

    def _job(self, analysis: AnyAnalysis, folder: Path) -> Job:
        """Gather the files into studies, and record who is in them."""
        inputs, dataset = self.inputs, self.inputs.dataset(folder)
        paths = [Path(name) for name in inputs.timeseries or ()]
        studies = studies_of_files(paths, dataset) if paths else []
        jobs = jobs_of(analysis, dataset, studies)
        if len(jobs) != 1:
            raise UsageError(
                f"{analysis.title} takes the time series of one study, and these make up "
                f"{len(jobs)}. Give those of one task and session, or set pool_sessions or "
                "pool_tasks."
            )
        for summary in map(Path, inputs.earlier_results or ()):
            root = summary.parents[1]
            files = [name for name in read_summary(summary)["Files"] if name.startswith("group/")]
            for name in (*files, summary.relative_to(root)):
                copy_file(root / name, folder / name)
        for study in studies:
            announce(study.study.exclusions)
            STUDY.run(study, STUDY.gather(study), SERIAL)
        return jobs[0]

    def produce(self, folder: Path) -> dict[str, Any]:  # noqa: D102
        analysis = analysis_named(self.inputs.analysis)
        job = self._job(analysis, folder)
        threads = self.inputs.num_threads or job.settings.execution.nprocs
        with ProgressBars() as progress, workers(threads, progress) as pool:
            analysis.execute(job, analysis.gather(job), pool)
        if isinstance(job, StudyJob):  # who was left out is known only now
            INCLUSION.run(job, INCLUSION.gather(job), SERIAL)
        if not (found := Saved.find(folder, analysis.name)):
            return {}
        tables = {
            name if len(found) == 1 else f"{Path(saved.stem).name}_{name}": saved.path(name)
            for saved in found
            for name in saved.summary["Outputs"]
        }
        named = {name: tables[name] for name in tables.keys() & self.output_spec().trait_get()}
        summaries = [folder / saved.record for saved in found]
        return named | {"out_dir": folder, "summary": summaries, "tables": tables}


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
