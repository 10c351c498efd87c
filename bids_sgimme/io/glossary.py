"""What each output table and column means. The sidecars are written from this."""

#: Tables of an analysis, by the end of their name.
TABLES = {
    "paths": "One row per person and free path.",
    "fit": "How well each person's model fits.",
    "subgroups": "Each analysed person's subgroup.",
    "regions": "The modelled regions, in the order of the matrices.",
    "exclusions": "Every person, run and region that was left out, and why.",
}

COLUMNS = {
    "participant_id": "The person; n/a where a row concerns everyone.",
    "source": "The region that the path comes from.",
    "target": "The region that the path leads to.",
    "lag": "0 for a contemporaneous path; 1 for a path from the previous time point.",
    "level": "Who has the path: the whole group, the person's subgroup, or the individual.",
    "beta": "Weight, in the units of the series.",
    "beta_std": "Standardised weight.",
    "se": "Standard error of beta_std. It does not allow for the search that chose the path.",
    "z": "beta_std / se.",
    "p": "Two-sided probability of z, uncorrected.",
    "subgroup": "Subgroup, from 1; n/a if the person's group model did not converge.",
    "status": "How the person's search ended.",
    "n_pairs": "Usable pairs of consecutive time points.",
    "chisq": "Likelihood-ratio statistic; n/a if the person's covariance is singular.",
    "df": "Degrees of freedom of chisq.",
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
    "usable_seconds": "Uncensored time; n/a without a repetition time.",
    "mean_fd": "Mean framewise displacement over all volumes, in mm; n/a without motion data.",
    "region": "The region; n/a where a row concerns all regions.",
    "file": "The input file, relative to the input folder.",
    "excluded": "What was left out: a participant, a run or a region.",
    "reason": "Why.",
}

ORIENTATION = "Rows are targets and columns are sources: cell (i, j) is the path from j to i."
