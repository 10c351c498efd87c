"""The pieces that a report is made of. The template knows only these."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from bids_sgimme.report.canvas import panels_svg


@dataclass(frozen=True)
class Picture:
    """A figure, which is also saved as ``name``.svg."""

    name: str
    caption: str
    svg: str
    wide: bool = False


@dataclass(frozen=True)
class Listing:
    """A table of text. A long one starts folded."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]


@dataclass(frozen=True)
class Chapter:
    """A heading, with what it found in plain sentences for the top of the page."""

    title: str
    findings: list[str] = field(default_factory=list)
    text: str = ""
    pictures: list[Picture] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)
    explorer: dict[str, Any] | None = None  #: the data of an interactive network


def picture(
    name: str,
    caption: str,
    draw: Callable[[Any], object],
    size: tuple[float, float],
    panels: int = 1,
) -> Picture:
    """Draw on one axes, or on an array of ``panels`` axes that spans the page."""
    return Picture(name, caption, panels_svg(draw, size, panels), wide=panels > 1)


def _text(value: Any) -> str:
    if pd.isna(value):
        return "n/a"
    if not isinstance(value, float):
        return str(value)
    if value.is_integer() or abs(value) >= 100:
        return f"{value:.0f}"
    return f"{value:.1e}" if abs(value) < 0.001 else f"{value:.3f}"


def listing(caption: str, table: pd.DataFrame, headings: dict[str, str]) -> Listing:
    """Format the columns that ``headings`` names."""
    table = table[list(headings)]
    rows = [[_text(value) for value in row] for row in table.itertuples(index=False)]
    numeric = [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]
    return Listing(caption, list(headings.values()), rows, numeric)
