"""The data of the report's interactive network, which ``explorer.js`` draws."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.gimme.plots.connections import PALE, THINNEST, WIDTH
from bids_sgimme.gimme.plots.drawing import VIEW_NAMES, Drawing, subgroup_names
from bids_sgimme.gimme.plots.labels import (
    FONT_SIZE,
    bounds,
    place_labels,
    points_per_unit,
)
from bids_sgimme.gimme.plots.layout import as_xy, by_network, curve, lay_out
from bids_sgimme.gimme.plots.networks import crossing_paths
from bids_sgimme.report.canvas import NEGATIVE, PALETTE, POSITIVE

LEVELS = ["group", "subgroup", "individual"]
#: Single people are offered until a page holds this many of their paths, over all its studies.
MOST_WEIGHTS = 1_500_000
#: Two nodes have room for this many lines between them.
MOST_LANES = 6
_KEYS = ["level", "subgroup", "lag", "source", "target", "directed"]


def _view(drawing: Drawing, view: str, kinds: pd.DataFrame) -> dict[str, Any]:
    """Return one layout in points, with y downwards as in SVG."""
    layout = lay_out(len(drawing.nodes), drawing.coordinates, view, drawing.networks)
    unit = points_per_unit(layout)

    def points(places: Any) -> Any:
        return as_xy(np.conj(np.asarray(places, dtype=complex)) * unit).round(1).tolist()

    pairs = Counter(map(tuple, np.sort(kinds[["source", "target"]].to_numpy()).tolist()))
    bends = {(a, b): layout.bends(a, b, min(n, MOST_LANES)) for (a, b), n in pairs.items()}
    shared = np.sort(kinds.loc[kinds["level"] == LEVELS.index("group"), ["source", "target"]])
    lines = [curve(layout.places[a], layout.places[b], bends[a, b][0]) for a, b in shared]
    labels = place_labels(drawing.names, layout, np.ravel(lines).astype(complex))
    low, high = bounds(layout, labels)
    return {
        "name": VIEW_NAMES[view],
        "places": points(layout.places),
        "radius": layout.radius * unit,
        "box": points([complex(low.real, high.imag), np.conj(high - low)]),
        "outlines": [points(outline) for outline in layout.outlines],
        "labels": [
            {"text": label.text, "at": points([label.place])[0], "angle": -round(label.angle)}
            | {"node": label.node, "leader": label.leader and points([label.leader])[0]}
            for label in labels
        ]
        + [{"text": side, "at": points([at])[0], "angle": 0} for side, at in layout.sides.items()],
        "arcs": [points(arc) for arc in layout.arcs()],
        "bends": {f"{a} {b}": [round(x * unit) for x in own] for (a, b), own in bends.items()},
    }


def _tally(paths: pd.DataFrame, name: str, people: int) -> dict[str, Any]:
    """Return the paths of some people. Kinds are given as steps, which compress well."""
    found = paths.groupby("kind")["beta_std"].agg(["size", "mean"])
    return {
        "name": name,
        "people": people,
        "steps": np.diff(found.index, prepend=0).tolist(),
        "counts": found["size"].tolist(),
        "weights": np.rint(100 * found["mean"]).astype(int).tolist(),
    }


def _people(paths: pd.DataFrame, ids: "pd.Series[str]", room: int) -> list[dict[str, Any]]:
    paths = paths.sort_values("kind", kind="stable")
    rows, people, total = paths.groupby("participant_id").indices, [], 0
    kinds, weights = paths["kind"].to_numpy(), np.rint(100 * paths["beta_std"].to_numpy())
    for name in ids:
        own = rows.get(name, [])
        if (total := total + len(own)) > room:
            break
        steps, values = np.diff(kinds[own], prepend=0), weights[own].astype(int)
        people.append({"name": name, "steps": steps.tolist(), "weights": values.tolist()})
    return people


def explorer_data(
    drawing: Drawing, paths: pd.DataFrame, people: pd.DataFrame, studies: int = 1
) -> dict[str, Any]:
    """Return the layouts, every kind of path, and the weights of everyone, subgroups and people."""
    labels = people.set_index("participant_id")["subgroup"].fillna(0).astype(int)
    paths, nodes = crossing_paths(paths).dropna(subset="beta_std"), pd.Index(drawing.nodes)
    paths = paths.assign(
        source=nodes.get_indexer(paths["source"]),
        target=nodes.get_indexer(paths["target"]),
        directed=paths["directed"].astype(int),
        level=pd.Index(LEVELS).get_indexer(paths["level"]),
        member=labels.reindex(paths["participant_id"]).to_numpy(),
    )
    paths["subgroup"] = paths["member"].where(paths["level"] == LEVELS.index("subgroup"), 0)
    paths["kind"] = paths.groupby(_KEYS).ngroup()
    kinds = paths.drop_duplicates("kind").sort_values("kind")[_KEYS]
    sets = [_tally(paths, "Everyone", len(labels))]
    names = subgroup_names(people)
    sizes = labels[labels > 0].value_counts().sort_index()
    for label, size in sizes[sizes > 1].items() if len(sizes) > 1 else ():
        sets.append(_tally(paths[paths["member"] == label], names[label], size))
    laid_out = ["circle"] if drawing.crowded else drawing.views[:-1]
    views = [_view(drawing, view, kinds) for view in laid_out]
    members = list(by_network(len(nodes), drawing.networks).values())
    views.insert(0 if drawing.crowded else len(views), {"name": "Matrix", "blocks": members})
    return {
        "names": drawing.names,
        "views": views,
        "kinds": {key: kinds[key].tolist() for key in _KEYS},
        "sets": sets,
        "people": _people(paths, people["participant_id"], MOST_WEIGHTS // studies),
        "scales": {"several": drawing.group_scale, "one": drawing.person_scale},
        "subgroups": {number: name.removeprefix("Subgroup ") for number, name in names.items()},
        "style": {"positive": POSITIVE, "negative": NEGATIVE, "subgroups": PALETTE, "pale": PALE}
        | {"thinnest": THINNEST, "width": WIDTH, "font": FONT_SIZE},
    }
