"""One recording's outputs: where they are, whether they are current, and how they pool."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme import __version__
from bids_sgimme.errors import SgimmeError
from bids_sgimme.io.eeg import Source, is_cleaned
from bids_sgimme.io.files import plain, read_json, read_tsv, write_json, write_tsv
from bids_sgimme.settings.eeg import Eeg
from bids_sgimme.signals.eeg.bands import summary_of
from bids_sgimme.signals.eeg.glossary import ENDINGS, FIGURES, SIDECARS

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

    def fingerprint(self) -> str:
        """Digest the version, the settings, and the size and age of every input."""
        stamps = [(p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in self.source.files()]
        settings = {k: v for k, v in asdict(self.settings).items() if k not in _LATER}
        content = json.dumps(plain([__version__, settings, self.seed, stamps]))
        return hashlib.sha256(content.encode()).hexdigest()

    def is_current(self) -> bool:
        """Say whether its outputs are there, and were made from these inputs and settings."""
        try:
            record = read_json(self.output("record"))
        except SgimmeError:
            return False
        whole = "Excluded" in record or all(self.output(name).exists() for name in ENDINGS)
        return whole and record.get("Fingerprint") == self.fingerprint()

    def clear(self) -> None:
        """Remove its earlier outputs, the record first."""
        tables = [self.output(name) for name in ENDINGS]
        sidecars = [path.with_suffix(".json") for path in tables]
        for path in (*sidecars, *tables, *map(self.figure, FIGURES)):
            path.unlink(missing_ok=True)

    def write(self, tables: dict[str, pd.DataFrame], record: dict[str, Any]) -> None:
        """Write its tables, and last the record, which vouches for them."""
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
