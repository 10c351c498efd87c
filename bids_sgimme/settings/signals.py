"""Settings of the scans, regions and people that enter an analysis."""

from dataclasses import dataclass
from pathlib import Path

from bids_sgimme.settings.base import NOT_NEGATIVE, POSITIVE, SHARE, Section, option


def is_on_disk(atlas: str) -> bool:
    """Say whether ``--atlas`` gives a file, a folder, or a folder and entities after a colon."""
    folder = atlas.rpartition(":")[0]
    if folder.lower() == "templateflow":
        return False
    return Path(atlas).exists() or bool(folder and Path(folder).is_dir())


@dataclass(frozen=True)
class Selection(Section):
    """Which scans to use."""

    participant_label: tuple[str, ...] = option(
        (),
        "People to process, with or without 'sub-'. Default: everyone.",
        aliases=("--participant_label",),
        metavar="LABEL",
    )
    session_label: tuple[str, ...] = option(
        (),
        "Sessions to process. Each is analysed separately. Default: all.",
        aliases=("--session-id",),
        metavar="LABEL",
    )
    task_id: tuple[str, ...] = option(
        (),
        "Tasks to process. Each is analysed separately. Default: all.",
        aliases=("-t",),
        metavar="LABEL",
    )
    pool_sessions: bool = option(False, "Analyse each person's sessions together, as runs.")
    pool_tasks: bool = option(False, "Analyse each person's tasks together, as runs.")
    separate_trs: bool = option(False, "Analyse fMRI runs separately for each repetition time.")
    space: str | None = option(
        None,
        "Template of the images to read. Default: that of the atlas, or else MNI152NLin2009cAsym, "
        "or else the only MNI152 space there is.",
    )
    bids_filter_file: Path | None = option(
        None,
        'JSON of entities to match, such as {"bold": {"acquisition": null, "feature": "corr"}}.',
        metavar="FILE",
    )
    fmriprep_dir: Path | None = option(
        None,
        "fMRIPrep folder with the motion of series that another pipeline denoised. Default: "
        "'fmriprep' beside BIDS_DIR.",
        metavar="DIR",
    )
    raw_dir: Path | None = option(
        None, "The raw BIDS dataset, for phenotypes, events and EEG.", metavar="DIR"
    )

    @property
    def participants(self) -> list[str]:
        """The ids that were asked for, sorted and with their prefix; none stands for everyone."""
        return sorted({f"sub-{label.removeprefix('sub-')}" for label in self.participant_label})


@dataclass(frozen=True)
class Regions(Section):
    """Regions."""

    atlas: str | None = option(
        None,
        "The regions: an image of labels or of probabilistic maps, a dlabel file, a table of "
        "coordinates, a BIDS atlas dataset (DIR or DIR:atlas-X), templateflow:atlas-X, or the "
        "name of an atlas. dosenbach2010, power2011 and seitzman2018 need no download. For time "
        "series without a header, give the table that names their columns. Default for images: "
        "the frontoparietal network of dosenbach2010.",
        metavar="NAME_OR_PATH",
    )
    atlas_labels: Path | None = option(
        None, "The table that names an atlas image's regions, if not beside it.", metavar="FILE"
    )
    regions: tuple[str, ...] = option(
        (),
        "Regions to model: names, networks, patterns such as '*Default*', or numbers counted "
        "from 1.",
        metavar="NAME",
    )
    average_networks: bool = option(
        False, "Model the mean of each network's chosen regions, in place of the regions."
    )
    max_missing: float = option(
        0.2,
        "A region is left out if more than this share of the people lack it. Otherwise the runs "
        "that lack it are left out.",
        rule=SHARE,
        metavar="SHARE",
    )


@dataclass(frozen=True)
class Extraction(Section):
    """Extraction and denoising."""

    radius: float = option(
        5.0,
        "Radius of spheres around coordinates.",
        rule=("above 0 and at most 30", lambda value: 0 < value <= 30),
        metavar="MM",
    )
    min_coverage: float = option(
        0.5, "Share of a region that must lie in the brain mask.", rule=SHARE, metavar="SHARE"
    )
    denoise_strategy: str = option(
        "simple",
        "nilearn's confound strategy. 'simple' is a cosine high-pass, 24 motion terms, white "
        "matter and CSF.",
        choices=("simple", "scrubbing", "compcor", "ica_aroma", "none"),
    )
    global_signal: bool = option(False, "Also regress out the mean signal of the brain.")
    compare_denoising: bool = option(
        False,
        "Repeat the tests under the strategies simple, scrubbing and compcor, each with and "
        "without the global signal. No image is read again.",
    )
    fd_thresh: float = option(
        0.5,
        "Censor volumes whose framewise displacement exceeds this; 0 censors none.",
        rule=NOT_NEGATIVE,
        metavar="MM",
    )
    dummy_scans: int | None = option(
        None,
        "Censor this many volumes at the start of each run. Default: those that fMRIPrep marks as "
        "not in steady state.",
        rule=NOT_NEGATIVE,
        metavar="N",
    )
    repetition_time: float | None = option(
        None,
        "Repetition time of the runs whose sidecars give none.",
        rule=POSITIVE,
        metavar="SECONDS",
    )


@dataclass(frozen=True)
class People(Section):
    """Who is analysed."""

    participants_file: Path | None = option(
        None, "A table of phenotypes. Default: participants.tsv, if there is one.", metavar="FILE"
    )
    min_time: float = option(
        240.0,
        "Leave out people with less uncensored data than this.",
        rule=NOT_NEGATIVE,
        metavar="SECONDS",
    )
    max_mean_fd: float | None = option(
        None,
        "Leave out runs whose mean framewise displacement exceeds this. For tables of time series, "
        "it is read from the phenotypes.",
        rule=POSITIVE,
        metavar="MM",
    )
    exclude: Path | None = option(
        None,
        "People or runs to leave out: one id or file name on each line, a table with "
        "participant_id and any of session, task and run, or an edited copy of *_quality.tsv.",
        metavar="FILE",
    )
    pool_trs: bool = option(
        False, "Analyse people together even if their repetition times, and so their lags, differ."
    )
