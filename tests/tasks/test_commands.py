import numpy as np
import pandas as pd
import pytest

from bids_sgimme.cli.tools import main
from tests.report.pages import check_page
from tests.tasks import designs

TIMES, EVENTS = np.arange(0, 320, 2.0), designs.blocks(320, 30, 40)
BOLD = ("--tr", "2", "--signal", "bold")


@pytest.fixture
def folder(tmp_path):
    """A and B respond to the event. C joins D during it, in the patients."""
    rng, folder = np.random.default_rng(0), tmp_path / "in"
    folder.mkdir()
    people = pd.DataFrame({"participant_id": [f"sub-{k:02}" for k in range(24)]})
    people["group"] = ["control", "patient"] * 12
    for name, group in people.itertuples(index=False):
        table = pd.DataFrame(rng.normal(size=(160, 4)), columns=list("ABCD"))
        table[["A", "B"]] += 2 * designs.unusual_response(EVENTS, TIMES, rng)[:, None]
        if group == "patient":
            table["D"] += 0.8 * designs.response(EVENTS, TIMES) * table["C"]
        table.to_csv(folder / f"{name}.csv", index=False)
    people.to_csv(folder / "participants.tsv", sep="\t", index=False)
    EVENTS.to_csv(folder / "events.tsv", sep="\t", index=False)
    return folder


def fit(folder, *flags):
    out = folder.parent / "out"
    return main(["fit", str(folder), str(out), "--resamples", "0", "--nprocs", "1", *flags]), out


def read(out, name):
    return pd.read_csv(out / f"group/desc-sgimme_{name}.tsv", sep="\t")


def found(table):
    return table.query("q < 0.01")[["first", "second"]].to_numpy().tolist()


def test_responses_are_removed_and_the_modulation_is_found(folder):
    code, out = fit(folder, *BOLD, "--modulation", "go", "--test", "group")
    assert code == 0
    assert abs(read(out, "strengths")["A -- B"].mean()) < 0.05
    assert found(read(out, "modulation")) == [["C", "D"]]
    assert found(read(out, "modulationdifferences")) == [["C", "D"]]
    mean = read(out, "modulationestimates")["C -- D"].mean()
    assert read(out, "modulation")["effect"].iloc[-1] == pytest.approx(mean)
    assert "modulation" in check_page(out)
    page = (out / "report.html").read_text()
    assert f"C – D rises by {mean:.2f}" in page
    assert "Cole, M. W." in page


def test_the_responses_can_be_left_in(folder):
    _, out = fit(folder, *BOLD, "--no-remove-responses")
    assert read(out, "strengths")["A -- B"].mean() > 0.15
    assert "Cole" not in (out / "logs/CITATION.md").read_text()


def test_a_column_of_0_and_1_is_an_event_like_any_other(folder):
    _, out = fit(folder, *BOLD, "--modulation", "go")
    listed = read(out, "modulation")
    (folder / "events.tsv").unlink()
    for path in folder.glob("sub-*"):
        table = pd.read_csv(path).assign(go=1 * (((TIMES - 14) % 70 < 30) & (TIMES < 290)))
        table.to_csv(path, index=False)
    assert fit(folder, *BOLD, "--modulation", "go")[0] == 0
    pd.testing.assert_frame_equal(read(out, "modulation"), listed, rtol=1e-6)


@pytest.mark.parametrize(
    ("flags", "message"),
    [((*BOLD, "--modulation", "Go"), "The events are: go."), ((), "with --tr")],
)
def test_events_that_cannot_be_used_stop_the_run(folder, flags, message, capsys):
    code, out = fit(folder, *flags)
    assert code == 64
    assert message in capsys.readouterr().err
    assert not out.exists()


def test_a_modelled_response_is_no_difference_between_conditions(folder):
    rng = np.random.default_rng(1)
    (folder / "events.tsv").rename(folder / "task-go_events.tsv")
    for path in list(folder.glob("sub-*")):
        path.rename(folder / f"{path.stem}_task-go.csv")
        rest = pd.DataFrame(rng.normal(size=(160, 4)), columns=list("ABCD"))
        rest.to_csv(folder / f"{path.stem}_task-rest.csv", index=False)
        EVENTS[:0].to_csv(folder / f"{path.stem}_task-rest_events.tsv", sep="\t", index=False)
    code, out = fit(folder, *BOLD, "--convolve", "go", "--test", "task")
    assert code == 0
    (path,) = out.glob("group/across-task*_connections.tsv")
    assert found(pd.read_csv(path, sep="\t")) == [["C", "D"]]


@pytest.mark.parametrize("flags", [(), ("--no-remove-responses",)])
def test_a_model_with_convolved_events_gives_its_own_people_their_strengths(folder, flags, no_page):
    events = pd.concat([EVENTS, EVENTS.assign(onset=EVENTS["onset"] + 41, trial_type="rest")])
    events.to_csv(folder / "events.tsv", sep="\t", index=False)
    flags = (*BOLD, *flags, "--no-censor-spikes")
    code, out = fit(folder, *flags, "--convolve", "go")
    earlier = out.rename(folder.parent / "earlier")
    assert code == fit(folder, *flags, "--apply-from", str(earlier))[0] == 0
    before, after = (
        pd.read_table(next(own.glob("group/*_strengths.tsv")), index_col=0)
        for own in (earlier, out)
    )
    pd.testing.assert_frame_equal(after, before, atol=1e-3)
