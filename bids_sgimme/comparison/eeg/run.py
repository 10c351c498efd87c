"""Compare EEG measures between groups, along scores, and between tasks or sessions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.comparison import inputs
from bids_sgimme.comparison.contrasts import Design, Question
from bids_sgimme.comparison.covariates import groups_of
from bids_sgimme.comparison.design import design_of
from bids_sgimme.comparison.driver import with_key
from bids_sgimme.comparison.eeg.families import (
    PRIMARY,
    SPECTRUM,
    Condition,
    condition_of,
    families_of,
)
from bids_sgimme.comparison.eeg.glossary import GLOSSARY
from bids_sgimme.comparison.eeg.report import chapters, methods
from bids_sgimme.comparison.outputs import participants_of, record_of
from bids_sgimme.comparison.scans import check_conditions, condition_order, scan_table
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.statistics import is_categorical
from bids_sgimme.core.workers import Workers
from bids_sgimme.io.derivatives import Saved, Writer
from bids_sgimme.settings.comparison import CONDITIONS
from bids_sgimme.signals.base import DatasetJob
from bids_sgimme.study.analysis import Analysis
from bids_sgimme.tables.phenotypes import find_column

#: The entities that tell conditions apart. With one task, ``--test task`` compares acquisitions.
_ENTITIES = {"session": ("ses",), "task": ("task", "acq")}


@dataclass(frozen=True)
class Recordings:
    """The recordings whose tests share a place in the report."""

    stem: str
    conditions: dict[str, Condition]  #: one, or those that are compared within people
    by: str | None = None  #: 'task' or 'session', for a comparison within people


@dataclass(frozen=True)
class Gathered:
    """All that the results depend on."""

    sets: list[Recordings]
    people: pd.DataFrame
    columns: list[str]  #: the phenotypes to test
    bands: dict[str, list[float]]
    settings: object


def _paired(conditions: dict[str, Condition], by: str) -> list[Recordings]:
    for entity in _ENTITIES[by]:
        found = []
        for stem, stems in inputs.condition_sets(conditions, by, entity).items():
            if len(labels := sorted(stems.keys() - {""}, key=condition_order)) > 1:
                check_conditions(labels)
                found.append(Recordings(stem, {k: conditions[stems[k]] for k in labels}, by))
        if found:
            return found
    return []


def gather(job: DatasetJob) -> Gathered:
    """Read the measures and the phenotypes, and list the sets of recordings to compare."""
    found = [saved for saved in Saved.find(job.out, "eeg") if saved.has("power")]
    if not found:
        return Gathered([], pd.DataFrame(), [], {}, None)
    conditions = {saved.stem: condition_of(saved) for saved in found}
    people = job.phenotypes(sorted({who for own in conditions.values() for who in own.people}))
    columns = inputs.tested_columns(job.settings)
    if job.studies:  # which also know measured columns, and refuse the names that nothing has
        columns = [name for name in columns if find_column(list(people), (name,)) is not None]
    sets = [Recordings(stem, {"": own}) for stem, own in conditions.items() if columns]
    for by in CONDITIONS:
        sets += _paired(conditions, by) if by in job.settings.comparison.test else ()
    settings = (job.settings.comparison, job.settings.gimme.alpha)
    return Gathered(sets, people, columns, found[0].summary["Bands"], settings)


def _groups(design: Design) -> "pd.Series[Any]":
    """Return each person's group for the figure; a score is cut at its median."""
    if (name := design.question.column) is None:
        return pd.Series("", design.table.index)
    column = design.table[name]
    if is_categorical(column):
        codes, levels = groups_of(column)
        return pd.Series(np.array(levels)[codes], column.index)
    halves = np.where(column > column.median(), "higher", "lower")
    return pd.Series([f"{half} {name}" for half in halves], column.index)


def _mean_spectra(recordings: Recordings, design: Design) -> Iterator[pd.DataFrame]:
    groups = _groups(design)
    for label, condition in recordings.conditions.items():
        spectra = condition.families[SPECTRUM].reindex(groups.index).dropna(how="all")
        for group, own in spectra.groupby(groups):
            table = pd.DataFrame({"frequency": own.columns.astype(float), "mean": own.mean()})
            name = ", ".join(filter(None, (group, label)))
            yield table.assign(se=own.sem(), group=name, n_people=len(own))


def _designs(job: DatasetJob, gathered: Gathered, recordings: Recordings) -> list[Design]:
    settings, labels = job.settings.comparison, tuple(recordings.conditions)
    # Head motion and usable length, unless they are named here, are those of the fMRI.
    motion, length = (
        "none" if name == "auto" else name
        for name in (settings.motion_column, settings.length_column)
    )
    settings = replace(settings, motion_column=motion, length_column=length)
    present = {label: sorted(own.people) for label, own in recordings.conditions.items()}
    scans, _ = scan_table(present, gathered.people)
    columns = [None, *gathered.columns] if recordings.by else gathered.columns
    questions = [Question(column, recordings.by, labels) for column in columns]
    return [design_of(*inputs.asked(scans, question, settings)) for question in questions]


def _write(job: DatasetJob, gathered: Gathered, recordings: Recordings) -> None:
    """Answer each question, with a family of tests for each kind of measure."""
    designs, families = _designs(job, gathered, recordings), families_of(recordings.conditions)
    if PRIMARY not in families:
        raise DataError(Reason("everyone has the same EEG band power"))
    tester, effects, spectra, tests = inputs.tester_of(job.settings), {}, {}, {}
    for design in designs:
        inputs.announce_notes("EEG power", design)
        name, found = design.question.name, tester.test(design, families)
        effects[name] = with_key("family", {family: own.table for family, own in found.items()})
        spectra[name] = pd.concat(_mean_spectra(recordings, design))
        tests[name] = record_of(design, found[PRIMARY].omnibus_p)
        tests[name]["DetectableD"] = found[PRIMARY].detectable_d
    writer = Writer(job.out, recordings.stem, GLOSSARY)
    writer.table("effects", with_key("tested", effects))
    writer.table("meanspectra", with_key("tested", spectra))
    writer.table("electrodes", next(iter(recordings.conditions.values())).positions.reset_index())
    summary = {
        "Tests": tests,
        "Participants": [participants_of(design, "EEG test") for design in designs],
        "Bands": gathered.bands,
        "Alpha": tester.alpha,
        "Methods": [methods(tests, tester.n_permutations)],
    }
    if recordings.by:
        title = inputs.set_title("EEG power", recordings.by, recordings.stem)
        summary |= {"By": recordings.by, "Title": title, "Command": job.command}
    writer.finish(summary)


def run(job: DatasetJob, gathered: Gathered, workers: Workers) -> None:
    """Compare each set of recordings."""
    for recordings in gathered.sets:
        _write(job, gathered, recordings)


EEG_COMPARISON = Analysis(
    title="The comparison of EEG measures",
    glossary=GLOSSARY,
    chapters=chapters,
    commands=("app",),
    wanted=lambda settings: bool(settings.comparison.test),
    gather=gather,
    run=run,
)
