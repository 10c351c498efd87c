"""What all figures share: colours, text that stays text, and SVG."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

#: Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
INK, FAINT = "#1a1a1a", "#b3b3b3"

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


def as_svg(draw: Callable[[Figure], object], size: tuple[float, float], crop: bool = True) -> str:
    """Draw on a new figure; return the same text for the same drawing. Cropping draws it twice."""
    text, nothing = io.StringIO(), dict.fromkeys(("Date", "Creator", "Format", "Type"))
    with report_style(), warnings.catch_warnings():
        # The reader's browser draws the text, with fonts that matplotlib does not have.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        draw(figure := Figure(figsize=size))
        figure.savefig(text, format="svg", bbox_inches="tight" if crop else None, metadata=nothing)
    return text.getvalue()[text.getvalue().index("<svg") :]


def panels_svg(draw: Callable[[Any], object], size: tuple[float, float], panels: int = 1) -> str:
    """Call ``draw`` with the axes of a new figure, or with an array of ``panels`` axes."""
    return as_svg(
        lambda figure: draw(figure.subplots(1, panels, gridspec_kw={"wspace": 0.45})), size
    )
