"""Interfaces that turn one recording into time series."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from nipype.interfaces.base import Directory, File, traits

from bids_sgimme.core.errors import SgimmeError
from bids_sgimme.interfaces.base import Interface, Outputs, SettingsInputs
from bids_sgimme.signals.base import DatasetJob
from bids_sgimme.signals.fmri.plan import FMRI, run_job
from bids_sgimme.signals.fmri.sources.base import ImageSource
from bids_sgimme.signals.plan import ExtractionJob
from bids_sgimme.signals.registry import SIGNALS

_BY_NAME = {signal.name: signal for signal in SIGNALS}


class _RecordingInputs(SettingsInputs):
    signal = traits.Enum(*_BY_NAME, usedefault=True, desc="the kind of recording")
    # It need not exist: our own message says how to fetch a file that DataLad has not.
    in_file = File(mandatory=True, desc="the recording, with a BIDS name")
    bids_dir = Directory(exists=True, desc="its dataset; by default the one that holds it")

    def dataset(self, out: Path) -> DatasetJob:
        path = Path(self.in_file).absolute()
        person = next((f for f in path.parents if path.name.startswith(f"{f.name}_")), path)
        root = Path(self.bids_dir).absolute() if self.bids_dir else person.parent
        return DatasetJob(root=root, out=out, settings=self.resolved())

    def recording(self, out: Path) -> ExtractionJob:
        return _BY_NAME[self.signal].recording(Path(self.in_file).absolute(), self.dataset(out))

    def dependencies(self) -> object:
        with suppress(SgimmeError, OSError):  # which the run itself will report
            return self.recording(Path()).fingerprint()
        return super().dependencies()


class _RecordingOutputs(Outputs):
    timeseries = File(desc="a row per time point; n/a where one is censored")
    sidecar = File(exists=True, desc="how the series were made, or why there are none")


class ExtractRecording(Interface):
    """Extract the time series of one recording, of any signal, as the participant level does.

    Parameters
    ----------
    **inputs
        ``in_file``, ``signal`` and ``options``. ``ExtractRecording.help()`` lists them all.
    """

    input_spec = _RecordingInputs
    output_spec = _RecordingOutputs

    def produce(self, folder: Path) -> dict[str, Path]:  # noqa: D102
        recording = self.inputs.recording(folder)
        recording.write()
        series = recording.record.with_suffix(".tsv")
        return {"out_dir": folder, "timeseries": series, "sidecar": recording.record}


class _BoldInputs(_RecordingInputs):
    signal = traits.Enum(FMRI.name, usedefault=True, desc="the kind of recording")
    confounds_file = File(exists=True, desc="fMRIPrep's confounds; by default those beside it")
    mask_file = File(exists=True, desc="the brain mask; by default the one beside it")

    def recording(self, out: Path) -> ExtractionJob:
        job = run_job(Path(self.in_file).absolute(), self.dataset(out))
        source = job.source
        if self.confounds_file:
            source = replace(source, confounds=Path(self.confounds_file))
        if self.mask_file and isinstance(source, ImageSource):
            source = replace(source, mask=Path(self.mask_file))
        return replace(job, source=source)


class ExtractTimeseries(ExtractRecording):
    """Extract and denoise the regions' time series of one preprocessed BOLD run.

    Parameters
    ----------
    **inputs
        ``in_file``, and optionally ``confounds_file``, ``mask_file`` and ``options``.
        ``ExtractTimeseries.help()`` lists them all.

    Examples
    --------
    >>> extract = ExtractTimeseries(options={"atlas": "dosenbach2010", "fd_thresh": 0.3})
    >>> extract.inputs.resolved().extraction.fd_thresh
    0.3
    """

    input_spec = _BoldInputs
