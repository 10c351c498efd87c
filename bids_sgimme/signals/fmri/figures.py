"""The figures of one fMRI run, which are drawn while its image is at hand."""

from dataclasses import replace

import numpy as np

from bids_sgimme.io.names import Scan
from bids_sgimme.report.sketch import Sketch, Text, svg_page
from bids_sgimme.signals.fmri.anatomy import Anatomy, on_template
from bids_sgimme.signals.fmri.plots import (
    MAX_NAMED,
    sketch_carpet,
    sketch_cortex,
    sketch_motion,
    sketch_regions,
)
from bids_sgimme.signals.fmri.run import RunSeries
from bids_sgimme.signals.fmri.spaces import is_adult_mni

#: In points: a figure's width, and the margin that holds the regions' names.
WIDTH, _MARGIN = 792, 135


def _page_wide(sketch: Sketch) -> str:
    """Fill the width of the page, unless that would make the figure higher than wide."""
    return sketch.svg(WIDTH / max(sketch.height_to_width, 1))


def _slices(anatomy: Anatomy, in_mni: bool) -> Sketch:
    anatomy, template = on_template(anatomy) if in_mni else (anatomy, None)
    return sketch_regions(anatomy.mean, anatomy.labels, anatomy.affine, template)


def _series(run: RunSeries, limit: float) -> str:
    """Draw head motion above the series before and after cleaning."""
    names, displacement = run.regions["name"].tolist(), run.motion.displacement
    timed = not np.isnan(run.repetition_time)
    seconds = run.repetition_time if timed else 1.0
    carpet = float(np.clip(9 * len(names), 44, 9 * MAX_NAMED))
    motion = "Head motion is not known" if np.isnan(displacement).all() else "Head motion"
    after = sketch_carpet(run.after, names, seconds)
    rows = (
        (motion, sketch_motion(displacement, run.motion.censored, seconds, limit), 72),
        ("Before cleaning", sketch_carpet(run.before, names, seconds), carpet),
        ("After cleaning", replace(after, xlabel="Time (s)" if timed else "Volume"), carpet),
    )
    parts, top = [], 18.0
    for heading, sketch, height in rows:
        parts.append(Text(heading, _MARGIN, top - 8, ha="left", bold=True).svg(np.asarray))
        parts.append(sketch.svg_in((_MARGIN, top, WIDTH - _MARGIN - 12, height)))
        top += height + 25
    return svg_page(parts, WIDTH, top + 7)


def drawings(scan: Scan, run: RunSeries, fd_thresh: float) -> dict[str, str]:
    """Return each figure that the run allows as SVG, by name."""
    figures, anatomy = {"series": _series(run, fd_thresh)}, run.anatomy
    if anatomy is not None and anatomy.cortex:
        figures["cortex"] = _page_wide(sketch_cortex(anatomy.cortex))
    if anatomy is not None and (anatomy.labels.any() or not scan.is_cifti):
        in_mni = is_adult_mni(scan.space) or scan.space == "fsLR"
        figures["regions"] = _page_wide(_slices(anatomy, in_mni))
    return figures
