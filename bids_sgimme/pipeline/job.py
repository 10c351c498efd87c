"""One group analysis: its input, and the writing of its results."""

import logging
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.gimme.analysis import Result
from bids_sgimme.io.derivatives import Writer
from bids_sgimme.report.methods import gimme_methods
from bids_sgimme.settings import Settings
from bids_sgimme.signals.study import Exclusion, Study

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class GroupJob:
    """A study, and where its results go."""

    study: Study
    settings: Settings
    out: Path
    stem: str  #: of the group's files, such as ``group/task-rest_atlas-A``
    person_stems: dict[str, str]
    title: str
    command: str
    methods: list[str]  #: how the series were made


def announce(exclusions: list[Exclusion]) -> int:
    """Tell the user what is left out; return the exit code that this calls for."""
    for exclusion in exclusions:
        level = logging.ERROR if exclusion.exit_code else logging.WARNING
        logger.log(level, "Left out %s", exclusion)
    return max((exclusion.exit_code for exclusion in exclusions), default=0)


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
    study, people = job.study, result.participants
    writer = Writer(job.out, job.stem)
    writer.table("paths", result.paths)
    writer.table("fit", people.join(study.people, on="participant_id"))
    writer.table("subgroups", people[["participant_id", "subgroup"]])
    writer.table("regions", pd.DataFrame({"region": result.variables}))
    columns = ["participant_id", "excluded", "region", "file", "reason"]
    writer.table("exclusions", pd.DataFrame(map(vars, study.exclusions), columns=columns))
    _write_matrices(writer, job, result)
    writer.finish(
        {
            "Title": job.title,
            "Command": job.command,
            "People": len(people),
            "RepetitionTimes": study.repetition_times,
            "Modularity": result.modularity,
            "Settings": asdict(job.settings.gimme),
            "Methods": [*job.methods, *gimme_methods(job.settings, study.repetition_times)],
        }
    )
    sizes = people["subgroup"].value_counts().sort_index().tolist()
    found = f"subgroups of {', '.join(map(str, sizes))}" if len(sizes) > 1 else "no subgroups"
    logger.info(
        "%s: %d people, %d regions, %s.", job.title, len(people), len(result.variables), found
    )
