"""Which files are read, from fMRIPrep of any age and with any options."""

import shutil

import nibabel as nib
import numpy as np
import pytest

from bids_sgimme.core.errors import DataError, MissingInputError, NoMatchError, UsageError
from bids_sgimme.io.files import write_json, write_tsv
from bids_sgimme.signals.fmri.sources import dataset_root
from bids_sgimme.simulate.fmriprep import SPACE
from tests.signals.fmri.builders import (
    VOLUMES,
    filter_file,
    plan_of,
    signals_of,
    still,
    studies_of,
    write_atlas,
    write_scan,
)

pytestmark = pytest.mark.usefixtures("no_figures")

OLD_NAMES = {"trans_x": "X", "trans_y": "Y", "trans_z": "Z", "rot_x": "RotX", "rot_y": "RotY"}
OLD_NAMES |= {"rot_z": "RotZ", "csf": "CSF", "white_matter": "WhiteMatter"}
OLD_NAMES |= {"framewise_displacement": "FramewiseDisplacement"}


def files(root, *flags):
    return [job.scan.path.name for job in plan_of(root, *flags).recordings]


def test_fmriprep_1_0_gives_what_the_present_version_gives(root, atlas, tmp_path):
    confounds = still(moved=[9])
    scan = write_scan(root, confounds=confounds)
    folder = tmp_path / "raw/derivatives/fmriprep/sub-01/func"
    write_tsv(
        folder / "sub-01_task-rest_bold_confounds.tsv",
        confounds[list(OLD_NAMES)].rename(columns=OLD_NAMES),
        digits=17,
    )
    shutil.copy(scan.bold, folder / f"sub-01_task-rest_bold_space-{SPACE}_preproc.nii.gz")
    shutil.copy(scan.mask, folder / f"sub-01_task-rest_bold_space-{SPACE}_brainmask.nii.gz")
    write_json(tmp_path / "raw/task-rest_bold.json", {"RepetitionTime": 2.0})
    old = signals_of(dataset_root(tmp_path / "raw/derivatives"), *atlas)
    np.testing.assert_allclose(old.after, signals_of(root, *atlas).after, atol=1e-7)


def test_uncompressed_images_and_the_confounds_name_before_20_2(root, atlas):
    scan = write_scan(root)
    expected = signals_of(root, *atlas).after
    scan.confounds.rename(str(scan.confounds).replace("_timeseries", "_regressors"))
    for path in (scan.bold, scan.mask):
        nib.save(nib.load(path), path.with_suffix(""))
        path.unlink()
    np.testing.assert_array_equal(signals_of(root, *atlas).after, expected)


def test_the_repetition_time_without_a_sidecar(root, atlas):
    scan = write_scan(root)
    scan.sidecar.unlink()
    with pytest.raises(DataError, match=r"No sidecar gives the RepetitionTime of .*sub-01"):
        signals_of(root, *atlas)
    assert signals_of(root, *atlas, "--repetition-time", 1.5).repetition_time == 1.5
    image = nib.Nifti1Image(scan.values, nib.load(scan.bold).affine)
    image.header.set_zooms((3, 3, 3, 800))
    image.header.set_xyzt_units("mm", "msec")
    nib.save(image, scan.bold)
    assert signals_of(root, *atlas).repetition_time == 0.8


def test_spaces_are_never_runs_and_the_atlas_picks_its_own(root, atlas, tmp_path):
    for version in ("", "space-T1w", f"space-{SPACE}", "space-MNI152NLin6Asym_res-02"):
        write_scan(root, version=version)
    own = write_atlas(tmp_path, "tpl-MNI152NLin6Asym_atlas-Slabs_dseg")
    for flags, space in (
        ([], SPACE),
        (atlas, SPACE),
        (["--atlas", own], "MNI152NLin6Asym_res-02"),
        ([*atlas, "--space", "T1w"], "T1w"),
        (filter_file(tmp_path, resolution=2), "MNI152NLin6Asym_res-02"),
    ):
        assert files(root, *flags) == [f"sub-01_task-rest_space-{space}_desc-preproc_bold.nii.gz"]


def test_an_atlas_is_not_laid_over_another_space_unasked(root, atlas, tmp_path):
    write_scan(root, version="space-T1w")
    for flags in ([], ["--space", "T1w"], atlas):
        with pytest.raises(NoMatchError, match=r"MNI152 space, and the images .* are in: T1w"):
            plan_of(root, *flags)
    write_scan(root)
    other = ["--atlas", write_atlas(tmp_path, "tpl-MNI152NLin6Asym_atlas-Slabs_dseg")]
    with pytest.raises(NoMatchError, match="is in MNI152NLin6Asym"):
        plan_of(root, *other)
    assert len(files(root, *other, "--space", SPACE)) == 1


@pytest.mark.parametrize(
    ("sources", "versions", "listed", "choice"),
    [
        ([""], [f"space-{SPACE}_res-1", f"space-{SPACE}_res-2"], "'res': 1, 2", {"res": 2}),
        (["_rec-a", "_rec-b"], [f"space-{SPACE}"], "'rec': a, b", {"reconstruction": "a"}),
        (["_echo-1", "_echo-2"], [f"space-{SPACE}"], "'echo': 1, 2", {"echo": "2"}),
        ([""], ["space-MNI152Lin", "space-MNI152NLin6Asym"], "Lin, MNI", {"space": "MNI152Lin"}),
    ],
)
def test_an_open_choice_lists_the_options(sources, versions, listed, choice, root, tmp_path):
    for source in sources:
        for version in versions:
            write_scan(root, f"sub-01_task-rest{source}", version)
    with pytest.raises(UsageError, match=listed):
        plan_of(root)
    (job,) = plan_of(root, *filter_file(tmp_path, **choice)).recordings
    stem = job.scan.path.name.removesuffix("preproc_bold.nii.gz")
    assert job.source.mask.name == f"{stem}brain_mask.nii.gz"


def test_people_may_come_from_different_versions(root):
    write_scan(root, "sub-01_task-rest", f"space-{SPACE}_res-2")
    old = write_scan(root, "sub-02_task-rest").bold
    old.rename(old.with_name(f"sub-02_task-rest_bold_space-{SPACE}_preproc.nii.gz"))
    assert len(files(root)) == 2


def test_compcor_and_dummy_scans_under_the_names_of_1_0(root, atlas):
    table = still()[list(OLD_NAMES)].rename(columns=OLD_NAMES)
    columns = {"aCompCor00": table["CSF"], "Cosine00": table["WhiteMatter"]}
    write_scan(root, confounds=table.assign(**columns, NonSteadyStateOutlier00=np.eye(VOLUMES)[0]))
    signals = signals_of(root, *atlas, "--denoise-strategy", "compcor")
    assert len(signals.design.columns) == 26
    assert {"a_comp_cor_00", "cosine00"} < set(signals.design.columns)
    assert np.flatnonzero(signals.motion.censored).tolist() == [0]


def test_single_echoes_give_way_to_their_combination(root):
    for echo in ("", "_echo-1", "_echo-2"):
        write_scan(root, f"sub-01_task-rest{echo}")
    (job,) = plan_of(root).recordings
    assert "echo" not in job.scan.path.name + job.source.confounds.name + job.source.mask.name


def test_filters_mean_what_they_do_in_fmriprep(root, tmp_path):
    for source in ("task-rest_run-01", "task-rest_run-02", "task-rest_acq-mb_run-01", "task-go"):
        write_scan(root, f"sub-01_{source}")
    for entities, count in (
        ({"acquisition": None}, 3),
        ({"acquisition": "*"}, 1),
        ({"run": 1, "suffix": "bold"}, 2),
        ({"run": [2, None]}, 2),
    ):
        assert len(files(root, *filter_file(tmp_path, **entities))) == count
    assert len(files(root, "-t", "task-go")) == 1


def test_tasks_and_sessions_are_apart_unless_pooled(root, atlas):
    for person in ("01", "02"):
        for source in ("ses-1_task-a_run-1", "ses-1_task-a_run-2", "ses-1_task-b", "ses-2_task-a"):
            write_scan(root, f"sub-{person}_{source}")

    def runs(*flags):
        jobs = studies_of(root, *atlas, *flags)
        return {
            name.removesuffix("atlas-Slabs"): len(job.study.sample.runs[0])
            for name, job in jobs.items()
        }

    assert runs() == {"ses-1_task-a_": 2, "ses-1_task-b_": 1, "ses-2_task-a_": 1}
    assert runs("--pool-sessions") == {"task-a_": 3, "task-b_": 1}
    assert runs("--pool-tasks") == {"ses-1_": 3, "ses-2_": 1}
    (job,) = studies_of(root, *atlas, "--pool-tasks", "--pool-sessions").values()
    assert [len(run) for run in job.study.sample.runs[1]] == [VOLUMES] * 4
    assert [run.n_regressors for run in job.study.runs[1]] == [30] * 4
    assert job.person_stems["sub-02"] == f"sub-02/func/sub-02_space-{SPACE}_atlas-Slabs"
    assert "sessions and tasks were pooled" in job.methods[0]


def test_ica_aroma_reads_its_own_images(root, atlas):
    scan = write_scan(root)
    flags = [*atlas, "--denoise-strategy", "ica_aroma"]
    with pytest.raises(MissingInputError, match=r"smoothAROMAnonaggr.*before 23\.1"):
        plan_of(root, *flags)
    name = "sub-01_task-rest_space-MNI152NLin6Asym_desc-smoothAROMAnonaggr_bold.nii.gz"
    nib.save(nib.Nifti1Image(2 * scan.values, nib.load(scan.bold).affine), scan.bold.parent / name)
    signals = signals_of(root, *flags)
    np.testing.assert_allclose(signals.before, 2 * signals_of(root, *atlas).before)
    assert [n for n in signals.design.columns if "cosine" not in n] == ["white_matter", "csf"]


def test_a_real_tree_gives_each_run_its_own_files(shared):
    jobs = plan_of(shared / "data/fmriprep/v20.2_ds000001").recordings
    assert [job.scan.entities["run"] for job in jobs] == ["1", "2", "3"]
    for job in jobs:
        assert all(job.scan.source in path.name for path in job.source.files())
        assert len(job.source.files()) == 4
        assert job.source.repetition_time(None) == 2


def test_events_and_the_start_time_reach_the_study(root, atlas, tmp_path):
    raw = tmp_path / "raw"
    for person in ("01", "02"):
        scan = write_scan(root, f"sub-{person}_task-go_run-01")
        write_json(scan.sidecar, {"RepetitionTime": 2, "StartTime": 0.98})
    events = [raw / "task-go_events.tsv", raw / "sub-02/func/sub-02_task-go_run-1_events.tsv"]
    for path in (*events, raw / "task-stop_events.tsv"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("onset\tduration\n20\t10\n120\t10\n")
    (job,) = studies_of(root, *atlas, "--raw-dir", raw).values()
    assert [(own[0].events, own[0].start_time) for own in job.study.runs] == [
        (path, 0.98) for path in events
    ]
    assert all(own[0].n_response_regressors for own in job.study.runs)


@pytest.mark.parametrize("above", ["eeg", "anat/func", "sub-9/ses-2", ".cache/code"])
def test_the_names_of_folders_above_the_dataset_do_not_matter(above, tmp_path):
    write_scan(root := tmp_path / above / "fmriprep")
    assert len(files(root)) == 1


@pytest.mark.parametrize(("strategy", "lost"), [("simple", 1), ("scrubbing", 4)])
def test_a_tissue_without_values_is_left_out_on_the_record(strategy, lost, root, atlas):
    flags = [*atlas, "--denoise-strategy", strategy]
    write_scan(root, confounds=still())
    whole = signals_of(root, *flags)
    write_scan(root, confounds=still().assign(csf=np.nan))
    signals = signals_of(root, *flags)
    assert whole.design.shape[1] - signals.design.shape[1] == lost
    assert (whole.notes, signals.notes[0][:36]) == ((), "the confounds had no values for csf,")
    assert np.isfinite(signals.after).all()
