"""Settings that change how the work runs, and the seed."""

import re
from dataclasses import dataclass
from pathlib import Path

from bids_sgimme.core.errors import UsageError
from bids_sgimme.settings.base import NOT_NEGATIVE, POSITIVE, Section, option

MEGABYTE = 2**20
_UNITS = {"k": 2**10, "": MEGABYTE, "m": MEGABYTE, "g": 2**30, "t": 2**40}


@dataclass(frozen=True)
class Execution(Section):
    """Running."""

    nprocs: int | None = option(
        None,
        "Processes and threads to use. Default: the CPUs that this job may use.",
        aliases=("--nthreads", "--n-cpus", "--n_cpus"),
        rule=POSITIVE,
        metavar="N",
    )
    mem: str | None = option(
        None,
        "Memory for all processes together, in MB or with a unit, as in 8G. Fewer processes run "
        "at once to stay below it, and a run that exceeds it stops. Default: the memory that this "
        "job may use.",
        aliases=("--mem-mb", "--mem_mb"),
        metavar="SIZE",
    )
    random_seed: int = option(
        0,
        "Seed of everything random. The same input and seed give the same result.",
        rule=NOT_NEGATIVE,
        metavar="N",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.memory_bytes()

    def memory_bytes(self) -> int | None:
        """Return ``mem`` in bytes. Units are powers of 1024, as for Slurm."""
        if self.mem is None:
            return None
        match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?(?:([kmgt])(?:i?b)?)?", self.mem.lower())
        size = int(float(match[1]) * _UNITS[match[2] or ""]) if match else 0
        if size < MEGABYTE:
            raise UsageError(f"mem must be a size such as 8000 (MB) or 8G, not {self.mem!r}.")
        return size


@dataclass(frozen=True)
class Workflow(Section):
    """The nipype workflow."""

    work_dir: Path | None = option(
        None,
        "Where nipype works. Default: a temporary folder.",
        aliases=("-w",),
        metavar="DIR",
    )
    clean_workdir: bool = option(
        False, "First remove what interrupted runs left in the working folder."
    )
    omp_nthreads: int = option(
        1, "Threads of each extraction, out of --nprocs.", rule=POSITIVE, metavar="N"
    )
    use_plugin: Path | None = option(
        None,
        "YAML with nipype's 'plugin' and 'plugin_args', to run each step as a cluster job.",
        aliases=("--nipype-plugin-file",),
        metavar="FILE",
    )
    resampling_part: str | None = option(
        None,
        "At the group level, run only this share of the resamples, such as 2/8. The next group "
        "run collects the shares.",
        metavar="K/N",
    )
    stop_on_first_crash: bool = option(False, "Stop at once if a step crashes.")
    write_graph: bool = option(False, "Save the graph of the workflow under OUT/logs.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.part()

    def part(self) -> tuple[int, int] | None:
        """Return the number of the share of resamples, from 1, and how many shares there are."""
        if self.resampling_part is None:
            return None
        match = re.fullmatch("([0-9]{1,6})/([0-9]{1,6})", self.resampling_part)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise UsageError(
                f"resampling_part must be K/N with K from 1 to N, not {self.resampling_part!r}."
            )
        return int(match[1]), int(match[2])
