"""Read a matrix of numbers from a NumPy or MATLAB file."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from bids_sgimme.compiled import Floats
from bids_sgimme.errors import DataError
from bids_sgimme.io.files import require_file
from bids_sgimme.limits import MAX_TABLE_BYTES

ARRAYS = (".npy", ".mat")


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
            "series with --mat-variable."
        )
    return variables[wanted]


def read_array(path: Path, variable: str | None = None) -> Floats:
    """Return a file's one matrix, or the one named, as it is stored."""
    if require_file(path).stat().st_size > MAX_TABLE_BYTES:
        raise DataError(
            f"{path} is larger than the limit of {MAX_TABLE_BYTES // 10**6} MB for a table. "
            "Save the series alone."
        )
    try:
        variables = _variables(path)
    except Exception as error:  # NumPy, SciPy and h5py each have their own
        raise DataError(
            f"{path} cannot be read as a {path.suffix} file ({error}). Save it again, as a plain "
            "matrix of numbers."
        ) from None
    values = _pick(path, variables, variable)
    if not _is_numeric(values):
        raise DataError(f"{path} does not hold real numbers. Save the series as a plain matrix.")
    if values.squeeze().ndim != 2 or not values.size:
        raise DataError(
            f"{path} holds an array of shape {values.shape}. Save one time × region matrix per "
            "file."
        )
    return np.array(values.squeeze(), dtype=float)
