"""Cross all the ways in which people were divided."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from bids_sgimme.core.workers import Workers
from bids_sgimme.io.derivatives import Saved, Writer
from bids_sgimme.mixtures.crossing.glossary import GLOSSARY
from bids_sgimme.mixtures.crossing.report import chapters
from bids_sgimme.mixtures.methods import CROSSING_METHODS
from bids_sgimme.mixtures.partitions import cross_partitions
from bids_sgimme.signals.base import DatasetJob
from bids_sgimme.study.analysis import Analysis, AnyAnalysis


def gather_partitions(analyses: Sequence[AnyAnalysis], job: DatasetJob) -> pd.DataFrame:
    """Return a column for each saved partition; one of several studies is named after it."""
    columns = {}
    for analysis in analyses:
        if (partition := analysis.partition) is None:
            continue
        found = [s for s in Saved.find(job.out, analysis.name) if s.has(partition.table)]
        for saved in found:
            labels = saved.table(partition.table).set_index("participant_id")[partition.column]
            study = f" ({Path(saved.stem).name})" * (len(found) > 1)
            columns[partition.name + study] = labels.astype("Int64")
    return pd.DataFrame(columns).dropna(how="all").sort_index().rename_axis("participant_id")


def cross_all_partitions(job: DatasetJob, labels: pd.DataFrame, workers: Workers) -> None:
    """Set every partition that was made against every other, if there are two."""
    if labels.shape[1] < 2 or (labels.nunique() < 2).all():
        return
    writer = Writer(job.out, job.stem, GLOSSARY)
    about = {name: f"The person's {name}, from 1." for name in labels.columns}
    writer.table("memberships", labels.reset_index(), about)
    for name, table in cross_partitions(labels, job.settings.execution.random_seed).items():
        writer.table(name, table)
    writer.finish({"Title": job.title, "Command": job.command, "Methods": [CROSSING_METHODS]})


def crossing_of(analyses: Sequence[AnyAnalysis]) -> Analysis[DatasetJob, pd.DataFrame]:
    """Return the analysis that crosses the partitions of these."""
    return Analysis(
        title="The crossing of partitions",
        glossary=GLOSSARY,
        chapters=chapters,
        commands=("app",),
        gather=partial(gather_partitions, analyses),
        run=cross_all_partitions,
    )
