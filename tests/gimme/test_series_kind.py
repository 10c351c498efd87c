"""What a study's series are taken for."""

import numpy as np
import pytest

from bids_sgimme import SGIMME
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.series import as_sample
from bids_sgimme.gimme.data import Metadata, model_data
from bids_sgimme.gimme.inputs.series_kind import SeriesKind, stated_band
from bids_sgimme.gimme.inputs.spectra import as_recording
from bids_sgimme.settings.gimme import Gimme
from bids_sgimme.simulate import simulate_bold, simulate_sgimme
from tests.gimme.designs import arrays, band_pass, cni, qtab


def kind_of(series, signal="generic", **known):
    return model_data(as_sample(series), Gimme(signal=signal), metadata=Metadata(**known)).kind


@pytest.mark.parametrize("seconds", [2.0, 0.8])
@pytest.mark.parametrize("count", [1, 12])
@pytest.mark.parametrize("censored", [False, True])
def test_the_band_is_read_from_the_series(seconds, count, censored):
    noise = np.random.default_rng(0).normal(size=(count, 600, 10))
    series = np.array([band_pass(values, seconds) for values in noise])
    if censored:
        series[:, 100:104] = np.nan
    kind = kind_of(series)
    assert np.divide(kind.band, seconds) == pytest.approx([0.01, 0.08], abs=0.008)
    assert not kind.lagged
    assert " Hz" in kind.sentence(seconds)


def test_the_band_ends_where_the_sidecars_say():
    # Confounds that are regressed out after a filter bring other frequencies back.
    rng = np.random.default_rng(0)
    series = [band_pass(values, 2.0) for values in rng.normal(size=(8, 300, 6))]
    leaky = [values + 0.6 * rng.normal(size=values.shape) for values in series]
    stated = stated_band([(0.01, 0.08, 2.0)] * 7 + [(None, None, 2.0), (0.01, 0.08, np.nan)])
    assert stated == (0.02, 0.16)
    assert kind_of(leaky, "bold").band[1] > 0.2
    assert kind_of(leaky, "bold", band=stated).band == pytest.approx(stated, abs=0.003)
    assert kind_of(series, band=(0.0, 0.4)).band == kind_of(series).band
    assert kind_of(rng.normal(size=(8, 300, 6)), band=stated).filtered
    with pytest.raises(DataError, match="Correct the cutoffs"):
        kind_of(series, band=(0.3, 0.5))


@pytest.mark.parametrize("count", [1, 20, 70, 80, 150])
def test_single_missing_cells_are_bridged_alike_however_many(count):
    rng = np.random.default_rng(0)
    whole = band_pass(rng.normal(size=(300, 10)), 2.0)
    gappy, cells = whole.copy(), (rng.permutation(280)[:count] + 10, rng.integers(10, size=count))
    gappy[cells] = np.nan
    found = as_recording([gappy])
    assert found.present.all()
    assert np.abs(found.values - as_recording([whole]).values)[cells].mean() < 0.03


def test_a_few_filtered_people_do_not_change_the_method():
    series = arrays(simulate_sgimme(n_people=12))
    mixed = [band_pass(values, 2.0) for values in series[:3]] + series[3:]
    assert kind_of(mixed) == kind_of(series) == SeriesKind()


def test_regional_delays_are_no_lags_but_a_networks_own_dynamics_are():
    delayed = simulate_bold(n_people=12, tr=0.8, n_timepoints=600, delay_sd=1.0)
    assert not kind_of(delayed.series, "bold").lagged
    dynamic = [band_pass(values, 2.0) for values in arrays(simulate_sgimme(n_people=12))]
    assert kind_of(dynamic, "bold").lagged and kind_of(dynamic).lagged


def test_people_from_one_generator_have_about_as_many_independent_values():
    sample = simulate_bold(n_people=24, noise=(0.3, 1.2))
    n = SGIMME(signal="bold").fit(sample.series).participants_["n_effective"]
    assert n.max() < 1.1 * n.min()


@pytest.mark.parametrize("read", [cni, qtab])
def test_small_real_samples_are_all_in_phase(shared, read):
    people, rng = read(), np.random.default_rng(0)
    for _ in range(8):
        regions = rng.permutation(people[0].shape[1])[:8]
        drawn = [people[k][:, regions] for k in rng.permutation(len(people))[:6]]
        assert not kind_of(drawn, "bold").lagged
