"""Read a matrix of numbers from a NumPy, MATLAB or CIFTI file, or CONN's series."""

import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.tables.workbook import UnreadableError, check_bytes

ARRAYS = (".npy", ".mat", ".ptseries.nii")
#: What CONN saves among its regions: tissues, conditions and first-level covariates.
_CONN_OTHERS = re.compile(
    r"(gr[ae]y matter|white matter|csf|realignment|scrubbing)$|effect of |qc_", re.IGNORECASE
)


@dataclass(frozen=True)
class Array:
    """A matrix as it is stored, and what its file says of it."""

    values: Floats
    names: list[str] | None = None  #: of the columns
    runs: Floats | None = None  #: the number of each row's run
    others: tuple[str, ...] = ()  #: the names of series in the file that are no regions


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "iuf"


def _flattened(content: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Name the fields of structs as MATLAB does: ``data.series``."""
    flat: dict[str, Any] = {}
    for name, value in content.items():
        if isinstance(value, dict):
            flat |= _flattened(value, f"{prefix}{name}.")
        elif not name.startswith("__"):
            flat[prefix + name] = value
    return flat


def _variables(path: Path) -> dict[str, Any]:
    if path.suffix.lower() == ".npy":
        return {"": np.load(path, allow_pickle=False)}
    from pymatreader import read_mat  # slow to import

    with warnings.catch_warnings(action="ignore"):  # about MATLAB objects, which we do not use
        return _flattened(read_mat(path))


def _pick(path: Path, variables: dict[str, Any], wanted: str | None) -> Any:
    if len(variables) == 1 and (wanted is None or "" in variables):
        return next(iter(variables.values()))
    matrices = [name for name, value in variables.items() if _is_numeric(value) and value.ndim > 1]
    if wanted is None and len(matrices) == 1:
        wanted = matrices[0]
    if wanted not in variables:
        problem = f"has no variable {wanted}" if wanted else "does not hold exactly one matrix"
        raise DataError(
            f"{path} {problem}. Its variables are: {', '.join(variables) or 'none'}. Name the "
            "series with --mat-variable.",
            Reason("which variable holds the series is unclear"),
        )
    return variables[wanted]


def _from_conn(variables: dict[str, Any]) -> Array:
    """Take each region's first series, which is its mean, less the rows of other conditions."""
    series = dict(zip(map(str, variables["names"]), variables["data"], strict=True))
    places = dict(zip(series, variables.get("xyz", ()), strict=False))
    names = [
        name
        for name in series
        if not _CONN_OTHERS.match(name) and not np.isnan(places.get(name, 0.0)).any()
    ]
    values = np.column_stack([np.reshape(series[n], (len(series[n]), -1))[:, 0] for n in names])
    values = values.astype(float)
    weights, runs = variables.get("conditionweights"), variables.get("data_sessions")
    if weights is not None:
        values[np.ravel(weights[0] if isinstance(weights, list) else weights) <= 0] = np.nan
    if runs is None and isinstance(weights, list) and len(weights) > 3:
        # Only Condition000 names the sessions. The fourth weight counts the scans of each.
        runs = np.cumsum(np.diff(np.ravel(weights[3]), prepend=np.inf) <= 0)
    runs = None if runs is None else np.reshape(runs, len(values)).astype(float)
    return Array(values, names, runs, tuple(name for name in series if name not in names))


def read_array(path: Path, variable: str | None = None) -> Array:
    """Return a file's one matrix, or the one named, or CONN's regions."""
    check_bytes(path)
    if path.suffix.lower() == ".nii":
        from bids_sgimme.io.images import read_parcellated  # slow to import

        return Array(*read_parcellated(path)[:2])
    try:
        variables = _variables(path)
        cells = "names" in variables and isinstance(variables.get("data"), list)
        if cells and variable in (None, "data"):
            return _from_conn(variables)
    except Exception as error:  # NumPy, SciPy and h5py each have their own
        raise UnreadableError(
            f"{path} cannot be read as a {path.suffix} file ({error}). Save it again, as a plain "
            "matrix of numbers.",
            Reason("the file cannot be read"),
        ) from None
    values = _pick(path, variables, variable)
    if not _is_numeric(values):
        raise DataError(
            f"{path} does not hold real numbers. Save the series as a plain matrix.",
            Reason("the file holds no real numbers"),
        )
    if values.squeeze().ndim != 2 or not values.size:
        raise DataError(
            f"{path} holds an array of shape {values.shape}. Save one time × region matrix per "
            "file.",
            Reason("the file holds no matrix"),
        )
    return Array(np.array(values.squeeze(), dtype=float))
