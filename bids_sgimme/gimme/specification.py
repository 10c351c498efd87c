"""What the model's settings need of a study: its events, intervals and given subgroups."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from bids_sgimme.comparison.inputs import networks_of
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.workers import Workers
from bids_sgimme.gimme.data import Metadata, ModelData, model_data
from bids_sgimme.gimme.inputs.denoising import Removed
from bids_sgimme.gimme.inputs.layout import unknown_variable
from bids_sgimme.gimme.inputs.prepare import layout_for
from bids_sgimme.gimme.inputs.series_kind import stated_band
from bids_sgimme.settings.gimme import Gimme
from bids_sgimme.signals.base import StudyJob
from bids_sgimme.signals.study import SAME_TR, Study
from bids_sgimme.tables.events import kinds_in
from bids_sgimme.tables.phenotypes import named_column
from bids_sgimme.tables.subgroups import read_subgroups
from bids_sgimme.tasks.events import with_modelled_events

logger = logging.getLogger(__name__)


def check_names(variables: list[str], events: Iterable[Path | None], settings: Gimme) -> None:
    """Refuse settings that do not fit these regions and events."""
    wanted = [name for name in settings.convolve if name not in variables]
    if wanted:
        kinds = kinds_in(events)
        if unknown := [name for name in wanted if name not in kinds]:
            error = unknown_variable(unknown[0], "convolve", [*sorted(kinds), *variables])
            hint = "" if kinds else " No events.tsv was found; in the app, give --raw-dir."
            raise UsageError(f"{error}{hint}")
    layout_for([*variables, *wanted], settings)


def intervals_of(study: Study, one_each: bool) -> dict[str, float]:
    """Return each person's first repetition time, their only one if ``one_each``."""
    intervals = {}
    for name, runs in zip(study.sample.ids, study.runs, strict=True):
        times = [run.repetition_time for run in runs]
        if one_each and max(times) > SAME_TR * min(times):
            raise UsageError(
                f"The runs of {name} differ in repetition time, so they have no one response. "
                "Analyse them apart.",
                Reason("a person's runs differ in repetition time, so they have no one response"),
            )
        intervals[name] = times[0]
    return intervals


def removed_confounds(study: Study) -> dict[str, Removed]:
    """Return the confounds that were regressed out of each run, or else their number."""
    return {
        name: [run.n_regressors if run.regressors is None else run.regressors for run in runs]
        for name, runs in zip(study.sample.ids, study.runs, strict=True)
        if any(run.n_regressors for run in runs)
    }


def _given_labels(study: Study, settings: Gimme) -> dict[str, Any] | None:
    if not settings.confirmatory:
        return None
    if settings.subgroup_file is not None:
        labels = read_subgroups(settings.subgroup_file, study.sample.ids)
    else:
        phenotypes = study.phenotypes.reindex(study.sample.ids)
        labels = named_column(str(settings.subgroup_column), phenotypes, "--subgroup-column")
    for name in labels.index[labels.isna()]:
        logger.warning("%s has no label in %s, and is in no subgroup.", name, labels.name)
    return dict(labels.items())


def study_model_data(job: StudyJob, workers: Workers) -> ModelData:
    """Gather the series, events and labels, and prepare them for the search."""
    study, settings = job.study, job.settings.gimme
    if job.signal == "fmri":
        settings = replace(settings, signal="bold")
    check_names(study.sample.variables, (run.events for own in study.runs for run in own), settings)
    study = with_modelled_events(study, settings)
    metadata = Metadata(
        labels=_given_labels(study, settings),
        intervals=intervals_of(study, one_each=bool(settings.convolve)),
        removed=removed_confounds(study),
        motion=dict(study.people["mean_fd"].items()),
        families=dict(zip(study.sample.ids, job.families.tolist(), strict=True)),
        atlas=networks_of(study),
        band=stated_band([(*run.band, run.repetition_time) for own in study.runs for run in own]),
    )
    data = model_data(study.sample, settings, job.settings.execution.random_seed, workers, metadata)
    if data.search_note:
        logger.info("%s: %s", job.title, data.search_note)
    for name, reason in data.excluded.items():
        logger.warning("Left out of S-GIMME: %s: %s", name, reason)
    return data
