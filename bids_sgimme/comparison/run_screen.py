"""Without ``--test``: an exploratory screen of every connection against every phenotype."""

from bids_sgimme.comparison import inputs
from bids_sgimme.comparison.glossary import SCREEN_GLOSSARY
from bids_sgimme.comparison.lengths import LENGTH
from bids_sgimme.comparison.methods import screen_methods
from bids_sgimme.comparison.report import screen_chapters
from bids_sgimme.comparison.screen import screen
from bids_sgimme.core.families import family_column, has_relatives
from bids_sgimme.core.workers import Workers
from bids_sgimme.io.derivatives import Writer
from bids_sgimme.settings import Settings
from bids_sgimme.signals.base import StudyJob
from bids_sgimme.study.analysis import Analysis


def wanted(settings: Settings) -> bool:
    """Screen when no question was asked, and people have networks of their own."""
    asked = settings.comparison.test or settings.comparison.apply_from
    return not asked and settings.gimme.scope != "pooled"


def run(job: StudyJob, gathered: object, workers: Workers) -> None:
    """Screen the phenotypes, if there are any."""
    people, alpha = inputs.people_of(job.study), job.settings.gimme.alpha
    adjustment = inputs.adjustment_of(job.settings.comparison, people)
    if job.study.phenotypes.columns.empty:
        return
    strengths = inputs.strengths_of(job)
    if len(strengths.samples[""].variables) < 2:
        return
    scans = strengths.with_lengths(inputs.scans_of(job.study))
    not_phenotypes = (LENGTH, family_column(people, adjustment.family))
    phenotypes = [name for name in scans.columns if name not in not_phenotypes]
    table, connections = strengths.tables[""], strengths.description.connections
    tests, screened = screen(table, connections, scans, phenotypes, adjustment, alpha, workers)
    writer = Writer(job.out, job.stem, SCREEN_GLOSSARY)
    writer.table("associations", tests)
    writer.table("screened", screened)
    writer.finish(
        {
            "Exploratory": True,
            "Alpha": alpha,
            "Methods": [screen_methods(has_relatives(job.families))] if len(tests) else [],
        }
    )


SCREEN = Analysis(
    title="The screen of phenotypes",
    glossary=SCREEN_GLOSSARY,
    chapters=screen_chapters,
    wanted=wanted,
    gather=inputs.dependencies,
    check_study=inputs.check_columns,
    run=run,
    reads=("gimme",),
)
