"""A study's last step: all its exclusions in one table, and whether those left out differ."""

from dataclasses import replace

import pandas as pd

from bids_sgimme.core.reasons import shared_reason
from bids_sgimme.core.workers import Workers
from bids_sgimme.io.derivatives import Saved, Writer
from bids_sgimme.io.glossary import Glossary
from bids_sgimme.report.blocks import Chapter
from bids_sgimme.report.flow import Step, exclusion_rows, flow_chapter
from bids_sgimme.report.wording import counted
from bids_sgimme.signals.base import StudyJob
from bids_sgimme.study import attrition
from bids_sgimme.study.analysis import Analysis
from bids_sgimme.study.report import noun_of

_EXCLUSIONS = ["participant_id", "excluded", "analysis", "region", "file", "cause", "reason"]
GLOSSARY = Glossary(
    "inclusion",
    tables={"exclusions": "Every person, run and region that was left out, of what, and why."}
    | attrition.GLOSSARY.tables,
    columns=attrition.GLOSSARY.columns
    | {
        "excluded": "What was left out of the whole study: a participant, a run or a region. Or "
        "analysis, if the person was left out of that one only.",
        "analysis": "The step that left people out; in exclusions, n/a for the whole study.",
        "file": "The input file, relative to the input folder.",
        "cause": "The kind of reason, by which the flow of participants counts people.",
        "reason": "Why. The run's messages in logs/ may say more.",
    },
)


def gather(job: StudyJob) -> tuple[list[Step], pd.DataFrame, object]:
    """Return the record of the study's analyses, and what else the tables depend on."""
    rest = job.study.exclusions, job.settings.gimme.alpha
    return attrition.steps_at(job.out, job.stem), attrition.everyone_in(job.study), rest


def run(job: StudyJob, inputs: tuple[list[Step], pd.DataFrame, object], workers: Workers) -> None:
    """Write the exclusions of the study and of its analyses, and compare those left out."""
    steps, people, _ = inputs
    reasons = [(item, shared_reason(item.reason)) for item in job.study.exclusions]
    rows = [vars(item) | {"cause": reason.cause, "reason": reason} for item, reason in reasons]
    rows += exclusion_rows(step for step in steps if not step.is_entry).to_dict("records")
    writer = Writer(job.out, job.stem, GLOSSARY)
    writer.table("exclusions", pd.DataFrame(rows, columns=_EXCLUSIONS))
    attrition.finish_with_attrition(writer, job, steps, people)


def chapters(saved: Saved) -> list[Chapter]:
    """Return the chapter on who and what was left out."""
    steps, noun = attrition.steps_at(saved.root, saved.stem), noun_of(saved)
    table = saved.table("exclusions", ("analysis", "file", "cause", "reason"))
    chapter = flow_chapter(steps, table, noun)
    parts = table[table["excluded"].isin(["run", "region"])].replace({"excluded": {"region": noun}})
    losses = [
        f"Left out, {counted(count, kind)}: {cause}"
        for (kind, cause), count in parts.value_counts(["excluded", "cause"]).items()
    ]
    chapter = replace(chapter, findings=[*chapter.findings, *(f"{line}." for line in losses)])
    return [replace(attrition.with_attrition(chapter, saved, steps), sample_notes=losses)]


INCLUSION = Analysis(
    title="The record of exclusions",
    glossary=GLOSSARY,
    chapters=chapters,
    gather=gather,
    run=run,
)
