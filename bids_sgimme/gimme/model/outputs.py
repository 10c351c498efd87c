"""Write the tables of the hierarchical model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.reasons import Reason
from bids_sgimme.gimme.model.dimensions import Dimensions
from bids_sgimme.gimme.model.measures import describe_measure
from bids_sgimme.gimme.model.networks import Networks
from bids_sgimme.io.derivatives import Writer
from bids_sgimme.study.participants import participants

#: Past this many rows, each person gets matrices in place of the table, unless people outnumber
#: connections: the files would then be too many.
MAX_ROWS = 1_000_000
_MATRICES = {
    "estimate": "Partial correlation at lag 0; standardised weight of an input or at a lag",
    "se": "Posterior standard deviation of the estimate; for a partial correlation, of Fisher's z",
}


def _write_matrices(writer: Writer, networks: Networks, stems: list[str]) -> None:
    design, layout = networks.design, networks.design.layout
    size, width = len(layout.nodes), len(layout.columns)
    lags = range(layout.lags + 1 if design.lagged else 1)
    for k, stem in enumerate(stems):
        for name, cells in (("estimate", networks.values[k]), ("se", networks.errors[k])):
            matrices = np.zeros((layout.lags + 1, size, size))
            grid = design.grid(np.where(networks.known[k], cells, np.nan))
            matrices[layout.lag[:width], : len(grid), layout.node[:width]] = grid.T
            for lag in lags:
                about: dict[str, Any] = {"diagonal": lag > 0, "stem": stem}
                about["directed"] = lag > 0 or size > len(grid)
                writer.matrix(
                    f"{name}{lag}", matrices[lag].round(4), layout.nodes, _MATRICES[name], **about
                )


def write_networks(
    writer: Writer, networks: Networks, group: Floats, stems: Mapping[str, str]
) -> None:
    """Write everyone's network, and where it departs from the ``group``'s; ``stems`` is by id."""
    n_people, n_connections = networks.values.shape
    if n_people * n_connections <= MAX_ROWS or n_people >= n_connections:
        writer.table("networks", networks.table(list(stems)))
    else:
        _write_matrices(writer, networks, list(stems.values()))
    writer.table("distinctive", networks.distinctive(list(stems), group))


def write_measures(
    writer: Writer, measures: pd.DataFrame, dimensions: Dimensions, strengths: pd.DataFrame
) -> None:
    """Write the tables that have a row for each person."""
    writer.table(
        "measures", measures, {name: describe_measure(name) for name in measures.columns[1:]}
    )
    about = dict.fromkeys(dimensions.names, "The score, in standard deviations of the sample.")
    writer.table("dimensions", dimensions.scores(strengths).reset_index(), about)


def _gain(own: "pd.Series[float]", group: "pd.Series[float]", families: Ints) -> dict[str, Any]:
    gains = (own - group).groupby(families).mean().dropna()
    t = gains.mean() / gains.sem() if len(gains) > 2 and gains.std() > 0 else np.nan
    return {
        "People": int(own.count()),
        "Own": own.mean(),
        "Group": group.mean(),
        "Better": int((own > group).sum()),
        "P": 2 * stdtr(len(gains) - 1, -abs(t)),
    }


def held_out_step(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the check's entry under ``Participants``, unless it had everyone."""
    ids, lacking = table["participant_id"], table["r2_own"].isna()
    left_out = dict.fromkeys(ids[lacking], Reason("too few time points to hold a third out"))
    return [participants("Held-out prediction", ids[~lacking], left_out)] if left_out else []


def write_held_out(writer: Writer, table: pd.DataFrame, families: Ints) -> dict[str, Any]:
    """Write the check on held-out time points, and return its part of the summary.

    The p value is that of a paired t test, across families.
    """
    writer.table("heldout", table)
    kinds = {"HeldOut": "r2", "HeldOutForecast": "forecast_r2"}
    return {
        key: _gain(table[f"{name}_own"], table[f"{name}_group"], families)
        for key, name in kinds.items()
        if f"{name}_own" in table
    }
