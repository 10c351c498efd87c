"""``sgimme slurm``: fill in the job script for a dataset."""

import logging
import re
import shlex
import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from bids_sgimme.core.errors import UsageError
from bids_sgimme.io.config import as_toml
from bids_sgimme.io.dataset import NAME, run_id, start_dataset
from bids_sgimme.io.files import write_text
from bids_sgimme.io.output_folder import OutputFolder
from bids_sgimme.settings import COMMAND_SECTIONS, Settings
from bids_sgimme.settings.running import MEGABYTE
from bids_sgimme.workflows.steps.call import plan_app
from bids_sgimme.workflows.steps.extraction import due

logger = logging.getLogger(__name__)

MAX_ARRAY = 1000
#: What a participant job asks for, as a multiple of the estimate for its largest recording.
MEMORY_MARGIN = 2
LEAST_GB = 4


@dataclass(frozen=True)
class Submission:
    """How the jobs are to be submitted."""

    launcher: list[str]  #: empty for this installation
    sbatch_options: list[str]
    resampling_jobs: int
    dependency: str


def fill_in(script: str, values: dict[str, str | list[str]]) -> str:
    """Replace a shell script's assignments to these names. Values stay text, whatever they hold."""

    def assignment(match: re.Match[str]) -> str:
        value = values[match[1]]
        quoted = shlex.quote(value) if isinstance(value, str) else f"({shlex.join(value)})"
        return f"{match[1]}={quoted}"

    return re.sub(f"^({'|'.join(values)})=.*$", assignment, script, flags=re.MULTILINE)


def write_script(
    bids_dir: Path, out: Path, settings: Settings, how: Submission, *, flags: Collection[str] = ()
) -> Path:
    """Write the script and its settings under ``out/code``, and return the script."""
    if not 0 <= how.resampling_jobs <= MAX_ARRAY:
        raise UsageError(f"--resampling-jobs must be from 0 to {MAX_ARRAY}.")
    if settings.workflow.use_plugin or settings.workflow.part():
        raise UsageError("The script submits its own jobs. Drop --use-plugin or --resampling-part.")
    dataset, plans = plan_app(bids_dir, out, "group", settings, "", flags=flags)
    recordings = [own for plan in plans.values() for own in plan.recordings]
    tasks = due(recordings, OutputFolder(dataset.out))
    people = sorted({task.person for task in tasks})
    gigabytes = max([LEAST_GB, *(round(MEMORY_MARGIN * task.memory_gb) for task in tasks)])
    execution = settings.execution
    megabytes = (execution.memory_bytes() or 8 * 2**30) // MEGABYTE
    cpus = {"participant": settings.workflow.omp_nthreads, "group": execution.nprocs or 4}
    start_dataset(dataset.out, dataset.root)
    # Named apart, so that a later call does not change the settings of jobs in the queue.
    config, script = (
        dataset.out / "code" / f"{NAME}_{run_id()}.toml",
        dataset.out / "code" / "slurm.sh",
    )
    for_jobs = replace(settings, execution=replace(execution, nprocs=None, mem=None))
    write_text(config, as_toml(for_jobs, COMMAND_SECTIONS["app"]))
    values: dict[str, str | list[str]] = {
        "app": how.launcher or [sys.executable, "-m", "bids_sgimme.cli.app"],
        "bids_dir": str(dataset.root),
        "out": str(dataset.out),
        "options": ["--config-file", str(config)],
        "people": people,
        "resampling_jobs": str(how.resampling_jobs),
        "dependency": how.dependency,
        "sbatch_options": how.sbatch_options,
    }
    for level, memory, hours in (("participant", f"{gigabytes}G", 2), ("group", megabytes, 4)):
        asked = {"cpus-per-task": cpus[level], "mem": memory, "time": f"{hours}:00:00"}
        values[f"{level}_resources"] = [f"--{name}={value}" for name, value in asked.items()]
    write_text(script, fill_in(Path(__file__).with_suffix(".sh").read_text("utf-8"), values))
    logger.info(
        "%d people have recordings to extract. Check the resources at the top of the script, then "
        "submit the jobs with:\nbash %s",
        *(len(people), shlex.quote(str(script))),
    )
    return script
