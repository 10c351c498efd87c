"""The stage that crosses all the ways in which people were divided."""

from pathlib import Path

import pandas as pd

from bids_sgimme.analyses.classes.methods import CROSSING_METHODS
from bids_sgimme.analyses.crossing.glossary import GLOSSARY
from bids_sgimme.io.derivatives import Saved, Writer
from bids_sgimme.mixtures.partitions import cross_partitions
from bids_sgimme.pipeline.job import DATASET_STEM, DATASET_TITLE, Call
from bids_sgimme.settings import Settings
from bids_sgimme.workers import Workers

#: By analysis: the table and column of its classes, and what they are called.
PARTITIONS = {
    "gimme": ("subgroups", "subgroup", "S-GIMME subgroup"),
    "ergodicity": ("clusters", "cluster", "information cluster"),
    "profiles": ("members", "class", "profile"),
    "growth": ("members", "class", "trajectory"),
}


def _partitions(out: Path) -> pd.DataFrame:
    """Return a column for each saved partition; one of several studies is named after it."""
    columns = {}
    for analysis, (table, column, name) in PARTITIONS.items():
        found = [saved for saved in Saved.find(out, analysis) if saved.has(table)]
        for saved in found:
            labels = saved.table(table).set_index("participant_id")[column].astype("Int64")
            columns[name + f" ({Path(saved.stem).name})" * (len(found) > 1)] = labels
    return pd.DataFrame(columns).dropna(how="all").sort_index().rename_axis("participant_id")


def cross_all_partitions(call: Call, state: None, workers: Workers) -> None:
    """Set every partition that was made against every other, if there are two."""
    labels = _partitions(call.out)
    if labels.shape[1] < 2 or (labels.nunique() < 2).all():
        return
    writer = Writer(call.out, DATASET_STEM, GLOSSARY)
    about = {name: f"The person's {name}, from 1." for name in labels.columns}
    writer.table("memberships", labels.reset_index(), about)
    for name, table in cross_partitions(labels, call.settings.execution.random_seed).items():
        writer.table(name, table)
    writer.finish({"Title": DATASET_TITLE, "Command": call.command, "Methods": [CROSSING_METHODS]})


def wanted(settings: Settings) -> bool:
    """Say whether to run."""
    return True


STAGES = (cross_all_partitions,)
