"""Which images an atlas may be laid over."""

import logging
import re
from pathlib import Path

from bids_sgimme.core.errors import NoMatchError, UsageError
from bids_sgimme.io.names import Scan
from bids_sgimme.signals.atlas import Atlas
from bids_sgimme.signals.atlas.load import DEFAULT_SPACE

logger = logging.getLogger(__name__)

_ADULT_MNI = re.compile("MNI(152|305|Colin).*")
#: Templates of one age: a structure lies up to 17 mm from its place in the adult ones.
_OF_AN_AGE = re.compile(r".*(Infant|Pediatric|dhcp|\+).*", re.IGNORECASE)


def is_adult_mni(space: str | None) -> bool:
    """Say whether a template is one of those that share MNI coordinates."""
    return bool(_ADULT_MNI.fullmatch(space or ""))


def _is_in(scan: Scan, space: str | None) -> bool:
    """Say whether a scan is in a template. A name without a cohort stands for any."""
    return scan.space is not None and space in (scan.space, scan.space.partition("+")[0])


def _may_fit(atlas: Atlas, scan: Scan) -> bool:
    """Say whether the user's word is enough to lay an atlas over a scan."""
    if _is_in(scan, atlas.space):
        return True
    if atlas.kind == "spheres":
        return is_adult_mni(scan.space) and is_adult_mni(atlas.space or DEFAULT_SPACE)
    declared = atlas.space or atlas.best_space
    return not declared or not any(map(_OF_AN_AGE.fullmatch, (declared, scan.space or "")))


def _unasked(atlas: Atlas, scans: list[Scan]) -> list[Scan]:
    if atlas.space:
        return [scan for scan in scans if _is_in(scan, atlas.space)]
    for space in (atlas.best_space, DEFAULT_SPACE):
        if kept := [scan for scan in scans if _is_in(scan, space)]:
            return kept
    return [scan for scan in scans if (scan.space or "").startswith("MNI152")]


def _listed(scans: list[Scan]) -> str:
    return ", ".join(sorted({scan.space or "(none)" for scan in scans}))


def in_space_of(atlas: Atlas, scans: list[Scan], asked: bool, root: Path) -> list[Scan]:
    """Keep the scans in the atlas's space. Only if the user ``asked`` for another may it differ."""
    if atlas.kind == "dlabel":
        return scans
    kept = [scan for scan in scans if _may_fit(atlas, scan)] if asked else _unasked(atlas, scans)
    if not kept:
        remedy = "Preprocess into that space, or give an atlas that is in one of these"
        if atlas.kind == "spheres":
            own = (scans[0].space or "T1w").replace("+", "_cohort-")
            remedy += f"; coordinates say so by their file's name, as in space-{own}_seeds.tsv"
        elif any(_may_fit(atlas, scan) for scan in scans):
            remedy += "; if the atlas does fit one, name it with --space"
        raise NoMatchError(
            f"The atlas {atlas.label} is {'in' if atlas.space else 'taken to be in'} "
            f"{atlas.space or 'adult MNI152 space'}, and the images in {root} are in: "
            f"{_listed(scans)}. {remedy}."
        )
    if len({scan.space for scan in kept if "+" in (scan.space or "")}) > 1:
        raise UsageError(
            f"The images in {root} are in {_listed(kept)}, and one atlas cannot fit them all. "
            "Analyse each cohort apart, with an atlas whose name gives its tpl- and cohort-."
        )
    if lost := sorted({s.participant for s in scans} - {s.participant for s in kept}):
        logger.warning(
            "Left out, for want of an image in %s: %s.", _listed(kept), ", ".join(lost[:10])
        )
    return kept
