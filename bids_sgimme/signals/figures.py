"""Draw a recording's figures. Every person has several, so each has a fixed layout."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bids_sgimme.io.files import write_text
from bids_sgimme.report.canvas import as_svg
from bids_sgimme.signals.plan import ExtractionJob


@dataclass(frozen=True)
class Panel:
    """What to draw on one pair of axes."""

    plot: Callable[[Axes], object]
    #: Left, bottom, width and height, as shares of the figure.
    box: tuple[float, float, float, float] = (0, 0, 1, 1)


@dataclass(frozen=True)
class Drawing:
    """One figure."""

    panels: Sequence[Panel]
    width: float  #: in inches
    height: float | None = None  #: None for an image that gives the figure its shape


def _draw(drawing: Drawing, figure: Figure) -> None:
    for panel in drawing.panels:
        panel.plot(ax := figure.add_axes(panel.box))
    if drawing.height is None:
        figure.set_figheight(drawing.width * min(ax.get_data_ratio() * float(ax.get_aspect()), 1))


def write_figures(job: ExtractionJob, drawings: Mapping[str, Drawing]) -> dict[str, str]:
    """Save a recording's figures as SVG; return their paths within the output, by name."""
    for name, drawing in drawings.items():
        size = (drawing.width, drawing.height or drawing.width)
        write_text(job.figure(name), as_svg(partial(_draw, drawing), size, crop=False))
    return {name: job.figure(name).relative_to(job.out).as_posix() for name in drawings}
