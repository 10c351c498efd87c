"""Task events for callers in Python: remove the responses, and test the modulation."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.series import Sample, Series, as_sample, check_signal, checked_tr
from bids_sgimme.tables.events import check_unit
from bids_sgimme.tasks.modulation import EventRun, modulation_tables
from bids_sgimme.tasks.responses import regress_out, response_regressors

#: One table for every run; or, by id, a person's table or a list with one for each run.
Events: TypeAlias = pd.DataFrame | Mapping[Any, Any]


def _events_by_run(own: Any, person: str, n_runs: int) -> list[pd.DataFrame]:
    tables = [own] * n_runs if isinstance(own, pd.DataFrame) else own
    if tables is None or len(tables) != n_runs:
        raise DataError(f"events must have a table for each of the {n_runs} runs of {person}.")
    if not all({"onset", "duration", "trial_type"} <= set(table.columns) for table in tables):
        raise DataError(f"The events of {person} need the columns onset, duration and trial_type.")
    return [table.dropna(subset="onset").astype({"trial_type": str}) for table in tables]


def _timed_runs(
    sample: Sample, events: Events, tr: float | None
) -> list[list[tuple[Floats, pd.DataFrame, Floats]]]:
    """Return the series, the events and the times of each person's runs."""
    tr = checked_tr(tr)
    if isinstance(events, pd.DataFrame):
        events = dict.fromkeys(sample.ids, events)
    by_id = {str(person): own for person, own in events.items()}
    people = []
    for person, runs in zip(sample.ids, sample.runs, strict=True):
        tables = _events_by_run(by_id.get(person), person, len(runs))
        for run, table in zip(runs, tables, strict=True):
            check_unit(f"The events of {person}", table, tr * len(run))
        people.append(
            [
                (run, table, np.asarray(tr * np.arange(len(run)), float))
                for run, table in zip(runs, tables, strict=True)
            ]
        )
    return people


def remove_responses(series: Series, events: Events, tr: float) -> Sample:
    """Take the mean response to each kind of event out of everyone's series.

    Do this before networks are estimated from a task: regions that respond to the same events
    would otherwise seem connected. The commands do it by themselves.

    Parameters
    ----------
    series : dict or list
        Maps a participant id to a time × variable DataFrame or array, or to a list of them, one
        per run. NaN marks censored values.
    events : DataFrame or dict
        A BIDS events table, with ``onset`` and ``duration`` in seconds from the first time point,
        and ``trial_type``. Give one for all runs or, by participant id, one or a list of them.
    tr : float
        Seconds between time points.

    Returns
    -------
    Sample
        The series without the responses, and without drifts under 0.01 Hz. ``SGIMME.fit``, the
        comparisons and ``ergodicity_test`` take it.

    References
    ----------
    Cole et al. (2019). NeuroImage 189:1.

    Examples
    --------
    >>> events = pd.DataFrame({"onset": [20, 100, 180, 260], "duration": 30, "trial_type": "go"})
    >>> series = np.random.default_rng(0).normal(size=(4, 160, 3))
    >>> remove_responses(series, events, tr=2.0).runs[0][0].shape
    (160, 3)
    """
    sample = as_sample(series)
    runs = [
        [regress_out(run[0], response_regressors(*run).columns) for run in own]
        for own in _timed_runs(sample, events, tr)
    ]
    return replace(sample, runs=runs)


def estimate_modulation(
    series: Series,
    event: str,
    events: Events | None = None,
    *,
    tr: float | None = None,
    signal: str = "generic",
) -> pd.DataFrame:
    """Estimate how much each person's connections change during an event.

    Parameters
    ----------
    series : dict or list
        As for ``remove_responses``. The responses are removed here, so give the series as they are.
    event : str
        A value of ``trial_type`` or, without ``events``, a variable of 0 and 1, as in a diary.
    events : DataFrame or dict, optional
        As for ``remove_responses``.
    tr : float, optional
        Seconds between time points, which ``events`` need.
    signal : {"generic", "bold"}
        In BOLD series the event acts with the haemodynamic delay, and lags are not described.

    Returns
    -------
    DataFrame
        A row for each person, and a column for each (``first``, ``second``, ``lag``): the
        connection during the event less that at all other times. NaN for a person with too little
        time in either. ``compare_measures`` tests its mean, or compares groups in it.

    References
    ----------
    Rao (1971). Journal of Multivariate Analysis 1:257.

    Examples
    --------
    >>> from bids_sgimme.comparison.measures import compare_measures
    >>> series = np.random.default_rng(0).normal(size=(20, 100, 3))
    >>> series[:, :, 2] = series[:, :, 2] > 0  # the event
    >>> series[:, :, 1] += 0.5 * series[:, :, 2] * series[:, :, 0]
    >>> tests = compare_measures(estimate_modulation(series, "V3")).table
    >>> tests.query("q < 0.01")[["first", "second", "lag"]].to_numpy().tolist()
    [['V1', 'V2', 0]]
    """
    check_signal(signal)
    sample, bold = as_sample(series), signal == "bold"
    if events is not None:
        variables, timed = sample.variables, _timed_runs(sample, events, tr)
        if not any(event in set(table["trial_type"]) for own in timed for _, table, _ in own):
            raise UsageError(f"No trial_type of the events is {event!r}.")
        people = [[EventRun.of_events(*run, [event], bold) for run in own] for own in timed]
    elif event in sample.variables and not bold:
        variables, at = [v for v in sample.variables if v != event], sample.variables.index(event)
        people = [
            [EventRun.of_columns(np.delete(run, at, axis=1), run[:, [at]]) for run in own]
            for own in sample.runs
        ]
    else:
        raise UsageError(f"Give the events of {event!r}, as a table with their onsets in seconds.")
    table = modulation_tables(
        dict(zip(sample.ids, people, strict=True)), variables, [event], not bold
    )
    return table[event].reindex(pd.Index(sample.ids, name="participant_id"))
