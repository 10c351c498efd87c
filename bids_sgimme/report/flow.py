"""The flow of participants: who entered each step of an analysis, and why the others did not."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_sgimme.core.reasons import Reason
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, listing, sketched
from bids_sgimme.report.canvas import GREY, INK
from bids_sgimme.report.marks import Lines, Mark, Polygons, Text, text_width
from bids_sgimme.report.sketch import Sketch
from bids_sgimme.report.wording import counted, joined

TITLE = "Who was left out"
#: Of the diagram, in points: a line of text, the space around a box, and the two columns.
_LINE, _GAP, _LEFT, _RIGHT = 11.5, 22, 34, 270
_LETTERS = 42


@dataclass(frozen=True)
class Step:
    """One item of an analysis's ``Participants``."""

    name: str
    used: frozenset[str]
    left_out: dict[str, Reason]
    is_entry: bool  #: whether it is the study's own, from whose people all later steps start

    @property
    def causes(self) -> list[tuple[str, int]]:
        """Each cause with its number of people, the commonest first."""
        return Counter(reason.cause for reason in self.left_out.values()).most_common()


def _order(saved: Saved) -> tuple[bool, bool, str]:
    return saved.analysis != "study", saved.analysis != "gimme", saved.analysis


def steps_of(analyses: Iterable[Saved]) -> list[Step]:
    """Return the record of these analyses, from the study's own step and its networks on."""
    return [
        Step(
            item["Step"],
            frozenset(item["Used"]),
            {who: Reason.saved(r["Cause"], r["Reason"]) for who, r in item["LeftOut"].items()},
            saved.analysis == "study",
        )
        for saved in sorted(analyses, key=_order)
        for item in saved.summary.get("Participants", ())
    ]


def exclusion_rows(steps: Iterable[Step]) -> pd.DataFrame:
    """Return a row for each person and step that they were left out of."""
    rows = [
        (who, *(("participant", None) if step.is_entry else ("analysis", step.name)), r.cause, r)
        for step in steps
        for who, r in step.left_out.items()
    ]
    return pd.DataFrame(rows, columns=["participant_id", "excluded", "analysis", "cause", "reason"])


def left_out_lines(steps: Iterable[Step]) -> list[str]:
    """Count those left out, in a line for each cause. Steps that lost the same people share it."""
    names: dict[tuple[tuple[str, str], ...], list[Step]] = {}
    for step in steps:
        lost = tuple((who, reason.cause) for who, reason in step.left_out.items())
        names.setdefault(lost, []).append(step)
    lines = []
    for alike in names.values():
        where = "" if alike[0].is_entry else f" of {joined([f'“{s.name}”' for s in alike])}"
        lines += [
            f"Left out{where}, {counted(count, 'person', 'people')}: {cause}"
            for cause, count in alike[0].causes
        ]
    return lines


def _wrapped(*texts: str) -> list[str]:
    return [line for text in texts for line in textwrap.wrap(text, _LETTERS)]


def _losses(step: Step) -> list[str]:
    causes = (f"{count:,}: {cause}" for cause, count in step.causes)
    return _wrapped(f"Left out (n = {len(step.left_out):,})", *causes) if step.left_out else []


def _box(lines: Sequence[str], left: float, middle: float, colour: str) -> list[Mark]:
    """Return lines of text in a frame."""
    right, half = left + max(text_width(line, 9) for line in lines) + 10, _LINE * len(lines) / 2
    frame = Polygons.steps([left, right], [middle - half - 4], "white", middle + half + 4)
    outline = Lines.alike([frame.corners[0][[0, 1, 2, 3, 0]]], colour, 0.8)
    heights = middle - half + _LINE * (np.arange(len(lines)) + 0.5)
    texts = [Text(t, left + 5, y, 9, colour, "left") for t, y in zip(lines, heights, strict=True)]
    return [frame, outline, *texts]


def _sketch(steps: Sequence[Step]) -> Sketch:
    """Sketch a row for each step, with its losses on the right. Analyses branch from a trunk."""
    rows: list[tuple[list[str], list[str], int]] = []
    for step in steps:
        if step.is_entry:
            rows.append(([f"In the input (n = {len(step.used) + len(step.left_out):,})"], [], 0))
            rows.append(([], _losses(step), 0))
        indent = _LEFT if steps[0].is_entry and not step.is_entry else 0
        used = _wrapped(f"{step.name} (n = {len(step.used):,})")
        rows.append((used, [] if step.is_entry else _losses(step), indent))
    top, trunk, links, boxes = 4.0, [], [], list[Mark]()
    for used, lost, indent in (row for row in rows if row[0] or row[1]):
        height = _LINE * max(len(used), len(lost))
        middle = top + height / 2
        for lines, left, colour in ((used, indent, INK), (lost, _RIGHT, GREY)):
            boxes += _box(lines, left, middle, colour) if lines else []
        if lost or indent:
            start = _LEFT / 3 if indent or not used else 0
            links.append([(start, middle), (_RIGHT if lost else _LEFT, middle)])
        if steps[0].is_entry:
            trunk.append((_LEFT / 3, middle))
        top += height + _GAP
    marks, height = (
        [Lines.alike([*links, trunk] if trunk else links, GREY, 0.8), *boxes],
        top - _GAP + 4,
    )
    return Sketch(marks, (0, _LEFT), (height, 0), (_LEFT, height))  # the texts widen it


def _finding(steps: Sequence[Step]) -> str:
    losses = [
        f"{len(step.left_out):,} of {len(step.used) + len(step.left_out):,} people were left out"
        + (" altogether." if step.is_entry else f" of “{step.name}”.")
        for step in steps
        if step.left_out
    ]
    return " ".join(losses) or "Nobody was left out of these results."


def flow_chapter(steps: Sequence[Step], exclusions: pd.DataFrame, noun: str = "") -> Chapter:
    """Draw the flow of participants, and list the exclusions."""
    headings = {"excluded": "Left out", "participant_id": "Person", "analysis": "Analysis"}
    headings |= {"region": noun.capitalize(), "file": "File", "cause": "Cause", "reason": "Reason"}
    filled = exclusions.dropna(axis=1, how="all")
    if (exclusions["cause"] == exclusions["reason"]).all():
        del headings["reason"]
    kinds = {"participant": "person", "region": noun, "analysis": "from one analysis"}
    shown = exclusions.assign(excluded=exclusions["excluded"].replace(kinds)).fillna("")
    caption = "The flow of participants. Each box gives the people whom that result rests on."
    return Chapter(
        TITLE,
        findings=[_finding(steps)],
        pictures=[sketched("participants", caption, _sketch(steps))],
        listings=[listing("Exclusions", shown, {k: v for k, v in headings.items() if k in filled})],
        diagnostic=True,
    )
