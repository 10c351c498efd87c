"""An atlas is laid only over images that it fits."""

import errno
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.utils import Bunch

from bids_sgimme.core.errors import MissingInputError, NoMatchError, UsageError
from bids_sgimme.signals.atlas import load_atlas
from bids_sgimme.simulate.fmriprep import SPACE
from tests.signals.fmri.builders import NAMES, plan_of, save, slabs, write_atlas, write_scan

FSL = "MNI152NLin6Asym"


@pytest.fixture
def schaefer(tmp_path, monkeypatch):
    lut = pd.DataFrame({"index": [2, 5, 7, 11], "name": NAMES})
    atlas = Bunch(maps=save(tmp_path / "a.nii", slabs()), lut=lut, template=FSL)
    monkeypatch.setattr("nilearn.datasets.fetch_atlas_schaefer_2018", lambda **options: atlas)
    return ["--atlas", "schaefer100"]


def spaces(root, *flags):
    return [job.scan.space for job in plan_of(root, *flags).recordings]


def test_the_template_that_nilearn_declares_wins_where_there_is_one(root, schaefer):
    write_scan(root)
    assert spaces(root, *schaefer) == [SPACE]
    write_scan(root, version=f"space-{FSL}_res-2")
    assert spaces(root, *schaefer) == [FSL]
    assert spaces(root, *schaefer, "--space", SPACE) == [SPACE]


@pytest.mark.parametrize("space", ["MNIInfant_cohort-1", "MNIPediatricAsym+2", "UNCInfant"])
def test_adult_atlases_are_refused_for_templates_of_children(space, root, schaefer, tmp_path):
    write_scan(root, version=f"space-{space}")
    asked, seeds = ["--space", space.split("_")[0]], "name,x,y,z\na,0,0,0\nb,-6,0,0\n"
    (tmp_path / "seeds.csv").write_text(seeds)
    files = tmp_path / "seeds.csv", write_atlas(tmp_path, f"tpl-{SPACE}_atlas-X_dseg")
    for flags in ([], schaefer, *(["--atlas", path] for path in files)):
        with pytest.raises(NoMatchError, match=r"MNI152.*, and the images .* are in: \w+(Inf|Ped)"):
            plan_of(root, *asked, *flags)
    (own := tmp_path / f"space-{space}_seeds.csv").write_text(seeds)
    assert len(spaces(root, "--atlas", own)) == len(spaces(root, "--atlas", own, *asked)) == 1


def test_an_atlas_fits_only_its_own_cohort(root, atlas, tmp_path):
    one, five = (
        write_atlas(tmp_path / "a", f"tpl-MNIInfant_cohort-{k}_atlas-X_dseg") for k in "15"
    )
    write_scan(root, version="space-MNIInfant_cohort-5")
    for flags in ([], ["--space", "MNIInfant"]):
        with pytest.raises(NoMatchError, match=r"is in MNIInfant\+1, .* are in: MNIInfant\+5"):
            plan_of(root, "--atlas", one, *flags)
    assert plan_of(root, "--atlas", tmp_path / "a").recordings[0].atlas.image == five
    write_scan(root, "sub-02_task-rest", "space-MNIInfant_cohort-1")
    assert spaces(root, "--atlas", one) == ["MNIInfant+1"]
    with pytest.raises(UsageError, match="one atlas cannot fit them all"):
        plan_of(root, *atlas, "--space", "MNIInfant")


def test_templateflow_tables_that_count_from_0_or_lie_under_another_template(tmp_path):
    stem, labels = "atlas-HOCPAL", np.searchsorted([2, 5, 7, 11], slabs()).astype(np.int16) + 1
    image = tmp_path / f"tpl-{SPACE}/tpl-{SPACE}_res-01_{stem}_desc-th25_dseg.nii.gz"
    (table := tmp_path / f"tpl-{FSL}/tpl-{FSL}_{stem}_dseg.tsv").parent.mkdir()
    table.write_text("index\tname\txyz\n0\tfront\t1, 2, 3\n1\tside\t1, 2, 3\n3\tdeep\t1, 2, 3\n")
    regions = load_atlas(str(save(image, labels))).regions
    assert regions[["index", "name"]].to_numpy().tolist() == [
        [1, "front"],
        [2, "side"],
        [4, "deep"],
    ]
    assert regions["x"].is_monotonic_increasing


def test_parcels_and_maps_of_one_name_are_told_apart_by_their_suffix(tmp_path):
    write_atlas(tmp_path, "atlas-X_dseg")
    save(tmp_path / "atlas-X_probseg.nii.gz", np.ones((2, 2, 2, 4)))
    with pytest.raises(UsageError, match="atlas-X_dseg, atlas-X_probseg"):
        load_atlas(str(tmp_path))
    assert load_atlas(f"{tmp_path}:X_probseg").kind == "maps"


def test_a_cache_that_cannot_be_written_names_its_variable(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    for name in ("HOME", "NILEARN_DATA"):
        monkeypatch.setenv(name, str(tmp_path / "file" / "home"))
    with pytest.raises(MissingInputError, match=r"cannot be written\. Set NILEARN_DATA"):
        load_atlas("schaefer100")

    def unwritable(name):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(sys.modules["bids_sgimme.signals.atlas.named"], "import_module", unwritable)
    with pytest.raises(MissingInputError, match=r"cannot be written\. Set TEMPLATEFLOW_HOME"):
        load_atlas("templateflow:atlas-X")
