"""Kills, jobs side by side, full disks and bad files."""

import errno
import os
import pkgutil
import shutil
import signal
import subprocess
import threading
import time

import numpy as np
import pytest

from bids_sgimme.core import processes
from bids_sgimme.core.locks import locked
from bids_sgimme.io.bundles import Bundle
from bids_sgimme.io.derivatives import Saved
from tests.workflows.studies import ages, arguments, files, in_processes, tables


def test_runs_killed_in_the_middle_of_a_file_end_with_the_same_tables(study, finished, tmp_path):
    out, extracted = tmp_path / "out", {}
    call = arguments(study, out, "group", "-w", tmp_path / "work")
    rng = np.random.default_rng(0)
    # Twice among the extractions, then in S-GIMME's tables, then in the next analysis's.
    for low, high in ((15, 25), (20, 30), (75, 90), (75, 90)):
        assert in_processes([call], at_write=rng.integers(low, high)) == [-signal.SIGKILL]
        for sidecar in (out / bundle.record for bundle in Bundle.find(out, "sub-*/func/*")):
            extracted.setdefault(sidecar, sidecar.stat().st_mtime_ns)
    assert list(out.rglob("*.partial"))
    assert in_processes([[*call, "--clean-workdir"]]) == [0]
    assert (files(out), tables(out)) == (files(finished), tables(finished))
    assert extracted == {sidecar: sidecar.stat().st_mtime_ns for sidecar in extracted}
    assert not [path for path in (tmp_path / "work").rglob("*") if path.is_file()]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_an_interrupted_rerun_leaves_the_finished_results(number, app, root, out, finished):
    call = arguments(root, out, "group", "--random-seed", 1)
    assert in_processes([call], at_write=75, number=number) in ([-signal.SIGKILL], [130])
    assert tables(out) == tables(finished) and Saved.find(out, "gimme")
    assert (out / "group.html").read_bytes() == (finished / "group.html").read_bytes()
    assert app(root, out, "group", "--participant-label", "03", "04", "05", "06")[0] == 0
    assert not [*out.glob("sub-01/func/*relmat*"), *out.glob(".pending")]


def test_an_analysis_that_an_interrupted_run_finished_is_not_repeated(app, root, out, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("bids_sgimme.ergodicity.run.write_findings", interrupt)
        assert app(root, out, "group", "--random-seed", 1)[0] == 130
    code, said = app(root, out, "group", "--random-seed", 1)
    assert code == 0 and "gimme results are up to date" in said
    assert app(root, out.with_name("fresh"), "group", "--random-seed", 1)[0] == 0
    assert tables(out) == tables(out.with_name("fresh"))


def test_a_scheduler_s_signal_ends_the_run_at_once_and_tidily(study, tmp_path):
    call = arguments(study, tmp_path / "out", "group", "-w", tmp_path / "work")
    assert in_processes([call], at_write=8, number=signal.SIGTERM) == [130]
    assert not (tmp_path / "out" / "sub-02").exists()
    assert not [*tmp_path.rglob("*.partial"), *(tmp_path / "work").iterdir()]


def test_eight_participant_jobs_share_the_output_and_the_input_is_not_written(
    app, study, finished, tmp_path
):
    out, before = tmp_path / "out", ages(study)
    shared = ("participant", "-w", tmp_path / "work", "--clean-workdir", "--participant-label")
    assert in_processes([arguments(study, out, *shared, f"0{k}") for k in range(1, 9)]) == [0] * 8
    code, said = app(study, out, "group")
    assert code == 0 and "to extract" not in said
    assert (files(out), tables(out)) == (files(finished), tables(finished))
    assert ages(study) == before


@pytest.mark.parametrize("place", [".", "results", "sub-01", "sub-01/../results"])
def test_the_input_is_refused_as_a_place_to_write(place, app, root, tmp_path):
    before = ages(root)
    for given in ([root / place, "group"], [tmp_path / "out", "group", "-w", root / place]):
        code, said = app(root, *given)
        assert code == 73 and "never written to" in said
    assert ages(root) == before


def test_a_second_group_run_waits_for_the_first(app, root, out):
    codes, before = [], ages(out / "group")
    second = threading.Thread(target=lambda: codes.append(app(root, out, "group")))
    with locked(out / "logs" / ".lock"):
        second.start()
        time.sleep(2)
        assert second.is_alive() and ages(out / "group") == before
    second.join()
    assert codes[0][0] == 0 and "Waiting for another run" in codes[0][1]


@pytest.fixture
def disk(tmp_path):
    """A small file system of our own, and a function that mounts it again with other options."""
    folder = tmp_path / "disk"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small file system needs root on Linux")
    yield folder, lambda how: subprocess.run(["mount", "-o", f"remount,{how}", folder], check=True)
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize("kilobytes", [150, 500])
def test_a_full_disk_stops_the_run_and_the_rerun_is_whole(kilobytes, app, study, finished, disk):
    folder, remount = disk
    remount(f"size={kilobytes}k")
    code, said = app(study, folder / "out", "group")
    assert code == 74 and "No space left" in said and str(folder) in said
    assert "Left out" not in said and tables(folder / "out").items() < tables(finished).items()
    remount("size=8m")
    assert app(study, folder / "out", "group")[0] == 0
    assert (files(folder / "out"), tables(folder / "out")) == (files(finished), tables(finished))


def test_a_read_only_output_or_working_folder_is_named(app, study, disk, tmp_path):
    folder, remount = disk
    remount("ro")
    for given in ([folder / "out", "group"], [tmp_path / "out", "group", "-w", folder / "work"]):
        code, said = app(study, *given)
        assert code == 73 and f"Cannot write to {folder}" in said and "Read-only" in said


def test_an_output_below_a_file_is_named(app, study, tmp_path):
    (tmp_path / "file").write_text("mine")
    code, said = app(study, tmp_path / "file" / "out", "group")
    assert code == 73 and "Cannot write to" in said and (tmp_path / "file").read_text() == "mine"


def test_a_full_disk_leaves_the_last_results_as_they_were(app, root, out, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    os.utime(next(root.glob("sub-05/func/*_bold.nii.gz")))
    before = ages(out / "group")
    monkeypatch.setattr("bids_sgimme.signals.fmri.extracted.write_run", full)
    assert app(root, out, "group")[0] == 74 and ages(out / "group") == before


def test_one_corrupt_person_spoils_nobody_else(app, root, out, tmp_path):
    image = next(root.glob("sub-08/func/*_bold.nii.gz"))
    image.write_bytes(image.read_bytes()[:20_000])
    code, said = app(root, out, "group")
    assert code == 65 and image.name in said and "Traceback" not in said
    others = ["--participant-label", *(f"0{k}" for k in range(1, 8))]
    assert app(root, tmp_path / "clean", "group", *others)[0] == 0
    expected, found = tables(tmp_path / "clean"), tables(out)
    differing = [name for name in expected if found[name] != expected[name]]
    assert [name.rpartition("_")[2] for name in differing] == ["exclusions.tsv", "quality.tsv"]
    assert all(b"sub-08" in found[name] for name in differing)


def test_a_worker_that_is_killed_fails_alone_and_the_rest_go_on():
    signals = [signal.SIGKILL, signal.SIGCHLD, signal.SIGWINCH, signal.SIGURG, signal.SIGCONT]
    found = processes.in_processes(signal.raise_signal, signals, 2, lambda _: "died")
    assert dict(found) == dict.fromkeys(signals) | {signal.SIGKILL: "died"}


@pytest.mark.parametrize(
    ("place", "step"),
    [
        ("signals.fmri.extracted.RunJob.write", "extraction"),
        ("study.analysis.Analysis.execute", "gimme"),
    ],
)
def test_a_fault_of_the_program_is_logged_and_spoils_only_its_step(
    place, step, app, root, out, monkeypatch
):
    original = pkgutil.resolve_name(f"bids_sgimme.{place}")

    def faulty(own, *arguments):
        if getattr(own, "person", None) == "sub-08" or getattr(own, "name", None) == "gimme":
            raise ZeroDivisionError
        original(own, *arguments)

    shutil.rmtree(out / "group")
    shutil.rmtree(out / "sub-08")
    monkeypatch.setattr(f"bids_sgimme.{place}", faulty)
    assert app(root, out, "group", "--stop-on-first-crash")[0] == 1
    assert not (out / "group").exists()
    code, said = app(root, out, "group")
    assert code == 1 and f"The step {step} crashed" in said and "Traceback" not in said
    assert "in faulty" in next(out.glob(f"logs/*/crash-{step}-1.txt")).read_text()
    assert Saved.find(out, "ergodicity")
