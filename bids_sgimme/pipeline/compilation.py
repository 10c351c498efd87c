"""Compile the kernels ahead of their use, by running each analysis on a tiny sample."""

import logging
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

import bids_sgimme
from bids_sgimme.compiled import cache_folder, is_cached, is_temporary, say_once_that_it_compiles
from bids_sgimme.ergodicity import glasso
from bids_sgimme.errors import OutputError
from bids_sgimme.gimme.kernel import assess
from bids_sgimme.gimme.kernel.general import assess as general_assess
from bids_sgimme.mixtures.kernel import diagonal, growth
from bids_sgimme.pipeline.engine.allocation import granted_memory
from bids_sgimme.settings import Settings
from bids_sgimme.workers import Progress, available_cpus

logger = logging.getLogger(__name__)

#: With less memory than this, there is no room for a process that compiles.
LEAST_MEMORY = 2 * 2**30


def _series() -> dict[str, Any]:
    from bids_sgimme.simulate import simulate_sgimme

    return simulate_sgimme(n_people=12, n_timepoints=120, random_state=0).series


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
class _Family:
    """Kernels that are used together."""

    warm_up: Callable[[], None]
    module: ModuleType  #: one whose kernels stand for them all
    wanted: Callable[[Settings], object]


#: In the order in which a run needs them.
_FAMILIES = (
    _Family(_networks, assess, lambda settings: True),
    _Family(_other_models, general_assess, lambda settings: False),
    _Family(_ergodicity, glasso, lambda settings: settings.ergodicity.ergodicity),
    _Family(_profiles, diagonal, lambda s: s.profiles.indicators or s.growth.follow),
    _Family(_growth, growth, lambda settings: settings.growth.follow),
)


def run_compile(settings: Settings, command: str, progress: Progress) -> int:
    """Compile every kernel, and return the exit code."""
    if is_temporary():
        raise OutputError("No cache folder can be written. Set NUMBA_CACHE_DIR to one that can.")
    for done, family in enumerate(_FAMILIES, 1):
        family.warm_up()
        progress("Compiling", done, len(_FAMILIES))
    logger.info("Every kernel is compiled, in %s.", cache_folder())
    return 0


@contextmanager
def compiling_beside(settings: Settings) -> Iterator[None]:
    """Compile what a run will need in a second process, the last first, while this one works."""
    due = [
        k for k, own in enumerate(_FAMILIES) if own.wanted(settings) and not is_cached(own.module)
    ]
    execution = settings.execution
    cpus, memory = execution.nprocs or available_cpus(), granted_memory(execution) or LEAST_MEMORY
    if not due or cpus < 2 or memory < LEAST_MEMORY or is_temporary():
        yield
        return
    say_once_that_it_compiles()
    call = [sys.executable, "-P", "-m", __name__, *map(str, reversed(due))]
    # If it fails, the run compiles for itself.
    with subprocess.Popen(call, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def _warm_up(positions: Sequence[str]) -> None:
    for family in (_FAMILIES[int(position)] for position in positions):
        if not is_cached(family.module):
            family.warm_up()


if __name__ == "__main__":
    _warm_up(sys.argv[1:])
