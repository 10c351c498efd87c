"""Every setting, defined once. Flags, TOML keys and the options page follow from these."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from numbers import Real
from pathlib import Path
from typing import Any

from bids_sgimme.errors import UsageError

#: What a value must be, in words, and the test of it.
Rule = tuple[str, Callable[[Any], bool]]

SHARE: Rule = ("between 0 and 1", lambda value: 0 <= value <= 1)
PROBABILITY: Rule = ("above 0 and below 1", lambda value: 0 < value < 1)
POSITIVE: Rule = ("above 0", lambda value: 0 < value < math.inf)
NOT_NEGATIVE: Rule = ("0 or more", lambda value: 0 <= value < math.inf)


def option(
    default: Any,
    text: str,
    *,
    aliases: tuple[str, ...] = (),
    choices: tuple[str, ...] | None = None,
    rule: Rule | None = None,
    metavar: str | None = None,
) -> Any:
    """Declare a setting with its help text. Its flag is its name with hyphens."""
    about = {"help": text, "aliases": aliases, "choices": choices, "rule": rule, "metavar": metavar}
    return field(default=default, metadata=about)


@dataclass(frozen=True)
class Section:
    """A group of settings that checks itself. Its docstring is its heading in the help."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            choices, rule = setting.metadata["choices"], setting.metadata["rule"]
            if value is None and setting.default is None:
                continue
            if choices is not None and value not in choices:
                allowed = "one of " + ", ".join(map(repr, choices))
            elif rule is not None and not (isinstance(value, Real) and rule[1](value)):
                allowed = f"a number {rule[0]}"
            elif setting.type is bool and value not in (True, False):
                allowed = "true or false"
            else:
                continue
            raise UsageError(f"{setting.name} must be {allowed}, not {value!r}.")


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
        "Sessions to process; each is analysed apart.",
        aliases=("--session-id",),
        metavar="LABEL",
    )
    task_id: tuple[str, ...] = option(
        (), "Tasks to process; each is analysed apart.", aliases=("-t",), metavar="LABEL"
    )
    space: str = option("MNI152NLin2009cAsym", "Space of the preprocessed images.")
    bids_filter_file: Path | None = option(
        None,
        'JSON of entities to match, such as {"bold": {"acquisition": null, "feature": "corr"}}.',
        metavar="FILE",
    )
    fmriprep_dir: Path | None = option(
        None,
        "fMRIPrep folder with the motion of ready-made time series. Default: 'fmriprep' beside "
        "BIDS_DIR.",
        metavar="DIR",
    )
    raw_dir: Path | None = option(None, "The raw BIDS dataset, for phenotypes.", metavar="DIR")


@dataclass(frozen=True)
class Regions(Section):
    """Regions."""

    atlas: str | None = option(
        None,
        "A label image with its .tsv beside it, or dosenbach2010. For time series without a "
        "header, that .tsv names the columns. Default for images: the frontoparietal network "
        "of dosenbach2010.",
        metavar="NAME_OR_PATH",
    )
    regions: tuple[str, ...] = option(
        (),
        "Regions to model: names, networks, patterns such as '*Default*', or numbers counted "
        "from 1.",
        metavar="NAME",
    )
    max_missing: float = option(
        0.2,
        "A region that more than this share of people lack is dropped; otherwise those people are.",
        rule=SHARE,
        metavar="SHARE",
    )


@dataclass(frozen=True)
class Extraction(Section):
    """Extraction and denoising."""

    radius: float = option(
        5.0, "Radius of spheres around coordinates.", rule=POSITIVE, metavar="MM"
    )
    min_coverage: float = option(
        0.5, "Share of a region that must lie in the brain mask.", rule=SHARE, metavar="SHARE"
    )
    denoise_strategy: str = option(
        "simple",
        "nilearn's confound strategy. 'simple' is a cosine high-pass, 24 motion terms, white "
        "matter and CSF.",
        choices=("simple", "scrubbing", "compcor", "none"),
    )
    fd_thresh: float = option(
        0.5,
        "Censor volumes whose framewise displacement exceeds this; 0 censors none.",
        rule=NOT_NEGATIVE,
        metavar="MM",
    )
    dummy_scans: int | None = option(
        None,
        "Censor this many first volumes. Default: those that fMRIPrep marks as not steady.",
        rule=NOT_NEGATIVE,
        metavar="N",
    )


@dataclass(frozen=True)
class Tables(Section):
    """Reading the tables."""

    pattern: str | None = option(
        None,
        "Where each person's table is, such as '{id}/timeseries.csv'. Several files for one id "
        "are runs. Default: every table in FOLDER, named by its id.",
    )
    regions_in: str = option(
        "auto",
        "Where the regions are. 'auto' takes columns, and asks if the tables look transposed.",
        choices=("auto", "columns", "rows"),
    )
    header: str = option(
        "auto", "Whether the tables name their regions.", choices=("auto", "yes", "no")
    )
    tr: str | None = option(
        None,
        "Seconds between time points, or the phenotype column that holds them. Without it, "
        "checks in seconds are not made.",
        metavar="SECONDS_OR_COLUMN",
    )


@dataclass(frozen=True)
class People(Section):
    """Who is analysed."""

    participants_file: Path | None = option(
        None, "A table of phenotypes. Default: participants.tsv, if there is one.", metavar="FILE"
    )
    min_time: float = option(
        240.0, "Uncensored time that a person needs.", rule=NOT_NEGATIVE, metavar="SECONDS"
    )
    pool_trs: bool = option(
        False, "Analyse people together even if their repetition times, and so their lags, differ."
    )


@dataclass(frozen=True)
class Gimme(Section):
    """S-GIMME."""

    subgroups: bool = option(True, "Look for subgroups of people.")
    stop: str = option(
        "standard",
        "When a person's search ends: at excellent fit or no significant path (standard), only "
        "at no significant path (significance), or only at excellent fit (model fit, as in R).",
        choices=("standard", "significance", "model fit"),
    )
    group_cutoff: float = option(
        0.75,
        "Share of people for whom a group path must be significant.",
        rule=SHARE,
        metavar="SHARE",
    )
    subgroup_cutoff: float = option(
        0.75, "The same within a subgroup. The paper used 0.51.", rule=SHARE, metavar="SHARE"
    )
    alpha: float = option(0.05, "Significance level, before correction.", rule=PROBABILITY)


@dataclass(frozen=True)
class Execution(Section):
    """Running."""

    nprocs: int | None = option(
        None,
        "Processes and threads to use. Default: the CPUs that this job may use.",
        aliases=("--nthreads", "--n-cpus", "--n_cpus"),
        rule=POSITIVE,
        metavar="N",
    )
    random_seed: int = option(0, "Seed of all resampling.", rule=NOT_NEGATIVE, metavar="N")


@dataclass(frozen=True)
class Workflow(Section):
    """The nipype workflow."""

    work_dir: Path | None = option(
        None, "Where nipype works. Default: a temporary folder.", aliases=("-w",), metavar="DIR"
    )
    stop_on_first_crash: bool = option(False, "Stop at once if a step crashes.")


@dataclass(frozen=True)
class Simulation(Section):
    """The design of Gates et al. (2017)."""

    n_people: int = option(50, "People.", rule=POSITIVE, metavar="N")
    n_subgroups: int = option(2, "Subgroups; 1 for none.", rule=POSITIVE, metavar="N")
    unequal: bool = option(False, "Put half of the people in the first subgroup.")
    n_regions: int = option(10, "Regions.", rule=POSITIVE, metavar="N")
    n_timepoints: int = option(200, "Time points a person.", rule=POSITIVE, metavar="N")
    group_paths: int = option(10, "Paths that everyone has.", rule=NOT_NEGATIVE, metavar="N")
    subgroup_paths: int = option(6, "Paths of each subgroup.", rule=NOT_NEGATIVE, metavar="N")
    individual_paths: int = option(4, "Paths of each person.", rule=NOT_NEGATIVE, metavar="N")
    strength: float = option(
        0.5, "Weight of contemporaneous paths; lagged ones get its negative.", rule=PROBABILITY
    )
    autoregression: float = option(0.6, "Weight of the autoregressive paths.", rule=PROBABILITY)


@dataclass(frozen=True)
class Settings:
    """All settings of a run. Field names are the TOML tables."""

    selection: Selection = Selection()
    regions: Regions = Regions()
    extraction: Extraction = Extraction()
    tables: Tables = Tables()
    people: People = People()
    gimme: Gimme = Gimme()
    simulation: Simulation = Simulation()
    execution: Execution = Execution()
    workflow: Workflow = Workflow()


#: The sections that each command takes.
COMMAND_SECTIONS = {
    "app": ("selection", "regions", "extraction", "people", "gimme", "execution", "workflow"),
    "fit": ("tables", "regions", "people", "gimme", "execution"),
    "simulate": ("simulation", "execution"),
    "demo": ("execution",),
}
