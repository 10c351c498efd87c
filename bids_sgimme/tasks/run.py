"""``--modulation``: test across a study's people which connections change during an event."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.comparison import inputs
from bids_sgimme.comparison.contrasts import Question
from bids_sgimme.comparison.design import design_of, with_exclusions
from bids_sgimme.comparison.driver import MeasureComparison
from bids_sgimme.comparison.run import columns_to_test
from bids_sgimme.comparison.scans import by_scan
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.core.workers import Workers
from bids_sgimme.settings import Settings
from bids_sgimme.signals.base import StudyJob
from bids_sgimme.signals.study import Run
from bids_sgimme.study.analysis import Analysis
from bids_sgimme.tables.events import kinds_in
from bids_sgimme.tasks.events import event_columns, events_of
from bids_sgimme.tasks.modulation import EventRun, modulation_tables
from bids_sgimme.tasks.outputs import GLOSSARY, write_modulation
from bids_sgimme.tasks.report import chapters

NO_ESTIMATE = Reason("too little time during the event or outside it, or a constant variable")


def check_events(variables: list[str], files: Iterable[Path | None], settings: Settings) -> None:
    """Refuse an event that is neither in an events table nor a column."""
    kinds = kinds_in(files)
    for name in settings.tasks.modulation:
        if name not in kinds and name not in variables:
            known = ", ".join(sorted(kinds)[:20])
            hint = (
                f"The events are: {known}."
                if kinds
                else "No events.tsv was found; in the app, give --raw-dir."
            )
            raise UsageError(
                f"--modulation: there is no event or column {name}. {hint}",
                Reason("--modulation names an event that is not there"),
            )


def _event_run(
    run: Run, values: pd.DataFrame, variables: list[str], events: list[str], bold: bool
) -> EventRun:
    series = values[variables].to_numpy(float)
    if np.isnan(run.repetition_time):
        return EventRun.of_columns(series, values[events].to_numpy(float))
    return EventRun.of_events(
        series, events_of(run), run.times, events, bold, run.regressors, run.band[0]
    )


def _events_in(job: StudyJob) -> list[str]:
    """Return those of the modulating events that this study has; a study at rest has none."""
    kinds = {kind for own in job.study.runs for run in own for kind in run.kinds_of_event}
    kinds |= set(event_columns(job.study.runs[0][0].series, job.settings.tasks.modulation))
    return [name for name in dict.fromkeys(job.settings.tasks.modulation) if name in kinds]


def _estimates(job: StudyJob, events: list[str], bold: bool) -> dict[str, pd.DataFrame]:
    sample = job.study.sample
    if bold and not job.study.repetition_times:
        raise UsageError(Reason("--modulation of BOLD series needs their repetition time, --tr"))
    variables = [v for v in sample.variables if v not in (*events, *job.settings.gimme.inputs)]
    people = {
        name: [
            _event_run(run, pd.DataFrame(values, columns=sample.variables), variables, events, bold)
            for run, values in zip(runs, series, strict=True)
        ]
        for name, runs, series in zip(sample.ids, job.study.runs, sample.runs, strict=True)
    }
    return modulation_tables(people, variables, events, lagged=not bold)


def _test(
    job: StudyJob, event: str, estimates: pd.DataFrame, column: str | None
) -> MeasureComparison:
    if estimates.empty:
        raise DataError(
            Reason(
                "{name} cannot be tested",
                "Nobody has enough time both during {name} and outside it.",
                name=Named(event),
            )
        )
    scans = inputs.scans_of(job.study)
    has_estimate = scans.index.get_level_values(0).isin(estimates.index)
    design = design_of(
        *inputs.asked(scans[has_estimate], Question(column), job.settings.comparison)
    )
    absent = [name for name in job.study.sample.ids if name not in estimates.index]
    design = with_exclusions(design, dict.fromkeys(absent, NO_ESTIMATE))
    inputs.announce_design(job.title, design)
    return inputs.tester_of(job.settings).test(design, {"": by_scan({"": estimates})})[""]


def run(job: StudyJob, gathered: object, workers: Workers) -> None:
    """Estimate each person's changes, and test their mean and each column of ``--test``."""
    if not (events := _events_in(job)):
        return
    bold = inputs.signal_of(job) == "bold"
    estimates = _estimates(job, events, bold)
    tests = {
        (event, column): _test(job, event, estimates[event], column)
        for event in events
        for column in (None, *columns_to_test(job))
    }
    write_modulation(job, estimates, tests, bold)


MODULATION = Analysis(
    title="The test of modulation",
    glossary=GLOSSARY,
    chapters=chapters,
    wanted=lambda settings: bool(settings.tasks.modulation),
    check=check_events,
    gather=lambda job: (inputs.dependencies(job), job.settings.tasks),
    run=run,
    reads=(),
)
