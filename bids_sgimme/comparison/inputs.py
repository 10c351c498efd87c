"""Turn a study and the settings into what the comparisons take."""

import logging
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from bids_sgimme.comparison.design import Adjustment, Design, groups_of, is_categorical
from bids_sgimme.comparison.lengths import LENGTH
from bids_sgimme.comparison.measures import Tester
from bids_sgimme.comparison.preparation import modelled
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.privacy import MIN_CATEGORY, identifying_columns
from bids_sgimme.core.series import Sample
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
COVARIATE_SETTINGS = ("adjust", "site_column", "motion_column", "length_column")
#: Conditions of these names come first, so that an effect is what follows less what went before.
_FIRST = ("baseline", "base", "bl", "before", "pre", "test", "rest")


def condition_order(label: str) -> tuple[bool, list[str]]:
    """Return the key that sorts the labels of sessions or tasks."""
    parts = re.split(r"(\d+)", label)
    return label.lower() not in _FIRST, [p.zfill(12) if p.isdigit() else p for p in parts]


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


def compared_series(job: StudyJob) -> Sample:
    """Return a study's series as S-GIMME models them."""
    sample = job.study.sample
    return modelled(sample, modelling_of(vars(job.settings.gimme), sample.variables))


def dependencies(job: StudyJob) -> object:
    """Return all that a comparison of this study reads, besides other results."""
    gimme, comparison = job.settings.gimme, replace(job.settings.comparison, apply_from=None)
    modelling = modelling_of(vars(gimme), job.study.sample.variables)
    return study_data(job), comparison, modelling, gimme.alpha, signal_of(job)


def networks_of(study: Study) -> dict[str, str]:
    """Map each region to its network, where the atlas gives one."""
    regions = study.regions.reindex(columns=["name", "network"])
    return dict(zip(regions["name"], regions["network"].fillna(""), strict=True))


def people_of(study: Study) -> pd.DataFrame:
    """Return the phenotypes, led by the measured motion if there is any."""
    phenotypes = study.phenotypes.reindex(study.sample.ids)
    measured = study.people[[MOTION]].dropna(axis=1, how="all")
    return measured.join(phenotypes.rename(columns={c: f"{c} (phenotype)" for c in measured}))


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
    )


def _without_rare_names(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Number the groups that are too small to be named. A group of one is refused by name."""
    codes, levels = groups_of(column)
    rare = [k for k in range(len(levels)) if 1 < (codes == k).sum() < MIN_CATEGORY]
    for number, k in enumerate(rare, 1):
        logger.info("The outputs call %s %s 'small group %d'.", column.name, levels[k], number)
        levels[k] = f"small group {number}"
    return pd.Series(pd.Categorical.from_codes(codes, levels), column.index)


def ready_to_test(name: str, people: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """Return a tested column's name, and the table in which its groups may be printed."""
    name = column_name(name, people, "--test")
    if name == LENGTH or not is_categorical(people[name]):
        return name, people
    if kind := identifying_columns(people[[name]]).get(name):
        raise UsageError(f"--test: {name} seems to hold {kind}. Name a column of groups or scores.")
    return name, people.assign(**{name: _without_rare_names(people[name])})


def check_columns(job: StudyJob) -> None:
    """Refuse a column that the phenotypes lack."""
    people = people_of(job.study)
    adjustment_of(job.settings.comparison, people)
    for name in tested_columns(job.settings):
        column_name(name, people, "--test")


def announce_notes(title: str, design: Design) -> None:
    """Tell the user what was done about missing values and unequal lengths."""
    for note in design.notes:
        logger.warning("%s, comparing %s: %s", title, design.tested or "conditions", note)
