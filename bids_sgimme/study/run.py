"""Write who and what is analysed."""

from dataclasses import replace

import pandas as pd

from bids_sgimme.core.checks import describe_repairs, repair_table
from bids_sgimme.core.privacy import UNNAMED
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.spikes import spike_table
from bids_sgimme.core.workers import Workers
from bids_sgimme.io.derivatives import Writer
from bids_sgimme.signals.base import StudyJob
from bids_sgimme.signals.study import Study, people_left_out
from bids_sgimme.study.analysis import Analysis
from bids_sgimme.study.glossary import GLOSSARY
from bids_sgimme.study.methods import response_methods, study_methods
from bids_sgimme.study.participants import ENTRY, participants
from bids_sgimme.study.report import chapters
from bids_sgimme.tables.reading import Entry, note, reading_lines, reading_table


def gather(job: StudyJob) -> object:
    """Return what the record depends on."""
    return job.study, job.title, job.methods, job.settings.people


def _shareable(study: Study) -> list[Entry]:
    """Return the record of the reading without plain text, and without what was not used.

    Files that were passed over are counted, and variables that only a rejected file has are gone.
    """
    used = {*study.sample.variables, *(item.region for item in study.exclusions)}
    unused = [entry for entry in study.reading if (entry.item, entry.role) == ("file", "ignored")]
    kept = [
        entry if isinstance(entry.reason, Reason) else replace(entry, reason="")
        for entry in study.reading
        if (entry.item, entry.role) != ("file", "ignored")
        and (entry.role != "variable" or entry.name in used)
    ]
    count = Reason("Files passed over: {count:,}. The run's messages name them.", count=len(unused))
    return [entry for entry in kept if entry.name or entry.reason] + (
        [note(count)] if unused else []
    )


def _on_categories(phenotypes: pd.DataFrame) -> list[Entry]:
    texts = phenotypes.select_dtypes("str")
    if not any(column.str.startswith(UNNAMED).any() for _, column in texts.items()):
        return []
    reason = Reason(
        "In phenotypes that no option names, categories are numbered in alphabetical order, so "
        "that no name can leak. To show their names, list them as Levels in participants.json."
    )
    return [note(reason)]


def record_study(job: StudyJob, inputs: object, workers: Workers) -> None:
    """Write the people and the regions, and how the input was read."""
    study, left_out = job.study, people_left_out(job.study.exclusions)
    writer = Writer(job.out, job.stem, GLOSSARY)
    writer.table("people", study.people.reset_index(names="participant_id"))
    writer.table("regions", study.regions.rename(columns={"name": "region"}))
    for name, table in study.diary.items():
        writer.table(name, table)
    if reading := _shareable(study) + _on_categories(study.phenotypes):
        writer.table("reading", reading_table(reading))
    if study.sample.repairs:
        writer.table("repairs", repair_table(study.sample))
    if study.sample.spikes is not None:
        writer.table("spikes", spike_table(study.sample))
    writer.finish(
        {
            "Title": job.title,
            "Command": job.command,
            "Signal": job.signal,
            "People": len(study.people),
            "Noun": job.variable_noun,
            "Participants": [participants(ENTRY, study.sample.ids, left_out)],
            "Reading": reading_lines(entry for entry in reading if entry.item != "caution"),
            "ReadingCautions": [entry.reason for entry in reading if entry.item == "caution"],
            "Repairs": describe_repairs(study.sample.repairs),
            "RepetitionTimes": study.repetition_times,
            "Methods": [
                *job.methods,
                *response_methods(job),
                study_methods(job),
            ],
        }
    )


STUDY = Analysis(
    title="Gathering the data",
    glossary=GLOSSARY,
    chapters=chapters,
    gather=gather,
    run=record_study,
)
