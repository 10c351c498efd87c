"""The marks of a sketch. Each can go on matplotlib axes, or straight into SVG."""

from __future__ import annotations

import base64
import functools
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import matplotlib
import numpy as np
import PIL.Image
import PIL.ImageFont
from matplotlib.colors import Normalize, to_hex, to_rgba
from numpy.typing import ArrayLike

from bids_sgimme.core.compiled import Floats
from bids_sgimme.report.canvas import INK

if TYPE_CHECKING:  # slow to import, as are matplotlib's collections
    from matplotlib.axes import Axes

#: Turns rows of x and y in a sketch's own units into points of the page.
ToPoints = Callable[[Any], Floats]

_DASH, _SPACE = 2.2, 1.3
#: By alignment: SVG's anchor, and the share of a text's width that lies before its place.
_ANCHORS = {"left": ("start", 0), "center": ("middle", 0.5), "right": ("end", 1)}
#: By alignment: how far a text's baseline lies below its place, in units of its size.
_BASELINES = {"top": 0.8, "center": 0.35, "bottom": -0.2}


@functools.cache
def _paint(kind: str, colour: Any) -> str:
    opacity = to_rgba(colour)[3]
    return f'{kind}="{to_hex(colour)}"' + (f' {kind}-opacity="{opacity:g}"' if opacity < 1 else "")


@functools.cache
def _font(bold: bool) -> PIL.ImageFont.FreeTypeFont:
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", name)
    return PIL.ImageFont.truetype(path, 100, layout_engine=PIL.ImageFont.Layout.BASIC)


@functools.lru_cache(maxsize=4096)
def text_width(text: str, size: float, bold: bool = False) -> float:
    """Return how wide a line of text is, in the units of its size."""
    return _font(bold).getlength(text) * size / 100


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
    def alike(cls, paths: Sequence[Any], colour: Any, width: float, dashed: bool = False) -> Lines:
        """Return lines of one style."""
        return cls(paths, [colour] * len(paths), [width] * len(paths), [dashed] * len(paths))

    def draw(self, ax: Axes) -> None:
        """Add them to matplotlib axes."""
        from matplotlib.collections import LineCollection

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
            points = np.where(np.isnan(points).any(axis=1, keepdims=True), np.nan, points)
            pieces = map(str.strip, _listed(points).split("nan nan"))
            steps = "".join(f"M{piece}" for piece in pieces if piece)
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

    @classmethod
    def steps(cls, edges: ArrayLike, tops: ArrayLike, colour: Any, bottoms: Any = 0) -> Polygons:
        """Return bars that adjoin, as in a histogram."""
        x, heights = np.repeat(edges, 2)[1:-1], np.broadcast_arrays(tops, bottoms)
        above, below = (np.c_[x, np.repeat(own, 2)] for own in heights)
        return cls([np.r_[above, below[::-1]]], [colour])

    def draw(self, ax: Axes) -> None:
        """Add them to matplotlib axes."""
        from matplotlib.collections import PolyCollection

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
        from matplotlib.collections import EllipseCollection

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
class Dots:
    """Dots or crosses of one colour, and of one size in points."""

    x: ArrayLike
    y: ArrayLike
    colour: Any = INK
    size: float = 3
    crosses: bool = False

    def draw(self, ax: Axes) -> None:
        """Add them to matplotlib axes."""
        marker, edge = ("x", 1.3) if self.crosses else ("o", 0)
        ax.plot(self.x, self.y, marker, color=self.colour, ms=self.size, mew=edge)

    def svg(self, to_points: ToPoints) -> str:
        """Return them as SVG. Of those that all but cover each other, one is drawn."""
        points = to_points(np.c_[self.x, self.y])
        points = points[np.isfinite(points).all(axis=1)]
        points = points[np.unique(points // (self.size / 3) @ [1, 1j], return_index=True)[1]]
        size, half = self.size, self.size / 2
        cross = f"m{-half:g} {-half:g}l{size:g} {size:g}m0 {-size:g}l{-size:g} {size:g}"
        shape, width = (cross, 1.3) if self.crosses else ("h0", size)
        steps = "".join(f"M{x:.1f} {y:.1f}{shape}" for x, y in points.tolist())
        style = f'{_paint("stroke", self.colour)} stroke-width="{width:g}" stroke-linecap="round"'
        return f'<path d="{steps}" fill="none" {style}/>'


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

    def corners(self, to_points: ToPoints) -> Floats:
        """Return the corners of the room that it takes on the page."""
        width = text_width(self.text, self.size, self.bold)
        across = (np.array([0, 1, 0, 1]) - _ANCHORS[self.ha][1]) * width
        down = (np.array([-0.85, -0.85, 0.25, 0.25]) + _BASELINES[self.va]) * self.size
        turned = (across + 1j * down) * np.exp(-1j * np.radians(self.angle))
        return np.asarray(np.c_[turned.real, turned.imag] + to_points([(self.x, self.y)]))

    def svg(self, to_points: ToPoints) -> str:
        """Return it as SVG."""
        ((x, y),) = to_points([(self.x, self.y)])
        style = f'font-size="{self.size:g}" fill="{self.colour}"'
        style += f' text-anchor="{_ANCHORS[self.ha][0]}"'
        style += ' font-weight="bold"' if self.bold else ""
        if self.behind:
            style += f' stroke="{self.behind}" stroke-width="2.5" paint-order="stroke"'
        place = f'transform="translate({x:.1f} {y:.1f}) rotate({-self.angle:.0f})"'
        return f'<text {place} dy="{_BASELINES[self.va]}em" {style}>{escape(self.text)}</text>'


@dataclass(frozen=True)
class Image:
    """Pixels in RGB, or values in the colours of a map between two limits."""

    values: Any
    extent: tuple[float, float, float, float]  #: left, right, bottom and top
    limits: tuple[float, float] = (0, 1)
    missing: str = "white"  #: the colour of masked values
    colours: str = "gray"  #: the name of a matplotlib colour map
    measure: str = ""  #: what the colours show; with that, a sketch gives them a bar

    def _shades(self) -> dict[str, Any]:
        colours = matplotlib.colormaps[self.colours].with_extremes(bad=self.missing)
        return {"cmap": colours, "norm": Normalize(*self.limits)}

    def draw(self, ax: Axes) -> None:
        """Add it to matplotlib axes."""
        image = ax.imshow(self.values, interpolation="none", extent=self.extent, **self._shades())
        if self.measure:
            bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0.15, 0.03, 0.7)))
            bar.set_label(self.measure, parse_math=False)

    def svg(self, to_points: ToPoints) -> str:
        """Return it as SVG."""
        pixels, file = self.values, io.BytesIO()
        if pixels.ndim == 2:
            shades = self._shades()
            pixels = shades["cmap"](shades["norm"](pixels), bytes=True)
        elif pixels.dtype != np.uint8:
            pixels = (255 * pixels).astype(np.uint8)
        PIL.Image.fromarray(pixels[..., :3]).save(file, "png", compress_level=1)
        left, right, bottom, top = self.extent
        (x, y), (far, low) = to_points([(left, top), (right, bottom)])
        return (
            f'<image x="{x:.1f}" y="{y:.1f}" width="{far - x:.1f}" height="{low - y:.1f}" '
            'preserveAspectRatio="none" style="image-rendering: pixelated" '
            f'xlink:href="data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"/>'
        )
