"""The flow of participants: who entered each step of an analysis, and why the others did not."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure

from bids_sgimme.core.reasons import Reason
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, Picture, listing
from bids_sgimme.report.canvas import GREY, INK, as_svg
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


def _draw(figure: Figure, steps: Sequence[Step]) -> None:
    """Draw a row for each step, with its losses on the right. Analyses branch from a trunk."""
    ax, trunk = figure.add_axes((0, 0, 1, 1)), None
    rows: list[tuple[list[str], list[str], int]] = []
    for step in steps:
        if step.is_entry:
            rows.append(([f"In the input (n = {len(step.used) + len(step.left_out):,})"], [], 0))
            rows.append(([], _losses(step), 0))
        indent = _LEFT if steps[0].is_entry and not step.is_entry else 0
        used = _wrapped(f"{step.name} (n = {len(step.used):,})")
        rows.append((used, [] if step.is_entry else _losses(step), indent))
    top = 0.0
    for used, lost, indent in (row for row in rows if row[0] or row[1]):
        height = _LINE * max(len(used), len(lost))
        middle = top + height / 2
        for lines, x, colour in ((used, indent, INK), (lost, _RIGHT, GREY)):
            box = {"boxstyle": "square,pad=0.6", "fc": "white", "ec": colour, "lw": 0.8}
            ax.text(x, middle, "\n".join(lines), va="center", bbox=box, color=colour)
        if lost or indent:
            start = _LEFT / 3 if indent or not used else 0
            ax.plot([start, _RIGHT if lost else _LEFT], [middle] * 2, color=GREY, lw=0.8)
        if steps[0].is_entry:
            ax.plot([_LEFT / 3] * 2, [trunk or middle, middle], color=GREY, lw=0.8)
            trunk = middle
        top += height + _GAP
    width = _RIGHT + 4.6 * _LETTERS if any(lost for _, lost, _ in rows) else _RIGHT
    ax.set(xlim=(0, width), ylim=(top - _GAP, 0))
    ax.set_axis_off()
    figure.set_size_inches(width / 72, (top - _GAP) / 72)


def _finding(steps: Sequence[Step]) -> str:
    losses = [
        f"{len(step.left_out):,} of {len(step.used) + len(step.left_out):,} people were left out"
        + (" altogether." if step.is_entry else f" of “{step.name}”.")
        for step in steps
        if step.left_out
    ]
    return " ".join(losses) or "Nobody was left out of any analysis."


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
        pictures=[Picture("participants", caption, as_svg(lambda f: _draw(f, steps), (6, 3)))],
        listings=[listing("Exclusions", shown, {k: v for k, v in headings.items() if k in filled})],
        diagnostic=True,
    )
