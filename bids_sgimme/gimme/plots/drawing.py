"""An analysis's networks in the forms that suit its regions."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from bids_sgimme.gimme.plots.connections import View, scale_for, sketch_connections
from bids_sgimme.gimme.plots.layout import MOST_DRAWN, fits_on_brain
from bids_sgimme.gimme.plots.networks import (
    COUNT,
    MEASURE,
    common_edges,
    counted_edges,
    sketch_path_matrix,
)
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Picture, sketched
from bids_sgimme.report.canvas import colour_of
from bids_sgimme.report.reporter import in_every_study
from bids_sgimme.report.wording import short_names
from bids_sgimme.study.report import coordinates_of, noun_of, regions_of

VIEW_NAMES = {"top": "From above", "side": "From the side", "circle": "Circle", "matrix": "Matrix"}
#: Among many regions, a drawing shows at most this many connections.
MOST_LINES = 40


def _strongest(edges: pd.DataFrame, room: int) -> pd.DataFrame:
    """Return the strongest connections, as many as join at most ``room`` nodes."""
    edges = edges.sort_values("weight", key=np.abs, ascending=False, kind="stable")[:MOST_LINES]
    new_nodes = ~pd.Series(edges[["source", "target"]].to_numpy().ravel()).duplicated()
    return edges[new_nodes.cumsum().to_numpy()[1::2] <= room]


def drawn_paths(saved: Saved) -> pd.DataFrame:
    """Return an analysis's paths. Those of the published search are drawn as it estimated them."""
    paths = saved.table("paths")
    if saved.summary["Search"] == "published":
        return paths.rename(columns={"direction": "support"})
    return paths


def subgroup_names(people: pd.DataFrame) -> dict[int, str]:
    """Return what each subgroup is called, from the table ``fit``. Given ones keep their names."""
    firsts = people.dropna(subset="subgroup").drop_duplicates("subgroup")
    numbers = firsts["subgroup"].astype(int).tolist()
    names = firsts["subgroup_name"] if "subgroup_name" in people else map(str, numbers)
    return {
        number: f"Subgroup {name}" if name.isdecimal() else name
        for number, name in sorted(zip(numbers, names, strict=True))
    }


def _largest_weights(paths: pd.DataFrame) -> tuple[float, float]:
    """Return the largest weight that figures of many people show, and that of nearly any person."""
    paths = paths.query("source != target")
    own = paths["beta_std"].abs()
    return float(common_edges(paths)["weight"].abs().max()), float(own.quantile(0.98))


class Drawing:
    """Draws connections on a brain, on a circle, or as a matrix."""

    def __init__(self, saved: Saved) -> None:
        self.saved = saved
        self.nodes: list[str] = saved.summary.get("Variables") or regions_of(saved)
        self.names, self.noun = short_names(self.nodes), noun_of(saved)
        self.coordinates = coordinates_of(saved, self.nodes)
        regions = (saved.sibling("study") or saved).table("regions", ("network",))
        known = regions.set_index("region").reindex(index=self.nodes, columns=["network"])
        self.networks: list[str] = known["network"].fillna("").tolist()
        self.crowded = len(self.nodes) > MOST_DRAWN
        on_brain: list[View] = ["top", "side"] if fits_on_brain(self.coordinates) else []
        self.views: list[View] = [*on_brain, "circle", "matrix"]

    @cached_property
    def _scales(self) -> np.ndarray:
        return np.array(in_every_study(self.saved, "paths", _largest_weights))

    @property
    def group_scale(self) -> float:
        """The weight of the widest line, for the groups and subgroups of all studies alike."""
        return scale_for(self._scales[:, 0])

    @property
    def person_scale(self) -> float:
        """The same for single people, whose weights vary more."""
        return scale_for(self._scales)

    def matrices(self, name: str, caption: str, paths: pd.DataFrame) -> Picture:
        """Show who has each path."""
        return sketched(name, caption, *(sketch_path_matrix(paths, self.nodes, k) for k in (0, 1)))

    def connections(
        self,
        name: str,
        caption: str,
        edges: pd.DataFrame,
        *,
        measure: str = MEASURE,
        view: View | None = None,
        scale: float | None = None,
    ) -> Picture:
        """Draw edges as ``sketch_connections`` takes them; among many regions, the strongest."""
        view, shown = view or self.views[0], list(range(len(self.nodes)))
        if self.crowded and edges.empty:
            view = "matrix"
        if self.crowded and view != "matrix":
            room = 2 * MOST_DRAWN if view == "circle" else MOST_DRAWN
            total, edges = len(edges), _strongest(edges, room)
            shown = np.flatnonzero(np.isin(self.nodes, edges[["source", "target"]])).tolist()
            if len(edges) < total:
                which = "commonest" if measure == COUNT else "strongest"
                caption += f" Only the {len(edges)} {which} of {total:,} connections are drawn."
            if len(shown) < len(self.nodes):
                caption += f" {self.noun.capitalize()}s without a line are left out."
        coordinates, networks = self.coordinates[shown], [self.networks[k] for k in shown]
        view = view if view == "matrix" or fits_on_brain(coordinates) else "circle"
        sketch = sketch_connections(
            edges,
            [self.nodes[k] for k in shown],
            coordinates=coordinates,
            view=view,
            networks=networks,
            labels=[self.names[k] for k in shown],
            measure=measure,
            scale=scale,
        )
        return Picture(name, caption, sketch.svg(), wide=view == "matrix")

    def every_view(self, name: str, caption: str, edges: pd.DataFrame) -> Picture:
        """Draw a group's edges in each view, as tabs of one picture."""
        scale, pictures = self.group_scale, []
        for k, view in enumerate(self.views[-1:] if self.crowded and edges.empty else self.views):
            own = name + view if k else name
            drawn = self.connections(own, caption, edges, view=view, scale=scale)
            pictures.append(replace(drawn, view=VIEW_NAMES[view]))
        return replace(pictures[0], other_views=tuple(pictures[1:]))

    def counts(self, name: str, caption: str, paths: pd.DataFrame) -> Picture:
        """Show every path, with its level by colour and its count by width."""
        people = paths["participant_id"].nunique()
        edges = counted_edges(paths)
        return self.connections(name, caption, edges, measure=COUNT, view="circle", scale=people)

    def network(self, name: str, caption: str, paths: pd.DataFrame, subgroup: int = 1) -> Picture:
        """Show some people's shared and common paths; among many regions, as a matrix."""
        edges, view = common_edges(paths, colour_of(subgroup)), self.views[-1]
        scale = self.person_scale if paths["participant_id"].nunique() == 1 else self.group_scale
        return self.connections(
            name, caption, edges, view=view if self.crowded else None, scale=scale
        )
