"""A person's own network, for their page."""

from pathlib import Path

import pandas as pd

from bids_sgimme.gimme.chapters.fit import FAULTS
from bids_sgimme.gimme.glossary import GLOSSARY
from bids_sgimme.gimme.plots.drawing import Drawing, drawn_paths, subgroup_names
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, listing
from bids_sgimme.report.flow import steps_of
from bids_sgimme.report.wording import counted

_HEADINGS = GLOSSARY.headed("source", "target", "lag", "level", "direction", "beta_std", "se", "z")


class OwnNetworks:
    """One analysis, read once for everyone's pages."""

    def __init__(self, saved: Saved) -> None:
        study = saved.sibling("study") or saved
        self.saved, self.title, self.drawing = saved, study.summary["Title"], Drawing(saved)
        self.paths = drawn_paths(saved)
        self.rows = self.paths.groupby("participant_id").indices
        self.people = saved.table("fit", ("subgroup_name",)).set_index("participant_id")
        self.names = subgroup_names(self.people)
        self.steps = steps_of([study, saved])

    def __call__(self, person: str) -> list[Chapter]:
        """Return the chapter on this person, if the analysis concerned them."""
        name, title = f"{person}_{Path(self.saved.stem).name}_network", f"Network: {self.title}"
        if person not in self.people.index:
            reasons = [step.left_out[person] for step in self.steps if person in step.left_out]
            text = f"Left out of the analysis ({self.title}): {' '.join(reasons)}"
            return [Chapter(title, cautions=[text])] if reasons else []
        about, paths = self.people.loc[person], self.paths.iloc[self.rows.get(person, [])]
        divided = len(self.names) > 1 and pd.notna(about["subgroup"])
        subgroup = int(about["subgroup"]) if divided else 1
        levels = paths["level"][paths["source"] != paths["target"]]
        own = int((levels == "individual").sum())
        finding = f"The network has {counted(len(levels), 'connection')}: {len(levels) - own} "
        finding += f"shared with others and {own} of this person's own."
        if divided:
            finding += f" The person is in {self.names[subgroup]}."
        fault = FAULTS.get(about["status"])
        listed = paths.rename(columns={"support": "direction"})
        headings = {k: v for k, v in _HEADINGS.items() if listed[k].notna().any()}
        return [
            Chapter(
                title,
                findings=[finding],
                cautions=[f"This person's model ({self.title}) {fault}."] if fault else [],
                pictures=[self.drawing.network(name, "This person's network.", paths, subgroup)],
                listings=[listing("Paths", listed, headings)],
            )
        ]
