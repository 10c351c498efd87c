"""Counts, lists and probabilities in sentences."""

import os
from collections.abc import Sequence

import pandas as pd

#: Sentences give no smaller probability. Tables do.
SMALLEST_P = 0.0001


def counted(count: int, one: str, many: str = "") -> str:
    """Return, for example, '1 path' or '2 paths'."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def joined(items: Sequence[object], word: str = "and") -> str:
    """Return, for example, 'a, b and c'."""
    *first, last = map(str, items)
    return f"{', '.join(first)} {word} {last}" if first else last


def sized(many: str, sizes: Sequence[int]) -> str:
    """Return, for example, '2 subgroups of 12 people each' or '2 subgroups, of 9 and 15 people'."""
    if len(set(sizes)) == 1:
        return f"{len(sizes)} {many} of {counted(sizes[0], 'person', 'people')} each"
    if len(sizes) > 6:
        return f"{len(sizes)} {many}, of {min(sizes):,} to {max(sizes):,} people"
    return f"{len(sizes)} {many}, of {joined([f'{size:,}' for size in sizes])} people"


def rounded_p(value: float) -> str | None:
    """Give a probability three digits, or two if it is small."""
    return None if pd.isna(value) else f"{value:.3g}" if value > 0.01 else f"{value:.2g}"


def p_equals(value: float, name: str = "p") -> str:
    """Return, for example, 'p = 0.002' or 'q < 0.0001'."""
    return f"{name} < {SMALLEST_P:g}" if value < SMALLEST_P else f"{name} = {rounded_p(value)}"


def short_names(names: Sequence[str]) -> list[str]:
    """Drop a long prefix that all names share, such as the atlas's own name."""
    prefix = os.path.commonprefix(list(names))  # noqa: RUF071 (these are not paths)
    cut = prefix.rfind("_") + 1
    return [name[cut:] for name in names] if cut > 8 and prefix not in names else list(names)


def moment_of(noun: str) -> str:
    """Return what a time point is called where a variable is called ``noun``."""
    return "prompt" if noun == "item" else "time point"
