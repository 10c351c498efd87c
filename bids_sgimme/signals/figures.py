"""Draw a recording's figures. Every person has several, so each has a fixed layout."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bids_sgimme.io.files import write_text
from bids_sgimme.report.canvas import as_svg, titled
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
    height: float

    def _draw(self, figure: Figure) -> None:
        for panel in self.panels:
            panel.plot(figure.add_axes(panel.box))

    def svg(self) -> str:
        """Draw it with matplotlib."""
        return as_svg(self._draw, (self.width, self.height), crop=False)


def write_figures(job: ExtractionJob, figures: Mapping[str, str]) -> dict[str, str]:
    """Save a recording's figures, each with its name below; return their paths in the output."""
    for name, svg in figures.items():
        write_text(job.figure(name), titled(svg, job.path.name))
    return {name: job.figure(name).relative_to(job.out).as_posix() for name in figures}
