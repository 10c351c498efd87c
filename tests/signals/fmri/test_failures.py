"""Bad input, and what has gone wrong for the users of similar tools."""

import gzip

import nibabel as nib
import numpy as np
import pytest

from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.io.files import write_json, write_tsv
from tests.signals.fmri.builders import (
    AFFINE,
    NAMES,
    SHAPE,
    VOLUMES,
    filter_file,
    save,
    signals_of,
    slabs,
    still,
    studies_of,
    study_of,
    write_atlas,
    write_scan,
)


def cut(path, share=0.6):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])


def cut_inside(path):
    path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes())[:-100]))


def flip(path):
    content = bytearray(path.read_bytes())
    content[-2000] ^= 1
    path.write_bytes(content)


def dangle(path):
    path.unlink()
    path.symlink_to("../../.git/annex/objects/absent")


def inflate(path):
    header = nib.Nifti1Header()
    header.set_data_shape((3000, 3000, 3000, 100))
    path.write_bytes(gzip.compress(header.binaryblock + bytes(1000)))


def confounds(change):
    return lambda scan: write_tsv(scan.confounds, change(still()))


DAMAGE = {
    "zero bytes": (lambda s: s.bold.write_bytes(b""), 65, "bold.nii.gz is empty"),
    "truncated": (lambda s: cut(s.bold), 65, "bold.nii.gz is damaged or cut short"),
    "truncated header": (lambda s: cut(s.bold, 0.001), 65, "bold.nii.gz is damaged"),
    "truncated, then zipped": (lambda s: cut_inside(s.bold), 65, "ends before its last volume"),
    "one wrong bit": (lambda s: flip(s.bold), 65, "bold.nii.gz is damaged"),
    "no image": (lambda s: s.bold.write_text("not an image"), 65, "bold.nii.gz is damaged"),
    "pointer": (lambda s: s.bold.write_text("/annex/objects/x"), 66, "datalad get"),
    "pointed sidecar": (lambda s: s.sidecar.write_text("/annex/objects/x"), 66, "datalad get"),
    "vast header": (lambda s: inflate(s.bold), 65, "claims 100 volumes of 27,000,000,000"),
    "one volume": (lambda s: save(s.bold, s.values[..., 0]), 65, "4-D NIfTI image is needed"),
    "dangling image": (lambda s: dangle(s.bold), 66, "datalad get"),
    "dangling mask": (lambda s: dangle(s.mask), 66, "mask.nii.gz is a link to nothing"),
    "dangling confounds": (lambda s: dangle(s.confounds), 66, ".tsv is a link to nothing"),
    "dangling sidecar": (lambda s: dangle(s.sidecar), 66, ".json is a link to nothing"),
    "truncated mask": (lambda s: cut(s.mask, 0.8), 65, "mask.nii.gz is damaged"),
    "no mask": (lambda s: s.mask.unlink(), 66, "desc-brain_mask.nii.gz beside it"),
    "no confounds": (lambda s: s.confounds.unlink(), 66, "confounds_timeseries.tsv beside it"),
    "empty confounds": (lambda s: s.confounds.write_text(""), 65, ".tsv is empty"),
    "short confounds": (confounds(lambda t: t[:-4]), 65, "156 rows, but its scan has 160"),
    "long confounds": (confounds(lambda t: still(170)), 65, "170 rows, but its scan has 160"),
    "absent column": (confounds(lambda t: t.drop(columns="csf")), 65, "has no column csf"),
    "hole": (confounds(lambda t: t.assign(rot_x=t.rot_x.drop(50))), 65, "missing values in rot_x"),
    "text": (confounds(lambda t: t.assign(csf="high")), 65, "table of numbers"),
    "milliseconds": (lambda s: write_json(s.sidecar, {"RepetitionTime": 2000}), 65, "seconds"),
    "broken JSON": (lambda s: s.sidecar.write_text("{"), 65, "not valid JSON"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_bad_file_is_named_and_the_others_go_on(kind, app, root, atlas, tmp_path, no_figures):
    damage, expected, message = DAMAGE[kind]
    damage(write_scan(root, "sub-01_task-rest"))
    write_scan(root, "sub-02_task-rest")
    code, said = app(root, "participant", *atlas)
    assert (code, said.count("Error: ")) == (expected, 1)
    assert message in said
    assert "sub-01_task-rest" in said
    assert [path.name[:6] for path in tmp_path.glob("out/*/func/*series.tsv")] == ["sub-02"]


@pytest.mark.parametrize(
    ("flags", "expected", "message"),
    [
        (["--participant-label", "07"], 18, "has no sub-07"),
        (["--task-id", "go"], 18, "task = go. There are: rest"),
        (["--space", "T1w"], 18, "There are: MNI152NLin2009cAsym"),
        (["--regions", "frnt", "side"], 64, "no region or network 'frnt'"),
        (["--exogenous", "frnt"], 64, "frnt"),
        (["--regions", "front"], 65, "needs 2 to"),
        (["--atlas", "nowhere.nii.gz"], 66, "neither a file nor a known name"),
        (["--denoise-strategy", "compcor"], 65, "no anatomical CompCor"),
        (["--denoise-strategy", "ica_aroma"], 66, "--use-aroma"),
        (["--bids-filter-file", "nowhere.json"], 66, "nowhere.json does not exist"),
    ],
)
def test_a_bad_request_has_its_message_and_code(flags, expected, message, app, root, atlas):
    write_scan(root)
    code, said = app(root, "participant", *atlas, *flags)
    assert code == expected
    assert message in said


def test_a_filter_file_must_be_about_bold(app, root, tmp_path):
    write_scan(root)
    flags = filter_file(tmp_path)
    flags[1].write_text('{"task": "rest"}')
    code, said = app(root, "participant", *flags)
    assert code == 64
    assert 'no filter for "bold"' in said


def test_maps_past_the_limit_are_refused(root, monkeypatch):
    monkeypatch.setattr("bids_sgimme.signals.fmri.weights.MAX_WEIGHTS", 1000)
    with pytest.raises(DataError, match="more than 1,000 values other than 0"):
        signals_of(root, "--atlas", write_scan(root).bold)


def test_level_minimal_is_recognised(app, root, atlas, no_figures):
    scan = write_scan(root)
    scan.bold.rename(scan.bold.with_name("sub-01_task-rest_desc-coreg_boldref.nii.gz"))
    code, said = app(root, "group", *atlas)
    assert code == 18
    assert "--level minimal" in said
    for person in ("02", "03"):
        write_scan(root, f"sub-{person}_task-rest")
    (left_out,) = study_of(root, *atlas).exclusions
    assert left_out.participant_id == "sub-01"
    assert "--level minimal" in left_out.reason


def test_two_regions_with_one_name_are_refused(app, root, atlas):
    write_scan(root)
    table = atlas[1].with_name("atlas-Slabs_dseg.tsv")
    table.write_text(table.read_text().replace("side", "back"))
    code, said = app(root, "participant", *atlas)
    assert code == 65
    assert "atlas-Slabs_dseg.tsv: two regions have the name back" in said


@pytest.mark.parametrize(("shift", "coverage"), [(1, [1, 1, 1, 0.5]), (3, [1, 1, 0.5, 0])])
def test_a_parcel_outside_the_field_of_view_keeps_its_column(shift, coverage, root, tmp_path):
    scan = write_scan(root)
    moved = AFFINE @ nib.affines.from_matvec(np.eye(3), [shift, 0, 0])
    signals = signals_of(root, "--atlas", write_atlas(tmp_path, affine=moved))
    assert signals.regions["coverage"].tolist() == coverage
    assert np.isnan(signals.after).all(axis=0).tolist() == [share == 0 for share in coverage]
    expected = scan.values[shift + 2 : shift + 4].mean(axis=(0, 1, 2), dtype=float)
    np.testing.assert_allclose(signals.before[:, 1], expected)


def test_a_sphere_outside_the_field_of_view_keeps_its_column(root, tmp_path):
    write_scan(root)
    (tmp_path / "seeds.csv").write_text("name,x,y,z\nfar,0,60,0\nedge,-12,0,0\nin,3,0,0\n")
    signals = signals_of(root, "--atlas", tmp_path / "seeds.csv")
    np.testing.assert_allclose(signals.regions["coverage"], [0, 14 / 19, 1])
    assert np.isnan(signals.after).all(axis=0).tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("voxels", "cause"), [(1, "too small for the run's voxels"), (0, "not in the atlas image")]
)
def test_a_region_that_vanishes_is_on_record(voxels, cause, root, tmp_path, no_figures):
    fine = np.kron(np.where(slabs() == 5, 0, slabs()), np.ones((3, 3, 3)))
    fine[7, 1, 1] = 5 * voxels
    atlas = write_atlas(tmp_path, labels=fine, affine=AFFINE @ np.diag([1 / 3, 1 / 3, 1 / 3, 1]))
    scans = [write_scan(root, f"sub-{person}_task-rest") for person in ("01", "02")]
    study = study_of(root, "--atlas", atlas, "--denoise-strategy", "none")
    assert study.sample.variables == ["front", "back", "deep"]
    assert [(e.region, cause in e.reason) for e in study.exclusions] == [("side", True)]
    expected = scans[0].values[4:6].mean(axis=(0, 1, 2), dtype=float)
    np.testing.assert_allclose(study.sample.runs[0][0][:, 1], expected)


def test_a_region_that_few_lack_drops_them_and_otherwise_goes(root, atlas, no_figures):
    for k in range(5):
        write_scan(root, f"sub-0{k}_task-rest", mask=slabs() != (7 if k == 3 else 0))
    study = study_of(root, *atlas)
    assert study.sample.variables == NAMES
    (gone,) = study.exclusions
    assert (gone.excluded, gone.participant_id) == ("participant", "sub-03")
    assert "back (outside the brain mask" in gone.reason
    study = study_of(root, *atlas, "--max-missing", 0.1)
    assert (len(study.sample.ids), study.sample.variables) == (5, ["front", "side", "deep"])
    assert [(e.excluded, e.region) for e in study.exclusions] == [("region", "back")]
    assert study.regions["name"].tolist() == study.sample.variables
    assert study.regions[["network", "x"]].to_numpy().tolist() == [
        ["A", -10.5],
        ["A", -4.5],
        ["B", 7.5],
    ]


def changed(region, source):
    values = np.random.default_rng(0).normal(1000, 20, (*SHAPE, VOLUMES))
    values[region] = values[source] if source else 1000
    return values


POOR = {
    "fewer volumes than regressors": (
        {"confounds": still(moved=range(20, 160))},
        "20 of 160 volumes are left after censoring, too few to remove 30 confounds",
    ),
    "too little time": ({"confounds": still(moved=range(100, 160))}, "200 s are usable"),
    "no two neighbours": ({"confounds": still(300, moved=range(1, 300, 2))}, "pairs"),
    "empty mask": ({"mask": np.zeros(SHAPE)}, "no chosen region has values"),
    "duplicated region": ({"values": changed(slice(0, 2), slice(2, 4))}, "side"),
}


@pytest.mark.parametrize("kind", POOR)
def test_a_poor_run_has_a_page_and_a_reason_but_is_no_failure(kind, app, root, atlas, tmp_path):
    given, reason = POOR[kind]
    write_scan(root, **given)
    assert app(root, "participant", *atlas)[0] == 0
    assert "After cleaning" in (tmp_path / "out/sub-01.html").read_text()
    for person in ("02", "03"):
        write_scan(root, f"sub-{person}_task-rest")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bids_sgimme.signals.fmri.extracted.write_figures", lambda *_: {})
        (gone,) = study_of(root, *atlas).exclusions
    assert (gone.excluded, gone.participant_id, gone.exit_code) == ("participant", "sub-01", 0)
    assert reason in gone.reason
    assert gone.file.endswith("_bold.nii.gz")


def test_a_person_with_a_constant_region_is_kept(root, atlas):
    write_scan(root, values=changed(slice(0, 2), None))
    for person in ("02", "03"):
        write_scan(root, f"sub-{person}_task-rest")
    study = study_of(root, *atlas)
    assert (study.exclusions, study.sample.ids) == ([], ["sub-01", "sub-02", "sub-03"])
    assert np.nanstd(study.sample.runs[0][0][:, 0]) < 1e-9


def test_a_short_run_needs_no_degrees_of_freedom_unless_it_is_denoised(root, atlas):
    write_scan(root, confounds=still(16))
    assert "too few to remove" in signals_of(root, *atlas).unusable
    flags = [*atlas, "--denoise-strategy", "none"]
    assert np.isfinite(signals_of(root, *flags).after).all()
    assert signals_of(root, *flags, "--dummy-scans", 16).unusable == "every volume is censored."


def test_too_few_people_lists_why(root, atlas, no_figures):
    write_scan(root)
    write_scan(root, "sub-02_task-rest", confounds=still(moved=range(100, 160)))
    with pytest.raises(DataError, match=r"(?s)at least 2 people, and 1 can.*sub-02.*--min-time"):
        study_of(root, *atlas)


def test_repetition_times_are_pooled_or_parted_only_on_request(root, atlas, no_figures):
    for k, seconds in enumerate((2, 2.001, 3, 3)):
        write_scan(root, f"sub-0{k}_task-rest", seconds=seconds)
    with pytest.raises(UsageError, match=r"2 s for sub-00 .* 3 s for sub-03.*--pool-trs"):
        study_of(root, *atlas)
    assert study_of(root, *atlas, "--pool-trs").repetition_times == [2, 2.001, 3]
    jobs = studies_of(root, *atlas, "--separate-trs")
    assert {name: job.study.sample.ids for name, job in jobs.items()} == {
        "task-rest_tr-2000ms_atlas-Slabs": ["sub-00", "sub-01"],
        "task-rest_tr-3000ms_atlas-Slabs": ["sub-02", "sub-03"],
    }
    assert not any(job.study.exclusions for job in jobs.values())


def test_a_damaged_run_that_the_user_lists_is_no_error(app, root, atlas, tmp_path):
    scans = [write_scan(root, f"sub-0{k}_task-rest") for k in (1, 2, 3)]
    scans[2].bold.write_text("not an image")
    (tmp_path / "list.txt").write_text("sub-03\nsub-30\n")
    code, said = app(root, "participant", *atlas, "--exclude", tmp_path / "list.txt")
    assert code == 0 and "--exclude lists it" in said and "selected runs: sub-30" in said
