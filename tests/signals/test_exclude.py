"""The lists that --exclude takes."""

import pytest

from bids_sgimme.core.errors import DataError
from bids_sgimme.signals.exclude import RunName, listed_runs, warn_of_unmatched

STEMS = [
    "sub-01_ses-a_task-rest_run-01",
    "sub-01_ses-a_task-rest_run-02",
    "sub-01_ses-b_task-rest",
    "sub-02_ses-a_task-rest",
]
RUNS = [
    RunName(stem[:6], f"{stem[:6]}/func/{stem}_space-MNI_desc-preproc_bold.nii.gz")
    for stem in STEMS
]
RUNS += [RunName("kim", "kim_pre.csv", "pre"), RunName("kim", "kim_post.csv", "post")]


def listed(tmp_path, text, name="list.txt"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return sorted(map(RUNS.index, listed_runs(tmp_path / name, RUNS)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sub-02\n", [3]),
        ("\ufeff01\r\n\r\nkim\r\n", [0, 1, 2, 4, 5]),
        ("# after review\n2\n", [3]),
        ("participant_id\nsub-02\n", [3]),
        ("participant_id\n", []),
        ("sub-01_ses-b\nsub-01_task-rest_run-2\n", [1, 2]),
        ("raw/sub-01/ses-a/func/sub-01_ses-a_task-rest_run-01_bold.nii.gz\n", [0]),
        ("kim_post.csv\n", [5]),
        ("Subject,Session,Run,Notes\n1,ses-a,2,asleep\nkim,pre,,\n", [1, 4]),
        ("participant_id\texclude\nsub-01\tno\nsub-02\tyes\nkim\t\n", [3]),
        (
            f"participant_id\tfile\tused\treason\nsub-01\t{RUNS[0].file}\tFALSE\tghosts\n"
            f"sub-01\t{RUNS[1].file}\tTrue\tn/a\nkim\tkim_pre.csv\tfalse\tn/a\n",
            [0, 4],
        ),
    ],
)
def test_lists_as_people_write_them(tmp_path, text, expected):
    assert listed(tmp_path, text) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("participant_id\tused\nsub-01\tmaybe\n", "line 2: used must be true or false"),
        ("participant_id\tused\nsub-01\t\n", "line 2: used must be true or false"),
        ("who\twhy\nsub-01\tmotion\n", "none is headed participant_id"),
        ("participant_id\tsession\n\ta\n", "line 2 names nobody"),
    ],
)
def test_a_list_that_is_not_clear_is_refused(tmp_path, text, cause):
    with pytest.raises(DataError, match=cause):
        listed(tmp_path, text)


def test_a_line_that_fits_no_run_is_named(tmp_path, caplog):
    assert listed(tmp_path, "sub-02\nsub-20\n") == [3]
    warn_of_unmatched(tmp_path / "list.txt", RUNS)
    assert "sub-20 (" in caplog.text and "sub-02" not in caplog.text
