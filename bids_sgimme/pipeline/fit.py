"""``sgimme fit``: the group analysis for a folder of tables, without a workflow engine."""

from pathlib import Path

from bids_sgimme.gimme.analysis import analyse
from bids_sgimme.io.config import as_toml
from bids_sgimme.io.dataset import NAME, run_id, start_dataset
from bids_sgimme.io.files import write_text
from bids_sgimme.pipeline.job import GroupJob, announce, write_results
from bids_sgimme.report.page import write_report
from bids_sgimme.settings import COMMAND_SECTIONS, Settings
from bids_sgimme.signals.tables import load_folder
from bids_sgimme.workers import Progress, available_cpus, silent, workers


def fit_folder(
    folder: Path, out: Path, settings: Settings, command: str = "", progress: Progress = silent
) -> int:
    """Analyse a folder of tables, write the results and the report, and return the exit code."""
    study = load_folder(folder, settings, progress)
    code = announce(study.exclusions)
    start_dataset(out, folder)
    write_text(out / "logs" / run_id() / f"{NAME}.toml", as_toml(settings, COMMAND_SECTIONS["fit"]))
    stems = {name: f"individual/{name}" for name in study.sample.ids}
    title = folder.resolve().name
    job = GroupJob(study, settings, out, "group/desc-sgimme", stems, title, command, [])
    with workers(settings.execution.nprocs or available_cpus(), progress) as pool:
        result = analyse(study.sample, settings.gimme, pool)
    write_results(job, result)
    write_report(out, "report.html")
    return code
