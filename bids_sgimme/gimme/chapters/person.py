"""A person's own network, for their page, which names nobody else."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.gimme.chapters.fit import FAULTS
from bids_sgimme.gimme.glossary import GLOSSARY
from bids_sgimme.gimme.model.networks import MOST_DISTINCTIVE
from bids_sgimme.gimme.plots.drawing import MOST_LINES, Drawing, drawn_paths, subgroup_names
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, listing
from bids_sgimme.report.flow import steps_of
from bids_sgimme.report.wording import counted, joined
from bids_sgimme.study.report import noun_of

_HEADINGS = GLOSSARY.headed("source", "target", "lag", "level", "direction", "beta_std", "se", "z")

_ENDS = ("first", "second")


class _ByPerson:
    """A table, split by person."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table, self.rows = table, table.groupby("participant_id").indices

    def __call__(self, person: str) -> pd.DataFrame:
        return self.table.iloc[self.rows.get(person, [])]


class _Estimates:
    """What the hierarchical model says of each person, beside a group of ``n_people``."""

    def __init__(self, saved: Saved, n_people: int) -> None:
        def table(name: str, *columns: str) -> pd.DataFrame:
            empty = pd.DataFrame(columns=["participant_id", *columns])
            return saved.table(name, _ENDS) if saved.has(name) else empty

        self.n_people, self.noun = n_people, noun_of(saved)
        held_out = table("heldout", "r2_own").dropna(subset="r2_own")
        self.held_out = {row.participant_id: row for row in held_out.itertuples()}
        self.distinctive = _ByPerson(table("distinctive"))
        networks = table("networks", *_ENDS, "lag", "estimate", "ci_low", "ci_high")
        clear = networks[networks["ci_low"] * networks["ci_high"] > 0]
        clear = clear.sort_values("estimate", key=np.abs, ascending=False, kind="stable")
        #: the strongest connections whose interval leaves out zero
        self.clear = _ByPerson(clear.groupby("participant_id").head(MOST_LINES))
        own_past = networks[(networks["first"] == networks["second"]) & networks["estimate"].isna()]
        self.constant = own_past.groupby("participant_id")["first"].unique().to_dict()

    def _findings(self, person: str) -> list[str]:
        findings = []
        if check := self.held_out.get(person):
            beside = f", and the group's network {check.r2_group:.2f}" if self.n_people > 1 else ""
            findings.append(
                f"Estimated without the last third of the series, this network predicts each "
                f"{self.noun} there from the others with an R² of {check.r2_own:.2f}{beside}."
            )
        if self.n_people > 1:
            count = len(self.distinctive.rows.get(person, ()))
            findings.append(
                f"{'At least ' if count == MOST_DISTINCTIVE else ''}{count or 'No'} "
                f"connection{' differs' if count < 2 else 's differ'} clearly from the group's."
            )
        if person in self.constant:
            names = joined(list(self.constant[person]))
            findings.append(f"Without variation, there are no estimates for {names}.")
        return findings

    def chapter(self, title: str, person: str) -> Chapter:
        """Describe a person's estimates, and how they depart from the group's."""
        headings = GLOSSARY.headed(*_ENDS, "lag", "estimate", "ci_low", "ci_high")
        tables = [
            (
                "Where they differ most from the group",
                self.distinctive(person),
                headings | GLOSSARY.headed("group"),
            ),
            ("The strongest connections", self.clear(person), headings),
        ]
        text = (
            "At lag 0 an estimate is a partial correlation: how two go together beyond all the "
            "others. At lag 1 it says how the first forecasts the second. Neither shows a cause. "
            "A connection is listed if its 95% interval leaves out zero."
        )
        if self.n_people > 1:
            text += (
                f" The estimates draw on a group of {self.n_people:,} people, and the more so the "
                "shorter this person's series is. One differs from the group's if its interval "
                "leaves out the group's value."
            )
        listings = [listing(*table) for table in tables if len(table[1])]
        return Chapter(title, self._findings(person), text, listings=listings)


class PriorPages:
    """The people to whom a finished run was applied, read once for everyone's pages."""

    def __init__(self, saved: Saved) -> None:
        self.saved, self.drawing = saved, Drawing(saved)
        self.title = (saved.sibling("study") or saved).summary["Title"]
        self.estimates = _Estimates(saved, saved.summary["PriorPeople"])
        self.people = set(saved.summary["Participants"][0]["Used"])

    def __call__(self, person: str) -> list[Chapter]:
        """Return the chapter on this person, if the analysis concerned them."""
        if person not in self.people:
            return []
        edges = self.estimates.clear(person).query("first != second")
        edges = edges.rename(columns={"first": "source", "second": "target", "estimate": "weight"})
        name = f"{person}_{Path(self.saved.stem).name}_network"
        caption = "This person's strongest connections whose 95% interval leaves out zero."
        drawn = self.drawing.connections(name, caption, edges.assign(directed=edges["lag"] > 0))
        chapter = self.estimates.chapter(f"Network: {self.title}", person)
        return [replace(chapter, pictures=[drawn] if len(edges) else [])]


class OwnNetworks:
    """One analysis, read once for everyone's pages."""

    def __init__(self, saved: Saved) -> None:
        study = saved.sibling("study") or saved
        self.saved, self.title, self.drawing = saved, study.summary["Title"], Drawing(saved)
        self.paths = _ByPerson(drawn_paths(saved))
        self.people = saved.table("fit", ("subgroup_name",)).set_index("participant_id")
        self.names = subgroup_names(self.people)
        self.estimates = _Estimates(saved, len(self.people))
        self.steps = steps_of([study, saved])

    def __call__(self, person: str) -> list[Chapter]:
        """Return the chapter on this person, if the analysis concerned them."""
        name, title = f"{person}_{Path(self.saved.stem).name}_network", f"Network: {self.title}"
        if person not in self.people.index:
            reasons = [step.left_out[person] for step in self.steps if person in step.left_out]
            text = f"Left out of the analysis ({self.title}): {' '.join(reasons)}"
            return [Chapter(title, cautions=[text])] if reasons else []
        about, paths = self.people.loc[person], self.paths(person)
        divided = len(self.names) > 1 and pd.notna(about["subgroup"])
        subgroup = int(about["subgroup"]) if divided else 1
        levels = paths["level"].to_numpy()[paths["source"].to_numpy() != paths["target"].to_numpy()]
        own = int((levels == "individual").sum())
        finding = f"The network has {counted(len(levels), 'connection')}: {len(levels) - own} "
        finding += f"shared with others and {own} of this person's own."
        if len(self.people) == 1 or not len(levels):
            finding = f"The network has {counted(len(levels), 'connection')}."
        if divided:
            finding += f" The person is in {self.names[subgroup]}."
        fault = FAULTS.get(about["status"])
        listed = paths.rename(columns={"support": "direction"})
        headings = {k: v for k, v in _HEADINGS.items() if listed[k].notna().any()}
        has_model, every = self.saved.has("heldout"), f"Every connection: {self.title}"
        return [
            Chapter(
                title,
                findings=[finding],
                cautions=[f"This person's model ({self.title}) {fault}."] if fault else [],
                pictures=[self.drawing.network(name, "This person's network.", paths, subgroup)],
                listings=[listing("Paths", listed, headings)],
            ),
            *([self.estimates.chapter(every, person)] if has_model else []),
        ]
