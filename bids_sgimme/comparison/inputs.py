"""Turn a study and the settings into what the comparisons take."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from bids_sgimme.comparison.contrasts import Design, Question
from bids_sgimme.comparison.covariates import Adjustment, groups_of, people_in
from bids_sgimme.comparison.driver import Tester
from bids_sgimme.comparison.lengths import LENGTH
from bids_sgimme.comparison.scans import in_order
from bids_sgimme.comparison.strengths import Described, Strengths
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.privacy import MIN_CATEGORY, identifying_columns
from bids_sgimme.core.statistics import is_categorical
from bids_sgimme.gimme.shared_model import SharedModel
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.io.files import read_json
from bids_sgimme.io.names import entities_of
from bids_sgimme.settings import Settings
from bids_sgimme.settings.comparison import CONDITIONS, Comparison
from bids_sgimme.settings.model import Modelling
from bids_sgimme.signals.base import StudyJob
from bids_sgimme.signals.study import Study
from bids_sgimme.study.analysis import study_data
from bids_sgimme.tables.phenotypes import named_column

logger = logging.getLogger(__name__)

MOTION = "mean_fd"
_PREPARING = ("detrend", "zscore", "latent", "latent_estimator", "latent_scores", "latent_scaling")
COVARIATE_SETTINGS = ("adjust", "site_column", "motion_column", "length_column", "family_column")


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


def _described(gimme: Saved) -> Described:
    description = SharedModel.from_dict(read_json(model_path(gimme))).description
    return description, gimme.table("strengths").set_index("participant_id").astype(float)


def strengths_of(job: StudyJob, arrows: pd.DataFrame | None = None) -> Strengths:
    """Return a study's strengths: those that S-GIMME saved or, if it did not run, new ones."""
    sample, gimme = job.study.sample, Saved.of(job.out, job.stem, "gimme")
    return Strengths.of(
        {"": sample},
        modelling_of(vars(job.settings.gimme), sample.variables),
        signal_of(job),
        networks_of(job.study),
        arrows,
        known=_described(gimme) if gimme else None,
    )


def dependencies(job: StudyJob) -> object:
    """Return all that a comparison of this study reads, besides other results."""
    gimme, comparison = job.settings.gimme, replace(job.settings.comparison, apply_from=None)
    modelling = modelling_of(vars(gimme), job.study.sample.variables)
    return study_data(job), comparison, modelling, gimme.alpha, gimme.as_published, signal_of(job)


def networks_of(study: Study) -> dict[str, str]:
    """Map each region to its network, where the atlas gives one."""
    regions = study.regions.reindex(columns=["name", "network"])
    return dict(zip(regions["name"], regions["network"].fillna(""), strict=True))


def people_of(study: Study) -> pd.DataFrame:
    """Return the phenotypes, led by the measured motion if there is any."""
    phenotypes = study.phenotypes.reindex(study.sample.ids)
    measured = study.people[[MOTION]].dropna(axis=1, how="all")
    return measured.join(phenotypes.rename(columns={c: f"{c} (phenotype)" for c in measured}))


def scans_of(study: Study) -> pd.DataFrame:
    """Return the ``scan_table`` of a study by itself."""
    return in_order({"": people_of(study)})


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
    """Find the columns that a question and the settings name."""
    adjustment = adjustment_of(settings, scans)
    if question.column is None:
        return Asked(scans, question, adjustment)
    name = column_name(question.column, scans, "--test")
    if name != LENGTH and is_categorical(scans[name]):
        if kind := identifying_columns(scans[[name]].groupby(level=0).first()).get(name):
            raise UsageError(
                f"--test: {name} seems to hold {kind}. Name a column of groups or scores."
            )
        scans = scans.assign(**{name: _without_rare_names(scans[name])})
    return Asked(scans, replace(question, column=name), adjustment)


def check_columns(job: StudyJob) -> None:
    """Refuse a column that the phenotypes lack."""
    people = people_of(job.study)
    adjustment_of(job.settings.comparison, people)
    for name in tested_columns(job.settings):
        column_name(name, people, "--test")


def announce_notes(title: str, design: Design) -> None:
    """Tell the user what was done about missing values and unequal lengths."""
    for note in design.notes:
        logger.warning("%s, comparing %s: %s", title, design.question.name, note)
