"""Settings of the plan for the next study."""

from dataclasses import dataclass

from bids_sgimme.core.errors import UsageError
from bids_sgimme.settings.base import Section, option

#: The least and the most of each list's values, and whether they are whole numbers.
_RANGES = {
    "sample_sizes": (10, 5000, True),
    "scan_lengths": (0.25, 10, False),
    "effect_sizes": (0, 10, False),
    "affected_connections": (1, 1_000_000, True),
}
MAX_VALUES = 20


@dataclass(frozen=True)
class Planning(Section):
    """Planning the next study."""

    sample_sizes: tuple[str, ...] = option(
        (),
        "Numbers of people in all, in two equal groups. Default: ten sizes from 20 to 1000.",
        metavar="N",
    )
    scan_lengths: tuple[str, ...] = option(
        (),
        "Lengths of each person's series, as multiples of the pilot's. Default: 0.5 1 2 4.",
        metavar="TIMES",
    )
    effect_sizes: tuple[str, ...] = option(
        (),
        "Differences between the groups, as Cohen's d at the pilot's length. Default: 0.2 0.5 0.8.",
        metavar="D",
    )
    affected_connections: tuple[str, ...] = option(
        (),
        "Numbers of connections that differ by that much. Default: one, and a twentieth of all.",
        metavar="N",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in _RANGES:
            self.numbers(name)

    def numbers(self, name: str) -> list[float]:
        """Return the distinct values of one of the lists, in rising order."""
        least, most, whole = _RANGES[name]
        try:
            values = sorted(set(map(float, getattr(self, name))))
            fit = all(least <= v <= most and (v.is_integer() or not whole) for v in values)
        except ValueError:
            fit = False
        if not fit or len(values) > MAX_VALUES:
            given = " ".join(map(str, getattr(self, name)))
            raise UsageError(
                f"--{name.replace('_', '-')} takes up to {MAX_VALUES} {'whole ' if whole else ''}"
                f"numbers from {least:,} to {most:,}, not {given}."
            )
        return values
