"""Turn a study and the settings into what the comparisons take."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bids_sgimme.comparison.codes import as_scores, with_types
from bids_sgimme.comparison.contrasts import Design, Question
from bids_sgimme.comparison.covariates import (
    Adjustment,
    changes_within_people,
    groups_of,
    people_in,
)
from bids_sgimme.comparison.design import by_person
from bids_sgimme.comparison.driver import Tester
from bids_sgimme.comparison.lengths import LENGTH
from bids_sgimme.comparison.methods import adjusted_for
from bids_sgimme.comparison.scans import in_order
from bids_sgimme.comparison.strengths import Described, Strengths
from bids_sgimme.comparison.visits import condition_order
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.families import families_of
from bids_sgimme.core.messages import listed
from bids_sgimme.core.privacy import MIN_CATEGORY, identifying_columns
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.series import session_key
from bids_sgimme.core.statistics import is_categorical
from bids_sgimme.gimme.shared_model import SharedModel
from bids_sgimme.io.derivatives import Saved, record_failure
from bids_sgimme.io.files import read_json
from bids_sgimme.io.names import entities_of
from bids_sgimme.settings import Settings
from bids_sgimme.settings.comparison import CONDITIONS, Comparison
from bids_sgimme.settings.model import Modelling
from bids_sgimme.signals.base import DatasetJob, Job, StudyJob
from bids_sgimme.signals.study import Study
from bids_sgimme.study.analysis import study_data
from bids_sgimme.tables.instruments import MEASURED, named_columns, phenotypes_of
from bids_sgimme.tables.names import find_column
from bids_sgimme.tables.phenotypes import named_column

logger = logging.getLogger(__name__)

MOTION = "mean_fd"
_PREPARING = ("detrend", "zscore", "latent", "latent_estimator", "latent_scores", "latent_scaling")
COVARIATE_SETTINGS = (
    "adjust",
    "site_column",
    "motion_column",
    "length_column",
    "family_column",
    "categorical",
    "continuous",
)


def condition_sets(stems: Iterable[str], by: str, entity: str) -> dict[str, dict[str, str]]:
    """Group the studies that differ only in one entity, such as ``ses``.

    Returns, by the stem of each comparison ``by`` session or task, its studies' stems by label.
    """
    sets: dict[str, dict[str, str]] = {}
    for stem in stems:
        entities = entities_of(Path(stem))
        label = entities.pop(entity, "")
        shared = "_".join(f"{key}-{value}" for key, value in entities.items())
        sets.setdefault(f"group/across-{by}_{shared}", {})[label] = stem
    return dict(sorted(sets.items()))


def set_title(what: str, by: str, stem: str) -> str:
    """Return, for example, 'Networks across sessions: task rest, atlas A'."""
    entities = entities_of(Path(stem))
    named = ", ".join(f"{k} {v}" for k, v in entities.items() if k not in ("across", "desc"))
    return f"{what} across {by}s: {named}" if named else f"{what} across {by}s"


def tested_columns(settings: Settings) -> list[str]:
    """Return the values of ``--test`` that are phenotypes."""
    return [name for name in dict.fromkeys(settings.comparison.test) if name not in CONDITIONS]


def tester_of(settings: Settings) -> Tester:
    """Return the permutation test that the settings ask for."""
    seed = settings.execution.random_seed
    return Tester.of(settings.comparison.permutations, settings.gimme.alpha, seed)


def signal_of(job: StudyJob) -> str:
    """Say whether a study's series are BOLD."""
    return "bold" if job.signal == "fmri" else job.settings.gimme.signal


def modelling_of(gimme: Mapping[str, Any], variables: list[str]) -> Modelling:
    """Return those of S-GIMME's settings that turn a study's variables into the compared ones."""
    inputs = (name.removesuffix("&lag") for name in (*gimme["exogenous"], *gimme["convolve"]))
    present = tuple(name for name in dict.fromkeys(inputs) if name in variables)
    return Modelling(exogenous=present, **{name: gimme[name] for name in _PREPARING})


def model_path(gimme: Saved) -> Path:
    """Return where S-GIMME saved the model that describes people."""
    return gimme.root / f"{gimme.stem}_model.json"


def _described(gimme: Saved, has_given_subgroups: bool) -> Described:
    description = SharedModel.from_dict(read_json(model_path(gimme))).description
    strengths, measures, dimensions = map(gimme.numbers, ("strengths", "measures", "dimensions"))
    if has_given_subgroups:  # the search then saw labels, so its counts differ by them anyway
        measures = measures.loc[:, ~measures.columns.str.startswith(("n_paths", "path_density"))]
    return Described(description, strengths, measures, dimensions)


def strengths_of(job: StudyJob, arrows: pd.DataFrame | None = None) -> Strengths:
    """Return a study's strengths: those that S-GIMME saved or, if it did not run, new ones."""
    sample, gimme = job.study.sample, Saved.of(job.out, job.stem, "gimme")
    return Strengths.of(
        {"": sample},
        modelling_of(vars(job.settings.gimme), sample.variables),
        signal_of(job),
        networks_of(job.study),
        arrows,
        known=_described(gimme, job.settings.gimme.confirmatory) if gimme else None,
    )


def dependencies(job: StudyJob) -> object:
    """Return all that a comparison of this study reads, besides other results."""
    gimme, comparison = job.settings.gimme, replace(job.settings.comparison, apply_from=None)
    return study_data(job), comparison, gimme, signal_of(job)


def networks_of(study: Study) -> dict[str, str]:
    """Map each region to its network, where the atlas gives one."""
    regions = study.regions.reindex(columns=["name", "network"])
    return dict(zip(regions["name"], regions["network"].fillna(""), strict=True))


def at_visits(
    people: pd.DataFrame, visits: pd.DataFrame, sessions: Mapping[str, Collection[str]]
) -> pd.DataFrame:
    """Add what was measured at each person's ``sessions`` to their row; of several, the mean."""
    if visits.empty:
        return people
    keyed = visits.rename(index=session_key, level=1)
    wanted = [(who, session_key(label)) for who, own in sessions.items() for label in sorted(own)]
    matched = by_person(keyed.reindex(pd.MultiIndex.from_tuples(wanted)), {})
    return people.drop(columns=matched.columns, errors="ignore").join(matched)


def people_of(study: Study, by: str = "session", label: str | None = None) -> pd.DataFrame:
    """Return the phenotypes at the study's visits, led by the measured motion if there is any.

    With a ``label``, only the runs of that session or task count, and only the people with any.
    """
    runs = {
        who: chosen
        for who, own in zip(study.sample.ids, study.runs, strict=True)
        if (chosen := [run for run in own if label in (None, getattr(run, by))])
    }
    sessions = {who: {run.session for run in own} for who, own in runs.items()}
    phenotypes = at_visits(study.phenotypes.reindex(list(runs)), study.visits, sessions)
    motion = {
        who: np.average([run.mean_fd for run in own], weights=[len(run.series) for run in own])
        for who, own in runs.items()
    }
    measured = pd.DataFrame({MOTION: motion}).dropna(axis=1, how="all")
    return measured.join(phenotypes.rename(columns={c: f"{c} (phenotype)" for c in measured}))


def scans_of(study: Study) -> pd.DataFrame:
    """Return the ``scan_table`` of a study by itself."""
    return in_order({"": people_of(study)})


def is_named(name: str, columns: Iterable[str]) -> bool:
    """Say whether an option's value names one of these columns, however it is spelt."""
    return find_column(list(columns), (name,)) is not None


def changing_columns(settings: Settings, visits: pd.DataFrame) -> list[str]:
    """Return the tested columns that change between somebody's visits."""
    changing = [str(name) for name, column in visits.items() if changes_within_people(column)]
    return [name for name in tested_columns(settings) if is_named(name, changing)]


def between_columns(settings: Settings, people: pd.DataFrame, visits: pd.DataFrame) -> list[str]:
    """Return the tested columns, but for those of the visits that these people were not given."""
    unmeasured = [name for name in visits.columns if people[name].isna().all()]
    return [name for name in tested_columns(settings) if not is_named(name, unmeasured)]


def ordered_conditions(
    labels: Collection[str], by: str, settings: Comparison
) -> tuple[list[str], bool | str]:
    """Put conditions in order, and say whether they are visits or if their names are to tell."""
    if by != "session" or not settings.visit_order:
        return sorted(labels, key=condition_order), "auto" if by == "session" else False
    keys = list(map(session_key, settings.visit_order))
    if unnamed := [label for label in labels if session_key(label) not in keys]:
        raise UsageError(
            f"--visit-order lacks {listed(unnamed)}. Name every session, in order.",
            Reason("--visit-order does not name every session"),
        )
    return sorted(labels, key=lambda label: keys.index(session_key(label))), True


def condition_name(label: str, by: str) -> str:
    """Return what a contrast calls a condition: a number gets the word before it."""
    return f"{by} {label}" if label.isdigit() else label


def column_name(name: str, people: pd.DataFrame, flag: str) -> str:
    """Return a column's name as the table spells it."""
    return name if name == LENGTH else str(named_column(name, people, flag).name)


def adjustment_of(settings: Comparison, people: pd.DataFrame) -> Adjustment:
    """Return the covariates that the settings name."""

    def confound(name: str, flag: str) -> str:
        return name if name in ("auto", "none") else column_name(name, people, flag)

    return Adjustment(
        named=[column_name(name, people, "--adjust") for name in settings.adjust],
        site=confound(settings.site_column, "--site-column"),
        motion=confound(settings.motion_column, "--motion-column"),
        length=confound(settings.length_column, "--length-column"),
        family=confound(settings.family_column, "--family-column"),
        categorical=[column_name(name, people, "--categorical") for name in settings.categorical],
        continuous=[column_name(name, people, "--continuous") for name in settings.continuous],
    )


def _without_rare_names(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Number the groups that are too small to be named. A group of one is refused by name."""
    codes, levels = groups_of(column)
    sizes = [len(people_in(column.index[codes == k])) for k in range(len(levels))]
    rare = [k for k in range(len(levels)) if 1 < sizes[k] < MIN_CATEGORY]
    for number, k in enumerate(rare, 1):
        logger.info("The outputs call %s %s 'small group %d'.", column.name, levels[k], number)
        levels[k] = f"small group {number}"
    return pd.Series(pd.Categorical.from_codes(codes, levels), column.index)


class Asked(NamedTuple):
    """What a design is made from."""

    scans: pd.DataFrame  #: in which the tested groups may be printed
    question: Question
    adjustment: Adjustment


def asked(scans: pd.DataFrame, question: Question, settings: Comparison) -> Asked:
    """Find the columns that a question and the settings name.

    Whether numbers are codes was asked by ``check_names``, which sees all visits and not just one.
    """
    name = column_name(question.column, scans, "--test") if question.column else None
    adjustment = adjustment_of(settings, scans)
    adjustment = as_scores(scans, [name or "", *adjustment.columns], adjustment)
    if name is None:
        return Asked(scans, question, adjustment)
    scans = with_types(scans, [], adjustment)
    if name != LENGTH and is_categorical(scans[name]):
        if kind := identifying_columns(scans[[name]].groupby(level=0).first()).get(name):
            raise UsageError(
                f"--test: {name} seems to hold {kind}. Name a column of groups or scores.",
                Reason("--test names a column that could identify people"),
            )
        scans = scans.assign(**{name: _without_rare_names(scans[name])})
    return Asked(scans, replace(question, column=name), adjustment)


def check_columns(job: StudyJob) -> None:
    """Refuse a column that the phenotypes lack, or that could be read in two ways."""
    study = job.study
    check_names(job.settings, people_of(study), study.visits, study.session_column)


def check_dataset(dataset: DatasetJob, ids: list[str]) -> None:
    """Refuse options that do not fit a dataset's phenotypes, before anything is extracted."""
    if names := named_columns(dataset.settings):
        people, visits = phenotypes_of(dataset, ids)
        measured = [name for name in names if MEASURED.fullmatch(name) and name not in people]
        check_names(dataset.settings, people.assign(**dict.fromkeys(measured, np.nan)), visits)


def check_names(
    settings: Settings,
    people: pd.DataFrame,
    visits: pd.DataFrame,
    session_column: str | None = None,
) -> None:
    """Refuse options that do not fit the tables of people and of their visits."""
    parts = people.drop(columns=visits.columns, errors="ignore"), visits
    table = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    adjustment = adjustment_of(settings.comparison, table)
    tested = [
        column_name(name, table, "--test")
        for name in tested_columns(settings)
        if not is_named(name, [session_column or ""])
    ]
    with_types(table.assign(**{LENGTH: np.nan}), [*tested, *adjustment.columns], adjustment)
    families_of(people, adjustment.family)


def announce_design(title: str, design: Design) -> None:
    """Tell the user what is adjusted for, and what was done about gaps and unequal lengths."""
    start = f"{title}, test of {design.question.name}"
    families = f" in {design.n_families} families" if design.n_families else ""
    adjusted = adjusted_for(design.covariates)
    logger.info("%s: %d people%s, %s.", start, len(design.table), families, adjusted)
    for note in design.notes:
        logger.warning("%s: %s", start, note)


def write_each(job: Job, analysis: str, parts: Mapping[str, Callable[[], None]]) -> None:
    """Write the results of each stem. One that its data cannot answer does not stop the others."""
    for stem, write in parts.items():
        try:
            write()
        except DataError as error:
            logger.error("%s, %s: %s", Path(stem).name, analysis, error)
            record_failure(job.out, stem, analysis, error)
