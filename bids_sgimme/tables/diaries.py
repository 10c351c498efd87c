"""What a diary study reports of its data: compliance, and items that barely vary."""

import numpy as np
import pandas as pd

from bids_sgimme.signals.study import Run

#: An item barely varies in a person who gives one answer at least this often.
SAME_ANSWER = 0.9


def compliance(runs: list[Run]) -> pd.DataFrame:
    """Return everyone's prompts, answers and their ratio, also of those who are left out.

    Where the table does not show how many prompts there were, those are missing.
    """
    counts = pd.DataFrame(
        [(run.participant_id, run.n_planned, run.n_uncensored) for run in runs],
        columns=["participant_id", "n_prompts", "n_answered"],
    )
    table = counts.groupby("participant_id", as_index=False).sum()
    prompts = table["n_prompts"].astype(float) * (np.nan if counts["n_prompts"].isna().any() else 1)
    return table.assign(n_prompts=prompts.astype("Int64"), compliance=table["n_answered"] / prompts)


def barely_varying(runs: list[Run]) -> pd.DataFrame:
    """Return each person and variable with nearly always one answer, and that answer's share."""
    people: dict[str, list[pd.DataFrame]] = {}
    for run in runs:
        people.setdefault(run.participant_id, []).append(run.series)
    rows = []
    for name, own in people.items():
        series = pd.concat(own)
        for variable, values in zip(series.columns, series.to_numpy().T, strict=True):
            counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
            if len(counts) and (share := counts.max() / counts.sum()) >= SAME_ANSWER:
                rows.append((name, variable, share))
    return pd.DataFrame(rows, columns=["participant_id", "variable", "same_answer"])
