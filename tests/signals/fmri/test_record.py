"""What an extracted run hands to the analyses, and what it says of itself."""

import numpy as np
import pytest

from tests.signals.fmri.builders import VOLUMES, still, studies_of, write_scan
from tests.signals.fmri.test_sources import (
    SERIES,
    write_confounds,
    write_cpac,
    write_giga,
    write_xcpd,
)

pytestmark = pytest.mark.usefixtures("no_figures")


def test_the_regressors_of_a_run_are_the_ones_that_its_series_lost(root, atlas):
    table = atlas[1].with_name("atlas-Slabs_dseg.tsv")
    table.write_text(table.read_text().replace("deep\tB", "deep\tunassigned"))
    write_scan(root, confounds=still(moved=[40, 90]).assign(csf=np.nan))
    write_scan(root, "sub-02_task-rest")
    (job,) = studies_of(root, *atlas, "--average-networks").values()
    run = job.study.runs[0][0]
    kept = run.series.notna().all(axis=1).to_numpy()
    assert (run.regressors.shape, run.band) == ((VOLUMES, run.n_regressors), (None, None))
    together = np.corrcoef(run.series[kept].T, run.regressors[kept].T)
    assert np.abs(together[:2, 2:]).max() < 1e-6
    assert "In 1 of 2 runs, the confounds had no values for csf" in job.methods[0]
    assert [(e.excluded, e.region) for e in job.study.exclusions] == [("region", "deep")]


def test_the_filter_and_an_unknown_repetition_time_reach_the_study(tmp_path):
    for k in (1, 2):
        series = SERIES.sample(frac=1, random_state=k)
        write_xcpd(tmp_path / "a/xcpd", f"sub-0{k}_task-rest", series=series)
        write_cpac(tmp_path / "b/cpac", series, person=f"0{k}")
    (xcpd,) = studies_of(tmp_path / "a/xcpd").values()
    assert (xcpd.study.runs[0][0].band, xcpd.study.runs[0][0].regressors) == ((None, 0.08), None)
    (cpac,) = studies_of(tmp_path / "b/cpac", "--separate-trs").values()
    assert (cpac.study.repetition_times, len(cpac.study.runs)) == ([], 2)
    assert "from C-PAC" in cpac.methods[0]
    assert "displacement above" not in cpac.methods[0]


def test_no_folder_of_the_machine_is_in_a_reason(tmp_path):
    giga, fmriprep = tmp_path / "giga", tmp_path / "Jane Roe" / "her data"
    for k in (1, 2, 3):
        source, series = f"sub-0{k}_task-rest", SERIES.sample(frac=1, random_state=k)
        write_giga(giga, "Simple", range(VOLUMES), source, series=series)
        write_confounds(fmriprep, still(VOLUMES + (k == 3)), source)
    (job,) = studies_of(giga, "--fmriprep-dir", fmriprep).values()
    assert job.study.exclusions[0].reason == "the confounds and the scan differ in length"
