"""Growth mixtures of format 1, of which the released samples have none."""

import pandas as pd
import pytest

from bids_sgimme.cli.tools import main
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.io.files import write_json, write_tsv

PEOPLE = [f"sub-{k}" for k in range(1, 6)]
LINES = {"class": [1, 2], "share": 0.5, "intercept": [2.0, 8.0], "slope": [1.0, -4.0]}
CRITERIA = dict.fromkeys(("aic", "bic", "sabic", "caic", "icl"), (90.0, 70.0))
#: With the columns that version 0.1.0 wrote. The last person had no usable visit.
TABLES = {
    "classes": LINES
    | {"expected": 2.0, "n": 2, "certainty": 0.99, "intercept_se": 0.1, "slope_se": 0.1}
    | {"first_level": [2.0, 8.0], "last_level": [5.0, -4.0], "intercept_variance": 0.3}
    | {"slope_variance": 0.2, "covariance": 0.0, "residual_variance": 0.2},
    "members": {"participant_id": PEOPLE, "class": [1, 1, 2, 2, None]}
    | {"posterior_1": [1, 1, 0, 0, None], "posterior_2": [0, 0, 1, 1, None]},
    "exclusions": {"participant_id": PEOPLE[4:], "excluded": "participant", "reason": "No visit."},
    "modes": {"structure": "shared", "n_classes": 2, "mode": 1, "loglik": -30.0, "starts": 9}
    | LINES,
    "fit": {"method": "growth", "structure": "shared", "n_classes": [1, 2], "chosen": [False, True]}
    | {"n": 4, "loglik": [-40.0, -30.0], "n_parameters": [6, 9], **CRITERIA}
    | {"entropy": [None, 0.99], "share_certain": 1, "smallest_class": [4, 2], "n_starts": [1, 9]}
    | {"starts_at_best": [1, 9], "starts_collapsed": 0, "starts_unconverged": 0, "n_modes": 1}
    | {"gap": None, "lowest_bic": [False, True], "caution": None},
    "visits": {
        "participant_id": [name for name in PEOPLE[:4] for _ in range(4)],
        "time": [0, 1, 2, 3] * 4,
        "value": [2, 3, 4, 5] * 2 + [9, 4, 0, 0] * 2,
    },
}


def write_format_1(out):
    outputs = {name: f"group/desc-visits_growth{name}.tsv" for name in TABLES}
    sidecars = [file.replace(".tsv", ".json") for file in outputs.values()]
    for (name, file), sidecar in zip(outputs.items(), sidecars, strict=True):
        write_tsv(out / file, pd.DataFrame(TABLES[name]))
        about = {column: {"Description": column} for column in TABLES[name]}
        write_json(out / sidecar, about | {"Description": name})
    settings = {"as_published": True, "time_origin": 10.0, "n_trajectories": None}
    summary = {"FormatVersion": 1, "Version": "0.1.0", "Current": True, "Title": "visits.csv"}
    summary |= {"Cautions": [], "ClassesByBIC": 2, "TimeOrigin": 10.0, "Followed": "y"}
    summary |= {"Time": "age", "EegOutcomes": [], "Reading": [], "Settings": settings}
    summary |= {"Methods": [], "Outputs": outputs, "Files": [*outputs.values(), *sidecars]}
    write_json(out / "group/desc-visits_analysis-growth_summary.json", summary)
    made = [{"Name": "bids-sgimme", "Version": "0.1.0"}]
    write_json(out / "dataset_description.json", {"GeneratedBy": made, "FormatVersion": 1})


def test_straight_lines_open_with_levels_where_they_were_seen(tmp_path):
    write_format_1(out := tmp_path / "out")
    (table := tmp_path / "visits.csv").touch()
    assert main(["growth", str(table), str(out), "--reports-only"]) == 0
    (saved,) = Saved.find(out, "growth")
    ends = saved.table("classes")[["first_time", "first_level", "last_time", "last_level"]]
    # The second line leaves the range of the values after its third visit.
    assert ends.to_numpy().tolist() == [[10, 2, 13, 5], [10, 8, 12, 0]]
    assert saved.table("levels")["mean"].tolist() == pytest.approx([2, 5, 8, 0])
    assert saved.summary["Participants"][0]["Used"] == PEOPLE[:4]
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "2 trajectories of 2 people each" in page and "a straight line, over the visits" in page
