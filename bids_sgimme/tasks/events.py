"""Find the events of a study's run, and take the responses to them out of its series."""

import logging
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import MissingInputError, UsageError
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.settings import Settings
from bids_sgimme.settings.model import Modelling
from bids_sgimme.tables.events import check_kinds, check_unit, read_events
from bids_sgimme.tasks.responses import (
    beside_confounds,
    events_of_column,
    regress_out,
    response_regressors,
    sampled,
)

if TYPE_CHECKING:
    from bids_sgimme.signals.study import Run, Study

logger = logging.getLogger(__name__)

_IF_UNUSED = "If no option names an event, --no-remove-responses passes over them."


def events_of(run: "Run") -> pd.DataFrame:
    """Return a run's events; a table without rows if it has none."""
    if run.event_table is None:
        return pd.DataFrame({"onset": [], "duration": [], "trial_type": []})
    return run.event_table


def event_columns(series: pd.DataFrame, names: tuple[str, ...]) -> list[str]:
    """Return those of the modulating events that are columns of the series."""
    columns = [name for name in names if name in series.columns]
    for name in columns:
        if not series[name].dropna().isin([0, 1]).all():
            raise UsageError(
                Reason(
                    "a modulating event is not coded 0 and 1",
                    "--modulation: the column {name} has other values than 0 and 1. Write 1 "
                    "wherever the event is under way, and 0 elsewhere.",
                    name=Named(name),
                )
            )
    return columns


def _listed_events(run: "Run") -> list[pd.DataFrame]:
    """Read and check a run's table of events, if it has one that lists any."""
    if run.events is None:
        return []
    events = read_events(run.events)
    if unknown := int(events["onset"].isna().sum()):
        logger.warning("%s: %d of its events have no onset, and are left out.", run.events, unknown)
    if (events := events.dropna(subset="onset")).empty:
        return []
    if np.isnan(run.repetition_time):
        raise UsageError(
            f"{run.file} has events in {run.events.name}, which are in seconds. Give the seconds "
            f"between its rows with --tr. {_IF_UNUSED}",
            Reason("there are events, and no repetition time"),
        )
    if np.isnan(run.start_time):
        raise MissingInputError(
            f"{run.file} lacks an unknown number of first volumes, so its events cannot be placed. "
            f"Give --fmriprep-dir. {_IF_UNUSED}",
            Reason("its events cannot be placed, since an unknown number of volumes is missing"),
        )
    check_unit(run.events, events, run.start_time + run.repetition_time * len(run.series))
    return [events]


def with_events(run: "Run", settings: Settings) -> "Run":
    """Add a run's ``event_table``, and remove the responses to all its events.

    Where time is in seconds, a modulating column of 0 and 1 becomes events like any others.
    """
    modulating, modelled = settings.tasks.modulation, settings.gimme.inputs
    if not (settings.removes_responses() or modulating):
        return run
    tables = _listed_events(run)
    columns = event_columns(run.series, modulating) if np.isfinite(run.repetition_time) else []
    tables += [events_of_column(run.series[n], run.times, run.repetition_time) for n in columns]
    if not tables:
        return run
    series = run.series.drop(columns=[name for name in columns if name not in modelled])
    run = replace(run, series=series, event_table=pd.concat(tables, ignore_index=True))
    return _without_responses(run, modelled) if settings.removes_responses() else run


def _without_responses(run: "Run", inputs: Collection[str], kept: Collection[str] = ()) -> "Run":
    """Clean all columns but the ``inputs``. The canonical response to the ``kept`` kinds stays."""
    names = [name for name in run.series.columns if name not in inputs]
    values, confounds = run.series[names].to_numpy(float), run.regressors
    n_unknown = run.n_regressors if confounds is None else 0
    added, reduced = response_regressors(
        values, events_of(run), run.times, confounds, run.band[0], kept, n_unknown
    )
    if not added.size:
        return run
    design = beside_confounds(run.regressors, added)
    series = run.series.copy()
    series[names] = regress_out(values, design)
    return replace(
        run,
        series=series,
        regressors=None if n_unknown else design,
        n_regressors=run.n_regressors + added.shape[1],
        n_response_regressors=added.shape[1],
        shared_spline=reduced,
        with_responses=run,
    )


def _event_columns(run: "Run", names: list[str]) -> Floats:
    """Return how far each of these kinds of event is under way in each of a run's rows."""
    if run.events is None:
        raise MissingInputError(
            f"{run.file} has no events.tsv, which --convolve needs. Add it to the raw dataset "
            "(--raw-dir), or leave the run out."
        )
    if run.event_table is None:  # a study that removes no responses has not read them
        run = replace(run, event_table=next(iter(_listed_events(run)), None))
    check_kinds(str(run.events), run.kinds_of_event, names)
    events = events_of(run)
    kinds = (events[events["trial_type"] == name] for name in names)
    return np.column_stack([sampled(own, run.times, run.repetition_time) for own in kinds])


def _with_responses_to(
    run: "Run", values: Floats, variables: list[str], inputs: list[str]
) -> tuple["Run", Floats]:
    """Return a run, and its ``values`` in the study, with the responses to the inputs put back."""
    if run.with_responses is None or not {*inputs} & {*run.kinds_of_event, *variables}:
        return run, values
    whole = replace(run.with_responses, series=run.with_responses.series[variables])
    own = _without_responses(whole, inputs, kept=inputs)
    repairs = values - run.series[variables].to_numpy(float)
    return own, own.series.to_numpy(float) + repairs


def with_modelled_events(study: "Study", settings: Modelling) -> "Study":
    """Return a study for a model with inputs, which is to explain the responses to them.

    Those responses are put back, and each event to convolve that is no column becomes one.
    """
    if not settings.inputs:
        return study
    variables, runs, series = study.sample.variables, [], []
    names = [name for name in settings.convolve if name not in variables]
    for person in zip(study.runs, study.sample.runs, strict=True):
        pairs = [
            _with_responses_to(*own, variables, settings.inputs)
            for own in zip(*person, strict=True)
        ]
        own, values = [run for run, _ in pairs], [cells for _, cells in pairs]
        if names:
            columns = [_event_columns(run, names) for run in own]
            most = np.maximum(np.concatenate(columns).max(axis=0), 1)  # events may overlap
            values = [np.hstack([a, b / most]) for a, b in zip(values, columns, strict=True)]
        runs.append(own)
        series.append(values)
    sample = replace(study.sample, variables=[*variables, *names], runs=series)
    return replace(study, sample=sample, runs=runs)
