"""The report in a real browser."""

import re
import shutil
from xml.etree import ElementTree

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from bids_sgimme.cli import app, tools
from bids_sgimme.simulate import simulate_sgimme

ODD_NAMES = ["<b>x</b>", "$a_1$", "</script><i>", 'a&amp;"b', "{{ 7*7 }}", "\\frac{é}"]
ODD_ID = "<img src=x>$1$"


def analysed(folder, sample, *flags):
    (folder / "in").mkdir()
    for name, table in sample.items():
        table.to_csv(folder / "in" / f"{name}.tsv", sep="\t", index=False)
    assert tools.main(["fit", str(folder / "in"), str(folder / "out"), *flags]) == 0
    return folder / "out"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    design = {"n_regions": 6, "group_paths": 4, "subgroup_paths": 3, "individual_paths": 1}
    sample = simulate_sgimme(n_people=16, **design)
    ids = [ODD_ID, *list(sample.series)[1:]]
    tables = [table.set_axis(ODD_NAMES, axis=1) for table in sample.series.values()]
    folder = tmp_path_factory.mktemp("report")
    people = {"participant_id": ids, "site": [f"<u>{k}" for k in sample.labels], "$age$": range(16)}
    pd.DataFrame(people).to_csv(folder / "people.tsv", sep="\t", index=False)
    flags = ["--resamples", "5", "--participants-file", str(folder / "people.tsv")]
    return analysed(folder, dict(zip(ids, tables, strict=True)), *flags)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test if it logs an error or asks for anything."""
    page, trouble = browser.new_page(), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on(
        "request",
        lambda r: r.url.startswith("data:") or r.is_navigation_request() or trouble.append(r.url),
    )

    def open_page(path):
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert trouble == []


def paths_of(out):
    paths = pd.read_csv(out / "group" / "desc-sgimme_paths.tsv", sep="\t")
    return paths[paths["source"] != paths["target"]]


def shown(page):
    rows = page.locator(".explorer tbody tr").all_inner_texts()
    assert page.locator(".explorer svg .path").count() == len(rows)
    return [row.split("\t") for row in rows]


def test_it_opens_with_the_findings(visit, out):
    findings = visit(out / "report.html").locator(".findings").inner_text()
    for phrase in (
        "16 people and 6 regions were analysed",
        "the group shares",
        "2 subgroups, of 8 and 8",
        "Under resampling",
        "The subgroups are explained by site",
    ):
        assert phrase in findings


def test_a_person_can_be_picked_and_their_paths_filtered(visit, out):
    page, own = visit(out / "report.html"), paths_of(out).query("participant_id == @ODD_ID")
    page.select_option("[name=who]", label=ODD_ID)
    expected = {(r.source, r.target, str(r.lag), f"{r.beta_std:.2f}") for r in own.itertuples()}
    assert {(*row[:3], row[5]) for row in shown(page)} == expected
    page.uncheck("[name=lagged]")
    assert 0 < len(shown(page)) == (own["lag"] == 0).sum() < len(own)
    page.uncheck("[name=group]")
    assert len(shown(page)) == len(own.query("lag == 0 and level != 'group'"))


def test_a_subgroup_can_be_picked(visit, out):
    page = visit(out / "report.html")
    page.select_option("[name=who]", label="Subgroup 2")
    page.fill("[name=share]", "100")
    assert {(row[3], row[4]) for row in shown(page)} == {("group", "8"), ("subgroup 2", "8")}


def test_tables_sort_by_number(visit, out):
    part = visit(out / "report.html").locator("details", has_text="Fit by person")
    part.locator("summary").click()
    column = [text.strip() for text in part.locator("th").all_text_contents()].index("χ²")
    for descending in (False, True):
        part.locator("th button").nth(column).click()
        values = list(map(float, part.locator(f"td:nth-child({column + 1})").all_inner_texts()))
        assert len(values) == 16
        assert values == sorted(values, reverse=descending)


def test_users_text_shows_as_typed(visit, out):
    page = visit(out / "report.html")
    assert page.locator("main b, main i, main u, main img").count() == 0
    for place in ("figure >> nth=0", ".explorer svg"):
        assert set(ODD_NAMES) <= set(page.locator(place).locator("text").all_text_contents())
    assert {ODD_ID, "$age$"} <= set(page.locator("td").all_text_contents())


def test_a_narrow_window_and_print_hold_everything(visit, out):
    page = visit(out / "report.html")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert 2 < len(re.findall(rb"/Type /Page\b", page.pdf())) < 15
    assert page.locator("details:not([open])").count() == 0


def test_every_figure_is_also_a_file(visit, out):
    files = list(out.glob("group/figures/*.svg"))
    assert visit(out / "report.html").locator("figure").count() == len(files) > 5
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in files)


def test_the_page_is_rebuilt_from_the_derivatives_alone(out, tmp_path):
    copy = shutil.copytree(out, tmp_path / "copy", ignore=shutil.ignore_patterns("*.html", "*.svg"))
    assert app.main([str(tmp_path / "gone"), str(copy), "group", "--reports-only"]) == 0
    assert (copy / "group.html").read_text() == (out / "report.html").read_text()


def test_clusters_that_are_not_subgroups_are_called_so(visit, tmp_path):
    sample = simulate_sgimme(n_people=30, n_subgroups=1, individual_paths=0)
    page = visit(analysed(tmp_path, sample.series, "--resamples", "5") / "report.html")
    findings = page.locator(".findings").inner_text()
    assert "no evidence of subgroups" in findings
    assert re.search(r"unused clusters .* dissolve", findings)


def test_matrices_take_over_for_many_regions(visit, tmp_path):
    sample = simulate_sgimme(n_people=4, n_subgroups=1, n_regions=40)
    page = visit(analysed(tmp_path, sample.series, "--resamples", "0") / "report.html")
    assert page.locator(".explorer .path rect").count() == len(shown(page)) > 5
    assert page.locator(".explorer circle").count() == 0
