"""What confound regression alone does to a search: unconnected regions, real confound tables.

python -m benchmarks.denoising
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.common import SHARED
from bids_sgimme.gimme.analysis import Analysis
from bids_sgimme.series import as_sample
from bids_sgimme.settings.gimme import Gimme
from bids_sgimme.settings.signals import Extraction
from bids_sgimme.signals.fmri.confounds import read_confounds, regressors_of
from bids_sgimme.signals.fmri.denoise import denoise, motion_of
from bids_sgimme.workers import Workers

PEOPLE, REGIONS, AUTOREGRESSION, SECONDS = 200, 10, 0.3, 2.0


def search(series: dict[str, np.ndarray], factors: dict[str, float]) -> pd.DataFrame:
    settings = Gimme(subgroups=False)
    analysis = Analysis(as_sample(series), settings, 0, Workers(), least_factors=factors)
    analysis.search_group()
    analysis.find_subgroups()
    return analysis.finish().paths


def main() -> None:
    paths = sorted(SHARED.glob("data/halfpipe_ds000030/derivatives/fmriprep/*/func/*.tsv"))
    tables = {path: read_confounds(path) for path in paths}
    for strategy in ("none", "simple", "compcor"):
        settings, rng = Extraction(denoise_strategy=strategy), np.random.default_rng(0)
        designs = [
            (regressors_of(t, p, SECONDS, settings), motion_of(t, p, settings, False).censored)
            for p, t in tables.items()
        ]
        series, factors = {}, {}
        for k in range(PEOPLE):
            regressors, censored = designs[k % len(designs)]
            noise = rng.normal(size=(len(censored), REGIONS))
            values = lfilter([1], [1, -AUTOREGRESSION], noise, axis=0)
            series[f"{k:03}"], kept = denoise(values, regressors, censored), (~censored).sum()
            factors[f"{k:03}"] = kept / (kept - regressors.shape[1])
        found, uncorrected = search(series, factors), search(series, {})
        own = found["source"] == found["target"]
        false = (uncorrected["source"] != uncorrected["target"]).sum() / PEOPLE
        print(
            f"{strategy}: {np.mean([d[0].shape[1] for d in designs]):.0f} regressors, "
            f"{(~own).sum() / PEOPLE:.2f} false paths a person ({false:.2f} uncorrected), "
            f"mean autoregressive weight {found['beta'][own].mean():.2f}"
        )


if __name__ == "__main__":
    main()
