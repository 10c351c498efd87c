"""A run's extracted series in the derivatives: writing them, and reading them back."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.core.errors import DataError, MissingInputError
from bids_sgimme.core.reasons import Reason, shared_reason
from bids_sgimme.io.dataset import FORMAT_VERSION
from bids_sgimme.io.files import read_json, read_tsv, write_json, write_tsv
from bids_sgimme.io.fingerprints import fingerprint, stamps
from bids_sgimme.io.names import Scan, entities_of
from bids_sgimme.settings.signals import Extraction, Regions
from bids_sgimme.signals.atlas import Atlas
from bids_sgimme.signals.atlas.labels import AXES
from bids_sgimme.signals.fmri.confounds import read_confounds
from bids_sgimme.signals.fmri.denoise import clean_run
from bids_sgimme.signals.fmri.figures import drawings
from bids_sgimme.signals.fmri.glossary import COLUMNS, ENDINGS, TABLES
from bids_sgimme.signals.fmri.run import RunSeries, extract_run
from bids_sgimme.signals.fmri.sources.base import Source
from bids_sgimme.signals.plan import ExtractionJob, write_figures
from bids_sgimme.signals.study import Run

#: The columns of the table of quality that a run's sidecar holds.
_QUALITY = {
    "max_fd": "MaxFramewiseDisplacement",
    "coverage": "LowestCoverage",
    "tsnr": "TemporalSNR",
}


@dataclass(frozen=True)
class RunJob(ExtractionJob):
    """Everything that one run's extraction depends on."""

    unusable_key = "Unusable"

    source: Source
    atlas: Atlas | None
    regions: pd.DataFrame | None  #: the chosen rows of the atlas, for an image
    wanted: Regions
    settings: Extraction
    root: Path
    out: Path
    events: Path | None = None

    @property
    def scan(self) -> Scan:
        """The image or table."""
        return self.source.scan

    @property
    def atlas_label(self) -> str:
        """What output names call the regions."""
        label = self.atlas.label if self.scan.is_image and self.atlas else self.scan.atlas
        return label + ("Networks" if self.wanted.average_networks else "")

    @property
    def variant(self) -> str:
        """The entities that say how the series were made."""
        parts = {key: self.scan.entities.get(key) for key in ("space", "feature")}
        parts["atlas"] = self.atlas_label
        return "_".join(f"{key}-{value}" for key, value in parts.items() if value)

    def inputs(self) -> list[Path]:
        """List the scan, the files that go with it, and the atlas."""
        return [*self.source.files(), *(self.atlas.files if self.atlas else ())]

    def output(self, name: str) -> Path:
        """Return where one of the run's outputs goes."""
        variant = "" if name == "outliers" else f"_{self.variant}"
        return self.out / self.scan.folder / f"{self.scan.source}{variant}_{ENDINGS[name]}"

    def figure(self, name: str) -> Path:
        """Return where one of the run's figures goes."""
        stem = f"{self.scan.source}_{self.variant}"
        return self.out / self.person / "figures" / f"{stem}_desc-{name}_bold.svg"

    @property
    def is_slow(self) -> bool:
        """Whether it is worth a process of its own."""
        return self.scan.is_image

    @property
    def memory_gb(self) -> float:
        """The memory that it needs. Images are read a few volumes at a time."""
        return 0.5

    def fingerprint(self) -> str:
        """Digest the code, the settings, and the size and age of every input."""
        files = stamps(self.inputs())
        chosen = self.wanted.regions if self.regions is None else self.regions["name"].tolist()
        return fingerprint(self.settings, self.atlas and self.atlas.label, chosen, files)

    def write(self) -> None:
        """Extract the run, and write its tables and figures."""
        signals = self.extract()
        figures = write_figures(self, drawings(self.scan, signals, self.settings.fd_thresh))
        write_run(self, signals, figures)

    def extract(self) -> RunSeries:
        """Read the run."""
        return extract_run(
            self.source,
            atlas=self.atlas,
            regions=self.regions,
            wanted=self.wanted,
            settings=self.settings,
        )


def _write_table(job: RunJob, name: str, table: pd.DataFrame) -> None:
    columns = {column: {"Description": COLUMNS[column]} for column in table}
    job.write_table(name, table, {"Description": TABLES[name], **columns})


def _coverage(job: RunJob, signals: RunSeries) -> pd.DataFrame:
    lost = np.isnan(signals.after).all(axis=0)
    regions = signals.regions
    if signals.unusable:
        lost = regions["coverage"].to_numpy() < job.settings.min_coverage
    placed = not job.scan.is_image or job.scan.entities.get("space", "").startswith(("MNI", "fsLR"))
    return pd.DataFrame(
        {
            "Node": regions["name"].to_numpy(),
            "coverage": regions["coverage"].to_numpy(),
            "missing": np.where(lost, regions["cause"].to_numpy(object), np.nan),
            "network": [network or None for network in regions["network"].tolist()],
            **{a: regions[a].to_numpy() if placed and a in regions else np.nan for a in AXES},
        }
    )


def write_run(job: RunJob, signals: RunSeries, figures: dict[str, str]) -> None:
    """Write a run's series, coverage, outliers and regressors; ``figures`` are already there."""
    motion, names = signals.motion, signals.regions["name"].tolist()
    write_tsv(job.output("timeseries"), pd.DataFrame(signals.after, columns=names), digits=12)
    _write_table(job, "coverage", _coverage(job, signals))
    outliers = {
        "framewise_displacement": motion.high_motion,
        "non_steady_state": motion.non_steady_state,
        "other": motion.scrubbed,
    }
    _write_table(job, "outliers", pd.DataFrame(outliers).astype(int))
    if signals.design.size and signals.design.notna().all(axis=None):
        job.write_table("design", signals.design, {"Description": TABLES["design"]}, digits=12)
    if signals.undenoised is not None:
        table = pd.DataFrame(signals.undenoised, columns=names)
        job.write_table("undenoised", table, {"Description": TABLES["undenoised"]}, digits=12)
    measured = motion.displacement[~np.isnan(motion.displacement)]
    write_json(
        job.record,
        {
            "Description": TABLES["timeseries"],
            "Sources": [f"bids:preprocessed:{job.file}"],
            "RepetitionTime": signals.repetition_time,
            "SamplingFrequency": 1 / signals.repetition_time,
            "StartTime": signals.start_time,
            "DenoisedBy": None if job.scan.is_image else job.source.name,
            "ConfoundRegressors": signals.design.columns.tolist(),
            "HighPassCutoff": signals.band.high_pass,
            "LowPassCutoff": signals.band.low_pass,
            "Processing": signals.processing,
            "Volumes": len(signals.after),
            "CensoredVolumes": motion.censored.sum(),
            "NonSteadyStateVolumes": motion.non_steady_state.sum(),
            "LowestCoverage": signals.regions["coverage"].min(),
            "MeanFramewiseDisplacement": measured.mean() if len(measured) else None,
            "MaxFramewiseDisplacement": measured.max() if len(measured) else None,
            "TemporalSNR": signals.tsnr,
            "UnnamedColumns": signals.n_columns,
            "Unusable": signals.unusable,
            "Cause": signals.unusable and signals.unusable.cause,
            "Notes": signals.notes,
            "RegionsWithoutNetwork": signals.without_network,
            "Figures": figures,
            "Settings": asdict(job.settings),
            "FormatVersion": FORMAT_VERSION,
        },
    )


@dataclass(frozen=True)
class ExtractedRun:
    """An extracted run as read back."""

    run: Run
    about: dict[str, Any]  #: its sidecar
    regions: pd.DataFrame


def is_extracted(path: Path) -> bool:
    """Say whether a table of time series is one that ``write_run`` wrote."""
    sidecar = path.with_suffix(".json")
    named = path.name.endswith(ENDINGS["timeseries"]) and sidecar.is_file()
    return named and {"FormatVersion", "Unusable"} <= read_json(sidecar).keys()


def load_run(path: Path, person: str, file: str, events: Path | None = None) -> ExtractedRun:
    """Read back an extracted run. ``file`` names its input."""
    about = read_json(path.with_suffix(".json"))
    series, entities = read_tsv(path).astype(float), entities_of(path)
    coverage, design = (
        path.with_name(path.name.removesuffix(ENDINGS["timeseries"]) + ENDINGS[name])
        for name in ("coverage", "design")
    )
    regions = read_tsv(coverage, ("missing", "network")).assign(name=series.columns)
    numbers = {key: np.nan if value is None else value for key, value in about.items()}
    names = about["ConfoundRegressors"]
    run = Run(
        participant_id=person,
        file=file,
        series=series,
        repetition_time=numbers["RepetitionTime"],
        mean_fd=numbers["MeanFramewiseDisplacement"],
        events=events,
        start_time=numbers["StartTime"],
        why_missing=regions.set_index("name")["missing"].dropna().to_dict(),
        n_regressors=len(names),
        regressors=read_tsv(design).to_numpy(float) if names and design.exists() else None,
        band=(about.get("HighPassCutoff"), about["LowPassCutoff"]),
        session=entities.get("ses", ""),
        task=entities.get("task", ""),
        unusable=about["Unusable"] and Reason.saved(about["Cause"], about["Unusable"]),
        quality={
            "n_kept": about["Volumes"] - about["CensoredVolumes"],
            **{name: numbers.get(key, np.nan) for name, key in _QUALITY.items()},
        },
    )
    return ExtractedRun(run, about, regions)


def undenoised_run(job: RunJob, run: Run) -> tuple[Run, Path | None]:
    """Return an extracted run with its series before denoising, and the file of its confounds."""
    series = read_tsv(job.output("undenoised")).astype(float)
    return replace(run, series=series, regressors=None), job.source.confounds


def denoised_anew(run: Run, confounds: Path | None, settings: Extraction) -> Run:
    """Denoise what ``undenoised_run`` gave. A run that lacks the confounds becomes unusable."""
    table = read_confounds(confounds) if confounds else pd.DataFrame(index=run.series.index)
    try:
        found = clean_run(run.series.to_numpy(), table, confounds, run.repetition_time, settings)
    except (DataError, MissingInputError) as error:
        return replace(run, unusable=shared_reason(error))
    return replace(
        run,
        series=pd.DataFrame(found.series, columns=run.series.columns),
        n_regressors=found.design.shape[1],
        regressors=found.design.to_numpy(float) if found.design.size else None,
        unusable=found.unusable,
    )
