"""--compare-denoising."""

import numpy as np
import pandas as pd
import pytest

from bids_sgimme.io.derivatives import Saved, Writer
from bids_sgimme.quality.denoising_report import chapters
from bids_sgimme.quality.glossary import DENOISING_GLOSSARY
from bids_sgimme.signals.fmri import run as fmri_run
from bids_sgimme.signals.fmri.extracted import denoised_anew
from tests.report.pages import check_page
from tests.signals.fmri.builders import still, studies_of, write_atlas, write_scan

TEST = ("--test", "diagnosis", "--motion-column", "none", "--permutations", 199)


def verdicts(out, strategies, columns):
    table = {"strategy": list(strategies), "main": [name == "a" for name in strategies]}
    writer = Writer(out, "group/x", DENOISING_GLOSSARY)
    writer.table("denoising", pd.DataFrame(table | columns | {"reason": None}))
    writer.finish({"Alpha": 0.05})
    return chapters(Saved.find(out)[0])[0].verdicts


def test_each_row_is_what_a_run_with_that_strategy_gives(app, monkeypatch):
    out = app(*TEST, "--denoise-strategy", "scrubbing", "--global-signal")
    (alone,) = Saved.find(out, "comparison")
    expected, effects = alone.summary["Tests"]["diagnosis"], alone.table("connections")
    subgroups = alone.sibling("gimme").summary["SubgroupTest"]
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
    gimme = saved.sibling("gimme")
    assert table["subgroups_p"]["simple"] == pytest.approx(gimme.summary["SubgroupTest"]["p_value"])
    assert row["subgroups_p"] == pytest.approx(subgroups["p_value"])
    assert table["reliability"]["simple"] == pytest.approx(
        gimme.table("reliability").query("lag == 0")["reliability"].mean()
    )
    verdict, _ = chapters(saved)[0].verdicts
    assert verdict.answer == "Yes, the effect holds under all 4 strategies that could be run."
    assert {"comparison", "quality"} <= check_page(out)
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
    table = {"tested": "dx", "p": p, "pattern_agreement": [1, agreement, agreement]}
    assert verdicts(tmp_path, "abc", table)[0].answer == answer


@pytest.mark.parametrize(
    ("counts", "index", "answer"),
    [
        ([1, 1], np.nan, "Yes, all 2 strategies find no subgroups."),
        ([2, 2], 0.9, "Yes, all 2 strategies find 2 subgroups."),
        ([2, 2], 0.1, "No: the subgroups are lost or differ under b."),
        ([1, 3], np.nan, "No: subgroups appear under b."),
    ],
)
def test_the_verdict_on_subgroups_follows_the_table(tmp_path, counts, index, answer):
    table = {"n_people": 9, "network_agreement": 0.9, "n_subgroups": counts, "subgroups_p": 0.04}
    assert verdicts(tmp_path, "ab", table | {"subgroups_agreement": [1, index]})[1].answer == answer
