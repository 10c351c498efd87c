"""Without ``--test``: an exploratory screen of every connection against every phenotype."""

from bids_sgimme.analyses.base import Analysis, study_data
from bids_sgimme.analyses.comparison import inputs
from bids_sgimme.analyses.comparison.glossary import SCREEN_GLOSSARY
from bids_sgimme.analyses.comparison.methods import SCREEN_METHODS
from bids_sgimme.analyses.comparison.report import screen_chapters
from bids_sgimme.comparison.lengths import LENGTH
from bids_sgimme.comparison.networks import usable_people, with_lengths
from bids_sgimme.comparison.screen import screen
from bids_sgimme.gimme.description import describe
from bids_sgimme.io.derivatives import Writer
from bids_sgimme.settings import Settings
from bids_sgimme.signals.base import StudyJob
from bids_sgimme.workers import Workers


def wanted(settings: Settings) -> bool:
    """Screen when no question was asked, and people have networks of their own."""
    asked = settings.comparison.test or settings.comparison.apply_from
    return not asked and settings.gimme.scope != "pooled"


def gather(job: StudyJob) -> object:
    """Return what the results depend on."""
    gimme = job.settings.gimme
    return (
        study_data(job),
        job.settings.comparison,
        gimme.alpha,
        gimme.inputs,
        inputs.signal_of(job),
    )


def run(job: StudyJob, gathered: object, workers: Workers) -> None:
    """Screen the phenotypes, if there are any."""
    people, variables = inputs.people_of(job.study), inputs.network_variables(job)
    adjustment, alpha = (
        inputs.adjustment_of(job.settings.comparison, people),
        job.settings.gimme.alpha,
    )
    if job.study.phenotypes.columns.empty or len(variables) < 2:
        return
    sample, _ = usable_people(inputs.with_variables(job.study.sample, variables))
    description, strengths = describe(sample, inputs.signal_of(job))
    people = with_lengths(people, sample)
    phenotypes = people.columns.drop(LENGTH).tolist()
    tests, screened = screen(
        strengths, description.connections, people, phenotypes, adjustment, alpha
    )
    writer = Writer(job.out, job.stem, SCREEN_GLOSSARY)
    writer.table("associations", tests)
    writer.table("screened", screened)
    writer.finish(
        {"Exploratory": True, "Alpha": alpha, "Methods": [SCREEN_METHODS] * (len(tests) > 0)}
    )


SCREEN = Analysis(
    title="The screen of phenotypes",
    glossary=SCREEN_GLOSSARY,
    chapters=screen_chapters,
    commands=("app", "fit", "ergodicity"),
    wanted=wanted,
    gather=gather,
    run=run,
)
