"""Settings of EEG cleaning and band power."""

import re
from dataclasses import dataclass
from pathlib import Path

from bids_sgimme.core.errors import UsageError
from bids_sgimme.settings.base import NOT_NEGATIVE, POSITIVE, SHARE, Section, option

#: Arnett and Flaherty's (2022). The gap between 7 and 8 Hz is theirs.
BANDS = ("delta=1-4", "theta=4-7", "alpha=8-12", "low_beta=12-16", "high_beta=16-21")
#: ICLabel's classes, in the order of its output.
COMPONENT_KINDS = ("brain", "muscle", "eye", "heart", "line", "channel", "other")
SCALP_REGIONS = ("frontal", "central", "temporal", "parietal", "occipital")
_RANGE = r"(\d+\.?\d*|\.\d+)-(\d+\.?\d*)"
_BAND = re.compile(rf"([A-Za-z][A-Za-z0-9_]*)={_RANGE}")
_TAKEN = re.compile(
    r"participant_id|theta_beta|channel|region|[xyz]|alpha_peak|alpha_asymmetry|aperiodic_.*"
    rf"|.*_(log|relative|periodic|{'|'.join(SCALP_REGIONS)})"
)


@dataclass(frozen=True)
class Eeg(Section):
    """EEG."""

    eeg_dir: Path | None = option(
        None,
        "The BIDS dataset with raw or cleaned EEG. Default: the first of BIDS_DIR, --raw-dir and "
        "the dataset around BIDS_DIR that has any.",
        metavar="DIR",
    )
    eeg_skip: bool = option(False, "Ignore EEG.")
    eeg_task: tuple[str, ...] = option(
        (),
        "EEG tasks to process. Each is analysed separately. Default: those of --task-id, or all.",
        metavar="LABEL",
    )
    eeg_events: tuple[str, ...] = option(
        (),
        "Measure only during these events, such as blocks of rest. Default: throughout.",
        metavar="NAME",
    )
    eeg_clean: str = option(
        "auto",
        "Whether to clean the recordings. 'auto' cleans all but those with names like proc-clean "
        "or desc-preproc.",
        choices=("auto", "yes", "no"),
    )
    eeg_montage: str | None = option(
        None,
        "Electrode positions: one of MNE's standard montages. Default: from the channels' names "
        "or electrodes.tsv.",
        metavar="NAME",
    )
    eeg_sampling_rate: int = option(
        250, "Faster recordings are downsampled to this.", rule=POSITIVE, metavar="HZ"
    )
    eeg_high_pass: float = option(0.3, "Lower edge of the filter.", rule=POSITIVE, metavar="HZ")
    eeg_low_pass: float = option(80.0, "Upper edge of the filter.", rule=POSITIVE, metavar="HZ")
    eeg_line_frequency: float | None = option(
        None,
        "Mains frequency; 0 removes no line noise. Default: the sidecar's, or both 50 and 60.",
        rule=NOT_NEGATIVE,
        metavar="HZ",
    )
    eeg_find_bad_channels: bool = option(
        True, "Look for noisy channels, besides those that are flat or marked bad."
    )
    eeg_max_bad_channels: float = option(
        0.3,
        "A recording with a larger share of bad channels is left out.",
        rule=SHARE,
        metavar="SHARE",
    )
    eeg_reference: str = option(
        "average",
        "The reference after cleaning: the average of the channels, or as recorded.",
        choices=("average", "recorded"),
    )
    eeg_ica: bool = option(True, "Remove artefacts by extended infomax ICA and ICLabel.")
    eeg_ica_remove: tuple[str, ...] = option(
        ("eye", "heart", "line"),
        f"Kinds of component to remove, of {', '.join(COMPONENT_KINDS[1:])}.",
        metavar="KIND",
    )
    eeg_ica_threshold: float = option(
        0.8,
        "A component is removed if ICLabel gives it at least this probability of being an "
        "artefact.",
        rule=SHARE,
        metavar="P",
    )
    eeg_components: Path | None = option(
        None,
        "Your own decisions on components: a table with file, component and status (kept or "
        "removed), such as an edited copy of group/*_desc-eeg_components.tsv.",
        metavar="FILE",
    )
    eeg_save_cleaned: bool = option(
        False, "Also write each cleaned recording and its ICA, as FIF files that MNE opens."
    )
    eeg_max_amplitude: float = option(
        500.0,
        "Reject a window in which a cleaned channel spans more than this; 0 rejects none.",
        rule=NOT_NEGATIVE,
        metavar="MICROVOLTS",
    )
    eeg_bands: tuple[str, ...] = option(
        BANDS,
        "Frequency bands in Hz. Each includes its lower edge and excludes its upper one.",
        metavar="NAME=LO-HI",
    )
    eeg_anchor_bands: bool = option(
        False,
        "Shift the bands to each person's alpha rhythm, by multiplying all edges by the alpha "
        "peak divided by 10 Hz.",
    )
    eeg_aperiodic_range: str = option(
        "2-35", "Frequencies in Hz to which the aperiodic background is fitted.", metavar="LO-HI"
    )
    eeg_window: float = option(
        2.0, "Length of the windows of spectra and band power.", rule=POSITIVE, metavar="SECONDS"
    )
    eeg_series_window: float | None = option(
        None,
        "Length of the windows in which power is followed for the networks; one window is one "
        "lag. Default: half of --eeg-window, or all of it if a band is too narrow for that.",
        rule=POSITIVE,
        metavar="SECONDS",
    )
    eeg_min_time: float = option(
        30.0,
        "Leave out people with less usable EEG than this.",
        rule=NOT_NEGATIVE,
        metavar="SECONDS",
    )
    eeg_series: str = option(
        "bands",
        "The variables of the networks: 'bands' for all bands over the whole scalp, a band's name "
        "for that band in five areas of the scalp, or 'none' for no networks.",
        metavar="WHICH",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        windows = {"--eeg-window": self.eeg_window, "--eeg-series-window": self.series_window}
        _ = self.aperiodic_range
        for name, (low, high) in self.bands.items():
            for flag, seconds in windows.items():
                if min(low, high - low) * seconds < 1:
                    raise UsageError(
                        f"Windows of {seconds:g} s resolve steps of {1 / seconds:g} Hz, too "
                        f"coarse for the band {name}. Lengthen {flag}, or change the band."
                    )
            passed = self.eeg_high_pass <= low and high <= self.eeg_low_pass
            if self.eeg_clean != "no" and not passed:
                raise UsageError(
                    f"The band {name} is outside the filter's {self.eeg_high_pass:g}–"
                    f"{self.eeg_low_pass:g} Hz. Change it, --eeg-high-pass or --eeg-low-pass."
                )
        for flag, values, allowed in (
            ("--eeg-series", [self.eeg_series], ("bands", "none", *self.bands)),
            ("--eeg-ica-remove", self.eeg_ica_remove, COMPONENT_KINDS[1:]),
        ):
            if unknown := sorted(set(values) - set(allowed)):
                raise UsageError(f"{flag} takes {', '.join(allowed)}, not {unknown[0]!r}.")

    @property
    def series_window(self) -> float:
        """Seconds in a window of the networks' series. Half a window lets a minute suffice."""
        finest = min(min(low, high - low) for low, high in self.bands.values())
        half = self.eeg_window / 2
        return self.eeg_series_window or (half if finest * half >= 1 else self.eeg_window)

    @property
    def aperiodic_range(self) -> tuple[float, float]:
        """The lowest and highest frequency of the aperiodic fit."""
        match = re.fullmatch(_RANGE, self.eeg_aperiodic_range)
        if not match or not 0 < float(match[1]) < float(match[2]):
            raise UsageError(
                f"--eeg-aperiodic-range takes Hz as in 2-35, not {self.eeg_aperiodic_range!r}."
            )
        return float(match[1]), float(match[2])

    @property
    def bands(self) -> dict[str, tuple[float, float]]:
        """Each band's edges in Hz."""
        bands: dict[str, tuple[float, float]] = {}
        for text in self.eeg_bands or ("",):
            match = _BAND.fullmatch(text)
            if not match or float(match[2]) >= float(match[3]):
                raise UsageError(f"--eeg-bands takes bands such as alpha=8-12, not {text!r}.")
            if match[1] in (*bands, "bands", "none") or _TAKEN.fullmatch(match[1]):
                raise UsageError(f"--eeg-bands: the name {match[1]} is taken. Choose another.")
            bands[match[1]] = float(match[2]), float(match[3])
        return bands
