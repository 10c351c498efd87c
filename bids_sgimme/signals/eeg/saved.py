"""One recording's outputs: where they are, how they are made, and how they pool."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.io.eeg import Source, is_cleaned
from bids_sgimme.io.files import read_json, read_tsv, write_json, write_text, write_tsv
from bids_sgimme.io.fingerprints import fingerprint, stamps
from bids_sgimme.settings.eeg import Eeg
from bids_sgimme.signals.eeg.bands import summary_of
from bids_sgimme.signals.eeg.glossary import ENDINGS, SIDECARS
from bids_sgimme.signals.eeg.recording import PoorRecording

#: Peak memory, as a multiple of a recording's size on disk.
MEMORY_FACTOR = 8
#: Settings that leave a recording's own outputs as they are.
_LATER = ("eeg_dir", "eeg_skip", "eeg_task", "eeg_min_time", "eeg_series")


@dataclass(frozen=True)
class RecordingJob:
    """A recording, and where its results go."""

    source: Source
    settings: Eeg
    seed: int
    out: Path

    @property
    def person(self) -> str:
        """Whose it is."""
        return self.source.scan.participant

    @property
    def cleaning(self) -> bool:
        """Whether it has to be cleaned."""
        choice = self.settings.eeg_clean
        return not is_cleaned(self.source.scan) if choice == "auto" else choice == "yes"

    def output(self, name: str) -> Path:
        """Return one of its files."""
        return self.out / self.source.folder / f"{self.source.scan.source}_{ENDINGS[name]}"

    def figure(self, name: str) -> Path:
        """Return one of its figures."""
        return self.out / self.person / "figures" / f"{self.source.scan.source}_desc-{name}_eeg.svg"

    @property
    def path(self) -> Path:
        """The recording."""
        return self.source.scan.path

    @property
    def record(self) -> Path:
        """The sidecar of its series, which stands for all its outputs."""
        return self.output("record")

    @property
    def is_slow(self) -> bool:
        """Whether it is worth a process of its own."""
        return self.cleaning

    @property
    def memory_gb(self) -> float:
        """The memory that it is likely to need."""
        return 0.5 + MEMORY_FACTOR * sum(path.stat().st_size for path in self.source.files()) / 1e9

    def fingerprint(self) -> str:
        """Digest the code, the settings, and the size and age of every input."""
        settings = {k: v for k, v in asdict(self.settings).items() if k not in _LATER}
        return fingerprint(settings, self.seed, stamps(self.source.files()))

    def write(self) -> None:
        """Measure it, and write its tables and figures."""
        from bids_sgimme.signals.eeg.extraction import extract  # MNE is slow to import
        from bids_sgimme.signals.eeg.figures import draw

        try:
            found = extract(self.source, self.settings, self.cleaning, self.seed)
        except PoorRecording as reason:
            self._write_tables({}, {"Excluded": str(reason).replace(f"{self.source.root}/", "")})
            return
        for name, svg in draw(found, self.settings).items():
            write_text(self.figure(name), svg)
        tables = {"timeseries": found.power.series, "spectrum": found.spectrum}
        self._write_tables(tables | {"topography": found.topography}, found.record)

    def _write_tables(self, tables: dict[str, pd.DataFrame], record: dict[str, Any]) -> None:
        for name, table in tables.items():
            write_tsv(self.output(name), table)
            if name != "timeseries":
                write_json(self.output(name).with_suffix(".json"), SIDECARS[name])
        about = {
            "SamplingFrequency": 1 / self.settings.eeg_window,
            "Bands": self.settings.bands,
            "Recording": self.source.file,
            "Cleaned": self.cleaning,
        }
        write_json(self.output("record"), SIDECARS["timeseries"] | about | record)


def pooled_power(jobs: list[RecordingJob]) -> tuple[dict[str, float], pd.DataFrame]:
    """Return one person's measures and spectrum. Every window weighs the same, whatever its run."""
    spectra = [read_tsv(job.output("spectrum")) for job in jobs]
    weights = [read_json(job.output("record"))["WelchWindows"] for job in jobs]
    frequencies = min((spectrum["frequency"].to_numpy() for spectrum in spectra), key=np.max)
    densities = [np.interp(frequencies, s["frequency"], s["density"]) for s in spectra]
    density = np.average(densities, axis=0, weights=weights)
    measures = summary_of(frequencies, density, jobs[0].settings.bands)
    return measures, pd.DataFrame({"frequency": frequencies, "density": density})
