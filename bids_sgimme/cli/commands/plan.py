"""``sgimme plan``: add a plan for the next study to the results of a finished run."""

import logging
from dataclasses import replace
from pathlib import Path

from bids_sgimme.core.errors import DataError, MissingInputError
from bids_sgimme.core.workers import Progress, available_cpus, workers
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.plan.run import PLAN
from bids_sgimme.settings import Settings
from bids_sgimme.signals.base import Job
from bids_sgimme.workflows.steps.group import GroupLevel
from bids_sgimme.workflows.steps.pages import GROUP_PAGE
from bids_sgimme.workflows.steps.start import open_output, save_settings

logger = logging.getLogger(__name__)


def run_plan(out: Path, settings: Settings, command: str, progress: Progress) -> int:
    """Plan from each study in ``out`` that is large enough, and rebuild the report."""
    if not Saved.find(out, "gimme"):
        raise MissingInputError(
            f"{out} holds no networks to plan from. Give the output folder of sgimme fit, or of "
            "the app's group level."
        )
    with open_output(out, None) as output:
        pilots, errors = [], []
        for saved in Saved.find(out, "gimme"):
            job = Job(settings=settings, out=out, stem=saved.stem, title=Path(saved.stem).name)
            try:
                pilots.append((replace(job, command=command), PLAN.gather(job)))
            except DataError as error:
                errors.append(f"{job.title}: {error}")
        if not pilots:
            raise DataError(f"{out}, {errors[0]}")
        for message in errors:
            logger.warning("No plan for %s", message)
        save_settings(output.logs, settings, "plan")
        group = GroupLevel.pending(output, command)
        group.keep_published(but=PLAN.name)
        with workers(settings.execution.nprocs or available_cpus(), progress) as pool:
            for job, gathered in pilots:
                group.run(PLAN, job, gathered, pool)
        page = GROUP_PAGE if (out / GROUP_PAGE).exists() else "report.html"
        group.publish(page, lambda stem: False, 1, progress)
    return 0
