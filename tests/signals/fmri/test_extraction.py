"""Extraction and denoising, against nilearn."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nilearn.interfaces.fmriprep import load_confounds_strategy
from nilearn.maskers import NiftiLabelsMasker, NiftiMapsMasker, NiftiSpheresMasker

from bids_sgimme.core.errors import DataError
from bids_sgimme.io import images
from bids_sgimme.io.files import write_tsv
from bids_sgimme.settings.signals import Extraction
from bids_sgimme.signals.fmri.confounds import cosines, read_confounds, regressors_of
from bids_sgimme.signals.fmri.denoise import denoise, motion_of
from tests.signals.fmri.builders import (
    AFFINE,
    SHAPE,
    VOLUMES,
    gaps,
    save,
    signals_of,
    slabs,
    still,
    study_of,
    write_atlas,
    write_scan,
)

MOVED = [0, 1, 30, 31, 90, 159]
#: A finer grid, mirrored, and half a voxel off.
FINE = nib.affines.from_matvec(np.diag([-1.5, 1.5, 1.5]), [9.6, -9.6, -6.6])


@pytest.fixture
def scan(root):
    mask = np.random.default_rng(0).random(SHAPE) > 0.15
    values = np.random.default_rng(1).normal(1000, 20, (*SHAPE, VOLUMES))
    return write_scan(root, confounds=still(moved=MOVED), mask=mask, values=values)


def assert_like_nilearn(signals, masker, scan):
    confounds, _ = load_confounds_strategy(str(scan.bold), "simple")
    kept = np.setdiff1d(range(VOLUMES), MOVED)
    image = nib.Nifti1Image(scan.values.astype(float), AFFINE)
    expected = masker.fit_transform(image, confounds=confounds, sample_mask=kept)
    assert gaps(signals.after) == MOVED
    np.testing.assert_allclose(signals.after[kept], expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("resampled", [False, True])
def test_parcels_agree_with_nilearn(resampled, scan, root, tmp_path):
    labels, affine = (np.kron(slabs(), np.ones((2, 2, 2))), FINE) if resampled else (None, AFFINE)
    atlas = write_atlas(tmp_path, labels=labels, affine=affine)
    masker = NiftiLabelsMasker(atlas, mask_img=scan.mask, standardize=None, reports=False)
    assert_like_nilearn(signals_of(root, "--atlas", atlas), masker, scan)


def test_spheres_agree_with_nilearn(scan, root, tmp_path):
    centres = [(-6, -3, 0), (6, 0, -3)]
    write_tsv(tmp_path / "seeds.tsv", pd.DataFrame(centres, columns=list("xyz")))
    masker = NiftiSpheresMasker(centres, 5, mask_img=scan.mask, standardize=None, reports=False)
    assert_like_nilearn(signals_of(root, "--atlas", tmp_path / "seeds.tsv"), masker, scan)


@pytest.mark.parametrize("resampled", [False, True])
def test_maps_agree_with_nilearn_whichever_are_chosen(resampled, scan, root, tmp_path):
    shape, affine = (np.multiply(SHAPE, 2), FINE) if resampled else (SHAPE, AFFINE)
    maps = np.random.default_rng(2).random((*shape, 3)) ** 4
    atlas = save(tmp_path / "atlas-Maps_probseg.nii.gz", maps, affine)
    masker = NiftiMapsMasker(atlas, mask_img=scan.mask, standardize=None, reports=False)
    signals = signals_of(root, "--atlas", atlas)
    assert_like_nilearn(signals, masker, scan)
    some = signals_of(root, "--atlas", atlas, "--regions", 1, 3)
    np.testing.assert_allclose(some.after, signals.after[:, [0, 2]])


def test_the_series_that_reach_the_study_are_nilearns(scan, root, atlas, no_figures):
    write_scan(root, "sub-02_task-rest")
    run = study_of(root, *atlas, "--global-signal").runs[0][0]
    confounds, _ = load_confounds_strategy(str(scan.bold), "simple", global_signal="basic")
    kept = np.setdiff1d(range(VOLUMES), MOVED)
    masker = NiftiLabelsMasker(atlas[1], mask_img=scan.mask, standardize=None)
    image = nib.Nifti1Image(scan.values.astype(float), AFFINE)
    expected = masker.fit_transform(image, confounds=confounds, sample_mask=kept)
    np.testing.assert_allclose(run.series.iloc[kept], expected, rtol=0, atol=1e-5)
    assert run.n_regressors == confounds.shape[1]
    assert run.mean_fd == pytest.approx((0.9 * 6 + 0.1 * (VOLUMES - 6)) / VOLUMES)


def test_overlapping_spheres_share_no_voxel(root, tmp_path):
    write_scan(root)
    (tmp_path / "seeds.csv").write_text("name,x,y,z\na,-3,0,0\nb,0,0,0\n")
    before = signals_of(root, "--atlas", tmp_path / "seeds.csv").before
    assert abs(np.corrcoef(before.T)[0, 1]) < 0.25  # shared, they would correlate at 0.53


@pytest.mark.parametrize("extension", [".nii", ".nii.gz"])
@pytest.mark.parametrize(("kind", "block"), [("<i2", 1), (">f4", 5000), ("<f8", 10**7)])
def test_every_way_of_storing_reads_as_nibabel_does(extension, kind, block, tmp_path, monkeypatch):
    monkeypatch.setattr(images, "BLOCK", block)
    header = nib.Nifti1Header(endianness=kind[0])
    header.set_data_dtype(kind)
    values = np.random.default_rng(0).normal(1000, 20, (*SHAPE, 15))
    nib.save(nib.Nifti1Image(values, AFFINE, header), path := tmp_path / f"bold{extension}")
    rows = [b.copy() for b in images.blocks(path, images.load_nifti(path, 4), np.prod(SHAPE))]
    expected = nib.load(path).get_fdata().reshape(-1, 15, order="F").T
    np.testing.assert_allclose(np.concatenate(rows), expected, rtol=1e-12)


def test_voxels_without_signal_are_not_averaged_in(root, atlas):
    values = np.random.default_rng(0).normal(1000, 20, (*SHAPE, VOLUMES))
    values[0, :3], values[2, :3, :, 77] = 0, np.nan
    scan = write_scan(root, values=values)
    signals = signals_of(root, *atlas)
    assert signals.regions["coverage"].tolist() == [0.75, 0.75, 1, 1]
    for k in (0, 1):
        own = scan.values[2 * k : 2 * k + 2].reshape(-1, VOLUMES)[12:]
        np.testing.assert_allclose(signals.before[:, k], own.mean(axis=0, dtype=float))


@pytest.mark.parametrize("strategy", ["simple", "scrubbing", "compcor"])
@pytest.mark.parametrize("folder", ["old_ds002790", "v23.2.0_ds005239", "v24.1.1_ds005625"])
def test_strategies_are_nilearns_on_real_confounds(strategy, folder, shared):
    (path,) = (shared / "data/fmriprep" / folder).glob("**/*confounds*.tsv")
    image = str(path).split("_desc-")[0] + "_space-MNI_desc-preproc_bold.nii.gz"
    expected, kept = load_confounds_strategy(image, strategy, global_signal="basic", demean=False)
    limit = 0.5 if strategy == "scrubbing" else 0
    settings = Extraction(denoise_strategy=strategy, global_signal=True, fd_thresh=limit)
    table = read_confounds(path)
    regressors = regressors_of(table, path, 2.0, settings)
    assert set(regressors) == set(expected)
    np.testing.assert_allclose(regressors[expected.columns], expected, rtol=1e-6, atol=1e-9)
    censored = motion_of(table, path, settings, scrub=strategy == "scrubbing").censored
    assert np.flatnonzero(~censored).tolist() == list(range(len(table)) if kept is None else kept)


def test_absent_cosines_are_made_as_fmriprep_makes_them(shared):
    (path,) = shared.glob("data/halfpipe_ds000030/derivatives/fmriprep/sub-10159/func/*.tsv")
    expected = read_confounds(path).filter(like="cosine")
    np.testing.assert_allclose(cosines(152, 2.0), expected, atol=1e-7)


def test_dummy_scans_are_fmripreps_unless_given(root, atlas):
    write_scan(root, confounds=still().assign(non_steady_state_outlier00=np.eye(VOLUMES)[0]))
    assert gaps(signals_of(root, *atlas).after) == [0]
    assert gaps(signals_of(root, *atlas, "--dummy-scans", 3).after) == [0, 1, 2]
    assert gaps(signals_of(root, *atlas, "--dummy-scans", 0).after) == []


@given(st.sets(st.integers(0, 59), max_size=25), st.integers(0, 1000))
def test_denoising_removes_confounds_and_never_sees_censored_volumes(moved, seed):
    rng = np.random.default_rng(seed)
    censored = np.isin(np.arange(60), list(moved))
    confounds = pd.DataFrame(rng.normal(size=(60, 4)) * [1e-9, 1, 1e4, 0] + [0, 0, 0, 0.1])
    series = rng.normal(size=(60, 3))
    spoilt = series + (confounds.to_numpy() * [1e9, 1, 1e-4, 0]) @ rng.normal(size=(4, 3))
    spoilt[censored] = 1e6
    one, other = (denoise(values, confounds, censored) for values in (series, spoilt))
    assert gaps(other) == sorted(moved)
    assert np.nanstd(one - other, axis=0).max() < 1e-8


def test_confounds_with_remarks_are_read_and_a_wrong_cell_is_named(tmp_path):
    path = tmp_path / "confounds.tsv"
    path.write_text("CSF\t Framewise Displacement\tnote\n1.5\tn/a\tfine\n2\t0.25\t\n")
    assert read_confounds(path).fillna(0).to_dict("list") == {
        "csf": [1.5, 2],
        "framewise_displacement": [0, 0.25],
    }
    path.write_text("csf\tx\n1.5\t1\n#DIV/0!\t2\n")
    with pytest.raises(DataError, match="row 2 of csf is '#DIV/0!'"):
        read_confounds(path)
