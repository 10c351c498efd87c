"""``sgimme fit`` and ``sgimme ergodicity``: a folder of tables, without a workflow engine."""

import logging
from collections.abc import Sequence
from pathlib import Path

from bids_sgimme.analyses.gimme.specification import check_study
from bids_sgimme.errors import SgimmeError, UsageError
from bids_sgimme.io.config import as_toml
from bids_sgimme.io.dataset import NAME, run_id, start_dataset
from bids_sgimme.io.derivatives import Saved, withdraw
from bids_sgimme.io.files import write_text
from bids_sgimme.pipeline.analyses import analyse_study, in_this_process
from bids_sgimme.pipeline.job import GroupJob
from bids_sgimme.report.page import write_report
from bids_sgimme.settings import COMMAND_SECTIONS, Settings
from bids_sgimme.signals.sites import file_label, split_people
from bids_sgimme.signals.study import Study
from bids_sgimme.signals.tables.series import Tables, read_tables
from bids_sgimme.workers import Progress, silent

logger = logging.getLogger(__name__)


def _stem(value: str) -> str:
    return f"group/set-{file_label(value)}_desc-sgimme" if value else "group/desc-sgimme"


def _gather(tables: Tables, settings: Settings) -> tuple[dict[str, Study], dict[str, SgimmeError]]:
    """Return the study of each value of ``--split-by``, or why it has none."""
    by = settings.tables.split_by
    sets = split_people(by, tables.phenotypes, tables.times) if by else {"": tables.ids}
    studies, errors = {}, {}
    for value, people in sets.items():
        try:
            studies[value] = tables.study(people, settings)
        except SgimmeError as error:
            errors[value] = error
    if not studies:
        raise next(iter(errors.values()))
    return studies, errors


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
    title, by = folder.resolve().name, settings.tables.split_by
    studies, errors = _gather(read_tables(folder, settings, progress), settings)
    for study in studies.values() if "gimme" in analyses else ():
        check_study(study, settings.gimme)
    start_dataset(out, folder)
    write_text(out / "logs" / run_id() / f"{NAME}.toml", as_toml(settings, sections))
    for saved in Saved.find(out, failed=True):
        if saved.stem.endswith("desc-sgimme") and saved.stem not in map(_stem, studies):
            withdraw(out, saved.stem, saved.analysis)
    code = 0
    for value, problem in errors.items():
        logger.error("%s %s: %s", by, value, problem)
        withdraw(out, _stem(value), "study", f"{by} {value}: {problem}")
        code = problem.exit_code
    for value, study in studies.items():
        own = {name: f"individual/{name}" for name in study.sample.ids}
        heading = f"{title}, {by} {value}" if by else title
        job = GroupJob(study, settings, out, _stem(value), own, heading, command, [])
        code = analyse_study(job, analyses, in_this_process(progress)) or code
    write_report(out, "report.html")
    return code


def run_ergodicity(
    folder: Path, out: Path, settings: Settings, command: str = "", progress: Progress = silent
) -> int:
    """Analyse a folder of tables, after S-GIMME if its subgroups are wanted."""
    if not settings.ergodicity.ergodicity:
        raise UsageError("--no-ergodicity leaves this command nothing to do. Use sgimme fit.")
    analyses = ("gimme", "ergodicity") if settings.gimme.subgroups else ("ergodicity",)
    if settings.gimme.subgroups:
        logger.info("S-GIMME runs first, for its subgroups. --no-subgroups skips it.")
    sections = COMMAND_SECTIONS["ergodicity"]
    return fit_folder(
        folder, out, settings, command, progress, analyses=analyses, sections=sections
    )
