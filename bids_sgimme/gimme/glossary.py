"""The outputs of S-GIMME."""

from bids_sgimme.io.glossary import Glossary
from bids_sgimme.settings.model import MAX_LAGS

#: What the refined search's similarity measures, and each choice of ``--similarity``.
SIMILARITIES = {
    "strengths": "How alike two people's departures from the mean strengths are",
    "paths": "The number of significant, equally signed paths that two people share",
    "correlations": "The correlation of two people's lag-0 correlations",
    "lagged correlations": "The correlation of two people's lag-0 and lag-1 correlations",
}


def _matrix_endings(*statistics: str) -> dict[str, str]:
    return {
        f"{stat}{lag}": f"stat-{stat}_desc-lag{lag}_relmat.tsv"
        for stat in statistics
        for lag in range(MAX_LAGS + 1)
    }


#: What the hierarchical model gives, whether it is fitted or taken as a prior.
PRIOR_GLOSSARY = Glossary(
    "prior",
    tables={
        "networks": "Everyone's estimate and 95% interval on every connection, from the "
        "hierarchical model. Past a million rows, with more connections than people, each person "
        "has matrices instead.",
        "distinctive": "Each person's connections, ten at most, whose interval lies furthest from "
        "the group's value.",
        "heldout": "How well each person's network, and the group's, predict the last third of "
        "their series when estimated without it.",
        "measures": "One row per person: counts of drawn paths (n_paths, path_density), and "
        "strengths, centrality and inertia from all connections.",
        "dimensions": "Each person's score on the dimensions along which people differ reliably.",
    },
    columns={
        "estimate": "At lag 0, the partial correlation of the two (of their innovations, where "
        "lags are described). At a lag, and for an input, the standardised weight of first in "
        "predicting second. n/a where one of them never varied.",
        "ci_low": "Lower end of the 95% interval.",
        "ci_high": "Its upper end.",
        "group": "The group's value.",
        "r2_own": "Share of the variance that the person's own network explains from the other "
        "variables, the inputs and, where lags are described, the past.",
        "r2_group": "The same for the group's network.",
        "forecast_r2_own": "Share of the variance that it explains from the past and the inputs.",
        "forecast_r2_group": "The same for the group's network.",
        "first": "One of the two variables; at a lag, the earlier.",
        "second": "The other.",
    },
    endings=_matrix_endings("estimate", "se"),
)

GLOSSARY = Glossary(
    "gimme",
    tables={
        **PRIOR_GLOSSARY.tables,
        "paths": "One row per person and free path.",
        "patterns": "How each connection changes along those dimensions.",
        "fit": "How well each person's model fits.",
        "subgroups": "Each analysed person's subgroup.",
        "weights": "Everyone's weight on all shared paths of a search that saw no given labels.",
        "strengths": "Everyone's strength on every connection, unpooled, for tests. A column "
        "'A -- B' is a pair within a time point, and 'A -> B' a lag of one.",
        "reliability": "The connections of the strengths, in the order of their columns.",
        "membership": "How often each person fell in each subgroup under resampling.",
        "stability": "How well each subgroup came back under resampling.",
        "selection": "How often each person's paths were chosen under resampling.",
        "consensus": "The same, as means over everyone.",
        "confounds": "Whether motion, scan length, site or session explains the subgroups.",
        "phenotypes": "Each phenotype compared between the subgroups.",
        "whiteness": "Tests of each person's residuals for autocorrelation.",
        "unmodelled": "People of the study whom this model cannot take, and why.",
        "covariances": "One row per person and residual covariance (--model).",
        "responses": "Each person's response to each kind of event (--convolve).",
        "loadings": "Each person's measurement model (--latent).",
        "miiv": "The paths between factors, by model-implied instrumental variables (--latent).",
        "solutions": "Each person's distinct solutions (--multiple-solutions).",
        "alternatives": "The paths of each of those solutions.",
        "predicted": "One person's predicted series, runs one after the other (--save-series).",
        "residuals": "One person's series less the predictions (--save-series).",
        "simulated": "A series drawn from one person's model (--save-series).",
    },
    columns={
        **PRIOR_GLOSSARY.columns,
        "level": "Who has the path: the whole group, the person's subgroup, or the individual.",
        "direction": "supported, if there is evidence that the path runs from source to target; or "
        "undetermined, if it may as well run the other way.",
        "reliability": "Split-half reliability of people's differences in this strength.",
        "beta": "beta_std times the target's standard deviation over the source's.",
        "beta_std": "Standardised weight. In the default, that of an undetermined pair is its "
        "partial correlation.",
        "se": "Standard error of beta_std; in the default, its posterior standard deviation, and "
        "n/a for individual paths. If the published search was asked for, given but too small, "
        "since it does not allow for the search.",
        "z": "beta_std / se.",
        "p": "Two-sided probability, uncorrected.",
        "status": "How the person's search ended.",
        "n_pairs": "Usable pairs of consecutive time points.",
        "n_effective": "What n_pairs are worth after filtering and denoising; tests use it.",
        "walktrap": "In the published search, the person's Walktrap cluster, used or not.",
        "probability": "Share of resamples that put the person in this subgroup.",
        "partition": "subgroup; or walktrap, for clusters that are not used as subgroups.",
        "label": "The subgroup or cluster.",
        "n_people": "People who count here.",
        "stability": "Mean Jaccard index with the matching cluster of a resample.",
        "found": "1 if the search on all the data chose the path; as a mean, the share of people.",
        "selected": "Share of resamples that chose the path.",
        "reversed": "Share of resamples that chose the opposite path; n/a for a lagged one.",
        "confound": "motion, scan length, site or session.",
        "variable": "The column that was tested.",
        "test": "The test, or why none was made.",
        "effect_name": "The measure of effect size.",
        "effect": "Effect size. For rho, two categories are coded 0 and 1 in sorted order.",
        "q": "p adjusted for the false discovery rate over the whole table.",
        "by_subgroup": "Medians or counts in each subgroup.",
        "verdict": "explains (significant, sharing a quarter of the variance or more), related "
        "(significant), no evidence, or not tested.",
        "chisq": "Likelihood-ratio statistic; n/a if the person's covariance is singular.",
        "df": "Degrees of freedom.",
        "pvalue": "Probability of chisq.",
        "rmsea": "Root mean square error of approximation; excellent at 0.05 or less.",
        "srmr": "Standardised root mean square residual; excellent at 0.05 or less.",
        "nnfi": "Non-normed fit index; excellent at 0.95 or more.",
        "cfi": "Comparative fit index; excellent at 0.95 or more.",
        "n_paths": "Free paths, autoregressive ones included.",
        "npar": "Parameters, with means and the covariances of the lagged regions.",
        "logl": "Log-likelihood of the pairs.",
        "aic": "Akaike's information criterion.",
        "bic": "Bayesian information criterion.",
        "fiml": "Whether the person's gaps were handled by full-information maximum likelihood.",
        "subgroup_name": "The label that the subgroup was given.",
        "reason": "Why.",
        "covariance": "Of the residuals, in the units of the series.",
        "correlation": "Of the residuals. In its table, se, z and p belong to it.",
        "ljung_box": "Ljung-Box statistic over up to 10 lags; df and p belong to it.",
        "box_pierce": "Box-Pierce statistic, with the same df.",
        "box_pierce_p": "Its probability.",
        "event": "The kind of event.",
        "log_odds": "Log Bayes factor of a response against none, in the best region.",
        "seconds": "Time since the event.",
        "response": "With a peak of 1. The canonical shape where region is n/a.",
        "factor": "The latent variable.",
        "indicator": "The observed variable.",
        "loading": "1 for the indicator that gives the factor its scale.",
        "loading_se": "Its standard error, if estimated by instrumental variables.",
        "r2": "Share of the indicator's variance that the factor explains.",
        "beta_se": "Standard error of beta. It allows for neither the search nor smooth series.",
        "sargan": "Sargan's test that the equation's instruments agree.",
        "sargan_df": "Its degrees of freedom.",
        "sargan_p": "Its probability.",
        "solution": "Numbered within the person; 1 is the one in the other tables.",
        "group_solution": "The group model that the solution started from.",
        "differences": "The solution's paths that not all of the person's solutions have.",
    },
    headings={
        "r2_own": "R², own",
        "r2_group": "R², group's",
        "forecast_r2_own": "Forecast R², own",
        "forecast_r2_group": "Forecast R², group's",
        "variance_share": "Share of variance",
        "group": "The group's",
        "beta_std": "Standardised weight",
        "mean": "Mean standardised weight",
        "sd": "SD between people",
        "n_pairs": "Consecutive pairs",
        "n_effective": "Effective",
        "n_paths": "Paths",
        "chisq": "χ²",
        "label": "Number",
        "stability": "Jaccard",
        "found": "Share of people",
        "effect_name": "Measure",
        "group_solution": "Group model",
        "differences": "Paths that not all solutions have",
    },
    endings={
        **_matrix_endings("beta", "count", "estimate", "se"),
        **{name: f"desc-{name}_timeseries.tsv" for name in ("predicted", "residuals", "simulated")},
        "similarity": "stat-similarity_relmat.tsv",
    },
)
