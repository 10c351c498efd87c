"""Figures of plain marks, with axes and keys, which go on matplotlib axes or straight into SVG.

Written as SVG they take a tenth of matplotlib's time, and most of it need not be imported.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from bids_sgimme.core.compiled import Floats
from bids_sgimme.report.canvas import INK
from bids_sgimme.report.marks import Image, Lines, Mark, Polygons, Text, ToPoints, text_width

if TYPE_CHECKING:  # slow to import, as is all that draws on axes
    from matplotlib.axes import Axes

#: Left, top, width and height, in points.
Box = tuple[float, float, float, float]

#: In points: the size of the text of ticks and keys, and the height of a row of text.
_SMALL, _ROW = 8, 12
#: In points: the space around a panel, and the least that is left between numbers on an axis.
_PADDING, _BETWEEN_TICKS = 7, 24


@dataclass(frozen=True)
class KeyLine:
    """What a kind of line looks like, in a key."""

    colour: Any = INK
    width: float = 1.4
    dashed: bool = False
    arrow: bool = False


@dataclass(frozen=True)
class Axis:
    """An axis of round numbers, or of ``names`` at their places."""

    label: str = ""
    names: Mapping[Any, str] | None = None
    integers: bool = False
    turned: bool = False  #: whether the names along x are read from the bottom up

    def ticks(self, limits: tuple[float, float], length: float) -> Mapping[float, str]:
        """Return the texts along an axis that is this many points long."""
        if self.names is not None:
            return self.names
        low, high = sorted(limits)
        digits = 3 - math.floor(math.log10(high - low))  # all that a round number here can have
        most = min(int(length / _BETWEEN_TICKS), 7) + 1
        locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=self.integers)
        values = [round(value, digits) + 0.0 for value in locator.tick_values(low, high)]
        ticks = {v: f"{v:.15g}".replace("-", "−") for v in values if low <= v <= high}
        step, room = values[1] - values[0], (_widest(ticks) + _SMALL) / length * (high - low)
        every = math.ceil(room / step)
        return {v: text for v, text in ticks.items() if round(v / step) % every == 0}


def span(*values: ArrayLike, margin: float = 0.05) -> tuple[float, float]:
    """Return limits that hold all finite values, with this share of their range on each side."""
    known = np.concatenate([np.ravel(own) for own in values]).astype(float)
    known = known[np.isfinite(known)]
    low, high = (known.min(), known.max()) if len(known) else (0, 0)
    room = margin * (high - low) if high > low else 0.05 * (abs(high) or 1)
    return float(low - room), float(high + room)


def _line(*points: tuple[float, float]) -> Lines:
    return Lines.alike([points], INK, 0.8)


def _widest(texts: Mapping[Any, str]) -> float:
    return max((text_width(text, _SMALL) for text in texts.values()), default=0)


def _colour_bar(image: Image, box: Box) -> list[Mark]:
    """Return the bar of an image's colours, to the right of a box."""
    left, top, height = box[0] + box[2] + 10, box[1] + 0.15 * box[3], 0.7 * box[3]
    (low, high), right, bottom = image.limits, left + 9, top + height
    shades = np.linspace(high, low, 64)[:, None]
    marks: list[Mark] = [
        replace(image, values=shades, extent=(left, right, bottom, top)),
        _line((left, top), (right, top), (right, bottom), (left, bottom), (left, top)),
    ]
    for value, text in (ticks := Axis().ticks(image.limits, height)).items():
        y = bottom - height * (value - low) / (high - low)
        marks += [_line((right, y), (right + 3, y)), Text(text, right + 5, y, _SMALL, ha="left")]
    return [*marks, Text(image.measure, right + 14 + _widest(ticks), top + height / 2, angle=90)]


@dataclass(frozen=True)
class Sketch:
    """Marks within limits, and what stands around them."""

    marks: Sequence[Mark]
    xlim: tuple[float, float]
    ylim: tuple[float, float]  #: the bottom, then the top
    size: tuple[float, float]  #: the width and height of the space within the limits, in points
    to_scale: bool = False  #: whether it keeps that shape on matplotlib axes too
    x: Axis | None = None
    y: Axis | None = None
    title: str = ""
    key_title: str = ""
    #: It stands on the right if there is an axis below, and otherwise below, in two rows.
    key: dict[str, KeyLine] = field(default_factory=dict)

    def draw(self, ax: Axes) -> Axes:
        """Draw on matplotlib axes, and return them."""
        for mark in self.marks:
            mark.draw(ax)
        for axis, own, side in ((self.x, ax.xaxis, "bottom"), (self.y, ax.yaxis, "left")):
            own.set_visible(axis is not None)
            ax.spines[side].set_visible(axis is not None and axis.names is None)
            if axis is not None:
                own.set_label_text(axis.label, parse_math=False)
                own.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=axis.integers))
            if axis is not None and axis.names is not None:
                style: dict[str, Any] = {"rotation": 90 * axis.turned, "fontsize": _SMALL}
                own.set_ticks(list(axis.names), axis.names.values(), parse_math=False, **style)
                own.set_tick_params(length=0)
        ax.spines[["top", "right"]].set_visible(False)
        across, up = np.divide(self.size, np.ptp([self.xlim, self.ylim], axis=1))
        ax.set(xlim=self.xlim, ylim=self.ylim, aspect=up / across if self.to_scale else "auto")
        ax.set_title(self.title, parse_math=False)
        if self.key:
            self._draw_key(ax)
        return ax

    def _draw_key(self, ax: Axes) -> None:
        from matplotlib.legend_handler import HandlerPatch
        from matplotlib.lines import Line2D
        from matplotlib.patches import FancyArrow

        def arrow(width: float, height: float, **_: Any) -> FancyArrow:
            size: dict[str, Any] = {"width": 0.5, "head_width": 4, "head_length": 5}
            return FancyArrow(0, height / 2, width, 0, length_includes_head=True, **size)

        handles = [
            FancyArrow(0, 0, 1, 0, color=line.colour)
            if line.arrow
            else Line2D([], [], c=line.colour, lw=line.width, ls="--" if line.dashed else "-")
            for line in self.key.values()
        ]
        legend = ax.legend(
            handles,
            list(self.key),
            title=self.key_title,
            loc="upper left" if self.x else "upper center",
            bbox_to_anchor=(1, 1) if self.x else (0.5, 0),
            ncols=1 if self.x else (len(self.key) + 1) // 2,
            handler_map={FancyArrow: HandlerPatch(patch_func=arrow)},
            frameon=False,
            fontsize=_SMALL,
            title_fontsize=_SMALL,
            columnspacing=1.2,
            handletextpad=0.5,
        )
        for text in (legend.get_title(), *legend.get_texts()):
            text.set_parse_math(False)

    def _key_marks(self, box: Box) -> list[Mark]:
        (left, top, width, height), names = box, list(self.key)
        rows = len(names) if self.x else 2
        widths = [
            30 + _widest(dict(enumerate(names[k : k + rows]))) for k in range(0, len(names), rows)
        ]
        left += width + 10 if self.x else (width - sum(widths)) / 2
        top += 0 if self.x else height + 4
        starts = left + np.cumsum([0, *widths])
        marks: list[Mark] = [Text(self.key_title, left + sum(widths) / 2, top + _ROW / 2, _SMALL)]
        for k, (name, line) in enumerate(self.key.items()):
            x, y = starts[k // rows], top + _ROW * (1.5 + k % rows)
            shaft = [(x, y), (x + (12 if line.arrow else 16), y)]
            marks.append(Lines.alike([shaft], line.colour, line.width, line.dashed))
            if line.arrow:
                marks.append(
                    Polygons([np.array([(x + 17, y), (x + 11, y - 3), (x + 11, y + 3)])], [INK])
                )
            marks.append(Text(name, x + 20, y, _SMALL, ha="left"))
        return marks

    def _x_marks(self, axis: Axis, box: Box) -> list[Mark]:
        (left, _, width, _), bottom, marks = box, box[1] + box[3], list[Mark]()
        style: dict[str, Any] = {"ha": "right", "angle": 90} if axis.turned else {"va": "top"}
        for value, text in (ticks := axis.ticks(self.xlim, width)).items():
            x = self._to_points(box)([(value, 0)])[0, 0]
            marks.append(Text(text, x, bottom + 5, _SMALL, **style))
            marks += [_line((x, bottom), (x, bottom + 3))] if axis.names is None else []
        marks += [_line((left, bottom), (left + width, bottom))] if axis.names is None else []
        below = 0 if not ticks else _widest(ticks) if axis.turned else _SMALL
        return [*marks, Text(axis.label, left + width / 2, bottom + 14 + below)]

    def _y_marks(self, axis: Axis, box: Box) -> list[Mark]:
        (left, top, _, height), marks = box, list[Mark]()
        for value, text in (ticks := axis.ticks(self.ylim, height)).items():
            y = self._to_points(box)([(0, value)])[0, 1]
            marks.append(Text(text, left - 5, y, _SMALL, ha="right"))
            marks += [_line((left - 3, y), (left, y))] if axis.names is None else []
        marks += [_line((left, top), (left, top + height))] if axis.names is None else []
        return [*marks, Text(axis.label, left - 14 - _widest(ticks), top + height / 2, angle=90)]

    def _around(self, box: Box) -> list[Mark]:
        """Return its axes, title, colour bar and key, in points."""
        marks = self._x_marks(self.x, box) if self.x else []
        marks += self._y_marks(self.y, box) if self.y else []
        marks += self._key_marks(box) if self.key else []
        for k, line in enumerate(reversed(self.title.splitlines())):
            marks.append(Text(line, box[0] + box[2] / 2, box[1] - 10 - k * _ROW))
        for mark in self.marks:
            marks += _colour_bar(mark, box) if isinstance(mark, Image) and mark.measure else []
        return [mark for mark in marks if not isinstance(mark, Text) or mark.text]

    def _to_points(self, box: Box) -> ToPoints:
        origin = np.array([self.xlim[0], self.ylim[1]])
        scale = np.array(box[2:]) / (np.array([self.xlim[1], self.ylim[0]]) - origin)
        return lambda points: np.asarray((np.asarray(points, float) - origin) * scale + box[:2])

    def svg_at(self, left: float, top: float) -> tuple[str, Floats]:
        """Return it at this place, and the corners of the room that it takes with its texts."""
        box = (left, top, *self.size)
        to_points, around = self._to_points(box), self._around(box)
        placed = [(mark, to_points) for mark in self.marks] + [(m, np.asarray) for m in around]
        points = np.concatenate(
            [
                [box[:2], np.add(box[:2], box[2:])],
                *(mark.corners(place) for mark, place in placed if isinstance(mark, Text)),
                *(path for mark in around if isinstance(mark, Lines) for path in mark.paths),
            ]
        )
        svg = "\n".join(mark.svg(place) for mark, place in placed)
        return svg, np.array([points.min(axis=0), points.max(axis=0)])

    def svg(self) -> str:
        """Return it as a whole file."""
        return side_by_side([self])


def side_by_side(sketches: Sequence[Sketch]) -> str:
    """Return sketches in a row, as a whole file."""
    panels = [sketch.svg_at(0, 0) for sketch in sketches]
    top = min(room[0, 1] for _, room in panels) - _PADDING
    bottom = max(room[1, 1] for _, room in panels) + _PADDING
    parts, left = [], 0.0
    for svg, ((start, _), (end, _)) in panels:
        parts.append(
            f'<g transform="translate({left + _PADDING - start:.1f} {-top:.1f})">{svg}</g>'
        )
        left += end - start + 2 * _PADDING
    return svg_page(parts, left, bottom - top)


def svg_page(parts: Sequence[str], width: float, height: float) -> str:
    """Put parts of SVG on a page of this size in points."""
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'width="{width:.0f}pt" height="{height:.0f}pt" viewBox="0 0 {width:.0f} {height:.0f}" '
        'font-family="DejaVu Sans, Verdana, Arial, sans-serif" stroke-linejoin="round">\n'
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )
