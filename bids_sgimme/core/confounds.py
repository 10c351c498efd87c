"""The one rule by which a column's name says that it holds site, motion, length or session."""

import pandas as pd

from bids_sgimme.core.privacy import words_of

#: For each kind, the words of which a name needs one, and the only others that it may have. So
#: ``func_mean_fd`` and ``SITE_ID`` are confounds, and ``motion_sickness`` and ``SES`` are not.
_WORDS = {
    "motion": (
        "fd meanfd mfd fdmean motion headmotion displacement",
        "mean avg average median max head framewise frame wise func rest scan mm rms rel relative "
        "abs absolute power jenkinson num perc percent",
    ),
    "scan length": (
        "pairs volumes vols timepoints frames usable scanlength scan",
        "n num number of length duration seconds time kept retained uncensored",
    ),
    "site": (
        "site sites siteid sitename centre center institution institute clinic scanner "
        "scannerid scannername scannermodel scannertype device station stationname machine magnet "
        "manufacturer manufacturers vendor",
        "id name code no number label l scan scanning mri mr imaging study acquisition recruitment "
        "data collection test testing assessment serial serialnumber deviceserialnumber sn model "
        "modelname type make brand info location uk biobank",
    ),
    "session": ("session sessions", "id name no number label scan mri"),
}
#: Without one of these, "scan" or "usable" is a date, a number or a flag.
_LENGTHS = {"pairs", "volumes", "vols", "timepoints", "frames", "scanlength"}
_LENGTHS |= {"length", "duration", "seconds"}
#: With one of these, "scanner" says where something was measured, or describes the person.
_IN_THE_SCANNER = {"in", "time", "date", "anxiety", "sleep", "motion", "fd", "score", "task", "age"}
_IN_THE_SCANNER |= {"naive", "experience", "mock", "noise", "drift", "rating", "accuracy", "rt"}
_PREFERRED = {"site", "siteid", "mean", "meanfd", "fdmean", "mfd", "avg", "average", "usable"}


def _words(name: object) -> set[str]:
    words = words_of(str(name).removesuffix(" (phenotype)")).split()
    return {word for word in words if not word.isdigit()}


def confound_of(name: object) -> str | None:
    """Return "motion", "scan length", "site" or "session" if a column's name says so."""
    words = _words(name)
    if words & {"scanner", "deviceserialnumber"} and not words & _IN_THE_SCANNER:
        return "site"
    for kind, (needed, allowed) in _WORDS.items():
        fits = words & set(needed.split()) and words <= set(f"{needed} {allowed}".split())
        if fits and (kind != "scan length" or words & _LENGTHS):
            return kind
    return None


def find_confound(table: pd.DataFrame, kind: str) -> str | None:
    """Return the column that best holds a kind of confound, or None.

    A site goes before a scanner, and mean motion before other summaries of it. Motion and
    length must be numbers, and an empty column does not count.
    """
    names = [
        name
        for name in table.columns
        if confound_of(name) == kind
        and table[name].notna().any()
        and (kind in ("site", "session") or pd.api.types.is_numeric_dtype(table[name]))
    ]
    if kind == "site":  # one that is the same for everyone would hide one that is not
        return min(
            names,
            key=lambda n: (table[n].nunique() < 2, not _words(n) & _PREFERRED, -table[n].nunique()),
            default=None,
        )
    return min(names, key=lambda name: not _words(name) & _PREFERRED, default=None)
