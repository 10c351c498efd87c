"""The pieces that a report is made of. The template knows only these."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from bids_sgimme.report.canvas import panels_svg
from bids_sgimme.report.sketch import Sketch, side_by_side
from bids_sgimme.report.wording import rounded_p

#: How firmly the data support an answer. "none" is for "no evidence of ...", and "descriptive"
#: for an answer that no test stands behind.
Strength = Literal["strong", "moderate", "weak", "none", "descriptive"]


@dataclass(frozen=True)
class Verdict:
    """A question and its answer, for the first screen and the opening of a chapter."""

    question: str  #: "Are there subgroups?"
    answer: str  #: one short sentence: "Yes: 2 subgroups, of 14 and 10 people."
    strength: Strength = "descriptive"
    evidence: str = ""  #: the figures behind it: "p = 0.002, 499 simulated samples"


@dataclass(frozen=True)
class Picture:
    """A figure, which is also saved as ``name``.svg."""

    name: str
    caption: str
    svg: str
    wide: bool = False
    view: str = ""  #: the name of its tab, if it has other views
    other_views: tuple["Picture", ...] = ()

    @property
    def views(self) -> tuple["Picture", ...]:
        """Itself and its other views."""
        return (self, *self.other_views)


@dataclass(frozen=True)
class Listing:
    """A table of text. A long one starts folded."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    flags: dict[int, str] = field(default_factory=dict)  #: why a row is marked, by its position
    person_column: int | None = None  #: its cells link to the people's pages

    @property
    def noted_rows(self) -> list[list[str]]:
        """The rows, with a last cell that says why a row is marked, if any is."""
        if not self.flags:
            return self.rows
        return [[*row, self.flags.get(k, "")] for k, row in enumerate(self.rows)]


@dataclass(frozen=True)
class Chapter:
    """A heading, its conclusion, and the evidence for it."""

    title: str
    findings: list[str] = field(default_factory=list)  #: sentences that follow the verdicts
    text: str = ""  #: how to read the chapter
    pictures: list[Picture] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)
    explorer: dict[str, Any] | None = None  #: the data of an interactive network
    verdicts: list[Verdict] = field(default_factory=list)  #: also on the first screen
    cautions: list[str] = field(default_factory=list)  #: also on the first screen
    diagnostic: bool = False  #: folded, after the results
    cover: Picture | None = None  #: for the first screen, which shows a study's first
    key_figures: dict[str, str] = field(default_factory=dict)  #: for the table of studies
    sample_notes: list[str] = field(default_factory=list)  #: under the first screen's counts


def strength_of(p: float, alpha: float = 0.05) -> Strength:
    """Grade a test's p value: strong up to 0.005, moderate up to 0.02, weak up to ``alpha``."""
    if not p <= alpha:
        return "none"
    return "strong" if p <= 0.005 else "moderate" if p <= 0.02 else "weak"


def picture(
    name: str,
    caption: str,
    draw: Callable[[Any], object],
    size: tuple[float, float],
    panels: int = 1,
) -> Picture:
    """Draw on one axes, or on an array of ``panels`` axes that spans the page."""
    return Picture(name, caption, panels_svg(draw, size, panels), wide=panels > 1)


def sketched(name: str, caption: str, *sketches: Sketch) -> Picture:
    """Show one sketch, or several in a row that spans the page."""
    return Picture(name, caption, side_by_side(sketches), wide=len(sketches) > 1)


def _is_probability(column: str) -> bool:
    return not {"p", "q"}.isdisjoint(column.lower().split("_"))


def _decimals(values: np.ndarray) -> int:
    """Choose one precision for a column: about three digits of a typical value."""
    finite = np.abs(values[np.isfinite(values)])
    if (finite == np.rint(finite)).all():
        return 0
    magnitude = math.floor(math.log10(np.median(finite[finite > 0])))
    if magnitude < 0:
        return min(max(3, 1 - magnitude), 8)
    return 2 if magnitude == 0 else 1 if magnitude < 4 else 0


def _cells(column: "pd.Series[Any]") -> list[str]:
    if pd.api.types.is_bool_dtype(column):
        return ["n/a" if pd.isna(value) else "yes" if value else "no" for value in column]
    if not pd.api.types.is_float_dtype(column):
        return ["n/a" if pd.isna(value) else _text(value) for value in column]
    values = column.to_numpy(float, na_value=np.nan)
    if _is_probability(str(column.name)):
        return [rounded_p(p) or "n/a" for p in values]
    decimals = _decimals(values)
    return ["n/a" if np.isnan(value) else f"{value:z.{decimals}f}" for value in values]


def _text(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) and not value.is_integer() else str(value)


def listing(
    caption: str, table: pd.DataFrame, headings: dict[str, str], flags: Iterable[str] = ()
) -> Listing:
    """Format the columns that ``headings`` names, each with one precision.

    ``flags`` has a text for each row: why it is marked, or nothing.
    """
    columns = [table[name].infer_objects() for name in headings]
    types = pd.api.types
    return Listing(
        caption,
        header=list(headings.values()),
        rows=[list(row) for row in zip(*map(_cells, columns), strict=True)],
        numeric=[types.is_numeric_dtype(c) and not types.is_bool_dtype(c) for c in columns],
        flags={row: reason for row, reason in enumerate(flags) if reason},
        person_column=list(headings).index("participant_id")
        if "participant_id" in headings
        else None,
    )
