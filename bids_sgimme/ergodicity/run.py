"""Run the ergodicity analysis on a study."""

import logging
from dataclasses import replace
from typing import Any

import pandas as pd

from bids_sgimme.core.compiled import Ints
from bids_sgimme.core.confounds import find_confound
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.workers import Workers
from bids_sgimme.ergodicity.analysis import DynamicNetworks, members_by_label
from bids_sgimme.ergodicity.glossary import CLUSTER, GLOSSARY, SUBGROUP
from bids_sgimme.ergodicity.groups import evaluate_partition
from bids_sgimme.ergodicity.outputs import Findings, write_findings
from bids_sgimme.ergodicity.report import chapters
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.settings import Settings
from bids_sgimme.signals.base import StudyJob
from bids_sgimme.study import analysis as base
from bids_sgimme.study.analysis import study_data
from bids_sgimme.tables.phenotypes import named_column

logger = logging.getLogger(__name__)

MAX_GROUPS = 50
_VERDICTS = {
    None: "no verdict",
    "none": "no stable differences",
    "global signal": "people differ in a global signal, but not in their networks",
    "network": "not ergodic (networks differ)",
    "both": "not ergodic (networks differ, and so does a global signal)",
}


def _column(phenotypes: pd.DataFrame, name: str, flag: str) -> str:
    column = str(named_column(name, phenotypes, flag).name)
    if phenotypes[column].isna().all():
        raise UsageError(
            f"{flag}: {column} is empty for everyone analysed. Choose another.",
            Reason("a column that an option names is empty"),
        )
    return column


def _labels(column: pd.Series) -> dict[str, Any]:
    """Return labels by id, with a code such as 1.0 as 1."""
    return {
        name: int(label) if isinstance(label, float) and label.is_integer() else label
        for name, label in column.dropna().items()
    }


def _site_column(phenotypes: pd.DataFrame, asked: str) -> str | None:
    if asked == "auto":
        return find_confound(phenotypes, "site")
    return None if asked == "none" else _column(phenotypes, asked, "--site-column")


def _group_columns(phenotypes: pd.DataFrame, asked: tuple[str, ...]) -> list[str]:
    columns = [_column(phenotypes, name, "--group-column") for name in asked]
    for column in columns:
        if (count := phenotypes[column].nunique()) > MAX_GROUPS:
            raise UsageError(
                f"--group-column: {column} has {count} different values, and the limit is "
                f"{MAX_GROUPS}. Name a column of categories.",
                Reason("--group-column has too many different values"),
            )
    return columns


def _estimate(job: StudyJob, site: str | None, workers: Workers) -> DynamicNetworks:
    settings, study = job.settings.ergodicity, job.study
    analysis = DynamicNetworks(
        study.sample,
        replace(settings, censor_spikes=study.sample.spikes is not None),  # the study decides
        workers,
        seed=job.settings.execution.random_seed,
        sites=_labels(study.phenotypes[site]) if site else None,
        tr=min(study.repetition_times, default=None),
        families=dict(zip(study.sample.ids, job.families, strict=True)),
    )
    for name, reason in analysis.excluded.items():
        logger.warning("Left %s out of the ergodicity analysis: %s", name, reason)
    for person, reason in analysis.split_half.left_out.items():
        logger.warning("Left %s out of the split-half test: %s", analysis.ids[person], reason)
    return analysis


def _found(labels: Ints) -> dict[Any, Ints]:
    return members_by_label([label if label > 0 else None for label in labels.tolist()])


def run(job: StudyJob, inputs: object, workers: Workers) -> None:
    """Estimate the networks, cluster them, test everyone and each group, and write the results."""
    settings, phenotypes = job.settings.ergodicity, job.study.phenotypes
    site = _site_column(phenotypes, settings.site_column)
    columns = _group_columns(phenotypes, settings.group_column)
    analysis = _estimate(job, site, workers)
    clustering = analysis.cluster(workers)
    divisions = {column: analysis.members(_labels(phenotypes[column])) for column in columns}
    if (subgroups := _subgroups(job)) is not None:
        divisions[SUBGROUP] = analysis.members(_labels(subgroups))
    divisions[CLUSTER] = _found(clustering.clusters.labels)
    overall = analysis.test(analysis.everyone, workers)
    for note in overall.notes:
        logger.warning("%s", note)
    partitions = {
        name: evaluate_partition(analysis, groups, workers)
        for name, groups in divisions.items()
        if len(groups) > 1
    }
    if site:  # clusters may merely be sites
        divisions.setdefault(site, analysis.site_members)
    findings = Findings(
        analysis=analysis,
        site_column=site,
        overall=overall,
        divisions=divisions,
        partitions=partitions,
        clustering=clustering,
        ungated=_found(clustering.clusters.ungated),
    )
    write_findings(job, findings)
    count = len(divisions[CLUSTER])
    clusters = f"{count} information clusters" if count > 1 else "no information clusters"
    logger.info("%s: %s, %s.", job.title, _VERDICTS[overall.split_half.differences], clusters)


def wanted(settings: Settings) -> bool:
    """Say whether to run."""
    return settings.ergodicity.ergodicity


def _subgroups(job: StudyJob) -> "pd.Series | None":
    gimme = Saved.of(job.out, job.stem, "gimme") if job.settings.gimme.subgroups else None
    return gimme.table("subgroups").set_index("participant_id")["subgroup"] if gimme else None


def gather(job: StudyJob) -> object:
    """Return what the results depend on."""
    return study_data(job), job.settings.ergodicity, job.families, _subgroups(job)


ERGODICITY = base.Analysis(
    title="The ergodicity analysis",
    glossary=GLOSSARY,
    chapters=chapters,
    wanted=wanted,
    gather=gather,
    run=run,
    reads=("gimme",),
    partition=base.Partition("information cluster", "clusters", "cluster"),
)
