import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from bids_sgimme import __version__
from docs import generate

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def abide_release(folder):
    """The shared scans as nilearn returns the release, with zeros for the other regions."""
    people = pd.read_csv(folder / "series" / "participants.tsv", sep="\t")
    kept = pd.read_csv(folder / "regions.tsv", sep="\t")["name"].str[2:].astype(int)
    scans = (np.load(folder / "series" / f"{name}.npy") for name in people["participant_id"])
    phenotypic = {
        "SUB_ID": people["participant_id"].str[4:].astype(int),
        "SITE_ID": people["site"],
        "DX_GROUP": people["diagnosis"].map({"autism": 1, "control": 2}),
        "AGE_AT_SCAN": people["age"],
        "SEX": people["sex"].map({"M": 1, "F": 2}),
        "func_mean_fd": people["mean_fd"],
    }
    whole = (pd.DataFrame(own, columns=kept).reindex(columns=range(1, 201)) for own in scans)
    return SimpleNamespace(
        phenotypic=pd.DataFrame(phenotypic), rois_cc200=[own.fillna(0).to_numpy() for own in whole]
    )


@pytest.mark.parametrize(
    "page", [p for p in PAGES if FENCED.search(text_of(p))], ids=lambda p: p.name
)
def test_fenced_examples_run(page, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    if page.name == "tutorial.md":
        abide = abide_release(request.getfixturevalue("shared") / "data" / "abide_cc200")
        monkeypatch.setattr("nilearn.datasets.fetch_abide_pcp", lambda **_: abide)
    if page.name == "coming-from-r.md":
        subprocess.run(["sgimme", "simulate", "series", "--n-people", "6"], check=True)
    names = {}
    for language, code in FENCED.findall(text_of(page)):
        if language == "sh":
            subprocess.run(["sh", "-euc", code], check=True)
        else:
            exec(compile(code, page.name, "exec"), names)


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
