"""The models through ``sgimme fit`` and the app: their tables, exports and report."""

import igraph
import numpy as np
import pandas as pd
import pytest
from scipy.stats import gamma

from bids_sgimme import SGIMME
from bids_sgimme.cli import app, tools
from bids_sgimme.core.series import as_sample
from bids_sgimme.gimme.chapters import models
from bids_sgimme.gimme.recovery.report import chapters as recovery_chapters
from bids_sgimme.gimme.shared_model import SharedModel
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.io.files import read_json, write_json, write_tsv
from bids_sgimme.settings.gimme import Simulation
from bids_sgimme.simulate import simulate_sgimme
from bids_sgimme.simulate.folder import write_simulation
from tests.signals.fmri import builders


def save(folder, series):
    for name, table in series.items():
        write_tsv(folder / f"{name}.tsv", table)
    return folder


def fit(folder, out, *flags):
    code = tools.main(["fit", str(folder), str(out), "--nprocs", "1", *map(str, flags)])
    return code, Saved.of(out, "group/desc-sgimme", "gimme")


def findings(saved):
    return " ".join(text for chapter in models.chapters(saved) for text in chapter.findings)


@pytest.mark.parametrize("name", ["confirm", "hybrid"])
def test_rs_files_are_written_as_r_writes_them(reference, tmp_path, no_page, name):
    labels = tmp_path / "labels.csv"
    labels.write_text("ID;Group\n" + "".join(f"{k};{g}\n" for k, g in enumerate("aaabbbbc", 1)))
    flags = ["--subgroup-file", labels] if name == "confirm" else ["--model", "hybrid"]
    code, _ = fit(
        reference("inputs/tiny"),
        tmp_path / "out",
        "--as-published",
        "--r-format",
        "--resamples",
        2,
        *flags,
    )
    assert code == 0
    ours = tmp_path / "out/group/desc-sgimme_rgimme"
    written = {path.relative_to(ours) for path in ours.rglob("*.csv")}
    theirs = {path.relative_to(reference(name)) for path in reference(name).rglob("*.csv")}
    assert written == {p for p in theirs if p.name != "arguments.csv" and "-sub-" not in p.name}
    for path in written:
        header = None if path.name == "similarityMatrix.csv" else 0
        one, other = (
            pd.read_csv(folder / path, header=header) for folder in (ours, reference(name))
        )
        if "lhs" in one:
            key = [column for column in ("file", "lhs", "op", "rhs") if column in one]
            one, other = (table.sort_values(key, ignore_index=True) for table in (one, other))
        pd.testing.assert_frame_equal(
            one,
            other,
            check_dtype=False,
            check_like="count.ind" in one,
            rtol=1e-4,
            atol=1.1e-4,
            obj=str(path),
        )
    assert (ours / "summaryFit.csv").read_text().startswith('"file","chisq","df"')


def test_a_subgroup_of_one_and_a_failed_fit_leave_the_counts_right(draw, tmp_path, no_page):
    series = draw({("A", "B", 0): 0.6}, count=4) | {
        f"t{k}": t for k, t in draw({("C", "D", 1): 0.6}, count=4, seed=1).items()
    }
    for table in series.values():
        table["x"], table["y"], table["z"] = np.random.default_rng(0).normal(size=(3, 300))
    series["s01"]["z"] = (
        series["s01"]["x"] + series["s01"]["y"]
    )  # its forced paths have no estimate
    folder = save(tmp_path / "in", series)
    kinds = ["p", "p", "p", "p", "q", "q", "alone", None]
    write_tsv(
        folder / "participants.tsv", pd.DataFrame({"participant_id": list(series), "kind": kinds})
    )
    code, saved = fit(
        *(folder, tmp_path / "out", "--subgroup-column", "kind", "--exogenous", "x", "y", "z"),
        *("--paths", "A ~ x + y + z", "--r-format", "--graphml", "--save-series", "--resamples", 3),
        "--as-published",  # or else a subgroup of two could not beat permuted labels
    )
    assert code == 0
    people, paths = saved.table("fit"), saved.table("paths")
    assert list(people["status"] == "nonconvergence") == [name == "s01" for name in series]
    assert list(people["subgroup"].fillna(0)) == [2, 2, 2, 2, 3, 3, 1, 0]
    assert set(paths["participant_id"]) == set(series) - {"s01"}
    levels = paths.query("source == 'C' and target == 'D'").set_index("participant_id")["level"]
    assert list(levels) == ["subgroup", "subgroup", "individual", "individual"]
    assert not saved.has("membership")

    root = tmp_path / "out/group"
    counts = pd.read_csv(root / "desc-sgimme_rgimme/summaryPathCounts.csv", index_col=[0, 1, 2])
    assert counts.loc["A", "~", "x"].tolist() == [7, 0, 0]
    assert counts.loc["B", "~", "A"].tolist() == [0, 0, 3]
    assert counts.loc["D", "~", "Clag"].tolist() == [0, 2, 2]
    matrices = sorted(root.glob("desc-sgimme_rgimme/subgroup/*"))
    assert [pd.read_csv(path, index_col=0).loc["A", "Alag"] for path in matrices] == [3, 2]
    assert pd.read_csv(root / "desc-sgimme_rgimme/summaryPathCountsMatrix.csv").sum().sum() == len(
        paths
    )
    graph = igraph.Graph.Read_GraphML(str(root / "desc-sgimme_graphml/group.graphml"))
    assert graph.vs["name"] == list("ABCDxyz")
    assert sum(graph.es["count"]) == len(paths)
    assert len(list(root.glob("desc-sgimme_graphml/individual/*"))) == 7
    left = pd.read_csv(tmp_path / "out/individual/s00_desc-residuals_timeseries.tsv", sep="\t")
    assert left.shape == (300, 4)


def test_a_graph_points_from_source_to_target(draw):
    model = SGIMME().fit(draw({("A", "B", 0): 0.6}))
    (edge,) = model.to_igraph("s02").es.select(lag=0)
    assert (edge.source_vertex["name"], edge.target_vertex["name"]) == ("A", "B")
    assert edge["beta"] == model.paths_.query("participant_id == 's02' and lag == 0")["beta"].item()


def test_every_addition_has_its_chapter(people, tmp_path):
    series = people("simDataLV", 5)
    for k, table in enumerate(series.values()):
        table["cue"] = (np.arange(500) % 19 == 0) * (1.0 if k else 2.0)
    series["sub-02"].iloc[::11, 3:6] = np.nan
    code, saved = fit(
        *(save(tmp_path / "in", series), tmp_path / "out", "--model", "hybrid", "--lags", 2),
        *("--latent", "L1 =~ V1+V2+V3; L2 =~ V4+V5+V6; L3 =~ V7+V8+V9", "--paths", "L1 ~~ L3"),
        *("--convolve", "cue", "--tr", 2, "--products", "L1*cue", "--multiple-solutions"),
        *("--resamples", 2, "--r-format", "--graphml", "--zscore"),
    )
    assert code == 0
    assert saved.table("unmodelled")["participant_id"].tolist() == ["sub-01"]
    assert saved.has("count2")
    page = (tmp_path / "out/report.html").read_text()
    for text in (
        *("shares 1 residual covariance", "L1_by_cue", "of 4 people have a response"),
        *(
            "The factors explain",
            "Multiple solutions",
            "the events cue must lie between 0 and 1",
        ),
        *("For 1 of 4 people, time points with missing", "lag-1 to lag-2"),
    ):
        assert text in page


@pytest.mark.parametrize(("scope", "models_fitted"), [("individual", 4), ("pooled", 1)])
def test_individual_and_pooled_searches_are_written(draw, tmp_path, scope, models_fitted):
    folder = save(tmp_path / "in", draw({("A", "B", 0): 0.6}, count=4))
    code, saved = fit(folder, tmp_path / "out", "--scope", scope, "--r-format", "--resamples", 2)
    assert code == 0
    paths = saved.table("paths").query("source == 'A' and target == 'B' and lag == 0")
    assert list(paths["level"]) == ["individual"] * models_fitted
    assert not saved.has("similarity")


def test_an_unknown_variable_is_refused(draw, tmp_path, capsys):
    code, saved = fit(save(tmp_path / "in", draw({})), tmp_path / "out", "--paths", "B ~ Q")
    assert (code, saved) == (64, None)
    assert "there is no variable Q" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_app_finds_task_paths_from_events(draw, tmp_path, monkeypatch):
    monkeypatch.setattr("bids_sgimme.signals.fmri.extracted.write_figures", lambda *_: {})
    monkeypatch.setattr("bids_sgimme.report.articles._chapters", lambda *_: [])
    raw, rng, times = tmp_path / "raw", np.random.default_rng(0), np.arange(300) * 2.0
    root, parcel = raw / "derivatives/fmriprep", np.searchsorted([2, 5, 7, 11], builders.slabs())
    write_json(raw / "dataset_description.json", {"Name": "task", "BIDSVersion": "1.10.0"})
    for k, table in enumerate(draw({}, count=4).values(), 1):
        onsets = np.cumsum(rng.uniform(6, 14, 56))
        events = pd.DataFrame(
            {"onset": onsets, "duration": 1.0, "trial_type": rng.choice(["go", "stop"], 56)}
        )
        write_tsv(raw / f"sub-0{k}/func/sub-0{k}_task-cue_events.tsv", events)
        go = (
            gamma.pdf(times[:, None] - onsets[events["trial_type"] == "go"] - 0.5, 7).sum(axis=1)
            * 6
        )
        table["A"] += 4 * go
        table["D"] += 1.5 * table["C"] * (go - go.mean())
        values, confounds = (
            1000 + 10 * table.to_numpy().T[parcel],
            builders.still(300, k, moved=[50]),
        )
        builders.write_scan(root, f"sub-0{k}_task-cue", values=values, confounds=confounds)
    flags = ["--atlas", builders.write_atlas(tmp_path / "atlas"), "--nprocs", 1, "--resamples", 0]
    flags += ["--convolve", "go", "stop", "--products", "back*go", "--no-ergodicity"]
    assert app.main([str(root), str(tmp_path / "out"), "group", *map(str, flags)]) == 0
    (saved,) = Saved.find(tmp_path / "out", "gimme")
    people = saved.table("fit")
    assert (people["n_effective"] < 0.92 * people["n_pairs"]).all()  # denoising's share
    shared = saved.table("paths").query("level == 'group' and source != target")
    assert set(shared["source"] + ">" + shared["target"]) == {"go>front", "back_by_go>deep"}
    assert (
        "4 of 4 people have a response of their own to go, with a median peak at 6 s"
        in findings(saved)
    )
    assert "0 of 4 people have a response of their own to stop" in findings(saved)


def test_a_simulation_is_held_against_its_truth_and_its_model_is_saved(tmp_path, no_page):
    write_simulation(tmp_path / "in", Simulation(n_people=16), 0)
    code, saved = fit(tmp_path / "in", tmp_path / "out", "--resamples", 0)
    assert (code, saved.summary["Search"]) == (0, "refined")
    recovery = saved.sibling("recovery")
    table = recovery.table("recovery").set_index("level")
    assert table["n_planted"].tolist() == [160, 96, 64]
    assert table["n_arrows"].sum() > 310 and table["n_false"].sum() < 8
    assert recovery.summary["AdjustedRand"] == 1
    assert "of the connections were found" in recovery_chapters(recovery)[0].verdicts[0].answer
    model = SharedModel.from_dict(read_json(saved.root / f"{saved.stem}_model.json"))
    strengths = saved.table("strengths").set_index("participant_id")
    people = as_sample(simulate_sgimme(n_people=16).series)
    assert model.description.transform(people).to_numpy() == pytest.approx(strengths, abs=1e-3)
    assert len(saved.table("reliability")) == strengths.shape[1]
