"""The outputs of S-GIMME."""

from bids_sgimme.io.glossary import Glossary

GLOSSARY = Glossary(
    "gimme",
    tables={
        "paths": "One row per person and free path.",
        "fit": "How well each person's model fits.",
        "subgroups": "Each analysed person's subgroup.",
    },
    columns={
        "level": "Who has the path: the whole group, the person's subgroup, or the individual.",
        "beta": "Weight, in the units of the series.",
        "beta_std": "Standardised weight.",
        "se": "Standard error of beta_std. It does not allow for the search that chose the path.",
        "z": "beta_std / se.",
        "p": "Two-sided probability of z, uncorrected.",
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
    },
    endings={
        "beta0": "stat-beta_desc-lag0_relmat.tsv",
        "beta1": "stat-beta_desc-lag1_relmat.tsv",
        "count0": "stat-count_desc-lag0_relmat.tsv",
        "count1": "stat-count_desc-lag1_relmat.tsv",
        "similarity": "stat-similarity_relmat.tsv",
    },
)
