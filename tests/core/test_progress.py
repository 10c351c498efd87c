import numpy as np

from bids_sgimme.core import progress
from bids_sgimme.core.workers import workers


def test_a_step_is_announced_before_its_first_part():
    heard = []
    with workers(1, lambda *step: heard.append(step)) as pool:
        pool.run(lambda part: heard.append("work"), np.arange(2), "Step")
    assert heard == [("Step", 0, 2), "work", ("Step", 1, 2), "work", ("Step", 2, 2)]


def test_short_steps_show_only_after_a_silence(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    with progress.ProgressBars(delay=60) as bars:
        for step, now[0] in (("first", 1.0), ("second", 6.0), ("third", 7.0)):
            bars(step, 0, 1)
            bars(step, 1, 1)
    shown = capsys.readouterr().err
    assert [step in shown for step in ("first", "second", "third")] == [False, True, False]
