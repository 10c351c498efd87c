"""Time series of XCP-D, giga_connectome, HALFpipe and C-PAC, laid out as those programs write them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nilearn.interfaces.fmriprep import load_confounds_strategy

from bids_sgimme.errors import DataError, MissingInputError, UsageError
from bids_sgimme.io.files import write_json, write_tsv
from bids_sgimme.signals.fmri.denoise import with_short_stretches
from tests.fmri.builders import (
    NAMES,
    VOLUMES,
    filter_file,
    gaps,
    plan_of,
    signals_of,
    still,
    studies_of,
    study_of,
)

pytestmark = pytest.mark.usefixtures("no_figures")

FD = "framewise_displacement"
SERIES = pd.DataFrame(np.random.default_rng(0).normal(size=(VOLUMES, 4)), columns=NAMES)
OUTLIERS = [0, 17, 18, 159]
SCHEMES = {
    "0.5": "space-MNI152NLin2009cAsym_atlas-{}_timeseries",
    "0.7": "space-MNI152NLin6Asym_seg-{}_stat-mean_timeseries",
    "26": "space-fsLR_atlas-{}_den-91k_stat-mean_timeseries",
}


def write_xcpd(root, source="sub-01_task-rest", scheme="26", deleted=True, **given):
    folder, series = root / source[:6] / "func", given.get("series", SERIES)
    outliers = np.isin(np.arange(len(series)), given.get("outliers", OUTLIERS))
    stem = folder / f"{source}_{SCHEMES[scheme].format(given.get('atlas', 'Gordon'))}"
    write_tsv(stem.with_suffix(".tsv"), series[~outliers] if deleted else series, digits=17)
    write_json(stem.with_suffix(".json"), {"SamplingFrequency": "TR", **given.get("about", {})})
    write_tsv(folder / f"{source}_outliers.tsv", pd.DataFrame({FD: outliers.astype(int)}))
    write_tsv(folder / f"{source}_motion.tsv", pd.DataFrame({FD: 0.1 + 0.25 * outliers}))
    write_json(
        folder / f"{source}_{SCHEMES[scheme].split('_')[0]}_desc-denoised_bold.json",
        {"RepetitionTime": 2, "SoftwareFilters": {"Bandpass": {"Low-pass cutoff (Hz)": 0.08}}},
    )
    return stem.with_suffix(".tsv")


def write_confounds(root, table, source="sub-01_task-rest"):
    path = root / source[:6] / "func" / f"{source}_desc-confounds_timeseries.tsv"
    write_tsv(path, table)
    return path


def assert_restored(signals, gone, expected=SERIES):
    assert gaps(signals.after) == list(gone)
    kept = np.setdiff1d(range(len(signals.after)), gone)
    np.testing.assert_array_equal(signals.after[kept], np.asarray(expected)[kept])
    assert signals.repetition_time == 2


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("deleted", [True, False])
def test_xcpd_outliers_become_gaps(scheme, deleted, tmp_path):
    write_xcpd(tmp_path / "xcpd", scheme=scheme, deleted=deleted)
    assert_restored(signals_of(tmp_path / "xcpd"), OUTLIERS)


def test_xcpd_dummy_scans_are_restored_where_fmriprep_tells_their_number(root, tmp_path):
    write_xcpd(tmp_path / "xcpd")
    assert np.isnan(signals_of(tmp_path / "xcpd").start_time)
    write_confounds(root, still(VOLUMES + 2))
    signals = signals_of(tmp_path / "xcpd")
    assert signals.start_time == 0
    assert_restored(signals, [0, 1, *np.add(OUTLIERS, 2)], np.r_[np.zeros((2, 4)), SERIES])


def test_xcpd_motion_is_censored_where_it_kept_everything(tmp_path):
    path = write_xcpd(tmp_path / "xcpd", deleted=False)
    path.with_name("sub-01_task-rest_outliers.tsv").unlink()
    assert_restored(signals_of(tmp_path / "xcpd", "--fd-thresh", 0.3), OUTLIERS)
    path.with_name("sub-01_task-rest_motion.tsv").unlink()
    with pytest.raises(MissingInputError, match=r"outliers\.tsv or _motion\.tsv"):
        signals_of(tmp_path / "xcpd", "--fd-thresh", 0)


def test_xcpd_rows_that_fit_neither_count_are_refused(tmp_path):
    write_tsv(write_xcpd(tmp_path / "xcpd"), SERIES[:-1])
    with pytest.raises(DataError, match=r"159 rows, but .* lists 160 volumes, 4 of them"):
        signals_of(tmp_path / "xcpd")


def test_xcpd_concatenations_are_skipped_or_parted(tmp_path):
    root = tmp_path / "xcpd"
    runs = [
        write_xcpd(root, f"sub-01_task-rest_run-{k}", series=part, outliers=[])
        for k, part in ((2, SERIES[:100]), (10, SERIES[100:]))
    ]
    sources = {"Sources": [f"bids::sub-01/func/{path.name}" for path in runs]}
    write_xcpd(root, outliers=[5], about=sources)
    assert {job.scan.path for job in plan_of(root).jobs} == set(runs)
    for path in runs:
        path.unlink()
    assert_restored(signals_of(root), [5, 100])
    for path in list(root.glob("*/func/*run-*")):
        path.unlink()
    with pytest.raises(DataError, match="joins several runs"):
        signals_of(root)


def test_xcpd_atlases_coverage_and_filter_reach_the_study(tmp_path):
    root = tmp_path / "xcpd"
    for person, columns in (("01", NAMES), ("02", NAMES[::-1])):
        source = f"sub-{person}_task-rest"
        write_xcpd(root, source, atlas="Glasser")
        path = write_xcpd(root, source, series=SERIES[columns].assign(lost=np.nan))
        coverage = pd.DataFrame({"Node": sorted(NAMES), "coverage": [1, 0.4, 1, 1]})
        write_tsv(path.with_name(path.name.replace("mean_timeseries", "coverage_bold")), coverage)
    with pytest.raises(UsageError, match=r"Glasser, Gordon\. Choose one with --atlas"):
        plan_of(root)
    with pytest.raises(MissingInputError, match="are of: Glasser, Gordon"):
        plan_of(root, "--atlas", "Tian")
    job = studies_of(root, "--atlas", "gordon")["task-rest_atlas-Gordon"]
    assert job.study.sample.variables == ["front", "side", "back"]
    assert [e.region for e in job.study.exclusions] == ["deep", "lost"]
    np.testing.assert_array_equal(*job.study.sample.runs)
    assert "low-pass filtered at 0.08 Hz" in job.methods[0]


def test_the_names_of_a_real_xcpd_run_are_understood(shared, tmp_path):
    for name in (shared / "data/xcpd_names/file_names.txt").read_text().split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    jobs = plan_of(tmp_path / "xcp_d", "--atlas", "4S156Parcels").jobs
    assert [job.scan.entities["run"] for job in jobs] == ["01", "02"]
    for job in jobs:
        assert [path.name.split("_")[-1] for path in job.inputs.files()] == [
            *("timeseries.tsv", "bold.json", "timeseries.json"),
            *("outliers.tsv", "motion.tsv", "coverage.tsv", "design.tsv"),
        ]
        assert "4S156Parcels" in job.inputs.coverage.name


def write_giga(root, strategy, kept, source="sub-01_task-rest", unsteady=0, series=SERIES):
    folder, rest = root / source[:6] / "func", f"desc-denoise{strategy}_timeseries"
    rows = pd.DataFrame(series.to_numpy()[kept])
    write_tsv(folder / f"{source}_seg-Slabs_{rest}.tsv", rows, digits=17)
    about = {
        "SamplingFrequency": 0.5,
        "NumberOfVolumesDiscardedByMotionScrubbing": VOLUMES - len(kept) - unsteady,
        "NumberOfVolumesDiscardedByNonsteadyStatesDetector": unsteady,
    }
    write_json(folder / f"{source}_{rest}.json", about)


@pytest.mark.parametrize("dvars", [1.5, 3])
def test_giga_connectome_deleted_volumes_are_found_again(dvars, root, atlas, tmp_path):
    table = still(moved=[40, 44, 157]).assign(non_steady_state_outlier00=np.eye(VOLUMES)[0])
    table.loc[[70, 90], "std_dvars"], table.loc[120, FD] = [2, 4], 0.3
    image = str(write_confounds(root, table)).replace("confounds_timeseries.tsv", "preproc_bold")
    limits = {"fd_threshold": 0.2, "std_dvars_threshold": dvars}
    _, kept = load_confounds_strategy(f"{image}.nii.gz", "scrubbing", **limits)
    write_giga(tmp_path / "giga", "Scrubbing.2+gsr", kept, unsteady=1)
    signals = signals_of(tmp_path / "giga", *atlas)
    assert signals.regions["name"].tolist() == NAMES
    assert_restored(signals, np.setdiff1d(range(VOLUMES), kept))
    write_confounds(root, still())
    with pytest.raises(DataError, match="does not tell which"):
        signals_of(tmp_path / "giga")


def test_without_confounds_only_what_needs_none_is_read(tmp_path):
    write_giga(tmp_path / "giga", "Simple", range(2, VOLUMES), unsteady=2)
    with pytest.raises(MissingInputError, match="--fmriprep-dir, or --fd-thresh 0"):
        signals_of(tmp_path / "giga")
    assert_restored(signals_of(tmp_path / "giga", "--fd-thresh", 0), [0, 1])
    write_giga(tmp_path / "other", "Scrubbing.5", range(9, VOLUMES))
    with pytest.raises(MissingInputError, match="9 volumes were deleted"):
        signals_of(tmp_path / "other", "--fd-thresh", 0)


def test_unnamed_columns_that_shifted_are_never_aligned_by_position(atlas, tmp_path):
    for person, columns in (("01", NAMES), ("02", NAMES), ("03", NAMES[1:])):
        source = f"sub-{person}_task-rest"
        write_giga(tmp_path / "giga", "Simple", range(VOLUMES), source, series=SERIES[columns])
    flags = [tmp_path / "giga", "--fd-thresh", 0, "--regions", 1, 2]
    with pytest.raises(DataError, match=r"sub-03.* has 3 unnamed columns"):
        study_of(*flags)
    (gone,) = study_of(*flags, *atlas).exclusions
    assert (gone.participant_id, gone.exit_code) == ("sub-03", 65)


def test_halfpipe_dummy_scans_are_restored(root, tmp_path):
    stem = tmp_path / "halfpipe/sub-01/func/task-rest/sub-01_task-rest_feature-a_atlas-b_timeseries"
    about = {"RepetitionTime": 2, "SamplingFrequency": 2, "DummyScans": 3}
    write_json(stem.with_suffix(".json"), about)
    np.savetxt(stem.with_suffix(".tsv"), SERIES[3:], delimiter="\t")
    write_confounds(root, still(moved=[50]))
    assert_restored(signals_of(tmp_path / "halfpipe"), [0, 1, 2, 50])
    write_confounds(root, still(VOLUMES + 1))
    with pytest.raises(DataError, match="161 rows, but its scan has 160"):
        signals_of(tmp_path / "halfpipe")


def test_volumes_that_halfpipe_fitted_away_become_gaps(shared, tmp_path):
    root = shared / "data/halfpipe_ds000030/derivatives/halfpipe"
    flags = ["--participant-label", 10159, "--fd-thresh", 0]
    signals = signals_of(root, *flags, *filter_file(tmp_path, feature="corrMatrix2"))
    covered = signals.before[:, ~np.isnan(signals.before[0])]
    spread = ((covered - covered.mean(axis=0)) / covered.std(axis=0)).std(axis=1)
    assert gaps(signals.after) == np.flatnonzero(spread < 0.1).tolist() != []


@given(st.lists(st.booleans(), min_size=5, max_size=60))
def test_only_short_stretches_are_added_to_outliers(outliers):
    text = "".join("x" if flag else "." for flag in outliers)
    expected = "x".join(part if len(part) >= 5 else "x" * len(part) for part in text.split("x"))
    assert with_short_stretches(np.array(outliers)).tolist() == [c == "x" for c in expected]
