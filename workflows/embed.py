"""A nipype pipeline that embeds ours:  python workflows/embed.py FMRIPREP_DIR OUT [REGION ...].

It finds the preprocessed runs, extracts each, fits S-GIMME to all, tests ergodicity within the
subgroups, and hands the tables to a sink of its own.
"""

import sys
from pathlib import Path

from nipype import DataSink, IdentityInterface, JoinNode, Node, Workflow

from bids_sgimme.workflows import init_ergodicity_wf, init_extraction_wf, init_sgimme_wf


def init_study_wf(fmriprep_dir: Path, out: Path, regions: list[str]) -> Workflow:
    """Build the whole pipeline."""
    options = {"regions": regions, "resamples": 0}
    bold = sorted(fmriprep_dir.glob("sub-*/func/*_space-MNI152NLin2009cAsym*_bold.nii.gz"))

    runs = Node(IdentityInterface(fields=["bold"]), name="runs")
    runs.iterables = [("bold", [str(path) for path in bold])]
    extraction_wf = init_extraction_wf(options=options)
    everyone = JoinNode(
        IdentityInterface(fields=["timeseries"]),
        joinsource="runs",
        joinfield="timeseries",
        name="everyone",
    )
    sgimme_wf = init_sgimme_wf(options=options)
    ergodicity_wf = init_ergodicity_wf(options=options)
    ds_tables = Node(DataSink(base_directory=str(out)), name="ds_tables")

    workflow = Workflow(name="study_wf", base_dir=str(out / "work"))
    workflow.config["execution"]["parameterize_dirs"] = False  # paths would make too long a name
    workflow.connect(
        [
            (runs, extraction_wf, [("bold", "inputnode.in_file")]),
            (extraction_wf, everyone, [("outputnode.timeseries", "timeseries")]),
            (everyone, sgimme_wf, [("timeseries", "inputnode.timeseries")]),
            (everyone, ergodicity_wf, [("timeseries", "inputnode.timeseries")]),
            (sgimme_wf, ergodicity_wf, [("outputnode.summary", "inputnode.earlier_results")]),
            (sgimme_wf, ds_tables, [("outputnode.paths", "tables.@paths")]),
            (sgimme_wf, ds_tables, [("outputnode.subgroups", "tables.@subgroups")]),
            (ergodicity_wf, ds_tables, [("outputnode.ergodicity", "tables.@ergodicity")]),
        ]
    )
    return workflow


if __name__ == "__main__":
    init_study_wf(Path(sys.argv[1]).absolute(), Path(sys.argv[2]).absolute(), sys.argv[3:]).run()
