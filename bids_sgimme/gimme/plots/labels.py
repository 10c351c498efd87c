"""Where the names of a network's nodes go, so that they cover as little as possible."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bids_sgimme.gimme.plots.layout import Layout

#: In points. Figures are sized by ``points_per_unit``, so that names keep this size.
FONT_SIZE = 8.5
_LETTER_WIDTH, _LINE_HEIGHT = 0.6 * FONT_SIZE, 1.25 * FONT_SIZE
_DIRECTIONS = np.exp(2j * np.pi * np.arange(16) / 16)


class Label(NamedTuple):
    """A text, centred on its place."""

    text: str
    place: complex
    angle: float = 0.0  #: in degrees, anticlockwise
    node: int | None = None  #: None for the name of a network
    leader: complex | None = None  #: where a line from its node ends, if it is far from that


def points_per_unit(layout: Layout) -> float:
    """Return the scale at which the nodes of this layout have room for their names."""
    return 150.0 if layout.outlines else max(115.0, 2.0 * len(layout.places))


def _half_size(text: str, layout: Layout) -> complex:
    return complex(_LETTER_WIDTH * len(text), _LINE_HEIGHT) / 2 / points_per_unit(layout)


def _beyond(half: complex, direction: np.ndarray) -> np.ndarray:
    """Return the step from a point to the centre of a box that touches it from this direction."""
    across, up = np.clip(3 * direction.real, -1, 1), np.clip(3 * direction.imag, -1, 1)
    return np.asarray(across * half.real + 1j * up * half.imag)


def _overlaps(centres: np.ndarray, half: complex, others: np.ndarray, halves: object) -> np.ndarray:
    offsets, room = centres[:, None] - others, half + np.asarray(halves)
    return np.asarray(((abs(offsets.real) < room.real) & (abs(offsets.imag) < room.imag)).sum(1))


def _beside_nodes(names: Sequence[str], layout: Layout, lines: np.ndarray) -> list[Label]:
    """Try places around each node, from the middle of the brain outwards, and take the best."""
    labels: list[Label] = []
    gaps = np.repeat(layout.radius + np.array([0.008, 0.1, 0.2, 0.35]), len(_DIRECTIONS))
    directions, margin = np.tile(_DIRECTIONS, 4), 1.2 * layout.radius * (1 + 1j)
    for node in np.argsort(np.abs(layout.places), kind="stable").tolist():
        place, half = layout.places[node], _half_size(names[node], layout)
        edges = place + gaps * directions
        centres = edges + _beyond(half, directions)
        taken = np.array([label.place for label in labels], dtype=complex)
        halves = np.array([_half_size(label.text, layout) for label in labels], dtype=complex)
        others = np.delete(layout.places, node)
        cost = 100 * _overlaps(centres, half, taken, halves) + 60 * gaps
        cost += 100 * _overlaps(centres, half, others, margin)
        cost += 3 * _overlaps(centres, half, others, 2.5 * margin)
        cost += np.minimum(_overlaps(centres, half, lines, 0.01 + 0.01j), 16) / 2
        best = int((cost - 0.3 * (directions * np.conj(place)).real).argmin())
        leader = complex(edges[best]) if best >= len(_DIRECTIONS) else None
        labels.append(Label(names[node], complex(centres[best]), node=node, leader=leader))
    return labels


def _upright(angle: float) -> float:
    return (angle + 90) % 180 - 90


def _around_circle(names: Sequence[str], layout: Layout) -> list[Label]:
    rim, halves = 1.04 + layout.radius, np.array([_half_size(name, layout) for name in names])
    level = layout.places * rim + np.array(list(map(_beyond, halves, layout.places)))
    touching = any(_overlaps(level[[k]], half, level, halves) > 1 for k, half in enumerate(halves))
    if not (touching or layout.networks):
        return [Label(name, complex(level[k]), node=k) for k, name in enumerate(names)]
    labels = [
        Label(name, place * (rim + half.real), _upright(np.degrees(np.angle(place))), k)
        for k, (name, place, half) in enumerate(zip(names, layout.places, halves, strict=True))
    ]
    longest = max(map(len, names))
    outside = rim + 2 * _half_size("x" * (longest + 2), layout).real
    for name, nodes in layout.networks.items():
        first, last = layout.places[[nodes[0], nodes[-1]]]
        span = np.angle(first / last) % (2 * np.pi) if len(nodes) > 1 else 0.0
        middle = last * np.exp(0.5j * span)
        labels.append(Label(name, middle * outside, _upright(np.degrees(np.angle(middle)) + 90)))
    return labels


def place_labels(names: Sequence[str], layout: Layout, lines: np.ndarray) -> list[Label]:
    """Name every node that has a name, keeping clear of the points in ``lines`` where possible."""
    placed = _beside_nodes(names, layout, lines) if layout.outlines else None
    return [label for label in placed or _around_circle(names, layout) if label.text]


def bounds(layout: Layout, labels: Sequence[Label]) -> tuple[complex, complex]:
    """Return the lower left and upper right corners of a drawing."""
    corners = [layout.places + 0.07 + 0.07j, layout.places - 0.07 - 0.07j, *layout.outlines]
    corners.append(np.array([] if layout.outlines else [1 + 1j, -1 - 1j]))
    for label in labels:
        half, turn = _half_size(label.text, layout), np.exp(1j * np.radians(label.angle))
        corners.append(label.place + turn * np.array([half, -half, np.conj(half), -np.conj(half)]))
    points = np.concatenate(corners)
    return (
        complex(points.real.min(), points.imag.min()) - 0.02 - 0.02j,
        complex(points.real.max(), points.imag.max()) + 0.02 + 0.02j,
    )
