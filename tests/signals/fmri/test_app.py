"""The app from end to end."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from bids_sgimme.io.files import read_json, read_tsv
from bids_sgimme.io.output_folder import OutputFolder
from bids_sgimme.settings.signals import Regions
from bids_sgimme.signals.atlas import atlas_for_images
from bids_sgimme.signals.fmri.report import participant_chapters
from bids_sgimme.simulate import simulate_sgimme
from bids_sgimme.simulate.fmriprep import simulate_confounds, write_run
from bids_sgimme.workflows.steps.extraction import due
from tests.signals.fmri.builders import NAMES, filter_file, gaps, plan_of, still, write_scan

#: Leaves S-GIMME as the only analysis.
ONLY_GIMME = ["--no-ergodicity", "--resamples", 0]


def only(folder, pattern):
    (path,) = folder.glob(pattern)
    return path


def is_due(root, *flags):
    return due(plan_of(root, *flags).recordings, OutputFolder(root.parent / "out"))


def test_the_participant_level_writes_the_stored_list_of_files(app, root, atlas, tmp_path):
    write_scan(root, "sub-01_ses-a_task-rest_run-01", confounds=still(moved=[0, 40, 159]))
    write_scan(root, "sub-02_ses-a_task-rest_run-01")
    assert app(root, "participant", *atlas, "--participant-label", "01")[0] == 0
    out = tmp_path / "out"
    files = [path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file()]
    files = [name for name in files if not name.startswith(".manifests/")]
    stored = Path(__file__).with_name("participant_files.txt").read_text().split()
    assert sorted(re.sub("(logs?)/[^/]+", r"\1/RUN", name) for name in files) == stored
    series = read_tsv(only(out, "**/*_timeseries.tsv"))
    assert series.columns.tolist() == NAMES
    assert gaps(series.to_numpy()) == [0, 40, 159]
    about = read_json(only(out, "**/*_timeseries.json"))
    assert about["SamplingFrequency"] == 0.5
    source = about["Sources"][0].removeprefix("bids:preprocessed:")
    link = read_json(out / "dataset_description.json")["DatasetLinks"]["preprocessed"]
    assert (out / link / source).is_file()
    page = (out / "sub-01.html").read_text()
    for text in ("157 of 160 volumes", "Head motion", "Before cleaning", "After cleaning", "z = "):
        assert text in page


def test_a_run_is_extracted_again_only_when_something_changed(app, root, atlas, tmp_path):
    scan = write_scan(root)
    assert app(root, "participant", *atlas)[0] == 0
    assert not is_due(root, *atlas)
    for flags in (["--fd-thresh", 0.3], ["--regions", "A"], ["--average-networks"]):
        assert is_due(root, *atlas, *flags)
    for path in (scan.bold, scan.mask, scan.confounds, scan.sidecar, atlas[1]):
        before = path.stat().st_mtime_ns
        os.utime(path, ns=(before, before + 10**9))
        assert is_due(root, *atlas)
        os.utime(path, ns=(before, before))
    series = only(tmp_path / "out", "**/*_timeseries.tsv")
    series.write_text(series.read_text()[:-200])
    assert is_due(root, *atlas)


def test_a_failed_extraction_keeps_the_older_one_and_says_so(
    app, root, atlas, tmp_path, no_figures
):
    scan = write_scan(root)
    assert app(root, "participant", *atlas)[0] == 0
    scan.bold.write_bytes(b"")
    assert app(root, "participant", *atlas)[0] == 65
    assert participant_chapters(tmp_path / "out", "sub-01")
    assert "from an earlier run" in (tmp_path / "out" / "sub-01.html").read_text()


def test_a_participant_job_does_not_look_at_other_people(app, root, atlas, monkeypatch):
    for person in ("01", "010", "02"):
        write_scan(root, f"sub-{person}_task-rest")
    listed = []
    for name in ("scandir", "listdir"):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda path, real=real: listed.append(path) or real(path))
    assert app(root, "participant", *atlas, "--participant-label", "sub-01")[0] == 0
    assert set(re.findall(r"fmriprep/(sub-\d+)", str(listed))) == {"sub-01"}


def test_names_stay_text_on_the_page(app, root, atlas, tmp_path):
    write_scan(root)
    table = atlas[1].with_name("atlas-Slabs_dseg.tsv")
    table.write_text(table.read_text().replace("front", "<b>$a&b$").replace("side", "NA"))
    assert app(root, "participant", *atlas)[0] == 0
    page = (tmp_path / "out" / "sub-01.html").read_text()
    assert "<b>" not in page
    assert page.count("&lt;b&gt;$a&amp;b$") == 3
    assert "<td>NA</td>" in page


def real_confounds(shared):
    """Take the longer real tables, of two versions of fMRIPrep."""
    folders = ("old_ds002790", "v23.2.0_ds005239")
    paths = [only(shared / "data/fmriprep" / name, "**/*confounds*.tsv") for name in folders]
    paths += sorted(shared.glob("data/halfpipe_ds000030/derivatives/fmriprep/**/*.tsv"))
    return [pd.read_csv(path, sep="\t") for path in paths]


@pytest.mark.parametrize("confounds", ["real", "simulated"])
def test_planted_subgroups_are_recovered_through_motion(
    confounds, request, app, root, tmp_path, no_figures
):
    rng, people = np.random.default_rng(0), 24
    if confounds == "real":
        tables = real_confounds(request.getfixturevalue("shared"))
    else:
        tables = [simulate_confounds(200, 2.0, rng) for _ in range(people // 2)]
    regions = atlas_for_images(Regions())[1].iloc[:10]
    centres = regions[["x", "y", "z"]].to_numpy(float)
    sample = simulate_sgimme(random_state=0, n_people=people, n_regions=10, n_timepoints=600)
    for k, (name, series) in enumerate(sample.series.items()):
        for run in (0, 1):
            table, source = tables[(k + run) % len(tables)], f"{name}_task-rest_run-{run + 1}"
            values = series.to_numpy()[300 * run :][: len(table)]
            write_run(root / name / "func", source, values, centres, table, 2.0, rng)
    assert app(root, "group", "--regions", *regions["name"], *ONLY_GIMME)[0] == 0
    found = read_tsv(only(tmp_path / "out", "group/task-rest_atlas-Dosenbach2010_subgroups.tsv"))
    assert len(found) == people
    assert adjusted_rand_score(sample.labels, found["subgroup"]) >= 0.9


def test_one_bad_person_is_on_record_and_the_validator_accepts_the_rest(app, root, atlas, tmp_path):
    for person in ("01", "02", "03"):
        write_scan(root, f"sub-{person}_task-rest")
    write_scan(root, "sub-04_task-rest").bold.write_bytes(b"")
    write_scan(root, "sub-05_task-rest", confounds=still(moved=range(1, 160)))
    code, said = app(root, "group", *atlas, *ONLY_GIMME)
    out = tmp_path / "out"
    assert code == 65
    assert "sub-04" in said
    assert "Traceback" not in said
    left_out = read_tsv(only(out, "group/*_exclusions.tsv"))
    assert left_out["participant_id"].tolist() == ["sub-04", "sub-05"]
    assert len(read_tsv(only(out, "group/*_subgroups.tsv"))) == 3
    assert "1 of 160 volumes are left" in (out / "group.html").read_text()
    assert "The run is left out" in (out / "sub-05.html").read_text()

    search = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [shutil.which("bids-validator-deno", path=search), out]
    environment = os.environ | {"DENO_NO_UPDATE_CHECK": "1"}
    checked = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert checked.returncode == 0, checked.stdout


def test_halfpipe_runs_with_regions_by_name_and_one_feature(app, shared, tmp_path, no_figures):
    data = shared / "data" / "halfpipe_ds000030"
    root, atlas = data / "derivatives" / "halfpipe", only(data, "atlas/*.nii.gz")
    flags = ["--atlas", atlas, "--regions", "*LH_DefaultA_pCunPCC_[1-4]", "*LH_ContA_IPS_[12]"]
    code, said = app(root, "group", *flags)
    assert code == 64
    assert "'feature': corrMatrix1, corrMatrix2" in said

    flags += filter_file(tmp_path, feature="corrMatrix1")
    assert app(root, "group", *flags, *ONLY_GIMME)[0] == 0
    out = tmp_path / "out"
    assert len(read_tsv(only(out, "group/*_subgroups.tsv"))) == 10
    series = read_tsv(only(out, "sub-10171/func/*_timeseries.tsv"))
    names = only(data, "atlas/*.tsv").read_text().split()[1::2]
    given = np.loadtxt(only(root, "sub-10171/**/*_timeseries.tsv"))
    given = given[:, [names.index(name) for name in series]]
    confounds = only(data, "derivatives/fmriprep/sub-10171/func/*.tsv")
    given[pd.read_csv(confounds, sep="\t")["framewise_displacement"] > 0.5] = np.nan
    assert series.shape == (152, 6)
    np.testing.assert_allclose(series, given, rtol=1e-10)
    assert not [p for p in out.rglob("*.*") if p.is_file() and b"pbergere" in p.read_bytes()]
