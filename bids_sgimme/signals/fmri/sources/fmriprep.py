"""fMRIPrep from 1.0 onward, and NiBabies, which writes the same files."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bids_sgimme.core.errors import MissingInputError, NoMatchError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.io.names import Finder, Scan
from bids_sgimme.settings.signals import Extraction
from bids_sgimme.signals.fmri.sources.base import Datasets, ImageSource

CONFOUNDS = r"desc-confounds_(timeseries|regressors)\.tsv|bold_confounds\.tsv"
_MASK = r"(desc-brain_mask|brainmask)\.nii(\.gz)?"
_SIDECAR = r"desc-preproc_bold\.json"


def find_confounds(scan: Scan, datasets: Datasets, finder: Finder) -> Path | None:
    """Return fMRIPrep's confounds of the run that a scan was made from."""
    return finder.companion(scan, datasets.preprocessed / scan.folder, CONFOUNDS)


def earlier_sidecars(scan: Scan, datasets: Datasets, finder: Finder) -> tuple[Path, ...]:
    """Return the sidecars of the raw run and of fMRIPrep's image, which has the ``StartTime``."""
    folder = datasets.preprocessed / scan.folder
    own = finder.companion(scan, folder, _SIDECAR) or finder.companion(scan, folder, r"bold\.json")
    return (*datasets.raw_sidecars(scan, finder), *([own] if own else []))


def _is_aroma(scan: Scan) -> bool:
    return "smoothAROMAnonaggr" in scan.path.name


def _mask(scan: Scan, finder: Finder) -> Path | None:
    folder = scan.path.parent
    if scan.is_cifti:
        return None
    own = finder.companion(scan, folder, _MASK, "space", "cohort")
    if own is None and _is_aroma(scan):  # none is written in ICA-AROMA's space unless asked for
        masks = [path for path in finder.files(folder, _MASK) if scan.shares(path)]
        return next((path for path in masks if "space-MNI152" in path.name), None)
    return own


@dataclass(frozen=True, kw_only=True)
class Fmriprep(ImageSource):
    """A NIfTI image with its mask, or a dense CIFTI file."""

    name = "fMRIPrep"
    pattern = re.compile(
        r"(_desc-(preproc|smoothAROMAnonaggr)_bold|_bold_.*preproc)\.nii(\.gz)?$"  # bold_: to 1.1
        r"|^(?!.*_desc-(?!preproc_)).*_bold\.dtseries\.nii$"  # with another desc-, it is denoised
    )
    example = "*_desc-preproc_bold.nii.gz or *_bold.dtseries.nii"
    subfolders = ("fmriprep", "nibabies")

    @classmethod
    def suitable(cls, scans: list[Scan], settings: Extraction, root: Path) -> list[Scan]:
        """Keep the images that ICA-AROMA cleaned for that strategy, and the others otherwise."""
        wanted = settings.denoise_strategy == "ica_aroma"
        if kept := [scan for scan in scans if _is_aroma(scan) == wanted]:
            return kept
        if wanted:
            raise MissingInputError(
                f"{root} has no *_desc-smoothAROMAnonaggr_bold.nii.gz, which --denoise-strategy "
                "ica_aroma needs. fMRIPrep wrote them before 23.1, with --use-aroma. Choose "
                "another strategy."
            )
        raise NoMatchError(
            f"The chosen images in {root} were all cleaned by ICA-AROMA. Add --denoise-strategy "
            "ica_aroma, or choose another --space."
        )

    @classmethod
    def find(cls, scan: Scan, datasets: Datasets, finder: Finder) -> Self:
        """Gather the sidecars, confounds and mask."""
        sidecars = datasets.sidecars(scan, finder)
        if _is_aroma(scan) and (plain := finder.companion(scan, scan.path.parent, _SIDECAR)):
            sidecars = (plain, *sidecars)
        return cls(
            scan=scan,
            sidecars=sidecars,
            earlier_sidecars=datasets.raw_sidecars(scan, finder),
            confounds=find_confounds(scan, datasets, finder),
            mask=_mask(scan, finder),
        )

    def check(self, settings: Extraction) -> None:
        """Refuse a run without its mask, or without confounds that the settings use."""
        scan = self.scan
        needed = settings.denoise_strategy != "none" or settings.global_signal or settings.fd_thresh
        if self.confounds is None and needed:
            absent, reason = "desc-confounds_timeseries.tsv", Reason("the confounds are missing")
        elif self.mask is None and not scan.is_cifti:
            absent = f"space-{scan.entities.get('space')}_desc-brain_mask.nii.gz"
            reason = Reason("the brain mask is missing")
        else:
            return
        raise MissingInputError(
            f"{scan.path} has no {scan.source}_{absent} beside it. Copy it from fMRIPrep's output.",
            reason,
        )
