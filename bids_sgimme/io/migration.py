"""Bring an output folder of format 1, which version 0.1.0 wrote, to format 2.

Everything else reads format 2 only. To change a table or summary, add a function to ``STEPS``.
Format 1 grew over time, so a step must expect that what it adds may be there already.
"""

import logging
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.core.errors import DataError, SgimmeError
from bids_sgimme.core.locks import locked
from bids_sgimme.core.statistics import fdr
from bids_sgimme.io.bundles import MANIFESTS, Bundle, checksum
from bids_sgimme.io.dataset import FORMAT_VERSION, check_format
from bids_sgimme.io.derivatives import SUMMARIES, Saved, read_summary
from bids_sgimme.io.files import copy_file, read_json, write_json, write_tsv
from bids_sgimme.io.glossary import COLUMNS
from bids_sgimme.io.output_folder import OutputFolder

logger = logging.getLogger(__name__)

_PAGES = ("group.html", "report.html", "sub-*.html")
_CITATIONS = ("logs/CITATION.md", "logs/CITATION.bib")
_NO_CAUSE = "see the table of exclusions"
_SERIES = "sub-*/**/sub-*_timeseries.json"


@dataclass(frozen=True)
class Draft(Saved):
    """A copy of one analysis of format 1. Steps edit its ``summary`` in place, and its tables."""

    drafts: dict[str, "Draft"]  #: all analyses of the folder, by record

    def sibling(self, analysis: str) -> "Draft | None":
        """Return another analysis of the same study, as the steps so far have left it."""
        draft = self.drafts.get(Saved(self.root, self.stem, analysis, {}).record)
        return draft if draft and "Error" not in draft.summary else None

    def add_sibling(self, analysis: str, summary: dict[str, Any]) -> "Draft":
        """Start another analysis of the same study, for tables that now belong to that one."""
        head = {key: self.summary[key] for key in ("FormatVersion", "Version", "Current")}
        content: dict[str, Any] = head | {"Methods": []} | summary | {"Outputs": {}, "Files": []}
        draft = Draft(self.root, self.stem, analysis, content, self.drafts)
        self.drafts[draft.record] = draft
        return draft

    def put(
        self,
        name: str,
        table: pd.DataFrame,
        columns: Mapping[str, str] | None = None,
        description: str = "",
    ) -> None:
        """Write or replace a table. ``columns`` describes those that its sidecar lacks."""
        file = self.summary["Outputs"].setdefault(name, f"{self.stem}_{name}.tsv")
        sidecar = file.removesuffix(".tsv") + ".json"
        earlier = read_json(self.root / sidecar) if (self.root / sidecar).exists() else {}
        added = {column: {"Description": text} for column, text in (columns or {}).items()}
        known = (
            {column: {"Description": text} for column, text in COLUMNS.items()} | earlier | added
        )
        about = {column: known[column] for column in table.columns}
        write_tsv(self.root / file, table)
        write_json(
            self.root / sidecar, about | {"Description": description or earlier["Description"]}
        )
        self.summary["Files"] = sorted({*self.summary["Files"], file, sidecar})

    def drop(self, name: str) -> None:
        """Take a table out of this analysis."""
        file = self.summary["Outputs"].pop(name)
        gone = (file, file.removesuffix(".tsv") + ".json")
        self.summary["Files"] = [own for own in self.summary["Files"] if own not in gone]


def _contrast_record(label: str, paired: bool, has_column: bool) -> dict[str, Any]:
    """Take apart a label such as ``(post − pre) × (patient − control)``."""
    over, compared = (label, "") if paired else ("", label)
    if paired and has_column:
        over, _, compared = label[1:-1].partition(") × (")
    is_score = compared.startswith("per unit of ")
    return {
        "Kind": "change" if paired else "level",
        "Score": compared.removeprefix("per unit of ") if is_score else None,
        "Groups": compared.split(" − ", 1)[::-1] if compared and not is_score else None,
        "Conditions": over.split(" − ", 1)[::-1] if over else [],
    }


def _tests_as_values(draft: Draft) -> None:
    """Record what each comparison tested, which format 1 held only in its labels."""
    table = draft.table(
        "effects" if draft.has("effects") else "connections", ("tested", "contrast")
    )
    for tested, about in draft.summary["Tests"].items():
        paired = about["Paired"]
        column, _, by = tested.rpartition(" × ") if paired else (tested, "", None)
        labels = table["contrast"][table["tested"] == tested].unique()
        contrasts = {label: _contrast_record(label, paired, bool(column)) for label in labels}
        about |= {"Column": column or None, "By": by, "Contrasts": contrasts, "Families": None}
        if "P" in about:
            about["OmnibusP"] = about.pop("P")


def _reversals(replication: Draft) -> None:
    """Mark the reversed effects. Format 1 did not record what the discovery had found."""
    columns = {"reversed": "Whether it has the other sign here.", "discovered": "Not recorded."}
    for name in filter(
        replication.has, (f"{n}replication" for n in ("shared", "effect", "pattern"))
    ):
        table = replication.table(name, ("tested", "contrast", "first", "second"))
        p = table["p"].to_numpy(float)
        table["reversed"] = (p > 0.5) & (fdr(1 - abs(2 * p - 1)) <= replication.summary["Alpha"])
        if name == "patternreplication":
            table["discovered"] = True
        replication.put(name, table, columns)


def _participants(step: str, everyone: Iterable[str], left_out: pd.DataFrame) -> dict[str, Any]:
    """Return an item of ``Participants``. Format 1 has reasons, but no causes to count them by."""
    reasons = dict(zip(left_out["participant_id"], left_out["reason"], strict=True))
    return {
        "Step": step,
        "Used": sorted(set(everyone) - set(reasons)),
        "LeftOut": {who: {"Cause": _NO_CAUSE, "Reason": why} for who, why in reasons.items()},
    }


def _record_of_people(study: Draft) -> None:
    """Record who entered a study, and hand its exclusions to the analysis that now has them."""
    table, summary = study.table("exclusions", ("file", "reason")), study.summary
    left_out = table[table["excluded"] == "participant"]
    people = study.table("people")["participant_id"]
    summary["Participants"] = [_participants("With usable data", people, left_out)]
    summary.setdefault("Noun", "region")
    lines = summary.get("Reading", [])
    summary["ReadingCautions"] = [line for line in lines if " have no phenotypes in " in line]
    summary["Reading"] = [line for line in lines if line not in summary["ReadingCautions"]]
    columns = {"excluded": "What was left out.", "file": "The input file.", "reason": "Why."}
    columns |= {"analysis": "n/a: the whole study.", "cause": "Not recorded by version 0.1.0."}
    study.drop("exclusions")
    inclusion = study.add_sibling("inclusion", {"Alpha": 0.05})
    table = table.assign(analysis=None, cause=_NO_CAUSE)
    inclusion.put("exclusions", table, columns, "Every person, run and region that was left out.")


def _people_of_networks(gimme: Draft) -> None:
    nobody = pd.DataFrame(columns=["participant_id", "reason"])
    left_out = gimme.table("unmodelled") if gimme.has("unmodelled") else nobody
    people = gimme.table("fit")["participant_id"]
    gimme.summary["Participants"] = [_participants("Networks", people, left_out)]


def _people_of_eeg(eeg: Draft) -> None:
    recordings = eeg.table("recordings", ("file", "reason"))
    used = recordings["participant_id"][recordings["reason"].isna()]
    left_out = recordings[~recordings["participant_id"].isin(used)]
    eeg.summary["Participants"] = [_participants("EEG band power", used, left_out)]


def _people_of_tests(comparison: Draft) -> None:
    if study := comparison.sibling("study"):
        people = study.table("people")["participant_id"]
        table = comparison.table("uncompared", ("tested", "reason"))
        comparison.summary["Participants"] = [
            _participants(f"Test of {tested}", people, table[table["tested"] == tested])
            for tested in comparison.summary["Tests"]
        ]


def _people_of_ergodicity(ergodicity: Draft) -> None:
    people = ergodicity.table("clusters", ("note",)).rename(columns={"note": "reason"})
    left_out = people[people["half_windows"].isna()]
    step = _participants("Test of ergodicity", people["participant_id"], left_out)
    ergodicity.summary["Participants"] = [step]


def _stable_shares(ergodicity: Draft) -> None:
    """At first the test neither looked for a global signal nor estimated the stable share."""
    tests = ergodicity.table("ergodicity", ("partition", "group", "note"))
    if "differences" not in tests:
        ends = ("", "_lower", "_upper")
        shares = [f"{name}_share{end}" for name in ("stable", "network") for end in ends]
        absent = [*shares, "global_r", "global_p", "network_r", "network_p"]
        tests["differences"] = tests["ergodic"].map({True: "none", False: "network"})
        about = dict.fromkeys(absent, "Not recorded by version 0.1.0.")
        about["differences"] = "none, or network."
        ergodicity.put("ergodicity", tests.reindex(columns=[*tests.columns, *absent]), about)


def _corrected_agreement(mixtures: Draft) -> None:
    pairs = mixtures.table("agreement", ("first", "second"))
    about = {"q": "p adjusted for the false discovery rate over the pairs."}
    mixtures.put("agreement", pairs.assign(q=fdr(pairs["p"].to_numpy(float))), about)


def _only_search(gimme: Draft) -> None:
    """At first there was only the published search, which did not test directions."""
    if "Search" not in gimme.summary:
        gimme.summary.update(Search="published", SearchNote=None)
        gimme.summary["Settings"]["signal"] = "auto"
        paths = gimme.table("paths")
        paths.insert(5, "direction", "not tested")
        gimme.put("paths", paths, {"direction": "Whether the data support the path's direction."})


def _screen_apart(gimme: Draft) -> None:
    """At first the screen of phenotypes was part of S-GIMME, and adjusted for nothing."""
    if not gimme.has("associations"):
        return
    tests, alpha = gimme.table("associations", ("higher_in",)), gimme.summary["Settings"]["alpha"]
    screened = tests.groupby("variable", as_index=False).agg(
        n_people=("n_people", "max"),
        n_tests=("p", "count"),
        n_fdr=("q", lambda q: (q <= alpha).sum()),
        smallest_q=("q", "min"),
    )
    gimme.drop("associations")
    screen = gimme.add_sibling("screen", {"Exploratory": True, "Alpha": alpha})
    absent = dict.fromkeys(("ci_low", "ci_high", "d"), float("nan"))
    tests = tests.assign(contrast=tests["effect_name"], **absent)
    about = dict.fromkeys(("contrast", *absent), "Not recorded by version 0.1.0.")
    screen.put("associations", tests, about, "Unadjusted tests of weights against phenotypes.")
    screened = screened.assign(adjusted_for="nothing", not_tested=None)
    about = {name: f"{name.replace('_', ' ').capitalize()}." for name in screened}
    screen.put("screened", screened, about, "Each phenotype of that screen.")


def _hierarchical_model(gimme: Draft) -> None:
    """Give the saved model a prior, from the spread and the reliability of people's strengths."""
    path = gimme.root / f"{gimme.stem}_model.json"
    if not path.exists() or "Prior" in (old := read_json(path)):
        return
    before, strengths = old["Description"], gimme.table("strengths").set_index("participant_id")
    names, mean = before["Variables"], strengths.mean().to_numpy()
    own = gimme.table("paths").query("source == target and lag == 1").groupby("target")["beta_std"]
    labels = gimme.table("subgroups").set_index("participant_id")["subgroup"]
    groups = (strengths - mean).groupby(labels.reindex(strengths.index).fillna(1))
    within = (strengths - mean - groups.transform("mean")).var(ddof=0).to_numpy()
    between = np.maximum(within * gimme.table("reliability")["reliability"].fillna(0.5), 1e-3)
    # The autoregressions and the diagonal, which follow the strengths, had no description.
    between = np.pad(between, (0, 2 * len(names)), constant_values=0.01)
    kinds = ("pair", "lagged", "autoregression", "input", "diagonal")
    old["Description"] = {
        "Variables": names,
        "Lagged": not before["Smooth"],
        **{"Lags": 1, "Exogenous": [], "Products": [], "CenterProducts": True, "WholeRows": False},
        "Reference": before["Reference"],
        "Autocorrelation": own.mean().reindex(names).fillna(0).tolist(),
        "Ridge": before["Shrinkage"],
        "Noise": dict.fromkeys(kinds, 1.0),
    }
    old["Prior"] = {
        "Means": np.pad(groups.mean(), ((0, 0), (0, 2 * len(names)))).tolist(),
        "MeanVariances": np.outer(2 / groups.size(), between).tolist(),
        "BetweenVariances": between.tolist(),
        "OwnShares": [0.01] * len(between),
    }
    dimensions = {"Mean": mean.tolist(), "Patterns": [], "Reliability": [], "Explained": []}
    del old["Weights"], old["ResidualVariances"]
    write_json(path, old | {"Dimensions": dimensions, "Score": None})


def _latent_classes(draft: Draft) -> None:
    """Add what the chapters on profiles and on trajectories both read."""
    about, fit = draft.summary, draft.table("fit")
    own = fit["method"] == "growth" if "method" in fit else fit["n_classes"] > 0
    if "lowest_bic" not in fit:
        fit["lowest_bic"] = fit.index == fit["bic"][own].idxmin()
    about |= {"Continuum": False, "MostClassesTried": int(fit["n_classes"][own].max())}
    about["ClassesByBIC"] = int(fit["n_classes"][fit["lowest_bic"]].iloc[0])
    about |= {name: about.get(name) for name in ("ClassesSupported", "ExistenceP")}
    columns = {"lowest_bic": "Whether BIC prefers it.", "starts_continued": "Starts that were run."}
    draft.put("fit", fit.assign(starts_continued=fit["n_starts"]), columns)
    members, left = draft.table("members"), draft.table("exclusions", ("reason",))
    title = "Trajectories" if draft.analysis == "growth" else "Latent profiles"
    absent, lacking = (left[left["excluded"] == what] for what in ("participant", "regression"))
    about["Participants"] = [_participants(title, members["participant_id"], absent)]
    if len(lacking):
        used = about["Participants"][0]["Used"]
        about["Participants"].append(_participants(f"{title}: covariates", used, lacking))
    if draft.has("tests"):
        tests = draft.table("tests")
        if "test" not in tests:  # its statistic was not the one behind p
            draft.put("tests", tests[["variable", "n", "p", "p_fdr"]])
        shares = dict.fromkeys(("r2_classes", "r2_indicators"), "Not computed by version 0.1.0.")
        table = tests[["variable", "n"]].assign(**dict.fromkeys(shares))
        columns = shares | {"variable": "The outcome.", "n": "People."}
        about["Outputs"]["prediction"] = about["Outputs"]["tests"].replace(
            "tests.tsv", "prediction.tsv"
        )
        draft.put("prediction", table, columns, "How well each outcome is predicted.")


def _sizes_of_profiles(draft: Draft) -> None:
    """Put each class's size beside its means. That of a joint class was not saved."""
    means, about = draft.table("means"), {"n": "People assigned to the class."}
    sizes = draft.table("classes").set_index("class")["n"]
    draft.put("means", means.assign(n=means["class"].map(sizes)), about)
    if draft.has("jointmeans"):
        draft.put("jointmeans", draft.table("jointmeans").assign(n=None), about)


def _levels_of_lines(draft: Draft) -> None:
    """Give the straight lines levels, at the ends of the times and values that were seen."""
    for name in ("fit", "modes"):
        draft.put(name, draft.table(name).assign(curve="linear"), {"curve": "The means' shape."})
    classes, visits = draft.table("classes"), draft.table("visits")
    seen = visits.merge(draft.table("members"))[["class", "time"]].drop_duplicates().merge(classes)
    seen = seen.assign(
        mean=seen["intercept"] + seen["slope"] * seen["time"], lower=None, upper=None
    )
    seen["time"] += draft.summary["Settings"]["time_origin"]
    seen = seen[seen["mean"].between(visits["value"].min(), visits["value"].max())]
    columns = {"class": "Class.", "time": "The time.", "mean": "The class's mean."}
    columns |= dict.fromkeys(("lower", "upper"), "Not computed by version 0.1.0.")
    by_class = seen.sort_values(["class", "time"])[list(columns)].groupby("class")
    ends = {"first": by_class.head(1), "last": by_class.tail(1)}
    levels = pd.concat(ends.values()).sort_values(["class", "time"])
    draft.summary["Outputs"]["levels"] = f"{draft.stem}_growthlevels.tsv"
    draft.put("levels", levels, columns, "Each class's mean when it was first and last seen.")
    about = {}
    for end, rows in ends.items():
        for name, column in (("time", "time"), ("level", "mean")):
            classes[f"{end}_{name}"] = classes["class"].map(rows.set_index("class")[column])
            about[f"{end}_{name}"] = f"The class's {end} {column} in the table of levels."
    draft.put("classes", classes, about)


#: In order: an analysis's name, and a function that edits each finished analysis of that name.
STEPS: tuple[tuple[str, Callable[[Draft], None]], ...] = (
    ("study", _record_of_people),
    ("gimme", _people_of_networks),
    ("gimme", _only_search),
    ("gimme", _screen_apart),
    ("gimme", _hierarchical_model),
    ("ergodicity", _stable_shares),
    ("ergodicity", _people_of_ergodicity),
    ("eeg", _people_of_eeg),
    ("comparison", _people_of_tests),
    ("comparison", _tests_as_values),
    ("conditions", _tests_as_values),
    ("eegcomparison", _tests_as_values),
    ("replication", _reversals),
    ("profiles", _latent_classes),
    ("profiles", _sizes_of_profiles),
    ("growth", _latent_classes),
    ("growth", _levels_of_lines),
    ("mixtures", _corrected_agreement),
)


def _convert(root: Path, copy: Path) -> tuple[list[Draft], list[str]]:
    """Write the group's results in format 2; return them, and the records of damaged ones."""
    drafts: dict[str, Draft] = {}
    for saved in Saved.sound(root):
        for name in (*saved.summary["Files"], saved.record):
            if Path(name).parent == Path("group") and (root / name).is_file():
                copy_file(root / name, copy / name)
        if saved.summary["FormatVersion"] < FORMAT_VERSION:
            drafts[saved.record] = Draft(copy, saved.stem, saved.analysis, saved.summary, drafts)
    damaged = []
    for analysis, step in STEPS:
        for draft in [d for d in drafts.values() if d.analysis == analysis]:
            try:
                if "Error" not in draft.summary:
                    step(draft)
            except SgimmeError as error:
                cause = str(error).replace(str(copy), str(root))
                logger.warning("%s cannot be read, and must be run again: %s", draft.record, cause)
                (copy / draft.record).unlink(missing_ok=True)
                damaged.append(drafts.pop(draft.record).record)
    for draft in drafts.values():
        write_json(copy / draft.record, draft.summary | {"FormatVersion": FORMAT_VERSION})
    return list(drafts.values()), damaged


def _is_outdated(root: Path) -> bool:
    if not (path := root / "dataset_description.json").exists():
        return False
    check_format(path, description := read_json(path))
    return description.get("FormatVersion", 1) < FORMAT_VERSION


@contextmanager
def migrated_copy(root: Path) -> Iterator[Path]:
    """Provide the group's results of a folder in format 2, without changing that folder."""
    if not _is_outdated(root):
        yield root
        return
    with tempfile.TemporaryDirectory() as copy:
        _convert(root, Path(copy))
        yield Path(copy)


def _bundle(draft: Draft, root: Path) -> Bundle:
    """Take an analysis's converted files, with each person's as they lie in the output folder."""
    files = Bundle.of(draft.root, draft.record, draft.summary["Files"]).files
    files = {name: own or checksum(root / name) for name, own in files.items()}
    return Bundle(draft.root, draft.record, files)


def _series_bundle(bundle: Bundle, copy: Path) -> Bundle:
    """Take an extraction, whose files are the same in both formats."""
    sidecar = read_json(bundle.root / bundle.record)
    write_json(copy / bundle.record, sidecar | {"FormatVersion": FORMAT_VERSION})
    files = Bundle.of(bundle.root, bundle.record, bundle.files).files
    return Bundle(copy, bundle.record, files | {bundle.record: checksum(copy / bundle.record)})


def migrate(output: OutputFolder) -> None:
    """Bring an output folder to format 2. Its group results of format 1 are kept in the logs."""
    root = output.root
    if not _is_outdated(root):
        _add_manifests(root)
        return
    (root / "logs").mkdir(exist_ok=True)
    with locked(root / "logs" / ".migration.lock"), tempfile.TemporaryDirectory() as copy:
        if not _is_outdated(root):  # a job beside this one has done it
            return
        _add_manifests(root)
        drafts, damaged = _convert(root, Path(copy))
        quiet = OutputFolder(root, output.run, announced=False)
        quiet.publish([_bundle(draft, root) for draft in drafts], damaged, keep=True)
        for bundle in Bundle.find(root, _SERIES):
            with suppress(SgimmeError):  # a damaged one is extracted again
                quiet.publish([_series_bundle(bundle, Path(copy))])
        path = root / "dataset_description.json"
        write_json(path, read_json(path) | {"FormatVersion": FORMAT_VERSION})
    kept = f" The earlier tables are kept in {output.previous}." if drafts else ""
    logger.info("%s now has output format %d.%s", root, FORMAT_VERSION, kept)


def _names(out: Path, pattern: str) -> list[str]:
    return sorted(path.relative_to(out).as_posix() for path in out.glob(pattern))


def _extraction(out: Path, record: str) -> Bundle:
    """Take the sidecar of a recording's series, and the tables beside it."""
    stem = record.rpartition("_stat-")[0]
    kinds = ("*_timeseries", "coverage_bold", "power_spectrum", "power_topography")
    names = [name for kind in kinds for name in _names(out, f"{stem}_stat-{kind}.*")]
    return Bundle.of(out, record, names)


def _page(out: Path, name: str) -> Bundle | None:
    """Take a page of ours, and the figures that it shows as they are."""
    page = (out / name).read_text(encoding="utf-8", errors="replace")
    if "bids-sgimme report" not in page:
        return None
    is_person = name.startswith("sub-")
    pattern = f"{Path(name).stem}/figures/*_network.svg" if is_person else "group/figures/*.svg"
    figures = _names(out, pattern)
    bundle = Bundle.of(out, name, [*figures, *([] if is_person else _CITATIONS)])
    for figure in figures:
        if (out / figure).read_text(encoding="utf-8", errors="replace") not in page:
            bundle.files[figure] = "edited"
    return bundle


def _add_manifests(out: Path) -> None:
    """Record the results that are there. Without a fingerprint, none of them is reused."""
    if (out / MANIFESTS).exists() or not (out / "dataset_description.json").exists():
        return
    bundles = [_page(out, name) for pattern in _PAGES for name in _names(out, pattern)]
    for record in _names(out, SUMMARIES):
        with suppress(DataError):
            bundles.append(Bundle.of(out, record, read_summary(out / record)["Files"]))
    for record in _names(out, _SERIES):
        with suppress(DataError):
            if "Fingerprint" in read_json(out / record):
                bundles.append(_extraction(out, record))
    for bundle in filter(None, bundles):
        bundle.write_manifest()
