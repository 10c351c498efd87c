"""Time series of XCP-D, giga_connectome, HALFpipe and C-PAC, as those programs write them."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nibabel.cifti2 import BrainModelAxis, ParcelsAxis, SeriesAxis
from nilearn.interfaces.fmriprep import load_confounds_strategy

from bids_sgimme.core.errors import DataError, MissingInputError, UsageError
from bids_sgimme.io.files import read_json, write_json, write_tsv
from bids_sgimme.io.images import read_parcellated
from bids_sgimme.signals.fmri.denoise import with_short_stretches
from bids_sgimme.signals.fmri.sources import dataset_root
from tests.signals.fmri.builders import (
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
    assert {job.scan.path for job in plan_of(root).recordings} == set(runs)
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
    assert "low-pass filtered the series at 0.08 Hz" in job.methods[0]


def test_the_names_of_a_real_xcpd_run_are_understood(shared, tmp_path):
    for name in (shared / "data/xcpd_names/file_names.txt").read_text().split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    jobs = plan_of(tmp_path / "xcp_d", "--atlas", "4S156Parcels").recordings
    assert [job.scan.entities["run"] for job in jobs] == ["01", "02"]
    for job in jobs:
        assert [path.name.split("_")[-1] for path in job.source.files()] == [
            *("timeseries.tsv", "bold.json", "timeseries.json"),
            *("outliers.tsv", "motion.tsv", "coverage.tsv", "design.tsv"),
            *("outliers.json", "motion.json"),
        ]
        assert "4S156Parcels" in job.source.coverage.name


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


def test_giga_connectome_counts_its_columns_from_0_and_regions_count_from_1(tmp_path):
    series = pd.DataFrame(np.random.default_rng(0).normal(np.arange(1, 13), 0.01, (VOLUMES, 12)))
    write_giga(tmp_path / "giga", "Simple", range(VOLUMES), series=series)
    signals = signals_of(tmp_path / "giga", "--fd-thresh", 0, "--regions", "1", "10-12")
    assert signals.after.mean(axis=0).round().tolist() == [1, 10, 11, 12]


@pytest.mark.parametrize("value", [0, 10_000])
def test_a_flat_parcel_is_uncovered(value, atlas, tmp_path):
    for k in range(4):
        series = SERIES.sample(frac=1, random_state=k)
        series = series.assign(deep=value) if k else series
        write_giga(tmp_path / "giga", "Simple", range(VOLUMES), f"sub-0{k}_task-a", series=series)
    study = study_of(tmp_path / "giga", "--fd-thresh", 0, *atlas)
    assert (len(study.sample.ids), study.sample.variables) == (4, NAMES[:3])
    assert "without signal in the input" in study.exclusions[0].reason


def test_giga_connectome_finds_the_acquisition_whose_entities_it_dropped(root, tmp_path):
    full, giga = "sub-01_task-rest_acq-mb_dir-AP", tmp_path / "giga"
    write_giga(giga, "Simple", range(VOLUMES))
    write_confounds(root, table := still(moved=[9]), full)
    write_confounds(root, still(moved=[3]), "sub-01_task-rest_run-2")
    write_json(root / f"sub-01/func/{full}_space-T1w_desc-preproc_bold.json", {"StartTime": 0.97})
    signals = signals_of(giga)
    assert (gaps(signals.after), signals.start_time) == ([9], 0.97)
    write_tsv(
        events := tmp_path / f"raw/sub-01/func/{full}_events.tsv", pd.DataFrame({"onset": [1]})
    )
    assert plan_of(giga, "--raw-dir", tmp_path / "raw").recordings[0].events == events

    write_confounds(root, still(moved=[20, 30]), full.replace("AP", "PA"))
    with pytest.raises(DataError, match=r"could be of \S+dir-AP or \S+dir-PA"):
        signals_of(giga)
    (sidecar,) = giga.glob("*/func/*.json")
    write_json(sidecar, read_json(sidecar) | {"MeanFramewiseDisplacement": table[FD].mean()})
    assert gaps(signals_of(giga).after) == [9]


def test_giga_connectome_regressors_are_rebuilt_or_at_least_counted(root, tmp_path):
    giga, names = tmp_path / "giga", ["csf", "trans_x_derivative1"]
    write_giga(giga, "Simple", range(VOLUMES))
    (sidecar,) = giga.glob("*/func/*.json")
    write_json(sidecar, read_json(sidecar) | {"ConfoundRegressors": names})
    design = signals_of(giga, "--fd-thresh", 0).design
    assert (design.columns.tolist(), design.isna().all(axis=None)) == (names, True)
    write_confounds(root, still())
    np.testing.assert_allclose(signals_of(giga).design, still()[names].bfill())


@pytest.mark.parametrize("cifti", [True, False])
def test_xcpd_multiverse_columns_lose_their_hash(cifti, tmp_path):
    names = ["L_Default_1", "L_SMhand_1", "R_Default_2", "R_Salience_1"]
    root, shares = tmp_path / "xcpd", [1, 1, 0.55, 1]
    for code, outliers in (("2f1e9a0c+77", OUTLIERS), ("ffff", [5])):
        source, series = f"sub-01_hash-{code}_task-rest", SERIES.set_axis(names, axis=1)
        path = write_xcpd(root, source, series=series, outliers=outliers)
        coverage = pd.DataFrame({"Node": names, "coverage": shares})
        coverage = pd.DataFrame([shares], columns=names) if cifti else coverage
        write_tsv(path.with_name(path.name.replace("mean_timeseries", "coverage_bold")), coverage)
        for table in root.glob(f"*/func/{source}*.tsv"):
            write_tsv(table, pd.read_table(table).add_suffix(f"_hash-{code}"), digits=17)
    flags = [*filter_file(tmp_path, hash="2f1e9a0c+77"), "--min-coverage", 0.8]
    signals = signals_of(root, *flags, "--regions", "Default", "Salience")
    assert signals.regions["name"].tolist() == [names[0], *names[2:]]
    assert np.isnan(signals.after).all(axis=0).tolist() == [False, True, False]
    assert gaps(signals.after) == OUTLIERS


@pytest.mark.parametrize(
    ("filters", "band"),
    [
        ({"Low-pass filter": {"cutoff (Hz)": 0.08}}, (None, 0.08)),
        ({"High-pass filter": {"cutoff (Hz)": 0.01}}, (0.01, None)),
        (
            {"Bandpass filter": {"Low-pass cutoff (Hz)": 0.1, "High-pass cutoff (Hz)": 0.02}},
            (0.02, 0.1),
        ),
        (None, (None, None)),
    ],
)
def test_xcpd_filters_are_recorded(filters, band, tmp_path):
    write_xcpd(tmp_path / "xcpd", about={"SoftwareFilters": filters})
    assert signals_of(tmp_path / "xcpd").band == band


def test_xcpd_design_is_placed_after_the_dummy_scans(root, tmp_path):
    path = write_xcpd(tmp_path / "xcpd")
    design = still()[["csf"]].assign(outlier1=np.eye(VOLUMES)[17], intercept=1)
    write_tsv(path.with_name("sub-01_task-rest_design.tsv"), design, digits=17)
    write_confounds(root, still(VOLUMES + 2))
    found = signals_of(tmp_path / "xcpd").design
    assert found.columns.tolist() == ["csf", "linear_trend"]
    np.testing.assert_allclose(found["csf"][2:], design["csf"])


def write_ptseries(path, series, seconds=2):
    parcels = [
        (name, BrainModelAxis.from_surface([k], 9, "cortex_left")) for k, name in enumerate(series)
    ]
    axes = SeriesAxis(0, seconds, len(series)), ParcelsAxis.from_brain_models(parcels)
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Cifti2Image(series.to_numpy(), axes), path)


def test_parcellated_cifti_is_read_unless_a_table_repeats_it(tmp_path):
    root = tmp_path / "xcpd"
    table = write_xcpd(root)
    write_ptseries(table.with_suffix(".ptseries.nii"), SERIES.drop(index=OUTLIERS))
    assert [job.scan.path for job in plan_of(root).recordings] == [table]
    for path in (table, *root.glob("*/func/*.json"), *root.glob("*/func/*motion.tsv")):
        path.unlink()
    signals = signals_of(root)
    assert_restored(signals, OUTLIERS)
    assert signals.regions["name"].tolist() == NAMES
    assert "only XCP-D's censoring applied" in signals.notes[0]
    with pytest.raises(MissingInputError, match="motion cannot be censored"):
        signals_of(root, "--fd-thresh", 0.2)


def test_parcellated_cifti_of_any_program(shared, tmp_path):
    path = tmp_path / "hcp/sub-01/func/sub-01_task-rest_bold.ptseries.nii"
    write_ptseries(path, SERIES, 0.72)
    signals = signals_of(tmp_path / "hcp", "--fd-thresh", 0)
    assert (signals.repetition_time, signals.after.shape) == (0.72, SERIES.shape)
    values, names, _ = read_parcellated(real := next(shared.glob("data/images/*.ptseries.nii")))
    np.testing.assert_array_equal(
        values, nib.Nifti2Image.from_filename(real).get_fdata()[0, 0, 0, 0]
    )
    assert len(names) == 54


def write_cpac(root, series=SERIES, nuisance=None, displacement=None, person="01"):
    source = f"sub-{person}_ses-1_task-rest"
    folder = root / f"sub-{person}/ses-1/func"
    folder.mkdir(parents=True, exist_ok=True)
    stem = (
        folder / f"{source}_atlas-Slabs_space-MNI152NLin6ASym_reg-36Parameter_desc-Mean_timeseries"
    )
    header = ",".join(f"Mean_{label}  " for label in (2, 5, 7, 11))
    np.savetxt(stem.with_suffix(".1D"), series, delimiter=",", header=header, comments="#")
    if nuisance is not None:
        sets = [{"Name": "aCompCor"}, {"Name": "36_parameter", **nuisance}]
        config = {
            "functional_preproc": {"truncation": {"start_tr": 2}},
            "nuisance_corrections": {"2-nuisance_regression": {"Regressors": sets}},
        }
        write_json(stem.with_suffix(".json"), {"CpacConfig": config})
        image = nib.Nifti1Image(np.ones((2, 2, 2, 3)), np.eye(4))
        image.header.set_xyzt_units("mm", "sec")
        image.header.set_zooms((1, 1, 1, 2))
        nib.save(image, folder / f"{source}_space-MNI152NLin6ASym_desc-preproc_bold.nii.gz")
        header = "C-PAC 1.8.7\nNuisance regressors:\ncsf\tGlobalSignalMean0"
        design = folder / f"{source}_reg-36Parameter_desc-confounds_timeseries.1D"
        np.savetxt(design, still()[["csf", "global_signal"]], delimiter="\t", header=header)
    if displacement is not None:
        motion = {"Framewise displacement Jenkinson": displacement / 2}
        motion["Framewise displacement power"] = displacement
        write_tsv(folder / f"{source}_motion.tsv", pd.DataFrame(motion))


def test_cpac_series_alone_are_read_with_what_is_unknown_on_record(atlas, tmp_path):
    write_cpac(tmp_path / "cpac", SERIES.mul(np.arange(VOLUMES) != 7, axis=0))
    signals = signals_of(tmp_path / "cpac", *atlas, "--regions", "B")
    assert (signals.regions["name"].tolist(), gaps(signals.after)) == (NAMES[2:], [7])
    np.testing.assert_array_equal(signals.after[8:], SERIES.to_numpy()[8:, 2:])
    assert np.isnan(signals.repetition_time)
    assert [note[:11] for note in signals.notes] == ["no JSON fil", "no record o", "no file gav"]
    assert signals_of(tmp_path / "cpac", "--repetition-time", 0.8).repetition_time == 0.8


@pytest.mark.parametrize("method", ["Kill", "Interpolate"])
def test_cpac_censoring_is_found_again_from_its_configuration(method, tmp_path):
    displacement = np.full(VOLUMES, 0.1)
    displacement[[30, 90]], gone = [0.3, 0.45], [89, 90, 91, 92]
    censor = {"method": method, "thresholds": [{"type": "FD_J", "value": 0.2}]}
    censor |= {"number_of_previous_trs_to_censor": 1, "number_of_subsequent_trs_to_censor": 2}
    nuisance = {"Censor": censor, "Bandpass": {"bottom_frequency": 0.01, "top_frequency": 0.1}}
    root, series = tmp_path / "cpac", SERIES.drop(index=gone) if method == "Kill" else SERIES
    write_cpac(root, series, nuisance)
    with pytest.raises(MissingInputError, match=r"censored .* by FD_J"):
        signals_of(root)
    write_cpac(root, series, nuisance, displacement)
    signals = signals_of(root, "--fd-thresh", 0.25)
    assert_restored(signals, [0, 1, 32, *np.add(gone, 2)], np.r_[np.zeros((2, 4)), SERIES])
    assert (signals.band, signals.notes) == ((0.01, 0.1), ())
    assert signals.design.columns.tolist() == ["csf", "GlobalSignalMean0"]
    write_cpac(root, SERIES[1:], nuisance, displacement)
    with pytest.raises(DataError, match="159 rows for the 160 volumes"):
        signals_of(root)


def test_cpac_settings_are_read_from_any_sidecar_that_a_release_kept(tmp_path):
    root = tmp_path / "cpac"
    nuisance = {"Bandpass": {"bottom_frequency": 0.01, "top_frequency": 0.1}}
    write_cpac(root, SERIES, nuisance, np.full(VOLUMES, 0.1))
    (own,) = root.rglob("*.json")
    kept = own.rename(own.with_name("sub-01_ses-1_task-rest_from-MNI_to-bold_mode-image_xfm.json"))
    signals = signals_of(root)
    assert (signals.band, gaps(signals.after), signals.notes) == ((0.01, 0.1), [0, 1], ())
    kept.unlink()
    signals = signals_of(root)
    assert (signals.band, gaps(signals.after)) == ((None, None), [])
    assert "C-PAC's configuration" in signals.notes[0]


@pytest.mark.parametrize("ending", ["denoised_bold.json", "outliers.tsv", "design.tsv"])
def test_a_file_that_datalad_has_not_fetched_is_named(ending, tmp_path):
    folder = write_xcpd(tmp_path / "xcpd").parent
    path = next(folder.glob(f"*{ending}"), folder / f"sub-01_task-rest_{ending}")
    path.unlink(missing_ok=True)
    path.symlink_to("../../.git/annex/objects/absent")
    with pytest.raises(MissingInputError, match=f"{ending}.*datalad get"):
        signals_of(tmp_path / "xcpd")


def test_a_pipeline_may_put_its_people_further_down(tmp_path):
    write_cpac(own := tmp_path / "output/pipeline_default")
    assert dataset_root(tmp_path) == own
    write_cpac(tmp_path / "output/pipeline_other")
    with pytest.raises(UsageError, match="pipeline_default, pipeline_other"):
        dataset_root(tmp_path)


def test_halfpipe_has_a_column_for_every_label_up_to_the_highest(atlas, tmp_path):
    stem = tmp_path / "halfpipe/sub-01/func/sub-01_task-rest_feature-a_atlas-b_timeseries"
    band = {"Type": "frequency_based", "Low": 0.01, "High": 0.1}
    write_json(
        stem.with_suffix(".json"), {"RepetitionTime": 2, "Setting": {"BandpassFilter": band}}
    )
    wide = SERIES.set_axis([2, 5, 7, 11], axis=1).reindex(columns=range(1, 12))
    np.savetxt(stem.with_suffix(".tsv"), wide, delimiter="\t")
    signals = signals_of(tmp_path / "halfpipe", *atlas, "--fd-thresh", 0)
    assert_restored(signals, [])
    assert (signals.regions["name"].tolist(), signals.band) == (NAMES, (0.01, 0.1))


def test_real_halfpipe_series_have_lost_the_regressors_that_are_rebuilt(shared, tmp_path):
    root = shared / "data/halfpipe_ds000030/derivatives/halfpipe"
    flags = ["--participant-label", 10159, "--fd-thresh", 0, "--regions", "1-20"]

    def explained(feature, design):
        series = signals_of(root, *flags, *filter_file(tmp_path, feature=feature)).after
        kept = np.isfinite(series).any(axis=1)
        series = series[np.ix_(kept, np.isfinite(series).any(axis=0))]
        fit = np.c_[np.ones(len(kept)), design][kept]
        left = series - fit @ np.linalg.lstsq(fit, series)[0]
        return 1 - (left.var(axis=0) / series.var(axis=0)).mean()

    signals = signals_of(root, *flags, *filter_file(tmp_path, feature="corrMatrix2"))
    assert (signals.design.shape[1], signals.band) == (24, (1 / 125, None))
    assert explained("corrMatrix2", signals.design) < explained("corrMatrix1", signals.design) / 5
