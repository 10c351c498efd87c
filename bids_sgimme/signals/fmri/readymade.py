"""Put the rows of another pipeline's series back at their volumes, and mark those it made up."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.compiled import Flags, Floats
from bids_sgimme.errors import DataError, MissingInputError
from bids_sgimme.signals.fmri.confounds import read_confounds
from bids_sgimme.signals.fmri.denoise import check_length, flagged, with_short_stretches
from bids_sgimme.signals.fmri.inputs import Inputs

FD = "framewise_displacement"
_SCRUBBED = "NumberOfVolumesDiscardedByMotionScrubbing"
_UNSTEADY = "NumberOfVolumesDiscardedByNonsteadyStatesDetector"


@dataclass(frozen=True)
class Timeline:
    """A run's volumes."""

    present: Flags  #: those that the table has a row for
    spoilt: Flags  #: those whose row is interpolated, fitted away, or follows a join
    confounds: pd.DataFrame  #: a row per volume; without columns if nothing is known
    origin: Path | None  #: of ``confounds``
    whole: bool = True  #: False if an unknown number of first volumes is gone


def _displacement(table: pd.DataFrame, path: Path) -> pd.Series:
    """Return XCP-D's column: the filtered one if there is one. Names may end in a hash."""
    for pattern in (f"^{FD}_filtered", f"^{FD}"):
        if not (found := table.filter(regex=pattern)).columns.empty:
            return found.iloc[:, 0]
    raise DataError(f"{path} has no column {FD}. Give it as XCP-D wrote it.")


def _joins(inputs: Inputs, about: dict[str, Any], length: int) -> Flags:
    """Mark the first volume of each later run of a concatenation, so that no pair spans a join."""
    sources = [Path(str(source)).name for source in about.get("Sources") or []]
    joined = [
        name for name in sources if name.endswith("_timeseries.tsv") and "confounds" not in name
    ]
    joins = np.zeros(length, bool)
    if len(joined) < 2 and not inputs.parts:
        return joins
    lengths = [len(read_confounds(path)) for path in inputs.parts]
    # Runs in several directions are not joined in an order that their names would tell.
    ordered = len(set(lengths)) == 1 or not any("_dir-" in path.name for path in inputs.parts)
    if sum(lengths) != length or not ordered:
        raise DataError(
            f"{inputs.scan.path} joins several runs, and where they meet cannot be told. Give "
            "each run's own time series, as XCP-D writes them with --combine-runs n."
        )
    joins[np.cumsum(lengths)[:-1]] = True
    return joins


def _xcpd(inputs: Inputs, about: dict[str, Any], rows: int) -> Timeline:
    """XCP-D deletes outliers or interpolates them; the number of rows tells which."""
    outliers, table = np.zeros(rows, bool), None
    if inputs.outliers:
        outliers = _displacement(read_confounds(inputs.outliers), inputs.outliers).to_numpy() > 0
        if rows not in (len(outliers), (~outliers).sum()):
            raise DataError(
                f"{inputs.scan.path} has {rows} rows, but {inputs.outliers.name} lists "
                f"{len(outliers)} volumes, {outliers.sum()} of them censored. Give the files of "
                "one run of XCP-D."
            )
    length = len(outliers)
    present = ~outliers if rows < length else np.ones(length, bool)
    spoilt = outliers | _joins(inputs, about, length)
    if inputs.confounds:
        table = read_confounds(inputs.confounds)
        check_length(table, inputs.confounds, max(length, len(table)))
    dropped = 0 if table is None else len(table) - length  # its dummy scans
    confounds = pd.DataFrame(index=range(length)) if table is None else table
    if inputs.motion:
        motion = read_confounds(inputs.motion)
        check_length(motion, inputs.motion, length)
        own = np.r_[np.zeros(dropped), _displacement(motion, inputs.motion).fillna(0)]
        confounds = confounds.filter(like="non_steady_state").assign(**{FD: own})
    present, spoilt = (np.r_[np.zeros(dropped, bool), flags] for flags in (present, spoilt))
    return Timeline(
        present, spoilt, confounds, inputs.motion or inputs.confounds, table is not None
    )


def _scrubbed(inputs: Inputs, table: pd.DataFrame, rows: int) -> Flags:
    """Find the volumes that giga_connectome deleted, which it only counts.

    Its scrubbing is nilearn's, whose limit on DVARS changed from 3 to 1.5. Stricter limits only
    add volumes, so a set of the right size is the set.
    """
    named = re.search(r"crubbing\.?(\d)", inputs.scan.entities.get("desc", ""))
    if named and FD in table and "std_dvars" in table:
        for most in (np.inf, 3, 1.5):
            outliers = (table[FD] > int(named[1]) / 10) | (table["std_dvars"] > most)
            gone = with_short_stretches(outliers.to_numpy()) | flagged(table, "non_steady_state")
            if (~gone).sum() == rows:
                return gone
    raise DataError(
        f"{inputs.scan.path}: volumes were deleted, and {inputs.confounds} does not tell which. "
        "Use giga_connectome's strategies simple, scrubbing.5 or scrubbing.2, or give fMRIPrep's "
        "folder as BIDS_DIR."
    )


def _spikes(table: pd.DataFrame, about: dict[str, Any]) -> Flags:
    """Mark the volumes that HALFpipe gave a regressor each, which leaves only the mean there."""
    setting = about.get("Setting")
    removed = setting.get("ConfoundsRemoval") or [] if isinstance(setting, dict) else []
    if any("motion_outlier" in str(pattern) for pattern in removed):
        return flagged(table, "motion_outlier")
    return np.zeros(len(table), bool)


def timeline_of(inputs: Inputs, about: dict[str, Any], rows: int) -> Timeline:
    """Work out which volumes the ``rows`` of a table are."""
    if inputs.outliers or inputs.motion or inputs.parts or about.get("SamplingFrequency") == "TR":
        if not (inputs.outliers or inputs.motion):
            raise MissingInputError(
                f"{inputs.scan.path} has no {inputs.scan.source}_outliers.tsv or _motion.tsv "
                "beside it, which tell the volumes that XCP-D censored. Copy them too."
            )
        return _xcpd(inputs, about, rows)
    dropped = int(about.get("DummyScans") or about.get(_UNSTEADY) or 0)
    if inputs.confounds is None:
        if about.get(_SCRUBBED):
            raise MissingInputError(
                f"{inputs.scan.path}: {about[_SCRUBBED]} volumes were deleted, and only "
                "fMRIPrep's confounds tell which. Give --fmriprep-dir."
            )
        present = np.arange(dropped + rows) >= dropped
        return Timeline(present, ~present, pd.DataFrame(index=range(len(present))), None)
    table = read_confounds(inputs.confounds)
    if about.get(_SCRUBBED):
        present = ~_scrubbed(inputs, table, rows)
    else:
        if len(table) != rows:
            check_length(table, inputs.confounds, rows + dropped)
        present = np.arange(len(table)) >= len(table) - rows
    return Timeline(present, _spikes(table, about), table, inputs.confounds)


def coverage_of(inputs: Inputs, about: dict[str, Any], names: list[str]) -> Floats:
    """Return each column's coverage by the pipeline's own account; NaN if it gives none."""
    stated = about.get("Coverage")
    if isinstance(stated, list) and len(stated) == len(names):
        return np.array(stated, dtype=float)
    if inputs.coverage is None or not inputs.coverage.exists():
        return np.full(len(names), np.nan)
    try:
        table = pd.read_csv(inputs.coverage, sep="\t", dtype={"Node": str})
        shares = table.set_index("Node")["coverage"] if "Node" in table else table.iloc[0]
        return shares.reindex(names).to_numpy(float)
    except (ValueError, LookupError):
        raise DataError(
            f"{inputs.coverage} does not give each region's coverage. Give it as XCP-D wrote it."
        ) from None


def low_pass_of(about: dict[str, Any]) -> float | None:
    """Return the cutoff in Hz of a low-pass filter that XCP-D or HALFpipe applied."""
    filters, setting = about.get("SoftwareFilters"), about.get("Setting")
    described = list(filters.values()) if isinstance(filters, dict) else []
    described += [setting.get("BandpassFilter")] if isinstance(setting, dict) else []
    for item in described:
        if isinstance(item, dict) and (hz := item.get("Low-pass cutoff (Hz)") or item.get("High")):
            return float(hz)
    return None
