"""The report's chapter that crosses every partition."""

import pandas as pd

from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, Listing
from bids_sgimme.report.classes import tabulate

REFERENCES = ()

#: Of a partition with more classes than this, the small ones are shown as one.
MOST_CLASSES = 8


def _crossed(labels: pd.DataFrame) -> Listing:
    """Count the people in each two classes, of all partitions at once."""
    blocks = []
    for name, column in labels.items():
        ranks = column.value_counts().index
        merged = (
            column.astype("Int64").astype(object).mask(column.isin(ranks[MOST_CLASSES:]), "others")
        )
        order = [*sorted(map(int, ranks[:MOST_CLASSES])), *["others"] * (len(ranks) > MOST_CLASSES)]
        blocks.append(pd.DataFrame({f"{name} {label}": merged.isin([label]) for label in order}))
    members = pd.concat(blocks, axis=1).astype(int)
    owners = [k for k, block in enumerate(blocks) for _ in block.columns]
    rows = [
        [
            str(name),
            *(
                "" if own == other and a != b else str(count)
                for b, (other, count) in enumerate(zip(owners, counts, strict=True))
            ),
        ]
        for a, (own, (name, counts)) in enumerate(
            zip(owners, (members.T @ members).iterrows(), strict=True)
        )
    ]
    return Listing(
        "People in each pair of classes",
        ["", *members.columns],
        rows,
        [False] + [True] * len(owners),
    )


def chapters(saved: Saved) -> list[Chapter]:
    """Return the chapter with the table of all partitions, and their agreement."""
    agreement, findings = saved.table("agreement"), []
    if len(known := agreement.dropna()):
        best = known.loc[known["ari"].idxmax()]
        findings.append(
            f"The closest partitions are {best['first']} and {best['second']}: adjusted Rand "
            f"index {best['ari']:.2f}, uncorrected p = {best['p']:.3f}."
        )
    headings = {"first": "Partition", "second": "Against", "n": "People"}
    headings |= {"ari": "Adjusted Rand index", "p": "Permutation p"}
    text = (
        "The diagonal holds each class's size. Partitions that were made from the same data, such "
        "as subgroups and information clusters, are not independent evidence for each other."
    )
    labels = saved.table("memberships").set_index("participant_id")
    listings = [_crossed(labels), tabulate("Agreement", agreement, headings)]
    return [Chapter("All partitions, crossed", findings, text, [], listings)]
