"""Settings that change how the work runs."""

from dataclasses import dataclass
from pathlib import Path

from bids_sgimme.settings.base import NOT_NEGATIVE, POSITIVE, Section, option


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
    random_seed: int = option(0, "Seed of all resampling.", rule=NOT_NEGATIVE, metavar="N")


@dataclass(frozen=True)
class Workflow(Section):
    """The nipype workflow."""

    work_dir: Path | None = option(
        None, "Where nipype works. Default: a temporary folder.", aliases=("-w",), metavar="DIR"
    )
    stop_on_first_crash: bool = option(False, "Stop at once if a step crashes.")
