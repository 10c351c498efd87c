"""Write who and what is analysed."""

from dataclasses import replace

import pandas as pd

from bids_sgimme.core.spikes import spike_table
from bids_sgimme.core.workers import Workers
from bids_sgimme.io.derivatives import Writer
from bids_sgimme.io.locations import without_folders
from bids_sgimme.signals.base import StudyJob
from bids_sgimme.study.analysis import Analysis
from bids_sgimme.study.glossary import GLOSSARY
from bids_sgimme.study.methods import inclusion_methods, timing_methods
from bids_sgimme.study.report import chapters
from bids_sgimme.tables.reading import reading_lines, reading_table


def gather(job: StudyJob) -> object:
    """Return what the record depends on."""
    return job.study, job.title, job.methods, job.settings.people


def record_study(job: StudyJob, inputs: object, workers: Workers) -> None:
    """Write the people, the regions, and everything that was left out."""
    study = job.study
    writer = Writer(job.out, job.stem, GLOSSARY)
    writer.table("people", study.people.reset_index(names="participant_id"))
    writer.table("regions", study.regions.rename(columns={"name": "region"}))
    columns = ["participant_id", "excluded", "region", "file", "reason"]
    left_out = [vars(replace(e, reason=without_folders(e.reason))) for e in study.exclusions]
    writer.table("exclusions", pd.DataFrame(left_out, columns=columns))
    for name, table in study.diary.items():
        writer.table(name, table)
    if study.reading:
        writer.table("reading", reading_table(study.reading))
    if study.sample.spikes is not None:
        writer.table("spikes", spike_table(study.sample))
    writer.finish(
        {
            "Title": job.title,
            "Command": job.command,
            "Signal": job.signal,
            "People": len(study.people),
            "Noun": job.variable_noun,
            "Reading": reading_lines(study.reading),
            "RepetitionTimes": study.repetition_times,
            "Methods": [
                *job.methods,
                *timing_methods(study),
                inclusion_methods(job.settings, study.repetition_times, job.signal),
            ],
        }
    )


STUDY = Analysis(
    title="Gathering the data",
    glossary=GLOSSARY,
    chapters=chapters,
    commands=("app", "fit", "ergodicity"),
    gather=gather,
    run=record_study,
)
