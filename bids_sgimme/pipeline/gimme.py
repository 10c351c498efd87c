"""The stages of S-GIMME, and the writing of its results."""

import logging
from dataclasses import asdict

import numpy as np
import pandas as pd

from bids_sgimme.gimme.analysis import Analysis, Result
from bids_sgimme.io.derivatives import Writer
from bids_sgimme.io.glossary.gimme import GLOSSARY
from bids_sgimme.pipeline.job import GroupJob
from bids_sgimme.report.gimme_methods import gimme_methods
from bids_sgimme.settings import Settings
from bids_sgimme.workers import Workers

logger = logging.getLogger(__name__)


def _write_matrices(writer: Writer, job: GroupJob, result: Result) -> None:
    names, paths, ids = result.variables, result.paths, job.study.sample.ids
    position = pd.Index(names)
    cells = (
        pd.Index(ids).get_indexer(paths["participant_id"]),
        paths["lag"].to_numpy(),
        position.get_indexer(paths["target"]),
        position.get_indexer(paths["source"]),
    )
    weights = np.zeros((len(ids), 2, len(names), len(names)))
    weights[cells] = paths["beta"]
    counts = np.zeros(weights.shape[1:])
    np.add.at(counts, cells[1:], 1)
    for lag in (0, 1):
        measure = f"Number of people with the lag-{lag} path"
        writer.matrix(f"count{lag}", counts[lag], names, measure, diagonal=lag == 1)
        for k in np.unique(cells[0]):
            measure = f"Unstandardised lag-{lag} path weight of a unified SEM; 0 if absent"
            stem = job.person_stems[ids[k]]
            writer.matrix(
                f"beta{lag}", weights[k, lag], names, measure, diagonal=lag == 1, stem=stem
            )
    if result.similarity is not None:
        measure = "Significant paths of equal sign that two people share, less the minimum"
        writer.matrix("similarity", result.similarity.to_numpy(), ids, measure, directed=False)


def write_results(job: GroupJob, result: Result) -> None:
    """Write every table of an analysis, then its summary."""
    people = result.participants
    writer = Writer(job.out, job.stem, GLOSSARY)
    writer.table("paths", result.paths)
    writer.table("fit", people)
    writer.table("subgroups", people[["participant_id", "subgroup"]])
    _write_matrices(writer, job, result)
    writer.finish(
        {
            "Modularity": result.modularity,
            "Settings": asdict(job.settings.gimme),
            "Methods": gimme_methods(job.settings.gimme),
        }
    )
    sizes = people["subgroup"].value_counts().sort_index().tolist()
    found = f"subgroups of {', '.join(map(str, sizes))}" if len(sizes) > 1 else "no subgroups"
    logger.info(
        "%s: %d people, %d regions, %s.", job.title, len(people), len(result.variables), found
    )


def group_search(job: GroupJob, state: None, workers: Workers) -> Analysis:
    """Find the paths that most people have."""
    analysis = Analysis(job.study.sample, job.settings.gimme, workers)
    analysis.search_group()
    return analysis


def subgrouping(job: GroupJob, analysis: Analysis, workers: Workers) -> Analysis:
    """Find subgroups of people."""
    analysis.cohort.workers = workers
    analysis.find_subgroups()
    return analysis


def individual_search(job: GroupJob, analysis: Analysis, workers: Workers) -> None:
    """Find the subgroups' and each person's paths, and write the results."""
    analysis.cohort.workers = workers
    write_results(job, analysis.finish())


def wanted(settings: Settings) -> bool:
    """Say whether to run."""
    return True


STAGES = (group_search, subgrouping, individual_search)
