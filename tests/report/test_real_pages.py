"""The pages of runs on real data say what their tables say: each count, p value and direction."""

import re
import shutil

import pandas as pd
import pytest

from bids_sgimme.cli import tools
from tests.report.pages import check_page, numbers, read_page

SCANS = ["--signal", "bold", "--tr", "tr", "--pool-trs", "--min-time", "300", "--resamples", "0"]
RUNS = ["discovery", "reversed", "sites", "diary"]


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
    calls["discovery"] += ["--no-subgroups", "--regions", *range(1, 25)]
    calls["reversed"] += ["--apply-from", root / "discovery", "--regions", *range(1, 25)]
    calls["sites"] += ["--split-by", "site", "--eii-repeats", "0", "--regions", *range(1, 9)]
    calls["diary"] += ["--subgroup-column", "group"]
    for name, (command, source, *flags) in calls.items():
        code = tools.main(list(map(str, [command, source, root / name, *flags, "--nprocs", 1])))
        assert code == (65 if name == "sites" else 0)  # PITT's scans are all too short
    return root, {"discovery": first, "reversed": second, "sites": sites}


@pytest.fixture(scope="module")
def pages(outputs):
    return {run: read_page(outputs[0] / run) for run in RUNS}


def analysed(pages, runs=RUNS):
    return [study for run in runs for study in pages[run][1] if study.saved("study")]


@pytest.mark.parametrize(
    ("run", "analysis"),
    list(zip(RUNS, ["comparison", "prior", "ergodicity", "gimme"], strict=True)),
)
def test_every_count_p_value_and_direction_is_that_of_the_tables(outputs, run, analysis):
    assert analysis in check_page(outputs[0] / run)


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
    listed = pd.concat(s.listed("Exclusions") for s in pages[run][1])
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


def test_a_comparison_gives_the_direction_of_the_data(pages, outputs):
    (study,) = pages["discovery"][1]
    tests = study.table("connections").query("tested == 'stage'")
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


def test_the_methods_speak_only_of_what_was_done(pages):
    (diary,) = pages["diary"][1]
    foreign = r"\b(scans?|regions?|sites?|motion|moved|subsamples?|repetition time|BOLD|[Aa]ny)\b"
    assert re.findall(foreign, diary.methods) == []
    for study in analysed(pages):
        assert not ("Whittle" in study.methods and "maximum likelihood" in study.methods)
        assert f"{len(study.table('people'))} " in study.methods.partition("Time series of")[2][:60]


def test_a_diary_leads_with_its_compliance(pages):
    first, (study,) = pages["diary"]
    table = study.table("compliance")
    counts = [table["n_answered"].sum(), table["n_prompts"].sum()]
    assert numbers("answered # of # prompts", first) == counts
    assert not re.search(r"\b(regions?|scans?)\b", study.text.replace("--regions", ""))


def test_sites_share_one_scale(pages):
    keys = [
        next(t for t in study.drawn if t.startswith("+")) for study in analysed(pages, ["sites"])
    ]
    assert len(keys) == 2 and keys[0] == keys[1]
    for name in ("heldout", "quality"):
        path = f".//figure[contains(@data-name, '_{name}')]//text/text()"
        first, second = (study.node.xpath(path) for study in analysed(pages, ["sites"]))
        assert first == second and any(re.fullmatch(r"[\d.]+", tick) for tick in first)
