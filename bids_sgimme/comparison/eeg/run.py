"""Compare EEG measures between groups, along scores, and between tasks or sessions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from bids_sgimme.comparison import inputs
from bids_sgimme.comparison.contrasts import Design, Question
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
from bids_sgimme.comparison.eeg.report import chapters
from bids_sgimme.comparison.methods import regression_methods
from bids_sgimme.comparison.outputs import participants_of, record_of
from bids_sgimme.comparison.sample import figure_groups
from bids_sgimme.comparison.scans import check_conditions, in_order
from bids_sgimme.comparison.visits import questions_across, require_visits
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.workers import Workers
from bids_sgimme.io.derivatives import Saved, Writer
from bids_sgimme.io.names import entities_of
from bids_sgimme.report.wording import joined
from bids_sgimme.settings.comparison import CONDITIONS
from bids_sgimme.signals.base import DatasetJob
from bids_sgimme.study.analysis import Analysis
from bids_sgimme.tables.instruments import phenotypes_of

#: The entities that tell conditions apart. With one task, ``--test task`` compares acquisitions.
_ENTITIES = {"session": ("ses",), "task": ("task", "acq")}


@dataclass(frozen=True)
class Recordings:
    """The recordings whose tests share a place in the report, with what is asked of them."""

    stem: str
    conditions: dict[str, Condition]  #: one, or those that are compared within people
    scans: pd.DataFrame
    questions: list[Question]
    by: str | None = None  #: 'task' or 'session', for a comparison within people


@dataclass(frozen=True)
class Gathered:
    """All that the results depend on."""

    sets: list[Recordings]
    bands: dict[str, list[float]]
    settings: object


def _across(
    job: DatasetJob,
    by: str,
    conditions: dict[str, Condition],
    tables: dict[str, pd.DataFrame],
    columns: list[str],
) -> list[Recordings]:
    """Return the sets that differ only in their session or task, given everything by stem."""
    is_asked, found = by in job.settings.comparison.test, []
    for entity in _ENTITIES[by]:
        for stem, stems in inputs.condition_sets(conditions, by, entity).items():
            if len(labels := stems.keys() - {""}) < 2:
                continue
            in_time, ordered = inputs.ordered_conditions(labels, by, job.settings.comparison)
            named = {inputs.condition_name(label, by): stems[label] for label in in_time}
            scans = in_order({name: tables[own] for name, own in named.items()})
            names = [inputs.column_name(name, scans, "--test") for name in columns]
            questions = questions_across(scans, by, list(named), names, ordered)
            if questions := [own for own in questions if is_asked or own.by is None]:
                own = {name: conditions[own] for name, own in named.items()}
                found.append(Recordings(stem, own, scans, questions, by))
        if found:
            break
    return found


def gather(job: DatasetJob) -> Gathered:
    """Read the measures and the phenotypes, and list the sets of recordings to compare."""
    found = [saved for saved in Saved.find(job.out, "eeg") if saved.has("power")]
    if not found:
        return Gathered([], {}, None)
    conditions = {saved.stem: condition_of(saved) for saved in found}
    people, visits = phenotypes_of(
        job, sorted({who for own in conditions.values() for who in own.people})
    )
    columns, tables, sets = inputs.tested_columns(job.settings), {}, []
    if job.studies:  # which also know measured columns, and refuse the names that nothing has
        columns = [name for name in columns if inputs.is_named(name, [*people, *visits])]
    for stem, condition in conditions.items():
        ids, session = sorted(condition.people), entities_of(Path(stem)).get("ses", "")
        table = inputs.at_visits(people.loc[ids], visits, dict.fromkeys(ids, (session,)))
        measured = inputs.between_columns(job.settings, table, visits)
        if questions := [Question(name) for name in columns if name in measured]:
            sets.append(Recordings(stem, {"": condition}, in_order({"": table}), questions))
        tables[stem] = table
    if not job.studies:
        require_visits(columns, {own.column for found in sets for own in found.questions})
    for by in CONDITIONS:
        sets += _across(job, by, conditions, tables, columns)
    settings = (job.settings.comparison, job.settings.gimme.alpha)
    return Gathered(sets, found[0].summary["Bands"], settings)


def _mean_spectra(recordings: Recordings, design: Design) -> Iterator[pd.DataFrame]:
    groups = figure_groups(design)
    for label, condition in recordings.conditions.items():
        spectra = condition.families[SPECTRUM].reindex(groups.index).dropna(how="all")
        for group, own in spectra.groupby(groups):
            table = pd.DataFrame({"frequency": own.columns.astype(float), "mean": own.mean()})
            name = ", ".join(filter(None, (group if design.question.column else "", label)))
            yield table.assign(se=own.sem(), group=name, n_people=len(own))


def _designs(job: DatasetJob, recordings: Recordings) -> list[Design]:
    settings = job.settings.comparison
    if recordings.by:
        check_conditions(list(recordings.conditions))
    # Head motion and usable length, unless they are named here, are those of the fMRI.
    motion, length = (
        "none" if name == "auto" else name
        for name in (settings.motion_column, settings.length_column)
    )
    settings = replace(settings, motion_column=motion, length_column=length)
    return [
        design_of(*inputs.asked(recordings.scans, own, settings)) for own in recordings.questions
    ]


def _write(job: DatasetJob, gathered: Gathered, recordings: Recordings) -> None:
    """Answer each question, with a family of tests for each kind of measure."""
    designs, families = _designs(job, recordings), families_of(recordings.conditions)
    if PRIMARY not in families:
        raise DataError(Reason("everyone has the same EEG band power"))
    tester, effects, spectra, tests = inputs.tester_of(job.settings), {}, {}, {}
    for design in designs:
        inputs.announce_design(f"EEG power, {Path(recordings.stem).name}", design)
        name, found = design.question.name, tester.test(design, families)
        effects[name] = with_key("family", {family: own.table for family, own in found.items()})
        spectra[name] = pd.concat(_mean_spectra(recordings, design))
        tests[name] = record_of(design, found[PRIMARY].omnibus_p)
        tests[name]["DetectableD"] = found[PRIMARY].detectable_d
    writer = Writer(job.out, recordings.stem, GLOSSARY)
    writer.table("effects", with_key("tested", effects))
    writer.table("meanspectra", with_key("tested", spectra))
    writer.table("electrodes", next(iter(recordings.conditions.values())).positions.reset_index())
    primary = (
        "The primary test was that of log power in all bands together, over the whole scalp. The "
        f"families of measures were {joined(list(families))}."
    )
    summary = {
        "Tests": tests,
        "Participants": [participants_of(design, "EEG test") for design in designs],
        "Bands": gathered.bands,
        "Alpha": tester.alpha,
        "Methods": [*regression_methods("Each EEG measure", designs, tester), primary],
    }
    if recordings.by:
        title = inputs.set_title("EEG power", recordings.by, recordings.stem)
        summary |= {"By": recordings.by, "Title": title, "Command": job.command}
    writer.finish(summary)


def run(job: DatasetJob, gathered: Gathered, workers: Workers) -> None:
    """Compare each set of recordings."""
    parts = {own.stem: partial(_write, job, gathered, own) for own in gathered.sets}
    inputs.write_each(job, GLOSSARY.analysis, parts)


EEG_COMPARISON = Analysis(
    title="The comparison of EEG measures",
    glossary=GLOSSARY,
    chapters=chapters,
    wanted=lambda settings: bool(settings.comparison.test),
    gather=gather,
    run=run,
    reads=(),
)
