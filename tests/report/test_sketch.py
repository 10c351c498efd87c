import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.image import imread
from scipy import ndimage

from bids_sgimme.report.canvas import panels_svg
from bids_sgimme.report.charts import sketch_histogram, sketch_matrix
from bids_sgimme.report.marks import Dots, Lines, text_width
from bids_sgimme.report.page import inline
from bids_sgimme.report.sketch import Axis, Sketch, span

SVG = "{http://www.w3.org/2000/svg}"


def texts(sketch):
    """Return where each text of a sketch's file stands, and the size of the page."""
    root = ElementTree.fromstring(sketch.svg())
    (panel,) = root.iter(f"{SVG}g")

    def place(element):
        return np.array(re.findall(r"-?[\d.]+", element.get("transform"))[:2], float)

    places = [(own.text, place(own) + place(panel)) for own in root.iter(f"{SVG}text")]
    return places, np.array(root.get("viewBox").split()[2:], float)


@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e6), st.integers(60, 600))
def test_a_tick_says_its_own_value_and_ticks_do_not_touch(low, extent, length):
    ticks = Axis().ticks((low, low + extent), length)
    for value, text in ticks.items():
        assert low <= value <= low + extent
        assert float(text.replace("−", "-")) == pytest.approx(value, abs=extent * 1e-3)
    if len(ticks) > 2:
        apart = np.diff(list(ticks)).min() / extent * length
        assert apart > max(text_width(text, 8) for text in ticks.values())


def test_a_dot_stands_at_the_ticks_of_its_values():
    sketch = Sketch([Dots([2], [30])], (0, 4), (0, 40), (200, 100), x=Axis(), y=Axis())
    assert '<path d="M100.0 25.0h0"' in sketch.svg()
    places = dict(texts(sketch)[0])
    assert places["2"][0] - places["1"][0] == pytest.approx(50)
    assert places["10"][1] - places["30"][1] == pytest.approx(50)


def test_a_line_is_broken_where_a_value_is_missing():
    path = np.array([(0, 0), (1, 1), (2, np.nan), (np.nan, 1), (4, 0), (5, 1), (6, np.nan)])
    assert 'd="M0.0 0.0 1.0 1.0M4.0 0.0 5.0 1.0"' in Lines.alike([path], "k", 1).svg(np.asarray)


def test_many_dots_make_a_file_of_bounded_size():
    x, y = np.random.default_rng(0).normal(size=(2, 100_000))
    assert len(Sketch([Dots(x, y)], span(x), span(y), (200, 200)).svg()) < 300_000


@given(st.lists(st.text("W<&$_ i", min_size=1, max_size=40), min_size=1, max_size=6, unique=True))
def test_names_stay_text_and_on_the_page(names):
    sketch = sketch_matrix(np.eye(len(names)), names, "weight", 1)
    places, page = texts(sketch)
    for name in names:
        (_, below), (left, _) = (p for text, p in places if text == name)
        assert below + text_width(name, 8) <= page[1] and left >= text_width(name, 8)
    ax = sketch.draw(Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == names


@pytest.mark.parametrize("values", [[], [np.nan], [3, 3], [1, 2, np.inf]])
def test_a_histogram_holds_its_line_and_every_finite_value(values):
    sketch = sketch_histogram(values, 5, 10, "x", "y", (100, 100))
    assert sketch.xlim[0] < min([10, *filter(np.isfinite, values)]) and sketch.xlim[1] > 10
    assert sketch.marks[0].corners[0][:, 1].sum() == 2 * np.isfinite(values).sum()
    assert "nan" not in sketch.svg()


def test_dots_show_on_a_page_that_also_has_a_figure_of_matplotlib(chromium):
    x = (np.arange(24) + 0.5) / 24
    dots = Sketch([Dots(x, x, "#ff0000", 3.5)], (0, 1), (0, 1), (200, 200)).svg()
    other = panels_svg(lambda ax: ax.plot([0, 1], color="black"), (2, 2))
    chromium.page.set_content(inline(dots, "f1") + inline(other, "f2"))
    image = imread(io.BytesIO(chromium.page.screenshot()))
    assert ndimage.label(image[..., 0] - image[..., 1] > 0.3)[1] == 24
