import inspect
import pkgutil
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import bids_sgimme
from bids_sgimme import plotting
from bids_sgimme.core.errors import UsageError
from bids_sgimme.gimme.plots.layout import NODE_RADIUS, curve, lay_out
from bids_sgimme.gimme.plots.networks import summarise_paths
from bids_sgimme.report.canvas import NEGATIVE, POSITIVE
from bids_sgimme.simulate import simulate_sgimme

PATHS = simulate_sgimme(n_people=4).paths.rename(columns={"beta": "beta_std"})
REGIONS = [f"V{k + 1}" for k in range(10)]


def some_paths(*rows):
    table = pd.DataFrame(rows, columns=["source", "target", "lag", "beta_std", "direction"])
    return table.assign(participant_id="01", level="group")


def drawn(paths, **options):
    """Return the axes, the lines of the paths, and the tips of their heads."""
    ax = plotting.plot_network(paths, REGIONS, Figure().subplots(), **options)
    lines = next(c for c in ax.collections if isinstance(c, LineCollection) and c.zorder == 4)
    heads = [p for c in ax.collections if isinstance(c, PolyCollection) for p in c.get_paths()]
    return ax, lines, [head.vertices[0] @ [1, 1j] for head in heads]


@given(st.integers(0, 10**6), st.integers(2, 30))
def test_nodes_on_the_brain_never_hide_each_other_or_change_sides(seed, count):
    coordinates = np.random.default_rng(seed).uniform(-60, 60, (count, 3))
    coordinates[1, :2] = coordinates[0, :2]
    places = lay_out(count, coordinates).places
    assert np.abs(places[:, None] - places)[np.triu_indices(count, 1)].min() > 5 * NODE_RADIUS
    assert (np.sign(places.real) == np.sign(coordinates[:, 0]))[abs(coordinates[:, 0]) > 2].all()


@given(st.integers(0, 10**6), st.integers(3, 30), st.sampled_from(["top", "side", "circle"]))
def test_no_line_touches_a_node_that_it_only_passes(seed, count, view):
    rng = np.random.default_rng(seed)
    layout = lay_out(count, rng.uniform(-60, 60, (count, 3)), view, rng.choice(list("abc"), count))
    for _ in range(5):
        ends = np.sort(rng.choice(count, 2, replace=False))
        bends = layout.bends(*ends, count=2)
        points = curve(*layout.places[ends], bends)
        assert np.abs(points[..., None] - np.delete(layout.places, ends)).min() > layout.radius
        if count <= 15:  # among more nodes, keeping clear of them comes first
            assert abs(bends[0] - bends[1]) > 2 * layout.radius


def test_colour_is_sign_and_width_is_strength():
    rows = [("V1", "V2", 0, 0.73), ("V3", "V4", 0, -0.83), ("V5", "V6", 1, 0.1)]
    ax, lines, _ = drawn(some_paths(*[(*row, "supported") for row in rows]))
    order = np.argsort(lines.get_linewidths())
    assert [to_hex(c) for c in lines.get_colors()[order]] == [POSITIVE, POSITIVE, NEGATIVE]
    assert [lines.get_linestyles()[k][1] is not None for k in order] == [True, False, False]
    key = [text.get_text() for text in ax.get_legend().get_texts()]
    assert key == ["+1", "+0.25", "−1", "−0.25", "directed", "lagged"]


def test_an_undetermined_connection_has_no_head_and_fills_both_cells():
    paths = some_paths(("V1", "V2", 0, 0.5, "undetermined"), ("V3", "V7", 0, -0.2, "supported"))
    _, lines, tips = drawn(paths)
    assert len(lines.get_segments()) == 2
    assert [np.abs(lay_out(10).places - tip).argmin() for tip in tips] == [6]
    cells = plotting.plot_network(paths, REGIONS, Figure().subplots(), view="matrix").images[0]
    assert np.argwhere(~cells.get_array().mask).tolist() == [[0, 1], [1, 0], [6, 2]]


def test_an_undetermined_connection_is_one_whichever_way_people_have_it():
    paths = some_paths(("V1", "V2", 0, 0.2, "undetermined"), ("V2", "V1", 0, 0.4, "undetermined"))
    summary = summarise_paths(paths.assign(participant_id=["01", "02"]))
    assert summary[["n", "share"]].to_numpy().tolist() == [[2, 1]]


def test_threshold_and_labels():
    paths = some_paths(("V1", "V2", 0, 0.1, "supported"), ("V3", "V4", 0, -0.4, "supported"))
    ax, lines, _ = drawn(paths, threshold=0.2, labels=list("abcdefghij"))
    assert [to_hex(c) for c in lines.get_colors()] == [NEGATIVE]
    assert [text.get_text() for text in ax.texts] == list("abcdefghij")
    assert not drawn(paths, labels=False)[0].texts


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"view": "front"}, "top, side, circle, matrix"),
        ({"view": "side"}, "coordinates"),
        ({"labels": ["a"]}, "1 labels for 10"),
        ({"coordinates": np.zeros((3, 3))}, "shape"),
    ],
)
def test_what_cannot_be_drawn_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        drawn(PATHS, **options)


def test_from_the_side_the_front_is_right_and_a_circle_keeps_networks_together():
    front, back = lay_out(2, [[-40, 40, 50], [40, -80, 0]], "side").places
    assert front.real > back.real and front.imag > back.imag
    places = lay_out(4, networks=["a", "b", "a", "b"]).places
    assert np.argsort(np.angle(places[0] / places) % (2 * np.pi)).tolist() == [0, 2, 1, 3]


def test_left_is_left_and_the_front_is_up():
    layout = lay_out(3, [[-40, 40, 0], [40, -80, 0], [np.nan] * 3])
    front, back, unplaced = layout.places
    assert front.real < 0 < back.real
    brain = np.concatenate(layout.outlines)
    assert brain.imag.max() > front.imag > back.imag > brain.imag.min() > unplaced.imag


@pytest.mark.parametrize("on_brain", [False, True])
def test_an_arrow_points_at_its_target(on_brain):
    coordinates = np.random.default_rng(0).uniform(-60, 60, (10, 3)) if on_brain else None
    one, ax = PATHS.query("source != target and level == 'group'")[:1], Figure().subplots()
    assert plotting.plot_network(one, REGIONS, ax, coordinates=coordinates) is ax
    (heads,) = (c for c in ax.collections if isinstance(c, PolyCollection))
    tip = heads.get_paths()[0].vertices[0] @ [1, 1j]
    assert REGIONS[np.abs(lay_out(10, coordinates).places - tip).argmin()] == one["target"].item()


def test_matrices_have_targets_in_rows():
    one = PATHS.query("lag == 0")[:1]
    ax = plotting.plot_path_matrix(one, REGIONS, 0, Figure().subplots())
    ((row, column),) = np.argwhere(ax.images[0].get_array())
    assert (REGIONS[column], REGIONS[row]) == (one["source"].item(), one["target"].item())


def test_every_figure_of_the_report_is_public_and_takes_axes():
    found = pkgutil.walk_packages(bids_sgimme.__path__, "bids_sgimme.")
    modules = [import_module(module.name) for module in found if ".plots" in module.name]
    names = {name for module in modules for name in vars(module) if name.startswith("plot_")}
    assert names == set(plotting.__all__)
    for name in names:
        declared = inspect.signature(getattr(plotting, name))
        assert declared.parameters["ax"].default is None and declared.return_annotation in (
            Axes,
            "Axes",
        )


def test_a_scalp_map_has_the_nose_up_and_left_on_the_left():
    positions = np.array([[-1, 1, 1], [1, 1, 1], [-1, -1, 1], [1, -1, 1], [0, 0, 1]])
    ax = plotting.plot_scalp_map([1, 0, 0, 0, 0], positions, Figure().subplots(), unit="µV²")
    values = ax.images[0].get_array()
    row, column = np.unravel_index(values.argmax(), values.shape)
    assert ax.images[0].origin == "lower" and column < len(values) / 2 < row


def test_motion_and_carpet_share_a_clock_and_mark_the_same_volumes():
    series, censored = np.random.default_rng(0).normal(size=(20, 2)), np.arange(20) // 2 == 3
    series[censored] = np.nan
    above, below = Figure().subplots(2)
    assert plotting.plot_motion(np.ones(20), censored, 2.0, above) is above
    assert plotting.plot_carpet(series, ["a", "b"], 2.0, below) is below
    assert above.get_xlim() == below.get_xlim() == (0, 40)
    assert set(above.collections[0].get_paths()[0].vertices[:, 0]) == {12, 16}
    assert (below.images[0].get_array().mask == censored).all()


def test_shared_and_lagged_paths_keep_their_ends_whatever_other_people_have():
    rows = [("V2", "V1", 0), ("V1", "V2", 0), ("V4", "V3", 1), ("V3", "V4", 1)]
    paths = some_paths(*((*row, 0.3, "undetermined") for row in rows))
    summary = summarise_paths(paths.assign(level=["group", "individual", "group", "group"]))
    assert set(summary[["source", "target", "lag"]].itertuples(index=False)) == set(rows)


def test_the_papers_figure_has_levels_by_colour_and_counts_by_width():
    ends = [("V1", "V2")] * 4 + [("V3", "V4")] * 2 + [("V5", "V6")]
    paths = some_paths(*((*pair, 0, -0.3, "supported") for pair in ends)).assign(
        participant_id=list("abcdaba"), level=["group"] * 4 + ["subgroup"] * 2 + ["individual"]
    )
    ax = plotting.plot_path_counts(paths, REGIONS, Figure().subplots())
    (lines,) = (part for part in ax.collections if part.get_zorder() == 4)
    widths = dict(zip(map(to_hex, lines.get_colors()), lines.get_linewidths(), strict=True))
    assert widths == pytest.approx({"#1a1a1a": 4.0, "#009e73": 2.3, "#a0a0a0": 1.45})


@pytest.mark.parametrize(
    ("view", "direction", "middle"), [("top", "z", -17j), ("side", "x", -17 + 5j)]
)
def test_the_outline_of_the_brain_is_where_nilearn_draws_it(view, direction, middle):
    from nilearn.plotting.glass_brain import plot_brain_schematics

    ax = Figure().subplots()
    plot_brain_schematics(ax, direction)
    starts = [
        (p.get_transform() - ax.transData).transform(p.get_path().vertices[0]) for p in ax.patches
    ]
    ours = 82 * np.concatenate(lay_out(1, [[0, 0, 0]], view).outlines) + middle
    assert np.abs((np.array(starts) @ [1, 1j])[:, None] - ours).min(axis=1).max() < 0.02
