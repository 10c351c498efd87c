import math
from dataclasses import replace
from decimal import Context, Decimal

import deflate
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bids_sgimme.core.limits import MAX_PEOPLE
from bids_sgimme.core.series import as_sample
from bids_sgimme.core.workers import SERIAL
from bids_sgimme.ergodicity.analysis import DynamicNetworks
from bids_sgimme.ergodicity.complexity import WINDOW_BYTES, SizeEstimator, Table
from bids_sgimme.ergodicity.encoding import number_text, power_texts, primes, product_texts
from bids_sgimme.ergodicity.index import Multiplex, information_index
from bids_sgimme.settings.ergodicity import Ergodicity
from bids_sgimme.simulate.factors import simulate_factors


@pytest.fixture(scope="module")
def sample():
    analysis = DynamicNetworks(as_sample(simulate_factors(12).series), Ergodicity(), SERIAL)
    return np.array([network.edges for network in analysis.networks]), analysis.population


def test_primes():
    assert [primes(count)[-1] for count in (1, 2, 6, 1000)] == [2, 3, 13, 7919]


@given(st.integers(0, 2**32), st.sampled_from([1, 5, 16, 30, 132, 1000]))
@example(0, MAX_PEOPLE)
def test_products_are_exact_for_any_number_of_people(seed, people):
    present = np.random.default_rng(seed).random((people, 3)) < [0.05, 0.5, 1]
    for text, column in zip(product_texts(present), present.T, strict=True):
        exact = math.prod(primes(people)[column].tolist()) if column.any() else 0
        assert Decimal(text) == (Context(15).create_decimal(exact) if "e" in text else exact)


@pytest.mark.parametrize(
    ("value", "text"),
    [(10**25 - 1, "1e+25"), (10**15 + 1, "1e+15"), (0.001, "0.001"), (0.0001, "1e-04")],
)
def test_rounding_carries_and_the_shorter_form_wins(value, text):
    assert number_text(value) == text


def test_weighted_products_do_not_overflow():
    large, small, absent = power_texts(np.tile([0.5, -0.5, 0], (2000, 1)))
    exact = Decimal(math.prod(primes(2000).tolist())).sqrt()
    assert abs(Decimal(large) / exact - 1) < 1e-9
    assert abs(Decimal(small) * exact - 1) < 1e-9
    assert absent == "0"


def test_control_variates_keep_the_mean_and_lessen_the_noise(sample):
    table, rng = Multiplex(*sample, Ergodicity()).table(), np.random.default_rng(0)
    texts = (", ".join(rng.choice(table.rows, len(table.rows))) for _ in range(6000))
    plain = np.array([len(deflate.zlib_compress(text.encode(), 6)) for text in texts])
    estimator, size = SizeEstimator.fit(table, 2000, True, [1])
    assert size.mean == pytest.approx(plain.mean(), abs=4 * plain.std() / 6000**0.5)
    assert estimator.noise < plain.std() / 2


@pytest.mark.parametrize("form", ["eganet", "paper"])
def test_the_index_follows_its_formula(sample, form):
    edges, population = sample[0].copy(), sample[1]
    edges[:, :10] = 0
    index = information_index(edges, population, Ergodicity(eii_form=form, eii_repeats=20))
    rows = edges.shape[1] if form == "eganet" else edges.any(axis=0).sum()
    power = index.k_individuals / index.k_population / math.log(rows)
    assert index.eii == pytest.approx(math.sqrt(population.n_communities + 1) ** power)
    assert len(index.null) == 20


def test_the_papers_form_keeps_every_row(sample):
    resampled, permuted = (
        information_index(*sample, Ergodicity(eii_form=form, eii_repeats=0))
        for form in ("eganet", "paper")
    )
    assert permuted.k_individuals > 1.1 * resampled.k_individuals


@pytest.mark.parametrize("encoding", ["unweighted", "weighted"])
def test_scrambling_changes_nothing_for_people_with_all_or_none_of_the_edges(sample, encoding):
    population = sample[1]
    edges = np.array([population.edges] * 3 + [0.1 * (population.edges == 0)])
    index = information_index(edges, population, Ergodicity(eii_encoding=encoding, eii_repeats=30))
    assert (index.null == index.eii).all()
    assert index.p_value == 1


def test_a_quick_null_gives_the_p_value_of_a_fine_one(sample):
    edges, population = sample[0].copy(), sample[1]
    common = np.flatnonzero(population.edges)
    edges[3:, common] = np.random.default_rng(0).permuted(edges[3:, common], axis=1)
    settings = Ergodicity(eii_repeats=150)
    quick = information_index(edges, population, settings, quick=True)
    fine = information_index(edges, population, replace(settings, eii_draws=200))
    assert 0.01 < fine.p_value < 1
    assert quick.p_value == pytest.approx(fine.p_value, abs=0.08)


def test_a_scramble_keeps_each_person_s_count_and_favours_no_edge(sample):
    multiplex, rng = Multiplex(*sample, Ergodicity()), np.random.default_rng(0)
    held = np.array([multiplex.shuffle_edges(rng) for _ in range(3000)])
    assert (held.sum(axis=2) == multiplex.held.sum(axis=1)).all()
    assert held[:, 0].mean(axis=0) == pytest.approx(multiplex.held[0].mean(), abs=0.035)


def test_a_scramble_keeps_the_edges_that_relatives_have_in_common(sample):
    multiplex = Multiplex(*sample, Ergodicity(), np.arange(12) // 3)
    observed, held = multiplex.held, multiplex.shuffle_edges(np.random.default_rng(0))
    kept = (1 * held) @ held.T == (1 * observed) @ observed.T
    related = multiplex.families[:, None] == multiplex.families
    assert kept[related].all()
    assert not kept[~related].all()


def test_control_variates_have_a_mean_of_zero_past_the_compressors_window():
    rng = np.random.default_rng(0)
    values = [str(value) * 5 for value in rng.zipf(1.2, 3000) % 99_991]
    table = Table([f"{k // 60}, {k % 60}" for k in range(3000)], values)
    assert table.bytes > 1.5 * WINDOW_BYTES
    controls = table.controls(table.draw(2000, True, rng))
    assert (abs(controls.mean(axis=0)) < 4 * controls.std(axis=0) / 2000**0.5).all()


def test_the_default_test_stops_only_once_its_verdict_is_certain(sample):
    edges, population = sample
    significant = information_index(edges, population, Ergodicity(alpha=0.999))
    assert (significant.n_repeats, len(significant.null)) == (1000, 100)
    copies = np.array([population.edges] * 3 + [0.1 * (population.edges == 0)])
    tied = information_index(copies, population, Ergodicity())
    assert (tied.n_repeats, tied.p_value) == (100, 1)


def test_the_p_value_counts_the_scrambles_with_an_index_as_low(sample):
    edges, population = sample[0].copy(), sample[1]
    common = np.flatnonzero(population.edges)
    edges[:, common] = np.random.default_rng(0).permuted(edges[:, common], axis=1)
    index = information_index(edges, population, Ergodicity(eii_repeats=60))
    assert index.p_value == (1 + (index.null <= index.eii).sum()) / 61


def test_shared_draws_are_as_precise_as_is_stated(sample):
    rough, fine = (
        information_index(*sample, Ergodicity(eii_repeats=60, eii_draws=draws))
        for draws in (64, 300)  # the first are shared, and both are enough for control variates
    )
    # Without the population's error, which moves a whole null.
    one, other = (np.log(index.null) * index.k_population for index in (rough, fine))
    stated = [index.null_error / index.eii * index.k_population for index in (rough, fine)]
    assert 0.6 < np.sqrt(np.mean((one - other) ** 2)) / math.hypot(*stated) < 1.2
    assert stated[0] < stated[1] * (300 / 64) ** 0.5
