"""What XCP-D and giga_connectome really write, from images painted with known series."""

import shutil

import numpy as np
import pandas as pd
import pytest

from tests.signals.fmri.builders import filter_file, gaps, plan_of, studies_of

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def pipelines(shared, tmp_path):
    """Copy one program's folder, so that outputs can be written beside it."""
    return lambda name: shutil.copytree(shared / "data/pipelines" / name, tmp_path / "copy")


def runs_of(root, *flags):
    return {job.scan.source: job.extract() for job in plan_of(root, *flags).recordings}


def uncovered(run):
    return run.regions["name"][np.isnan(run.after).all(axis=0)].tolist()


def assert_follows(run, painted):
    """Each column must be most like the series that its own parcel was painted with."""
    kept = ~run.motion.censored
    design = np.c_[np.ones(kept.sum()), run.design[kept]]
    truth = pd.read_table(painted).to_numpy()[kept]
    truth = truth - design @ np.linalg.lstsq(design, truth)[0]
    covered = np.flatnonzero(~np.isnan(run.after).all(axis=0))
    likeness = np.corrcoef(run.after[kept][:, covered].T, truth.T)[: len(covered), len(covered) :]
    assert likeness.argmax(axis=1).tolist() == covered.tolist()


@pytest.mark.parametrize("with_fmriprep", [True, False])
@pytest.mark.parametrize(
    ("folder", "count", "dummy_scans"),
    [("nifti/xcp_d_linc", 3, 0), ("nifti/xcp_d_abcd", 3, 3), ("cifti/xcp_d", 1, 2)],
)
def test_xcpd_volumes_keep_their_places(pipelines, folder, count, dummy_scans, with_fmriprep):
    root = pipelines("xcp_d") / folder
    if not with_fmriprep:
        shutil.rmtree(root.parent / "fmriprep")
    runs = runs_of(root)
    assert len(runs) == count
    for source, run in runs.items():
        outliers = pd.read_table(root / source[:6] / f"func/{source}_outliers.tsv").iloc[:, 0]
        assert gaps(run.after) == [*range(dummy_scans), *(np.flatnonzero(outliers) + dummy_scans)]
        assert (len(run.after), run.repetition_time) == (152, 2)
        # Without fMRIPrep, neither its CIFTI sidecars nor "--dummy-scans auto" tell the time.
        timed = with_fmriprep or folder.endswith("abcd")
        np.testing.assert_equal(run.start_time, 0.97 if timed else np.nan)
        assert run.band == (0.01, 0.08)
        assert np.isnan(run.motion.displacement[:dummy_scans]).all()


def test_xcpd_uncovered_parcels_have_no_values(pipelines):
    root = pipelines("xcp_d")
    assert [uncovered(run) for run in runs_of(root / "nifti/xcp_d_linc").values()] == [
        [],
        ["7Networks_LH_Limbic_OFC_1", "7Networks_LH_Limbic_TempPole_1"],
        ["7Networks_LH_Limbic_OFC_1", "7Networks_RH_Limbic_OFC_1"],
    ]
    assert [uncovered(run) for run in runs_of(root / "cifti/xcp_d").values()] == [["L_None_2"]]


def test_the_methods_say_what_xcpd_did(pipelines):
    root, flags = pipelines("xcp_d/nifti") / "xcp_d_abcd", ("--regions", "Default", "--min-time", 0)
    (job,) = studies_of(root, *flags).values()
    for part in (
        "from XCP-D 26.1.1",
        "24 motion terms, 8 white-matter and CSF terms, 4 global signal terms and 1 polynomial",
        "dropped the first 3 volumes,",
        "low-pass filtered the motion estimates at 0.1 Hz,",
        "censored volumes with a framewise displacement above 0.3 mm and",
        "from 0.01 to 0.08 Hz.",
    ):
        assert part in job.methods[0]
    assert "0.5 mm" not in job.methods[0]
    (job,) = studies_of(root, *flags, "--fd-thresh", 0.2).values()
    assert "above 0.2 mm were censored" in job.methods[0]


@pytest.mark.parametrize(
    ("folder", "strategy", "expected"),
    [
        ("simple_0.6.0", "denoiseSimple", [26, 0, 0, 4]),
        ("scrubbing5_dev", "denoiseScrubbing.5", [47, 38]),
        ("nonsteady_0.6.0", "denoiseSimple+gsr", [4]),
        ("nonsteady_0.6.0", "denoiseScrubbing.2", [10]),
    ],
)
def test_giga_connectome_columns_and_gaps(pipelines, folder, strategy, expected):
    root = pipelines("giga_connectome")
    runs = runs_of(root / folder, *filter_file(root, desc=strategy))
    assert [len(gaps(run.after)) for run in runs.values()] == expected
    order = pd.read_table(root / "Schaefer100_order.txt", header=None)[1]
    for source, run in runs.items():
        assert_follows(run, next(root.glob(f"truth/{source.replace('_run', '*run')}_painted.tsv")))
        # TemplateFlow's release of the atlas words the last part of 19 names otherwise.
        assert [n.split("_")[:3] for n in run.regions["name"]] == [n.split("_")[:3] for n in order]
        assert run.regions["network"].tolist() == order.str.split("_").str[2].tolist()


def test_the_methods_say_what_giga_connectome_did(pipelines):
    root = pipelines("giga_connectome") / "scrubbing5_dev"
    (job,) = studies_of(root, "--regions", "Limbic", "--min-time", 0).values()
    assert "24 motion terms, 8 white-matter and CSF terms and 3 cosine" in job.methods[0]
    assert job.methods[0].count("0.5 mm") == 1
