"""Name and choose the columns of ready-made time series."""

import pandas as pd

from bids_sgimme.errors import DataError
from bids_sgimme.io.timeseries import Table
from bids_sgimme.signals.atlas import Atlas


def column_regions(table: Table, atlas: Atlas | None) -> pd.DataFrame:
    """Describe each column: by its header, by the atlas's table, or else as V1, V2, ..."""
    width = table.values.shape[1]
    if atlas is None:
        return pd.DataFrame({"name": table.names or [f"V{k + 1}" for k in range(width)]})
    regions = atlas.regions
    if table.names is None:
        if len(regions) != width:
            raise DataError(
                f"{table.path} has {width} regions and no header, but the atlas {atlas.label} "
                f"names {len(regions)}. Give the atlas that the series were extracted with."
            )
        return regions
    if all(name.isdecimal() for name in table.names):
        numbers = [int(name) for name in table.names]
        if numbers == list(range(len(regions))):
            return regions
        if set(numbers) <= set(regions["index"]):
            return regions.set_index("index").loc[numbers].reset_index()
    networks = dict(zip(regions["name"], regions["network"], strict=True))
    return pd.DataFrame(
        {"name": table.names, "network": [networks.get(n, "") for n in table.names]}
    )
