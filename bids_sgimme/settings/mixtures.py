"""Settings of latent profiles and trajectories."""

import math
from dataclasses import dataclass

from bids_sgimme.core.errors import UsageError
from bids_sgimme.settings.base import POSITIVE, Section, option, whole
from bids_sgimme.settings.tables import missing_values_option

PROFILE_STRUCTURES = ("pooled", "free", "shared_full", "free_full")
GROWTH_STRUCTURES = ("shared", "free", "free_random", "lcga")


CLASSES, STARTS = whole(1, 50), whole(1, 100_000)


def _check_structures(name: str, given: tuple[str, ...], known: tuple[str, ...]) -> None:
    if isinstance(given, str) or not set(given) <= set(known):
        raise UsageError(f"{name} must list some of {', '.join(known)}, not {given!r}.")


@dataclass(frozen=True)
class Classes(Section):
    """What both kinds of classes are related to."""

    outcomes: tuple[str, ...] = option(
        (),
        "Columns to compare between the latent classes, allowing for uncertain membership.",
        metavar="COLUMN",
    )
    covariates: tuple[str, ...] = option(
        (),
        "Columns that predict latent classes. For trajectories, they also act on the intercept "
        "and the slope.",
        metavar="COLUMN",
    )
    class_draws: int = option(
        20,
        "How often everyone's class is drawn for the pseudo-class method.",
        rule=whole(2, 10_000),
        metavar="N",
    )
    lrt_replicates: int | None = option(
        None,
        "The most samples of the bootstrap likelihood-ratio test; 0 for no test. Default: 99 for "
        "up to 1,000 people, and 0 for more.",
        rule=whole(0, 100_000),
        metavar="N",
    )
    as_published: bool = option(
        False, "Choose the number of latent classes by BIC, with no test that they exist."
    )
    id_column: str | None = option(
        None,
        "The column of TABLE that names the people. Default: participant_id, subject or id.",
        metavar="COLUMN",
    )
    missing_values: tuple[str, ...] = missing_values_option()


@dataclass(frozen=True)
class Profiles(Classes):
    """Latent profiles."""

    indicators: tuple[str, ...] = option(
        (),
        "Columns to find profiles in: names, or patterns such as 'eeg:*'. Default for TABLE: "
        "every column that has no other role.",
        metavar="COLUMN",
    )
    n_profiles: int | None = option(
        None,
        "Describe this many profiles, whatever the evidence. Default: as many as are separated by "
        "gaps.",
        rule=CLASSES,
        metavar="K",
    )
    max_profiles: int = option(8, "Fit from 1 to this many profiles.", rule=CLASSES, metavar="K")
    profile_structure: tuple[str, ...] = option(
        (),
        "Variances within the profiles: pooled, free, shared_full or free_full. Give several to "
        "compare them. Default: pooled.",
        metavar="NAME",
    )
    profile_starts: int = option(
        1000, "Random starts of each profile model.", rule=STARTS, metavar="N"
    )
    standardize_indicators: bool = option(
        True, "Z-score the indicators. Fixed means and variances are then in z-scores too."
    )
    reverse_indicators: tuple[str, ...] = option(
        (), "Indicators to reverse, so that higher is better on all.", metavar="COLUMN"
    )
    winsorize: float | None = option(
        None,
        "Clip the indicators at this many standard deviations from their means.",
        rule=POSITIVE,
        metavar="SD",
    )
    fixed_means: tuple[str, ...] = option(
        (),
        "Reference profiles: '-0.5 0.5' fixes all means of classes 1 and 2, and "
        "CLASS:INDICATOR=VALUE fixes one.",
        metavar="MEAN",
    )
    fixed_variances: tuple[str, ...] = option(
        (),
        "Variances to fix, as INDICATOR=VALUE or CLASS:INDICATOR=VALUE.",
        metavar="VARIANCE",
    )
    equal_means: tuple[str, ...] = option(
        (),
        "Means to hold equal. '1,3:iq,memory' gives classes 1 and 3 the same mean of iq, and of "
        "memory.",
        metavar="TIE",
    )
    sensitivity_means: tuple[str, ...] = option(
        (),
        "Other values for the reference profiles, with which the model is fitted again as a "
        "check. List one set after the other. Default for two references: 0 1 -1 1 -2 2 -1 -2.",
        metavar="MEAN",
    )
    joint_indicators: tuple[str, ...] = option(
        (),
        "Further indicators of another kind, such as EEG. A joint model shows whether the "
        "profiles remain when they are added.",
        metavar="COLUMN",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_structures("profile_structure", self.profile_structure, PROFILE_STRUCTURES)


@dataclass(frozen=True)
class Growth(Classes):
    """Trajectories."""

    follow: tuple[str, ...] = option(
        (),
        "The column to follow over time, or one column for each visit. Default for TABLE: y, or "
        "the only column that has no other role.",
        metavar="COLUMN",
    )
    visit_time: tuple[str, ...] = option(
        (),
        "The column of times or dates. If the table has a column for each visit, give a number or "
        "a column for each. Default: time, age, acq_time or date; or 0, 1, 2 and so on.",
        aliases=("--time",),
        metavar="COLUMN",
    )
    time_origin: float | None = option(
        None,
        "The time that intercepts refer to. Default: 0 if it is within the observed times, and "
        "otherwise the usual time of the first visit. Dates count as years since a person's first.",
        rule=("that is finite", math.isfinite),
        metavar="TIME",
    )
    n_trajectories: int | None = option(
        None,
        "Describe this many classes, whatever the evidence. Default: as many as are separated by "
        "gaps.",
        rule=CLASSES,
        metavar="K",
    )
    max_trajectories: int = option(
        5, "Fit from 1 to this many trajectory classes.", rule=CLASSES, metavar="K"
    )
    growth_curve: str = option(
        "auto",
        "The shape of each class's mean over time. auto chooses by BIC; with --as-published it "
        "is linear.",
        choices=("auto", "linear", "quadratic", "spline"),
    )
    growth_structure: tuple[str, ...] = option(
        (),
        "Variances within the classes: shared, free, free_random or lcga. Give several to compare "
        "them. Default: shared.",
        metavar="NAME",
    )
    growth_starts: int = option(
        100, "Random starts of each growth mixture.", rule=STARTS, metavar="N"
    )
    compare_methods: bool = option(
        True, "Also cluster the visits by a finite mixture, by k-means, and by baseline k-means."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_structures("growth_structure", self.growth_structure, GROWTH_STRUCTURES)
