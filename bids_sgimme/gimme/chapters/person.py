"""A person's own network, for their page."""

from pathlib import Path

import pandas as pd

from bids_sgimme.gimme.glossary import GLOSSARY
from bids_sgimme.gimme.plots.drawing import Drawing
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, listing
from bids_sgimme.report.wording import counted

_HEADINGS = GLOSSARY.headed("source", "target", "lag", "level", "direction", "beta_std", "se", "z")


class OwnNetworks:
    """One analysis, read once for everyone's pages."""

    def __init__(self, saved: Saved) -> None:
        study = saved.sibling("study") or saved
        self.saved, self.title, self.drawing = saved, study.summary["Title"], Drawing(saved)
        self.paths = saved.table("paths")
        self.divided = saved.table("subgroups")["subgroup"].nunique() > 1
        self.rows = self.paths.groupby("participant_id").indices
        self.people = saved.table("fit").set_index("participant_id")
        self.left_out = study.table("exclusions", ("reason",)).query("excluded == 'participant'")

    def __call__(self, person: str) -> list[Chapter]:
        """Return the chapter on this person, if the analysis concerned them."""
        name, title = f"{person}_{Path(self.saved.stem).name}_network", f"Network: {self.title}"
        if person not in self.people.index:
            reasons = self.left_out["reason"][self.left_out["participant_id"] == person]
            text = f"Left out of the analysis ({self.title}): {' '.join(reasons)}"
            return [Chapter(title, cautions=[text])] if len(reasons) else []
        about, paths = self.people.loc[person], self.paths.iloc[self.rows.get(person, [])]
        divided = self.divided and pd.notna(about["subgroup"])
        subgroup = int(about["subgroup"]) if divided else 1
        levels = paths["level"][paths["source"] != paths["target"]]
        own = int((levels == "individual").sum())
        finding = f"The network has {counted(len(levels), 'connection')}: {len(levels) - own} "
        finding += f"shared with others and {own} of this person's own."
        if divided:
            finding += f" The person is in subgroup {subgroup}."
        sound = about["status"] == "converged normally"
        headings = {k: v for k, v in _HEADINGS.items() if k in paths and paths[k].notna().any()}
        return [
            Chapter(
                title,
                findings=[finding],
                cautions=[] if sound else [f"The status of this model is: {about['status']}."],
                pictures=[self.drawing.network(name, "This person's network.", paths, subgroup)],
                listings=[listing("Paths", paths, headings)],
            )
        ]
