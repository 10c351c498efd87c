"""Every stage beside EGAnet 2.5.0's stored outputs."""

import json
from dataclasses import replace
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bids_sgimme.core.series import as_sample
from bids_sgimme.core.workers import SERIAL
from bids_sgimme.ergodicity.analysis import DynamicNetworks
from bids_sgimme.ergodicity.clusters import published_clusters
from bids_sgimme.ergodicity.complexity import Table
from bids_sgimme.ergodicity.derivatives import glla, glla_weights, pooled_correlation
from bids_sgimme.ergodicity.distances import Densities, density
from bids_sgimme.ergodicity.encoding import number_text
from bids_sgimme.ergodicity.estimator import DynamicEGA
from bids_sgimme.ergodicity.index import Multiplex, information_index
from bids_sgimme.ergodicity.networks import estimate_network, pairs, walktrap_communities
from bids_sgimme.settings.ergodicity import Ergodicity

ENCODINGS = {"unweighted": "unweighted", "weighted": "weighted", "edge list": "edge.list"}


def labels(values):
    return [-1 if value is None else value for value in values]


@pytest.fixture(scope="module")
def small(shared):
    return json.loads((shared / "reference/ergodicity/small_cases.json").read_text())


@pytest.fixture(scope="module", params=["ergodic", "two_groups", "fmri"])
def case(shared, request):
    folder = shared / "reference/ergodicity" / request.param
    table = pd.read_csv(folder / "input.tsv", sep="\t")
    series = {name: rows.iloc[:, 2:] for name, rows in table.groupby("id")}
    analysis = DynamicNetworks(as_sample(series), Ergodicity(as_published=True), SERIAL)
    stored = pd.read_csv(folder / "networks.tsv", sep="\t")
    stored = dict(list(stored.groupby("unit")))
    population, *people = (
        replace(network, edges=stored[unit]["weight"].to_numpy())
        for unit, network in zip(
            ["population", *series], [analysis.population, *analysis.networks], strict=True
        )
    )
    return SimpleNamespace(
        name=request.param,
        series=series,
        groups=table.groupby("id")["group"].first().to_dict(),
        analysis=analysis,
        edges=np.array([network.edges for network in analysis.networks]),
        stored=stored,
        stored_population=population,
        stored_people=people,
        json=lambda name: json.loads((folder / f"{name}.json").read_text()),
        table=lambda name, **more: pd.read_csv(folder / f"{name}.tsv", sep="\t", **more),
    )


def test_derivatives(case):
    expected = case.table("derivatives_first_person")
    assert_allclose(case.analysis.derivatives[0].values, expected, rtol=0, atol=1e-10)


def test_derivatives_of_other_windows_match_unless_eganets_are_off_centre(small):
    series = np.array(small["glla"]["x"])
    for one in small["glla"]["cases"]:
        weights = glla_weights(one["m"], one["tau"], one["delta"])
        ours = np.column_stack([glla(series, order, one["tau"]) for order in weights.T])
        same = np.isclose(ours, one["derivatives"], rtol=0, atol=1e-10).all(axis=0)
        assert same.tolist() == [one["tau"] * one["delta"] == 1] * 2 + [True]


def test_networks_and_communities(case):
    analysis, expected = case.analysis, case.json("networks")
    units = {f"group-{k}": members for k, members in analysis.members(case.groups).items()}
    units |= {name: [k] for k, name in enumerate(analysis.ids)} | {"population": analysis.everyone}
    assert units.keys() == expected.keys()
    p = len(analysis.regions)
    for unit, members in units.items():
        network, theirs, stored = analysis.pooled(members), expected[unit], case.stored[unit]
        correlation = pooled_correlation([analysis.derivatives[k] for k in members])
        assert_allclose(correlation[pairs(p)], stored["correlation"], rtol=0, atol=1e-9)
        assert_allclose(network.edges, stored["weight"], rtol=0, atol=5e-4)
        assert_array_equal(network.edges != 0, stored["weight"] != 0)
        assert (network.n_windows, network.gamma) == (theirs["n"], theirs["gamma"])
        assert network.penalty_step == theirs["lambda_index"]
        assert network.penalty == pytest.approx(theirs["lambda"], abs=1e-9)
        offset = p / 2 * (np.log(theirs["n"]) + 4 * theirs["gamma"] * np.log(p))
        assert network.ebic + offset == pytest.approx(theirs["ebic_with_offset"], abs=0.5)
        assert walktrap_communities(network.matrix()).tolist() == labels(theirs["walktrap"])
        assert network.communities.tolist() == labels(theirs["membership"])
        assert network.unidimensional == theirs["unidimensional"]


def test_empty_isolated_and_unidimensional_networks(small):
    for one in small["networks"]:
        network = estimate_network(np.array(one["correlation"], float), one["n"])
        assert_allclose(network.matrix(), one["network"], rtol=0, atol=5e-4)
        assert_array_equal(network.matrix() != 0, np.array(one["network"]) != 0)
        assert (network.gamma, network.n_communities) == (one["gamma"], one["n_communities"])
        assert network.penalty == pytest.approx(one["lambda"], abs=1e-9)
        assert network.communities.tolist() == labels(one["membership"])


def test_numbers_are_written_as_r_writes_them(small):
    for one in small["number_text"]:
        if 0 < (value := float(one["value"])) < np.inf:
            assert number_text(value) == one["text"]
            assert not value.is_integer() or number_text(int(value)) == one["text"]


@pytest.mark.parametrize("encoding", ["unweighted", "weighted"])
def test_encoding(case, encoding):
    edges = np.array([network.edges for network in case.stored_people])
    multiplex = Multiplex(edges, case.stored_population, Ergodicity(eii_encoding=encoding))
    expected = case.json("encoding")[encoding]
    tables = {"individuals": multiplex.table(), "population": multiplex.population_table()}
    for name, table in tables.items():
        text = ", ".join(table.rows)
        ours, theirs = text.split(", "), expected[f"{name}_text"].split(", ")
        for one, other in zip(map(Decimal, ours), map(Decimal, theirs), strict=True):
            assert abs(one - other) <= other * Decimal("1e-13")
        stored = Table([expected[f"{name}_text"]], [""])
        assert stored.sizes(np.zeros((1, 1), int)) == expected[f"{name}_bytes"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_index_and_published_test(case, encoding):
    settings = Ergodicity(eii_encoding=encoding, eii_repeats=100)
    index = information_index(case.edges, case.analysis.population, settings)
    assert index.eii == pytest.approx(case.json("eii")[ENCODINGS[encoding]]["eii_mean"], rel=0.01)
    expected = case.json("test")[ENCODINGS[encoding]]
    if encoding == "edge list":
        assert np.isnan(index.p_value)
    else:
        assert index.null.mean() == pytest.approx(expected["null_mean"], rel=0.01)
    if encoding == "unweighted":
        assert (index.p_value < 0.05) == (expected["p"] < 0.05)


@pytest.mark.parametrize(("kind", "tolerance"), [("signed", 2e-3), ("absolute", 1e-4)])
def test_distances_and_clusters(case, kind, tolerance):
    signed, expected = kind == "signed", case.json("clusters")[kind]
    theirs = case.table(f"jsd_{kind}", index_col=0)
    stack = np.array([density(network.matrix(), signed) for network in case.stored_people])
    distances = Densities(stack, signed).distance_matrix()
    assert_allclose(distances, theirs, rtol=0, atol=1e-9)
    away = Densities(stack, signed).distances_from(density(case.stored_population.matrix(), signed))
    assert_allclose(away, expected["jsd_to_population"], rtol=0, atol=1e-9)
    clusters = published_clusters(distances)
    assert_allclose(clusters.merges[:, 2], expected["merge_heights"], rtol=0, atol=1e-9)
    assert_allclose(clusters.modularities, expected["modularity_k2_to_N"], rtol=0, atol=1e-9)

    model = DynamicEGA(as_published=signed, scale_series=False).fit(case.series)
    assert_allclose(model.distances_, theirs, rtol=0, atol=tolerance)
    assert model.ungated_labels_.tolist() == expected["clusters"]
    kept = signed or case.name == "two_groups"
    assert model.labels_.tolist() == (expected["clusters"] if kept else [1] * 30)


def test_split_half(case):
    expected, ours = case.json("split_half"), case.analysis.split_half
    assert case.analysis.halves.gap == expected["gap"]
    assert ours.overall.r == pytest.approx(expected["r"], abs=1e-9)
    assert ours.overall.p_value == pytest.approx(
        expected["p"], abs=4 * (expected["p"] / 6666) ** 0.5
    )
