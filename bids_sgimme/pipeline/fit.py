"""``sgimme fit``: the group analysis for a folder of tables, without a workflow engine."""

from collections.abc import Sequence
from pathlib import Path

from bids_sgimme.io.config import as_toml
from bids_sgimme.io.dataset import NAME, run_id, start_dataset
from bids_sgimme.io.files import write_text
from bids_sgimme.pipeline.analyses import analyse_study, in_this_process
from bids_sgimme.pipeline.job import GroupJob
from bids_sgimme.report.page import write_report
from bids_sgimme.settings import COMMAND_SECTIONS, Settings
from bids_sgimme.signals.tables import load_folder
from bids_sgimme.workers import Progress, silent


def fit_folder(
    folder: Path,
    out: Path,
    settings: Settings,
    command: str = "",
    progress: Progress = silent,
    *,
    analyses: Sequence[str] = ("gimme",),
    sections: tuple[str, ...] = COMMAND_SECTIONS["fit"],
) -> int:
    """Analyse a folder of tables, write the results and the report, and return the exit code."""
    study = load_folder(folder, settings, progress)
    start_dataset(out, folder)
    write_text(out / "logs" / run_id() / f"{NAME}.toml", as_toml(settings, sections))
    stems = {name: f"individual/{name}" for name in study.sample.ids}
    title = folder.resolve().name
    job = GroupJob(study, settings, out, "group/desc-sgimme", stems, title, command, [])
    code = analyse_study(job, analyses, in_this_process(progress))
    write_report(out, "report.html")
    return code
