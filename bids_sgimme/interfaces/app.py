"""The nodes of the BIDS App. Each reads the call, and the files of the nodes before it."""

import logging
from pathlib import Path
from typing import Any

from nipype.interfaces.base import (
    BaseInterfaceInputSpec,
    File,
    InputMultiObject,
    OutputMultiObject,
    traits,
)

from bids_sgimme.core.messages import MessageLog
from bids_sgimme.core.progress import ProgressBars
from bids_sgimme.core.workers import Progress
from bids_sgimme.interfaces.base import Interface, Outputs, RunInputs
from bids_sgimme.io import serialization
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.signals.registry import SIGNALS
from bids_sgimme.workflows.steps import app
from bids_sgimme.workflows.steps.call import Call
from bids_sgimme.workflows.steps.extraction import extract
from bids_sgimme.workflows.steps.pages import GROUP_PAGE
from bids_sgimme.workflows.steps.registry import ANALYSES, analysis_named


class _StepInputs(RunInputs):
    call = File(exists=True, mandatory=True, desc="the dataset, the output folder and the settings")


for _name in (*(f"extract_{signal.name}" for signal in SIGNALS), *ANALYSES, "report"):
    _StepInputs.add_class_trait(_name, InputMultiObject(File(), desc="what that node wrote"))


class _StepOutputs(Outputs):
    exit_code = traits.Int(desc="not 0 if some input could not be used")


class Step(Interface):
    """A node of the app, whose inputs are named after the nodes that they come from."""

    input_spec: type[BaseInterfaceInputSpec] = _StepInputs
    output_spec: type[Outputs] = _StepOutputs

    def __init__(self, **inputs: Any) -> None:
        super().__init__(raise_errors=False, **inputs)

    def produce(self, folder: Path) -> dict[str, Any]:  # noqa: D102
        call: Call = serialization.load(Path(self.inputs.call))
        if call.is_cluster_job:  # which has no terminal
            logger = logging.getLogger("bids_sgimme")
            logger.addHandler(MessageLog(call.logs / "messages.log"))
            logger.setLevel(logging.DEBUG)
        with ProgressBars() as progress:
            return self.step(call, folder, progress)

    def step(self, call: Call, folder: Path, progress: Progress) -> dict[str, Any]:
        """Do the work, with an empty folder of its own, and return the outputs."""
        raise NotImplementedError


class _ExtractInputs(_StepInputs):
    signal = traits.Str(mandatory=True, desc="the kind of recording")
    # They need not exist: our own message says how to fetch a file that DataLad has not.
    recordings = InputMultiObject(File(), mandatory=True, desc="images, tables or EEG")


class _ExtractOutputs(_StepOutputs):
    series = OutputMultiObject(File(), desc="the sidecar of each one's, or why it has none")


class Extract(Step):
    """Extract the recordings whose series are missing or out of date, into the output folder."""

    input_spec, output_spec = _ExtractInputs, _ExtractOutputs

    def step(self, call: Call, folder: Path, progress: Progress) -> dict[str, Any]:  # noqa: D102
        paths = [Path(name) for name in self.inputs.recordings]
        return {"series": extract(call, self.inputs.signal, paths, folder, progress)}


class _SummaryOutputs(_StepOutputs):
    results = traits.List(File(exists=True), desc="summaries, which name the tables or an error")


class _StudyOutputs(_SummaryOutputs):
    studies = traits.List(File(exists=True), desc="each study's series, runs and phenotypes")


def _summaries(found: list[Saved]) -> list[Path]:
    return [saved.root / saved.record for saved in found]


class GatherStudies(Step):
    """Decide who enters the study of each task and session, and join their phenotypes."""

    output_spec = _StudyOutputs

    def step(self, call: Call, folder: Path, progress: Progress) -> dict[str, Any]:  # noqa: D102
        studies, code = app.gather_studies(call, folder)
        found = Saved.find(app.group_level(call).folder, failed=True)
        return {"studies": studies, "results": _summaries(found), "exit_code": code}


class _AnalyseInputs(_StepInputs):
    analysis = traits.Enum(*ANALYSES, mandatory=True, desc="the analysis, by its name")
    studies = traits.List(File(exists=True), desc="as GatherStudies saves them")
    died = traits.Bool(False, usedefault=True, desc="only record that its cluster job died")


class Analyse(Step):
    """Run an analysis on every study, unless its results are up to date."""

    input_spec, output_spec = _AnalyseInputs, _SummaryOutputs

    def step(self, call: Call, folder: Path, progress: Progress) -> dict[str, Any]:  # noqa: D102
        analysis = analysis_named(self.inputs.analysis)
        studies = [Path(name) for name in self.inputs.studies or ()]
        if self.inputs.died:
            app.record_death(call, analysis, studies)
        else:
            app.analyse(call, analysis, studies, progress)
        return {"results": _summaries(app.group_level(call).summaries(analysis))}


class _ReportOutputs(_StepOutputs):
    report = File(desc="the group's page; that of an earlier run if this one's failed")


class WriteReport(Step):
    """Write the group's report, and move it into the output folder with the results."""

    output_spec = _ReportOutputs

    def step(self, call: Call, folder: Path, progress: Progress) -> dict[str, Any]:  # noqa: D102
        code = app.publish_group(call, progress)
        return {"report": call.dataset.out / GROUP_PAGE, "exit_code": code}


class WritePages(Step):
    """Write each person's page."""

    def step(self, call: Call, folder: Path, progress: Progress) -> dict[str, Any]:  # noqa: D102
        return {"exit_code": app.publish_people(call, progress)}
