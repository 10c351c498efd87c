"""Draw the manual's picture: S-GIMME on the 120 children of the CNI release."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.common import SHARED
from benchmarks.designs import ELEVEN_REGIONS, cni
from bids_sgimme import SGIMME, plotting
from bids_sgimme.report.canvas import report_style


def main() -> None:
    atlas = pd.read_csv(SHARED / "data" / "atlases" / "ROI_MNI_V4.txt", sep="\t", header=None)
    names = atlas[1][list(ELEVEN_REGIONS)].str.replace("_", " ").str.replace(" Tri", "")
    model = SGIMME().fit([pd.DataFrame(series, columns=names) for series in cni()])
    with report_style():
        figure = Figure(figsize=(11, 4.2))
        left, right = figure.subplots(1, 2, gridspec_kw={"wspace": 0.3})
        plotting.plot_network(model.paths_, model.variables_, left)
        plotting.plot_similarity(model.similarity_, model.participants_["walktrap"], right)
        left.set_title("Group paths; dashed ones are lagged")
        right.set_title(
            f"Walktrap's clusters; test of subgroups p = {model.subgroup_test_.p_value:.2f}"
        )
        right.set_xlabel("children, by cluster")
        figure.savefig(
            Path(__file__).parents[1] / "docs/images/cni.png", dpi=100, bbox_inches="tight"
        )


if __name__ == "__main__":
    main()
