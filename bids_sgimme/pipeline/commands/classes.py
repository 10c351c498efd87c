"""``sgimme profiles`` and ``sgimme growth``."""

from collections.abc import Sequence
from pathlib import Path

from bids_sgimme.analyses.growth import run as growth
from bids_sgimme.analyses.profiles import run as profiles
from bids_sgimme.errors import DataError
from bids_sgimme.io.config import as_toml
from bids_sgimme.io.dataset import NAME, run_id, start_dataset
from bids_sgimme.io.files import require_file, write_text
from bids_sgimme.pipeline.analyses import Stage, in_this_process
from bids_sgimme.pipeline.job import TableJob
from bids_sgimme.report.page import write_report
from bids_sgimme.settings import COMMAND_SECTIONS, Settings
from bids_sgimme.workers import SERIAL, Progress, silent


def _run(name: str, stages: Sequence[Stage], job: TableJob, progress: Progress) -> int:
    """Check the table before anything is written, then run the other stages and report."""
    require_file(job.table)
    try:
        gathered = stages[0](job, None, SERIAL)
        start_dataset(job.out, job.table)
        toml = as_toml(job.settings, COMMAND_SECTIONS[name])
        write_text(job.out / "logs" / run_id() / f"{NAME}.toml", toml)
        in_this_process(progress)(name, [lambda *_: gathered, *stages[1:]], job)
    except DataError as error:
        named = str(error).startswith((str(job.table), job.table.name))
        raise (error if named else DataError(f"{job.table}: {error}")) from None
    write_report(job.out, "report.html")
    return 0


def run_profiles(
    table: Path, out: Path, settings: Settings, command: str = "", progress: Progress = silent
) -> int:
    """Find latent profiles in a table with a row per person; return the exit code."""
    job = TableJob(table, out, settings, command, "group/desc-indicators")
    return _run("profiles", profiles.STAGES, job, progress)


def run_growth(
    table: Path, out: Path, settings: Settings, command: str = "", progress: Progress = silent
) -> int:
    """Find classes of trajectories in a table of visits; return the exit code."""
    job = TableJob(table, out, settings, command, "group/desc-visits")
    return _run("growth", growth.STAGES, job, progress)
