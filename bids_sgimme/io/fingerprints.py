"""Digests of everything that a result depends on, so that it is made again only on a change."""

import functools
import hashlib
import pickle
from collections.abc import Callable, Iterable, Mapping
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bids_sgimme

#: The libraries whose releases could change a number.
LIBRARIES = (
    *("igraph", "numba", "numpy", "pandas", "scikit-learn", "scipy"),
    *("nibabel", "nilearn", "mne", "mne-icalabel", "pyprep", "python-picard", "fooof"),
)
_PLAIN = frozenset({str, int, float, bool, type(None)})


def _version(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:  # an optional one
        return None


@functools.cache
def _code() -> list[object]:
    """Return our source, which in a checkout changes without the version, and the libraries'."""
    sources = sorted(Path(bids_sgimme.__file__).parent.rglob("*.py"))
    source = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
    return [source.hexdigest(), *map(_version, LIBRARIES)]


def _parts(value: Any) -> list[Any] | None:
    """Take a container apart; return None for anything else."""
    if isinstance(value, pd.DataFrame):
        return [value.columns, value.index, value.to_numpy()]
    if isinstance(value, pd.Series):
        return [value.name, value.index, value.to_numpy()]
    if isinstance(value, pd.Index):
        return [value.to_numpy()]
    if isinstance(value, np.ndarray):
        return [value.shape, value.ravel().tolist()] if value.dtype == object else None
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    own = type(value).__module__.startswith(bids_sgimme.__name__) and hasattr(value, "__dict__")
    return list(vars(value).items()) if own else None


def _feed(value: Any, update: Callable[[Any], None]) -> None:
    """Spell out the content. A pickle of the whole would also depend on what shares memory."""
    if type(value) in _PLAIN or (type(value) is list and _PLAIN.issuperset(map(type, value))):
        update(f"{value!a};".encode())
    elif (parts := _parts(value)) is not None:
        update(f"{type(value).__name__}[{len(parts)}]".encode())
        for part in parts:
            _feed(part, update)
    elif isinstance(value, np.ndarray):
        update(f"{value.dtype.str}{value.shape}".encode())
        update(value.tobytes())
    elif isinstance(value, Path) and value.is_file():
        update(hashlib.sha256(value.read_bytes()).digest())
    else:
        update(pickle.dumps(value))


def stamps(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    """Stand for files that are too large to digest by their names, sizes and ages."""
    found = ((path.name, path.stat()) for path in paths if path.exists())
    return [(name, status.st_size, status.st_mtime_ns) for name, status in found]


def fingerprint(*inputs: object) -> str:
    """Digest the code and these inputs. A file counts by its content, not its name or age."""
    digest = hashlib.sha256()
    _feed([bids_sgimme.__version__, _code(), inputs], digest.update)
    return digest.hexdigest()
