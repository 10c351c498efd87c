"""Atlases by name: coordinates that nilearn ships, and images that it or TemplateFlow fetches."""

import errno
import functools
import re
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.core.errors import MissingInputError, UsageError
from bids_sgimme.io.names import entities_of
from bids_sgimme.signals.atlas.files import (
    from_file,
    from_image,
    numbered,
    pick_image,
    query_entities,
)
from bids_sgimme.signals.atlas.labels import AXES, checked_labels, network_names, read_labels
from bids_sgimme.signals.atlas.model import Atlas, networks_in, plain_key

#: Label → nilearn's function, after ``fetch_atlas_``, and its arguments.
FETCHED: dict[str, tuple[str, dict[str, Any]]] = {
    "AAL": ("aal", {"version": "SPM12"}),
    "AAL3": ("aal", {"version": "3v2"}),
    "Destrieux2009": ("destrieux_2009", {}),
    "HarvardOxfordCortical": ("harvard_oxford", {"atlas_name": "cort-maxprob-thr25-2mm"}),
    "HarvardOxfordSubcortical": ("harvard_oxford", {"atlas_name": "sub-maxprob-thr25-2mm"}),
    "MSDL": ("msdl", {}),
    "Smith2009": ("smith_2009", {"dimension": 10, "resting": True}),
    **{f"Yeo{n}": ("yeo_2011", {"n_networks": n}) for n in (7, 17)},
    **{f"DiFuMo{n}": ("difumo", {"dimension": n}) for n in (64, 128, 256, 512, 1024)},
    **{
        f"Schaefer{n}x{k}": ("schaefer_2018", {"n_rois": n, "yeo_networks": k, "resolution_mm": 2})
        for n in range(100, 1001, 100)
        for k in (7, 17)
    },
}
_UNWRITABLE = (
    errno.EACCES,
    errno.EPERM,
    errno.EROFS,
    errno.ENOTDIR,
    errno.ENOENT,
    errno.EEXIST,
    errno.ENOSPC,
    errno.EDQUOT,
)
OFFLINE = ("Dosenbach2010", "Power2011", "Seitzman2018")
EXAMPLES = (*OFFLINE, *list(FETCHED)[:10], "Schaefer100x7", "templateflow:atlas-NAME")


def _coordinates(label: str) -> Atlas:
    from nilearn import datasets  # slow to import

    if label == "Power2011":
        shipped = datasets.fetch_coords_power_2011()
        names, networks = [f"Power {k}" for k in shipped.rois["roi"]], [""] * len(shipped.rois)
    elif label == "Dosenbach2010":
        shipped = datasets.fetch_coords_dosenbach_2010(ordered_regions=False)
        names, networks = list(shipped.labels), list(shipped.networks)
    else:
        shipped = datasets.fetch_coords_seitzman_2018(ordered_regions=False)
        networks = list(shipped.networks)
        names = [f"{network} {k}" for k, network in enumerate(networks, 1)]
    regions = numbered(range(1, len(names) + 1), names)
    regions = regions.join(shipped.rois[AXES].reset_index(drop=True))
    return Atlas(label, regions.assign(network=network_names(networks)), "spheres")


def _download(name: str, variable: str, fetch: Callable[[], Any]) -> Any:
    """Fetch into a library's cache, which the environment ``variable`` can move."""
    try:
        return fetch()
    except (OSError, RuntimeError) as error:
        # nilearn gathers its failures to make a folder into one error without a number.
        unwritable = getattr(error, "errno", None) in _UNWRITABLE or "tried to store" in str(error)
        cause = (
            f"the cache cannot be written. Set {variable} to a folder that can"
            if unwritable
            else f"could not be downloaded ({type(error).__name__}). Run once on a machine with a "
            f"network and share {variable}"
        )
        raise MissingInputError(
            f"The atlas {name} is not in the local cache, and {cause}, or give the atlas's file."
        ) from None


def _fetched(label: str) -> Atlas:
    from nilearn import datasets

    function, arguments = FETCHED[label]
    fetch = getattr(datasets, f"fetch_atlas_{function}")
    atlas = _download(label, "NILEARN_DATA", lambda: fetch(**arguments, verbose=0))
    regions, labels = None, atlas.get("labels")
    if "lut" in atlas:
        regions = numbered(atlas.lut["index"].astype(int).tolist(), atlas.lut["name"].tolist())
        regions = regions[regions["index"] != 0]
    elif isinstance(labels, pd.DataFrame):  # DiFuMo, whose names repeat
        names = [f"{name} {k}" for k, name in enumerate(labels["difumo_names"], 1)]
        regions = numbered(np.arange(len(names)) + 1, names)
        regions["network"] = labels["yeo_networks7"].tolist()
    elif labels is not None:
        regions = numbered(np.arange(len(labels)) + 1, labels)
        regions["network"] = atlas.get("networks", "")
    path = Path(atlas.get("filename") or atlas.maps)
    found = from_image(path, None if regions is None else checked_labels(regions, label), label)
    return replace(found, best_space=atlas.get("template") or "MNI152")


def from_name(name: str) -> Atlas | None:
    """Return the atlas that nilearn has under this name, if any."""
    key = plain_key(name)
    for label in OFFLINE:
        if key in (label.lower(), label[:-4].lower()):
            return _coordinates(label)
    key = re.sub(r"^(schaefer\d+00)$", r"\1x7", key)
    return next((_fetched(label) for label in FETCHED if label.lower() == key), None)


def from_templateflow(query: str, spaces: Sequence[str]) -> Atlas:
    """Fetch the atlas with the entities of ``query``, and its table."""
    if not query:
        raise UsageError("Name TemplateFlow's atlas, as in --atlas templateflow:atlas-Schaefer2018")
    home = "TEMPLATEFLOW_HOME"
    api = _download(query, home, lambda: import_module("templateflow.api"))  # it fills its cache
    known, template = _download(query, home, api.templates), query_entities(query).get("tpl")
    named = [template] if template else dict.fromkeys(space.partition("+")[0] for space in spaces)
    templates = [space for space in named if space in known]
    paths = [Path(p) for space in templates for p in api.ls(space, suffix=["dseg", "probseg"])]
    image = pick_image(paths, query, spaces, "templateflow")
    entities = entities_of(image)
    # Both resolutions come along, so that the table, which has none, matches too.
    wanted = {key: entities.get(key) for key in ("atlas", "desc", "scale", "cohort")}
    wanted["segmentation"] = entities.get("seg")
    _download(query, home, lambda: api.get(entities["tpl"], suffix=["dseg", "probseg"], **wanted))
    return from_file(image)


@functools.cache
def templateflow_names(atlas: str, desc: str) -> Atlas | None:
    """Return the names of an atlas's regions in MNI152NLin2009cAsym, without a download.

    TemplateFlow's package holds its tables, though not its images.
    """
    archive = distribution("templateflow").locate_file("templateflow/conf/templateflow-skel.zip")
    wanted = re.compile(rf"tpl-MNI152NLin2009cAsym_atlas-{atlas}_desc-{desc}_(d|prob)seg\.tsv$")
    with zipfile.ZipFile(str(archive)) as skeleton, tempfile.TemporaryDirectory() as folder:
        if (name := next(filter(wanted.search, skeleton.namelist()), None)) is None:
            return None
        regions = read_labels(Path(skeleton.extract(name, folder)))
    if (regions["network"] == "").all():
        regions["network"] = networks_in(regions["name"])
    return Atlas(atlas + desc, regions)
