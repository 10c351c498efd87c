"""The one place that knows how kernels are compiled and where the result is kept."""

import atexit
import functools
import hashlib
import os
import re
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


_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^from bids_sgimme\.([\w.]+) import", re.MULTILINE)


@functools.cache
def _compiled_sources(module: str) -> frozenset[str]:
    """Return a module's source, and that of the compiled modules that it draws on."""
    path = _PACKAGE.joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_text(encoding="utf-8") if path.exists() else ""
    if not re.search("^@(helper|kernel)$", source, re.MULTILINE):
        return frozenset()
    return frozenset([source]).union(*map(_compiled_sources, _IMPORT.findall(source)))


@functools.cache
def _cache_root() -> Path:
    """Return a writable folder for compiled code, never inside the installation."""
    folder = (
        Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir()) / "bids-sgimme"
    )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        # Cached code is executed, so it must not come from a folder that others can guess.
        folder = Path(tempfile.mkdtemp(prefix="bids-sgimme-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def kernel(function: F) -> F:
    """Compile a function that Python calls, on first use, and cache it on disk.

    Numba notices a change only in the function's own file, and would go on running the old
    code of the functions that it calls. So their source goes into the folder's name.
    """
    sources = _compiled_sources(function.__module__.removeprefix("bids_sgimme."))
    digest = hashlib.sha256("".join(sorted(sources)).encode()).hexdigest()[:16]
    config: Any = numba.config
    elsewhere, config.CACHE_DIR = config.CACHE_DIR, str(_cache_root() / digest)
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    finally:
        config.CACHE_DIR = elsewhere


def helper(function: F) -> F:
    """Compile a function that only other compiled functions call."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))
