"""Kernels are compiled ahead, kept, and announced."""

import logging
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from bids_sgimme.core import compiled
from tests.workflows.studies import PROJECT


def python(script, *arguments, **variables):
    call = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(
        call, capture_output=True, text=True, cwd=PROJECT, env=os.environ | variables
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_command_compiles_every_kernel():
    script = """
import importlib, pkgutil, bids_sgimme
from bids_sgimme.cli.tools import main
from bids_sgimme.core.compiled import KERNELS
assert main(["compile"]) == 0
for module in pkgutil.walk_packages(bids_sgimme.__path__, "bids_sgimme."):
    if module.name.split(".")[1] not in ("signals", "interfaces", "workflows", "pipeline"):
        importlib.import_module(module.name)
print(len(KERNELS), *(kernel.__name__ for kernel in KERNELS if not kernel.signatures))
"""
    sources = (path.read_text() for path in (PROJECT / "bids_sgimme").rglob("*.py"))
    assert python(script).split() == [str(sum(text.count("\n@kernel\n") for text in sources))]


@pytest.mark.skipif(not compiled._has_baseline(), reason="needs an x86-64-v3 CPU")
def test_shipped_kernels_serve_read_only_and_only_on_their_cpu(tmp_path):
    (tmp_path / "tiny.py").write_text(
        "from bids_sgimme.core.compiled import kernel\n@kernel\ndef twice(x):\n    return 2 * x\n"
    )
    script = f"""
import sys
from bids_sgimme.core import compiled
sys.path.append({str(tmp_path)!r})
compiled._has_baseline = lambda: "baseline" in sys.argv
if "read-only" in sys.argv:
    compiled._is_writable = lambda folder: False
from tiny import twice
print(twice(2), len(twice.stats.cache_hits), twice.targetctx.codegen().magic_tuple()[1])
"""

    def run(*how):
        return python(script, *how, SGIMME_KERNELS=str(tmp_path / "kernels")).split()

    assert run("baseline") == ["4", "0", compiled.BASELINE]
    assert run("baseline", "read-only") == ["4", "1", compiled.BASELINE]
    assert run("read-only")[:2] == ["4", "0"]


def test_compiling_is_announced_once_and_shows_its_progress(caplog):
    names, steps = {"__name__": "bids_sgimme.example"}, []
    exec("def twice(x): return 2 * x\ndef outer(x): return twice(x)", names)
    names["twice"] = compiled.helper(names["twice"])
    compiled.say_once_that_it_compiles.cache_clear()
    notice = compiled.compilation_notice(lambda step, *counts: steps.append(counts))
    with caplog.at_level(logging.INFO, "bids_sgimme"), notice:
        for _ in range(2):
            compiled.helper(names["outer"]).compile("int64(int64)")
    assert caplog.text.count("Compiling the numerical kernels") == 1
    assert steps == [(0, 2), (1, 2), (2, 2), (0, 1), (1, 1)]


def test_bold_needs_no_kernel_of_either_search():
    script = """
from bids_sgimme import SGIMME
from bids_sgimme.gimme.kernel.assess import assess_people
from bids_sgimme.gimme.refined.moves import search_people
from bids_sgimme.simulate import simulate_bold
SGIMME(signal="bold").fit(simulate_bold(n_people=8).series).resample(2).weights_
print(len(search_people.signatures), len(assess_people.signatures))
"""
    assert python(script).split() == ["0", "0"]


def test_of_two_processes_only_one_compiles_a_kernel(tmp_path):
    (tmp_path / "tiny.py").write_text(
        "from bids_sgimme.core.compiled import kernel\n@kernel\ndef total(x):\n    return x.sum()\n"
    )
    script = f"""
import sys, numpy
sys.path.append({str(tmp_path)!r})
from tiny import total
total(numpy.ones(2))
print(len(total.stats.cache_misses))
"""
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(python, script, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    assert sorted(int(run.result()) for run in runs) == [0, 1]
