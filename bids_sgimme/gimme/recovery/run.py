"""Set the networks that were found against those that a simulation planted."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bids_sgimme.core.partitions import adjusted_rand
from bids_sgimme.core.workers import Workers
from bids_sgimme.gimme.recovery.report import chapters
from bids_sgimme.io.derivatives import Saved, Writer
from bids_sgimme.io.files import read_tsv
from bids_sgimme.io.glossary import Glossary
from bids_sgimme.signals.base import DatasetJob
from bids_sgimme.study.analysis import Analysis

logger = logging.getLogger(__name__)

GLOSSARY = Glossary(
    "recovery",
    tables={
        "recovery": "How many of a simulation's planted connections were found, by level.",
        "planted": "The simulation's paths, one row per person and path.",
    },
    columns={
        "level": "Who has the path: the whole group, the person's subgroup, or the individual.",
        "beta": "The planted weight.",
        "n_planted": "Planted connections, summed over people.",
        "n_found": "Those whose two regions the person's network joins.",
        "n_arrows": "Those that it joins by a supported arrow in the planted direction.",
        "n_false": "Connections found at this level between regions that are not joined.",
        "n_wrong_arrows": "Supported arrows at this level that were not planted.",
    },
)
METHODS = (
    "The data were simulated, and the networks were compared with the planted ones. A connection "
    "counted as found if its two regions were joined at any lag."
)
ARROW, PAIR = ["participant_id", "source", "target"], ["participant_id", "low", "high"]


class Inputs(NamedTuple):
    """A simulation's truth, and the results to hold against it."""

    stem: str
    planted: pd.DataFrame
    true_subgroups: "pd.Series[int]"
    paths: pd.DataFrame
    subgroups: "pd.Series[int]"


def gather(job: DatasetJob) -> Inputs | None:
    """Read the truth, if the input is one of our simulations and was analysed whole."""
    truth, found = job.root / "truth", Saved.find(job.out, "gimme")
    if len(found) != 1 or not all((truth / n).is_file() for n in ("edges.tsv", "subgroups.tsv")):
        return None
    planted, paths = read_tsv(truth / "edges.tsv"), found[0].table("paths")
    subgroups = found[0].table("subgroups").set_index("participant_id")["subgroup"].fillna(0)
    true = read_tsv(truth / "subgroups.tsv").set_index("participant_id")["subgroup"]
    if set(planted["target"]) - set(paths["target"]) or set(subgroups.index) - set(true.index):
        return None
    planted = planted[planted["participant_id"].isin(subgroups.index)]
    return Inputs(found[0].stem, planted, true[subgroups.index], paths, subgroups)


def _crossing(paths: pd.DataFrame) -> pd.DataFrame:
    paths = paths[paths["source"] != paths["target"]]
    ends = np.sort(paths[["source", "target"]].to_numpy(str), axis=1)
    return paths.assign(low=ends[:, 0], high=ends[:, 1])


def _among(rows: pd.DataFrame, others: pd.DataFrame, keys: list[str]) -> "pd.Series[bool]":
    known = pd.MultiIndex.from_frame(rows[keys]).isin(pd.MultiIndex.from_frame(others[keys]))
    return pd.Series(known, index=rows["level"], dtype=bool)


def recovery_table(planted: pd.DataFrame, paths: pd.DataFrame) -> pd.DataFrame:
    """Count, by level, what was planted and found, and what was found but not planted."""
    planted, paths = _crossing(planted), _crossing(paths)
    arrows = paths[paths["direction"] == "supported"].drop_duplicates(ARROW)
    marks = {
        "n_planted": _among(planted, planted, PAIR),
        "n_found": _among(planted, paths, PAIR),
        "n_arrows": _among(planted, arrows, ARROW),
        "n_false": ~_among(paths.drop_duplicates(PAIR), planted, PAIR),
        "n_wrong_arrows": ~_among(arrows, planted, ARROW),
    }
    levels = pd.Index(["group", "subgroup", "individual"], name="level")
    counts = {name: own.groupby(level=0).sum() for name, own in marks.items()}
    return pd.DataFrame(counts).reindex(levels).fillna(0).astype(int).reset_index()


def run(job: DatasetJob, inputs: Inputs | None, workers: Workers) -> None:
    """Write the comparison, and say how it came out."""
    if inputs is None or (inputs.planted["source"] == inputs.planted["target"]).all():
        return
    table = recovery_table(inputs.planted, inputs.paths)
    index, total = adjusted_rand(inputs.subgroups, inputs.true_subgroups), table.sum()
    writer = Writer(job.out, inputs.stem, GLOSSARY)
    writer.table("recovery", table)
    writer.table("planted", inputs.planted)
    writer.finish({"AdjustedRand": index, "Methods": [METHODS]})
    logger.info(
        "%s: found %.0f%% of the planted connections, and %.0f%% with their arrow. The subgroups "
        "agree with the planted ones at an adjusted Rand index of %.2f.",
        Path(inputs.stem).name,
        100 * total["n_found"] / total["n_planted"],
        100 * total["n_arrows"] / total["n_planted"],
        index,
    )


RECOVERY = Analysis(
    title="The recovery of the planted networks",
    glossary=GLOSSARY,
    chapters=chapters,
    gather=gather,
    run=run,
    reads=("gimme",),
)
