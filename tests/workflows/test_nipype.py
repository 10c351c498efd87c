"""Our interfaces and workflows, as another pipeline uses them."""

import re
import runpy
import subprocess
import sys

import pandas as pd
import pytest
from nipype import IdentityInterface, Node, Workflow

from bids_sgimme.core.errors import UsageError
from bids_sgimme.interfaces import ExtractTimeseries, FitSGIMME
from bids_sgimme.signals.fmri.extracted import RunJob
from bids_sgimme.simulate import simulate_sgimme
from bids_sgimme.study.analysis import Analysis
from bids_sgimme.workflows import init_sgimme_wf
from tests.workflows.studies import PROJECT, REGIONS, without_figures

QUICK = {"resamples": 0, "tr": 2}


@pytest.fixture
def tables(tmp_path):
    sample = simulate_sgimme(n_people=6, random_state=0)
    for name, series in sample.series.items():
        series.to_csv(tmp_path / f"{name}.tsv", sep="\t", index=False)
    return [str(tmp_path / f"{name}.tsv") for name in sample.series]


@pytest.fixture
def calls(monkeypatch):
    """The names of the analyses that run, and of the people who are extracted."""
    without_figures(monkeypatch.setattr)
    done, write, execute = [], RunJob.write, Analysis.execute
    monkeypatch.setattr(RunJob, "write", lambda job: done.append(job.person) or write(job))
    monkeypatch.setattr(Analysis, "execute", lambda a, *r: done.append(a.name) or execute(a, *r))
    return done


def test_the_embedding_script_gives_the_app_s_tables(study, finished, tmp_path, calls):
    build = runpy.run_path(PROJECT / "workflows/embed.py")["init_study_wf"]
    build(study, tmp_path, list(REGIONS)).run()
    ours, apps = (next(out.glob("*/*_paths.tsv")) for out in (tmp_path, finished))
    assert ours.read_bytes() == apps.read_bytes()
    assert len(list(tmp_path.glob("tables/*.tsv"))) == 3 and len(calls) == 10
    build(study, tmp_path, list(REGIONS)).run()
    assert len(calls) == 10


def test_the_cache_notices_inputs_settings_and_code(tables, tmp_path, calls, monkeypatch):
    def run(**options):
        source = Node(IdentityInterface(fields=["files"]), name="source")
        source.inputs.files = tables
        host, ours = Workflow("host", str(tmp_path)), init_sgimme_wf(options=QUICK | options)
        host.connect(source, "files", ours, "inputnode.timeseries")
        (node,) = host.run().nodes
        return node.result.outputs

    found = pd.read_csv(run().subgroups, sep="\t")
    assert found["participant_id"].tolist() == [f"sub-0{k}" for k in range(1, 7)]
    assert run(nprocs=2).paths and len(calls) == 1
    run(alpha=0.01)
    pd.read_csv(tables[0], sep="\t")[:-1].to_csv(tables[0], sep="\t", index=False)
    run(alpha=0.01)
    monkeypatch.setattr("bids_sgimme.io.fingerprints._code", lambda: ["edited source"])
    run(alpha=0.01)
    assert len(calls) == 4


def test_the_cache_notices_the_confounds_beside_an_image(root, tmp_path, calls):
    def run():
        image = next(root.glob("sub-01/func/*_bold.nii.gz"))
        extract = ExtractTimeseries(in_file=image, options={"regions": REGIONS})
        series = Node(extract, "extract", base_dir=tmp_path).run().outputs.timeseries
        return pd.read_csv(series, sep="\t")

    assert run().equals(run()) and run().iloc[50].notna().all() and calls == ["sub-01"]
    path = next(root.glob("sub-01/func/*confounds*.tsv"))
    table = pd.read_csv(path, sep="\t")
    table.loc[50, "framewise_displacement"] = 3.0
    table.to_csv(path, sep="\t", index=False, na_rep="n/a")
    assert run().iloc[50].isna().all()


def test_a_misspelt_option_is_refused(tables, tmp_path):
    with pytest.raises(UsageError, match="Did you mean resamples"):
        FitSGIMME(timeseries=tables, options={"resample": 0}).run(cwd=tmp_path)


def test_importing_and_building_change_nothing_in_the_host_and_ask_no_server():
    script = """
import logging, os
os.environ["NIPYPE_NO_ET"] = "1"
import nipype, numpy, sklearn
del os.environ["NIPYPE_NO_ET"]
asked = []
nipype.check_latest_version = lambda: asked.append(1)
def state():
    loggers = [logging.getLogger(name) for name in ("", "nipype", "nipype.workflow")]
    sections = {name: dict(own) for name, own in nipype.config._sections.items()}
    return [(list(l.handlers), l.level, l.propagate) for l in loggers], dict(os.environ), sections
before = state()
import bids_sgimme.interfaces, bids_sgimme.workflows as w
w.init_sgimme_wf(), w.init_extraction_wf(), w.init_ergodicity_wf()
assert state() == before and not asked
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=PROJECT)


def test_no_private_part_of_nipype_or_of_the_process_pool_is_used():
    patterns = ("interfaces/*.py", "workflows/*.py", "core/processes.py", "core/allocation.py")
    paths = [path for pattern in patterns for path in (PROJECT / "bids_sgimme").glob(pattern)]
    source = "".join(path.read_text() for path in paths)
    used, defined = (set(re.findall(p, source)) for p in (r"\.(_[a-z]\w+)", r"def (_\w+)"))
    assert used - defined <= {"_results", "_exit", "_run_exitfuncs"}  # SimpleInterface, os, atexit
