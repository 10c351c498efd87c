"""Drawings of plain marks, which go on matplotlib axes or straight into SVG.

Every person and run has several figures. Written as SVG they take a tenth of matplotlib's time.
"""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any, Protocol

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection, PolyCollection
from matplotlib.colors import Normalize, to_hex, to_rgba
from matplotlib.image import imsave
from matplotlib.legend_handler import HandlerPatch
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrow
from matplotlib.ticker import MaxNLocator

from bids_sgimme.core.compiled import Floats
from bids_sgimme.report.canvas import INK

#: Turns rows of x and y in a sketch's own units into points of the page.
ToPoints = Callable[[Any], Floats]
#: Left, top, width and height, in points.
Box = tuple[float, float, float, float]

_DASH, _SPACE = 2.2, 1.3
#: Of a key, in points: the size of its text, and the height of a row.
_KEY_SIZE, _KEY_ROW = 8, 12
_ANCHORS = {"left": "start", "center": "middle", "right": "end"}
_BASELINES = {"top": "0.8em", "center": "0.35em", "bottom": "-0.2em"}


def _paint(kind: str, colour: Any) -> str:
    opacity = to_rgba(colour)[3]
    return f'{kind}="{to_hex(colour)}"' + (f' {kind}-opacity="{opacity:g}"' if opacity < 1 else "")


def _listed(points: Floats) -> str:
    return " ".join(map(str, points.round(1).ravel().tolist()))


class Mark(Protocol):
    """Something in a sketch. Later marks lie on top."""

    def draw(self, ax: Axes) -> None:
        """Add it to matplotlib axes."""

    def svg(self, to_points: ToPoints) -> str:
        """Return it as SVG."""


@dataclass(frozen=True)
class Lines:
    """Lines, each with its colour, its width in points, and whether it is dashed."""

    paths: Sequence[Floats]
    colours: Sequence[Any]
    widths: Sequence[float]
    dashed: Sequence[bool]
    zorder: float = 2

    @classmethod
    def alike(
        cls, paths: Sequence[Any], colour: Any, width: float, dashed: bool = False
    ) -> "Lines":
        """Return lines of one style."""
        return cls(paths, [colour] * len(paths), [width] * len(paths), [dashed] * len(paths))

    def draw(self, ax: Axes) -> None:
        """Add them to matplotlib axes."""
        styles: list[Any] = [(0, (_DASH, _SPACE)) if own else "solid" for own in self.dashed]
        lines = LineCollection(self.paths, colors=self.colours, linewidths=self.widths)
        ax.add_collection(lines).set(linestyle=styles or "solid", zorder=self.zorder)

    def svg(self, to_points: ToPoints) -> str:
        """Return them as SVG. A line is broken where it has NaN."""
        parts = []
        for path, colour, width, dashed in zip(
            self.paths, self.colours, self.widths, self.dashed, strict=True
        ):
            points = to_points(path)
            known = ~np.isnan(points).any(axis=1)
            pieces = np.split(points[known], np.flatnonzero(np.diff(np.flatnonzero(known)) > 1) + 1)
            steps = "".join(f"M{_listed(piece)}" for piece in pieces if len(piece))
            dashes = (
                f' stroke-dasharray="{_DASH * width:.1f} {_SPACE * width:.1f}"' if dashed else ""
            )
            style = f'{_paint("stroke", colour)} stroke-width="{width:.2f}"{dashes}'
            parts.append(f'<path d="{steps}" fill="none" {style}/>')
        return "".join(parts)


@dataclass(frozen=True)
class Polygons:
    """Filled shapes, each with its colour."""

    corners: Sequence[Floats]
    colours: Sequence[Any]
    zorder: float = 1

    def draw(self, ax: Axes) -> None:
        """Add them to matplotlib axes."""
        shapes = PolyCollection(self.corners, facecolors=self.colours, linewidths=0)
        ax.add_collection(shapes).set_zorder(self.zorder)

    def svg(self, to_points: ToPoints) -> str:
        """Return them as SVG."""
        return "".join(
            f'<polygon points="{_listed(to_points(corners))}" {_paint("fill", colour)}/>'
            for corners, colour in zip(self.corners, self.colours, strict=True)
        )


@dataclass(frozen=True)
class Circles:
    """Outlined circles of one radius, each with its colour."""

    centres: Floats
    radius: float
    colours: Sequence[Any]

    def draw(self, ax: Axes) -> None:
        """Add them to matplotlib axes."""
        size, place = 2 * self.radius, {"offsets": self.centres, "offset_transform": ax.transData}
        circles = EllipseCollection(size, size, 0, units="xy", **place)
        ax.add_collection(circles).set(fc=self.colours, ec=INK, linewidth=0.9, zorder=3)

    def svg(self, to_points: ToPoints) -> str:
        """Return them as SVG."""
        radius = np.ptp(to_points([(0, 0), (self.radius, 0)])[:, 0])
        return "".join(
            f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius:.1f}" {_paint("fill", colour)} '
            f'stroke="{INK}" stroke-width="0.9"/>'
            for (x, y), colour in zip(to_points(self.centres), self.colours, strict=True)
        )


@dataclass(frozen=True)
class Text:
    """Text as it is, without formulas."""

    text: str
    x: float
    y: float
    size: float = 9
    colour: str = INK
    ha: str = "center"
    va: str = "center"
    angle: float = 0
    bold: bool = False
    behind: str = ""  #: the colour that sets it off from what lies below

    def draw(self, ax: Axes) -> None:
        """Add it to matplotlib axes."""
        box = {"boxstyle": "square,pad=0.05", "fc": self.behind, "ec": "none", "alpha": 0.75}
        text = ax.text(self.x, self.y, self.text, parse_math=False, zorder=6)
        text.set(size=self.size, color=self.colour, ha=self.ha, va=self.va, rotation=self.angle)
        text.set(weight="bold" if self.bold else "normal", bbox=box if self.behind else None)

    def svg(self, to_points: ToPoints) -> str:
        """Return it as SVG."""
        ((x, y),) = to_points([(self.x, self.y)])
        style = f'font-size="{self.size:g}" fill="{self.colour}" text-anchor="{_ANCHORS[self.ha]}"'
        style += ' font-weight="bold"' if self.bold else ""
        if self.behind:
            style += f' stroke="{self.behind}" stroke-width="2.5" paint-order="stroke"'
        place = f'transform="translate({x:.1f} {y:.1f}) rotate({-self.angle:.0f})"'
        return f'<text {place} dy="{_BASELINES[self.va]}" {style}>{escape(self.text)}</text>'


@dataclass(frozen=True)
class Image:
    """Pixels in RGB, or values in shades of grey between two limits."""

    values: Any
    extent: tuple[float, float, float, float]  #: left, right, bottom and top
    limits: tuple[float, float] = (0, 1)
    missing: str = "white"  #: the colour of masked values

    def _shades(self) -> dict[str, Any]:
        greys = colormaps["gray"].with_extremes(bad=self.missing)
        return {"cmap": greys, "norm": Normalize(*self.limits)}

    def draw(self, ax: Axes) -> None:
        """Add it to matplotlib axes."""
        ax.imshow(self.values, interpolation="none", extent=self.extent, **self._shades())

    def svg(self, to_points: ToPoints) -> str:
        """Return it as SVG."""
        pixels, file = self.values, io.BytesIO()
        if pixels.ndim == 2:
            shades = self._shades()
            pixels = shades["cmap"](shades["norm"](pixels), bytes=True)
        quick = {"compress_level": 1}
        imsave(
            file, pixels, format="png", origin="upper", metadata={"Software": ""}, pil_kwargs=quick
        )
        left, right, bottom, top = self.extent
        (x, y), (far, low) = to_points([(left, top), (right, bottom)])
        return (
            f'<image x="{x:.1f}" y="{y:.1f}" width="{far - x:.1f}" height="{low - y:.1f}" '
            'preserveAspectRatio="none" style="image-rendering: pixelated" '
            f'xlink:href="data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"/>'
        )


@dataclass(frozen=True)
class KeyLine:
    """What a kind of line looks like, in a key."""

    colour: Any = INK
    width: float = 1.4
    dashed: bool = False
    arrow: bool = False


def _arrow_in_key(width: float, height: float, **_: Any) -> FancyArrow:
    size: dict[str, Any] = {"width": 0.5, "head_width": 4, "head_length": 5}
    return FancyArrow(0, height / 2, width, 0, length_includes_head=True, **size)


@dataclass(frozen=True)
class Sketch:
    """Marks within limits. An axis is drawn if it has a label."""

    marks: Sequence[Mark]
    xlim: tuple[float, float]
    ylim: tuple[float, float]  #: the bottom, then the top
    aspect: float | None = None  #: the length of a unit of y over one of x; None fills the space
    xlabel: str = ""
    ylabel: str = ""
    key_title: str = ""
    key: dict[str, KeyLine] = field(default_factory=dict)  #: in two rows, below

    @property
    def height_to_width(self) -> float:
        """The shape that its aspect gives it."""
        return (self.aspect or 1) * float(np.ptp(self.ylim) / np.ptp(self.xlim))

    def draw(self, ax: Axes) -> Axes:
        """Draw on matplotlib axes, and return them."""
        for mark in self.marks:
            mark.draw(ax)
        ax.set(xlim=self.xlim, ylim=self.ylim, aspect=self.aspect or "auto")
        ax.set(xlabel=self.xlabel, ylabel=self.ylabel, frame_on=bool(self.xlabel or self.ylabel))
        ax.xaxis.set_visible(bool(self.xlabel))
        ax.yaxis.set_visible(bool(self.ylabel))
        if self.key:
            self._draw_key(ax)
        return ax

    def _draw_key(self, ax: Axes) -> None:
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
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            ncols=(len(self.key) + 1) // 2,
            handler_map={FancyArrow: HandlerPatch(patch_func=_arrow_in_key)},
            frameon=False,
            fontsize=_KEY_SIZE,
            title_fontsize=_KEY_SIZE,
            columnspacing=1.2,
            handletextpad=0.5,
        )
        legend.get_title().set_parse_math(False)

    def _key_columns(self) -> list[float]:
        """Return the width of each column of the key, in points."""
        names = list(self.key)
        return [
            30 + 0.6 * _KEY_SIZE * max(map(len, names[k : k + 2])) for k in range(0, len(names), 2)
        ]

    def _key_marks(self, middle: float, top: float) -> list[Mark]:
        starts = middle + np.cumsum([0, *self._key_columns()]) - sum(self._key_columns()) / 2
        marks: list[Mark] = [Text(self.key_title, middle, top + _KEY_ROW / 2, _KEY_SIZE)]
        for k, (name, line) in enumerate(self.key.items()):
            x, y = starts[k // 2], top + _KEY_ROW * (1.5 + k % 2)
            shaft = [(x, y), (x + (12 if line.arrow else 16), y)]
            marks.append(Lines.alike([shaft], line.colour, line.width, line.dashed))
            if line.arrow:
                marks.append(
                    Polygons([np.array([(x + 17, y), (x + 11, y - 3), (x + 11, y + 3)])], [INK])
                )
            marks.append(Text(name, x + 20, y, _KEY_SIZE, ha="left"))
        return marks

    def _axis_marks(self, to_points: ToPoints, box: Box) -> list[Mark]:
        (left, top, width, height), marks = box, list[Mark]()
        bottom = top + height
        if self.xlabel or self.ylabel:
            marks.append(
                Lines.alike([[(left, top), (left, bottom), (left + width, bottom)]], INK, 0.8)
            )
        for value in _ticks(self.xlim, 8) if self.xlabel else ():
            x = to_points([(value, 0)])[0, 0]
            marks.append(Lines.alike([[(x, bottom), (x, bottom + 3)]], INK, 0.8))
            marks.append(Text(f"{value:g}", x, bottom + 5, va="top"))
        for value in _ticks(self.ylim, 3) if self.ylabel else ():
            y = to_points([(0, value)])[0, 1]
            marks.append(Lines.alike([[(left - 3, y), (left, y)]], INK, 0.8))
            marks.append(Text(f"{value:g}", left - 5, y, ha="right"))
        labels = (
            Text(self.xlabel, left + width / 2, bottom + 22),
            Text(self.ylabel, left - 34, top + height / 2, angle=90),
        )
        return [*marks, *(label for label in labels if label.text)]

    def svg_in(self, box: Box) -> str:
        """Return its marks as they fill a box, with its axes and key around that."""
        left, top, width, height = box
        origin = np.array([self.xlim[0], self.ylim[1]])
        scale = np.array([width, height]) / (np.array([self.xlim[1], self.ylim[0]]) - origin)

        def to_points(points: Any) -> Floats:
            return np.asarray((np.asarray(points, float) - origin) * scale + (left, top))

        around = self._axis_marks(to_points, box)
        around += self._key_marks(left + width / 2, top + height + 4) if self.key else []
        parts = [mark.svg(to_points) for mark in self.marks]
        return "\n".join([*parts, *(mark.svg(np.asarray) for mark in around)])

    def svg(self, width: float, margin: float = 0) -> str:
        """Return it as a whole file, drawn this many points wide, with room for long texts."""
        height = width * self.height_to_width
        page = max(width, sum(self._key_columns())) + 2 * margin
        below = 3.6 * _KEY_ROW if self.key else 0
        return svg_page([self.svg_in(((page - width) / 2, 0, width, height))], page, height + below)


def _ticks(limits: tuple[float, float], most: int) -> list[float]:
    values = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(*sorted(limits))
    return [round(value, 9) for value in values if min(limits) <= value <= max(limits)]


def svg_page(parts: Sequence[str], width: float, height: float) -> str:
    """Put parts of SVG on a page of this size in points."""
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'width="{width:.0f}pt" height="{height:.0f}pt" viewBox="0 0 {width:.0f} {height:.0f}" '
        'font-family="DejaVu Sans, Verdana, Arial, sans-serif" stroke-linejoin="round">\n'
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )
