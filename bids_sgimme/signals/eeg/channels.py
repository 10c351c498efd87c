"""Which channels are on the scalp, and where."""

import functools
import re
from collections.abc import Callable

import mne
import numpy as np

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.io.eeg import Source
from bids_sgimme.io.files import read_json
from bids_sgimme.tables.phenotypes import read_records

#: EDF has no channel types, so that these arrive as EEG, and often stay so in channels.tsv.
_NOT_EEG = re.compile(
    r"E[CK]G|EOG|EMG|^(EXG|ERG|POL\b|DC\d|AUX|ACC|GYRO|GSR|EDA|RESP|PLET|PPG|PULSE|TEMP|S[AP]O2"
    r"|STATUS|TRIG|STI\b|STIM|MARK|EVENT|PHOTIC|[HV]EO|[LR]OC$|I[BO]\d?$|IBI$)",
    re.IGNORECASE,
)
_EYES = re.compile(r"EOG|^([HV]EO|[LR]OC$|IO\d?$)", re.IGNORECASE)
_EARS = ("a1", "a2", "m1", "m2")
_REFERENCES = ("ref", "vref", "vertex", "vertexreference")
#: A naming scheme is recognised if it places this share of the channels.
MIN_PLACED_SHARE = 0.8
HEAD_RADIUS = 0.095
#: With fewer channels, none can be judged, rebuilt or decomposed from the others.
MIN_CHANNELS = 8
#: Degrees of arc within which an electrode stands for a site. Neighbours in 10-10 are 20 apart.
MAX_SITE_DEGREES = 15.0
#: By the start of a 10-05 name; the first match counts.
_REGIONS = {
    "temporal": r"f*t|p(7|8|9|10)",
    "occipital": r"p?o|i",
    "parietal": r"c?p",
    "central": r"f?c",
    "frontal": r"",
}


def plain_name(name: str) -> str:
    """Reduce 'EEG Fp1-Ref' and 'Fp1.' to 'fp1'."""
    name = re.sub(r"^eeg[ _-]+", "", name.strip().lower())
    return re.sub(r"[-:](ref|le|avg?|a1a2|[am][12])$|[. ]", "", name)


def is_other_signal(name: str) -> bool:
    """Say whether a channel's name shows that it is not EEG."""
    return bool(_NOT_EEG.search(re.sub(r"^EEG[ _-]+", "", name.strip())))


def is_eye_channel(name: str) -> bool:
    """Say whether a channel's name shows that it is an electrode at the eyes."""
    return bool(_EYES.search(re.sub(r"^EEG[ _-]+", "", name.strip())))


@functools.cache
def _template(name: str) -> dict[str, Floats]:
    """Return a standard montage's positions in head coordinates, by plain name."""
    known = mne.channels.get_builtin_montages()
    if name.startswith("standard_") and name not in known:  # renamed in MNE 1.13
        name = name.replace("standard_", "colin27_")
    if name not in known:
        raise UsageError(f"--eeg-montage must be one of {', '.join(known)}, not {name!r}.")
    montage = mne.channels.make_standard_montage(name)
    info = mne.create_info(montage.ch_names, 1.0, "eeg").set_montage(montage)
    positions = {plain_name(ch["ch_name"]): ch["loc"][:3] for ch in info["chs"]}
    if name.startswith("GSN") and "cz" in positions:
        positions |= dict.fromkeys((*_REFERENCES, f"e{len(positions)}"), positions["cz"])
    if name.startswith("biosemi"):  # ActiView labels the pins A1-A32, B1-B32, in the cap's order
        pins = [f"{bank}{pin}" for bank in "abcdefgh" for pin in range(1, 33)]
        positions = dict(zip(pins, positions.values(), strict=False)) | positions
    return positions


def sphere_of(positions: Floats) -> tuple[Floats, float]:
    """Return the centre and radius of the sphere that fits best."""
    design = np.column_stack([2 * positions, np.ones(len(positions))])
    fit = np.linalg.lstsq(design, (positions**2).sum(axis=1))[0]
    return fit[:3], float(np.sqrt(fit[3] + fit[:3] @ fit[:3]))


def _measured(source: Source) -> dict[str, Floats]:
    """Read electrodes.tsv, where its coordinate system says which way the nose points."""
    if not (source.electrodes and source.coordinates):
        return {}
    system = str(read_json(source.coordinates).get("EEGCoordinateSystem"))
    table = read_records(source.electrodes, ("name",)).reindex(columns=["x", "y", "z"]).dropna()
    if len(table) < 8 or not (table.dtypes == "float64").all():
        return {}
    points = table.to_numpy()
    if re.match("CTF|EEGLAB|4DBti|KitYokogawa", system):  # x to the front, y to the left
        points = np.column_stack([-points[:, 1], points[:, 0], points[:, 2]])
    elif not re.match("CapTrak|Elekta|Neuromag|MNI|fsaverage|ACPC|ScanRAS", system):
        return {}
    points = points * HEAD_RADIUS / sphere_of(points)[1]  # whatever the units
    return dict(zip(map(plain_name, table.index), points, strict=True))


def _net_of(names: list[str]) -> str | None:
    """Recognise EGI's and BioSemi's caps by their numbered channels."""
    egi = [int(name[1:]) for name in names if re.fullmatch(r"e\d+", name)]
    biosemi = sum(bool(re.fullmatch(r"[a-h]\d+", name)) for name in names)
    if len(egi) >= MIN_PLACED_SHARE * len(names):
        nets = {64: "65_1.0", 128: "129", 256: "257"}
        size = next((size for size in nets if size * MIN_PLACED_SHARE < max(egi) <= size + 1), None)
        return f"GSN-HydroCel-{nets[size]}" if size else None
    return f"biosemi{biosemi}" if biosemi in (64, 128, 160, 256) and "b1" in names else None


def locate(
    names: list[str], source: Source, stored: dict[str, Floats], montage: str | None
) -> tuple[dict[str, Floats], str | None]:
    """Return the positions of the channels that are on the scalp, and where they came from.

    ``stored`` holds the positions in the recording's own file. If no source places most of the
    channels, there are none.
    """
    plain = [plain_name(name) for name in names]
    net = _net_of(plain)
    ten_five = {k: v for k, v in _template("standard_1005").items() if k not in _EARS}
    options: dict[str, Callable[[], dict[str, Floats]]] = {
        "the 10-05 template": lambda: ten_five,
        "electrodes.tsv": lambda: _measured(source),
        "the recording": lambda: {plain_name(name): point for name, point in stored.items()},
        f"the {net} template": lambda: _template(net) if net else {},
    }
    if montage:
        options = {f"the {montage} template": lambda: _template(montage)}
    for origin, read in options.items():
        known = read()
        found = {name: known[key] for name, key in zip(names, plain, strict=True) if key in known}
        if len(found) >= MIN_PLACED_SHARE * sum(key not in _EARS for key in plain) and found:
            return found, origin
    if montage:
        raise UsageError(
            f"--eeg-montage {montage} lacks the channels of {source.scan.path}, such as "
            f"{next(name for name in names if name not in found)}. Choose the cap that was used.",
            Reason("--eeg-montage lacks its channels"),
        )
    return {}, None


def recorded_reference(names: list[str], stated: str) -> list[str]:
    """Return the channels that may be the reference, by the sidecar or by their own names."""
    words = {*map(plain_name, re.split(r"[\s,()]+", stated)), *_REFERENCES}
    plain = [plain_name(name) for name in names]
    if (_net_of(plain) or "").startswith("GSN"):
        words |= {"cz", "e65" if len(names) < 70 else "e129" if len(names) < 140 else "e257"}
    return [name for name, key in zip(names, plain, strict=True) if key in words]


def centred(positions: Floats) -> Floats:
    """Return positions about the head's centre, which is known if they are the template's."""
    template = np.array(list(_template("standard_1005").values()))
    known = len(positions) < MIN_CHANNELS or (template == positions[0]).all(axis=1).any()
    return positions - sphere_of(template if known else positions)[0]


def channel_at(site: str, positions: Floats) -> int | None:
    """Return the channel nearest to a 10-10 site, if it is within ``MAX_SITE_DEGREES``."""
    target = centred(_template("standard_1005")[site.lower()][None])[0]
    cosines = _directions(centred(positions)) @ _directions(target)
    return int(np.argmax(cosines)) if cosines.max() > np.cos(np.radians(MAX_SITE_DEGREES)) else None


def _directions(points: Floats) -> Floats:
    return points / np.linalg.norm(points, axis=-1, keepdims=True)


def scalp_regions(positions: Floats) -> list[str]:
    """Give each channel the region of the nearest electrode of the 10-10 system."""
    template = _template("standard_1005")
    names = [n for n in template if re.fullmatch(r"(fp|af|f|ft|fc|t|c|tp|cp|p|po|o|i)(\d+|z)", n)]
    points = _directions(centred(np.array([template[name] for name in names])))
    nearest = np.argmax(centred(positions) @ points.T, axis=1)
    return [next(r for r, start in _REGIONS.items() if re.match(start, names[k])) for k in nearest]


def info_of(names: list[str], rate: float, positions: Floats | None) -> "mne.Info":
    """Describe channels to MNE."""
    info = mne.create_info(names, rate, "eeg")
    if positions is not None:
        placed = dict(zip(names, positions, strict=True))
        info.set_montage(mne.channels.make_dig_montage(placed, coord_frame="head"))
    return info
