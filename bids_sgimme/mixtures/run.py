"""Latent profiles and trajectories for the commands: read the columns, analyse, and write."""

import logging
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.privacy import MIN_CATEGORY, pool_rare
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.core.workers import Workers
from bids_sgimme.io.derivatives import Writer
from bids_sgimme.io.glossary import Glossary
from bids_sgimme.mixtures.auxiliary.variables import coded
from bids_sgimme.mixtures.columns import auxiliary_columns, choose, measures_among, record_reading
from bids_sgimme.mixtures.glossary import GROWTH_GLOSSARY, PROFILE_GLOSSARY
from bids_sgimme.mixtures.growth import report as growth_report
from bids_sgimme.mixtures.growth.reading import follow_dataset, follow_table, per_person
from bids_sgimme.mixtures.methods import methods_text
from bids_sgimme.mixtures.profiles import report as profile_report
from bids_sgimme.mixtures.report import lowest_bic
from bids_sgimme.settings import Settings
from bids_sgimme.settings.mixtures import Classes
from bids_sgimme.signals.base import DatasetJob, Job, TableJob
from bids_sgimme.study.analysis import Analysis, Partition
from bids_sgimme.study.participants import participants
from bids_sgimme.tables.ids import check_ids
from bids_sgimme.tables.measures import Catalogue, dataset_catalogue
from bids_sgimme.tables.phenotypes import read_people, refuse_codes

if TYPE_CHECKING:  # they import scikit-learn, for which the other commands should not wait
    from bids_sgimme.mixtures.analysis import ClassAnalysis
    from bids_sgimme.mixtures.findings import Findings

logger = logging.getLogger(__name__)

#: The EEG measures that are compared between classes without being asked for.
EEG_OUTCOMES = ("eeg:*_log", "eeg:theta_beta")
#: A table of indicators, the auxiliary variables by role, and what the summary says of the input.
Columns = tuple[pd.DataFrame, dict[str, Any], dict[str, Any]]


@dataclass(frozen=True)
class Prepared:
    """An analysis whose data have been checked, and what its summary is to say of them."""

    analysis: "ClassAnalysis[Any]"
    about: dict[str, Any]


def catalogue_of(dataset: DatasetJob, section: Classes) -> Catalogue:
    """Return the columns that the app can use."""
    only = dataset.settings.selection.participant_label
    return dataset_catalogue(
        dataset.folders(),
        dataset.phenotype_file(),
        dataset.out,
        only,
        id_column=section.id_column,
        missing_values=section.missing_values,
    )


def _without_rare_categories(tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Keep the roles that have columns, and hide categories that would point to a few people."""
    kept = {role: table.copy() for role, table in tables.items() if table.shape[1]}
    for role, table in kept.items():
        for name, column in table.items():
            if role != "indicator" and column.count() and coded(column, role)[1] != [None]:
                table[name] = pooled = pool_rare(column)
                if not pooled.equals(column):
                    logger.warning(
                        "%s: categories of fewer than %d people are pooled, or count as missing.",
                        name,
                        MIN_CATEGORY,
                    )
    return kept


def _auxiliary_variables(
    catalogue: Catalogue, section: Classes, modelled: list[str], people: "pd.Index"
) -> tuple[dict[str, Any], list[str]]:
    """Return outcomes and covariates, and the names of the EEG measures among the outcomes.

    EEG power is added unless the classes were made from it, which would make the test circular.
    """
    eeg = [measure for measure in catalogue.measures if measure.kind == "eeg"]
    circular = {catalogue.label(m) for m in eeg} & {name.partition("@")[0] for name in modelled}
    added = [f"{p}@*" for p in EEG_OUTCOMES if not circular and any(m.fits(p) for m in eeg)]
    power = catalogue.by_person(added, "outcomes")
    power = power.loc[:, power.reindex(people).count() > 1]
    outcomes = catalogue.by_person(section.outcomes, "outcomes").assign(**power)
    covariates = catalogue.by_person(section.covariates, "covariates")
    return {"outcome": outcomes, "covariate": covariates}, list(power.columns)


def _read_table(job: TableJob, section: Classes) -> pd.DataFrame:
    table = read_people(job.table, section.id_column, section.missing_values)
    check_ids(table.index, job.table.name)
    # A row without values is a person too, who is left out with a reason.
    empty = table.attrs.get("empty")
    return table.reindex(table.index.union(empty)).rename_axis(table.index.name) if empty else table


def _indicators_of_table(job: TableJob) -> Columns:
    settings = job.settings.profiles
    table = _read_table(job, settings).sort_index()
    auxiliary = {
        "outcome": auxiliary_columns(table, settings.outcomes, "outcomes"),
        "covariate": auxiliary_columns(table, settings.covariates, "covariates"),
        "indicator": table[choose(table, settings.joint_indicators, "joint-indicators")],
    }
    names = choose(table, settings.indicators, "indicators")
    if not names:
        names = measures_among(table.drop(columns=[n for own in auxiliary.values() for n in own]))
    refuse_codes(table[[*names, *auxiliary["indicator"]]])
    reading = record_reading(table, {**auxiliary, "indicator": [*names, *auxiliary["indicator"]]})
    return table[names], auxiliary, {"EegOutcomes": [], "Reading": reading}


def _indicators_of_dataset(dataset: DatasetJob) -> Columns:
    settings = dataset.settings.profiles
    catalogue = catalogue_of(dataset, settings)
    table = catalogue.by_person(settings.indicators, "indicators")
    people = table.dropna(how="all").index
    auxiliary, power = _auxiliary_variables(catalogue, settings, list(table.columns), people)
    auxiliary["indicator"] = catalogue.by_person(settings.joint_indicators, "joint-indicators")
    return table, auxiliary, {"EegOutcomes": power}


def gather_indicators(job: DatasetJob | TableJob) -> Prepared:
    """Find the named columns, and check them and the restrictions."""
    from bids_sgimme.mixtures.profiles.analysis import ProfileAnalysis

    table, auxiliary, about = (
        _indicators_of_table(job) if isinstance(job, TableJob) else _indicators_of_dataset(job)
    )
    for role in ("outcome", "covariate"):
        if twice := [name for name in auxiliary[role] if name in table]:
            raise UsageError(
                f"{twice[0]} is both an indicator and an auxiliary {role}, so its test would be "
                "circular. Give it one role.",
                Reason("{name} is an indicator and has another role", name=Named(twice[0])),
            )
    settings = job.settings.profiles
    turned = choose(table, settings.reverse_indicators, "reverse-indicators")
    settings = replace(settings, reverse_indicators=tuple(turned))
    auxiliary = _without_rare_categories(auxiliary)
    seed = job.settings.execution.random_seed
    return Prepared(ProfileAnalysis(table, settings, seed, auxiliary), about)


def gather_visits(job: DatasetJob | TableJob) -> Prepared:
    """Find the followed column, its times and the auxiliary variables, and check them."""
    from bids_sgimme.mixtures.growth.analysis import GrowthAnalysis

    settings = job.settings.growth
    about: dict[str, Any] = {"EegOutcomes": [], "Reading": []}
    if isinstance(job, TableJob):
        table = _read_table(job, settings)
        followed = follow_table(table, settings)
        auxiliary = {
            "outcome": per_person(table, settings.outcomes, "outcomes"),
            "covariate": per_person(table, settings.covariates, "covariates"),
        }
        about["Reading"] = record_reading(table, followed.columns | auxiliary)
    else:
        catalogue = catalogue_of(job, settings)
        followed = follow_dataset(catalogue, settings)
        people = followed.visits.ids[followed.visits.person].unique()
        auxiliary, about["EegOutcomes"] = _auxiliary_variables(
            catalogue, settings, followed.name.split(" to "), people
        )
    logger.info("Following %s over %s.", followed.name, followed.time)
    about |= {"Followed": followed.name, "Time": followed.time}
    auxiliary, seed = _without_rare_categories(auxiliary), job.settings.execution.random_seed
    return Prepared(GrowthAnalysis(followed.visits, settings, seed, auxiliary), about)


def _own_columns(table: pd.DataFrame) -> dict[str, str]:
    """Describe the columns that are named after classes and indicators."""
    about = {}
    for name in table.columns:
        if name.startswith(("posterior_", "bic_posterior_")):
            whose = "BIC's class" if name.startswith("bic") else "class"
            about[name] = f"Probability of {whose} {name.rpartition('_')[2]}."
        elif name.startswith("z_") and "mode" in table:
            about[name] = f"The class's mean of {name.removeprefix('z_')}, as a z-score."
    return about


def _participants(analysis: "ClassAnalysis[Any]", findings: "Findings") -> list[dict[str, Any]]:
    """Record who entered the model, and each analysis of other variables that has fewer people."""
    classes = findings.tables["members"].set_index("participant_id")["class"]
    people, absent = classes.index[classes.notna()], classes.index[classes.isna()]
    found = [participants(analysis.title, people, dict.fromkeys(absent, analysis.no_data))]
    steps = {f"{analysis.title}: {name}": analysis.outcomes[[name]] for name in analysis.outcomes}
    if findings.tables.keys() & {"regression", "effects"}:
        steps[f"{analysis.title}: covariates"] = analysis.covariates
    for step, table in steps.items():
        missing = table.loc[people].isna()
        left = {
            person: Reason("no value of {name}", name=Named(name))
            for person, name in missing[missing.any(axis=1)].idxmax(axis=1).items()
        }
        if left:
            found.append(participants(step, people.drop(list(left)), left))
    return found


def run(glossary: Glossary, job: Job, prepared: Prepared, workers: Workers) -> None:
    """Run either analysis, and write its tables and its summary."""
    analysis, about = prepared.analysis, prepared.about
    findings = analysis.run(workers)
    writer = Writer(job.out, job.stem, glossary)
    for name, table in findings.tables.items():
        writer.table(name, table, _own_columns(table))
    summary: dict[str, Any] = {"Title": job.title, "Command": job.command}
    summary["Cautions"] = findings.cautions
    summary |= findings.facts | about | {"Settings": asdict(analysis.settings)}
    summary["Participants"] = _participants(analysis, findings)
    writer.finish(summary | {"Methods": methods_text(analysis.settings, findings, about)})
    _log_findings(glossary, findings)


def _log_findings(glossary: Glossary, findings: "Findings") -> None:
    if count := findings.tables["exclusions"]["participant_id"].nunique():
        logger.warning("%d people are left out, wholly or in part; the report says why.", count)
    fit = findings.tables["fit"]
    fit = fit[fit["method"] == "growth"] if "method" in fit else fit
    for caution in dict.fromkeys([*fit["caution"][fit["loglik"].isna()][:1], *findings.cautions]):
        logger.warning("%s", caution)
    sizes = findings.tables["classes"]["n"]
    found = "one class" if len(sizes) == 1 else f"{len(sizes)} classes"
    logger.info("%s: %s, of %s people.", glossary.analysis, found, ", ".join(map(str, sizes)))
    if findings.facts["Continuum"]:
        logger.info(
            "%s. No gaps separate them, so the report describes them as a summary of a continuum.",
            lowest_bic(findings.facts),
        )


def _wants_profiles(settings: Settings) -> bool:
    own = settings.profiles
    if not own.indicators and (own.n_profiles or own.fixed_means or own.joint_indicators):
        raise UsageError("Latent profiles need --indicators. Name the columns to find them in.")
    return bool(own.indicators)


def _wants_growth(settings: Settings) -> bool:
    own = settings.growth
    if not own.follow and (own.n_trajectories or own.visit_time):
        raise UsageError("Trajectories need --follow. Name the column to follow over sessions.")
    return bool(own.follow)


PROFILES = Analysis(
    title="The latent profile analysis",
    glossary=PROFILE_GLOSSARY,
    chapters=profile_report.chapters,
    wanted=_wants_profiles,
    gather=gather_indicators,
    run=partial(run, PROFILE_GLOSSARY),
    partition=Partition("profile", "members", "class"),
)
GROWTH = Analysis(
    title="The trajectory analysis",
    glossary=GROWTH_GLOSSARY,
    chapters=growth_report.chapters,
    wanted=_wants_growth,
    gather=gather_visits,
    run=partial(run, GROWTH_GLOSSARY),
    partition=Partition("trajectory", "members", "class"),
)
