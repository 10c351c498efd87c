"""The figures of one fMRI run, which are drawn while its image is at hand."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from bids_sgimme.io.names import Scan
from bids_sgimme.signals.figures import Drawing, Panel
from bids_sgimme.signals.fmri.anatomy import Anatomy, on_template
from bids_sgimme.signals.fmri.plots import (
    MAX_NAMED,
    plot_carpet,
    plot_cortex,
    plot_motion,
    plot_regions,
)
from bids_sgimme.signals.fmri.run import RunSeries
from bids_sgimme.signals.fmri.spaces import is_adult_mni

#: In inches.
WIDTH = 11


def _slices(anatomy: Anatomy, in_mni: bool, ax: Axes) -> None:
    anatomy, template = on_template(anatomy) if in_mni else (anatomy, None)
    plot_regions(anatomy.mean, anatomy.labels, anatomy.affine, ax, template)


def _heading(ax: Axes, text: str) -> None:
    ax.text(0, 1.02, text, transform=ax.transAxes, va="bottom", weight="bold")


def _series(run: RunSeries, limit: float) -> Drawing:
    """Draw head motion above the series before and after cleaning."""
    names, displacement = run.regions["name"].tolist(), run.motion.displacement
    timed = not np.isnan(run.repetition_time)
    seconds = run.repetition_time if timed else 1.0
    carpet = float(np.clip(0.125 * len(names), 0.6, 0.125 * MAX_NAMED))
    height = 2 * carpet + 2.4

    def motion(ax: Axes) -> None:
        _heading(ax, "Head motion is not known" if np.isnan(displacement).all() else "Head motion")
        plot_motion(displacement, run.motion.censored, seconds, ax, limit).set_xticks([])

    def before(ax: Axes) -> None:
        _heading(ax, "Before cleaning")
        plot_carpet(run.before, names, seconds, ax).set_xticks([])

    def after(ax: Axes) -> None:
        _heading(ax, "After cleaning")
        plot_carpet(run.after, names, seconds, ax).set_xlabel("Time (s)" if timed else "Volume")

    rows = ((motion, 2 * carpet + 1.15, 1), (before, carpet + 0.8, carpet), (after, 0.45, carpet))
    panels = [Panel(plot, (0.17, low / height, 0.82, tall / height)) for plot, low, tall in rows]
    return Drawing(panels, WIDTH, height)


def drawings(scan: Scan, run: RunSeries, fd_thresh: float) -> dict[str, Drawing]:
    """Return each figure that the run allows, by name."""
    figures, anatomy = {"series": _series(run, fd_thresh)}, run.anatomy
    if anatomy is not None and anatomy.cortex:
        figures["cortex"] = Drawing([Panel(partial(plot_cortex, anatomy.cortex))], WIDTH)
    if anatomy is not None and (anatomy.labels.any() or not scan.is_cifti):
        in_mni = is_adult_mni(scan.space) or scan.space == "fsLR"
        figures["regions"] = Drawing([Panel(partial(_slices, anatomy, in_mni))], WIDTH)
    return figures
