"""The report's chapter that crosses every partition."""

import pandas as pd

from bids_sgimme.io.derivatives import Saved
from bids_sgimme.mixtures.report import tabulate
from bids_sgimme.report.blocks import Chapter, Listing
from bids_sgimme.report.wording import p_equals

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


def chapters(saved: Saved) -> list[Chapter]:
    """Return the chapter with the table of all partitions, and their agreement."""
    agreement, findings = saved.table("agreement"), []
    if len(known := agreement.dropna()):
        best = known.loc[known["ari"].idxmax()]
        findings.append(
            f"The closest partitions are {best['first']} and {best['second']}: adjusted Rand "
            f"index {best['ari']:.2f}, uncorrected {p_equals(best['p'])}."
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
