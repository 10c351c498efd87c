"""``sgimme profiles`` and ``sgimme growth``; and in the app, the crossing of all partitions."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bids_sgimme.errors import DataError
from bids_sgimme.io.config import as_toml
from bids_sgimme.io.dataset import NAME, run_id, start_dataset
from bids_sgimme.io.derivatives import Saved, Writer
from bids_sgimme.io.files import require_file, write_text
from bids_sgimme.io.glossary.mixtures import GLOSSARY
from bids_sgimme.mixtures.partitions import cross_partitions
from bids_sgimme.pipeline import growth, profiles
from bids_sgimme.pipeline.analyses import Stage, in_this_process
from bids_sgimme.pipeline.classes import DATASET_STEM, DATASET_TITLE, TableJob
from bids_sgimme.pipeline.job import Call
from bids_sgimme.report.methods.classes import CROSSING_METHODS
from bids_sgimme.report.page import write_report
from bids_sgimme.settings import COMMAND_SECTIONS, Settings
from bids_sgimme.workers import SERIAL, Progress, Workers, silent

#: By analysis: the table and column of its classes, and what they are called.
PARTITIONS = {
    "gimme": ("subgroups", "subgroup", "S-GIMME subgroup"),
    "ergodicity": ("clusters", "cluster", "information cluster"),
    "profiles": ("members", "class", "profile"),
    "growth": ("members", "class", "trajectory"),
}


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


def _partitions(out: Path) -> pd.DataFrame:
    """Return a column for each saved partition; one of several studies is named after it."""
    columns = {}
    for analysis, (table, column, name) in PARTITIONS.items():
        found = [saved for saved in Saved.find(out, analysis) if saved.has(table)]
        for saved in found:
            labels = saved.table(table).set_index("participant_id")[column].astype("Int64")
            columns[name + f" ({Path(saved.stem).name})" * (len(found) > 1)] = labels
    return pd.DataFrame(columns).dropna(how="all").sort_index().rename_axis("participant_id")


def cross_all_partitions(call: Call, state: None, workers: Workers) -> None:
    """Set every partition that was made against every other, if there are two."""
    labels = _partitions(call.out)
    if labels.shape[1] < 2 or (labels.nunique() < 2).all():
        return
    writer = Writer(call.out, DATASET_STEM, GLOSSARY)
    about = {name: f"The person's {name}, from 1." for name in labels.columns}
    writer.table("memberships", labels.reset_index(), about)
    for name, table in cross_partitions(labels, call.settings.execution.random_seed).items():
        writer.table(name, table)
    writer.finish({"Title": DATASET_TITLE, "Command": call.command, "Methods": [CROSSING_METHODS]})


def wanted(settings: Settings) -> bool:
    """Say whether to run."""
    return True


STAGES = (cross_all_partitions,)
