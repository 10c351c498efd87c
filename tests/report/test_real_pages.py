"""The pages of runs on real data say what their tables say: each count, p value and direction."""

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest

from bids_sgimme.cli import tools
from bids_sgimme.io.derivatives import Saved

READ = """() => {
    const texts = (selector, root) => all(selector, root).map((node) => node.textContent.trim());
    const table = (root) => [texts("th", root), rows(root)];
    const studies = all("article").map((article) => [article.dataset.name, {
        verdicts: Object.fromEntries(all(".verdict", article).map((own) =>
            [one(".question", own).textContent, texts(".answer, .evidence", own).join(" ")])),
        sentences: texts(".answer, .evidence, .finding, .caution", article),
        tables: Object.fromEntries(all("details.listing", article).reverse().map((listing) =>
            [one("summary", listing).firstChild.textContent.trim(), table(listing)])),
        methods: texts(".methods .text p", article).join(" "),
        drawn: texts("figure text", article),
    }]);
    return [one("header").innerText, Object.fromEntries(studies)];
}"""
SCANS = ["--signal", "bold", "--tr", "tr", "--pool-trs", "--min-time", "300", "--resamples", "0"]
RUNS = ["discovery", "reversed", "sites", "diary"]


@dataclass
class Study:
    """One study's part of a page, and its saved results."""

    out: Path
    name: str
    verdicts: dict
    sentences: list
    tables: dict
    methods: str
    drawn: list

    def saved(self, analysis):
        return Saved.of(self.out, f"group/{self.name}", analysis)

    def table(self, name):
        path = self.out / f"group/{self.name}_{name}.tsv"
        return pd.read_csv(path, sep="\t", dtype={"participant_id": str})

    def listed(self, caption):
        return pd.DataFrame(self.tables[caption][1], columns=self.tables[caption][0])

    def said(self, part):
        (answer,) = (text for question, text in self.verdicts.items() if part in question)
        return answer


def numbers(pattern, text):
    """Return the numbers that a pattern with # in their places finds."""
    found = re.search(pattern.replace("#", r"(-?\d[\d,]*(?:\.\d+)?(?:e-\d+)?|none|all)"), text)
    assert found, f"{pattern!r} is not in {text!r}"
    return [
        float(n.replace(",", "").replace("none", "0").replace("all", "inf")) for n in found.groups()
    ]


def rounded(value):
    """Probabilities are printed with at least two digits, or with one below 1e-10."""
    return pytest.approx(value, rel=0.05, abs=0)


def sample(shared, folder, people):
    folder.mkdir()
    for name in people["participant_id"]:
        shutil.copy(shared / f"data/abide_cc200/series/{name}.npy", folder)
    people.to_csv(folder / "participants.tsv", sep="\t", index=False, na_rep="n/a")
    return folder


@pytest.fixture(scope="module")
def outputs(shared, tmp_path_factory):
    """ABIDE with missing values, a replication with swapped labels, sites apart, and a diary."""
    root = tmp_path_factory.mktemp("real")
    people = pd.read_csv(shared / "data/abide_cc200/series/participants.tsv", sep="\t")
    people["stage"] = (people["age"] > 15).map({True: "older", False: "younger"})
    first, second = people[::2].copy(), people[1::2].copy()
    first["diagnosis"] = first["diagnosis"].mask(first["age"].rank() <= 23)
    second["stage"] = second["stage"].map({"older": "younger", "younger": "older"})
    sites = people[people["site"].isin(["USM", "YALE", "PITT"])]
    tests = ["--test", "stage", "diagnosis", "--permutations", "499"]
    calls = {
        "discovery": ["fit", sample(shared, root / "first", first), *SCANS, *tests],
        "reversed": ["fit", sample(shared, root / "second", second), *SCANS],
        "sites": ["ergodicity", sample(shared, root / "three", sites), *SCANS, "--as-published"],
        "diary": ["fit", shared / "data/diaries/rowland2020.csv", "--resamples", "0"],
    }
    calls["reversed"] += ["--apply-from", root / "discovery"]
    calls["sites"] += ["--split-by", "site", "--eii-repeats", "19", "--regions", *range(1, 13)]
    calls["diary"] += ["--subgroup-column", "group"]
    for name, (command, source, *flags) in calls.items():
        code = tools.main(list(map(str, [command, source, root / name, *flags, "--nprocs", 1])))
        assert code == (65 if name == "sites" else 0)  # PITT's scans are all too short
    return root, {"discovery": first, "reversed": second, "sites": sites}


@pytest.fixture(scope="module")
def pages(outputs, chromium):
    found = {}
    for run in RUNS:
        chromium.open(outputs[0] / run / "report.html")
        first, studies = chromium.run(READ)
        found[run] = first, [Study(outputs[0] / run, name, **own) for name, own in studies.items()]
    return found


def analysed(pages, runs=RUNS):
    return [study for run in runs for study in pages[run][1] if study.saved("study")]


@pytest.mark.parametrize("run", RUNS[:3])
def test_everyone_is_counted_once_as_analysed_or_left_out(pages, outputs, run):
    (first, _), given = pages[run], set(outputs[1][run]["participant_id"])
    used = {
        who for study in analysed(pages, [run]) for who in study.table("people")["participant_id"]
    }
    assert numbers("# people were analysed", first) == [len(used)]
    assert numbers("# people were left out", first) == [len(given - used)]
    by_cause = re.findall(r"Left out, (\d+) (?:person|people)", first)
    assert sum(map(int, by_cause)) == len(given - used) and "Nobody was left out" not in first
    listed = pd.concat(s.listed("Exclusions") for s in pages[run][1] if "Exclusions" in s.tables)
    assert set(listed.loc[listed["Left out"] == "person", "Person"]) == given - used


def test_those_whom_a_test_drops_are_on_the_first_screen_in_the_flow_and_in_the_table(
    pages, outputs
):
    first, (study,) = pages["discovery"]
    people = (
        outputs[1]["discovery"]
        .set_index("participant_id")
        .loc[study.table("people")["participant_id"]]
    )
    lacking = people.index[people["diagnosis"].isna()]
    assert numbers("Left out of “Test of diagnosis”, # people", first) == [len(lacking)] != [0]
    table = study.table("exclusions")
    assert set(table.loc[table["analysis"] == "Test of diagnosis", "participant_id"]) == set(
        lacking
    )
    assert f"Test of diagnosis (n = {len(people) - len(lacking)})" in study.drawn
    assert numbers("; # people", study.said("by diagnosis")) == [len(people) - len(lacking)]
    assert re.search(r"of diagnosis” differ from the rest in [^.]*age \(lower\)", first)


def test_shared_connections_are_those_of_the_paths_with_their_ends_and_weights(pages):
    for study in analysed(pages, ["discovery", "sites", "diary"]):
        paths = study.table("paths").query("level == 'group' and source != target")
        means = paths.groupby(["source", "target", "lag", "direction"])["beta_std"].mean()
        listed = study.listed("Shared connections").astype({"Lag": int})
        listed = listed.set_index(["From", "To", "Lag", "Direction"])["Mean standardised weight"]
        assert listed.astype(float).to_dict() == pytest.approx(means.to_dict(), abs=0.001)
        said = study.said("Which connections")
        count, supported = numbers("shares # connections?, # with", said)
        assert (count, min(supported, count)) == (
            len(means),
            sum(k[3] == "supported" for k in means.index),
        )
        lagged, negative = sum(key[2] > 0 for key in means.index), (means < 0).sum()
        assert numbers("# contemporaneous and # lagged; # positive and # negative", said) == [
            count - lagged,
            lagged,
            count - negative,
            negative,
        ]


def test_held_out_prediction_is_that_of_its_table(pages):
    for study in analysed(pages, ["discovery", "reversed", "diary"]):
        table, said = study.table("heldout").dropna(), study.said("own network")
        better = (table["r2_own"] > table["r2_group"]).sum()
        assert numbers("for # of # people", said) == [better, len(table)]
        means = [table["r2_own"].mean(), table["r2_group"].mean()]
        assert numbers("R² is #, and # for", said) == pytest.approx(means, abs=0.001)


def test_fit_is_counted_among_those_who_were_rated(pages):
    for study in analysed(pages, ["sites", "diary"]):
        fit, text = study.table("fit"), " ".join(study.sentences)
        rated = fit.dropna(subset=["rmsea", "cfi"])
        poor = ((rated["rmsea"] > 0.08) & (rated["cfi"] < 0.9)).sum()
        if len(rated) == len(fit):
            assert numbers("of # people, and poorly for #", text) == [len(fit), poor]
        elif len(rated):
            assert numbers("rated for # of # people.*?poor for #", text) == [
                len(rated),
                len(fit),
                poor,
            ]
        else:
            assert "Nobody's fit can be rated." in text


def test_a_comparison_gives_its_tables_p_and_counts_and_the_direction_of_the_data(pages, outputs):
    (study,) = pages["discovery"][1]
    whole = study.table("comparison").query("family == 'connections'").set_index("tested")
    for tested, row in whole.iterrows():
        said = study.said(f"by {tested}")
        assert numbers("p = #", said) == [rounded(row["p"])]
        assert said.startswith("Yes") == (row["p"] <= 0.05)
    tests = study.table("connections").query("tested == 'stage'")
    counts = numbers("Of # tests of single connections, # survive", " ".join(study.sentences))
    assert counts == [len(tests), (tests["q"] <= 0.05).sum()]
    first, second, high = re.search(
        r"(\w+) – (\w+) is higher in (\w+)", study.said("by stage")
    ).groups()
    assert (first, second) == tuple(tests.loc[tests["p"].idxmin(), ["first", "second"]])
    strengths = study.table("strengths").merge(outputs[1]["discovery"])
    assert strengths.groupby("stage")[f"{first} -- {second}"].mean().idxmax() == high


def test_a_replication_counts_the_discoverys_connections_and_calls_a_reversal_so(pages):
    (discovery,), (study,) = pages["discovery"][1], pages["reversed"][1]
    shared = numbers("shares # connections", discovery.said("Which connections"))
    counts = numbers("# of the discovery's #", study.said("shared connections"))
    assert counts == [study.table("sharedreplication")["replicated"].sum(), *shared]
    row = study.table("patternreplication").set_index("tested").loc["stage"]
    assert row["d"] < 0 and "reversed" in study.said("effect of stage")
    assert numbers("d = #", study.said("effect of stage")) == [pytest.approx(row["d"], abs=0.005)]
    assert "Benjamini" in (study.out / "logs/CITATION.bib").read_text(encoding="utf-8")


def test_ergodicity_gives_its_tables_answer(pages):
    for study in analysed(pages, ["sites"]):
        row, said = study.table("ergodicity").iloc[0], study.said("describe everyone")
        assert said.startswith("No:") == (row["differences"] in ("network", "both"))
        expected = [rounded(row["split_half_r"]), rounded(row["split_half_p"]), row["n_people"]]
        assert numbers("r = #, p = #, # people", said) == expected


def _probabilities(value, kind, name=""):
    """Yield every value in a summary or table that is named as a p, or as a q."""
    if isinstance(value, dict):
        for key, own in value.items():
            yield from _probabilities(own, kind, key)
    elif isinstance(value, list):
        for own in value:
            yield from _probabilities(own, kind, name)
    elif isinstance(value, int | float) and kind in re.sub("(?=[A-Z])", "_", name).lower().split(
        "_"
    ):
        yield value


def test_every_p_is_a_saved_p_and_every_q_a_saved_q(pages):
    checked = 0
    for study in analysed(pages):
        files = [
            path for path in study.out.glob(f"group/{study.name}_*") if path.stat().st_size < 9000
        ]
        saved = [
            pd.read_csv(path, sep="\t").to_dict("list") for path in files if path.suffix == ".tsv"
        ]
        saved += [
            json.loads(path.read_text())
            for path in study.out.glob(f"group/{study.name}_*summary.json")
        ]
        text = re.sub(r"two-sided p = \S+", "", " ".join(study.sentences))  # of a reversal
        for kind, value in re.findall(r"\b([pq]) = (\d[\d.]*(?:e-\d+)?)", text):
            assert float(value.rstrip(".")) in list(map(rounded, _probabilities(saved, kind)))
            checked += 1
    assert checked > 20


def test_the_methods_speak_only_of_what_was_done(pages):
    (diary,) = pages["diary"][1]
    foreign = r"\b(scans?|regions?|sites?|motion|moved|resamples?|repetition time|BOLD|[Aa]ny)\b"
    assert re.findall(foreign, diary.methods) == []
    for study in analysed(pages):
        assert not ("Whittle" in study.methods and "maximum likelihood" in study.methods)
        assert f"{len(study.table('people'))} " in study.methods.split(". ")[0]


def test_a_diary_leads_with_its_compliance(pages):
    first, (study,) = pages["diary"]
    table = study.table("compliance")
    counts = [table["n_answered"].sum(), table["n_prompts"].sum()]
    assert numbers("answered # of # prompts", first) == counts
    assert not re.search(
        r"\b(regions?|scans?)\b", " ".join(study.sentences).replace("--regions", "")
    )


def test_sites_share_one_scale(pages):
    keys = [
        next(t for t in study.drawn if t.startswith("+")) for study in analysed(pages, ["sites"])
    ]
    assert len(keys) == 2 and keys[0] == keys[1]
