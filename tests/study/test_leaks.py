"""Marked text is planted in every input and every kind of fault, and sought in every output."""

import base64
import json
import re
import shutil
import zlib

import numpy as np
import pandas as pd
import pytest

from bids_sgimme.cli import app, tools
from bids_sgimme.simulate import simulate_sgimme
from tests.signals.eeg.simulation import simulate_eeg, write_recording
from tests.signals.fmri.builders import still, write_atlas, write_scan

QUICK = ("--resamples", "0", "--nprocs", "1")
IDS = [f"sub-{k:02}" for k in range(1, 31)]


class Marks:
    """Hands out texts that occur nowhere by chance, and finds them again."""

    def __init__(self, seed):
        self.rng, self.given = np.random.default_rng(seed), {}

    def word(self, what):
        word = "Zq" + "".join(self.rng.choice(list("bcdfghjklmnpvw"), 7))
        return self._keep(word, what)

    def number(self, what):
        return self._keep(str(self.rng.integers(10**11, 10**12)), what)

    def _keep(self, text, what):
        self.given[text.lower()] = what
        return text

    def found_in(self, folder, logs=False):
        """Return what was planted and is in a file's name or content, with that file."""
        found = set()
        for path in (path for path in folder.rglob("*") if path.is_file()):
            name = path.relative_to(folder).as_posix()
            if name.startswith("logs/") == logs or name.startswith("logs/CITATION"):
                text = f"{name} {path.read_text('utf-8', 'replace')}"
                for packed in re.findall(r'application/json">"([\w+/=]+)"', text):
                    text += zlib.decompress(base64.b64decode(packed)).decode()
                text = text.lower()
                found |= {(what, name) for mark, what in self.given.items() if mark in text}
        return found

    def logged(self, folder):
        return {what for what, _ in self.found_in(folder, logs=True)}


@pytest.fixture
def marks(request):
    return Marks(list(request.node.name.encode()))


@pytest.fixture
def home(marks, tmp_path):
    """A folder whose own name is private."""
    (folder := tmp_path / marks.word("the folder above the input")).mkdir()
    return folder


@pytest.fixture
def out(home):
    return home / "out"


def phenotypes(marks, ids=IDS):
    """Columns that no rule can tell from harmless ones, beside the usual identifiers."""

    def categories(what, count):
        return np.resize([marks.word(what) for _ in range(count)], len(ids))

    table = {
        "participant_id": ids,
        "dx": [*np.resize(["patient", "control"], len(ids) - 1), marks.word("a rare diagnosis")],
        "age": marks.rng.normal(30, 5, len(ids)).round(1),
        "rater": np.sort(categories("a rater", 2)),
        "site": np.sort(categories("a site", 2))[np.arange(len(ids)) * 7 % len(ids)],
        "wave": [f"{month} 2019" for month in categories("a month", 3)],
        "who": [marks.word("a name") for _ in ids],
        "mrn": [marks.number("a record number") for _ in ids],
        "score": [*map(str, range(len(ids) - 1)), marks.word("a note among numbers")],
        "hand": np.resize(["lefty", "lefty", "righty"], len(ids)),
    }
    return pd.DataFrame(table)


def write_phenotypes(folder, marks, ids=IDS):
    phenotypes(marks, ids).to_csv(folder / "participants.tsv", sep="\t", index=False)
    about = {"hand": {"Levels": {"lefty": "Left", "righty": "Right"}}}
    about["rater"] = {"Description": marks.word("a sidecar's description")}
    (folder / "participants.json").write_text(json.dumps(about))


def series():
    design = {"n_regions": 5, "group_paths": 2, "subgroup_paths": 3, "individual_paths": 0}
    sample = simulate_sgimme(n_people=len(IDS), n_timepoints=150, random_state=0, **design)
    return dict(zip(IDS, sample.series.values(), strict=True))


def faulty_tables(table, marks):
    """Return a table's text with each kind of fault."""
    head, *rows = table.round(4).to_csv(index=False).splitlines()
    stamps = [f"2021-03-{1 + k // 6:02} {9 + 2 * (k % 6)}:00" for k in range(len(rows))]
    stamps[7] = marks.word("a bad timestamp")

    def with_row(row):
        return [head, *rows[:9], row, *rows[9:]]

    return [
        with_row(f"1,{marks.word('a cell among numbers')},3,4,5"),
        with_row(f"1,2,3,4,5,{marks.word('a cell too many')}"),
        with_row(f'1,"{marks.word("an open quote")},3,4,5'),
        [head.replace("V3", marks.word("another header")), *rows],
        [f"{head},time", *(f"{row},{stamp}" for row, stamp in zip(rows, stamps, strict=True))],
        [f"\0\1{marks.word('a damaged file')}\0"],
    ]


@pytest.fixture
def tables(home, marks):
    (folder := home / "in").mkdir()
    for name, table in series().items():
        table.to_csv(folder / f"{name}.csv", index=False)
    for k, lines in enumerate(faulty_tables(table, marks), 31):
        (folder / f"sub-{k}.csv").write_text("\n".join(lines) + "\n")
    key = "".join(f"{marks.word('a key file')},1990-04-01,{name}\n" for name in IDS)
    for name in ("key.csv", f"{marks.word('a file name')}.csv", f"{marks.word('a file name')}.pdf"):
        (folder / name).write_text(f"name,dob,code\n{key}")
    write_phenotypes(folder, marks)
    return folder


@pytest.mark.parametrize(
    "call",
    [
        ("fit",),
        ("fit", "--test", "dx", "--permutations", "99"),
        ("ergodicity", "--eii-repeats", "0", "--glla-window", "500"),
        ("ergodicity", "--eii-repeats", "0", "--no-subgroups"),
    ],
    ids=" ".join,
)
def test_a_folder_of_tables(tables, marks, call, out):
    assert tools.main([call[0], str(tables), str(out), *QUICK, *call[1:]]) == 65
    assert (out / "report.html").exists() and marks.found_in(out) == set()
    assert {"a cell among numbers", "another header", "a file name"} <= marks.logged(out)


def test_the_screen_names_only_the_levels_of_the_sidecar(tables, out):
    tools.main(["fit", str(tables), str(out), *QUICK])
    tests = pd.read_csv(out / "group/desc-sgimme_associations.tsv", sep="\t")
    higher = tests.groupby("variable")["higher_in"].agg(set)
    assert higher["hand"] == {"lefty", "righty"}
    assert higher["rater"] == {"category 1", "category 2"}


def test_a_long_table(home, marks, out):
    table = pd.concat(series(), names=["participant_id", "row"]).reset_index()
    people = phenotypes(marks).drop(columns="score")
    table = (
        table.drop(columns="row")
        .merge(people)
        .assign(
            comment=np.resize([marks.word("a comment"), "", marks.word("a comment")], len(table))
        )
    )
    table.to_csv(home / "long.csv", index=False)
    flags = ["--regions", "V1", "V2", "V3", "V4", "V5", *QUICK]
    assert tools.main(["fit", str(home / "long.csv"), str(out), *flags]) == 0
    assert marks.found_in(out) == set()


@pytest.mark.parametrize(
    "call",
    [
        ("profiles", "--indicators", "x1", "x2", "x3", "--max-profiles", "2", "--outcomes", "dx"),
        ("growth", "--follow", "x1", "x2", "x3"),
    ],
    ids=lambda call: call[0],
)
def test_a_table_of_people(home, marks, call, out):
    table = phenotypes(marks, [f"sub-{k}" for k in range(60)])
    scores = marks.rng.normal(size=(60, 3)) + 6 * (np.arange(60) % 3 == 0)[:, None]
    table[["x1", "x2", "x3"]] = np.where(np.arange(60)[:, None] < 2, np.nan, scores)
    table.to_csv(home / "people.csv", index=False)
    files = [str(home / "people.csv"), str(out)]
    assert tools.main([call[0], *files, *call[1:], "--nprocs", "1"]) == 0
    assert marks.found_in(out) == set()


@pytest.fixture
def scans(home, marks):
    root, ids = home / "fmriprep", IDS[:9]
    written = [write_scan(root, f"{name}_task-rest") for name in ids]
    for scan in written:
        about = json.loads(scan.sidecar.read_text())
        scan.sidecar.write_text(json.dumps(about | {"PatientName": marks.word("a scan's sidecar")}))
    confounds = still().astype({"trans_x": object})
    confounds.loc[5, "trans_x"] = marks.word("a confound's cell")
    confounds.to_csv(written[0].confounds, sep="\t", index=False, na_rep="n/a")
    written[1].sidecar.write_text(json.dumps({"RepetitionTime": marks.word("a bad TR")}))
    written[2].bold.write_text(marks.word("a damaged image"))
    (written[3].bold.parent / f"{marks.word('a file name')}.txt").write_text("Consent")
    write_phenotypes(root, marks, ids)
    return root


def run_app(root, out, *flags):
    return app.main([str(root), str(out), "group", *QUICK, "--eii-repeats", "0", *map(str, flags)])


def test_the_app_on_scans(scans, marks, out):
    assert run_app(scans, out, "--atlas", write_atlas(scans.parent), "--test", "score") != 0
    assert run_app(scans, out, "--atlas", write_atlas(scans.parent)) == 65
    assert (out / "sub-04.html").exists() and marks.found_in(out) == set()
    assert "a bad TR" in marks.logged(out)


def test_the_app_on_eeg(home, marks, out):
    root = home / "eeg"
    for name, event in zip(IDS, ["closed"] * 3 + [marks.word("an event")] * 2, strict=False):
        header = write_recording(
            root, f"{name}_task-rest_desc-preproc", simulate_eeg(20, marks.rng)
        )
        header.write_text(f"{header.read_text()}\n[Comment]\n{marks.word('a header')}\n")
        events = f"onset\tduration\ttrial_type\tnote\n0\t20\t{event}\t{marks.word('a note')}\n"
        (header.parent / f"{name}_task-rest_events.tsv").write_text(events)
    header.write_text(marks.word("a damaged header"))
    write_phenotypes(root, marks, IDS[:5])
    flags = ("--eeg-series", "none", "--eeg-min-time", "10", "--eeg-events", "closed")
    assert run_app(root, out, *flags) == 65
    assert (out / "sub-01.html").exists() and marks.found_in(out) == set()
    assert "an event" in marks.logged(out)


def test_a_person_who_is_removed_leaves_everything_but_the_logs(home, marks, out):
    root, person = home / "fmriprep", f"sub-{marks.word('the person')}"
    for name in (*IDS[:4], person):
        write_scan(root, f"{name}_task-rest")
    assert run_app(root, out, "--atlas", write_atlas(home, "atlas-First_dseg")) == 0
    assert len(marks.found_in(out)) > 10
    shutil.rmtree(root / person)
    assert run_app(root, out, "--atlas", write_atlas(home, "atlas-Second_dseg")) == 0
    assert marks.found_in(out) == set() and "the person" in marks.logged(out)
