"""Made-up events, and responses to them, to plant in any series."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def blocks(seconds, duration=20.0, rest=24.0, start=14.0, name="go"):
    onsets = np.arange(start, seconds - duration, duration + rest)
    return pd.DataFrame({"onset": onsets, "duration": duration, "trial_type": name})


def trials(seconds, rng, name="go"):
    onsets = np.cumsum(rng.uniform(8, 24, int(seconds / 8)))
    onsets = onsets[onsets < seconds - 10]
    return pd.DataFrame({"onset": onsets, "duration": 2.0, "trial_type": name})


def any_events(seconds, rng):
    if rng.random() < 0.5:
        return trials(seconds, rng)
    duration = rng.choice([16.0, 20.0, 30.0])
    return blocks(seconds, duration, duration + rng.choice([0, 6, 14]), rng.uniform(5, 40))


def response(events, times, peak=5.0, adaptation=np.inf, offset=0.0):
    """Convolve with a gamma density. Activity may adapt within an event, and burst at its end."""
    fine = np.arange(-20, times[-1] + 1, 0.1)
    activity = np.zeros(len(fine))
    for onset, duration in zip(events["onset"], events["duration"], strict=True):
        since = fine - onset
        activity += ((since >= 0) & (since < duration)) * np.exp(-since.clip(0) / adaptation)
        activity += offset * ((since >= duration) & (since < duration + 1))
    lags = np.arange(0, 30, 0.1)
    shaped = np.convolve(activity, lags**5 * np.exp(-5 * lags / peak))[: len(fine)]
    return np.interp(times, fine, shaped / shaped.max())


def unusual_response(events, times, rng):
    return response(events, times, rng.uniform(3.5, 8), rng.uniform(3, 30), rng.uniform(0, 2))


def noise(rng, people=30, length=160, regions=4):
    """Slow fluctuations that neighbours share, under white noise that they do not."""
    slow = lfilter([0.6], [1, -0.8], rng.normal(size=(people, length + 30, regions)), axis=1)
    slow[:, :, -1] += slow[:, :, -2]
    return slow[:, 30:] + 0.7 * rng.normal(size=(people, length, regions))
