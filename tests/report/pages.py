"""Read a finished run's page, and hold its counts, p values and directions to the tables.

Any test that makes a page can call ``check_page``, which costs no further run.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import lxml.html
import pandas as pd
import pytest

from bids_sgimme.io.derivatives import Saved

ALPHA = 0.05


def _texts(root, *classes):
    nodes = [node for name in classes for node in root.find_class(name)]
    return [" ".join(node.text_content().split()) for node in nodes]


@dataclass
class Article:
    """One study's part of a page, or the dataset's, and its saved results."""

    out: Path
    node: lxml.html.HtmlElement

    @property
    def stem(self):
        return f"group/{self.node.get('data-name')}"

    @property
    def text(self):
        return " ".join(_texts(self.node, "answer", "evidence", "finding", "caution"))

    @property
    def methods(self):
        return " ".join(self.node.xpath(".//*[@class='methods']/*[@class='text']/p/text()"))

    @property
    def drawn(self):
        return [node.text_content().strip() for node in self.node.xpath(".//figure//text")]

    def saved(self, analysis):
        return Saved.of(self.out, self.stem, analysis)

    def table(self, name):
        names = ("participant_id", "first", "second", "source", "target", "tested", "event")
        path = self.out / f"{self.stem}_{name}.tsv"
        return pd.read_csv(path, sep="\t", dtype=dict.fromkeys(names, str))

    def listed(self, caption):
        """Return the first table with this caption, which is empty if there is none."""
        for own in self.node.xpath(".//details[@class='listing']"):
            if own.find("summary").text.strip() == caption:
                rows = [[c.text_content() for c in row] for row in own.xpath(".//tbody/tr")]
                return pd.DataFrame(rows, columns=[c.text_content() for c in own.iter("th")])
        return pd.DataFrame()

    def chapter(self, title):
        """Return the part under this heading."""
        (node,) = self.node.xpath("section[.//h2[normalize-space(text()) = $title]]", title=title)
        return Article(self.out, node)

    def said(self, part):
        """Return the answer and the evidence of the one verdict whose question has these words."""
        verdicts = self.node.find_class("verdict")
        (own,) = (own for own in verdicts if part in _texts(own, "question")[0])
        return " ".join(_texts(own, "answer", "evidence"))


def read_page(out):
    """Return the text of the first screen, and the articles."""
    (path,) = [out / name for name in ("report.html", "group.html") if (out / name).exists()]
    page = lxml.html.fromstring(path.read_text(encoding="utf-8"))
    first = " ".join(_texts(page.find(".//header"), "findings"))
    return first, [Article(out, node) for node in page.iter("article")]


def numbers(pattern, text):
    """Return the numbers that a pattern with # in their places finds."""
    found = re.search(pattern.replace("#", r"(-?\d(?:[\d,]*\d)?(?:\.\d+)?|none)"), text)
    assert found, f"{pattern!r} is not in {text!r}"
    return [float(n.replace(",", "").replace("none", "0")) for n in found.groups()]


def near(value, digits):
    return pytest.approx(value, abs=0.51 * 10**-digits)


def _agrees(sign, printed, value):
    """Probabilities are printed with at least two digits."""
    return value < float(printed) if sign == "<" else abs(float(printed) - value) <= 0.05 * value


_PROBABILITY = r"\b({}) ([=<]) (\d(?:\.\d+)?)"


def gives(text, name, value):
    """Say whether the first p, or q, of a text is this one."""
    return _agrees(*re.search(_PROBABILITY.format(name), text).groups()[1:], value)


def _sign(clause, contrast):
    """Return the sign of the contrast that a clause claims."""
    if pair := re.match(r"is higher in (.+?) than in (.+?)(?=[.,;]( |$)| \()", clause):
        return {f"{pair[1]} − {pair[2]}": 1, f"{pair[2]} − {pair[1]}": -1}[contrast.split(",")[0]]
    word = re.match(r"(?:is )?(higher|lower|rises|falls|dips|peaks)\b", clause)[1]
    return 1 if word in ("higher", "rises", "dips") else -1


def _answers_by(said, p, people, rows, name_of):
    """Hold a verdict to its test, and to the place and the sign of the clearest of its rows."""
    assert gives(said, "p", p) and numbers("; # people", said) == [people]
    assert said.startswith("Yes") == (p <= ALPHA), said
    if p <= ALPHA:
        row = next(rows.nsmallest(1, "p").itertuples())
        clause = re.split(re.escape(f"{name_of(row)} "), said, maxsplit=1, flags=re.I)[1]
        assert _sign(clause, getattr(row, "contrast", "")) * row.effect > 0, said
        assert ("survives correction" in said) == (row.q > ALPHA), said


def _connection(row):
    return f"{row.first} → {row.second} (lagged)" if row.lag else f"{row.first} – {row.second}"


def _tests_of_connections(chapter, p, people, rows):
    _answers_by(chapter.said(""), p, people, rows, _connection)
    counts = numbers("Of # tests? of single connections, # survive", chapter.text)
    assert counts == [rows["p"].count(), (rows["q"] <= ALPHA).sum()]


def _comparison(article, saved):
    whole = article.table("comparison").query("family == 'connections'").set_index("tested")
    for tested, rows in article.table("connections").groupby("tested"):
        chapter, people = article.chapter(f"Comparison: {tested}"), saved.summary["Tests"][tested]
        _tests_of_connections(chapter, whole.loc[tested, "p"], people["People"], rows)
        assert people["People"] == rows["n_people"].max() or not people["By"]


def _modulation(article, saved):
    for about in saved.summary["Tests"]:
        event, column = about["Event"], about["Column"]
        rows = article.table("modulationdifferences" if column else "modulation")
        rows = rows[(rows["event"] == event) & (rows.get("tested") == column)]
        chapter = article.chapter(f"Modulation by {event}" + (f": {column}" if column else ""))
        _tests_of_connections(chapter, about["OmnibusP"], rows["n_people"].max(), rows)


def _eeg_comparison(article, saved):
    for tested, rows in article.table("effects").groupby("tested"):
        said, about = article.chapter(f"EEG power by {tested}").said(""), saved.summary["Tests"]
        _answers_by(
            said,
            about[tested]["OmnibusP"],
            about[tested]["People"],
            rows[rows["family"] == "band power"],
            lambda row: f"{row.measure.removesuffix('_log').replace('_', ' ')} power",
        )
        if where := re.search(r", at (?:\d+ channels led by )?(.+?)\. ", said):
            channels = rows[(rows["family"] == "channels") & (rows["q"] <= ALPHA)]["measure"]
            assert set(re.split(", | and ", where[1])) <= {own.split()[-1] for own in channels}


def _eeg(article, saved):
    recordings = article.table("recordings")
    counts = [recordings["reason"].isna().sum(), len(recordings)]
    assert numbers("# of # recordings? could be used", article.text) == counts
    if saved.has("power"):
        power, said = article.table("power"), article.said("EEG look like")
        strongest = power[list(saved.summary["Bands"])].median().idxmax().replace("_", " ")
        assert said.startswith(f"Most power is in {strongest}")
        assert numbers("medians of #", said) == [len(power)]
        if power["alpha_peak"].notna().any():
            assert numbers("peaks at # Hz", said) == [near(power["alpha_peak"].median(), 1)]


def _held_out(article, saved):
    if saved.has("heldout") and len(table := article.table("heldout").dropna(subset="r2_own")) > 1:
        said, better = article.said("own network"), (table["r2_own"] > table["r2_group"]).sum()
        assert numbers("for (?:only )?# of # people", said) == [better, len(table)]
        means = [near(table[name].mean(), 3) for name in ("r2_own", "r2_group")]
        assert numbers("R² is #, and # for", said) == means
        assert ("not the published" in said) == (saved.summary.get("Search") == "published")


def _networks(article, saved):
    _held_out(article, saved)
    paths = article.table("paths").query("level == 'group' and source != target")
    means = paths.groupby(["source", "target", "lag", "direction"])["beta_std"].mean()
    said = article.said("Which connections")
    assert said.startswith("None") == means.empty
    if len(means):
        listed = article.listed("Shared connections").astype({"Lag": int})
        listed = listed.set_index(["From", "To", "Lag", "Direction"])["Mean standardised weight"]
        assert listed.astype(float).to_dict() == pytest.approx(means.to_dict(), abs=0.001)
        supported = sum(key[3] == "supported" for key in means.index)
        source, target, *_ = means.abs().idxmax()
        first, second = sorted([source, target], key=saved.summary["Variables"].index)
        assert f"{source} → {target}" in said or f"{first} – {second}" in said
        if len(means) > 1:
            said = said.replace("all with", f"{len(means)} with")
            assert numbers("shares # connections, # with", said) == [len(means), supported]
        lagged, negative = sum(key[2] > 0 for key in means.index), (means < 0).sum()
        assert numbers("# positive and # negative", said) == [len(means) - negative, negative]
        if saved.summary["Search"] == "refined" and not saved.summary["Series"]["Lagged"]:
            assert "were not searched" in said
            assert not lagged
        else:
            assert numbers("# contemporaneous and # lagged", said) == [len(means) - lagged, lagged]
    fit = article.table("fit")
    rated = fit.dropna(subset=["rmsea", "cfi"])
    poor = ((rated["rmsea"] > 0.08) & (rated["cfi"] < 0.9)).sum()
    if len(rated) == len(fit):
        assert numbers("of # people, and poorly for #", article.text) == [len(fit), poor]
    elif len(rated):
        counts = numbers("rated for # of # people.*?poor for #", article.text)
        assert counts == [len(rated), len(fit), poor]


def _ergodicity(article, saved):
    row, said = article.table("ergodicity").iloc[0], article.said("describe everyone")
    if pd.notna(row["ergodic"]):
        assert said.startswith("No:") == (row["differences"] in ("network", "both"))
        assert gives(said, "p", row["split_half_p"])
        counts = numbers("r = #, p . [.0-9]+, # people", said)
        assert counts == [near(row["split_half_r"], 2), row["n_compared"]]


def _quality(article, saved):
    if saved.summary["Scans"]:
        runs = article.table("quality")
        assert numbers("Runs used: # of #", article.text) == [runs["used"].sum(), len(runs)]


def _by_fdr(said, table):
    """Hold a verdict on several tests to their table; return the clearest, if it is clear."""
    tested = table.dropna(subset="p_fdr")
    assert numbers(r"# \w+ tested", said) == [len(tested)]
    assert gives(said, "q", tested["p_fdr"].min())
    clear = tested[tested["p_fdr"] <= ALPHA].nsmallest(1, "p")
    assert said.startswith("Yes") == bool(len(clear))
    return clear.itertuples()


def _classes(article, saved):
    is_growth = saved.analysis == "growth"
    said = article.said("classes of change" if is_growth else "Are there latent profiles")
    sizes = saved.table("members")["class"].value_counts()
    if found := re.search(r"(\d+) \w+,? of (.+?) people( each)?", said):
        listed = [int(n.replace(",", "")) for n in re.split(", | and ", found[2])]
        assert listed * (int(found[1]) if found[3] else 1) == sizes.sort_index().tolist()
    assert bool(found) == (len(sizes) > 1)
    fit = saved.table("fit")
    fit = fit[fit["method"] == "growth"] if is_growth else fit
    lowest = fit["n_classes"][fit["bic"].idxmin()]
    chapter = article.chapter(f"How many {'trajectories' if is_growth else 'profiles'}")
    assert numbers("BIC is lowest with # class", chapter.text) == [lowest]
    title = "trajectory" if is_growth else "profile"
    if saved.has("tests"):
        tests = saved.table("tests")
        tests = tests[~tests["variable"].isin(saved.summary["EegOutcomes"])]
        said = article.chapter(f"Outcomes by {title}").said("")
        for row in _by_fdr(said, tests):
            means = saved.table("outcomes")
            means = means[(means["method"] == "bch") & (means["variable"] == row.variable)]
            assert said.startswith(f"Yes, in {row.variable}")
            if means["level"].isna().all():
                order = means.dropna(subset="se").sort_values("estimate")["class"].tolist()
                ends = numbers("highest in class # and lowest in class #", said)
                assert ends == [order[-1], order[0]]
    if saved.has("regressiontests"):
        said = article.chapter(f"What predicts the {title}").said("")
        slopes = saved.table("regression").query("method == 'three_step'")
        for row in _by_fdr(said, saved.table("regressiontests")):
            slope = slopes[slopes["variable"] == row.variable].nsmallest(1, "p").iloc[0]
            way = "higher" if slope["estimate"] > 0 else "lower"
            assert f"{way} odds of class {slope['class']} " in said or slope["p"] > ALPHA
    if saved.has("effects"):
        for row in _by_fdr(said := article.said("level or the change"), saved.table("effects")):
            way = "higher" if row.estimate > 0 else "lower"
            size = numbers(f"The {row.term} is # {way} [a-z ]+ {row.variable}", said)
            assert size == [pytest.approx(abs(row.estimate), rel=0.01)]


def _attrition(article, saved):
    if saved.has("attrition"):
        for row in saved.table("attrition").query("q <= @ALPHA").nsmallest(1, "p").itertuples():
            way = "" if pd.isna(row.left_out_are) else f" ({row.left_out_are})"
            assert f"differ from the rest in {row.variable}{way}" in article.text


CHECKS = {
    "gimme": _networks,
    "prior": _held_out,
    "comparison": _comparison,
    "conditions": _comparison,
    "modulation": _modulation,
    "ergodicity": _ergodicity,
    "quality": _quality,
    "eeg": _eeg,
    "eegcomparison": _eeg_comparison,
    "profiles": _classes,
    "growth": _classes,
    "inclusion": _attrition,
    "attrition": _attrition,
}


def _probabilities(value, kind, name=""):
    """Yield every value in a summary or table that is named as a p, or as a q."""
    if isinstance(value, dict):
        for key, own in value.items():
            yield from _probabilities(own, kind, key)
    elif isinstance(value, list):
        for own in value:
            yield from _probabilities(own, kind, name)
    elif isinstance(value, int | float):
        words = re.sub("(?=[A-Z])", "_", name).lower().replace("p_fdr", "q").split("_")
        yield from [value] if kind in words else []


def _every_probability(article, analyses):
    """Each p of the text is a saved p, and each q a saved q."""
    paths = [own.path(name) for own in analyses for name in own.summary["Outputs"]]
    tables = [pd.read_csv(path, sep="\t") for path in paths if path.stat().st_size < 1e6]
    parts = [
        part
        for table in tables
        for _, part in (table.groupby("family") if "family" in table else [("", table)])
    ]
    # Among the many tests of a long table, any number would find its like.
    saved = [part.to_dict("list") for part in parts if len(part) <= 100]
    saved += [own.summary for own in analyses]
    known = {kind: list(_probabilities(saved, kind)) for kind in "pq"}
    text = re.sub(r"two-sided p . \S+|Ljung-Box, p < \S+", "", article.text)  # neither is saved
    for kind, sign, printed in re.findall(_PROBABILITY.format("[pq]"), text):
        assert any(_agrees(sign, printed, value) for value in known[kind]), (kind, printed)


def _everyone(first, articles):
    """Hold the first screen's counts to the record, and each step's to the flow."""
    used, given = set(), set()
    studies = [own for own in articles if Saved.of(own.out, own.stem, "study")]
    for article in articles:
        analyses = [own for own in Saved.find(article.out, failed=True) if own.stem == article.stem]
        for step in (step for own in analyses for step in own.summary.get("Participants", ())):
            assert f"{step['Step']} (n = {len(step['Used']):,})" in " ".join(article.drawn)
            assert not (step["LeftOut"] and "Nobody was left out" in first)
            if not studies or step["Step"] == "With usable data":
                used, given = used | {*step["Used"]}, given | {*step["Used"], *step["LeftOut"]}
    assert numbers("# (?:people were|person was) analysed", first) == [len(used)]
    if given - used:
        assert numbers("# (?:people were|person was) left out", first) == [len(given - used)]


def check_page(out):
    """Check all that a page says of its results; return the analyses that had a check."""
    (first, articles), checked = read_page(out), set()
    _everyone(first, articles)
    for article in articles:
        analyses = [own for own in Saved.find(out) if own.stem == article.stem]
        _every_probability(article, analyses)
        assert not re.search(r"\b(None|nan)\b", article.methods)
        for saved in (own for own in analyses if own.analysis in CHECKS):
            CHECKS[saved.analysis](article, saved)
            checked.add(saved.analysis)
    return checked
