"""Find the events of a study's run, and take the responses to them out of its series."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError, MissingInputError, UsageError
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.settings import Settings
from bids_sgimme.tables.events import check_unit, read_events
from bids_sgimme.tasks.responses import (
    beside_confounds,
    events_of_column,
    regress_out,
    response_regressors,
)

if TYPE_CHECKING:
    from bids_sgimme.signals.study import Run, Study

METHODS = (
    "In runs with events, the mean response to each kind of event{others} was regressed out of "
    "every series before connections were estimated{jointly} (Cole et al., 2019). "
    "The response was a cubic spline in the time since the event began, from 8 s "
    "before it to 32 s after its end, together with the canonical haemodynamic response, its delay "
    "and its linear habituation. Kinds of event that did not recur in a run shared one set of "
    "splines, as did all kinds where separate sets would have taken over half of the run's degrees "
    "of freedom. This took {spent} degrees of freedom a run."
)
#: What must be left of a run once its responses are removed.
MIN_DEGREES_OF_FREEDOM = 15
_OR_KEEP = "or leave the responses in with --no-remove-responses."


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
    if run.events is None or (events := read_events(run.events).dropna(subset="onset")).empty:
        return []
    if np.isnan(run.repetition_time):
        raise UsageError(
            f"{run.file} has events in {run.events.name}, which are in seconds. Give the seconds "
            f"between its rows with --tr, {_OR_KEEP}",
            Reason("there are events, and no repetition time"),
        )
    if np.isnan(run.start_time):
        raise MissingInputError(
            f"{run.file} lacks an unknown number of first volumes, so its events cannot be placed. "
            f"Give --fmriprep-dir, {_OR_KEEP}",
            Reason("its events cannot be placed, since an unknown number of volumes is missing"),
        )
    check_unit(run.events, events, run.start_time + run.repetition_time * len(run.series))
    return [events]


def with_events(run: "Run", settings: Settings) -> "Run":
    """Add a run's ``event_table``, and remove the responses that are not to be modelled.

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


def _without_responses(run: "Run", modelled: list[str]) -> "Run":
    names = [name for name in run.series.columns if name not in modelled]
    values, confounds = run.series[names].to_numpy(float), run.regressors
    added = response_regressors(values, events_of(run), run.times, confounds, run.band[0], modelled)
    if not added.size:
        return run
    if run.n_uncensored - run.n_regressors - added.shape[1] < MIN_DEGREES_OF_FREEDOM:
        raise DataError(
            Reason(
                "too few time points to remove the responses to events",
                "{count} time points are too few to remove {confounds} confounds and {responses} "
                "regressors for the responses to events. Use fewer confounds, or leave the "
                "responses in with --no-remove-responses.",
                count=run.n_uncensored,
                confounds=run.n_regressors,
                responses=added.shape[1],
            )
        )
    design = beside_confounds(run.regressors, added)
    series = run.series.copy()
    series[names] = regress_out(values, design)
    only_counted = confounds is None and run.n_regressors > 0
    return replace(
        run,
        series=series,
        regressors=None if only_counted else design,
        n_regressors=run.n_regressors + added.shape[1],
        n_response_regressors=added.shape[1],
    )


def without_modelled_responses(study: "Study", settings: Settings) -> "Study":
    """Also remove the responses that ``--convolve`` left in, for an analysis that has no inputs."""
    if not (settings.gimme.convolve and settings.removes_responses()):
        return study
    columns = [k for k, v in enumerate(study.sample.variables) if v not in settings.gimme.inputs]

    def cleaned(run: "Run", series: Floats) -> Floats:
        added = response_regressors(series, events_of(run), run.times, run.regressors, run.band[0])
        series = series.copy()
        series[:, columns] = regress_out(
            series[:, columns], beside_confounds(run.regressors, added)
        )
        return series

    people = [
        [cleaned(run, own) if run.kinds_of_event else own for run, own in zip(*both, strict=True)]
        for both in zip(study.runs, study.sample.runs, strict=True)
    ]
    return replace(study, sample=replace(study.sample, runs=people))


def response_methods(runs: list[list["Run"]], settings: Settings) -> list[str]:
    """Describe the removal of responses, if any were removed."""
    counts = {run.n_response_regressors for own in runs for run in own} - {0}
    if not counts:
        return []
    spent = " to ".join(map(str, sorted({min(counts), max(counts)})))
    others = " that was not modelled as an input" if settings.gimme.convolve else ""
    denoised = any(
        run.n_regressors > run.n_response_regressors > 0
        for own in runs
        for run in own
        if run.regressors is not None
    )
    jointly = ", jointly with the confounds" if denoised else ""
    return [METHODS.format(others=others, jointly=jointly, spent=spent)]
