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
        "hierarchical model. If this would take over a million rows, and there are more "
        "connections than people, each person gets matrices instead.",
        "distinctive": "For each person, up to ten connections whose interval leaves out the "
        "group's value.",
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
        "ci_high": "Upper end of the 95% interval.",
        "group": "The group's value.",
        "r2_own": "Share of the variance that the person's own network explains from the other "
        "variables, the inputs and, where lags are described, the past.",
        "r2_group": "As r2_own, for the group's network.",
        "forecast_r2_own": "Share of the variance that the person's own network explains from the "
        "past and the inputs alone.",
        "forecast_r2_group": "As forecast_r2_own, for the group's network.",
        "first": "One of the two variables; at a lag, the earlier.",
        "second": "The other variable; at a lag, the later.",
    },
    endings=_matrix_endings("estimate", "se"),
    matrices={
        "estimate": "One person's estimates at lag K, where networks.tsv would be too large.",
        "se": "Their standard errors. That of a partial correlation is on Fisher's z scale.",
    },
)

GLOSSARY = Glossary(
    "gimme",
    tables={
        **PRIOR_GLOSSARY.tables,
        "paths": "The paths that the search chose, with a row for each person and path.",
        "patterns": "How each connection changes along each dimension of difference.",
        "fit": "How well each person's model fits.",
        "subgroups": "Each analysed person's subgroup.",
        "weights": "Everyone's weight on every group and subgroup path. If you gave the "
        "subgroups, these come from a search that did not see them.",
        "strengths": "Everyone's strength on every connection. Strengths are not pooled, so they "
        "can be tested across people. A column 'A -- B' is a pair within a time point, and 'A -> "
        "B' is at a lag of one.",
        "reliability": "The reliability of each connection, in the order of the columns of "
        "strengths.tsv.",
        "membership": "How often each person fell in each subgroup under resampling.",
        "stability": "How well each subgroup came back under resampling.",
        "selection": "How often each person's paths were chosen under resampling.",
        "consensus": "How often each path was chosen under resampling, averaged over people.",
        "confounds": "Whether motion, scan length, site or session explains the subgroups.",
        "phenotypes": "Each phenotype compared between the subgroups.",
        "whiteness": "Tests of each person's residuals for autocorrelation.",
        "unmodelled": "People of the study whom this model cannot take, and why.",
        "covariances": "One row per person and residual covariance (--model).",
        "responses": "Each person's response to each kind of event (--convolve).",
        "loadings": "Each person's measurement model (--latent).",
        "miiv": "The paths between factors, by model-implied instrumental variables (--latent).",
        "solutions": "Each person's distinct solutions (--multiple-solutions).",
        "alternatives": "The paths of each distinct solution (--multiple-solutions).",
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
        "beta": "Weight in the units of the series: beta_std times the target's standard "
        "deviation over the source's.",
        "beta_std": "Standardised weight. In the default, that of an undetermined pair is its "
        "partial correlation.",
        "se": "Standard error of beta_std. In the default search it is a posterior standard "
        "deviation, and n/a for individual paths. In the published search it is too small, since "
        "it does not allow for the choice of paths.",
        "z": "beta_std / se.",
        "p": "Two-sided p value, uncorrected.",
        "status": "How the person's search ended.",
        "n_pairs": "Usable pairs of consecutive time points.",
        "n_effective": "The effective number of pairs, after filtering and denoising. Tests use "
        "this.",
        "walktrap": "In the published search, the person's Walktrap cluster, used or not.",
        "probability": "Share of resamples that put the person in this subgroup.",
        "partition": "subgroup; or walktrap, for clusters that are not used as subgroups.",
        "label": "The subgroup or cluster.",
        "n_people": "Number of people.",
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
        "pvalue": "p value of chisq.",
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
        "reason": "Why the person was left out.",
        "covariance": "Covariance of the two residuals, in the units of the series.",
        "correlation": "Correlation of the two residuals. In this table, se, z and p refer to it.",
        "ljung_box": "Ljung-Box statistic over up to 10 lags. In this table, df and p refer to it.",
        "box_pierce": "Box-Pierce statistic, with the same df.",
        "box_pierce_p": "p value of the Box-Pierce test.",
        "event": "The kind of event.",
        "log_odds": "Log Bayes factor of a response against none, in the best region.",
        "seconds": "Time since the event.",
        "response": "The response, scaled to a peak of 1. It has the canonical shape where region "
        "is n/a.",
        "factor": "The latent variable.",
        "indicator": "The observed variable.",
        "loading": "The loading. It is 1 for the indicator that gives the factor its scale.",
        "loading_se": "Standard error of the loading, if that was estimated by instrumental "
        "variables.",
        "r2": "Share of the indicator's variance that the factor explains.",
        "beta_se": "Standard error of beta. It allows for neither the search nor smooth series.",
        "sargan": "Sargan's test that the equation's instruments agree.",
        "sargan_df": "Degrees of freedom of Sargan's test.",
        "sargan_p": "p value of Sargan's test.",
        "solution": "The solution's number within the person. Solution 1 is the one in the other "
        "tables.",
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
    matrices={
        "beta": "One person's path weights at lag K, as beta in paths.tsv; 0 without a path.",
        "count": "The number of people who have each path at lag K.",
        **PRIOR_GLOSSARY.matrices,
        "similarity": "How alike each two people are.",
    },
)
