"""--compare-denoising."""

import numpy as np
import pandas as pd
import pytest

from bids_sgimme.io.derivatives import Saved, Writer
from bids_sgimme.quality.denoising_report import chapters
from bids_sgimme.quality.glossary import DENOISING_GLOSSARY
from bids_sgimme.signals.fmri import run as fmri_run
from bids_sgimme.signals.fmri.extracted import denoised_anew
from tests.signals.fmri.builders import still, studies_of, write_atlas, write_scan

TEST = ("--test", "diagnosis", "--motion-column", "none", "--permutations", 199)


def test_each_row_is_what_a_run_with_that_strategy_gives(app, monkeypatch):
    out = app(*TEST, "--denoise-strategy", "scrubbing", "--global-signal")
    (alone,) = Saved.find(out, "comparison")
    expected, effects = alone.summary["Tests"]["diagnosis"], alone.table("connections")
    (main,) = Saved.find(app(*TEST), "comparison")
    before = main.table("connections")
    monkeypatch.setattr(fmri_run, "extract_regions", None)  # no image is read again
    (saved,) = Saved.find(app(*TEST, "--compare-denoising"), "denoising")
    pd.testing.assert_frame_equal(saved.sibling("comparison").table("connections"), before)
    table = saved.table("denoising").set_index("strategy")
    assert table.index.tolist() == [
        s + gsr for s in ("simple", "scrubbing", "compcor") for gsr in ("", "+gsr")
    ]
    row = table.loc["scrubbing+gsr"]
    assert (row["p"], row["n_tested"]) == (pytest.approx(expected["OmnibusP"]), expected["People"])
    assert row["n_fdr"] == (effects["q"] <= 0.05).sum()
    assert row["pattern_agreement"] == pytest.approx(effects["d"].corr(before["d"]), abs=1e-4)
    assert table["degrees_of_freedom"][:4].tolist() == [129, 128, 123, 122]
    assert table["reason"]["compcor"] == "the confounds lack CompCor components"
    (verdict,) = chapters(saved)[0].verdicts
    assert verdict.answer == "Yes, the effect holds under all 4 strategies that could be run."
    assert verdict.answer in (out / "group.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("flags", [(), ("--average-networks",)])
def test_saved_series_denoise_as_the_image_does_even_where_the_main_strategy_fails(tmp_path, flags):
    root, flags = tmp_path / "fmriprep", ("--atlas", write_atlas(tmp_path), "--min-time", 0, *flags)
    for k in (1, 2, 3):
        write_scan(
            root, f"sub-0{k}_task-rest", confounds=still(seed=k, moved=range(96 if k == 1 else 3))
        )
    (main,) = studies_of(
        root, *flags, "--denoise-strategy", "scrubbing", "--compare-denoising"
    ).values()
    (other,) = studies_of(root, *flags, "--global-signal").values()
    assert (len(main.study.runs), len(other.study.runs)) == (2, 3)
    for (run, confounds), (expected,) in zip(main.undenoised, other.study.runs, strict=True):
        found = denoised_anew(run, confounds, other.settings.extraction)
        np.testing.assert_allclose(found.series, expected.series, atol=1e-6)


@pytest.mark.parametrize(
    ("p", "agreement", "answer"),
    [
        ([0.01, 0.2, 0.01], 0.9, "No: the effect is not significant under b."),
        ([0.3, 0.01, 0.02], 0.9, "No: a significant effect appears under b and c."),
        ([0.01, 0.01, 0.01], -0.4, "No: under b and c, the effect lies in other connections."),
        (
            [0.3, 0.2, 0.9],
            0.1,
            "Yes, all 3 strategies agree that there is no evidence of an effect.",
        ),
        ([0.01, np.nan, np.nan], np.nan, "Not known: no other strategy could be run."),
    ],
)
def test_the_verdict_follows_the_table(tmp_path, p, agreement, answer):
    table = {"strategy": list("abc"), "main": [True, False, False], "tested": "dx", "p": p}
    table |= {"pattern_agreement": [1, agreement, agreement], "reason": None}
    writer = Writer(tmp_path, "group/x", DENOISING_GLOSSARY)
    writer.table("denoising", pd.DataFrame(table))
    writer.finish({"Alpha": 0.05})
    assert chapters(Saved.find(tmp_path)[0])[0].verdicts[0].answer == answer
