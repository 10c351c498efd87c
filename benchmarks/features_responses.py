"""How well a known response to events is recovered, and how often noise passes for one."""

import itertools

import numpy as np
import pandas as pd
from scipy.signal import butter, lfilter, sosfiltfilt
from scipy.stats import gamma

from bids_sgimme import SGIMME
from bids_sgimme.core.compiled import Floats
from bids_sgimme.tasks.responses import canonical_shape

PEOPLE, LENGTH, TR = 30, 300, 2.0
SECONDS = np.arange(0, 17, TR)
#: Two seconds later than the canonical response.
TRUTH = gamma.pdf(SECONDS, 8) - gamma.pdf(SECONDS, 16) / 4


def person(design: str, filtered: bool, size: float, rng: np.random.Generator) -> pd.DataFrame:
    """Return five AR(.4) regions; the task adds this standard deviation to the first."""
    events = rng.random(LENGTH) < 0.12 if design == "events" else np.arange(LENGTH) % 20 < 10
    values = lfilter([1], [1, -0.4], rng.normal(size=(LENGTH, 5)), axis=0)
    evoked = np.convolve(events, TRUTH)[:LENGTH]
    values[:, 0] += size * evoked / evoked.std()
    if filtered:
        band = butter(2, (0.01, 0.08), "band", fs=1 / TR, output="sos")
        values = sosfiltfilt(band, values, axis=0)
    return pd.DataFrame(values, columns=list("ABCDE")).assign(task=events * 1.0)


def likeness(response: Floats) -> float:
    return float(np.corrcoef(response, TRUTH)[0, 1])


def main() -> None:
    rng, search = np.random.default_rng(0), SGIMME(convolve="task", tr=TR, stop="significance")
    usual = likeness(canonical_shape(SECONDS))
    print(f"The canonical response correlates {usual:.2f} with the truth.")
    for design, filtered in itertools.product(("events", "blocks"), (False, True)):
        search.fit([person(design, filtered, 0.6, rng) for _ in range(PEOPLE)])
        found = search.responses_.groupby("participant_id")["response"].agg(likeness)
        search.fit([person(design, filtered, 0.0, rng) for _ in range(PEOPLE)])
        claimed = search.responses_.dropna(subset="region")["participant_id"].nunique()
        print(
            f"{design}{', band-passed' * filtered}: median r = {found.median():.2f}; without a "
            f"response, {claimed} of {PEOPLE} people get one, with "
            f"{(search.paths_['source'] == 'task').sum()} task paths"
        )


if __name__ == "__main__":
    main()
