"""Compare EEG measures between groups, along scores, and between tasks or sessions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.comparison import inputs
from bids_sgimme.comparison.design import (
    Adjustment,
    Design,
    align,
    between_people,
    groups_of,
    is_categorical,
)
from bids_sgimme.comparison.eeg.families import (
    PRIMARY,
    SPECTRUM,
    Condition,
    compare_family,
    condition_of,
)
from bids_sgimme.comparison.eeg.glossary import GLOSSARY
from bids_sgimme.comparison.eeg.report import chapters, methods
from bids_sgimme.comparison.measures import check_conditions
from bids_sgimme.comparison.paired_design import within_people
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.workers import Workers
from bids_sgimme.io.derivatives import Saved, Writer
from bids_sgimme.settings.comparison import CONDITIONS
from bids_sgimme.signals.base import DatasetJob
from bids_sgimme.study.analysis import Analysis
from bids_sgimme.tables.phenotypes import find_column


@dataclass(frozen=True)
class Question:
    """The tests that share a place in the report."""

    stem: str
    conditions: dict[str, Condition]  #: one, or those that are compared within people
    by: str = ""  #: 'task' or 'session', for a paired comparison


@dataclass(frozen=True)
class Inputs:
    """All that the results depend on."""

    questions: list[Question]
    people: pd.DataFrame
    columns: list[str]  #: the phenotypes to test
    bands: dict[str, list[float]]
    settings: object


def _paired(conditions: dict[str, Condition], by: str) -> Iterator[Question]:
    """Yield the sets that differ only in their session, or their task; else their acquisition."""
    for entity in ("ses-",) if by == "session" else ("task-", "acq-"):
        sets: dict[str, dict[str, Condition]] = {}
        for stem, condition in conditions.items():
            parts = Path(stem).name.split("_")
            shared = [part for part in parts if not part.startswith(entity)]
            for label in (part.removeprefix(entity) for part in parts if part not in shared):
                sets.setdefault("_".join([f"group/across-{by}", *shared]), {})[label] = condition
        if several := {stem: own for stem, own in sets.items() if len(own) > 1}:
            for stem, own in several.items():
                check_conditions(list(own))
                yield Question(
                    stem, {k: own[k] for k in sorted(own, key=inputs.condition_order)}, by
                )
            return


def gather(job: DatasetJob) -> Inputs:
    """Read the measures and the phenotypes, and list the questions that they can answer."""
    found = [saved for saved in Saved.find(job.out, "eeg") if saved.has("power")]
    if not found:
        return Inputs([], pd.DataFrame(), [], {}, None)
    conditions = {saved.stem: condition_of(saved) for saved in found}
    people = job.phenotypes(sorted({who for own in conditions.values() for who in own.people}))
    columns = inputs.tested_columns(job.settings)
    if job.studies:  # which also know measured columns, and refuse the names that nothing has
        columns = [name for name in columns if find_column(list(people), (name,)) is not None]
    questions = [Question(stem, {"": own}) for stem, own in conditions.items() if columns]
    for by in CONDITIONS:
        questions += _paired(conditions, by) if by in job.settings.comparison.test else ()
    settings = (job.settings.comparison, job.settings.gimme.alpha)
    return Inputs(questions, people, columns, found[0].summary["Bands"], settings)


def _design(
    present: dict[str, list[str]], people: pd.DataFrame, test: str | None, adjustment: Adjustment
) -> Design:
    table = align(people, sorted({who for own in present.values() for who in own}))
    if len(present) == 1:
        return between_people(table, str(test), adjustment)
    scans = {label: pd.DataFrame(index=own) for label, own in present.items()}
    return within_people(table, scans, test, adjustment)


def _groups(design: Design) -> "pd.Series[Any]":
    """Return each person's group for the figure; a score is cut at its median."""
    if design.tested is None:
        return pd.Series("", design.table.index)
    column = design.table[design.tested]
    if is_categorical(column):
        codes, levels = groups_of(column)
        return pd.Series(np.array(levels)[codes], column.index)
    halves = np.where(column > column.median(), "higher", "lower")
    return pd.Series([f"{half} {design.tested}" for half in halves], column.index)


def _mean_spectra(question: Question, design: Design) -> Iterator[pd.DataFrame]:
    groups = _groups(design)
    for label, condition in question.conditions.items():
        spectra = condition.families[SPECTRUM].reindex(groups.index).dropna(how="all")
        for group, own in spectra.groupby(groups):
            table = pd.DataFrame({"frequency": own.columns.astype(float), "mean": own.mean()})
            name = ", ".join(filter(None, (group, label)))
            yield table.assign(se=own.sem(), group=name, n_people=len(own))


def _test(
    job: DatasetJob, question: Question, people: pd.DataFrame, column: str | None
) -> tuple[str, pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    """Return what is tested, every effect, the mean spectra, and the record for the summary."""
    settings = job.settings.comparison
    name, people = inputs.ready_to_test(column, people) if column else (None, people)
    # Head motion and usable length, unless they are named here, are those of the fMRI.
    own = {k: "none" for k in ("motion_column", "length_column") if getattr(settings, k) == "auto"}
    adjustment = inputs.adjustment_of(replace(settings, **own), people)  # type: ignore[arg-type]
    designer = partial(_design, people=people, test=name, adjustment=adjustment)
    design = designer({label: own.people for label, own in question.conditions.items()})
    tested, effects = " × ".join(filter(None, (name, question.by))), {}
    inputs.announce_notes("EEG power", design)
    about: dict[str, Any] = {"People": len(design.table), "AdjustedFor": design.covariates}
    about |= {"Paired": bool(question.by), "Notes": list(design.notes)}
    for family in next(iter(question.conditions.values())).families:
        tables = {label: own.families[family] for label, own in question.conditions.items()}
        table, results, notes = compare_family(tables, designer, inputs.tester_of(job.settings))
        effects[family], about["Notes"] = table, about["Notes"] + notes
        if family == PRIMARY:
            if not results:
                raise DataError("Everyone has the same EEG band power. Check the recordings.")
            about |= {"P": results[0].omnibus_p, "DetectableD": results[0].detectable_d}
    table = pd.concat(effects, names=["family"]).reset_index(0)
    return tested, table, pd.concat(_mean_spectra(question, design)), about


def run(job: DatasetJob, gathered: Inputs, workers: Workers) -> None:
    """Answer each question, with a family of tests for each kind of measure."""
    for question in gathered.questions:
        columns = [None] * bool(question.by) + list(gathered.columns)
        tests = [_test(job, question, gathered.people, column) for column in columns]
        writer = Writer(job.out, question.stem, GLOSSARY)
        for name, at in (("effects", 1), ("meanspectra", 2)):
            tables = {test[0]: test[at] for test in tests}
            writer.table(name, pd.concat(tables, names=["tested"]).reset_index(0))
        positions = next(iter(question.conditions.values())).positions
        writer.table("electrodes", positions.reset_index())
        about = {tested: record for tested, _, _, record in tests}
        summary: dict[str, Any] = {"Tests": about, "Bands": gathered.bands}
        summary |= {"Alpha": job.settings.gimme.alpha}
        if question.by:
            rest = Path(question.stem).name.split("_")[1:-1]
            title = ", ".join([f"EEG power across {question.by}s", *rest]).replace("-", " ")
            summary |= {"Title": title, "Command": job.command}
        writer.finish(summary | {"Methods": [methods(about, job.settings.comparison.permutations)]})


EEG_COMPARISON = Analysis(
    title="The comparison of EEG measures",
    glossary=GLOSSARY,
    chapters=chapters,
    commands=("app",),
    wanted=lambda settings: bool(settings.comparison.test),
    gather=gather,
    run=run,
)
