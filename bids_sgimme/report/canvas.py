"""What all figures share: colours, text that stays text, and SVG."""

from __future__ import annotations

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from typing import TYPE_CHECKING, Any

import matplotlib
from matplotlib.transforms import Bbox

if TYPE_CHECKING:  # slow to import, and not needed for sketches
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: Red and blue are kept for the sign of a weight or a difference, as in this colour map.
POSITIVE, NEGATIVE, SIGNED = "#c0272d", "#2166ac", "RdBu_r"
#: For groups and classes. From Okabe and Ito's and Tol's sets for colour-blind readers.
PALETTE = ("#009E73", "#E69F00", "#AA4499", "#999933", "#332288", "#8C613C")
INK, GREY, FAINT = "#1a1a1a", "#666666", "#b3b3b3"
#: A drawing with more characters than this has its points and lines turned into an image.
LARGEST_SVG = 300_000
#: Of the caption in a saved figure, in points.
CAPTION: dict[str, Any] = {
    "narrowest": 300,
    "letter": 4.3,
    "line": 10,
    "style": "font: 7.5px DejaVu Sans, Verdana, Arial, sans-serif; fill: #444",
}

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "bids-sgimme",
    "text.parse_math": False,
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def colour_of(label: int) -> str:
    """Return the colour of a subgroup, numbered from 1."""
    return PALETTE[(label - 1) % len(PALETTE)]


def axes_or_new(ax: Axes | None) -> Axes:
    """Return ``ax``, or the axes of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot  # picks a backend, which the report has no use for

    return pyplot.subplots(figsize=(5, 5))[1]


@contextmanager
def report_style() -> Iterator[None]:
    """Draw with the report's style, whatever the user's matplotlib settings."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        yield


def _extent(figure: Figure) -> Bbox:
    """Return what ``bbox_inches="tight"`` would, without drawing the figure an extra time."""
    from matplotlib.backends.backend_svg import RendererSVG

    dpi, figure.dpi = figure.dpi, 72  # as in SVG
    renderer = RendererSVG(*figure.bbox.size, io.StringIO())
    for ax in figure.axes:
        locator: Any = ax.get_axes_locator()
        ax.apply_aspect(locator(ax, renderer) if locator else None)
    extent, figure.dpi = figure.get_tightbbox(renderer).padded(0.1), dpi
    return extent


def _saved(figure: Figure, crop: bool) -> str:
    text, nothing = io.StringIO(), dict.fromkeys(("Date", "Creator", "Format", "Type"))
    figure.savefig(
        text, format="svg", bbox_inches=_extent(figure) if crop else None, metadata=nothing
    )
    return text.getvalue()[text.getvalue().index("<svg") :]


def as_svg(draw: Callable[[Figure], object], size: tuple[float, float], crop: bool = True) -> str:
    """Draw on a new figure; return the same text for the same drawing."""
    from matplotlib.figure import Figure

    with report_style(), warnings.catch_warnings():
        # The reader's browser draws the text, with fonts that matplotlib does not have.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        draw(figure := Figure(figsize=size))
        svg = _saved(figure, crop)
        marks = [mark for ax in figure.axes for mark in (*ax.collections, *ax.lines)]
        if len(svg) <= LARGEST_SVG or not marks:
            return svg
        for mark in marks:
            mark.set_rasterized(True)
        with matplotlib.rc_context({"savefig.dpi": 200}):
            return min(svg, _saved(figure, crop), key=len)


def panels_svg(draw: Callable[[Any], object], size: tuple[float, float], panels: int = 1) -> str:
    """Call ``draw`` with the axes of a new figure, or with an array of ``panels`` axes."""
    return as_svg(
        lambda figure: draw(figure.subplots(1, panels, gridspec_kw={"wspace": 0.45})), size
    )


def titled(svg: str, title: str) -> str:
    """Write below a figure what it shows, for its file. ``saving.js`` does the same."""
    start, rest = svg.split(">", 1)
    box = re.search(r'viewBox="0 0 ([\d.]+) ([\d.]+)"', start)
    assert box is not None
    width, height = max(float(box[1]), CAPTION["narrowest"]), float(box[2])
    lines = ""
    for line in textwrap.wrap(title, int(width / CAPTION["letter"])):
        height += CAPTION["line"]
        lines += f' <text x="4" y="{height:g}" style="{CAPTION["style"]}">{escape(line)}</text>\n'
    height += CAPTION["line"] / 2
    size = f'width="{width:g}pt" height="{height:g}pt" viewBox="0 0 {width:g} {height:g}"'
    start = re.sub(r' (width|height|viewBox)="[^"]*"', "", start)
    drawing = rest.removesuffix("</svg>\n")
    return f"{start} {size}>\n <title>{escape(title)}</title>{drawing}{lines}</svg>\n"
