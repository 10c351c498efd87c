"""Stored results of the default, so that no estimate, error or p value changes unnoticed."""

import pytest

from bids_sgimme import SGIMME
from bids_sgimme.simulate import simulate_bold, simulate_sgimme

SMALL = {"n_regions": 6, "group_paths": 4, "subgroup_paths": 3, "individual_paths": 1}
#: Of the first person: source, target, lag, standardised weight, its standard error, and p.
GENERIC = [
    ("V3", "V2", 1, -0.350025, 0.0593236, 3.62906e-09),
    ("V1", "V5", 1, -0.564892, 0.0805265, 2.29984e-12),
]
BOLD = [
    ("V10", "V1", 0, 0.180556, 0.0433964, 3.17378e-05),
    ("V2", "V3", 0, 0.258282, 0.0303788, 1.86254e-17),
]


@pytest.mark.parametrize(
    ("simulate", "signal", "rows", "means"),
    [
        (lambda: simulate_sgimme(n_people=16, **SMALL), "generic", GENERIC, (0.500093, 0.0540722)),
        (lambda: simulate_bold(n_people=12, random_state=0), "bold", BOLD, (0.471671, 0.0269416)),
    ],
)
def test_weights_errors_and_p_values_are_the_stored_ones(simulate, signal, rows, means):
    paths = SGIMME(signal=signal).fit(simulate().series).paths_
    first = paths.query("participant_id == 'sub-01'").set_index(["source", "target", "lag"])
    for row in rows:
        found = first.loc[row[:3], ["beta_std", "se", "p"]].tolist()
        assert found == pytest.approx(row[3:], rel=1e-3, abs=0)
    assert (paths["beta_std"].abs().mean(), paths["se"].mean()) == pytest.approx(means, rel=1e-4)
