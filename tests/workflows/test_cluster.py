"""The job script, resampling in shares, and nipype's plugins, also against a real Slurm."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_sgimme.cli import tools
from bids_sgimme.cli.app import main
from bids_sgimme.cli.commands.slurm import fill_in
from bids_sgimme.gimme.evidence import stability
from bids_sgimme.io.derivatives import Saved
from tests.workflows.studies import APP, FLAGS, PROJECT, arguments, files, tables

TEMPLATE = (PROJECT / "bids_sgimme/cli/commands/slurm.sh").read_text()
UNTIL_DONE = 'while [ -n "$(squeue --noheader)" ]; do sleep 0.5; done; scontrol show job --oneliner'


@pytest.fixture
def slurm(tmp_path_factory):
    """Run shell commands beside a Slurm of their own; return their output."""
    path = f"{os.environ['PATH']}:/usr/sbin"
    needed = ("slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare")
    if absent := [name for name in needed if not shutil.which(name, path=path)]:
        pytest.skip(f"a private Slurm needs {', '.join(absent)}")
    if subprocess.run(["unshare", "-nupf", "--mount-proc", "true"], capture_output=True).returncode:
        pytest.skip("a private Slurm needs the right to make namespaces, as root has")

    def run(commands):
        home = tmp_path_factory.mktemp("slurm")
        call = [PROJECT / "tests/workflows/with-slurm", home, "bash", "-ec", commands]
        done = subprocess.run(call, capture_output=True, text=True, timeout=1200)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def script_for(root, out, *flags):
    call = ["slurm", root, out, "--atlas", "dosenbach2010", *FLAGS, *flags]
    assert tools.main(list(map(str, call))) == 0
    return out / "code" / "slurm.sh"


def states(listing):
    return sorted(re.findall(r"JobName=(\S+).*? JobState=(\w+)", listing))


def test_an_array_shared_resampling_and_the_group_job_give_one_process_s_tables(
    slurm, root, out, finished
):
    out = out.rename(out.with_name("it's 100% $out"))
    for name in ("group", "sub-03", "sub-07"):
        shutil.rmtree(out / name)
    script = script_for(root, out, "--resampling-jobs", 2, "--mem", "2G")
    listing = slurm(f"bash {shlex.quote(str(script))}; {UNTIL_DONE}")
    steps = ["group", "participant", "participant", "resampling", "resampling"]
    assert states(listing) == [(f"sgimme-{step}", "COMPLETED") for step in steps]
    log = next(out.glob("logs/slurm/group-*.log")).read_text()
    assert "6 of 6 resamples come from other jobs" in log and "to extract" not in log
    assert "--nprocs 1 --mem 2048" in (out / "group.html").read_text()
    assert tables(out) == tables(finished)


def test_a_failed_participant_job_cancels_the_group_job(slurm, root, out):
    next(root.glob("sub-02/func/*_bold.nii.gz")).write_bytes(b"not an image")
    listing = slurm(f"bash {script_for(root, out)}; {UNTIL_DONE}")
    assert states(listing) == [("sgimme-group", "CANCELLED"), ("sgimme-participant", "FAILED")]
    assert "ExitCode=65:0" in listing


def test_nipype_s_slurm_plugin_runs_the_steps(slurm, root, out, finished):
    for person in ("sub-05", "sub-06"):
        shutil.rmtree(out / person)
    plugin = ("--use-plugin", PROJECT / "workflows" / "slurm-plugin.yml")
    call = arguments(root, out, "participant", "--participant-label", "04", "05", "06", *plugin)
    jobs = states(slurm(f"{shlex.join([*APP, *call])}; {UNTIL_DONE}"))
    names = ["_extract_fmri0", "_extract_fmri1", "extract_fmri"]
    assert [(name.split(".")[0], state) for name, state in jobs] == [
        (n, "COMPLETED") for n in names
    ]
    assert tables(out).items() < tables(finished).items()
    assert len(list(out.glob("sub-0[56]/func/*_stat-mean_timeseries.tsv"))) == 2


def test_submitted_jobs_use_their_own_cpus_and_one_that_dies_spoils_only_its_step(
    slurm, app, root, out, tmp_path
):
    for name in ("group", "sub-05", "sub-08"):
        shutil.rmtree(out / name)
    # The second extraction and the test of ergodicity die; no job can start threads.
    (tmp_path / "sitecustomize.py").write_text(
        "import os\n"
        "name = os.environ.get('SLURM_JOB_NAME', '')\n"
        "if name.startswith(('_extract_fmri1', 'ergodicity')): os._exit(9)\n"
        "if name: import bids_sgimme.core.workers as w; w.ThreadPoolExecutor = None\n"
    )
    plugin = tmp_path / "plugin.yml"
    plugin.write_text("plugin: SLURM\nplugin_args: {sbatch_args: --cpus-per-task=1 --mem=2G}")
    call = arguments(root, out, "group", "--use-plugin", plugin, "--nprocs", 2, "--resamples", 0)
    quick = "import bids_sgimme.workflows.app as a; a.JOB_FINISHED_TIMEOUT = 2"
    script = f"{quick}; from bids_sgimme.cli.app import main; print('code', main({call}))"
    variables = f"PYTHONPATH={tmp_path}:{PROJECT} NIPYPE_NO_ET=1"
    assert "code 1" in slurm(f"{variables} {shlex.join([sys.executable, '-c', script])}")
    (study,) = Saved.find(out, "study")
    assert study.table("people")["participant_id"].tolist() == [f"sub-0{k}" for k in range(1, 8)]
    assert study.sibling("gimme") and not study.sibling("ergodicity")
    assert "The step ergodicity crashed" in max(out.glob("logs/*/messages.log")).read_text()
    assert "to extract" not in app(root, out, "participant", "--participant-label", "05")[1]


def test_only_the_resamples_that_no_share_holds_are_run(app, root, out, finished, monkeypatch):
    shutil.rmtree(out / "group")
    for flags in (["1/3"], ["3/3"], ["7/7"], ["2/3", "--alpha", 0.01]):
        assert app(root, out, "group", "--resampling-part", *flags)[0] == 0
    assert all(name.endswith(".npz") for name in files(out / "group"))
    ran, resample = [], stability.resample
    monkeypatch.setattr(stability, "resample", lambda *a: ran.extend(a[2]) or resample(*a))
    assert app(root, out, "group")[0] == 0
    assert ran == [1, 4] and tables(out) == tables(finished)


def test_two_worker_processes_give_the_same_series(study, finished, tmp_path):
    (tmp_path / "plugin.yml").write_text("plugin: MultiProc\nplugin_args: {maxtasksperchild: 1}")
    flags = ["--use-plugin", tmp_path / "plugin.yml", "--nprocs", 2]
    people = ["--participant-label", "01", "02", "03", "04"]
    assert main(arguments(study, tmp_path / "out", "participant", *flags, *people)) == 0
    found = tables(tmp_path / "out")
    assert sum("stat-mean_timeseries" in name for name in found) == 4
    assert found.items() < tables(finished).items()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("plugin: SLURMGraph", "waits for its jobs"),
        ("plugin: [", "not valid YAML"),
        ("plugin: SLURM\nargs: {}", "must hold only"),
        ("plugin: MultiProc\nplugin_args: {n_procs: many}", "n_procs must be"),
        ("plugin: OAR", "needs oarsub"),
    ],
)
def test_a_plugin_file_that_cannot_work_is_refused(content, message, app, study, tmp_path):
    (tmp_path / "plugin.yml").write_text(content)
    code, said = app(study, tmp_path / "out", "group", "--use-plugin", tmp_path / "plugin.yml")
    assert code == 64 and message in said


def arguments_of_job(script, step, number=0):
    call = ["bash", "-c", script, "script", step]
    variables = os.environ | {"SLURM_ARRAY_TASK_ID": str(number)}
    done = subprocess.run(call, capture_output=True, check=True, env=variables)
    return done.stdout.decode().split("\0")[:-1]


@pytest.mark.skipif(sys.platform == "win32", reason="needs bash")
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_any_text_reaches_the_app_as_it_is(text):
    values = {"app": ["printf", r"%s\0"], "bids_dir": text, "out": "o", "options": [text]}
    assert arguments_of_job(fill_in(TEMPLATE, values), "group") == [text, "o", "group", text]


@pytest.mark.parametrize(("options", "memory"), [([], "8192"), (["--mem-per-cpu=100"], "400")])
def test_a_job_takes_the_memory_that_it_asked_for_and_not_what_it_inherited(options, memory):
    script = fill_in(TEMPLATE, {"app": ["printf", r"%s\0"], "sbatch_options": options})
    both = "SLURM_MEM_PER_NODE=8192 SLURM_MEM_PER_CPU=100 SLURM_CPUS_PER_TASK=4"
    assert arguments_of_job(f"export {both}\n{script}", "group")[-2:] == ["--mem", memory]
    sbatch = "mkdir() { :; }; sbatch() { env | grep -c ^SLURM_[MC] || true; }"
    call = ["bash", "-c", f"export {both}; {sbatch}\n{script}"]
    assert subprocess.run(call, capture_output=True, text=True).stdout == "group 0\n"


def test_more_people_than_an_array_has_jobs_share_them():
    people = [f"sub-{k}" for k in range(2500)]
    script = fill_in(TEMPLATE, {"app": ["printf", r"%s\0"], "people": people})
    assert arguments_of_job(script, "participant", 1)[4:] == people[3:6]
    assert arguments_of_job(script, "participant", 833)[4:] == people[-1:]
    submitted = subprocess.run(
        ["bash", "-c", f'mkdir() {{ :; }}; sbatch() {{ echo "$*" >&2; echo 1; }}\n{script}'],
        capture_output=True,
        text=True,
    )
    assert "--array=0-833 " in submitted.stderr


def test_the_resting_state_recipe_runs(app, study, tmp_path):
    recipe = ["--config-file", str(PROJECT / "workflows" / "rest.toml"), "--no-ergodicity"]
    assert main([str(study), str(tmp_path), "group", *recipe]) == 0
    regions = next(tmp_path.glob("group/*_regions.tsv")).read_text().splitlines()[1:]
    assert [row.split("\t")[1] for row in regions] == ["default"] * 6
