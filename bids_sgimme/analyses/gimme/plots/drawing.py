"""An analysis's networks in the form that suits its regions."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bids_sgimme.analyses.gimme.plots.layout import MOST_DRAWN, as_xy, lay_out
from bids_sgimme.analyses.gimme.plots.networks import plot_network, plot_path_matrix
from bids_sgimme.analyses.study.report import coordinates_of, regions_of
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Picture, picture
from bids_sgimme.report.canvas import FAINT, INK, PALETTE, colour_of
from bids_sgimme.report.wording import short_names

LEVELS = ["group", "subgroup", "individual"]
KEY = "Group paths are black, subgroup paths coloured and individual paths grey. Dashed is lagged."


class Drawing:
    """Draws some people's paths on a brain, on a circle, or as matrices."""

    def __init__(self, saved: Saved) -> None:
        self.nodes: list[str] = saved.summary.get("Variables") or regions_of(saved)
        self.coordinates = coordinates_of(saved, self.nodes)
        self.crowded = len(self.nodes) > MOST_DRAWN

    def matrices(self, name: str, caption: str, paths: pd.DataFrame) -> Picture:
        """Show who has each path."""

        def draw(axes: Sequence[Axes]) -> None:
            for lag, ax in enumerate(axes):
                plot_path_matrix(paths, self.nodes, lag, ax)

        return picture(name, caption, draw, (11, 4.6), panels=2)

    def network(self, name: str, caption: str, paths: pd.DataFrame, subgroup: int = 1) -> Picture:
        """Show the paths by level, unless there are too many regions."""
        if self.crowded:
            return self.matrices(name, caption, paths)
        colour, where = colour_of(subgroup), self.coordinates
        draw = partial(plot_network, paths, self.nodes, colour=colour, coordinates=where)
        return picture(name, caption, draw, (4.6, 4.6))

    def explorer(self, paths: pd.DataFrame, people: pd.DataFrame) -> dict[str, Any]:
        """Return what ``explorer.js`` needs. A path is two numbers, to keep the page small."""
        nodes, paths = pd.Index(self.nodes), paths[paths["source"] != paths["target"]]
        code = paths["lag"].to_numpy() * len(LEVELS) + pd.Index(LEVELS).get_indexer(paths["level"])
        for end in ("target", "source"):
            code = code * len(nodes) + nodes.get_indexer(paths[end])
        pairs = np.column_stack([code, np.rint(100 * paths["beta_std"].fillna(0))]).astype(int)
        rows = paths.groupby("participant_id").indices
        layout = lay_out(len(nodes), None if self.crowded else self.coordinates)
        return {
            "names": short_names(self.nodes),
            "places": None if self.crowded else as_xy(layout.places).round(3).tolist(),
            "outlines": [as_xy(curve).round(3).tolist() for curve in layout.outlines],
            "colours": {"group": INK, "individual": FAINT, "subgroups": PALETTE},
            "people": [
                {"id": name, "subgroup": label, "paths": pairs[rows.get(name, [])].ravel().tolist()}
                for name, label in zip(
                    people["participant_id"], people["subgroup"].fillna(0).tolist(), strict=True
                )
            ],
        }
