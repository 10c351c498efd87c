"""A person's own network, for their page."""

from pathlib import Path

import pandas as pd

from bids_sgimme.analyses.gimme.plots.drawing import KEY, Drawing
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, Picture, listing
from bids_sgimme.report.wording import counted

_HEADINGS = {"source": "From", "target": "To", "lag": "Lag", "level": "Level"}
_HEADINGS |= {"beta_std": "Standardised weight", "se": "SE", "z": "z"}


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
            return [Chapter(title, [text], text)] if len(reasons) else []
        about, paths = self.people.loc[person], self.paths.iloc[self.rows.get(person, [])]
        divided = self.divided and pd.notna(about["subgroup"])
        subgroup = int(about["subgroup"]) if divided else 1
        crossing = int((paths["source"] != paths["target"]).sum())
        finding = f"{self.title}: the network has {counted(crossing, 'path')} between regions "
        finding += f"({about['status']})." + f" The person is in subgroup {subgroup}." * divided
        caption = "This person's paths." if self.drawing.crowded else KEY
        drawn = self.drawing.network(name, caption, paths, subgroup)
        picture = Picture(name, caption, drawn.svg, wide=self.drawing.crowded)
        return [Chapter(title, [finding], "", [picture], [listing("Paths", paths, _HEADINGS)])]
