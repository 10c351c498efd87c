"""Regions of every kind."""

import fnmatch
import importlib.util
import shutil
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.cifti2 import BrainModelAxis, LabelAxis, SeriesAxis
from scipy.spatial import KDTree
from sklearn.utils import Bunch

from bids_sgimme.core.errors import DataError, MissingInputError, NoMatchError, UsageError
from bids_sgimme.settings.signals import Regions
from bids_sgimme.signals.atlas import (
    atlas_for_images,
    fslr,
    load_atlas,
    networks_of,
    select_regions,
)
from bids_sgimme.signals.atlas.labels import read_labels
from bids_sgimme.signals.fmri.images import extract_regions
from bids_sgimme.simulate.fmriprep import SPACE
from tests.signals.fmri.builders import (
    AFFINE,
    NAMES,
    SHAPE,
    VOLUMES,
    plan_of,
    save,
    signals_of,
    slabs,
    write_atlas,
    write_scan,
)


@pytest.mark.parametrize(
    ("name", "network", "count", "chosen", "first"),
    [
        ("dosenbach2010", "frontoparietal", 160, 21, [6, 64, 3]),
        ("Power_2011", "1-12", 264, 12, [-25, -98, -12]),
        ("seitzman", "auditory", 300, 12, None),
    ],
)
def test_the_offline_coordinates(name, network, count, chosen, first):
    atlas, regions = atlas_for_images(Regions(atlas=name, regions=(network,)))
    assert (len(atlas.regions), len(regions)) == (count, chosen)
    if first:
        assert atlas.regions[["x", "y", "z"]].iloc[0].tolist() == first
    else:  # the auditory cortex is lateral, and level with the sylvian fissure
        assert (regions["x"].abs() > 30).all()
        assert regions["z"].between(0, 30).all()


@pytest.mark.parametrize(
    "text",
    [
        "name\tx\ty\tz\na\t1.5\t-2\t3\nb\t4\t5\t6\n",
        "\ufeffMy seeds\r\nLabel;X;Y;Z\r\na;1,5;-2;3\r\n\r\nb;4;5;6\r\n",
        "ROI Label,ROI Name,R,A,S\n2,b,4,5,6\n1,a,1.5,-2,3\n",
        "MNI_z,MNI_y,MNI_x,ROI\n3,−2,1.5,a\n6,5,4,b\n",
        "a 1.5 -2 3\nb 4 5 6\n",
    ],
)
def test_coordinates_as_people_save_them(text, tmp_path):
    (tmp_path / "seeds.txt").write_text(text)
    table = read_labels(tmp_path / "seeds.txt")[["name", "x", "y", "z"]]
    assert table.to_numpy().tolist() == [["a", 1.5, -2, 3], ["b", 4, 5, 6]]


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("name,x,y,z\na,1,2,3\nb,4,five,6\n", DataError, "line 3: 'five' is no coordinate"),
        ("name,x,y,z\na,1,2,3\nb,1,2,3\n", DataError, "b has no coordinates, or those of another"),
        ("name,x,y,z\na,1,2,3\nb,1,,3\n", DataError, "b has no coordinates"),
        ("index,name\n1,a\n2,b\n", UsageError, "does not locate them"),
        ("name,x,y,z\na,1,2,3\nb,4,5,6\nTotal,5,7,9\n", DataError, "line 4: .Total. is no region"),
        ("colour,size\nred,1\nblue,2\n", DataError, "no column names the regions"),
    ],
)
def test_bad_coordinates_are_refused(text, error, message, tmp_path):
    (tmp_path / "seeds.csv").write_text(text)
    with pytest.raises(error, match=message):
        atlas_for_images(Regions(atlas=str(tmp_path / "seeds.csv")))


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [(["deep", "FRONT"], [2, 11]), (["b"], [7, 11]), (["*d*"], [5, 11]), (["2-3"], [5, 7])],
)
def test_regions_are_chosen_in_the_atlas_order(wanted, expected, atlas):
    regions = load_atlas(str(atlas[1])).regions
    assert select_regions(regions, tuple(wanted), "")["index"].tolist() == expected


@pytest.mark.parametrize(
    ("labels", "wanted", "expected"),
    [([1, 3, 4], "3", [3]), ([2001, 2002, 2101], "2-3", [2002, 2101]), ([91, 95], "95", [95])],
)
def test_afni_columns_are_chosen_by_their_labels(labels, wanted, expected):
    regions = pd.DataFrame({"index": labels, "name": [f"Mean_{k}" for k in labels]})
    assert select_regions(regions, (wanted,), "")["index"].tolist() == expected


def test_an_image_without_a_table_is_named_by_its_labels(tmp_path):
    regions = load_atlas(str(save(tmp_path / "mine.nii", slabs()))).regions
    assert select_regions(regions, ("2", "7-11"), "")["index"].tolist() == [2, 7, 11]
    with pytest.raises(UsageError, match="no region or network '1'"):
        select_regions(regions, ("1",), "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "name\tnetwork\na\tA\nb\tA\nc\tB\nd\tB\n",
            "has the label 5, which its table lacks, and not 1",
        ),
        ("index\tname\n0\ta\n2\tb\n", "gives a the index 0"),
    ],
)
def test_a_table_that_does_not_fit_its_image_is_refused(text, message, atlas):
    atlas[1].with_name("atlas-Slabs_dseg.tsv").write_text(text)
    with pytest.raises(DataError, match=message):
        load_atlas(str(atlas[1]))


def test_the_order_and_spelling_of_the_table_change_nothing(root, atlas):
    write_scan(root)
    expected = signals_of(root, *atlas)
    table = atlas[1].with_name("atlas-Slabs_dseg.tsv")
    header, *rows = table.read_text().splitlines()
    table.write_text("\n".join([header, *rows[::-1], "0\tBackground\tn/a"]).replace("A", "a.", 1))
    signals = signals_of(root, *atlas)
    assert signals.regions["name"].tolist() == NAMES
    assert signals.regions["network"].nunique() == 2
    np.testing.assert_array_equal(signals.after, expected.after)


def test_networks_average_their_covered_regions(root, atlas):
    write_scan(root, mask=slabs() != 11)
    regions, networks = signals_of(root, *atlas), signals_of(root, *atlas, "--average-networks")
    assert networks.regions[["name", "coverage"]].to_numpy().tolist() == [["A", 1], ["B", 0.5]]
    expected = np.c_[regions.after[:, :2].mean(axis=1), regions.after[:, 2]]
    np.testing.assert_allclose(networks.after, expected)
    strict = signals_of(root, *atlas, "--average-networks", "--min-coverage", 0.6)
    assert np.isnan(strict.after).all(axis=0).tolist() == [False, True]
    with pytest.raises(UsageError, match="Power 1 belongs to no network"):
        plan_of(root, "--atlas", "power2011", "--average-networks")


@pytest.fixture
def dataset(tmp_path):
    """Two atlases as BIDS lays them out, with one table for both resolutions."""
    folder = tmp_path / "atlases"
    for space in (SPACE, "MNI152NLin6Asym"):
        for name in ("One", "Two"):
            here = folder / f"tpl-{space}"
            write_atlas(here, f"tpl-{space}_atlas-{name}_dseg").unlink()
            for res in ("01", "02"):
                save(here / f"tpl-{space}_res-{res}_atlas-{name}_dseg.nii.gz", slabs())
    return folder


def test_an_atlas_dataset_gives_the_atlas_in_the_space_of_the_images(root, dataset):
    write_scan(root, version="space-MNI152NLin6Asym")
    (job,) = plan_of(root, "--atlas", f"{dataset}:atlas-Two").recordings
    assert job.atlas.image.name == "tpl-MNI152NLin6Asym_res-01_atlas-Two_dseg.nii.gz"
    assert job.regions["name"].tolist() == NAMES
    with pytest.raises(UsageError, match=r"several atlases: \S+atlas-One, \S+atlas-Two\."):
        plan_of(root, "--atlas", dataset)
    with pytest.raises(NoMatchError, match=r"with Three\. There are: .*atlas-One"):
        plan_of(root, "--atlas", f"{dataset}:Three")


def offline(*arguments, **options):
    raise ConnectionError


def test_templateflow_by_name(dataset, monkeypatch):
    asked = []
    api = SimpleNamespace(
        templates=lambda: [SPACE],
        ls=lambda template, suffix: list(dataset.glob(f"tpl-{template}/*")),
        get=lambda template, **entities: asked.append((template, entities["atlas"])),
    )
    monkeypatch.setitem(sys.modules, "templateflow.api", api)
    atlas = load_atlas("templateflow:atlas-One")
    assert (atlas.space, atlas.regions["name"].tolist(), asked) == (SPACE, NAMES, [(SPACE, "One")])
    api.get = offline
    with pytest.raises(MissingInputError, match="could not be downloaded"):
        load_atlas("templateflow:atlas-One")


def test_nilearn_by_name(tmp_path, monkeypatch):
    lut = pd.DataFrame({"index": [0, 2, 5, 7, 11], "name": ["Background", *NAMES]})
    parcels = Bunch(maps=save(tmp_path / "a.nii", slabs()), lut=lut)
    fetchers = {
        "yeo_2011": lambda n_networks, verbose: {17: parcels}[n_networks],
        "msdl": lambda verbose: Bunch(
            maps=save(tmp_path / "b.nii", np.ones((*SHAPE, 4))), labels=NAMES, networks=list("AABB")
        ),
        "aal": offline,
    }
    for name, fetcher in fetchers.items():
        monkeypatch.setattr(f"nilearn.datasets.fetch_atlas_{name}", fetcher)
    for name, kind in (("yeo17", "parcels"), ("msdl", "maps")):
        atlas = load_atlas(name)
        assert (atlas.kind, atlas.regions["name"].tolist()) == (kind, NAMES)
    with pytest.raises(MissingInputError, match="AAL is not in the local cache"):
        load_atlas("aal")


def test_schaefer_by_name_from_nilearns_cache(shared, tmp_path, monkeypatch):
    (tmp_path / "schaefer_2018").mkdir()
    for path in shared.glob("data/atlases/Schaefer2018_100Parcels*"):
        shutil.copyfile(path, tmp_path / "schaefer_2018" / path.name)
    monkeypatch.setenv("NILEARN_DATA", str(tmp_path))
    monkeypatch.setattr("requests.Session.send", offline)
    regions = atlas_for_images(Regions("schaefer100", regions=("Vis",)))[1]
    assert regions.iloc[0].tolist()[:3] == [1, "7Networks_LH_Vis_1", "Vis"]
    assert len(regions) == 17
    assert regions["y"].max() < -25


def write_cifti(path, values, rows, grayordinates):
    nib.save(nib.Cifti2Image(values.astype(np.float32), (rows, grayordinates)), path)
    return path


def test_cifti_is_aligned_by_vertex_and_voxel(root, atlas, tmp_path):
    scan = write_scan(root)
    deep = BrainModelAxis.from_mask(np.ones((2, 1, 2)), "thalamus_left", AFFINE)
    whole = BrainModelAxis.from_surface(np.arange(8), 8, "cortex_left") + deep
    names = {k: (name, (0, 0, 0, 1)) for k, name in enumerate(["???", "a", "b", "c", "d"])}
    labels = np.array([[1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 4]])
    dlabel = write_cifti(tmp_path / "a.dlabel.nii", labels, LabelAxis([""], [names]), whole)
    with pytest.raises(NoMatchError, match="--cifti-output"):
        plan_of(root, "--atlas", dlabel)

    values = np.random.default_rng(0).normal(1000, 20, (VOLUMES, 12)).astype(np.float32)
    values[:, 7] = 0
    order = [1, 2, 3, 4, 5, 6, 7, 10, 8, 11, 9]  # no medial wall, and the voxels shuffled
    path = scan.bold.with_name("sub-01_task-rest_space-fsLR_den-91k_bold.dtseries.nii")
    write_cifti(path, values[:, order], SeriesAxis(0, 0.8, VOLUMES), whole[order])
    signals = signals_of(root, "--atlas", dlabel)
    parts = ((1, 4), (4, 7), (8, 10), (10, 12))
    expected = np.transpose([values[:, a:b].mean(axis=1, dtype=float) for a, b in parts])
    np.testing.assert_allclose(signals.before, expected)
    assert signals.regions["coverage"].tolist() == [0.75, 0.75, 1, 1]
    assert signals.repetition_time == 0.8
    assert not plan_of(root, *atlas).recordings[0].scan.is_cifti

    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(DataError, match="cut short"):
        signals_of(root, "--atlas", dlabel)
    other = BrainModelAxis.from_surface(np.arange(11), 20, "cortex_left")
    write_cifti(path, values[:, order], SeriesAxis(0, 0.8, VOLUMES), other)
    with pytest.raises(DataError, match="same mesh"):
        signals_of(root, "--atlas", dlabel)
    scan.bold.unlink()
    with pytest.raises(UsageError, match=r"are CIFTI\. Give a \*\.dlabel\.nii"):
        plan_of(root)


def test_real_dlabels_over_a_real_dtseries(shared):
    (path,) = shared.glob("data/images/*.dtseries.nii")
    bold = nib.load(path)
    values, axis = bold.get_fdata(), bold.header.get_axis(1)
    (gordon,) = shared.glob("data/atlases/Gordon*.dlabel.nii")
    atlas, regions = atlas_for_images(Regions(str(gordon), regions=("L_Thalamus", "L_Putamen")))
    found = extract_regions(path, None, atlas, regions, 0)
    for k, name in enumerate(("PUTAMEN", "THALAMUS")):
        own = values[:, (axis.name == f"CIFTI_STRUCTURE_{name}_LEFT") & values.any(axis=0)]
        np.testing.assert_allclose(found.series[:, k], own.mean(axis=1))
    (schaefer,) = shared.glob("data/atlases/Schaefer*.dlabel.nii")
    atlas, regions = atlas_for_images(Regions(str(schaefer), regions=("Default",)))
    found = extract_regions(path, None, atlas, regions, 0)
    assert found.series.shape == (16, 24)
    assert found.coverage.min() > 0.9


def test_real_label_images_and_tables(shared):
    folder = shared / "data/atlases"
    stem = "Schaefer2018_100Parcels_7Networks_order"
    image, published = (
        folder / f"{stem}_FSLMNI152_2mm.{e}" for e in ("nii.gz", "Centroid_XYZ.tsv")
    )
    ours, theirs = load_atlas(str(image), folder / f"{stem}.txt"), load_atlas(str(published))
    assert ours.regions["network"].nunique() == 7
    distance = np.linalg.norm((ours.regions[list("xyz")] - theirs.regions[list("xyz")]), axis=1)
    assert np.median(distance) < 2  # theirs are rounded to a voxel
    names = read_labels(folder / "ROI_MNI_V4.txt")["name"]
    assert (len(names), names[0], names[6]) == (116, "Precentral_L", "Frontal_Mid_L")


@pytest.mark.parametrize(
    ("text", "names", "networks"),
    [
        ("id,label,hemisphere\n1,a,L\n2,stem,B\n3,a,R\n", ["a_L", "stem", "a_R"], ["", "", ""]),
        (
            "Component\tDifumo_names\tYeo_networks7\n"
            "1\tV\tVis\n2\tV\tNo network found\n3\tW\tNone\n",
            ["V 1", "V 2", "W 3"],
            ["Vis", "", ""],
        ),
    ],
)
def test_names_that_repeat_for_a_reason_are_told_apart(text, names, networks, tmp_path):
    (tmp_path / "labels.txt").write_text(text)
    table = read_labels(tmp_path / "labels.txt")
    assert (table["name"].tolist(), table["network"].tolist()) == (names, networks)


def test_every_table_that_templateflow_has_for_an_adult_template_is_read(tmp_path):
    package = Path(importlib.util.find_spec("templateflow").origin).parent
    with zipfile.ZipFile(package / "conf/templateflow-skel.zip") as archive:
        names = fnmatch.filter(archive.namelist(), "tpl-MNI152*_atlas-*seg.tsv")
        for name in (name for name in names if "00Parcels" not in name or "-100P" in name):
            path = Path(archive.extract(name, tmp_path))
            assert len(path.read_text().splitlines()) - len(read_labels(path)) in (1, 2), name
    assert len(names) > 20


@pytest.mark.parametrize("word", ["unassigned", "None", "No network found", "n/a"])
def test_regions_without_a_network_do_not_make_one(word, root, atlas):
    write_scan(root)
    table = atlas[1].with_name("atlas-Slabs_dseg.tsv")
    table.write_text(table.read_text().replace("deep\tB", f"deep\t{word}"))
    networks = signals_of(root, *atlas, "--average-networks")
    assert networks.regions["name"].tolist() == ["A", "B"]
    assert networks.without_network == ("deep",)
    np.testing.assert_allclose(networks.after[:, 1], signals_of(root, *atlas).after[:, 2])


def test_seitzmans_unassigned_regions_are_no_network():
    assert len(networks_of(load_atlas("seitzman").regions)) == 13


def test_parcels_on_the_mesh_lie_where_they_do_in_the_volume(shared):
    folder, stem = shared / "data/atlases", "Schaefer2018_100Parcels_7Networks_order"
    mesh, volume = (
        load_atlas(str(folder / f"{stem}{end}")).regions[list("xyz")]
        for end in (".dlabel.nii", "_FSLMNI152_2mm.nii.gz")
    )
    distance = np.linalg.norm(mesh - volume, axis=1)[1::2]  # the others gave the rotation
    assert np.median(distance) < 4
    assert distance.max() < 8


def test_the_fslr_sphere_is_covered_evenly():
    points = fslr.sphere()
    gap = KDTree(points).query(points, 2)[0][:, 1]
    assert len(points) == fslr.N_VERTICES
    assert gap.max() < 2 * gap.min()
