"""The report in Chromium and Firefox."""

import io
import re
import shutil
from xml.etree import ElementTree

import pandas as pd
import pytest
from matplotlib.image import imread

from bids_sgimme.cli import app, tools
from bids_sgimme.simulate import simulate_sgimme

ODD_NAMES = ["<b>x</b>", "$a_1$", "</script><i>", 'a&amp;"b', "{{ 7*7 }}", "=url(#é)"]
ODD_ID = "<img src=x>$1$"
CHOOSE = """(fields) => {
    const form = one(".explorer form");
    for (const [name, value] of Object.entries(fields)) set(form.elements[name], value);
    return [rows(one(".explorer")), all(".explorer svg .path").length];
}"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    design = {"n_regions": 6, "group_paths": 4, "subgroup_paths": 3, "individual_paths": 1}
    sample, folder = simulate_sgimme(n_people=24, **design), tmp_path_factory.mktemp("report")
    ids = [ODD_ID, *list(sample.series)[1:]]
    (folder / "in").mkdir()
    for name, table in zip(ids, sample.series.values(), strict=True):
        path = folder / "in" / f"{name}.tsv"
        table.set_axis(ODD_NAMES, axis=1).to_csv(path, sep="\t", index=False)
    people = {"participant_id": ids, "site": [f"<u>{k}" for k in sample.labels]}
    people["$age$"] = [20 + 7 * k % 11 for k in range(24)]
    pd.DataFrame(people).to_csv(folder / "people.tsv", sep="\t", index=False)
    flags = ["--resamples", "5", "--participants-file", str(folder / "people.tsv")]
    assert tools.main(["fit", str(folder / "in"), str(folder / "out"), *flags]) == 0
    return folder / "out"


@pytest.fixture
def page(browser, out):
    browser.open(out / "report.html")
    return browser


def shown(page, **fields):
    rows, drawn = page.run(CHOOSE, fields)
    assert drawn == len(rows)
    return rows


def test_the_first_screen_has_the_sample_the_verdicts_and_the_network(page):
    text, lowest = page.run("""() => [
        one(".findings").innerText,
        Math.max(...all("header .answer, .cover svg").map((e) => e.getBoundingClientRect().bottom)),
    ]""")
    for phrase in ("24 people were analysed, with 6 regions", "The group shares", "2 subgroups"):
        assert phrase in text
    assert lowest < 800


def test_a_person_can_be_picked_and_their_paths_filtered(page, out):
    paths = pd.read_csv(out / "group" / "desc-sgimme_paths.tsv", sep="\t")
    own = paths.query("participant_id == @ODD_ID and source != target")
    own = own.assign(**{end: own[end].str.lstrip("'") for end in ("source", "target")})
    expected = {(frozenset(r[2:4]), str(r.lag), f"{r.beta_std:z.2f}") for r in own.itertuples()}
    assert {(frozenset(row[:2]), row[2], row[5]) for row in shown(page, who=ODD_ID)} == expected
    assert 0 < len(shown(page, lagged=False)) == (own["lag"] == 0).sum() < len(own)
    assert len(shown(page, group=False)) == len(own.query("lag == 0 and level != 'group'"))
    assert shown(page, threshold="5") == []


def test_a_subgroup_can_be_picked_in_every_view(page):
    for view in ("Circle", "Matrix"):
        rows = shown(page, who="Subgroup 2", share="100", view=view)
        assert {(row[3], row[4]) for row in rows} == {("group", "12"), ("subgroup 2", "12")}


def test_back_returns_to_the_readers_choices_and_place(page, tmp_path):
    state = """() => [
        one(".explorer [role=status]").textContent, one("[name=view]").value,
        rows(listing("Fit by person")), listing("Fit by person").open,
        all(".tabs [aria-pressed=true]").map((tab) => tab.textContent), Math.round(scrollY),
    ]"""
    shown(page, who=ODD_ID, view="Matrix")
    page.run("""async () => {
        const table = listing("Fit by person");
        table.open = table.closest(".diagnostic").open = true;
        all("th button", table).at(-1).click();
        set(one("input", table), "sub-1");
        all("section .tabs button").at(-1).click();
        table.scrollIntoView();
        await until(() => history.state?.scrolled[0] === scrollY);
    }""")
    before = page.run(state)
    (tmp_path / "other.html").write_text("<!DOCTYPE html><link rel=icon href=data:,>")
    page.open(tmp_path / "other.html")
    page.back()
    page.run("async () => { await until(() => all('[name=who] option').length); await pause(); }")
    assert page.run(state) == before and before[0].startswith(ODD_ID) and len(before[2]) == 10


def test_users_text_shows_as_typed(page):
    assert page.run("() => all('main b, main i, main u, main img').length") == 0
    texts = "(selector) => all(selector).map((node) => node.textContent)"
    for place in (".cover text", ".explorer svg text"):
        assert set(ODD_NAMES) <= set(page.run(texts, place))
    assert {ODD_ID, "$age$"} <= set(page.run(texts, "td"))


@pytest.mark.parametrize("figure", [".cover", ".explorer"])
def test_a_figure_saves_as_svg_and_png_with_its_key(page, figure):
    shown(page, who=ODD_ID)
    svg, png = page.run(
        """async (figure) => {
            const [svg] = await saved(one(figure + " [data-save=svg]"));
            const [png] = await saved(one(figure + " [data-save=png]"));
            return [await svg.text(), Array.from(new Uint8Array(await png.arrayBuffer()))];
        }""",
        figure,
    )
    texts = list(ElementTree.fromstring(svg).itertext())
    assert {*ODD_NAMES, "standardised weight"} <= set(texts)
    assert sum(text.startswith("in. ") for text in texts) == 2  # its study, as title and below
    assert any(ODD_ID in text for text in texts) == (figure == ".explorer")
    pixels = imread(io.BytesIO(bytes(png)))
    assert pixels.shape[1] > 1000 and (pixels[..., 0] - pixels[..., 2] > 0.4).any()  # a red line


def test_the_contents_follow_the_reader_and_unfold_a_diagnostic(page):
    before, after, marked, heading, top = page.run("""async () => {
        const link = one("nav a.minor"), part = one(link.hash + " details"), before = part.open;
        link.click();
        await until(() => link.hasAttribute("aria-current"));
        const top = one("nav").getBoundingClientRect().top;
        return [before, part.open, link.textContent, one("h2", part).textContent, top];
    }""")
    assert (before, after, top) == (False, True, 0)
    assert heading == f"{marked} {page.run('''() => one('article').dataset.title''')}"


def test_a_narrow_window_scrolls_its_figures_and_not_the_page(browser, out):
    browser.open(out / "report.html", width=360)
    overflow, smallest = browser.run("""() => {
        for (const part of all("details")) part.open = true;
        const sizes = all("figure:not([hidden]) text").map(
            (text) => parseFloat(getComputedStyle(text).fontSize) *
                Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b));
        return [document.documentElement.scrollWidth - innerWidth, Math.min(...sizes)];
    }""")
    assert overflow <= 0 and smallest >= 8


def test_print_unfolds_the_page_and_says_whose_network_it_is(chromium, out):
    chromium.open(out / "report.html")
    shown(chromium, who="Subgroup 1")
    chromium.run("""() => addEventListener("beforeprint", () => {
        window.folded = all("details.diagnostic:not([open])").length;
    })""")
    assert 2 < len(re.findall(rb"/Type /Page\b", chromium.page.pdf())) < 20
    assert chromium.run("() => window.folded") == 0
    chromium.page.emulate_media(media="print")
    printed = chromium.run("() => one('.explorer').innerText")
    chromium.page.emulate_media(media="null")
    assert "Subgroup 1 (12 people)" in printed and "Everyone" not in printed


def test_a_click_downloads_a_file_and_copies_the_methods(chromium, out):
    chromium.open(out / "report.html")
    with chromium.page.expect_download() as download:
        chromium.page.click(".cover [data-save=svg]")
    assert download.value.suggested_filename == "desc-sgimme_group.svg"
    chromium.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    chromium.page.click("[data-copy]")
    copied = chromium.run("() => navigator.clipboard.readText()")
    assert "https://doi.org/10.1080/00273171.2016.1256187" in copied
    assert copied.split("\n\n")[0] in (out / "logs/CITATION.md").read_text(encoding="utf-8")


def test_every_figure_is_also_a_file(chromium, out):
    chromium.open(out / "report.html")
    names = chromium.run("() => all('.views figure').map((figure) => figure.dataset.name)")
    files = list(out.glob("group/figures/*.svg"))
    assert set(names) == {path.stem for path in files} and len(files) > 5
    assert all(ElementTree.parse(path).getroot()[0].tag.endswith("title") for path in files)


def test_the_page_is_rebuilt_from_the_derivatives_alone(out, tmp_path):
    copy = shutil.copytree(out, tmp_path / "copy", ignore=shutil.ignore_patterns("*.html", "*.svg"))
    assert app.main([str(tmp_path / "gone"), str(copy), "group", "--reports-only"]) == 0
    assert (copy / "group.html").read_bytes() == (out / "report.html").read_bytes()
