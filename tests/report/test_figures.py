import inspect
import pkgutil
from importlib import import_module

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

import bids_sgimme
from bids_sgimme import plotting
from bids_sgimme.analyses.gimme.plots.layout import NODE_RADIUS, lay_out
from bids_sgimme.simulate import simulate_sgimme

PATHS = simulate_sgimme(n_people=4).paths.rename(columns={"beta": "beta_std"})
REGIONS = [f"V{k + 1}" for k in range(10)]


@given(st.integers(0, 10**6), st.integers(2, 30))
def test_nodes_on_the_brain_never_hide_each_other_or_change_sides(seed, count):
    coordinates = np.random.default_rng(seed).uniform(-60, 60, (count, 3))
    coordinates[1, :2] = coordinates[0, :2]
    places = lay_out(count, coordinates).places
    assert np.abs(places[:, None] - places)[np.triu_indices(count, 1)].min() > 2.5 * NODE_RADIUS
    assert (np.sign(places.real) == np.sign(coordinates[:, 0]))[abs(coordinates[:, 0]) > 2].all()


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
        assert declared.parameters["ax"].default is None and declared.return_annotation is Axes


def test_a_scalp_map_has_the_nose_up_and_left_on_the_left():
    positions = np.array([[-1, 1, 1], [1, 1, 1], [-1, -1, 1], [1, -1, 1], [0, 0, 1]])
    ax = plotting.plot_scalp_map([1, 0, 0, 0, 0], positions, Figure().subplots(), unit="µV²")
    row, column = np.unravel_index(ax.images[0].get_array().argmax(), (40, 40))
    assert ax.images[0].origin == "lower" and column < 20 < row


def test_motion_and_carpet_share_a_clock_and_mark_the_same_volumes():
    series, censored = np.random.default_rng(0).normal(size=(20, 2)), np.arange(20) // 2 == 3
    series[censored] = np.nan
    above, below = Figure().subplots(2)
    assert plotting.plot_motion(np.ones(20), censored, 2.0, above) is above
    assert plotting.plot_carpet(series, ["a", "b"], 2.0, below) is below
    assert above.get_xlim() == below.get_xlim() == (0, 40)
    assert set(above.collections[0].get_paths()[0].vertices[:, 0]) == {12, 16}
    assert (below.images[0].get_array().mask == censored).all()
