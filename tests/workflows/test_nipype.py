"""Our interfaces and workflows, as another pipeline uses them."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from nipype import IdentityInterface, Node, Workflow

from bids_sgimme.core.errors import UsageError
from bids_sgimme.interfaces import ExtractTimeseries, FitSGIMME, RunAnalysis
from bids_sgimme.signals.fmri.extracted import RunJob
from bids_sgimme.simulate import simulate_sgimme
from bids_sgimme.simulate.classes import write_demo_tables
from bids_sgimme.simulate.folder import write_truth
from bids_sgimme.study.analysis import Analysis
from bids_sgimme.workflows import init_sgimme_wf
from bids_sgimme.workflows.steps.registry import ANALYSES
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


def test_extracted_series_of_a_task_find_their_events_as_in_the_app(
    app, root, out, finished, tmp_path
):
    events = pd.DataFrame({"onset": range(20, 380, 80), "duration": 40, "trial_type": "go"})
    for person in root.glob("sub-*"):
        events.to_csv(person / f"func/{person.name}_task-rest_events.tsv", sep="\t", index=False)
    assert app(root, out, "group", "--no-ergodicity", "--resamples", 0)[0] == 0
    series = sorted(map(str, out.glob("sub-*/func/*_stat-mean_timeseries.tsv")))
    node = FitSGIMME(timeseries=series, bids_dir=root, options={"resamples": 0})
    found = Path(node.run(cwd=tmp_path).outputs.paths).read_bytes()
    with_events, without = (next(own.glob("group/*_paths.tsv")) for own in (out, finished))
    assert found == with_events.read_bytes() != without.read_bytes()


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


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    """Tables of two sessions, with their phenotypes and truth, and S-GIMME's results on one."""
    root, rng = tmp_path_factory.mktemp("visits"), np.random.default_rng(0)
    sample = simulate_sgimme(
        n_people=24,
        n_regions=5,
        group_paths=2,
        subgroup_paths=2,
        individual_paths=0,
        random_state=0,
    )
    write_truth(root, sample)
    write_demo_tables(root, dict(zip(sample.series, sample.labels.tolist(), strict=True)))
    for name, series in sample.series.items():
        for session in "12":
            noisy = series + rng.normal(0, 0.1, series.shape)
            noisy.to_csv(root / f"{name}_ses-{session}.tsv", sep="\t", index=False)
    first = sorted(map(str, root.glob("*_ses-1.tsv")))
    (root / "first").mkdir()
    return root, FitSGIMME(timeseries=first, options=QUICK).run(cwd=root / "first").outputs


#: What an analysis needs besides series and phenotypes.
OPTIONS = {
    "comparison": {"test": "true_subgroup", "permutations": 99},
    "conditions": {"test": "session", "permutations": 99},
    "profiles": {"indicators": "cognition:*", "max_profiles": 2, "lrt_replicates": 0},
    "growth": {"follow": "reading", "max_trajectories": 2, "compare_methods": False},
}
#: Those that write nothing here: they need EEG, extracted scans, a second partition, or losses.
IDLE = {"eegcomparison", "denoising", "mixtures", "attrition"}


@pytest.mark.parametrize("name", ANALYSES)
def test_run_analysis_runs_every_analysis_of_the_registry(name, visits, tmp_path):
    root, fitted = visits
    options = QUICK | {"eii_repeats": 0} | OPTIONS.get(name, {})
    if name in ("prior", "replication"):
        options["apply_from"] = fitted.out_dir
    if name == "modulation":
        events = {"onset": range(20, 380, 80), "duration": 40, "trial_type": "go"}
        pd.DataFrame(events).to_csv(tmp_path / "events.tsv", sep="\t", index=False)
        options |= {"events": tmp_path / "events.tsv", "modulation": "go", "permutations": 99}
    series = sorted(map(str, root.glob("*_ses-?.tsv" if name == "conditions" else "*_ses-1.tsv")))
    node = RunAnalysis(analysis=name, timeseries=series, options=options, bids_dir=root)
    node.inputs.participants = root / "participants.tsv"
    node.inputs.earlier_results = [] if name in ("gimme", "conditions") else fitted.summary
    outputs = node.run(cwd=tmp_path).outputs
    if name not in IDLE:
        assert outputs.summary.endswith(f"_analysis-{name}_summary.json")
        assert outputs.tables and all(Path(path).stat().st_size for path in outputs.tables.values())


def test_partitions_that_other_nodes_found_are_crossed(visits, tmp_path):
    root, fitted = visits
    profiles = RunAnalysis(analysis="profiles", bids_dir=root, options=OPTIONS["profiles"])
    (tmp_path / "profiles").mkdir()
    earlier = [fitted.summary, profiles.run(cwd=tmp_path / "profiles").outputs.summary]
    crossed = RunAnalysis(analysis="mixtures", earlier_results=earlier).run(cwd=tmp_path).outputs
    assert pd.read_csv(crossed.tables["memberships"], sep="\t").shape == (24, 3)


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
