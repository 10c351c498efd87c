import csv
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bids_sgimme import __version__
from bids_sgimme.cli.tools import main
from docs import generate

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def run_commands(code):
    """Run a shell block. Our own commands run in this process, which has done their imports."""
    for line in code.replace("\\\n", " ").splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "sgimme":
            assert main(arguments) == 0
        else:
            subprocess.run(["sh", "-euc", line], check=True)


def download_abide(data, cache):
    """Put the shared scans into nilearn's cache, named and laid out as the release has them.

    The table of phenotypes is the release's own, less the people whose scans are not shared.
    Regions that are not shared are zeros.
    """
    scans, phenotypes = data / "abide_cc200", "Phenotypic_V1_0b_preprocessed1.csv"
    shared = pd.read_csv(scans / "regions.tsv", sep="\t")["name"].str[2:].astype(int).tolist()
    header = "\t".join(f"#{k}" for k in range(1, 201))
    row = "\t".join("%.6f" if k in shared else "0" for k in range(1, 201))
    folder = cache / "ABIDE_pcp" / "cpac" / "filt_noglobal"
    folder.mkdir(parents=True)
    heading, *people = text_of(data / "abide_aal" / phenotypes).splitlines()
    kept = [heading]
    for line, person in zip(people, csv.DictReader([heading, *people]), strict=True):
        if (scan := scans / "series" / f"sub-{person['SUB_ID']}.npy").exists():
            path = folder / f"{person['FILE_ID']}_rois_cc200.1D"
            np.savetxt(path, np.load(scan), row, header=header, comments="")
            kept.append(line)
    (cache / "ABIDE_pcp" / phenotypes).write_text("\n".join(kept), encoding="utf-8")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if FENCED.search(text_of(p))], ids=lambda p: p.name
)
def test_fenced_examples_run(page, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page.name == "tutorial.md":
        download_abide(request.getfixturevalue("shared") / "data", tmp_path / "nilearn_data")
        monkeypatch.setenv("NILEARN_DATA", str(tmp_path / "nilearn_data"))
        monkeypatch.delattr("requests.Session.send")  # nothing may be fetched
    if page.name == "coming-from-r.md":
        run_commands("sgimme simulate series --n-people 6")
    names = {}
    for language, code in FENCED.findall(text_of(page)):
        if language == "sh":
            run_commands(code)
        else:
            exec(compile(code, page.name, "exec"), names)
    if page.name == "tutorial.md":
        assert names["whole"].loc["connections", "p"] < 0.01
        assert names["pattern"]["replicated"].all()


def test_generated_pages_are_current():
    for path, text in generate.pages().items():
        assert text_of(path) == text, "run: python -m docs.generate"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_flags_and_benchmarks_that_a_page_names_exist(page):
    for name in re.findall(r"-m benchmarks\.(\w+)", text_of(page)):
        assert (ROOT / "benchmarks" / f"{name}.py").exists()
    commands = re.findall(r"sgimme (?:.*\\\n)*.*", re.sub("'.*?'", "", text_of(page)))
    flags = {flag for command in commands for flag in re.findall(r" (--[\w-]+)", command)}
    assert {flag for flag in flags if f"`{flag}`" not in generate.options()} <= {
        "--help",
        "--help-all",
    }


def test_the_site_builds_without_a_broken_link(tmp_path):
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-d", tmp_path], cwd=ROOT, check=True)
    assert "autism" in text_of(tmp_path / "tutorial" / "index.html")


def test_the_citation_has_this_version():
    assert f"\nversion: {__version__}\n" in text_of(ROOT / "CITATION.cff")
