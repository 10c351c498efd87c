"""False and true paths in EEG networks, peaks and exponents, and time beside a plain MNE script.

python -m benchmarks.eeg networks [SAMPLES [SECONDS [CLEANED]]] | spectra | speed

CLEANED is the output of a run with --eeg-save-cleaned. Its recordings are phase-randomised.
"""

import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import mne
import numpy as np
import pandas as pd
from scipy.signal import resample_poly, welch

from benchmarks.common import SHARED
from bids_sgimme import SGIMME, ergodicity_test
from bids_sgimme.io.eeg import find_recordings
from bids_sgimme.settings.eeg import SCALP_REGIONS, Eeg
from bids_sgimme.settings.signals import Selection
from bids_sgimme.signals.eeg.aperiodic import fit_spectrum
from bids_sgimme.signals.eeg.power import unmixed_series
from bids_sgimme.signals.eeg.recording import Recording
from bids_sgimme.signals.eeg.saved import RecordingJob
from tests.signals.eeg import simulation as simulate

PEOPLE, RATE, SEED = 20, 50, 2028
#: The pair that 'coupled' joins, in each kind of series.
PLANTED = {"bands": {"theta", "alpha"}, "alpha": {"frontal", "occipital"}}


def series_of(recording: Recording) -> dict[str, pd.DataFrame]:
    table = unmixed_series(recording, Eeg().bands, Eeg(), by_region=["alpha"])
    regional = table[[f"alpha_{region}" for region in SCALP_REGIONS]]
    return {"bands": table[list(Eeg().bands)], "alpha": regional.set_axis(SCALP_REGIONS, axis=1)}


def cleaned_recordings(folder: Path, seconds: int) -> Iterator[Recording]:
    for path in sorted(folder.glob("sub-*/eeg/*task-rest_desc-clean_eeg.fif")):
        raw = mne.io.read_raw(path, verbose="ERROR")
        data = raw.get_data(units="uV", reject_by_annotation="omit", verbose="ERROR")
        data = resample_poly(data, RATE, round(raw.info["sfreq"]), axis=1)[:, : seconds * RATE]
        positions = np.array([channel["loc"][:3] for channel in raw.info["chs"]])
        yield Recording(data, RATE, raw.ch_names, [(0, data.shape[1])], positions)


def sample_of(kind: str, seconds: int, real: list[Recording], rng: np.random.Generator) -> list:
    if kind == "phase-randomised":
        chosen = [real[k] for k in rng.permutation(len(real))[:PEOPLE]]
        copies = [(own, simulate.phase_randomised(own.data, rng)) for own in chosen]
        return [Recording(data, RATE, own.names, own.spans, own.positions) for own, data in copies]
    names, places = list(simulate.CHANNELS), simulate.electrode_positions()
    people = (simulate.simulate_sources(kind, seconds, rng, RATE) for _ in range(PEOPLE))
    return [Recording(data, RATE, names, [(0, seconds * RATE)], places) for data in people]


def outcome(series: dict[str, pd.DataFrame], planted: set[str]) -> dict[str, bool]:
    paths = SGIMME().fit(series).paths_.query("level != 'individual' and source != target")
    pairs = [{row.source, row.target} for row in paths.itertuples()]
    return {
        "planted pair": planted in pairs,
        "other shared path": any(pair != planted for pair in pairs),
    }


def networks(samples: str = "30", seconds: str = "180", cleaned: str = "") -> None:
    real = list(cleaned_recordings(Path(cleaned), int(seconds))) if cleaned else []
    kinds = ["noise", "harmonic", "independent", "coupled"]
    kinds += ["phase-randomised"] if real else []
    warnings.simplefilter("ignore")  # of empty networks, which is what most of these should have
    for kind in kinds:
        rows = []
        for k in range(int(samples)):
            rng = np.random.default_rng([SEED, kinds.index(kind), int(seconds), k])
            people = [series_of(own) for own in sample_of(kind, int(seconds), real, rng)]
            for which, planted in PLANTED.items():
                series = {f"p{n:02}": own[which] for n, own in enumerate(people)}
                row = outcome(series, planted if kind == "coupled" else set())
                if kind == "phase-randomised" and which == "alpha":
                    row["not ergodic"] = ergodicity_test(series, eii_repeats=0).p_value <= 0.05
                rows.append({"series": which} | row)
        print(
            f"{kind}, of {samples}:",
            pd.DataFrame(rows).groupby("series").sum(min_count=1),
            sep="\n",
            flush=True,
        )


def spectra() -> None:
    """Peaks from 7 to 12.5 Hz and exponents from 0.5 to 2.3, in a minute of EEG."""
    rng, count, rows = np.random.default_rng(SEED), 60 * simulate.RATE, []
    steps, pattern = np.fft.rfftfreq(count, 1 / simulate.RATE), simulate.scalp_pattern("Pz")
    for _ in range(50):
        peak, exponent = rng.uniform(7, 12.5), rng.uniform(0.5, 2.3)
        white, slow = np.fft.rfft(rng.normal(size=count)), simulate.slow_fluctuation(60, rng)
        shapes = {
            "rhythm with a harmonic": simulate.simulate_rhythm(
                np.exp(0.3 * slow), peak, rng, harmonic=0.2
            ),
            "Gaussian peak": np.fft.irfft(white * np.exp(-(((steps - peak) / 1.6) ** 2))),
            "damped oscillator": np.fft.irfft(white / np.abs(steps**2 - peak**2 + 1j * steps)),
        }
        size = np.sqrt(15 * peak**-exponent * 10 ** rng.uniform(0.4, 1.8)) / pattern.std()
        for shape, source in shapes.items():
            data = simulate.simulate_background(60, rng, exponent)
            data += size * pattern[:, None] * source / source.std()
            frequencies, density = welch(data, simulate.RATE, "hamming", 2 * simulate.RATE)
            fit = fit_spectrum(frequencies, density.mean(axis=0), Eeg().aperiodic_range)
            rows.append((shape, abs(fit.alpha_peak - peak), abs(fit.exponent - exponent)))
    errors = pd.DataFrame(rows, columns=["shape", "peak", "exponent"]).fillna(np.inf)
    print(errors.groupby("shape").agg(["median", "max"]).round(3))
    print(
        "Within 0.25 Hz and 0.1:",
        errors.assign(both=errors.eval("peak <= 0.25 and exponent <= 0.1"))
        .groupby("shape")["both"]
        .sum(),
    )


def plain_script(path: Path) -> None:
    """The same steps with the libraries' defaults. It draws and writes nothing."""
    from fooof import FOOOF
    from mne_icalabel.iclabel import iclabel_label_components
    from pyprep import NoisyChannels

    raw = mne.io.read_raw(path, preload=True).pick(range(19))
    raw.rename_channels(lambda name: name.removeprefix("EEG ")).set_montage("colin27_1020")
    raw.resample(250).notch_filter(50, method="spectrum_fit", filter_length="10s")
    wide = raw.copy().filter(1, 100)
    finder = NoisyChannels(wide, do_detrend=False, random_state=0)
    finder.find_bad_by_deviation()
    finder.find_bad_by_hfnoise()
    finder.find_bad_by_correlation(frac_bad=0.1)
    for own in (wide, raw.filter(0.3, 80)):
        own.info["bads"] = finder.bad_by_correlation
        own.interpolate_bads().set_eeg_reference()
    how = {"method": "picard", "fit_params": {"ortho": False, "extended": True}}
    ica = mne.preprocessing.ICA(18 - len(finder.bad_by_correlation), random_state=0, **how).fit(
        wide
    )
    eyes = iclabel_label_components(wide, ica, backend="onnx")[:, 2] >= 0.8
    epochs = mne.make_fixed_length_epochs(
        ica.apply(raw, exclude=np.flatnonzero(eyes)), 2, overlap=1
    )
    spectrum = epochs.compute_psd("welch", n_fft=500, window="hamming")
    FOOOF((1, 8), 6, 0.1).fit(spectrum.freqs, spectrum.get_data().mean(axis=(0, 1)), (2, 35))


def _cpu(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def speed() -> None:
    """CPU seconds for a recording: ours with its tables and figures. The first warms both up."""
    mne.set_log_level("ERROR")
    rows = []
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True):
        for k, path in enumerate(sorted(SHARED.glob("data/eeg/eegmat/*.edf"))[1:8]):
            root = Path(folder, str(k))
            (root / "sub-01/eeg").mkdir(parents=True)
            (root / "sub-01/eeg/sub-01_task-rest_eeg.edf").symlink_to(path.absolute())
            (source,) = find_recordings(root, Selection(), ())
            job = RecordingJob(source, Eeg(eeg_line_frequency=50), 0, source.root, root / "out")
            rows.append((path.name, _cpu(job.write), _cpu(plain_script, path)))
    table = pd.DataFrame(rows[1:], columns=["file", "ours", "plain"])
    print(table.round(2), f"Ratio: {table['ours'].sum() / table['plain'].sum():.2f}", sep="\n")


if __name__ == "__main__":
    {"networks": networks, "spectra": spectra, "speed": speed}[sys.argv[1]](*sys.argv[2:])
