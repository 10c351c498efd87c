"""The stages of the trajectory analysis."""

import logging
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.workers import Workers
from bids_sgimme.mixtures.glossary_growth import GLOSSARY
from bids_sgimme.mixtures.methods import growth_methods
from bids_sgimme.mixtures.outputs import write_findings
from bids_sgimme.mixtures.report_growth import chapters
from bids_sgimme.mixtures.run import auxiliary_variables, catalogue_of, reportable
from bids_sgimme.settings import Settings
from bids_sgimme.signals.base import DatasetJob, Job, TableJob
from bids_sgimme.study.analysis import Analysis, Partition, stage
from bids_sgimme.tables.indicators import record_reading
from bids_sgimme.tables.longitudinal import follow_dataset, follow_table, per_person
from bids_sgimme.tables.people import check_ids, read_people

if TYPE_CHECKING:  # it imports scikit-learn, for which the other commands should not wait
    from bids_sgimme.mixtures.trajectories import TrajectoryComparison

logger = logging.getLogger(__name__)

#: The analysis so far, and what its summary is to say of the input.
State = tuple["TrajectoryComparison", dict[str, Any]]


def gather_visits(job: DatasetJob | TableJob) -> State:
    """Find the followed column, its times and the auxiliary variables, and check them."""
    from bids_sgimme.mixtures.trajectories import TrajectoryComparison

    settings = job.settings.growth
    power: list[str] = []
    reading: list[str] = []
    if isinstance(job, TableJob):
        table = read_people(job.table, settings.id_column, settings.missing_values)
        check_ids(table.index, job.table.name)
        followed = follow_table(table, settings)
        auxiliary = {
            "outcome": per_person(table, settings.outcomes, "outcomes"),
            "covariate": per_person(table, settings.covariates, "covariates"),
        }
        reading = record_reading(table, followed.columns | auxiliary)
    else:
        catalogue = catalogue_of(job, settings)
        followed = follow_dataset(catalogue, settings)
        people = followed.visits.ids[followed.visits.person].unique()
        auxiliary, power = auxiliary_variables(
            catalogue, settings, followed.name.split(" to "), people
        )
    auxiliary = reportable(auxiliary)
    seed = job.settings.execution.random_seed
    about = {"Followed": followed.name, "Time": followed.time, "EegOutcomes": power}
    about["Reading"] = reading
    return TrajectoryComparison(followed.visits, settings, seed, auxiliary), about


def fit_growth_mixtures(job: Job, state: State, workers: Workers) -> State:
    """Fit every number of classes, and choose one."""
    logger.info("Following %s over %s.", state[1]["Followed"], state[1]["Time"])
    state[0].search(workers)
    return state


def compare_methods(job: Job, state: State, workers: Workers) -> State:
    """Cluster the same visits by finite mixtures and by k-means."""
    state[0].compare(workers)
    return state


def relate_trajectories(job: Job, state: State, workers: Workers) -> None:
    """Relate the classes to auxiliary variables, and write the results."""
    steps, about = state
    findings = steps.relate()
    methods = growth_methods(steps.settings, findings, about["Followed"], about["Time"])
    summary = about | {"Settings": asdict(steps.settings), "Methods": methods}
    write_findings(job, GLOSSARY, findings, summary)


def wanted(settings: Settings) -> bool:
    """Say whether the app is to follow a measure."""
    own = settings.growth
    if not own.follow and (own.n_trajectories or own.visit_time):
        raise UsageError("Trajectories need --follow. Name the column to follow over sessions.")
    return bool(own.follow)


def run(job: Job, state: State, workers: Workers) -> None:
    """Fit, compare and relate the classes of trajectories."""
    state = stage(fit_growth_mixtures, job, state, workers)
    relate_trajectories(job, stage(compare_methods, job, state, workers), workers)


GROWTH = Analysis(
    title="The trajectory analysis",
    glossary=GLOSSARY,
    chapters=chapters,
    commands=("app", "growth"),
    wanted=wanted,
    gather=gather_visits,
    run=run,
    partition=Partition("trajectory", "members", "class"),
)
