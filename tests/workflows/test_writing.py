"""Tables and figures come out as pandas and matplotlib would write them, in any process."""

import io
import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from bids_sgimme.cli.app import main
from bids_sgimme.core.errors import SgimmeError
from bids_sgimme.core.processes import in_processes
from bids_sgimme.io import files
from bids_sgimme.report.canvas import as_svg, report_style
from bids_sgimme.workflows.steps import pages
from tests.workflows.studies import arguments

ROWS = st.tuples(
    st.floats().map(lambda number: number + 0.0),
    st.none() | st.integers(-(2**40), 2**40),
    st.none() | st.text('ab "\t\né,', max_size=5),
    st.booleans(),
    st.floats(width=32).map(lambda number: number + 0.0),
)


@given(st.lists(ROWS, max_size=8), st.integers(1, 20))
def test_a_table_is_written_as_pandas_would(tmp_path_factory, rows, block):
    kinds = {"x": float, "count": "Int64", "a b": "str", "flag": bool, "y": "Float64"}
    columns = list(zip(*rows, strict=True)) or [()] * len(kinds)
    table = pd.DataFrame({k: pd.array(c, kinds[k]) for k, c in zip(kinds, columns, strict=True)})
    path = tmp_path_factory.getbasetemp() / "table.tsv"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "BLOCK", block)
        files.write_tsv(path, table)
    how = {"na_rep": "n/a", "float_format": "%.10g", "lineterminator": "\n"}
    assert path.read_bytes().decode() == table.to_csv(sep="\t", index=False, **how)


@pytest.mark.parametrize("n_columns", [0, 3])
def test_numbers_read_back_under_any_names(tmp_path, n_columns):
    names = ["007", "=b", 'c\t"é"\n']
    values = np.array([[0, 0.5, np.nan], [-2, 0, np.inf], [1e-12, 3, 0]])
    table = pd.DataFrame(values, pd.Index(names, name="participant_id"), names).iloc[:, :n_columns]
    files.write_tsv(tmp_path / "table.tsv", table.reset_index())
    found = files.read_numbers(tmp_path / "table.tsv")
    pd.testing.assert_frame_equal(found, table, check_column_type=False)


def test_a_matrix_reads_back_in_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", 4)
    values = np.array([[0, 0.5, np.nan], [-2, 0, np.inf], [1e-12, 3, 0]])
    files.write_matrix(tmp_path / "matrix.tsv", values, ["a", "=b", "c\td"])
    np.testing.assert_array_equal(
        files.read_tsv(tmp_path / "matrix.tsv").iloc[:, 1:].to_numpy(float), values
    )
    assert files.read_tsv(tmp_path / "matrix.tsv")["Node"].tolist() == ["a", "=b", "c\td"]


def test_a_figure_is_cropped_as_matplotlib_would():
    def draw(figure):
        ax = figure.subplots()
        image = ax.imshow(np.eye(3, 9))
        figure.colorbar(image, cax=ax.inset_axes((1.03, 0.1, 0.04, 0.7)), label="a long label")
        ax.legend(ax.plot([0, 1]), ["line"], loc="upper center", bbox_to_anchor=(0.5, -0.3))

    with report_style():
        draw(figure := Figure(figsize=(5, 5)))
        figure.savefig(text := io.StringIO(), format="svg", bbox_inches="tight")
    size = as_svg(draw, (5, 5)).split("viewBox")[0]
    assert "width=" in size and size in text.getvalue()


def test_two_processes_draw_the_pages_of_one(study, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "PAGES_PER_PROCESS", 2)
    drawn = []
    for count in (1, 2):
        out = tmp_path / str(count)
        assert main(arguments(study, out, "group", "--nprocs", count)) == 0
        paths = [*out.glob("sub-*.html"), *out.rglob("*.svg")]
        drawn.append({path.relative_to(out): path.read_bytes() for path in paths})
    assert len(drawn[0]) > 40 and drawn[0] == drawn[1]


def test_a_drawing_process_that_dies_is_reported():
    with pytest.raises(SgimmeError, match="--nprocs 1"):
        list(in_processes(os._exit, [1, 1], 2))
