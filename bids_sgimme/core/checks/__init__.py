"""Check the series themselves, whatever they were read from, for faults that pass for networks."""

import logging
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from bids_sgimme.core.checks.codes import are_ratings, filled_rows, find_code, is_whole
from bids_sgimme.core.checks.daily import daily_courses, hidden_period
from bids_sgimme.core.checks.joins import find_joins, without_jumps
from bids_sgimme.core.checks.totals import find_total
from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.core.series import Repair, Sample
from bids_sgimme.core.spikes import censor_spikes

logger = logging.getLogger(__name__)

#: Each fault that is mended, with the sentence that reports it.
FAULTS = {
    "filled row": "{count:,} time points with one code in every variable were read as missing.",
    "join": "In {people:,} people the level or scale of all variables jumped, as where runs are "
    "joined. Their parts were given one mean and SD, and no lag was taken across a join.",
    "shared daily course": "The mean course over the day was removed from everyone's series.",
    "own daily course": "Each person's own course over the day was removed from their series.",
}


def clock_pattern(steps: Floats, n_series: int = 1) -> str | None:
    """Say what a column looks like by its steps: a "time", "day" or "prompt", or else None."""
    if len(steps) >= 4 and ((steps > 0).all() or (steps < 0).all()):
        return "time" if len(steps) >= 20 or np.allclose(steps, steps[0], 1e-6, 0) else None
    if len(steps) < 20 or not is_whole(steps):
        return None
    moves = steps[steps != 0]
    if len(moves) > 4 * n_series and (abs(np.sign(moves).sum()) == len(moves)):
        return "day"
    if len(moves) < 0.95 * len(steps) or np.mean(steps < 0) < 0.04:
        return None
    is_hour = np.abs(steps).max() < 24 and np.sign(moves).sum() > max(
        0.2 * len(moves), 4 * len(moves) ** 0.5
    )
    return "prompt" if is_hour or np.mean(steps == 1) > 0.45 else None


class _Runs:
    """Everyone's runs in one list, with the record of what is done to them."""

    def __init__(self, sample: Sample, inputs: Collection[str]) -> None:
        self.sample, self.repairs = sample, list(sample.repairs or ())
        self.values = [run for own in sample.runs for run in own]
        self.owners = [
            (name, k + 1)
            for name, own in zip(sample.ids, sample.runs, strict=True)
            for k in range(len(own))
        ]
        self.columns = [k for k, name in enumerate(sample.variables) if name not in inputs]
        self.inputs = [k for k, name in enumerate(sample.variables) if name in inputs]

    def modelled(self) -> list[Floats]:
        return [run[:, self.columns] for run in self.values] if self.inputs else self.values

    def unexplained(self) -> list[Floats]:
        """Return what the inputs leave, so that the effect of a task is not taken for a fault."""
        runs = self.modelled()
        for k, run in enumerate(self.values if self.inputs else ()):
            design = np.column_stack([np.ones(len(run)), run[:, self.inputs]])
            seen = np.isfinite(run).all(axis=1)
            if seen.any():
                runs[k] = runs[k] - design @ np.linalg.lstsq(design[seen], runs[k][seen])[0]
        return runs

    def put(self, k: int, values: Floats) -> None:
        self.values[k] = self.values[k].copy()
        self.values[k][:, self.columns] = values

    def result(self) -> Sample:
        values = iter(self.values)
        runs = [[next(values) for _ in own] for own in self.sample.runs]
        return replace(self.sample, runs=runs, repairs=self.repairs)


def _check_cells(runs: _Runs) -> None:
    """Do for arrays what the readers of tables do, who can also name a cell's line."""
    names = runs.sample.variables
    for k, rows in enumerate(filled_rows(runs.values, runs.columns)):
        if len(rows):
            runs.put(k, runs.values[k][:, runs.columns])
            runs.values[k][rows[:, None], runs.columns] = np.nan
            runs.repairs += [
                Repair("filled row", *runs.owners[k], row + 1) for row in rows.tolist()
            ]
    if found := find_code(runs.values, runs.columns):
        k, row, column = found
        raise DataError(
            f"{runs.owners[k][0]}, time point {row + 1}, {names[column]}: "
            f"{runs.values[k][row, column]:.12g} lies far from all other values, and looks like a "
            "code for a missing one. Write NaN in its place or, if it was measured, pass the "
            "series through read_series with missing_values='none'."
        )
    longest = max(runs.values, key=len)
    for column in (k for k in runs.columns if is_whole(longest[:5, k])):
        values = longest[np.isfinite(longest[:, column]), column]
        if clock_pattern(np.diff(values)) in ("day", "prompt"):
            raise DataError(
                f"{names[column]} looks like the number of a day or a prompt. Pass the long table "
                "through read_series, so that no lag crosses a night, or name it as exogenous."
            )


def _refuse_total(runs: _Runs) -> None:
    if found := find_total(runs.values, runs.columns):
        names, (total, parts) = runs.sample.variables, found
        listed = ", ".join(names[k] for k in parts[:8]) + (", ..." if len(parts) > 8 else "")
        raise DataError(
            Reason(
                "a variable is the sum or mean of others",
                "{total} is a sum or a mean of {parts}, and would connect them all. Leave it out: "
                "drop the column, or give --ignore-columns {flag} or the others as --regions.",
                total=Named(names[total]),
                parts=Named(listed),
                flag=Named(repr(names[total])),
            )
        )


def _remove_jumps(runs: _Runs) -> None:
    rest = runs.unexplained()
    for k, joins in enumerate(find_joins(rest)):
        if joins:
            runs.put(k, runs.values[k][:, runs.columns] - rest[k] + without_jumps(rest[k], joins))
            runs.repairs += [Repair("join", *runs.owners[k], row + 1) for row in joins]


def _times_of_day(runs: _Runs) -> list[Floats] | None:
    if runs.sample.times_of_day is not None:
        return [times for own in runs.sample.times_of_day for times in own]
    if are_ratings(values := runs.modelled()) and (period := hidden_period(values)):
        return [np.arange(len(run), dtype=float) % period for run in values]
    return None


def _remove_daily_course(runs: _Runs, times: list[Floats]) -> None:
    courses, whose = daily_courses(runs.unexplained(), times)
    for k, course in enumerate(courses):
        runs.put(k, runs.values[k][:, runs.columns] - course)
        runs.repairs.append(Repair(f"{whose} daily course", *runs.owners[k]))


def check_series(
    sample: Sample,
    *,
    inputs: Collection[str] = (),
    spikes: bool = True,
    joins: bool = True,
    daily: bool = True,
    lags: int = 1,
) -> Sample:
    """Refuse codes and total scores; mend filled rows, joins, spikes and the course over the day.

    Every run keeps its length, and ``repairs`` and ``spikes`` record what was done. Nothing is
    done twice to a sample.

    Parameters
    ----------
    sample : Sample
        Everyone's series.
    inputs : collection of str
        The exogenous variables, which may hold anything.
    spikes, joins, daily : bool
        Whether to censor spikes, to mend joins, and to remove the course over the day.
    lags : int
        Those of the model.
    """
    if sample.times_of_day and lags > (sample.night_rows or lags):
        raise UsageError(f"Give read_series lags={lags} too, so that no lag crosses a night.")
    runs = _Runs(sample, inputs)
    if sample.repairs is not None or len(runs.columns) < 2 or not runs.values:
        return censor_spikes(sample) if spikes else sample
    if not sample.cells_checked:
        _check_cells(runs)
    _refuse_total(runs)
    times = _times_of_day(runs) if joins or daily else None
    if joins and times is None:
        _remove_jumps(runs)
    if spikes:  # before the course goes, while ratings are still told by their whole numbers
        runs = _Runs(censor_spikes(runs.result()), inputs)
    if times is not None and daily:
        _remove_daily_course(runs, times)
    for sentence in describe_repairs(runs.repairs):
        logger.warning("%s", sentence)
    return runs.result()


def describe_repairs(repairs: list[Repair] | None) -> list[str]:
    """Return a sentence on each kind of fault that was mended."""
    people = {f: [r.participant_id for r in repairs or () if r.fault == f] for f in FAULTS}
    return [FAULTS[f].format(count=len(p), people=len(set(p))) for f, p in people.items() if p]


def repair_table(sample: Sample) -> pd.DataFrame:
    """Return ``participant_id``, ``run``, ``time_point`` (both from 1) and ``fault``."""
    columns = ["participant_id", "run", "time_point", "fault"]
    table = pd.DataFrame(map(vars, sample.repairs or ()), columns=columns)
    return table.astype({"run": int, "time_point": "Int64"})
