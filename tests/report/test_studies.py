"""Pages on results that are made up here: several studies, long tables, and many people."""

import ast
import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bids_sgimme
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.gimme.chapters.network import explorer_chapter
from bids_sgimme.gimme.glossary import GLOSSARY as NETWORKS
from bids_sgimme.gimme.plots import explorer
from bids_sgimme.gimme.plots.drawing import Drawing
from bids_sgimme.io.derivatives import Saved, Writer, record_failure
from bids_sgimme.report.blocks import Chapter, Verdict, listing, picture, strength_of
from bids_sgimme.report.canvas import LARGEST_SVG
from bids_sgimme.report.page import write_participant_page, write_report
from bids_sgimme.report.references import REFERENCES
from bids_sgimme.report.reporter import Reporter
from bids_sgimme.study.glossary import GLOSSARY
from bids_sgimme.study.participants import ENTRY, participants


def record(root, title, ids, regions=("a", "b"), left_out=None):
    writer = Writer(root, f"group/set-{title}", GLOSSARY)
    writer.table("people", pd.DataFrame({"participant_id": ids}))
    writer.table("regions", pd.DataFrame({"region": regions, "network": ""}))
    entry = participants(ENTRY, ids, left_out or {})
    writer.finish({"Title": title, "Methods": [], "Noun": "region", "Participants": [entry]})


def report(root, chapters):
    reporter = Reporter(title="Gathering the data", glossary=GLOSSARY, chapters=chapters)
    networks = Reporter(title="S-GIMME", glossary=NETWORKS, chapters=lambda saved: [])
    write_report(root, root, "group.html", reporters=[reporter, networks], link_people=True)
    return root / "group.html"


def answering(saved):
    verdict = Verdict("Is it so?", f"In {saved.summary['Title']}, yes.", "weak")
    return [Chapter("It", verdicts=[verdict], key_figures={"So": "yes"})]


def test_a_study_that_was_dropped_whole_is_on_the_first_screen_once(chromium, tmp_path):
    record(tmp_path, "A", ["sub-1", "sub-2", "sub-3"])
    record(tmp_path, "B", ["sub-3", "sub-4"])
    entry = participants(ENTRY, [], {"sub-5": Reason("too short"), "sub-6": Reason("too still")})
    error = DataError(Reason("Nobody can be used."))
    record_failure(tmp_path, "group/set-C", "study", error, Participants=[entry])
    chromium.open(report(tmp_path, answering))
    first, whole, studies = chromium.run("""() =>
        [one(".findings").innerText, one("main").textContent, rows(listing("side by side"))]""")
    assert "4 people were analysed in 2 studies, with 2 regions. 2 people were left out." in first
    assert "set C: not analysed" in first and "too short" in first and "Nobody was" not in first
    assert "In A, yes. weak evidence" in first and "In B, yes." in first
    assert whole.count("Nobody can be used") == 1 and "too still" in whole
    assert [" ".join(row[:4]) for row in studies] == ["A 3 0 yes", "B 2 0 yes", "set C 0 2 n/a"]


def test_the_people_of_a_study_whose_analysis_failed_count_as_left_out(chromium, tmp_path):
    record(tmp_path, "A", ["sub-1", "sub-2"])
    record(tmp_path, "B", ["sub-3", "sub-4", "sub-5"])
    record_failure(tmp_path, "group/set-B", "gimme", DataError("Ann Lee is no number."))
    chromium.open(report(tmp_path, answering))
    first = chromium.run("() => one('.findings').innerText")
    assert "2 people were analysed, with 2 regions. 3 people were left out." in first
    assert "B: not analysed. The data cannot be read or analysed." in first


def test_with_many_studies_every_verdict_is_on_the_first_screen(chromium, tmp_path):
    for title in "ABCDEF":
        record(tmp_path, title, [f"{title}1", f"{title}2"])
    chromium.open(report(tmp_path, answering))
    answers = chromium.run("""() => all(".compared a").map(
        (answer) => answer.getBoundingClientRect().bottom < 800 && answer.textContent)""")
    assert answers == [f"In {title}, yes." for title in "ABCDEF"]


def test_the_group_and_its_people_link_to_each_other(chromium, tmp_path):
    record(tmp_path, "A", ["sub-1", "sub-2"])
    chapters = [Chapter("Network", ["It has one."])]
    write_participant_page(
        tmp_path, "sub-2", recordings=[], results=chapters, group_page="group.html"
    )
    chromium.open(report(tmp_path, answering))
    chromium.page.click("#people >> text=sub-2")
    assert chromium.page.inner_text("h1") == "sub-2"
    chromium.page.click("text=The group's report")
    assert chromium.page.inner_text("h1") == "A"


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """10,000 people with 40 shared and 10 own paths each, and a table of them."""
    root, rng, count = tmp_path_factory.mktemp("many"), np.random.default_rng(0), 10_000
    ids, regions = [f"sub-{k}" for k in range(count)], np.array([f"R{k}" for k in range(40)])
    record(root, "A", ids, regions)
    source = np.c_[np.tile(np.arange(40), (count, 1)), np.tile(np.arange(10), (count, 1))]
    step = np.c_[np.ones((count, 40), int), rng.integers(2, 20, (count, 10))]
    paths = pd.DataFrame(
        {
            "participant_id": np.repeat(ids, 50),
            "source": regions[source.ravel()],
            "target": regions[(source + step).ravel() % 40],
            "lag": 0,
            "level": np.tile(["group"] * 40 + ["individual"] * 10, count),
            "beta_std": rng.normal(0.2, 0.2, 50 * count),
        }
    )
    writer = Writer(root, "group/set-A", NETWORKS)
    writer.table("paths", paths[:500])
    writer.finish({"Methods": []})
    people = pd.DataFrame({"participant_id": ids, "subgroup": 1, "note": "=1+1"})
    people["score"] = np.r_[np.nan, rng.normal(0, 30, count - 1)]
    headings = {"participant_id": "Person", "score": "Score", "note": "Text"}
    table = listing("Scores", people, headings, flags=np.where(people["score"] > 90, "high", ""))

    def chapters(saved):
        return [
            replace(
                explorer_chapter(Drawing(saved.sibling("gimme")), paths, people), listings=[table]
            )
        ]

    return report(root, chapters), paths, people


def test_ten_thousand_people_are_all_in_a_small_page(browser, many):
    page, paths, _ = many
    assert page.stat().st_size < 2_000_000 and len(paths) < explorer.MOST_WEIGHTS
    browser.open(page)
    rows, link = browser.run("""async () => {
        await until(() => all("[name=who] option").length);
        set(one("[name=who]"), "sub-9999");
        return [rows(one(".explorer")), one(".own-page").getAttribute("href")];
    }""")
    expected = {(r.source, r.target, f"{r.beta_std:z.2f}") for r in paths[-50:].itertuples()}
    assert {(*row[:2], row[5]) for row in rows} == expected and link == "sub-9999.html"


def test_a_long_table_sorts_filters_and_saves_all_its_rows(browser, many):
    page, _, people = many
    browser.open(page)
    top, marked, found, saved = browser.run("""async () => {
        const table = listing("Scores"), heading = all("th button", table)[1];
        await until(() => one(".count", table).textContent);
        heading.click();
        heading.click();
        const [top, marked] = [rows(table)[0], all("tr.flagged", table).length];
        const [blob] = await saved(one("[data-save]", table));
        set(one("input", table), "SUB-7777");
        return [top, marked, rows(table), await blob.text()];
    }""")
    ordered = people.sort_values("score", ascending=False)
    assert top[0] == ordered["participant_id"].iloc[0] and top[-1] == "high"
    assert marked == (people["score"] > 90).sum() > 0
    assert [row[0] for row in found] == ["sub-7777"]
    table = pd.read_csv(io.StringIO(saved), sep="\t")
    np.testing.assert_allclose(table["Score"], ordered["score"], atol=0.05)
    assert set(table["Text"]) == {"'=1+1"}


def test_a_figure_of_many_points_stays_small():
    points = np.random.default_rng(0).normal(size=(2, 10_000))
    drawn = picture("points", "", lambda ax: ax.scatter(*points, s=2), (3, 3))
    assert len(drawn.svg) < LARGEST_SVG


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=20))
def test_a_column_has_one_precision_and_rounds_correctly(values):
    cells = [row[0] for row in listing("", pd.DataFrame({"x": values}), {"x": "x"}).rows]
    (decimals,) = {len(cell.partition(".")[2]) for cell in cells}
    np.testing.assert_allclose(list(map(float, cells)), values, atol=0.51 * 10.0**-decimals, rtol=0)


def test_strength_follows_p():
    grades = [strength_of(p) for p in (0.001, 0.01, 0.04, 0.2, np.nan)]
    assert grades == ["strong", "moderate", "weak", "none", "none"]


def test_every_doi_reaches_bibtex():
    with_doi = [reference for reference in REFERENCES if reference.doi]
    assert len(with_doi) > 20
    assert all(f"doi = {{{reference.doi}}}" in reference.bibtex() for reference in with_doi)


def test_every_work_that_a_methods_text_cites_is_in_the_references():
    cited = set()
    for path in Path(bids_sgimme.__file__).parent.rglob("*methods.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                cited |= set(re.findall(r"[A-Z][\w-]+(?: et al\.| & [\w ]+)?, \d{4}", node.value))
    known = [reference.cited_as for reference in REFERENCES]
    assert len(cited) > 10
    assert [work for work in cited if not any(name.endswith(work) for name in known)] == []


def test_an_explorer_without_room_for_everyone_says_so(many, monkeypatch):
    page, paths, people = many
    monkeypatch.setattr(explorer, "MOST_WEIGHTS", 1000)
    drawing = Drawing(Saved.of(page.parent, "group/set-A", "gimme"))
    chapter = explorer_chapter(drawing, paths[:5000], people[:100], studies=2)
    assert len(chapter.explorer["people"]) == 10 and "only the first 10 people" in chapter.text
    assert max(chapter.explorer["sets"][0]["counts"]) == 100
