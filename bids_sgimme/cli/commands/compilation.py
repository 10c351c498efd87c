"""Compile the kernels ahead of their use, by running each analysis on a tiny sample."""

import gc
import logging
import subprocess
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

import bids_sgimme
from bids_sgimme.core.allocation import granted_memory
from bids_sgimme.core.compiled import (
    HAS_NUMBA,
    cache_folder,
    is_cached,
    is_temporary,
    say_once_that_it_compiles,
)
from bids_sgimme.core.errors import OutputError, UsageError
from bids_sgimme.core.workers import SERIAL, Progress, available_cpus
from bids_sgimme.gimme.kernel.assess import ADEQUACY
from bids_sgimme.gimme.refined.likelihood import fit_networks, whole_band
from bids_sgimme.gimme.search.cohort import Cohort
from bids_sgimme.settings import Settings

logger = logging.getLogger(__name__)

#: With less memory than this, there is no room for a process that compiles.
LEAST_MEMORY = 2 * 2**30


def _series() -> dict[str, Any]:
    from bids_sgimme.simulate import simulate_sgimme

    return simulate_sgimme(n_people=12, n_timepoints=120, random_state=0).series


def _fits() -> None:
    Cohort(np.eye(4)[None], np.array([100.0]), SERIAL).assess(np.arange(1), ADEQUACY)


def _search() -> None:
    data = whole_band(np.eye(4)[None], np.array([100.0]))
    fit_networks(data, np.eye(2, 4, 2, dtype=bool)[None], np.zeros((2, 4)))


def _networks() -> None:
    bids_sgimme.SGIMME().fit(_series()).resample(2)
    bids_sgimme.SGIMME(search="published").fit(_series()).resample(2)


def _other_models() -> None:
    series = _series()
    for own in series.values():
        own.iloc[5, 0] = np.nan
    bids_sgimme.SGIMME(model="hybrid", missing="fiml").fit(dict(list(series.items())[:2]))


def _ergodicity() -> None:
    bids_sgimme.DynamicEGA().fit(_series())
    bids_sgimme.ergodicity_test(_series(), random_state=0)


def _profiles() -> None:
    table = np.random.default_rng(0).normal(size=(60, 2))
    for structure in ("pooled", "shared_full"):
        bids_sgimme.LatentProfiles(2, structure=structure, n_starts=2).fit(table)


def _growth() -> None:
    from bids_sgimme.simulate import simulate_trajectories

    model = bids_sgimme.GrowthMixture(2, n_starts=2)
    model.fit(simulate_trajectories(60), id="participant_id", time="time", outcome="y")


@dataclass(frozen=True)
class _Run:
    """What tells which kernels a run will use."""

    settings: Settings
    analyses: Collection[str]  #: the names of those that the command runs
    bold: bool  #: whether the series are known to be BOLD

    @property
    def searches(self) -> bool:
        return "gimme" in self.analyses

    @property
    def fits_off_band(self) -> bool:
        published = self.settings.gimme.as_published or self.settings.gimme.search == "published"
        return self.searches and (published or not self.bold)

    @property
    def has_classes(self) -> bool:
        return bool(self.settings.profiles.indicators or self.settings.growth.follow)


@dataclass(frozen=True)
class _Family:
    """Kernels that are used together."""

    warm_up: Callable[[], None]
    module: str  #: one whose kernels stand for them all
    beside: Callable[[_Run], object] = lambda run: False  #: whether a second process is to do it


#: The longest first. The run itself compiles the small kernels of ``_networks`` meanwhile.
_FAMILIES = (
    _Family(_fits, "gimme.kernel.assess", lambda run: run.fits_off_band),
    _Family(_search, "gimme.refined.moves", lambda run: run.searches and not run.bold),
    _Family(_networks, "gimme.walktrap"),
    _Family(_other_models, "gimme.kernel.general.assess"),
    _Family(
        _ergodicity,
        "ergodicity.glasso",
        lambda run: "ergodicity" in run.analyses and run.settings.ergodicity.ergodicity,
    ),
    _Family(_profiles, "mixtures.kernel.diagonal", lambda run: run.has_classes),
    _Family(_growth, "mixtures.kernel.growth", lambda run: run.settings.growth.follow),
)


def run_compile(settings: Settings, command: str, progress: Progress) -> int:
    """Compile every kernel, and return the exit code."""
    if not HAS_NUMBA:
        raise UsageError("numba is not installed, so nothing can be compiled.")
    if is_temporary():
        raise OutputError("No cache folder can be written. Set NUMBA_CACHE_DIR to one that can.")
    for done, family in enumerate(_FAMILIES, 1):
        family.warm_up()
        progress("Compiling", done, len(_FAMILIES))
    logger.info("Every kernel is compiled, in %s.", cache_folder())
    return 0


@contextmanager
def compiling_beside(
    settings: Settings, analyses: Collection[str], bold: bool = False
) -> Iterator[None]:
    """Compile what a run will need in a second process, while this one works."""
    run = _Run(settings, analyses, bold or settings.gimme.signal == "bold")
    due = [k for k, own in enumerate(_FAMILIES) if own.beside(run) and not is_cached(own.module)]
    execution = settings.execution
    cpus, memory = execution.nprocs or available_cpus(), granted_memory(execution) or LEAST_MEMORY
    if not (HAS_NUMBA and due) or cpus < 2 or memory < LEAST_MEMORY or is_temporary():
        yield
        return
    say_once_that_it_compiles()
    call = [sys.executable, "-P", "-m", __name__, *map(str, due)]
    # If it fails, the run compiles for itself.
    with subprocess.Popen(call, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def _warm_up(positions: Sequence[str]) -> None:
    gc.disable()  # which saves a tenth of the time
    for position in positions:
        _FAMILIES[int(position)].warm_up()


if __name__ == "__main__":
    _warm_up(sys.argv[1:])
