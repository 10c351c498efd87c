import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_sgimme.ergodicity import halves
from bids_sgimme.ergodicity.derivatives import RUN_BREAK, glla, glla_weights, person_derivatives
from bids_sgimme.ergodicity.global_signal import HalfPair
from bids_sgimme.ergodicity.repeatability import repeatability
from bids_sgimme.ergodicity.split_half import Halves
from bids_sgimme.settings.ergodicity import Ergodicity
from tests.ergodicity import designs


def split(people, tr=None):
    names = [str(k) for k in range(designs.REGIONS)]
    derivatives = [person_derivatives(runs, names, Ergodicity()) for runs in people]
    return Halves(derivatives, Ergodicity(), tr)


def run(people):
    return split(people).test(np.arange(len(people)), np.zeros(len(people), int))


@pytest.mark.parametrize(
    "design",
    [lambda rng: designs.alike(rng, 12, heavy=True), designs.fourier_filtered, designs.ragged],
    ids=["heavy-tailed", "band-passed", "ragged"],
)
def test_one_process_is_rejected_about_one_time_in_twenty(design):
    rng = np.random.default_rng(0)
    assert 3 <= sum(designs.rejects(design(rng)) for _ in range(200)) <= 18


def test_two_groups_are_rejected_unless_they_are_sites():
    rng, sites = np.random.default_rng(0), np.repeat([0, 1], 10)
    samples = [designs.groups(rng, (10, 10)) for _ in range(50)]
    assert all(designs.rejects(people) for people in samples)
    assert sum(designs.rejects(people, sites) for people in samples) <= 7


@given(st.sets(st.integers(0, 120), min_size=1), st.integers(1, 40))
def test_halves_are_as_long_as_the_gap_allows(starts, apart):
    times = np.array(sorted(starts))
    fitting = [h for h in range(1, len(times)) if times[-h] - times[h - 1] >= apart]
    assert halves.longest_half(times, apart) == max(fitting, default=0)


def test_two_runs_need_no_gap():
    assert halves.longest_half(np.r_[0:50, RUN_BREAK : RUN_BREAK + 50], 15) == 50


@given(st.lists(st.tuples(st.integers(8, 200), st.integers(0, 2)), min_size=1, max_size=60))
def test_strata_hold_everyone_once_and_never_mix_sites(people):
    lengths, sites = np.array(people).T
    strata = halves.stratify(np.arange(len(people)), lengths, sites)
    assert sorted(k for stratum in strata for k in stratum.people) == list(range(len(people)))
    for members, half in strata:
        assert len(set(sites[members])) == 1
        assert half == lengths[members].min()


def test_thousands_of_people_are_divided_into_strata_of_bounded_size():
    strata = halves.stratify(np.arange(5000), np.full(5000, 90), np.zeros(5000, int))
    assert [len(stratum.people) for stratum in strata] == [250] * 20


def test_a_short_or_half_flat_scan_is_left_out_and_shortens_nobody():
    people = designs.alike(np.random.default_rng(0))
    people[0], people[1] = [people[0][0][:60]], [people[1][0][:25]]
    people[2][0][:100, 3] = 0
    result = run(people)
    assert [(len(members), half) for members, half in result.strata] == [(22, 91)]
    assert "similar length" in result.left_out[0]
    assert "3 windows each" in result.left_out[1]
    assert "constant" in result.left_out[2]


def test_the_gap_grows_for_short_repetition_times_and_slow_signals():
    rng = np.random.default_rng(0)
    assert [split(designs.alike(rng), tr).gap for tr in (None, 2.5, 0.8)] == [10, 10, 25]
    assert split(designs.band_passed(rng, tr=0.4, length=1200)).gap > 25


def test_leakage_is_what_a_fourier_filter_gives_in_theory():
    times, hertz = np.arange(200), np.fft.rfftfreq(200, 2.0)
    covariance = 0.36 * 0.8 ** abs(times[:, None] - times) + 0.0625 * np.eye(200)
    band = ((hertz >= 0.01) & (hertz <= 0.08))[:, None]
    steps = glla(
        np.fft.irfft(band * np.fft.rfft(np.eye(200), axis=0), axis=0), glla_weights()[:, 1]
    )
    squares = (steps @ covariance @ steps.T) ** 2
    rng = np.random.default_rng(0)
    found = split(designs.fourier_filtered(rng, 500))
    expected = squares[:91, -91:].sum() / squares[:91, :91].sum()
    assert found.leakage == pytest.approx(expected, rel=0.3)
    null = found.test(np.arange(500), np.zeros(500, int)).overall.null
    assert null.mean() == pytest.approx(found.leakage, abs=0.001)
    assert split(designs.alike(rng, 500)).leakage < expected / 5


def test_three_people_cannot_give_a_verdict_and_copies_do_not_differ():
    people = designs.groups(np.random.default_rng(0), (1, 1, 1))
    assert run(people).ergodic is None
    assert run(people[:1] * 7).ergodic is True


def test_spikes_alone_are_no_difference():
    rng = np.random.default_rng(0)
    samples = [designs.with_spikes(rng, designs.alike(rng, 40), 7, most=20) for _ in range(15)]
    assert sum(designs.split_half(s, screen=False).ergodic is False for s in samples) >= 12
    assert sum(map(designs.rejects, samples)) <= 3


@pytest.mark.parametrize("uneven", [0, 0.5])
def test_a_global_signal_is_told_from_the_network(uneven):
    rng = np.random.default_rng(0)

    def differences(design):
        samples = (designs.with_global_signal(rng, design(), uneven) for _ in range(15))
        return [designs.split_half(people).differences for people in samples]

    assert differences(lambda: designs.alike(rng)).count("global signal") >= 12
    assert differences(lambda: designs.groups(rng, (12, 12))).count("both") >= 12
    assert run(designs.groups(rng, (12, 12))).differences == "network"


def test_the_interval_covers_a_planted_stable_share():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(300):
        stable, first, last = (
            rng.normal(size=(3, 20, 10)) * np.array([0.6, 0.8, 0.8])[:, None, None]
        )
        low, high = repeatability(
            [HalfPair(stable + first, stable + last)], [np.arange(20)], 1, 0.0, rng
        ).interval
        covered += low <= 0.36 <= high
    assert 275 <= covered <= 296


def test_strata_that_are_permuted_alike_keep_the_test_exact():
    rng = np.random.default_rng(0)

    def p_value(stable):
        own = stable * rng.normal(size=(4, 100, 3))
        strata = [HalfPair(*(part + rng.normal(size=(2, 100, 3)))) for part in own]
        return repeatability(strata, np.arange(400).reshape(4, 100), 99, 0.0, rng).p_value

    assert 10 <= sum(p_value(0.0) <= 0.05 for _ in range(400)) <= 32
    assert all(p_value(0.5) == 0.01 for _ in range(10))


def test_noise_that_relatives_share_is_no_stable_difference():
    rng, families = np.random.default_rng(0), np.repeat(np.arange(16), [1, 2, 3, 4] * 4)
    related, unrelated = 0, 0
    for _ in range(400):
        noise = rng.normal(size=(2, 16, 10))[:, families] + 0.3 * rng.normal(size=(2, 40, 10))
        related += repeatability([HalfPair(*noise)], [families], 99, 0.0, rng).p_value <= 0.05
        unrelated += (
            repeatability([HalfPair(*noise)], [np.arange(40)], 99, 0.0, rng).p_value <= 0.05
        )
    assert 10 <= related <= 32 < unrelated


def test_the_interval_covers_a_stable_share_that_runs_in_families():
    rng, families, covered = np.random.default_rng(0), np.arange(90) // 3, 0
    for _ in range(300):
        stable = 0.8 * rng.normal(size=(30, 10))[families]
        halves = HalfPair(*(stable + 0.6 * rng.normal(size=(2, 90, 10))))
        low, high = repeatability([halves], [families], 1, 0.0, rng).interval
        covered += low <= 0.64 <= high
    assert 270 <= covered <= 296
