"""fMRIPrep's confounds, of any version, and the regressors of nilearn's strategies.

nilearn's own loader refuses tables from before fMRIPrep 1.4 and uncompressed images, and looks
for files by itself. The tests hold these regressors to its.
"""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Flags, Floats
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.io.files import read_json, read_text
from bids_sgimme.settings.signals import Extraction

MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
DISPLACEMENT = "framewise_displacement"
TISSUES = ("white_matter", "csf")
#: fMRIPrep's high-pass filter removes periods longer than this many seconds.
LONGEST_PERIOD = 128

#: How columns began before fMRIPrep 1.2.
_RENAMED = {
    **dict(zip(("X", "Y", "Z", "RotX", "RotY", "RotZ"), MOTION, strict=True)),
    "WhiteMatter": "white_matter",
    "CSF": "csf",
    "GlobalSignal": "global_signal",
    "FramewiseDisplacement": "framewise_displacement",
    "stdDVARS": "std_dvars",
    "Cosine": "cosine",
    "aCompCor": "a_comp_cor_",
    "NonSteadyStateOutlier": "non_steady_state_outlier",
}


def _modern(name: str) -> str:
    word = (name := name.strip()).rstrip("0123456789")
    return (_RENAMED.get(word, word) + name[len(word) :]).lower().replace(" ", "_")


def read_confounds(path: Path) -> pd.DataFrame:
    """Read a table with a row of numbers per volume, under today's column names.

    A column that holds only text, such as remarks, is left out.
    """
    remedy = "Give it as the pipeline wrote it."
    text = io.StringIO(read_text(path))
    try:
        table = pd.read_csv(text, sep="\t", index_col=False, low_memory=False)
    except ValueError as error:
        raise DataError(
            f"{path} is not a tab-separated table ({str(error).strip()}). {remedy}",
            Reason("the confounds cannot be read"),
        ) from None
    for name, cells in table.select_dtypes(exclude="number").items():
        wrong = pd.to_numeric(cells, errors="coerce").isna() & cells.notna()
        remarks = table.shape[1] > 1 and not cells.astype(str).str.match(r"[-+−.]?\d").any()
        if wrong.any() and (name in _RENAMED.values() or not remarks):
            row = int(wrong.argmax())
            raise DataError(
                f"{path} is not a tab-separated table of numbers: row {row + 1} of "
                f"{str(name)[:40]} is {str(cells.iloc[row])[:40]!r}. {remedy}",
                Reason("the confounds cannot be read"),
            )
    numbers = table.select_dtypes(["number", "bool"])
    names = pd.Index(map(_modern, numbers.columns.tolist()))
    first = ~names.duplicated()
    return pd.DataFrame(numbers.to_numpy(float)[:, first], columns=names[first])


def check_length(table: pd.DataFrame, path: Path, length: int) -> None:
    """Refuse confounds that do not have a row per volume."""
    if len(table) != length:
        raise DataError(
            f"{path} has {len(table)} rows, but its scan has {length} volumes. Give the confounds "
            "that belong to the scan.",
            Reason("the confounds and the scan differ in length"),
        )


def flagged(table: pd.DataFrame, prefix: str) -> Flags:
    """Mark the volumes that any column with this prefix marks."""
    marks = [name.startswith(prefix) for name in table.columns.tolist()]
    return (table.to_numpy(float)[:, np.array(marks, bool)] > 0).any(axis=1)


def column(table: pd.DataFrame, name: str, path: Path | None, remedy: str) -> Floats:
    """Return a column that must be there, and complete but for its first value."""
    values = table[name].to_numpy(float) if name in table else None
    if values is None or not np.isfinite(values[1:]).all():
        cause = f"missing values in {name}" if name in table else f"no column {name}"
        raise DataError(
            f"{path} has {cause}. Give it as the pipeline wrote it, or {remedy}.",
            Reason("the confounds lack a column that is needed"),
        )
    return values


def _expanded(name: str, values: Floats) -> dict[str, Floats]:
    change = np.diff(values, prepend=np.nan)
    terms = {"": values, "_derivative1": change, "_power2": values**2}
    terms["_derivative1_power2"] = change**2
    return {f"{name}{ending}": term for ending, term in terms.items()}


def cosines(length: int, seconds: float) -> pd.DataFrame:
    """Return the discrete cosine terms of the high-pass filter, as fMRIPrep counts them."""
    orders = np.arange(1, min(int(2 * length * seconds / LONGEST_PERIOD), length))
    waves = np.cos(np.pi * np.outer(np.arange(length) + 0.5, orders) / length)
    return pd.DataFrame(waves * np.sqrt(2 / length), columns=[f"cosine{k - 1:02}" for k in orders])


def _components(table: pd.DataFrame, path: Path) -> list[str]:
    """Name the CompCor components of the combined mask. Before 1.4 there were only six."""
    names = [name for name in table if re.fullmatch(r"a_comp_cor_\d+", name)]
    sidecar = path.with_suffix(".json")
    if len(names) > 6 or sidecar.exists() or sidecar.is_symlink():
        about = read_json(sidecar)
        names = [name for name in names if about.get(name, {}).get("Mask") == "combined"]
    if not table[names].notna().any(axis=None):
        raise DataError(
            f"{path} and its JSON have no anatomical CompCor components of the combined mask. "
            "Choose another --denoise-strategy.",
            Reason("the confounds lack CompCor components"),
        )
    return names


def _signals(
    table: pd.DataFrame, path: Path | None, settings: Extraction
) -> tuple[list[str], list[str]]:
    """Name a strategy's confounds: those taken as they are, and those that are expanded too."""
    strategy = settings.denoise_strategy
    plain = ["global_signal"] if settings.global_signal else []
    expanded = {"simple": MOTION, "scrubbing": MOTION + TISSUES, "compcor": MOTION}
    if strategy in ("simple", "ica_aroma"):
        plain += TISSUES
    elif strategy == "compcor" and path is not None:
        plain += _components(table, path)
    return plain, list(expanded.get(strategy, ()))


def empty_confounds(table: pd.DataFrame, path: Path | None, settings: Extraction) -> list[str]:
    """Name the strategy's tissue signals that are n/a throughout, as those of an empty mask are."""
    plain, expanded = _signals(table, path, settings)
    tissue = [name for name in plain + expanded if name not in (*MOTION, "global_signal")]
    return [name for name in tissue if name in table and table[name].isna().all()]


def regressors_of(
    table: pd.DataFrame, path: Path | None, seconds: float, settings: Extraction
) -> pd.DataFrame:
    """Return what a strategy regresses out, less its ``empty_confounds``."""
    strategy, remedy = settings.denoise_strategy, "choose another --denoise-strategy"
    plain, expanded = _signals(table, path, settings)
    empty = empty_confounds(table, path, settings)
    terms = {name: column(table, name, path, remedy) for name in plain if name not in empty}
    for name in expanded:
        if name not in empty:
            terms |= _expanded(name, column(table, name, path, remedy))
    if strategy != "none":
        names = [name for name in table.columns.tolist() if re.fullmatch(r"cosine_?\d+", name)]
        drift = table if names else cosines(len(table), seconds)
        terms |= {name: column(drift, name, path, remedy) for name in names or drift.columns}
    if not terms:
        return pd.DataFrame()
    return pd.DataFrame(np.column_stack(list(terms.values())), columns=list(terms)).bfill()
