"""The outputs of the comparisons."""

from bids_sgimme.io.glossary import Glossary

_TABLES = {
    "comparison": "The test of each family of measures as a whole, and the effect that the sample "
    "had the power to find. The row 'connections' is the test of the whole network.",
    "connections": "The adjusted effect on every connection.",
    "summaries": "The adjusted effect on density, and on mean strength by region and by network.",
    "correlations": "The adjusted effect on plain correlations, as Fisher's z.",
    "measureeffects": "The adjusted effect on each person's measures, dimensions and "
    "autoregressions.",
    "prediction": "How well what was tested is predicted in people who were held out.",
    "sample": "The people compared, by group. Categories of fewer than five are not shown.",
    "uncompared": "People of the study who are not in a comparison, and why.",
    "matched": "The test of the whole network, repeated in people matched on head motion. Written "
    "only if motion goes with what is tested.",
}
_HEADINGS = {
    "n_tests": "Tests",
    "n_fdr": "Survive correction",
    "n_fwe": "With family-wise p ≤ α",
    "p_fwe": "p, family-wise",
}
_EFFECTS = {
    "tested": "What was tested: a phenotype, session or task, or a phenotype × either.",
    "first": "A region; at lag 1, the one that leads.",
    "second": "The other region.",
    "contrast": "Which group or condition is subtracted from which, or the unit of a score. A "
    "trend is the change per visit, and a curvature is positive where the course dips. A column "
    "measured at each visit is tested within people and between people.",
    "effect": "The least-squares coefficient, adjusted for the covariates.",
    "ci_low": "Lower end of the confidence interval, at the level 1 − alpha.",
    "ci_high": "Upper end of the confidence interval.",
    "d": "The standardised effect: the effect divided by the residual SD of the measure. For a "
    "score, it is the effect of one SD of the score.",
    "n_people": "Number of people in the test.",
    "n_tests": "Number of tests in the family.",
    "n_fdr": "Number of tests with q of alpha or less.",
    "q": "p adjusted for the false discovery rate of its family.",
}
_COLUMNS = _EFFECTS | {
    "family": "connections, summaries, correlations, measures, dimensions or autoregressions.",
    "measure": "A column of measures.tsv or dimensions.tsv, or the variable of an autoregression.",
    "p": "For one effect, the two-sided p value, uncorrected. For a whole family or a prediction, "
    "the permutation p value.",
    "se": "Sandwich standard error, which allows for unequal variances and for relatives.",
    "t": "effect / se.",
    "df": "Degrees of freedom of t (Satterthwaite's).",
    "p_fwe": "p corrected for its whole family, by permutation of the largest |t|.",
    "n_fwe": "Number of tests with p_fwe of alpha or less.",
    "detectable_effect": "The effect on one measure that the sample had 80% power to find, after "
    "family-wise correction.",
    "detectable_d": "detectable_effect, standardised as d is.",
    "detectable_path": "The weight of a path in the series that would cause detectable_effect.",
    "summary": "density, mean strength, strength, in- or out-strength, or within or between "
    "networks.",
    "of": "The region, the network or the pair of networks.",
    "folds": "How many sets of people were held out in turn, and whether they are whole sites.",
    "metric": "AUC for groups, r for a score, or accuracy in ordering a person's two scans.",
    "score": "The value of the metric in the people who were held out.",
    "variable": "A column that was used.",
    "category": "One of the column's values; n/a for a number.",
    "group": "The group, or everyone.",
    "n": "Number of people.",
    "mean": "The mean in the group.",
    "sd": "The standard deviation in the group.",
    "motion": "The column of head motion.",
    "motion_p": "p value of the association between what is tested and the ranks of motion.",
    "r": "Correlation of the effects in the matched people with those in everyone.",
    "reason": "Why the person was left out.",
}

GLOSSARY = Glossary("comparison", _TABLES, _COLUMNS, headings=_HEADINGS)

CONDITIONS_GLOSSARY = Glossary(
    "conditions",
    _TABLES
    | {
        "reliability": "Each connection's test–retest reliability across the conditions.",
        "agreement": "For each two conditions, whether people and their subgroups are recognised.",
        "course": "The mean of the three clearest connections, by group and condition.",
        "regions": "The regions that every condition has.",
    },
    _COLUMNS
    | {
        "first": "A region (at lag 1, the one that leads); in agreement.tsv, a condition.",
        "second": "The other region or condition.",
        "condition": "The session, task or phase.",
        "se": "Standard error: of an effect, by the sandwich; in course.tsv, of the mean.",
        "icc": "ICC(3,1): consistency, which a change common to everyone does not lower.",
        "icc_agreement": "ICC(2,1): absolute agreement.",
        "recognised": "Share of scans that are most like their owner's in the other condition.",
        "chance": "The share that chance would recognise.",
        "subgroups_first": "Subgroups found in the first condition; 1 if there is no evidence.",
        "subgroups_second": "Subgroups found in the second.",
        "adjusted_rand": "Agreement of the two conditions' subgroups: 1 if the same, about 0 by "
        "chance; n/a without any.",
        "network": "The region's network, if the atlas gives one.",
    }
    | {axis: f"MNI {axis} of the region's centre, in mm." for axis in "xyz"},
    headings={"adjusted_rand": "Agreement of subgroups", "icc_agreement": "Absolute agreement"},
)

SCREEN_GLOSSARY = Glossary(
    "screen",
    {
        "associations": "Exploratory, without --test: each connection against each phenotype, "
        "adjusted. Each phenotype is one family, of which the 2,000 smallest p are listed.",
        "screened": "Each phenotype of that screen, with its findings or why it was not tested.",
    },
    _EFFECTS
    | {
        "source": "A region. At lag 1 it leads; at lag 0 the order says nothing of direction.",
        "target": "The other region.",
        "variable": "The phenotype.",
        "test": "The test that was made.",
        "effect_name": "difference, between groups, or slope, per unit of a score.",
        "p": "Two-sided p value, uncorrected.",
        "higher_in": "The group in which the strength is more positive. For a negative "
        "connection, that is the group in which it is weaker. n/a for a score.",
        "smallest_q": "The smallest q of the family.",
        "adjusted_for": "The covariates.",
        "not_tested": "Why no test was made.",
    },
    headings=_HEADINGS | {"variable": "Phenotype", "source": "Between", "target": "And"},
)

REPLICATION_GLOSSARY = Glossary(
    "replication",
    {
        "applied": "Each new person's subgroup and fit under the discovery's model (--apply-from).",
        "strengths": "Each new person's strength on every connection, by the discovery's model.",
        "sharedreplication": "Whether each of the discovery's shared connections recurs.",
        "effectreplication": "Whether each effect that survived correction in the discovery "
        "recurs.",
        "patternreplication": "Whether each of the discovery's contrasts recurs as a whole "
        "pattern.",
    },
    _EFFECTS
    | {
        "subgroup": "The likeliest of the discovery's subgroups; n/a if the series are unusable.",
        "probability": "The probability of that subgroup.",
        "log_likelihood": "Log-likelihood of the person's series under the model, per time point.",
        "discovery": "The mean strength, or the effect, in the discovery sample.",
        "effect": "The mean strength, or the effect, in the new people.",
        "r": "Correlation of the two samples' effects, over all connections.",
        "p": "One-sided p value, in the discovery's direction.",
        "detectable_d": "The d of the pattern that this sample had 80% power to find.",
        "discovered": "Whether the discovery found this contrast. If not, it has no p here.",
        "replicated": "Whether q is alpha or less.",
        "reversed": "Whether it has the other sign here, with a two-sided q of alpha or less.",
    },
    headings={"effect": "Here", "replicated": "Recurs", "r": "r of effects"},
)
