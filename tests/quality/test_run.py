"""The table of runs, its chapter, and leaving runs out."""

import numpy as np
import pandas as pd
import pytest

from bids_sgimme.cli.tools import main as sgimme
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.quality.report import Standings, chapters


def quality(out):
    (saved,) = Saved.find(out, "quality")
    return saved, saved.table("quality")


def test_every_run_has_its_row_and_imbalance_is_told(app):
    out = app("--test", "diagnosis", "coin", "--permutations", 199)
    saved, table = quality(out)
    assert len(table) == 25 and table["used"].all() and table["reason"].isna().all()
    moved = table.set_index("participant_id").loc["sub-02"]
    assert moved["censored"] == pytest.approx(67 / 160)
    assert moved["degrees_of_freedom"] == 93 - 1 - 24 - 2 - 4
    assert table["tsnr"].between(80, 110).all() and (table["coverage"] == 1).all()
    assert table.groupby("site").size().tolist() == [13, 12]
    assert "42% of the volumes are censored" in (out / "sub-02.html").read_text(encoding="utf-8")
    assert 'class="caution"' not in (out / "sub-04.html").read_text(encoding="utf-8")
    assert "above that of 96% of" in Standings(saved)("sub-02")[0].findings[0]
    (chapter,) = chapters(saved)
    assert "1 run, of sub-02" in chapter.cautions[0]
    assert "no evidence that coin goes with head motion" in " ".join(chapter.findings)


def test_runs_are_left_out_by_motion_or_by_an_edited_table(app, tmp_path):
    out = app("--max-mean-fd", 0.3, "--test", "diagnosis", "--permutations", 199)
    saved, table = quality(out)
    assert table["participant_id"][~table["used"]].tolist() == ["sub-02"]
    assert "--max-mean-fd is 0.3" in table["reason"].dropna().item()
    assert table["network_distance"].notna().all()
    assert "Head motion goes with diagnosis: +0.03" in " ".join(chapters(saved)[0].cautions)
    table.loc[1, ["used", "reason"]] = False, "Ann Lee saw ghosting"
    table.to_csv(tmp_path / "edited.csv", index=False)
    saved, table = quality(app("--exclude", tmp_path / "edited.csv"))
    assert np.flatnonzero(~table["used"]).tolist() == [1, 2]
    assert saved.sibling("study").table("people")["usable_seconds"][:2].tolist() == [320, 320]
    assert "run-2 was left out" in Standings(saved)("sub-01")[0].cautions[0]
    assert not any(b"Ann Lee" in path.read_bytes() for path in out.rglob("*") if path.is_file())


def test_tables_take_their_motion_from_the_phenotypes(tmp_path):
    rng, ids = np.random.default_rng(0), [f"p{k:02}" for k in range(30)]
    motion, folder = np.linspace(0.05, 0.6, 30), tmp_path / "in"
    folder.mkdir()
    for name, fd in zip(ids, motion, strict=True):
        series = rng.normal(size=(120, 4)) + 2 * fd * rng.normal(size=(120, 1))
        pd.DataFrame(series, columns=list("abcd")).to_csv(folder / f"{name}.csv", index=False)
    people = {"participant_id": ids, "func_mean_fd": motion, "dx": ["a"] * 20 + ["b"] * 10}
    pd.DataFrame(people).to_csv(folder / "participants.tsv", sep="\t", index=False)
    (tmp_path / "list.txt").write_text("p00\n")
    flags = ["--max-mean-fd", 0.5, "--exclude", tmp_path / "list.txt", "--resamples", 0]
    flags += ["--test", "dx", "--permutations", 199, "--nprocs", 1]
    assert sgimme(list(map(str, ["fit", folder, tmp_path / "out", *flags]))) == 0
    saved, table = quality(tmp_path / "out")
    assert table["used"].tolist() == [False, *(motion[1:] <= 0.5)]
    cautions = " ".join(chapters(saved)[0].cautions)
    assert "regions go with head motion" in cautions
    assert "The share of runs that were left out goes with dx: +0.55 (b − a" in cautions
