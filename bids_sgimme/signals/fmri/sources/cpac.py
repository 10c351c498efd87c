"""C-PAC 1.8: regional means as AFNI's 3dROIstats writes them, and its configuration."""

import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Flags
from bids_sgimme.core.errors import DataError, MissingInputError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.io.files import read_json, read_text
from bids_sgimme.io.images import header_repetition_time, load_nifti
from bids_sgimme.io.names import Finder, Scan
from bids_sgimme.signals.atlas.model import plain_key
from bids_sgimme.signals.fmri.confounds import DISPLACEMENT, check_length, read_confounds
from bids_sgimme.signals.fmri.sources.base import (
    Band,
    Datasets,
    Denoised,
    TimeSeriesSource,
    merged,
    nested,
)

#: A censoring threshold's type → its column in motion.tsv, and the file that held it until 1.8.6.
_MEASURES = {
    "FD_P": (
        "framewise_displacement_power",
        r"(desc-FDPower_motion|framewise-displacement-power)\.1D",
    ),
    "FD_J": (
        "framewise_displacement_jenkinson",
        r"(desc-FDJenkinson_motion|framewise-displacement-jenkinson)\.1D",
    ),
    "DVARS": ("dvars", r"(desc-dvars_motion|dvars)\.(1D|txt)"),
}
#: What the methods text calls them.
_CENSORED_BY = {"FD_P": DISPLACEMENT, "FD_J": "jenkinson", "DVARS": "dvars"}
_REGRESSORS = r"(desc-confounds_timeseries|regressors)\.1D"
_NO_CONFIGURATION = (
    "no JSON file held C-PAC's configuration, so its filter, its censoring and its dummy scans "
    "are not known."
)


def _read_1d(path: Path) -> pd.DataFrame:
    """Read columns of numbers. The last line of comments names them, if it has a word for each."""
    text = read_text(path)
    try:
        table = pd.read_csv(io.StringIO(text), sep=r"\s+", comment="#", header=None, dtype=float)
    except ValueError:
        raise DataError(
            f"{path} is not a table of numbers. Give it as C-PAC wrote it.",
            Reason("a motion file cannot be read"),
        ) from None
    names = ["", *re.findall("^#(.*)", text, re.MULTILINE)][-1].split()
    if len(set(names)) != table.shape[1]:
        names = [f"regressor{k + 1}" for k in range(table.shape[1])]
    return table.set_axis(names, axis=1)


def _limit(values: pd.Series, threshold: Any) -> float:
    """Read a threshold: a number, or so many standard deviations above the mean, as in 1.5SD."""
    text = str(threshold).strip()
    number = float(text.removesuffix("SD"))
    return float(values.mean() + number * values.std(ddof=0)) if text.endswith("SD") else number


@dataclass(frozen=True, kw_only=True)
class Cpac(TimeSeriesSource):
    """The series of one atlas and one set of nuisance regressors."""

    name = "C-PAC"
    pattern = re.compile(r"_atlas-.*_desc-Mean(-?\d+)?_timeseries\.1D$")
    example = "*_atlas-*_desc-Mean_timeseries.1D"
    subfolders = ("pipeline_*", "output/pipeline_*", "cpac_*")
    censors = True

    motion: tuple[Path, ...] = ()  #: motion.tsv, or a file for each measure
    design: Path | None = None
    image: Path | None = None  #: only its header is read, for the repetition time
    #: C-PAC copies its configuration into the sidecar of every output, and public releases keep
    #: only a few of those. This is any one of the run, if the series have none.
    other_sidecar: Path | None = None

    @classmethod
    def find(cls, scan: Scan, datasets: Datasets, finder: Finder) -> Self:
        """Gather the sidecars, the motion and the regressors."""
        folder = scan.path.parent
        tables = [p for p in finder.files(folder, r"motion\.tsv") if "_desc-" not in p.name]
        motion = [path for path in tables if scan.shares(path) and scan.shares(path, ["filt"])]
        older = (finder.companion(scan, folder, ending) for _, ending in _MEASURES.values())
        image_sidecar = finder.companion(scan, folder, r"desc-preproc_bold\.json")
        earlier = (*datasets.raw_sidecars(scan, finder), image_sidecar)
        design = finder.companion(scan, folder, _REGRESSORS, "reg")
        sidecars = datasets.sidecars(scan, finder)
        return cls(
            scan=scan,
            sidecars=sidecars,
            other_sidecar=None if sidecars else finder.companion(scan, folder, r"\w+\.json"),
            earlier_sidecars=tuple(filter(None, earlier)),
            motion=tuple(motion[:1] or filter(None, older)),
            # Before 1.8.5 only numbers, which differ from file to file, told the sets apart.
            design=design if "reg" in scan.entities else None,
            image=finder.companion(scan, folder, r"desc-preproc_bold\.nii(\.gz)?"),
        )

    def _nuisance(self, config: Any) -> Any:
        """Return the settings of the set of regressors that the series' name gives."""
        sets = nested(config, "nuisance_corrections", "2-nuisance_regression", "Regressors") or []
        label = plain_key(self.scan.entities.get("reg", ""))
        if not label:
            run = nested(config, "nuisance_corrections", "2-nuisance_regression", "run")
            return sets[0] if len(sets) == 1 and run in (True, [True]) else None
        named = {plain_key(str(nested(own, "Name"))): own for own in sets}
        # Some versions keep only what follows a name's last underscore.
        ending = [own for name, own in named.items() if name.endswith(label)]
        return named.get(label, ending[0] if len(ending) == 1 else None)

    def _measures(self) -> pd.DataFrame:
        """Read the measures of motion, under the names that thresholds give them."""
        columns = {}
        for path in self.motion:
            table = read_confounds(path) if path.suffix == ".tsv" else None
            for kind, (heading, ending) in _MEASURES.items():
                if table is not None and heading in table:
                    columns[kind] = table[heading].to_numpy()
                elif re.search(f"_{ending}$", path.name):
                    values = _read_1d(path).iloc[:, 0].to_numpy()
                    columns[kind] = np.r_[0, values] if kind == "DVARS" else values
        if len({len(values) for values in columns.values()}) > 1:
            raise DataError(
                f"{self.motion[0]} and the other motion files differ in length. Copy them again.",
                Reason("its motion files differ in length"),
            )
        return pd.DataFrame(columns)

    def _censored(self, censor: dict[str, Any], measures: pd.DataFrame) -> Flags:
        """Apply the configuration's thresholds again, since the volumes are not recorded."""
        outliers = np.zeros(len(measures), bool)
        for threshold in censor.get("thresholds") or ():
            if (kind := threshold["type"]) not in measures:
                raise MissingInputError(
                    f"C-PAC censored {self.scan.path} by {kind}, and no motion file beside it "
                    f"tells which volumes. Copy {self.scan.source}_motion.tsv too.",
                    Reason("which volumes were censored is unknown"),
                )
            outliers |= measures[kind].to_numpy() > _limit(measures[kind], threshold["value"])
        before, after = (
            0 if censor.get("method") == "SpikeRegression" else int(censor.get(key) or 0)
            for key in ("number_of_previous_trs_to_censor", "number_of_subsequent_trs_to_censor")
        )
        for volume in np.flatnonzero(outliers):
            outliers[max(volume - before, 0) : volume + after + 1] = True
        return outliers

    def _start_time(self, config: Any) -> float:
        """AFNI's slice-timing correction moves every slice to the mean of their times."""
        run = nested(config, "functional_preproc", "slice_timing_correction", "run")
        times = merged(self.earlier_sidecars).get("SliceTiming")
        return float(np.mean(times)) if times and run in (True, [True]) else 0.0

    def _repetition_time(self) -> float:
        """Read the image's header. C-PAC's sidecars need not say, so it may stay unknown."""
        there = self.image and self.image.is_file()
        return (
            self.image and there and header_repetition_time(load_nifti(self.image, 4))
        ) or np.nan

    def read(self) -> Denoised:
        """Read the series, and put back the volumes that were truncated or censored."""
        about = read_json(self.other_sidecar) if self.other_sidecar else self.metadata()
        config, (series, _) = about.get("CpacConfig"), self.read_series()
        nuisance, measures, rows = self._nuisance(config), self._measures(), len(series.values)
        if measures.empty:
            measures = pd.DataFrame(index=range(rows))
        censored = self._censored(nested(nuisance, "Censor") or {}, measures)
        length = len(measures)
        if rows not in (length, (~censored).sum()):
            raise DataError(
                f"{self.scan.path} has {rows} rows for the {length} volumes of "
                f"{self.motion[0].name}, and its JSON does not tell which were deleted. Give the "
                "files of one run of C-PAC, with their JSON files.",
                Reason("which volumes were deleted is unknown"),
            )
        regressors = pd.DataFrame(index=range(length))
        if self.design:
            regressors = _read_1d(self.design)
            check_length(regressors, self.design, length)
        for degree in range(1, int(nested(nuisance, "PolyOrt", "degree") or 0) + 1):
            regressors[f"polynomial{degree}"] = np.linspace(-1, 1, length) ** degree
        dropped = int(nested(config, "functional_preproc", "truncation", "start_tr") or 0)
        volumes = range(-dropped, length)
        motion = measures.filter(["FD_P"]).rename(columns={"FD_P": DISPLACEMENT})
        cutoffs = (nested(nuisance, "Bandpass", f"{end}_frequency") for end in ("bottom", "top"))
        return Denoised(
            table=series,
            present=np.pad(~censored if rows < length else np.ones(length, bool), (dropped, 0)),
            censored=np.pad(censored, (dropped, 0)),
            confounds=motion.reindex(volumes),
            motion_file=self.motion[0] if DISPLACEMENT in motion else None,
            start_time=self._start_time(config) if config else np.nan,
            repetition_time=self._repetition_time(),
            band=Band.of(*cutoffs),
            regressors=regressors.reindex(volumes, fill_value=0.0),
            processing={
                "DummyScans": dropped,
                "Despiked": nested(config, "functional_preproc", "despiking", "run")
                in (True, [True]),
                "CensoredAbove": {
                    _CENSORED_BY[own["type"]]: round(_limit(measures[own["type"]], own["value"]), 2)
                    for own in nested(nuisance, "Censor", "thresholds") or ()
                },
            },
            notes=() if config else (_NO_CONFIGURATION,),
        )
