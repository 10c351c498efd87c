"""Turn the given variables into the modelled ones: events, trends, factors, z scores."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError, OptionError, UsageError
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.core.series import FLAT, Sample
from bids_sgimme.core.short_runs import join_short_runs
from bids_sgimme.core.statistics import column_means
from bids_sgimme.gimme.inputs import latent, trends
from bids_sgimme.gimme.inputs.layout import Layout, build_layout, unknown_variable
from bids_sgimme.gimme.inputs.responses import MAX_TAPS, count_taps, delayed, estimate_responses
from bids_sgimme.settings.model import Modelling
from bids_sgimme.settings.syntax import measurement_model

T = TypeVar("T")


@dataclass
class Prepared:
    """The modelled variables, and what was estimated on the way to them."""

    sample: Sample
    excluded: dict[str, str] = field(default_factory=dict)  #: participant id → reason
    responses: pd.DataFrame | None = None
    indicators: Sample | None = None  #: the variables before factors replaced some
    factors: dict[str, dict[str, latent.Factor]] = field(default_factory=dict)  #: by id and name
    joined: list[str] = field(default_factory=list)  #: whose short runs are centred together
    trends: dict[str, int] = field(default_factory=dict)  #: by id, the degree that was removed

    def each(self, task: Callable[[str, list[Floats]], T]) -> list[T]:
        """Run a task on each person; exclude those for whom it raises a DataError."""
        done = {}
        for k, (name, runs) in enumerate(zip(self.sample.ids, self.sample.runs, strict=True)):
            try:
                done[k] = task(name, runs)
            except DataError as error:
                self.excluded[name] = error.reason
        self.sample = self.sample.subset(list(done))
        return list(done.values())


def layout_for(variables: list[str], settings: Modelling) -> Layout:
    """Return the model of data with these variables; refuse settings that do not fit them."""
    factors = measurement_model(settings.latent)
    indicators = [name for names in factors.values() for name in names]
    for name in indicators:
        if name not in variables:
            raise unknown_variable(name, "latent", variables)
        if name in (*settings.inputs, *settings.outcome):
            raise OptionError(f"{name} is an indicator, and so has no paths. Name its factor.")
    for name in factors:
        if name in variables or name in settings.convolve:
            raise OptionError(f"latent: {name} is already a variable. Rename the factor.")
    return build_layout([*factors, *(v for v in variables if v not in indicators)], settings)


def _check_interval(interval: float, settings: Modelling) -> None:
    if not 0 < interval < np.inf:
        raise UsageError(
            "Convolution needs the seconds between time points. Give tr (--tr).",
            Reason("convolution needs a repetition time"),
        )
    if not 3 <= count_taps(settings.response_length, interval) <= MAX_TAPS:
        raise UsageError(
            f"A response of {settings.response_length:g} s must span 3 to {MAX_TAPS} time points, "
            f"which are {interval:g} s apart. Change response_length.",
            Reason("the response's length does not fit the repetition time"),
        )


def _check_events(events: list[Floats], names: tuple[str, ...]) -> None:
    for name, values in zip(
        names, np.concatenate([np.empty((0, len(names))), *events]).T, strict=True
    ):
        if not ((values >= 0) & (values <= 1)).all():
            raise DataError(
                Reason(
                    "events outside 0 to 1",
                    "the events {name} must lie between 0 and 1 at every time point, censored ones "
                    "too. Fill them in or, if they are already convolved, name them as exogenous.",
                    name=Named(name),
                )
            )
        if not values.any():
            raise DataError(
                Reason(
                    "no events of a kind",
                    "there are no events {name}. Leave the events or the person out.",
                    name=Named(name),
                )
            )


def _convolve(prepared: Prepared, settings: Modelling, intervals: Mapping[str, float]) -> None:
    variables = prepared.sample.variables
    rows: list[tuple[Any, ...]] = []
    at = [variables.index(name) for name in settings.convolve]
    regions = [k for k, name in enumerate(variables) if name not in settings.inputs]
    for name in prepared.sample.ids:
        _check_interval(intervals.get(name, np.nan), settings)

    def convolve(name: str, runs: list[Floats]) -> list[Floats]:
        events, runs = [run[:, at] for run in runs], [run.copy() for run in runs]
        _check_events(events, settings.convolve)
        own = [np.where(np.isinf(run[:, regions]), np.nan, run[:, regions]) for run in runs]
        found = estimate_responses(own, events, settings.response_length, intervals[name])
        for column, (values, region, odds) in zip(at, found, strict=True):
            for run in runs:
                run[:, column] = delayed(run[:, column], len(values)) @ values
            source = None if region is None else variables[regions[region]]
            about = (name, variables[column], source, odds if odds > -np.inf else np.nan)
            rows.extend((*about, k * intervals[name], value) for k, value in enumerate(values))
        return runs

    runs = prepared.each(convolve)
    prepared.sample = Sample(prepared.sample.ids, variables, runs)
    columns = ["participant_id", "event", "region", "log_odds", "seconds", "response"]
    prepared.responses = pd.DataFrame(rows, columns=columns)


def _join(prepared: Prepared, lags: int) -> None:
    before = prepared.sample
    prepared.sample = join_short_runs(before, lags)
    people = zip(before.ids, before.runs, prepared.sample.runs, strict=True)
    prepared.joined = [name for name, old, new in people if len(new) < len(old)]


def _detrend(prepared: Prepared, settings: Modelling) -> None:
    sample = prepared.sample
    inputs = [k for k, name in enumerate(sample.variables) if name in settings.inputs]
    columns = [k for k in range(len(sample.variables)) if k not in inputs]
    if settings.detrend != "auto":
        degrees = np.full(len(sample.ids), trends.DEGREES[settings.detrend])
    elif getattr(settings, "as_published", False) or not columns:
        return
    else:
        degrees = trends.trend_degrees(sample, columns)
    runs = list(sample.runs)
    for k in np.flatnonzero(degrees):
        if not trends.models_time(runs[k], inputs):
            prepared.trends[sample.ids[k]] = degree = int(degrees[k])
            runs[k] = [trends.without_trend(run, degree, columns, inputs) for run in runs[k]]
    prepared.sample = replace(sample, runs=runs)


def _measure(prepared: Prepared, settings: Modelling) -> None:
    variables, model = prepared.sample.variables, measurement_model(settings.latent)
    at = {factor: [variables.index(name) for name in names] for factor, names in model.items()}
    others = [k for k in range(len(variables)) if not any(k in own for own in at.values())]

    def rows_of(runs: list[Floats], factor: str) -> Floats:
        return latent.whole_rows([run[:, at[factor]] for run in runs], factor)

    fits = prepared.each(lambda _, runs: {f: latent.explained(rows_of(runs, f)) for f in model})
    best = {f: int(np.argmax(sum(own[f] for own in fits))) for f in model}

    def score(name: str, runs: list[Floats]) -> list[Floats]:
        factors = {}
        for factor in model:
            rows = rows_of(runs, factor)
            own = int(latent.explained(rows).argmax())
            scaling = {"first": 0, "group": best[factor], "individual": own}[
                settings.latent_scaling
            ]
            factors[factor] = latent.estimate_factor(rows, scaling, factor, settings)
        prepared.factors[name], how = factors, settings.latent_scores
        return [
            np.column_stack(
                [
                    *(latent.factor_scores(run[:, at[f]], factors[f], how) for f in model),
                    run[:, others],
                ]
            )
            for run in runs
        ]

    runs = prepared.each(score)
    prepared.indicators = prepared.sample
    prepared.sample = Sample(prepared.sample.ids, [*model, *(variables[k] for k in others)], runs)


def _standardised(runs: list[Floats]) -> list[Floats]:
    """Centre each run, and scale by the person's standard deviation within runs."""
    if not runs or any(np.isinf(run).any() for run in runs):
        return runs
    means = [column_means(run) for run in runs]
    values = np.concatenate([run - mean for run, mean in zip(runs, means, strict=True)])
    count = np.maximum((~np.isnan(values)).sum(axis=0) - len(runs), 1)
    sd = np.sqrt(np.nansum(values**2, axis=0) / count)
    sd[sd <= FLAT * np.abs(means).max(axis=0)] = np.inf  # what is constant stays so
    return [(run - mean) / sd for run, mean in zip(runs, means, strict=True)]


def prepare(sample: Sample, settings: Modelling, intervals: Mapping[str, Any]) -> Prepared:
    """Apply the settings that change the data; ``intervals`` gives each person's TR."""
    prepared = Prepared(sample)
    if settings.convolve:
        _convolve(prepared, settings, intervals)
    _join(prepared, settings.lags)
    _detrend(prepared, settings)
    if settings.latent:
        _measure(prepared, settings)
    if settings.zscore:
        runs = [_standardised(own) for own in prepared.sample.runs]
        prepared.sample = Sample(prepared.sample.ids, prepared.sample.variables, runs)
    return prepared


def as_modelled(
    sample: Sample, settings: Modelling, intervals: Mapping[str, Any]
) -> tuple[Sample, dict[str, str]]:
    """Prepare a sample, keeping everyone's id; whoever fails has no runs, and a reason."""
    prepared = prepare(sample, settings, intervals)
    runs = dict(zip(prepared.sample.ids, prepared.sample.runs, strict=True))
    kept = [runs.get(name, []) for name in sample.ids]
    return Sample(sample.ids, prepared.sample.variables, kept), prepared.excluded
