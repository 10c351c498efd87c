"""Name and choose the columns of a table of time series."""

import pandas as pd

from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.signals.atlas import Atlas
from bids_sgimme.signals.atlas.model import labels_in, networks_in
from bids_sgimme.tables.timeseries import Table


def is_positional(table: Table) -> bool:
    """Say whether only its place tells a column: there is no header, or one that counts from 0."""
    return table.names is None or table.names == [str(k) for k in range(len(table.names))]


def column_regions(table: Table, atlas: Atlas | None) -> pd.DataFrame:
    """Describe each column: by its header, by the atlas's table, or else as V1, V2, ..."""
    width = table.values.shape[1]
    names = [f"V{k + 1}" for k in range(width)] if is_positional(table) else table.names or []
    described = pd.DataFrame({"name": names, "network": networks_in(names)})
    if atlas is None:
        return described
    regions = atlas.regions
    if is_positional(table):
        if len(regions) != width:
            raise DataError(
                f"{table.path} has {width} regions and no header that names them, but the atlas "
                f"{atlas.label} names {len(regions)}. Give the atlas that the series were "
                "extracted with; if a region was lost in extraction, the columns have shifted.",
                Reason("another number of regions than the atlas has"),
            )
        return regions
    if (numbers := labels_in(names)) and set(numbers) <= set(regions["index"]):
        return regions.set_index("index").loc[numbers].reset_index()
    known = regions.drop(columns="index").set_index("name").reindex(names).reset_index()
    return known.assign(network=known["network"].fillna(described["network"]))
