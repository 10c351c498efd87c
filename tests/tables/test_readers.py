import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.tables.lines import read_lines
from bids_sgimme.tables.phenotypes import read_phenotypes, read_records
from bids_sgimme.tables.timeseries import read_table

NAMES = ["lPFC", "rPFC", "ACC"]
VALUES = np.random.default_rng(0).normal(size=(12, 3)).round(4)
FRAME = pd.DataFrame(VALUES, columns=NAMES)
CSV = FRAME.to_csv(index=False)
BARE = FRAME.to_csv(index=False, header=False, sep=" ")


def saved(folder, text, name="table.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


@given(
    seed=st.integers(0, 1000),
    marks=st.sampled_from(["\t.", ",.", ";,", ";.", " .", " ,", "\t,"]),
    header=st.booleans(),
    index=st.booleans(),
    turned=st.booleans(),
    start=st.sampled_from(["", "\ufeff", "Resting state export\n\n", "# made by a script\n"]),
    end=st.sampled_from(["\n", "\r\n"]),
)
def test_any_spelling_gives_the_same_table(
    tmp_path_factory, seed, marks, header, index, turned, start, end
):
    values = np.random.default_rng(seed).normal(size=(9, 6)).round(5)
    frame = pd.DataFrame(values, columns=list("ABCDEF"))
    index = index and header and marks[0] != " "
    layout = {"header": index, "index": header} if turned else {"header": header, "index": index}
    text = (frame.T if turned else frame).to_csv(sep=marks[0], decimal=marks[1], **layout)
    path = saved(tmp_path_factory.mktemp("t"), (start + text).replace("\n", end))
    table = read_table(path, regions_in="rows" if turned else "columns")
    assert table.names == (list("ABCDEF") if header else None)
    np.testing.assert_array_equal(table.values, values)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("# lPFC rPFC ACC\n" + BARE, NAMES),
        ("# lPFC,rPFC,ACC\n" + BARE.replace(" ", ","), NAMES),
        ("#2001\t#2002\t#2101\n" + BARE.replace(" ", "\t"), ["2001", "2002", "2101"]),
        ("# <matrix\n#  ni_type = '3*double'\n# >\n" + BARE + "# </matrix>\n", None),
        ("12 3\n" + BARE, None),
        ("  " + BARE.replace(" ", "   ").replace("\n", " \n  "), None),
        (FRAME.set_axis(range(1, 13)).to_csv(sep=" ", index_label=False), NAMES),
        (FRAME.assign(subject=7, file="a.nii").to_csv(index=False), NAMES),
        (FRAME.set_axis(np.arange(12) * 0.72).to_csv(index_label="Time (s)"), NAMES),
        (FRAME[::-1].to_csv(index_label="volume"), NAMES),
        (CSV.replace("\n", ",\n") + ",,,\n\n", NAMES),
    ],
)
def test_what_programs_write_around_the_numbers(tmp_path, text, names):
    table = read_table(saved(tmp_path, text, "table.1D"))
    assert table.names == names
    np.testing.assert_array_equal(table.values, VALUES)


@pytest.mark.parametrize("label", ["time", None])
def test_skipped_times_become_gaps(tmp_path, label):
    table = read_table(saved(tmp_path, FRAME.drop([4, 5]).to_csv(index_label=label)))
    expected = VALUES.copy()
    expected[[4, 5]] = np.nan
    np.testing.assert_array_equal(table.values, expected)


def test_a_region_may_be_called_tr(tmp_path):
    table = read_table(saved(tmp_path, CSV.replace("ACC", "TR")))
    assert table.names == ["lPFC", "rPFC", "TR"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CSV.replace("0.1049", "oops"), "line 3, column lPFC: 'oops' is not a number"),
        (CSV.replace("0.1049", "#DIV/0!"), "line 3.*#DIV/0!"),
        (CSV.replace("0.1049,", ""), "line 3: 2 cells"),
        (CSV.replace("rPFC", "ACC"), "two regions are named ACC"),
        (FRAME.assign(ACC=[f"{v}%" for v in range(12)]).to_csv(index=False), "'0%'"),
        (
            FRAME.assign(time=[0, 1] * 6).to_csv(index=False),
            "line 4: by time, the row has the same time",
        ),
        (FRAME.assign(time=[*range(11), 10.4]).to_csv(index=False), "not evenly spaced"),
        (FRAME.assign(run=[1] * 6 + [2] * 6).to_csv(index=False), "several runs"),
        ("a\tb\n1,234\t2,345\n3,456\t4,567\n", "thousands"),
        ("left PFC right PFC ACC\n" + BARE, "line 2: 3 cells where the table has 5"),
        ("\n\n", "holds no table"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(DataError, match=f"table.csv.*{cause}"):
        read_table(saved(tmp_path, text))


def test_named_rows_ask_for_the_flag(tmp_path):
    with pytest.raises(UsageError, match="--regions-in rows"):
        read_table(saved(tmp_path, FRAME.T.to_csv(header=False)))


def test_binary_formats(tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    scipy.io.savemat(tmp_path / "a.mat", {"data": {"series": VALUES}, "tr": 2.0})
    FRAME.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    for name in ("a.npy", "a.mat", "a.xlsx"):
        np.testing.assert_array_equal(read_table(tmp_path / name).values, VALUES)
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:150])
        with pytest.raises(DataError, match=f"{name} cannot be read"):
            read_table(tmp_path / name)


def test_a_choice_of_matrices_or_sheets_is_left_to_the_user(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"series": VALUES, "corr": np.eye(3)})
    with pytest.raises(DataError, match=r"series, corr.*--mat-variable"):
        read_table(tmp_path / "a.mat")
    assert read_table(tmp_path / "a.mat", mat_variable="series").values.shape == (12, 3)
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        FRAME.to_excel(book, sheet_name="pre")
        FRAME.to_excel(book, sheet_name="post")
    with pytest.raises(DataError, match="several sheets: pre, post"):
        read_table(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    "ids", [("sub-01", "sub-02"), ("01", "02"), ("1", "2"), ("SUB01", "SUB02")]
)
def test_phenotypes_match_ids_however_they_are_written(tmp_path, ids):
    text = f"Subject ID;age;group\n{ids[1]};-9999;adhd\n{ids[0]};8,5;ADHD\nx;3;ADHD\n"
    table = read_phenotypes(saved(tmp_path, text), ["sub-01", "sub-02", "sub-03"])[0]
    np.testing.assert_array_equal(table["age"], [8.5, np.nan, np.nan])
    assert table["group"].tolist()[:2] == ["ADHD", "ADHD"]


def test_ids_that_differ_in_zeros_stay_apart(tmp_path):
    table = read_phenotypes(saved(tmp_path, "id,age\n01,8\n001,9\n"), ["sub-001", "sub-01", "1"])[0]
    np.testing.assert_array_equal(table["age"], [9, 8, np.nan])


def test_a_workbook_keeps_the_zeros_that_it_shows(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["participant_id", "age"])
    book.active.append([7, 8.5])
    book.active["A2"].number_format = "000"
    book.save(tmp_path / "people.xlsx")
    assert read_records(tmp_path / "people.xlsx").to_dict() == {"age": {"007": 8.5}}


@pytest.mark.parametrize("text", ["name\na\nb\nc\n", "name network\na x\nb x\nc y\n"])
def test_a_table_of_text_alone_keeps_every_row(tmp_path, text):
    assert [row[0] for row in read_lines(saved(tmp_path, text)).cells()] == ["name", "a", "b", "c"]
