"""The one place that knows how kernels are compiled and where the result is kept."""

import atexit
import functools
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Codes = NDArray[np.int8]
Flags = NDArray[np.bool_]

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}


def _source_digest() -> str:
    """Fingerprint every module that holds compiled code.

    Numba notices a change only in the file that defines a cached function, not in the
    functions that it calls, and would go on running the old ones.
    """
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        source = path.read_bytes()
        if b"@kernel" in source or b"@helper" in source:
            digest.update(source)
    return digest.hexdigest()[:16]


@functools.cache
def cache_folder() -> Path:
    """Return a writable folder for compiled code, never inside the installation."""
    base = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir()
    folder = Path(base) / "bids-sgimme" / _source_digest()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        # Cached code is executed, so it must not come from a folder others can guess.
        folder = Path(tempfile.mkdtemp(prefix="bids-sgimme-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def kernel(function: F) -> F:
    """Compile a function that Python calls, on first use, and cache it on disk."""
    config: Any = numba.config
    elsewhere, config.CACHE_DIR = config.CACHE_DIR, str(cache_folder())
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    finally:
        config.CACHE_DIR = elsewhere


def helper(function: F) -> F:
    """Compile a function that only other compiled functions call."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))
