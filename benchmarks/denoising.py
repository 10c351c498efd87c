"""What the regression of real confounds does to unconnected regions, and to real scans.

python -m benchmarks.denoising
"""

import numpy as np
from scipy.signal import lfilter

from benchmarks.common import SHARED
from bids_sgimme import SGIMME
from bids_sgimme.settings.signals import Extraction
from bids_sgimme.signals.fmri.confounds import read_confounds, regressors_of
from bids_sgimme.signals.fmri.denoise import denoise, motion_of
from tests.gimme.designs import abide_cc200, cni, qtab

PEOPLE, REGIONS, AUTOREGRESSION, SECONDS = 200, 10, 0.3, 2.0


def real_scans(designs: list[tuple]) -> None:
    """Regress other people's confounds out of scans, whose autocorrelation is then known."""
    length = max(len(censored) for _, censored in designs)
    for name, scans in {"CNI": cni(range(10)), "ABIDE": abide_cc200()[0], "QTAB": qtab()}.items():
        long = [scan[:, :REGIONS] for scan in scans if len(scan) >= length][:60]
        removed, censored = zip(*(designs[k % len(designs)] for k in range(len(long))), strict=True)
        before = [scan[: len(own)] for scan, own in zip(long, censored, strict=True)]
        after = list(map(denoise, before, removed, censored))
        for step, series, known in (
            ("before", before, None),
            ("after the regression", after, None),
            ("corrected", after, removed),
        ):
            measures = SGIMME(signal="bold").fit(series, removed_confounds=known).measures_
            print(f"  {name}, {step}: autocorrelation {measures['mean_inertia'].mean():.2f}")


def main() -> None:
    paths = sorted(SHARED.glob("data/halfpipe_ds000030/derivatives/fmriprep/*/func/*.tsv"))
    tables = {path: read_confounds(path) for path in paths}
    for strategy in ("none", "simple", "compcor"):
        settings, rng = Extraction(denoise_strategy=strategy), np.random.default_rng(1)
        designs = [
            (regressors_of(t, p, SECONDS, settings), motion_of(t, p, settings, False).censored)
            for p, t in tables.items()
        ]
        series, removed = [], []
        for k in range(PEOPLE):
            regressors, censored = designs[k % len(designs)]
            noise = rng.normal(size=(len(censored), REGIONS))
            values = lfilter([1], [1, -AUTOREGRESSION], noise, axis=0)
            series.append(denoise(values, regressors, censored))
            removed.append(regressors)
        print(f"{strategy}: {np.mean([own.shape[1] for own in removed]):.0f} regressors")
        for search in ("refined", "published"):
            model = SGIMME(search=search, signal="bold", subgroups=False)
            found = model.fit(series, removed_confounds=removed).paths_
            own = found["source"] == found["target"]
            print(
                f"  {search}: {(~own).sum() / PEOPLE:.2f} false paths a person, "
                f"mean autoregressive weight {found['beta'][own].mean():.3f}"
            )
        if strategy == "simple":
            real_scans(designs)


if __name__ == "__main__":
    main()
