"""The stages of the latent profile analysis."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.workers import Workers
from bids_sgimme.mixtures.glossary_profiles import GLOSSARY
from bids_sgimme.mixtures.methods import profile_methods
from bids_sgimme.mixtures.outputs import write_findings
from bids_sgimme.mixtures.report_profiles import chapters
from bids_sgimme.mixtures.run import auxiliary_variables, catalogue_of, reportable
from bids_sgimme.settings import Settings
from bids_sgimme.signals.base import DatasetJob, Job, TableJob
from bids_sgimme.study.analysis import Analysis, Partition, stage
from bids_sgimme.tables.indicators import measures_among, record_reading
from bids_sgimme.tables.longitudinal import choose
from bids_sgimme.tables.people import check_ids, read_people
from bids_sgimme.tables.phenotypes import refuse_codes

if TYPE_CHECKING:  # it imports scikit-learn, for which the other commands should not wait
    from bids_sgimme.mixtures.framework import Exploration

#: The analysis so far, and what its summary is to say of the input.
State = tuple["Exploration", dict[str, Any]]
Gathered = tuple[pd.DataFrame, dict[str, Any], dict[str, Any]]


def _from_table(job: TableJob) -> Gathered:
    settings = job.settings.profiles
    table = read_people(job.table, settings.id_column, settings.missing_values).sort_index()
    check_ids(table.index, job.table.name)
    auxiliary = {
        "outcome": table[choose(table, settings.outcomes, "outcomes")],
        "covariate": table[choose(table, settings.covariates, "covariates")],
        "indicator": table[choose(table, settings.joint_indicators, "joint-indicators")],
    }
    names = choose(table, settings.indicators, "indicators")
    if not names:
        names = [
            n for n in measures_among(table) if not any(n in own for own in auxiliary.values())
        ]
    for columns in (table[names], *auxiliary.values()):
        refuse_codes(columns)
    reading = record_reading(table, {**auxiliary, "indicator": [*names, *auxiliary["indicator"]]})
    return table[names], auxiliary, {"EegOutcomes": [], "Reading": reading}


def _from_dataset(dataset: DatasetJob) -> Gathered:
    settings = dataset.settings.profiles
    catalogue = catalogue_of(dataset, settings)
    table = catalogue.by_person(settings.indicators, "indicators")
    people = table.dropna(how="all").index
    auxiliary, power = auxiliary_variables(catalogue, settings, list(table.columns), people)
    auxiliary["indicator"] = catalogue.by_person(settings.joint_indicators, "joint-indicators")
    return table, auxiliary, {"EegOutcomes": power}


def gather_indicators(job: DatasetJob | TableJob) -> State:
    """Find the named columns, and check them and the restrictions."""
    from bids_sgimme.mixtures.framework import Exploration

    table, auxiliary, about = _from_table(job) if isinstance(job, TableJob) else _from_dataset(job)
    for role in ("outcome", "covariate"):
        if twice := [name for name in auxiliary[role] if name in table]:
            raise UsageError(
                f"{twice[0]} is both an indicator and an auxiliary {role}, so its test would be "
                "circular. Give it one role."
            )
    settings = job.settings.profiles
    turned = choose(table, settings.reverse_indicators, "reverse-indicators")
    settings = replace(settings, reverse_indicators=tuple(turned))
    auxiliary = reportable(auxiliary)
    return Exploration(table, settings, job.settings.execution.random_seed, auxiliary), about


def fit_profiles(job: Job, state: State, workers: Workers) -> State:
    """Fit every number of profiles, and choose one."""
    state[0].search(workers)
    return state


def check_profiles(job: Job, state: State, workers: Workers) -> State:
    """Run the bootstrap test, the sensitivity refits and the joint model."""
    state[0].test(workers)
    return state


def relate_profiles(job: Job, state: State, workers: Workers) -> None:
    """Relate the profiles to auxiliary variables, and write the results."""
    steps, about = state
    findings = steps.relate()
    summary = about | {"Settings": asdict(steps.settings)}
    methods = profile_methods(steps.settings, findings)
    write_findings(job, GLOSSARY, findings, summary | {"Methods": methods})


def wanted(settings: Settings) -> bool:
    """Say whether the app is to find profiles."""
    own = settings.profiles
    if not own.indicators and (own.n_profiles or own.fixed_means or own.joint_indicators):
        raise UsageError("Latent profiles need --indicators. Name the columns to find them in.")
    return bool(own.indicators)


def run(job: Job, state: State, workers: Workers) -> None:
    """Fit, check and relate the profiles."""
    state = stage(fit_profiles, job, state, workers)
    relate_profiles(job, stage(check_profiles, job, state, workers), workers)


PROFILES = Analysis(
    title="The latent profile analysis",
    glossary=GLOSSARY,
    chapters=chapters,
    commands=("app", "profiles"),
    wanted=wanted,
    gather=gather_indicators,
    run=run,
    partition=Partition("profile", "members", "class"),
)
