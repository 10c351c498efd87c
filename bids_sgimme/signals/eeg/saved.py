"""One recording's outputs: where they are, and how they are made."""

import logging
from dataclasses import asdict, dataclass
from pathlib import Path

from bids_sgimme.io.eeg import Source, is_cleaned
from bids_sgimme.io.files import write_json
from bids_sgimme.io.fingerprints import fingerprint, stamps
from bids_sgimme.io.names import Scan
from bids_sgimme.settings.eeg import Eeg
from bids_sgimme.signals.eeg.choices import Choice
from bids_sgimme.signals.eeg.glossary import ENDINGS, SIDECARS
from bids_sgimme.signals.eeg.recording import PoorRecording
from bids_sgimme.signals.plan import ExtractionJob, write_figures

logger = logging.getLogger(__name__)

#: Peak memory, as a multiple of a recording's size on disk.
MEMORY_FACTOR = 8
#: Settings that leave a recording's own outputs as they are.
_GROUP_SETTINGS = (
    "eeg_dir",
    "eeg_skip",
    "eeg_task",
    "eeg_min_time",
    "eeg_series",
    "eeg_components",
)


@dataclass(frozen=True)
class RecordingJob(ExtractionJob):
    """A recording, and where its results go."""

    unusable_key = "Excluded"

    source: Source
    settings: Eeg
    seed: int
    root: Path
    out: Path
    choices: tuple[Choice, ...] = ()  #: the user's decisions on its components

    @property
    def scan(self) -> Scan:
        """The recording."""
        return self.source.scan

    @property
    def cleaning(self) -> bool:
        """Whether it has to be cleaned."""
        choice = self.settings.eeg_clean
        return not is_cleaned(self.scan) if choice == "auto" else choice == "yes"

    def output(self, name: str) -> Path:
        """Return one of its files."""
        return self.out / self.source.folder / f"{self.scan.source}_{ENDINGS[name]}"

    def figure(self, name: str) -> Path:
        """Return one of its figures."""
        return self.out / self.person / "figures" / f"{self.scan.source}_desc-{name}_eeg.svg"

    def inputs(self) -> list[Path]:
        """List the recording and its sidecars."""
        return self.source.files()

    @property
    def is_slow(self) -> bool:
        """Whether it is worth a process of its own."""
        return self.cleaning

    @property
    def memory_gb(self) -> float:
        """The memory that it is likely to need."""
        return 0.5 + MEMORY_FACTOR * sum(path.stat().st_size for path in self.inputs()) / 1e9

    def fingerprint(self) -> str:
        """Digest the code, the settings, and the size and age of every input."""
        settings = {k: v for k, v in asdict(self.settings).items() if k not in _GROUP_SETTINGS}
        return fingerprint(settings, self.seed, self.choices, stamps(self.inputs()))

    def write(self) -> None:
        """Measure it, and write its tables and figures."""
        from bids_sgimme.signals.eeg.export import export  # MNE is slow to import
        from bids_sgimme.signals.eeg.extraction import extract
        from bids_sgimme.signals.eeg.figures import drawings

        about = SIDECARS["timeseries"] | {"SamplingFrequency": 1 / self.settings.eeg_window}
        about |= {"Recording": self.file, "Cleaned": self.cleaning}
        try:
            found = extract(self.source, self.settings, self.cleaning, self.seed, self.choices)
        except PoorRecording as error:
            if str(error) != error.reason:
                logger.warning("%s: %s", self.file, error)
            write_json(self.record, about | {"Excluded": error.reason, "Cause": error.reason.cause})
            return
        write_figures(self, drawings(found, self.settings))
        parts, rate = found.cleaned.components, 1 / self.settings.series_window
        tables = {"timeseries": found.series, "unmixed": found.unmixed, "spectrum": found.spectrum}
        tables |= {"topography": found.topography} | ({"components": parts.table} if parts else {})
        sidecars = SIDECARS | {"timeseries": about | found.record}
        sidecars |= {"unmixed": SIDECARS["unmixed"] | {"SamplingFrequency": rate}}
        for name, table in tables.items():
            self.write_table(name, table, sidecars[name])
        if self.settings.eeg_save_cleaned and self.cleaning:
            start = self.record.with_name(f"{self.scan.source}_desc-clean")
            export(found.cleaned, start, self.settings)
