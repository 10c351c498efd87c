"""What the tables and columns of latent profiles and trajectories mean."""

from bids_sgimme.io.glossary import Glossary

_TABLES = {
    "fit": "One row per model: its information criteria, how clearly it classifies people, its "
    "tests, and how many local optima it has.",
    "modes": "One row per class of every local optimum of every mixture.",
    "gaps": "The test that classes exist: one row per pair of neighbouring classes of each model.",
    "classes": "The chosen model's classes.",
    "bicclasses": "Where no gaps separate people: BIC's classes, a summary of a continuum and not "
    "kinds of people.",
    "members": "Each person's likeliest class; posterior_K is the probability of class K, and "
    "bic_posterior_K that of BIC's class K where those summarise a continuum.",
    "outcomes": "Each outcome's mean, or each level's proportion, in each class.",
    "contrasts": "The difference in each outcome between each two classes, class less other.",
    "tests": "The test that an outcome's BCH means are equal, among classes of five or more.",
    "regression": "Log odds of each class against the reference, per unit of each covariate.",
    "regressiontests": "The likelihood-ratio test that a covariate does not predict class, given "
    "the others: by the three-step method, among classes of five or more.",
    "prediction": "How well each outcome is predicted by the classes, and by what they were made "
    "from.",
    "exclusions": "Who was left out, of what, and why.",
}

_COLUMNS = {
    "structure": "Which variances the classes have, and which they share.",
    "n_classes": "Number of classes, K.",
    "chosen": "Whether this is the model that is described.",
    "lowest_bic": "Whether this is the model that BIC prefers.",
    "existence_p": "p value of the test for gaps, against the largest smaller model that was "
    "accepted. n/a where the test was not made.",
    "mahalanobis": "Distance between the two classes' centres, in SDs within classes.",
    "density_ratio": "Density midway between the two classes, over the harmonic mean of the "
    "densities at their centres. In one population it is 1 or more.",
    "gap_z": "The gap's z score against a flat density, before the comparison with simulated "
    "populations.",
    "gap_p": "One-sided p value of gap_z.",
    "bic_class": "Likeliest class in the model with the lowest BIC, whether or not its classes "
    "exist.",
    "n": "People: in the model or test, or assigned to the class.",
    "loglik": "Log-likelihood.",
    "n_parameters": "Free parameters.",
    "aic": "Akaike's information criterion. For all criteria, lower is better.",
    "bic": "Bayesian information criterion, with the number of people as the sample size.",
    "sabic": "BIC with (n + 2) / 24 as the sample size.",
    "caic": "Consistent AIC: BIC plus the number of parameters.",
    "icl": "Integrated completed likelihood: BIC plus twice the posteriors' summed entropy.",
    "entropy": "1 for a certain classification, 0 for none; n/a for one class.",
    "share_certain": "Share of people whose likeliest class has a posterior above 0.8.",
    "smallest_class": "People assigned to the smallest class.",
    "lrt": "Likelihood-ratio statistic against the model with one class fewer.",
    "lrt_p": "Bootstrap p value of lrt. It assumes normal classes, so skew alone makes it small. "
    "n/a where the test was not made.",
    "lrt_samples": "Bootstrap samples; drawing stops once the test can no longer reject at 5%.",
    "n_starts": "Random starts.",
    "starts_continued": "Starts that were run to the end: all, or in a large sample the best.",
    "starts_at_best": "Starts that reached the best optimum.",
    "starts_collapsed": "Starts that were rejected because a class's variance vanished.",
    "starts_unconverged": "Starts that ran out of steps.",
    "n_modes": "Number of distinct local optima that were found.",
    "gap": "Log-likelihood of the best optimum, less that of the second best.",
    "caution": "What speaks against the model, or why it could not be fitted.",
    "mode": "Rank of the local optimum, from 1.",
    "starts": "Starts that reached this optimum.",
    "class": "Class, from 1; n/a for a person without values.",
    "other": "The class that it is compared with.",
    "share": "The class's estimated share of people.",
    "expected": "Expected number of people.",
    "certainty": "Mean posterior of the people assigned to the class.",
    "mean": "The class's mean, in the data's units.",
    "partition": "The column of the members that holds these classes: class, or bic_class for a "
    "summary of a continuum.",
    "r2_classes": "Share of the outcome's variance that people's classes predict, leaving out each "
    "person in turn. Below 0, they predict worse than the mean.",
    "r2_indicators": "As r2_classes, for a linear regression on the indicators, or on people's "
    "own curves.",
    "variable": "The column of the data.",
    "level": "The category, where the column is text. A covariate's first is the baseline.",
    "method": "bch or draws for outcomes; three_step or one_step for regressions; growth, finite, "
    "kmeans or baseline for trajectories.",
    "estimate": "The estimate; n/a if it does not exist. A BCH proportion can lie outside 0 to 1.",
    "se": "Standard error; n/a for what is fixed or undetermined, or a BCH class under five.",
    "lower": "Lower end of the 95% interval.",
    "upper": "Upper end of the 95% interval.",
    "p": "Two-sided p value, uncorrected.",
    "p_fdr": "p, adjusted over the rows of its table by Benjamini and Hochberg's method.",
    "test": "Welch F for a mean, or chi-square (as Pearson's) for proportions.",
    "statistic": "The test statistic.",
    "df": "Degrees of freedom: of χ², of F's numerator, or of a difference's t.",
    "df2": "Degrees of freedom of F's denominator; n/a for χ².",
    "draws_skipped": "Draws that left the class under two members.",
    "reference": "The class that the log odds are against.",
    "separated": "Whether the estimate is infinite, because a covariate separates the class.",
    "ari": "Adjusted Rand index with the chosen classes: 1 if the same, about 0 by chance.",
    "excluded": "What was left out: the participant, a visit, or their part in the regression.",
    "reason": "Why it was left out.",
}


def _glossary(
    analysis: str, prefix: str, tables: dict[str, str], columns: dict[str, str]
) -> Glossary:
    """Add an analysis's own outputs to the common ones. Its files' suffixes take ``prefix``."""
    tables = _TABLES | tables
    return Glossary(analysis, tables, _COLUMNS | columns, {n: f"{prefix}{n}.tsv" for n in tables})


PROFILE_GLOSSARY = _glossary(
    "profiles",
    "profile",
    {
        "modes": "One row per class of every local optimum of every model. "
        "z_NAME is the class's mean of the indicator NAME, as a z-score.",
        "means": "The chosen profiles in the data's own units, with intervals.",
        "bicmeans": "The profiles of BIC's classes, where those summarise a continuum.",
        "flow": "How many people move from each class to each other class when a class is added.",
        "sensitivity": "The chosen model, refitted with other references or a restriction lifted.",
        "jointmeans": "The profiles of the unrestricted model of both modalities.",
        "jointflow": "How many people move from each chosen class to each other class of the "
        "joint model.",
    },
    {
        "model": "unrestricted, or restricted by fixed or equal parameters.",
        "like_class": "For the two best optima: the chosen model's class that this one matches.",
        "distance": "Root mean square difference from that class's means, in standard deviations.",
        "sd": "Standard deviation within the class, in the data's units.",
        "z": "The mean as a z-score, with reversed indicators turned around.",
        "z_se": "Standard error of z.",
        "residual_percent": "Variance within the class, as a percentage of the total.",
        "fixed": "Whether the mean was fixed.",
        "refit": "How the refit differs from the chosen model.",
        "bic_change": "Its BIC less the chosen model's.",
    },
)

_TERMS = {
    "intercept": "The class's mean value at the time origin. With the default origin, n/a if the "
    "class has no level then.",
    "slope": "Its mean change in one unit of time; for a curve, at the time origin.",
    "quadratic": "The coefficient of squared time.",
    "spline_1": "The coefficient of the spline's first further term; read the levels instead.",
    "spline_2": "The coefficient of the spline's second further term.",
}
_PARTS = {
    "se": "Standard error",
    "lower": "Lower end of the 95% interval",
    "upper": "Upper end of the 95% interval",
}

GROWTH_GLOSSARY = _glossary(
    "growth",
    "growth",
    {
        "methods": "What each of the four methods chose, and how it agrees with the first.",
        "levels": "Each class's mean at times at which that class was seen, where its curve lies "
        "within the range of the values.",
        "biclevels": "The levels of BIC's classes, where those summarise a continuum.",
        "effects": "How each covariate acts on the intercept and the slope, within classes.",
        "visits": "The visits that were modelled.",
    },
    {
        **_TERMS,
        **{f"{n}_{part}": f"{text} of the {n}." for n in _TERMS for part, text in _PARTS.items()},
        "curve": "The shape of the classes' means: linear, quadratic or spline.",
        "term": "What the covariate acts on: the intercept or the slope.",
        "first_time": "The earliest time at which the class has a level.",
        "first_level": "The class's mean value at first_time.",
        "last_time": "The latest time at which the class has a level.",
        "last_level": "The class's mean value at last_time.",
        "intercept_variance": "Variance of people's intercepts within the class.",
        "slope_variance": "Variance of people's slopes within the class.",
        "covariance": "Covariance of people's intercepts and slopes within the class.",
        "residual_variance": "Variance of visits about a person's own curve.",
        "within_ss": "For k-means: the sum of squares within clusters.",
        "silhouette": "For k-means: the mean silhouette; higher is better.",
        "sizes": "People in each class.",
        "finite_class": "Class in the finite mixture.",
        "kmeans_class": "Cluster by k-means of all visits; n/a for a person who missed one.",
        "baseline_class": "Cluster by k-means of the first visit; n/a for a person who missed it.",
        "time": "Of a level, the time as given. Of a visit, the time since the time origin.",
        "value": "The value that was followed.",
    },
)
