"""The report's chapters on comparisons, and on the screen."""

import pandas as pd

from bids_sgimme.comparison import findings
from bids_sgimme.comparison.glossary import CONDITIONS_GLOSSARY, GLOSSARY, SCREEN_GLOSSARY
from bids_sgimme.comparison.plots import MEASURE, as_edges, sketch_course, sketch_effect_matrix
from bids_sgimme.core.confounds import confound_of
from bids_sgimme.gimme.plots.connections import scale_for
from bids_sgimme.gimme.plots.drawing import Drawing
from bids_sgimme.io.derivatives import Saved
from bids_sgimme.report.blocks import Chapter, Listing, Picture, listing, sketched
from bids_sgimme.report.reporter import in_every_study
from bids_sgimme.report.wording import counted, joined, p_equals

MAX_LISTED, MAX_CONTRASTS_DRAWN, MAX_UNCORRECTED, MAX_LEADS = 20_000, 6, 15, 6
#: The colours of effects run at least to this d.
MIN_SCALE = 0.1
TEXT = (
    *("tested", "first", "second", "contrast", "of", "measure"),
    *("category", "group", "condition", "higher_in"),
)
_EFFECT = ("contrast", "effect", "ci_low", "ci_high", "d", "p", "q")
_TABLES = ("comparison", "connections", "summaries", "prediction", "sample")
_OPTIONAL = ("matched", "course", "measureeffects")
_HOW_TO_READ = (
    "The test of the whole network answers the question. The other families of measures are not "
    "corrected for it or for each other. A higher strength is a more positive one, so a negative "
    "connection is weaker where it is higher. For a contrast A − B, a positive effect means higher "
    "in A."
)


def listing_by_p(caption: str, table: pd.DataFrame, headings: dict[str, str]) -> Listing:
    """List tests, the clearest first, as many as a page has room for."""
    if len(table) > MAX_LISTED:
        caption += f", the {MAX_LISTED:,} clearest of {len(table):,}"
    return listing(caption, table.sort_values("p", kind="stable")[:MAX_LISTED], headings)


def _sample(table: pd.DataFrame) -> Listing:
    """Set the groups side by side."""
    rows = table["variable"] + (": " + table["category"]).fillna("")
    cells = [
        str(row.n) if pd.isna(row.mean) else f"{row.mean:.4g} ({row.sd:.3g})"
        for row in table.itertuples()
    ]
    wide = pd.DataFrame({"row": rows, "group": table["group"], "cell": cells})
    groups = table["group"].unique().tolist()
    wide = wide.pivot(index="row", columns="group", values="cell").loc[rows.unique(), groups]
    wide = wide.set_axis(list(map(str, range(len(groups)))), axis=1).reset_index()
    return listing(
        "The sample: counts, or mean (SD)",
        wide,
        dict(zip(wide, ["Variable", *groups], strict=True)),
    )


def _largest_effects(connections: pd.DataFrame) -> "pd.Series[float]":
    return connections["d"].abs().fillna(0).groupby(connections["tested"]).max()


def effect_pictures(
    saved: Saved, connections: pd.DataFrame, name: str, differ: bool, limit: float
) -> list[Picture]:
    """Draw each contrast. If the networks ``differ`` only as a whole, show where they do most.

    The scale runs to an effect of ``limit``, the largest in any study.
    """
    alpha = saved.summary["Alpha"]
    regions, pictures = saved.summary["Variables"], []
    clearest = connections.groupby("contrast", sort=False)["p"].min().nsmallest(MAX_CONTRASTS_DRAWN)
    limit = scale_for([MIN_SCALE, limit])
    for k, contrast in enumerate(clearest.index, 1):
        own = connections[connections["contrast"] == contrast]
        found = own[own["q"] <= alpha].sort_values("p", kind="stable")
        caption = f"Contrast {contrast}: the connections with q ≤ {alpha:g}."
        if found.empty and differ:
            found = own.nsmallest(MAX_UNCORRECTED, "p")
            caption = f"Contrast {contrast}: the clearest connections; none survives correction."
        if len(found):
            edges, drawing = as_edges(found), Drawing(saved)
            pictures.append(
                drawing.connections(f"{name}brain{k}", caption, edges, measure=MEASURE, scale=limit)
            )
        for lag in own["lag"].unique():
            sketch = sketch_effect_matrix(own, regions, lag, alpha, limit)
            kind = "lagged" if lag else "contemporaneous"
            caption = f"Contrast {contrast}: every {kind} connection. Dots mark q ≤ {alpha:g}."
            pictures.append(sketched(f"{name}matrix{k}lag{lag}", caption, sketch))
    return pictures


def _course_pictures(saved: Saved, course: pd.DataFrame, name: str) -> list[Picture]:
    pictures = []
    for k, (_, own) in enumerate(course.groupby(["first", "second", "lag"], sort=False), 1):
        title = findings.connection_name(next(own.itertuples()))
        sketch = sketch_course(own, saved.summary["Conditions"], title)
        caption = f"{title}: the unadjusted mean of those who have each condition, ± one SE."
        pictures.append(sketched(f"{name}course{k}", caption, sketch))
    return pictures


def _listings(tables: dict[str, pd.DataFrame]) -> list[Listing]:
    headed, effect = GLOSSARY.headed, (*_EFFECT, "p_fwe")
    tests = headed(
        *("family", "n_tests", "p", "n_fdr", "n_fwe", "detectable_effect", "detectable_d")
    )
    prediction = headed("family", "contrast", "folds", "metric", "score", "p", family="From")
    listings = [
        _sample(tables["sample"]),
        listing("Each family of measures, tested as a whole", tables["comparison"], tests),
        listing_by_p(
            "Connections", tables["connections"], headed("first", "second", "lag", *effect)
        ),
        listing_by_p(
            "Summaries of the network", tables["summaries"], headed("summary", "of", *effect)
        ),
    ]
    if "measureeffects" in tables:
        headings = headed("family", "measure", *effect)
        listings.append(listing_by_p("Measures of each person", tables["measureeffects"], headings))
    return [*listings, listing("Prediction in people held out", tables["prediction"], prediction)]


def _chapter(saved: Saved, tested: str, tables: dict[str, pd.DataFrame], name: str) -> Chapter:
    about, alpha = saved.summary["Tests"][tested], saved.summary["Alpha"]
    families, connections = tables["comparison"].set_index("family"), tables["connections"]
    whole = families.loc["connections"]
    differ, found, cautions = whole["p"] <= alpha, [], []
    for _, row in tables.get("matched", pd.DataFrame()).iterrows():
        sentence = findings.matched_finding(tested, row)
        if differ and not row["p"] <= alpha:
            cautions.append(f"{sentence} Motion may explain the finding, or too few may be left.")
        else:
            found.append(sentence)
    if "measureeffects" in tables:
        found += findings.measure_findings(about, families, tables["measureeffects"], alpha)
    largest = pd.concat(in_every_study(saved, "connections", _largest_effects))
    limit = largest[largest.index.isin(connections["tested"])].max()
    pictures = effect_pictures(saved, connections, name, differ, limit)
    if differ and "course" in tables:
        shown = connections.loc[connections["q"] <= alpha, ["first", "second", "lag"]]
        course = tables["course"].merge(shown.drop_duplicates())
        pictures = _course_pictures(saved, course, name) + pictures
    return Chapter(
        title=f"Comparison: {tested}",
        verdicts=[findings.verdict(about, whole, connections, alpha)],
        findings=[
            findings.single_connections(whole, connections, alpha),
            *found,
            findings.other_families(families, tables["prediction"]),
            *about["Notes"],
        ],
        cautions=cautions,
        text=_HOW_TO_READ,
        pictures=pictures,
        listings=_listings(tables),
        key_figures={tested: p_equals(whole["p"])},
    )


def chapters(saved: Saved) -> list[Chapter]:
    """Return a chapter for each question."""
    tables = {name: saved.table(name, TEXT) for name in (*_TABLES, *filter(saved.has, _OPTIONAL))}
    return [
        _chapter(
            saved,
            tested,
            {name: table[table["tested"] == tested] for name, table in tables.items()},
            f"comparison{k}",
        )
        for k, tested in enumerate(saved.summary["Tests"], 1)
    ]


def condition_chapters(saved: Saved) -> list[Chapter]:
    """Return the chapters on the changes between conditions, and on reliability."""
    reliability, agreement = (saved.table(name, TEXT) for name in ("reliability", "agreement"))
    headed = CONDITIONS_GLOSSARY.headed
    pairs = headed("first", "second", "n_people", "recognised", "chance", "adjusted_rand")
    icc = headed("first", "second", "lag", "icc", "ci_low", "ci_high", "icc_agreement")
    listings = [
        listing("Each two conditions", agreement, pairs),
        listing("Reliability by connection", reliability.nlargest(MAX_LISTED, "icc"), icc),
    ]
    finding = findings.reliability_finding(reliability, agreement)
    return [
        *chapters(saved),
        Chapter(title="Test–retest reliability", findings=[finding], listings=listings),
    ]


def _screen_finding(count: int, leads: list[str], alpha: float) -> str:
    screen = f"exploratory screen of {counted(count, 'phenotype')}"
    if not leads:
        return (
            f"An {screen} found no connection that goes with any. Use --test to ask a question, "
            "and to learn what could have been shown."
        )
    more = [f"{len(leads) - MAX_LEADS} more"] if len(leads) > MAX_LEADS else []
    return (
        f"In an {screen}, some connection goes with {joined(leads[:MAX_LEADS] + more)}. One "
        f"phenotype in {1 / alpha:.0f} does so by chance; use --test to ask a question."
    )


def screen_chapters(saved: Saved) -> list[Chapter]:
    """Return the chapter on the exploratory screen."""
    screened = saved.table("screened", ("adjusted_for", "not_tested"))
    screened = screened.sort_values("smallest_q", kind="stable")
    tested = screened[screened["not_tested"].isna()]
    if tested.empty:
        return []
    leads = tested["variable"][tested["n_fdr"] > 0].tolist()
    kinds = sorted({kind for name in leads if (kind := confound_of(name))})
    text = "Each phenotype is a family of its own, adjusted as the first table says."
    text += f" Networks go with {joined(kinds)}, so adjusting matters here." if kinds else ""
    headed = SCREEN_GLOSSARY.headed
    columns = headed("variable", "n_people", "n_fdr", "smallest_q", "adjusted_for", "not_tested")
    tests = saved.table("associations", TEXT).fillna({"higher_in": ""})
    listings = [
        listing("Phenotypes", screened.fillna({"adjusted_for": "", "not_tested": ""}), columns),
        listing_by_p(
            "Associations",
            tests,
            headed("variable", "source", "target", "lag", *_EFFECT, "higher_in"),
        ),
    ]
    finding = _screen_finding(len(tested), leads, saved.summary["Alpha"])
    return [Chapter(title="Exploratory screen", findings=[finding], text=text, listings=listings)]
