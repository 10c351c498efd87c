"""The figures of one fMRI run, which are drawn while its image is at hand."""

from dataclasses import replace

import numpy as np

from bids_sgimme.io.names import Scan
from bids_sgimme.report.marks import Text
from bids_sgimme.report.sketch import Axis, Sketch, svg_page
from bids_sgimme.signals.fmri.anatomy import Anatomy, on_template
from bids_sgimme.signals.fmri.plots import (
    MARGIN,
    WIDTH,
    sketch_carpet,
    sketch_cortex,
    sketch_motion,
    sketch_regions,
)
from bids_sgimme.signals.fmri.run import RunSeries
from bids_sgimme.signals.fmri.spaces import is_adult_mni


def _slices(anatomy: Anatomy, in_mni: bool) -> Sketch:
    anatomy, template = on_template(anatomy) if in_mni else (anatomy, None)
    return sketch_regions(anatomy.mean, anatomy.labels, anatomy.affine, template)


def _series(run: RunSeries, limit: float) -> str:
    """Draw head motion above the series before and after cleaning."""
    names, displacement = run.regions["name"].tolist(), run.motion.displacement
    timed = not np.isnan(run.repetition_time)
    seconds = run.repetition_time if timed else 1.0
    motion = "Head motion is not known" if np.isnan(displacement).all() else "Head motion"
    after = sketch_carpet(run.after, names, seconds)
    rows = (
        (motion, sketch_motion(displacement, run.motion.censored, seconds, limit)),
        ("Before cleaning", sketch_carpet(run.before, names, seconds)),
        ("After cleaning", replace(after, x=Axis("Time (s)" if timed else "Volume"))),
    )
    parts, left, top = [], MARGIN - 12, 18.0
    for heading, sketch in rows:
        parts.append(Text(heading, left, top - 8, ha="left", bold=True).svg(np.asarray))
        parts.append(sketch.svg_at(left, top)[0])
        top += sketch.size[1] + 25
    return svg_page(parts, WIDTH, top + 7)


def drawings(scan: Scan, run: RunSeries, fd_thresh: float) -> dict[str, str]:
    """Return each figure that the run allows as SVG, by name."""
    figures, anatomy = {"series": _series(run, fd_thresh)}, run.anatomy
    if anatomy is not None and anatomy.cortex:
        figures["cortex"] = sketch_cortex(anatomy.cortex).svg()
    if anatomy is not None and (anatomy.labels.any() or not scan.is_cifti):
        in_mni = is_adult_mni(scan.space) or scan.space == "fsLR"
        figures["regions"] = _slices(anatomy, in_mni).svg()
    return figures
