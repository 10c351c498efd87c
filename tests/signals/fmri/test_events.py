"""Times of events that cannot be seconds."""

import pytest

from bids_sgimme.core.errors import DataError
from bids_sgimme.tables.events import check_kinds, check_unit, read_events


def read(tmp_path, onsets, duration):
    path = tmp_path / "events.tsv"
    path.write_text("onset\tduration\n" + "".join(f"{at}\t{duration}\n" for at in onsets))
    check_unit(path, events := read_events(path), run_length=300)
    return events


@pytest.mark.parametrize(
    ("onsets", "duration"),
    [([0, 200, 30_000, 60_000, 90_000], 2), ([0, 60_000], 2), ([10, 50, 90], 2000)],
)
def test_milliseconds_are_refused(onsets, duration, tmp_path):
    with pytest.raises(DataError, match="not in milliseconds"):
        read(tmp_path, onsets, duration)


def test_a_scan_that_stopped_early_keeps_its_events(tmp_path):
    assert len(read(tmp_path, range(0, 400, 40), 20)) == 10
    assert len(read(tmp_path, [0], 310)) == 1


def test_events_that_do_not_say_their_kind_are_not_taken_for_none(tmp_path):
    kinds = set(read(tmp_path, [10, 20], 2)["trial_type"])
    with pytest.raises(DataError, match="which events are 'go'"):
        check_kinds("events.tsv", kinds, ["go"])
