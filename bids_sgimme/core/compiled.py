"""The one place that knows how kernels are compiled and where the result is kept."""

import atexit
import functools
import hashlib
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import platformdirs
from numpy.typing import NDArray

from bids_sgimme.core.locks import locked

try:
    import numba
    from numba.core import event
except ImportError:  # it has no build for a few systems, where the kernels run as plain Python
    HAS_NUMBA = False
else:
    HAS_NUMBA = True

logger = logging.getLogger(__name__)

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

#: Kernels that ship in ``SGIMME_KERNELS``, as in the container, are compiled for these CPUs.
BASELINE = "x86-64-v3"
BASELINE_FEATURES = ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")
#: Every kernel of the modules that have been imported.
KERNELS: list[Any] = []

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from bids_sgimme\.([\w.]+) import", re.MULTILINE)


@functools.cache
def _compiled_sources(module: str) -> frozenset[str]:
    """Return a module's source, and that of the compiled modules that it draws on."""
    path = _PACKAGE.joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_text(encoding="utf-8") if path.exists() else ""
    if not re.search("^@(helper|in_place|inlined|kernel)$", source, re.MULTILINE):
        return frozenset()
    return frozenset([source]).union(*map(_compiled_sources, _IMPORT.findall(source)))


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def _has_baseline() -> bool:
    """Say whether this CPU can run code that was compiled for the baseline."""
    from llvmlite.binding import get_host_cpu_features

    features = get_host_cpu_features()
    return all(features.get(name) for name in BASELINE_FEATURES)


@functools.cache
def _cache() -> tuple[Path, bool]:
    """Return a writable folder for compiled code, and whether it ends with this process."""
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir(), "bids-sgimme")
    shipped = "SGIMME_KERNELS" in os.environ and _has_baseline()
    if shipped:
        os.environ.update(NUMBA_CPU_NAME=BASELINE, NUMBA_CPU_FEATURES="")
        cast(Any, numba.config).reload_config()
        folder = Path(os.environ["SGIMME_KERNELS"])
    if _is_writable(folder):
        return folder, False
    # Cached code is executed, so it must not come from a folder that others can guess.
    own = Path(tempfile.mkdtemp(prefix="bids-sgimme-"))
    atexit.register(shutil.rmtree, own, ignore_errors=True)
    if shipped and folder.is_dir():  # numba reads no cache that it cannot write to
        for path in folder.rglob("*.nb?"):
            (own / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, own / path.relative_to(folder))
    return own, True


def cache_folder() -> Path:
    """Return where compiled code is kept: never inside the package."""
    return _cache()[0]


def is_temporary() -> bool:
    """Say whether what is compiled now is lost when this process ends."""
    return _cache()[1]


def _folder_of(module: str) -> Path:
    """Return the folder of a module's kernels.

    Numba notices a change only in a function's own file, and would go on running the old code of
    the functions that it calls. So their source goes into the folder's name.
    """
    sources = "".join(sorted(_compiled_sources(module)))
    return cache_folder() / hashlib.sha256(sources.encode()).hexdigest()[:16]


def is_cached(module: str) -> bool:
    """Say whether any kernel of one of our modules has been compiled from its present source."""
    return any(_folder_of(module).glob("*/*.nbi"))


@functools.cache
def say_once_that_it_compiles() -> None:
    """Tell the user why this run is slow."""
    if is_temporary():
        logger.warning(
            "Compiling the numerical kernels, which takes up to a minute. No cache folder can be "
            "written, so every run will; set NUMBA_CACHE_DIR to one that can."
        )
    else:
        logger.info("Compiling the numerical kernels. This happens only once.")


def _uncompiled(function: Any) -> set[Any]:
    """Return a compiled function, and those that it calls and that are yet to be compiled."""
    found, waiting = {function}, [function.py_func]
    while waiting:
        caller = waiting.pop()
        for called in map(caller.__globals__.get, caller.__code__.co_names):
            if hasattr(called, "py_func") and not called.signatures and called not in found:
                found.add(called)
                waiting.append(called.py_func)
    return found


def compilation_notice(
    progress: Callable[[str, int, int | None], None],
) -> AbstractContextManager[object]:
    """Return a context in which the user is told when a kernel is compiled, and how far it is."""
    if not HAS_NUMBA:
        return nullcontext()

    class Notice(event.Listener):
        """Hears when numba compiles a function, as it does only for one that is not cached."""

        kernel: Any = None

        def on_start(self, started: Any) -> None:
            function = started.data["dispatcher"]
            if self.kernel is None and function.__module__.startswith("bids_sgimme."):
                say_once_that_it_compiles()
                self.kernel, self.left = function, _uncompiled(function)
                self.total = len(self.left)
                progress("Compiling", 0, self.total)

        def on_end(self, ended: Any) -> None:
            if self.kernel is not None and (function := ended.data["dispatcher"]) in self.left:
                self.left.remove(function)
                if function is self.kernel:
                    self.kernel, self.left = None, set()
                progress("Compiling", self.total - len(self.left), self.total)

    return event.install_listener("numba:compile", Notice())


@functools.cache
def _say_once_that_it_is_slow() -> None:
    logger.warning(
        "numba is not installed, so the analyses take a hundred times as long or more. Install "
        "it from conda-forge, or use a version of Python for which it has a build."
    )


def _interpreted(function: F) -> F:
    """Run a kernel as Python. As in compiled code, NaN and infinity arise without a warning."""

    @functools.wraps(function)
    def run(*arguments: Any, **keywords: Any) -> Any:
        _say_once_that_it_is_slow()
        with np.errstate(all="ignore"):
            return function(*arguments, **keywords)

    return cast(F, run)


def _one_at_a_time(compile_: Callable[[Any], Any], lock: Path) -> Callable[[Any], Any]:
    """Wait for a process that is compiling the same kernel, and then find it in the cache."""

    def compile_once(signature: Any) -> Any:
        with ExitStack() as stack:
            with suppress(OSError):  # as in a folder that is shared with other users
                stack.enter_context(locked(lock, quietly=True))
            return compile_(signature)

    return compile_once


def kernel(function: F) -> F:
    """Compile a function that Python calls, on first use, and cache it on disk."""
    if not HAS_NUMBA:
        return _interpreted(function)
    config: Any = numba.config
    folder = _folder_of(function.__module__.removeprefix("bids_sgimme."))
    elsewhere, config.CACHE_DIR = config.CACHE_DIR, str(folder)
    try:
        KERNELS.append(compiled := numba.njit(cache=True, **_OPTIONS)(function))
    finally:
        config.CACHE_DIR = elsewhere
    compiled.compile = _one_at_a_time(compiled.compile, folder / f"{function.__name__}.lock")
    return cast(F, compiled)


def _for_kernels(function: F, **options: bool) -> F:
    if not HAS_NUMBA:
        return function
    cache_folder()  # which settles the CPU before numba first looks at it
    return cast(F, numba.njit(no_cpython_wrapper=True, **options, **_OPTIONS)(function))


def helper(function: F) -> F:
    """Compile a function that only other compiled functions call."""
    return _for_kernels(function)


def in_place(function: F) -> F:
    """Compile a helper that neither makes nor returns an array, and so counts no references."""
    return _for_kernels(function, _nrt=False)


def inlined(function: F) -> F:
    """Compile such a helper into its callers, where passing its arrays would outlast its work."""
    return _for_kernels(function, _nrt=False, forceinline=True)
