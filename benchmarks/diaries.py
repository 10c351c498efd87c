"""What trends and short runs do to the default fit, on series without any cross path.

Run as ``python -m benchmarks.diaries``.
"""

import numpy as np
from scipy.signal import lfilter

from bids_sgimme import SGIMME

SAMPLES, PEOPLE, POINTS, VARIABLES, RHO = 10, 20, 120, 4, 0.35
TIME = np.linspace(-0.5, 0.5, POINTS)[:, None]
DRIFTS = {
    "none": 0 * TIME,
    "linear, 1 SD": TIME,
    "linear, 2 SD": 2 * TIME,
    "settling, 2 SD": 2 * np.exp(-5 * (TIME + 0.5)),
}


def noise(rng: np.random.Generator) -> np.ndarray:
    shocks = rng.normal(size=(POINTS + 30, VARIABLES)) * np.sqrt(1 - RHO**2)
    return lfilter([1], [1, -RHO], shocks, axis=0)[30:]


def measure(samples: list[list[object]], **options: object) -> str:
    false, own = [], []
    for series in samples:
        paths = SGIMME(subgroups=False, **options).fit(series).paths_
        cross = paths["source"] != paths["target"]
        false.append(cross.sum() / PEOPLE)
        own.append(paths["beta"][~cross].mean())
    return f"{np.mean(false):.2f} false paths a person, autoregression {np.mean(own):.2f}"


def main() -> None:
    rng = np.random.default_rng(2024)
    clean = [[noise(rng) for _ in range(PEOPLE)] for _ in range(SAMPLES)]
    for name, drift in DRIFTS.items():
        samples = [[own + drift * rng.choice([-1, 1], VARIABLES) for own in s] for s in clean]
        print(f"Drift {name}: {measure(samples)}; left in: {measure(samples, detrend='none')}")
    days = [[np.split(own, POINTS // 6) for own in sample] for sample in clean]
    print(f"Runs of six points: {measure(days)}")


if __name__ == "__main__":
    main()
