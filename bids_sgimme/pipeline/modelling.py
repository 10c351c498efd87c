"""What the model's settings need of a study, and the outputs that they add."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.compiled import Floats
from bids_sgimme.errors import DataError, MissingInputError, UsageError
from bids_sgimme.gimme.analysis import Analysis, Result
from bids_sgimme.gimme.inputs.layout import unknown_variable
from bids_sgimme.gimme.inputs.prepare import layout_for
from bids_sgimme.gimme.results.dynamics import networks, simulated_runs, whiteness_table
from bids_sgimme.gimme.results.graphs import group_graph, person_graph
from bids_sgimme.gimme.results.instruments import latent_path_table, loading_table
from bids_sgimme.gimme.results.rtables import r_files
from bids_sgimme.gimme.results.solutions import find_solutions
from bids_sgimme.io.derivatives import Writer
from bids_sgimme.io.exports import write_graphml, write_r_csv
from bids_sgimme.io.tables.events import events_named, read_events, sampled
from bids_sgimme.io.tables.phenotypes import find_column, named_column, read_phenotypes
from bids_sgimme.pipeline.job import GroupJob
from bids_sgimme.series import Sample
from bids_sgimme.settings.gimme import Gimme
from bids_sgimme.signals.study import SAME_TR, Run, Study
from bids_sgimme.workers import Workers

logger = logging.getLogger(__name__)

LABEL_COLUMNS = ("subgroup", "sub_membership", "group", "label")


def check_names(variables: list[str], events: Iterable[Path | None], settings: Gimme) -> list[str]:
    """Refuse settings that do not fit these regions and events; return the events to add."""
    wanted = [name for name in settings.convolve if name not in variables]
    if wanted:
        kinds = {kind for path in set(events) if path for kind in read_events(path)["trial_type"]}
        if unknown := [name for name in wanted if name not in kinds]:
            error = unknown_variable(unknown[0], "convolve", [*sorted(kinds), *variables])
            hint = "" if kinds else " No events.tsv was found; in the app, give --raw-dir."
            raise UsageError(f"{error}{hint}")
    layout_for([*variables, *wanted], settings)
    return wanted


def _event_columns(run: Run, names: list[str]) -> Floats:
    if run.events is None:
        raise MissingInputError(
            f"{run.file} has no events.tsv, which --convolve needs. Add it to the raw dataset "
            "(--raw-dir), or leave the run out."
        )
    if np.isnan(run.start_time):
        raise MissingInputError(
            f"{run.file} lacks an unknown number of first volumes, so its events cannot be "
            "placed. Give --fmriprep-dir."
        )
    kinds = events_named(run.events, names)
    times = run.start_time + run.repetition_time * np.arange(len(run.series))
    if pd.concat(kinds)["onset"].min() > times[-1]:
        raise DataError(f"{run.events}: every onset is after the run's end. Give them in seconds.")
    return np.column_stack([sampled(kind, times, run.repetition_time) for kind in kinds])


def _with_events(study: Study, names: list[str]) -> Sample:
    people = []
    for runs, series in zip(study.runs, study.sample.runs, strict=True):
        columns = [_event_columns(run, names) for run in runs]
        most = np.maximum(np.concatenate(columns).max(axis=0), 1)  # events may overlap
        people.append([np.hstack([a, b / most]) for a, b in zip(series, columns, strict=True)])
    return Sample(study.sample.ids, [*study.sample.variables, *names], people)


def _intervals(study: Study) -> dict[str, float]:
    intervals = {}
    for name, runs in zip(study.sample.ids, study.runs, strict=True):
        times = [run.repetition_time for run in runs]
        if max(times) > SAME_TR * min(times):
            raise UsageError(
                f"The runs of {name} differ in repetition time, so they have no one response. "
                "Analyse them apart."
            )
        intervals[name] = times[0]
    return intervals


def _denoising_factors(study: Study) -> dict[str, float]:
    """Return n / (n − k) for each person, where k confounds were regressed out of n volumes."""
    factors = {}
    for name, runs in zip(study.sample.ids, study.runs, strict=True):
        if used := sum(run.n_regressors for run in runs):
            kept = sum(run.n_uncensored for run in runs)
            factors[name] = kept / max(kept - used, 1)
    return factors


def _given_labels(study: Study, settings: Gimme) -> dict[str, Any] | None:
    if not settings.confirmatory:
        return None
    if settings.subgroup_file is not None:
        table = read_phenotypes(settings.subgroup_file, study.sample.ids)
        at = 0 if table.shape[1] == 1 else find_column(list(table.columns), LABEL_COLUMNS)
        if at is None:
            raise UsageError(
                f"{settings.subgroup_file} must have a column named subgroup beside its ids. The "
                f"columns are: {', '.join(table.columns) or 'none'}."
            )
        labels = table.iloc[:, at]
    else:
        phenotypes = study.phenotypes.reindex(study.sample.ids)
        labels = named_column(str(settings.subgroup_column), phenotypes, "--subgroup-column")
    for name in labels.index[labels.isna()]:
        logger.warning("%s has no label in %s, and is in no subgroup.", name, labels.name)
    return dict(labels.items())


def check_study(study: Study, settings: Gimme) -> list[str]:
    """Refuse settings that do not fit a study's variables; return the events to add."""
    events = (run.events for runs in study.runs for run in runs)
    return check_names(study.sample.variables, events, settings)


def start_analysis(job: GroupJob, workers: Workers) -> Analysis:
    """Gather the series, events and labels, and set the search up."""
    study, settings = job.study, job.settings.gimme
    events = check_study(study, settings)
    analysis = Analysis(
        _with_events(study, events) if events else study.sample,
        *(settings, job.settings.execution.random_seed, workers),
        _given_labels(study, settings),
        _intervals(study) if settings.convolve else None,
        _denoising_factors(study),
    )
    for name, reason in analysis.excluded.items():
        logger.warning("Left out of S-GIMME: %s: %s", name, reason)
    return analysis


def person_stem(job: GroupJob, name: str) -> str:
    """Return the stem of one model's files; the pooled model's lie with the group's."""
    return f"{job.stem}_sub-all" if job.settings.gimme.scope == "pooled" else job.person_stems[name]


def _write_series(writer: Writer, job: GroupJob, analysis: Analysis) -> None:
    targets = analysis.layout.targets
    at = [analysis.sample.variables.index(name) for name in targets]
    for network in networks(analysis):
        series = {
            "predicted": [network.predictions(run) for run in network.runs],
            "residuals": [network.residuals(run) for run in network.runs],
        }
        try:
            series["simulated"] = [r[:, at] for r in simulated_runs(network, None, analysis.seed)]
        except DataError as error:
            logger.warning("%s", error)
        for name, runs in series.items():
            table = pd.DataFrame(np.concatenate(runs), columns=targets)
            about = dict.fromkeys(targets, "A modelled variable.")
            writer.table(name, table, about, stem=person_stem(job, network.name))


def _write_exports(writer: Writer, job: GroupJob, analysis: Analysis, result: Result) -> None:
    settings, nodes = analysis.settings, result.variables
    if settings.r_format:
        for name, table, header in r_files(analysis, result):
            write_r_csv(writer.own(job.out / f"{job.stem}_rgimme" / name), table, header)
    if settings.graphml:
        pairs, folder = analysis.covariances(), job.out / f"{job.stem}_graphml"
        write_graphml(writer.own(folder / "group.graphml"), group_graph(result.paths, pairs, nodes))
        for name, paths in result.paths.groupby("participant_id"):
            graph = person_graph(paths, pairs[pairs["participant_id"] == name], nodes)
            write_graphml(writer.own(folder / "individual" / f"{name}.graphml"), graph)


def write_extras(
    writer: Writer, job: GroupJob, analysis: Analysis, result: Result
) -> dict[str, Any]:
    """Write what the model's settings add, and return their part of the summary."""
    settings, layout = analysis.settings, analysis.layout
    summary: dict[str, Any] = {
        "Variables": layout.nodes,
        "Exogenous": layout.nodes[len(layout.targets) :],
    }
    writer.table("whiteness", whiteness_table(analysis))
    if result.excluded:
        reasons = pd.Series(result.excluded, name="reason").rename_axis("participant_id")
        writer.table("unmodelled", reasons.reset_index())
    if layout.has_covariances:
        writer.table("covariances", analysis.covariances())
    if analysis.responses is not None:
        writer.table("responses", analysis.responses)
    if settings.latent:
        writer.table("loadings", loading_table(analysis))
        writer.table("miiv", latent_path_table(analysis))
    if settings.multiple_solutions:
        solutions = find_solutions(analysis)
        writer.table("solutions", solutions.summary)
        writer.table("alternatives", solutions.paths)
        summary["AllSolutions"] = solutions.complete
    if settings.save_series:
        _write_series(writer, job, analysis)
    _write_exports(writer, job, analysis, result)
    return summary
