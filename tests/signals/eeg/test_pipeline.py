"""What MNE-BIDS-Pipeline really writes."""

import pandas as pd
import pytest

from bids_sgimme.cli.app import main
from bids_sgimme.io.derivatives import Saved


@pytest.mark.parametrize(
    ("query", "read", "reference"),
    [
        ("{}", "clean_epo", "All"),
        ('{"suffix": "epo"}', "clean_epo", "All"),
        ('{"suffix": "raw"}', "clean_raw", "None"),
    ],
)
def test_the_clean_epochs_are_measured_unless_the_filter_says_otherwise(
    shared, tmp_path, monkeypatch, query, read, reference
):
    monkeypatch.setattr("bids_sgimme.signals.eeg.figures.drawings", lambda *_: {})
    folder, out = shared / "data/pipelines/mne-bids-pipeline", tmp_path / "out"
    (tmp_path / "filter.json").write_text(f'{{"eeg": {query}}}')
    flags = ["--bids-filter-file", tmp_path / "filter.json", "--eeg-series", "none"]
    assert main(list(map(str, [folder / "out", out, "group", "--nprocs", 1, *flags]))) == 0
    (saved,) = Saved.find(out, "eeg")
    truth, power = pd.read_table(folder / "truth.tsv").query("file == @read"), saved.table("power")
    # The reference leaves out the one bad channel, which we interpolate.
    channels = saved.table("topography").query("participant_id == 'sub-00' or channel != 'C3'")
    measured = channels.groupby("participant_id")[["alpha", "delta"]].mean()
    assert power["alpha"][0] == pytest.approx(truth["alpha"].iloc[0], rel=0.001)
    for band in ("alpha", "delta"):
        assert measured[band].tolist() == pytest.approx(truth[band].tolist(), rel=0.001)
    assert power["alpha_asymmetry"].tolist() == pytest.approx(truth["asym"].tolist(), abs=0.01)
    assert f"{reference} were on the average reference" in saved.summary["Methods"][0]
