"""Cross-tabulate all the ways in which people were divided: subgroups, clusters and classes."""

import itertools
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.core.statistics import fdr
from bids_sgimme.core.workers import Workers
from bids_sgimme.io.derivatives import Saved, Writer
from bids_sgimme.io.glossary import Glossary
from bids_sgimme.mixtures.partitions import agreement
from bids_sgimme.mixtures.report import tabulate
from bids_sgimme.report.blocks import Chapter, Listing
from bids_sgimme.report.wording import counted, joined, p_equals, rounded_p
from bids_sgimme.signals.base import DatasetJob
from bids_sgimme.study.analysis import Analysis, AnyAnalysis

PERMUTATIONS = 999
METHODS = (
    "Partitions were compared by the adjusted Rand index of participants' most likely classes, "
    f"against {PERMUTATIONS} permutations, with the false discovery rate controlled over the pairs "
    "(Benjamini & Hochberg, 1995)."
)

GLOSSARY = Glossary(
    "mixtures",
    {
        "memberships": "Each person's class in every partition, a column each.",
        "crossing": "For each two partitions, the people in each pair of classes.",
        "agreement": "How well each two partitions agree.",
    },
    {
        "first": "A partition.",
        "second": "Another partition.",
        "class": "Class in the first.",
        "other": "Class in the second.",
        "n": "People who have a class in both.",
        "ari": "Adjusted Rand index: 1 if the same, about 0 by chance.",
        "p": "Probability of so high an index among 999 permutations, uncorrected.",
        "q": "p adjusted for the false discovery rate over the pairs.",
    },
)

#: Of a partition with more classes than this, the small ones are shown as one.
MAX_CLASSES = 8


def _members(labels: "pd.Series") -> pd.DataFrame:
    """Return a 0/1 column for each class of a partition."""
    ranks = labels.value_counts().index
    columns = {f"{label:.0f}": labels == label for label in sorted(ranks[:MAX_CLASSES])}
    if len(ranks) > MAX_CLASSES:
        columns["others"] = labels.isin(ranks[MAX_CLASSES:])
    return pd.DataFrame(columns, labels.index).astype(int)


def _crossed(labels: pd.DataFrame) -> Listing:
    """Count the people in each two classes, of all partitions at once. Letters head the columns."""
    members = pd.concat([_members(own) for _, own in labels.items()], axis=1, keys=labels.columns)
    letters = {name: chr(65 + k % 26) * (1 + k // 26) for k, name in enumerate(labels.columns)}
    keys = [letters[name] + label for name, label in members.columns]
    rows = []
    for key, ((name, label), counts) in zip(keys, (members.T @ members).iterrows(), strict=True):
        cells = ["" if at[0] == name and at[1] != label else str(n) for at, n in counts.items()]
        rows.append([f"{name} {label}", key, *cells])
    numeric = [False, False] + [True] * len(keys)
    return Listing("People in each pair of classes", ["Class", "Key", *keys], rows, numeric)


def _overlap(pair: "pd.Series", labels: pd.DataFrame) -> str:
    """Name the two classes that share the most people beyond chance."""
    first, second = pair["first"], pair["second"]
    counts = pd.crosstab(labels[first], labels[second])
    expected = np.outer(counts.sum(axis=1), counts.sum()) / pair["n"]
    row, column = (counts - expected).stack().idxmax()
    return (
        f"Of the {counts.loc[row].sum():,} people in {first} {row:.0f}, "
        f"{counts.loc[row, column]:,} are in {second} {column:.0f} (adjusted Rand index "
        f"{pair['ari']:.2f}, {p_equals(pair['q'], 'q')})."
    )


def _findings(pairs: pd.DataFrame, labels: pd.DataFrame) -> list[str]:
    """Say in words whether the partitions sort people alike, and then which classes overlap."""
    tested = pairs.dropna(subset="q").sort_values("ari", ascending=False)
    if tested.empty:
        return ["There is nothing to compare: no two analyses divide the same people into classes."]
    if (alike := tested[tested["q"] <= 0.05]).empty:
        return [
            "There is no evidence that any two of the partitions sort people alike (smallest q = "
            f"{rounded_p(tested['q'].min())}, of {counted(len(tested), 'pair')})."
        ]
    names = [f"{pair.first} with {pair.second}" for pair in alike.itertuples()]
    answer = f"These sort people more alike than chance would: {joined(names)}."
    if others := len(tested) - len(alike):
        answer += f" There is no evidence of that for {counted(others, 'other pair')}."
    return [answer, *(_overlap(pair, labels) for _, pair in alike[:3].iterrows())]


def chapters(saved: Saved) -> list[Chapter]:
    """Return the chapter with the table of all partitions, and their agreement."""
    pairs = saved.table("agreement")
    labels = saved.table("memberships").set_index("participant_id")
    headings = {"first": "Partition", "second": "Against", "n": "People"}
    headings |= {"ari": "Adjusted Rand index", "p": "Permutation p"}
    text = (
        "The diagonal holds each class's size. Partitions that were made from the same data, such "
        "as subgroups and information clusters, are not independent evidence for each other."
    )
    listings = [_crossed(labels), tabulate("Agreement", pairs, headings | {"q": "q"})]
    return [Chapter("All partitions, crossed", _findings(pairs, labels), text, [], listings)]


def cross_partitions(labels: pd.DataFrame, seed: int | None = 0) -> dict[str, pd.DataFrame]:
    """Return the ``crossing`` and the ``agreement`` of every two columns of class labels."""
    counts, rows = [], []
    for first, second in itertools.combinations(labels.columns, 2):
        pair = labels[[first, second]].set_axis(["class", "other"], axis=1)
        cells = pair.value_counts().sort_index().reset_index(name="n")
        counts.append(cells.assign(first=first, second=second))
        rows.append((first, second, *agreement(labels[first], labels[second], PERMUTATIONS, seed)))
    pairs = pd.DataFrame(rows, columns=["first", "second", "n", "ari", "p"])
    return {
        "crossing": pd.concat(counts)[["first", "class", "second", "other", "n"]],
        "agreement": pairs.assign(q=fdr(pairs["p"])),
    }


def gather_partitions(analyses: Sequence[AnyAnalysis], job: DatasetJob) -> pd.DataFrame:
    """Return a column for each saved partition into several classes, with its study's name."""
    columns = {}
    for analysis in analyses:
        if (partition := analysis.partition) is None:
            continue
        found = [s for s in Saved.find(job.out, analysis.name) if s.has(partition.table)]
        for saved in found:
            name, column = partition.name, partition.column
            if saved.summary.get("Continuum"):
                name, column = f"{name} (summary of a continuum)", "bic_class"
            if len(found) > 1:
                study = saved.sibling("study")
                name += f" ({study.summary['Title'] if study else Path(saved.stem).name})"
            labels = saved.table(partition.table).set_index("participant_id")[column]
            if labels.nunique() > 1:
                columns[name] = labels.astype("Int64")
    return pd.DataFrame(columns).dropna(how="all").sort_index().rename_axis("participant_id")


def cross_all_partitions(job: DatasetJob, labels: pd.DataFrame, workers: Workers) -> None:
    """Set every partition that was made against every other, if there are two."""
    if labels.shape[1] < 2:
        return
    writer = Writer(job.out, job.stem, GLOSSARY)
    about = {name: f"The person's {name}, from 1." for name in labels.columns}
    writer.table("memberships", labels.reset_index(), about)
    for name, table in cross_partitions(labels, job.settings.execution.random_seed).items():
        writer.table(name, table)
    writer.finish({"Title": "Classes of people", "Command": job.command, "Methods": [METHODS]})


def crossing_of(analyses: Sequence[AnyAnalysis]) -> Analysis[DatasetJob, pd.DataFrame]:
    """Return the analysis that crosses the partitions of these."""
    return Analysis(
        title="The crossing of partitions",
        glossary=GLOSSARY,
        chapters=chapters,
        gather=partial(gather_partitions, analyses),
        run=cross_all_partitions,
    )
