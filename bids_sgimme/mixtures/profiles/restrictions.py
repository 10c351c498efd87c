"""Fixed means, fixed variances and equal means of latent profiles."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.errors import OptionError
from bids_sgimme.mixtures.fitting.model import MAX_CLASSES
from bids_sgimme.settings.mixtures import Profiles

#: For classes 1, 2, ...: one value for every indicator, values by indicator, or None.
ByClass = Sequence[float | Mapping[str, float] | None]
#: The paper's sensitivity refits: one plausible pair of references, then three implausible.
PAPERS_REFITS = (0.0, 1.0, -1.0, 1.0, -2.0, 2.0, -1.0, -2.0)


def _position(name: str, names: list[str]) -> int:
    if name not in names:
        raise OptionError(f"A restriction names {name}, but the indicators are {', '.join(names)}.")
    return names.index(name)


def _number(value: Any) -> float:
    if not (isinstance(value, Real) and math.isfinite(value)):
        raise OptionError(f"A fixed mean or variance must be a number, not {value!r}.")
    return float(value)


def _grid(by_class: ByClass, names: list[str], n_classes: int) -> Floats:
    grid = np.full((n_classes, len(names)), np.nan)
    for row, given in zip(grid, by_class, strict=False):
        if isinstance(given, Mapping):
            for name, value in given.items():
                row[_position(name, names)] = _number(value)
        elif given is not None:
            row[:] = _number(given)
    return grid


@dataclass(frozen=True)
class Restrictions:
    """What a model of profiles may not choose freely. See ``LatentProfiles`` for the forms."""

    fixed_means: ByClass = ()
    fixed_variances: Mapping[str, float] | ByClass = field(default_factory=dict)
    equal_means: Sequence[Mapping[str, Sequence[Any]]] = ()

    def __post_init__(self) -> None:
        if isinstance(self.fixed_means, Mapping | str | Real):
            raise OptionError("fixed_means must be a list with an entry per class, like [-1, 1].")
        for tie in self.equal_means:
            named = isinstance(tie, Mapping) and set(tie) == {"classes", "indicators"}
            classes = set(tie["classes"]) if named else set()
            if len(classes) < 2 or not all(
                isinstance(k, Integral) and int(k) >= 1 for k in classes
            ):
                raise OptionError(
                    "Each entry of equal_means needs 'indicators' and two or more 'classes', "
                    f"counted from 1, unlike {tie!r}."
                )

    def __bool__(self) -> bool:
        return any(map(len, (self.fixed_means, self.fixed_variances, self.equal_means)))

    @property
    def fewest_classes(self) -> int:
        """The highest class that a restriction names."""
        variances = 1 if isinstance(self.fixed_variances, Mapping) else len(self.fixed_variances)
        tied = [k for tie in self.equal_means for k in tie["classes"]]
        return max(1, len(self.fixed_means), variances, *tied)

    def means(self, names: list[str], n_classes: int) -> tuple[Floats, Ints]:
        """Return class × indicator fixed values (NaN if free), and keys that tied means share."""
        if n_classes < self.fewest_classes:
            raise OptionError(
                f"The restrictions name class {self.fewest_classes}, but the model has only "
                f"{n_classes}. Ask for more classes, or restrict fewer."
            )
        values = _grid(self.fixed_means, names, n_classes)
        keys = np.arange(values.size).reshape(values.shape)
        for tie in self.equal_means:
            for name in tie["indicators"]:
                j = _position(name, names)
                tied = np.isin(keys[:, j], keys[np.array(tie["classes"]) - 1, j])
                fixed = np.unique(values[tied & ~np.isnan(values[:, j]), j])
                if len(fixed) > 1:
                    raise OptionError(
                        f"The means of {name} in classes {tie['classes']} are to be equal, but "
                        "are fixed at different values. Drop one of the restrictions."
                    )
                keys[tied, j] = keys[tied, j].min()
                values[tied, j] = fixed[0] if len(fixed) else np.nan
        return values, keys

    def variances(self, names: list[str], n_classes: int) -> Floats:
        """Return class × indicator fixed variances, NaN if free."""
        given = self.fixed_variances
        values = _grid(
            [given] * n_classes if isinstance(given, Mapping) else given, names, n_classes
        )
        if (values <= 0).any():
            raise OptionError("A fixed variance must be above 0.")
        return values

    def touches(self, names: list[str], n_classes: int) -> Flags:
        """Say which classes have restricted means."""
        values, keys = self.means(names, n_classes)
        return (np.isfinite(values) | (np.bincount(keys.ravel())[keys] > 1)).sum(axis=1) > 0


def _float(text: str, flag: str) -> float:
    try:
        return _number(float(str(text).replace("−", "-")))
    except ValueError:
        raise OptionError(f"--{flag} cannot read {text!r} as a number. See --help.") from None


def _by_class(entries: Sequence[str], flag: str) -> tuple[list[Any], dict[str, float]]:
    """Read VALUE and CLASS:INDICATOR=VALUE by class; return INDICATOR=VALUE apart."""
    classes: list[Any] = []
    everywhere = {}
    for entry in sorted(map(str, entries), key=lambda entry: "=" in entry):
        where, _, value = entry.rpartition("=")
        label, _, name = where.partition(":")
        if not where:
            classes.append(_float(value, flag))
        elif not (label.isdecimal() and name):
            everywhere[where] = _float(value, flag)
        elif 1 <= int(label) <= MAX_CLASSES:
            classes += [{} for _ in range(int(label) - len(classes))]
            if not isinstance(own := classes[int(label) - 1], dict):
                raise OptionError(f"--{flag} fixes class {label} twice. Drop one entry.")
            own[name] = _float(value, flag)
        else:
            raise OptionError(f"--{flag} {entry}: classes count from 1 to {MAX_CLASSES}.")
    return classes, everywhere


def parse_restrictions(settings: Profiles) -> Restrictions:
    """Read the restrictions as the command line gives them."""
    means, loose = _by_class(settings.fixed_means, "fixed-means")
    if loose:
        raise OptionError("--fixed-means takes numbers, or CLASS:INDICATOR=VALUE such as 1:iq=0.")
    variances, everywhere = _by_class(settings.fixed_variances, "fixed-variances")
    if variances and everywhere:
        raise OptionError("--fixed-variances must name a class in every entry, or in none.")
    ties: list[dict[str, list[Any]]] = []
    for entry in settings.equal_means:
        labels, _, names = entry.partition(":")
        if not (names and all(label.strip().isdecimal() for label in labels.split(","))):
            raise OptionError(f"--equal-means takes entries like 1,3:iq,memory, not {entry!r}.")
        classes = [int(label) for label in labels.split(",")]
        ties.append({"classes": classes, "indicators": [n.strip() for n in names.split(",")]})
    return Restrictions(means, variances or everywhere, ties)


def alternatives(chosen: Restrictions, values: Sequence[str]) -> dict[str, Restrictions]:
    """Return the sensitivity refits by name: other references, and each restriction lifted."""
    count = sum(isinstance(entry, Real) for entry in chosen.fixed_means)
    numbers = [_float(value, "sensitivity-means") for value in values]
    if numbers and (not count or len(numbers) % count):
        raise OptionError(
            f"--sensitivity-means needs sets of as many numbers as --fixed-means has ({count})."
        )
    numbers = numbers or (list(PAPERS_REFITS) if count == 2 else [])
    found = {}
    for first in range(0, len(numbers), max(count, 1)):
        own = numbers[first : first + count]
        name = "references at " + ", ".join(f"{value:g}" for value in own)
        found[name] = replace(chosen, fixed_means=[*own, *chosen.fixed_means[count:]])
    for name, given in vars(chosen).items():
        if len(given):
            found[f"without {name.replace('_', ' ')}"] = replace(chosen, **{name: ()})
    return found
