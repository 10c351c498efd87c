"""Compare a study's networks between the groups, or along the scores, that ``--test`` names."""

from dataclasses import replace

import pandas as pd

from bids_sgimme.comparison import inputs
from bids_sgimme.comparison.contrasts import Question
from bids_sgimme.comparison.glossary import GLOSSARY
from bids_sgimme.comparison.outputs import write_comparisons
from bids_sgimme.comparison.report import chapters
from bids_sgimme.comparison.results import NetworkComparison, compare
from bids_sgimme.comparison.strengths import Strengths
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.workers import Workers
from bids_sgimme.io.derivatives import Saved, Writer
from bids_sgimme.signals.base import Job, StudyJob
from bids_sgimme.study.analysis import Analysis

Gathered = tuple[pd.DataFrame | None, object]


def answer(
    job: Job, strengths: Strengths, scans: pd.DataFrame, questions: list[Question], workers: Workers
) -> list[NetworkComparison]:
    """Test each question as a family of its own. All are checked before the first is tested."""
    tester, results = replace(inputs.tester_of(job.settings), workers=workers), []
    designs = [
        strengths.design(*inputs.asked(scans, question, job.settings.comparison), tester.seed)
        for question in questions
    ]
    for compared, design in designs:
        inputs.announce_design(job.title, design)
        results.append(compare(compared, design, tester))
    return results


def _arrows(job: StudyJob) -> pd.DataFrame | None:
    """Return the group's same-time paths whose direction is supported. No label chose them."""
    gimme = Saved.of(job.out, job.stem, "gimme")
    if gimme is None:
        return None
    paths = gimme.table("paths").reindex(columns=["source", "target", "lag", "level", "direction"])
    known = paths[(paths["level"] == "group") & (paths["direction"] == "supported")]
    return known[known["lag"] == 0][["source", "target"]].drop_duplicates(ignore_index=True)


def gather(job: StudyJob) -> Gathered:
    """Return the known directions, and all else that the results depend on."""
    if not inputs.tested_columns(job.settings):
        raise UsageError("A comparison needs the phenotype to test. Name it with --test.")
    return _arrows(job), inputs.dependencies(job)


def columns_to_test(job: StudyJob) -> list[str]:
    """Return the columns to test. What changes within the study is tested across its sessions."""
    study, settings = job.study, job.settings
    within = [study.session_column or ""]
    if len(study.conditions("session")) > 1:
        within += inputs.changing_columns(settings, study.visits)
    columns = inputs.between_columns(settings, inputs.people_of(study), study.visits)
    return [name for name in columns if not inputs.is_named(name, within)]


def run(job: StudyJob, gathered: Gathered, workers: Workers) -> None:
    """Test each column in turn."""
    if not (questions := list(map(Question, columns_to_test(job)))):
        return
    strengths = inputs.strengths_of(job, arrows=gathered[0])
    results = answer(job, strengths, inputs.scans_of(job.study), questions, workers)
    writer = Writer(job.out, job.stem, GLOSSARY)
    summary = write_comparisons(writer, results, inputs.tester_of(job.settings))
    covariates = {
        name: getattr(job.settings.comparison, name) for name in inputs.COVARIATE_SETTINGS
    }
    writer.finish(summary | {"Settings": covariates})


COMPARISON = Analysis(
    title="The comparison of networks",
    glossary=GLOSSARY,
    chapters=chapters,
    wanted=lambda settings: bool(inputs.tested_columns(settings)),
    gather=gather,
    check_study=inputs.check_columns,
    run=run,
    reads=("gimme",),
)
