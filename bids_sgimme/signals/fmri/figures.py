"""Draw a run while its image is at hand. Each person has several, so there is no layout pass."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bids_sgimme.io.files import write_text
from bids_sgimme.io.names import Scan
from bids_sgimme.report.canvas import as_svg
from bids_sgimme.signals.fmri.anatomy import Anatomy, on_template
from bids_sgimme.signals.fmri.plots import (
    MOST_NAMED,
    plot_carpet,
    plot_cortex,
    plot_motion,
    plot_regions,
)
from bids_sgimme.signals.fmri.run import RunSeries
from bids_sgimme.signals.fmri.spaces import is_adult_mni

WIDTH = 11


def _fill(figure: Figure, draw: Callable[..., Axes]) -> None:
    """Draw an image over the whole figure, and give the figure its shape."""
    ax = draw(ax=figure.add_axes((0, 0, 1, 1)))
    figure.set_figheight(WIDTH * min(ax.get_data_ratio() * float(ax.get_aspect()), 1))


def _slices(anatomy: Anatomy, in_mni: bool, ax: Axes) -> Axes:
    anatomy, template = on_template(anatomy) if in_mni else (anatomy, None)
    return plot_regions(anatomy.mean, anatomy.labels, anatomy.affine, ax, template)


def _series(signals: RunSeries, limit: float, figure: Figure) -> None:
    """Draw head motion above the series before and after cleaning."""
    names, motion = signals.regions["name"].tolist(), signals.motion
    timed = not np.isnan(signals.repetition_time)
    seconds = signals.repetition_time if timed else 1.0
    carpet = float(np.clip(0.125 * len(names), 0.6, 0.125 * MOST_NAMED))
    figure.set_figheight(height := 2 * carpet + 2.4)

    def axes(title: str, bottom: float, tall: float) -> Axes:
        ax = figure.add_axes((0.17, bottom / height, 0.82, tall / height))
        ax.text(0, 1.02, title, transform=ax.transAxes, va="bottom", weight="bold")
        return ax

    unknown = " is not known" if np.isnan(motion.displacement).all() else ""
    ax = axes(f"Head motion{unknown}", 2 * carpet + 1.15, 1)
    plot_motion(motion.displacement, motion.censored, seconds, ax, limit).set_xticks([])
    ax = axes("Before cleaning", carpet + 0.8, carpet)
    plot_carpet(signals.before, names, seconds, ax).set_xticks([])
    ax = axes("After cleaning", 0.45, carpet)
    plot_carpet(signals.after, names, seconds, ax).set_xlabel("Time (s)" if timed else "Volume")


def write_figures(
    out: Path, scan: Scan, variant: str, signals: RunSeries, fd_thresh: float
) -> dict[str, str]:
    """Save a run's figures; return their paths in the output."""
    drawings = {"series": partial(_series, signals, fd_thresh)}
    anatomy = signals.anatomy
    if anatomy is not None and anatomy.cortex:
        drawings["cortex"] = partial(_fill, draw=partial(plot_cortex, anatomy.cortex))
    if anatomy is not None and (anatomy.labels.any() or not scan.is_cifti):
        in_mni = is_adult_mni(scan.space) or scan.space == "fsLR"
        drawings["regions"] = partial(_fill, draw=partial(_slices, anatomy, in_mni))
    stem = f"{scan.participant}/figures/{scan.source}_{variant}"
    paths = {name: f"{stem}_desc-{name}_bold.svg" for name in drawings}
    for name, draw in drawings.items():
        write_text(out / paths[name], as_svg(draw, (WIDTH, WIDTH), crop=False))
    return paths
