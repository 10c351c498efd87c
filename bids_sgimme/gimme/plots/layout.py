"""Where a network's nodes and lines go, on a brain or a circle. Points are complex numbers."""

import functools
import importlib.metadata
import json
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from matplotlib.bezier import BezierSegment
from numpy.typing import ArrayLike

NODE_RADIUS = 0.036
#: Past this many regions a drawing is a tangle, and matrices take over.
MOST_DRAWN = 30
#: The least distance between nodes on the brain, which leaves room for lines between them.
_SPACING = 0.24
_MILLIMETRES = 82.0
#: For each view: the scale and shift that take nilearn's drawing to mm, the MNI axes across and
#: up, the middle, and the marked sides.
_PROJECTIONS = {
    "top": (((0.36, 0.37), (-71, -107)), [0, 1], -17j, {"L": -0.75 + 0.95j, "R": 0.75 + 0.95j}),
    "side": (
        ((0.38, 0.38), (-108, -70)),
        [1, 2],
        -17 + 5j,
        {"back": -0.95 + 0.8j, "front": 0.95 + 0.8j},
    ),
}
_STEPS = np.linspace(0, 1, 61)


def as_xy(points: np.ndarray) -> np.ndarray:
    """Return complex points as rows of x and y."""
    return np.column_stack([points.real, points.imag])


def curve(start: complex, end: complex, bend: ArrayLike) -> np.ndarray:
    """Return points of a quadratic curve, whose control point is ``bend`` to the left."""
    control = (start + end) / 2 + 1j * np.asarray(bend)[..., None] * (end - start) / abs(
        end - start
    )
    return np.asarray(
        (1 - _STEPS) ** 2 * start + 2 * _STEPS * (1 - _STEPS) * control + _STEPS**2 * end
    )


@dataclass(frozen=True, eq=False)
class Layout:
    """Nodes within about one unit of the origin."""

    places: np.ndarray
    radius: float = NODE_RADIUS
    outlines: tuple[np.ndarray, ...] = ()  #: of the brain; none for a circle
    sides: dict[str, complex] = field(default_factory=dict)  #: where to write "L" and "R"
    networks: dict[str, list[int]] = field(default_factory=dict)  #: neighbours on the circle

    def arcs(self) -> list[np.ndarray]:
        """Return the stretch of the circle that each network takes."""
        angles = (np.unwrap(np.angle(self.places[nodes])) for nodes in self.networks.values())
        return [np.exp(1j * np.linspace(a[0] + self.radius, a[-1] - self.radius)) for a in angles]

    def bends(self, first: int, second: int, count: int) -> list[float]:
        """Return the bends of ``count`` lines between two nodes that keep clear of all others."""
        start, end = self.places[first], self.places[second]
        if not self.outlines:
            inward = -(np.conj(1j * (end - start) / abs(end - start)) * (start + end) / 2).real
            depth = abs(inward) * (0.07 + 0.45 * abs(end - start))
            return [float(np.copysign(depth + 0.16 * k, inward)) for k in range(count)]
        tried = np.linspace(-1, 1, 81) * (0.4 + 0.45 * abs(end - start))
        others = np.delete(self.places, [first, second])
        gaps = np.abs(curve(start, end, tried)[..., None] - others).min(axis=(1, 2), initial=1)
        radii = gaps / self.radius
        cost = np.abs(tried) + np.maximum(3 - radii, 0) ** 2 + 100 * np.maximum(1.5 - radii, 0)
        chosen = []
        for _ in range(count):
            chosen.append(float(tried[cost.argmin()]))
            cost = cost + 400 * np.maximum(0.12 - np.abs(tried - chosen[-1]), 0)
        return chosen


@functools.cache
def _brain(view: str) -> tuple[np.ndarray, ...]:
    """Return the lines of nilearn's glass brain, without the second that importing it takes."""
    (scale, shift), _, middle, _ = _PROJECTIONS[view]
    name = f"nilearn/plotting/glass_brain_files/brain_schematics_{view}.json"
    drawing = json.loads(importlib.metadata.distribution("nilearn").locate_file(name).read_text())
    lines: list[list[complex]] = []
    for item in (item for path in drawing["paths"] for item in path["items"]):
        points = (BezierSegment(item["pts"])(np.linspace(0, 1, 4)) * scale + shift) @ [1, 1j]
        if not lines or abs(lines[-1][-1] - points[0]) > 0.01:
            lines.append([points[0]])
        lines[-1] += list(points[1:])
    return tuple((np.array(line) - middle) / _MILLIMETRES for line in lines)


def _apart(places: np.ndarray, keep_sides: bool) -> np.ndarray:
    """Nudge nodes that hide each other in the projection, if asked within their hemisphere."""
    side = np.where(keep_sides & (np.abs(places.real) > 0.02), np.sign(places.real), 0)
    spacing = _SPACING * min(1, (MOST_DRAWN / len(places)) ** 0.75)
    places = places + 1e-4 * np.exp(2.4j * np.arange(len(places)))
    for _ in range(60):
        offsets = places[:, None] - places
        distances = np.abs(offsets) + np.eye(len(places))
        places = places + (offsets * np.maximum(spacing / distances - 1, 0)).sum(1) / 4
        places.real = np.where(side * places.real < 0.02 * np.abs(side), 0.02 * side, places.real)
    return places


def by_network(count: int, networks: Sequence[str] | None) -> dict[str, list[int]]:
    """Return the nodes of each network, in order of appearance; "" holds those without one."""
    labels = pd.Series([""] * count if networks is None else list(networks)).fillna("").astype(str)
    return {name: np.flatnonzero(labels == name).tolist() for name in labels.unique()}


def _circle(count: int, networks: Sequence[str] | None) -> Layout:
    members, turns = by_network(count, networks), np.zeros(count)
    gap, done = (0.7 * max(1, count / MOST_DRAWN) if len(members) > 1 else 0), 0.0
    for nodes in members.values():
        turns[nodes] = done + np.arange(len(nodes))
        done += len(nodes) + gap
    return Layout(
        places=1j * np.exp(-2j * np.pi * turns / done),
        radius=min(1.25 * NODE_RADIUS, 2 / done),
        networks={name: nodes for name, nodes in members.items() if name and len(members) > 1},
    )


def fits_on_brain(coordinates: ArrayLike | None) -> bool:
    """Say whether most nodes have coordinates."""
    return coordinates is not None and bool(
        np.isnan(np.asarray(coordinates, dtype=float)).any(axis=1).mean() < 0.5
    )


def lay_out(
    count: int,
    coordinates: ArrayLike | None = None,
    view: str = "top",
    networks: Sequence[str] | None = None,
) -> Layout:
    """Place nodes at their MNI coordinates, those without any below the brain, or on a circle."""
    if view == "circle" or not fits_on_brain(coordinates):
        return _circle(count, networks)
    _, axes, middle, sides = _PROJECTIONS[view]
    known = (np.asarray(coordinates, dtype=float)[:, axes] @ [1, 1j] - middle) / _MILLIMETRES
    absent = np.isnan(known)
    known[absent] = np.linspace(-1, 1, absent.sum() + 2)[1:-1] - 1.2j
    return Layout(
        places=_apart(known, keep_sides=view == "top"),
        radius=NODE_RADIUS * min(1, (MOST_DRAWN / count) ** 0.5),
        outlines=_brain(view),
        sides=sides,
    )
