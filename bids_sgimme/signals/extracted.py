"""A run's extracted series in the derivatives: when they are current, writing, and reading."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme import __version__
from bids_sgimme.errors import SgimmeError
from bids_sgimme.io.bids import Scan
from bids_sgimme.io.dataset import FORMAT_VERSION
from bids_sgimme.io.derivatives import output_path
from bids_sgimme.io.files import plain, read_json, read_tsv, write_json, write_tsv
from bids_sgimme.settings.signals import Extraction
from bids_sgimme.signals.atlas import Atlas
from bids_sgimme.signals.fmri import Signals, from_image, from_table, mask_of
from bids_sgimme.signals.study import Exclusion, Run


@dataclass(frozen=True)
class RunJob:
    """Everything that one run's extraction depends on."""

    scan: Scan
    confounds: Path | None
    atlas: Atlas | None
    regions: pd.DataFrame | None  #: the chosen rows of the atlas, for an image
    wanted: tuple[str, ...]
    settings: Extraction
    root: Path
    out: Path

    @property
    def folder(self) -> str:
        """The run's folder, relative to the output's root."""
        session = self.scan.entities.get("ses")
        return f"{self.scan.participant}/{f'ses-{session}/' if session else ''}func"

    @property
    def variant(self) -> str:
        """The entities that say how the series were made."""
        entities = self.scan.entities
        atlas = entities.get("atlas") or entities.get("seg")
        if self.scan.is_image and self.atlas is not None:
            atlas = self.atlas.label
        parts = {"space": entities.get("space"), "feature": entities.get("feature"), "atlas": atlas}
        return "_".join(f"{key}-{value}" for key, value in parts.items() if value)

    @property
    def file(self) -> str:
        """The input, relative to its root."""
        return self.scan.path.relative_to(self.root).as_posix()

    def output(self, name: str) -> Path:
        """Return where one of the run's outputs goes."""
        variant = "" if name == "outliers" else f"_{self.variant}"
        return output_path(self.out, f"{self.folder}/{self.scan.source}{variant}", name)

    @property
    def sidecar(self) -> Path:
        """The JSON of the series. It is written last, and vouches for the rest."""
        return self.output("timeseries").with_suffix(".json")

    def fingerprint(self) -> str:
        """Digest the version, the settings, and the size and age of every input."""
        inputs = [self.scan.path, self.scan.sidecar, self.confounds]
        inputs += [mask_of(self.scan)] if self.scan.is_image else []
        inputs += self.atlas.files if self.atlas else ()
        stamps = [
            (path.name, path.stat().st_size, path.stat().st_mtime_ns)
            for path in inputs
            if path is not None and path.exists()
        ]
        chosen = self.wanted if self.regions is None else self.regions["name"].tolist()
        content = json.dumps(plain([__version__, asdict(self.settings), chosen, stamps]))
        return hashlib.sha256(content.encode()).hexdigest()

    def is_current(self) -> bool:
        """Say whether the outputs are there, and were made from these inputs and settings."""
        try:
            about = read_json(self.sidecar)
        except SgimmeError:
            return False
        outputs = [self.output(name) for name in ("timeseries", "coverage", "outliers")]
        return (
            about.get("Fingerprint") == self.fingerprint()
            and all(path.exists() for path in outputs)
            and about.get("Checksum") == _checksum(outputs[0])
        )


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _signals(job: RunJob) -> Signals:
    if job.atlas is not None and job.regions is not None:
        return from_image(job.scan, job.confounds, job.atlas, job.regions, job.settings)
    return from_table(job.scan, job.confounds, job.atlas, job.wanted, job.settings)


def extract_run(job: RunJob) -> None:
    """Extract one run and write its series, coverage and censored volumes."""
    fingerprint = job.fingerprint()
    signals = _signals(job)
    motion = signals.motion
    write_tsv(job.output("timeseries"), signals.series, digits=12)
    coverage = pd.DataFrame({"Node": signals.series.columns, "coverage": signals.coverage})
    write_tsv(job.output("coverage"), coverage)
    write_json(
        job.output("coverage").with_suffix(".json"),
        {"coverage": {"Description": "Share of the region inside the image and its brain mask."}},
    )
    outliers = {"framewise_displacement": motion.moved, "non_steady_state": motion.unsteady}
    write_tsv(job.output("outliers"), pd.DataFrame(outliers).astype(int))
    write_json(
        job.output("outliers").with_suffix(".json"),
        {name: {"Description": "1 if the volume is censored for this."} for name in outliers},
    )
    measured = motion.displacement[~np.isnan(motion.displacement)]
    write_json(
        job.sidecar,
        {
            "Description": "Mean of each region, one row per volume; n/a where censored.",
            "Sources": [f"bids:preprocessed:{job.file}"],
            "RepetitionTime": signals.repetition_time,
            "SamplingFrequency": 1 / signals.repetition_time,
            "ConfoundRegressors": signals.regressors,
            "CensoredVolumes": motion.censored.sum(),
            "MeanFramewiseDisplacement": measured.mean() if len(measured) else None,
            "Unusable": signals.unusable,
            "Settings": asdict(job.settings),
            "FormatVersion": FORMAT_VERSION,
            "Fingerprint": fingerprint,
            "Checksum": _checksum(job.output("timeseries")),
        },
    )


def load_run(job: RunJob) -> Run | Exclusion:
    """Read back an extracted run, or why it cannot be used."""
    about = read_json(job.sidecar)
    if about["Unusable"]:
        return Exclusion("run", about["Unusable"], job.scan.participant, job.file)
    series = read_tsv(job.output("timeseries")).astype(float)
    motion = about["MeanFramewiseDisplacement"]
    mean_fd = np.nan if motion is None else motion
    return Run(job.scan.participant, job.file, series, about["RepetitionTime"], mean_fd)
