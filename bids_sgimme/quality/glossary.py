"""The outputs on the quality of the runs, and on other denoising."""

from bids_sgimme.io.glossary import Glossary

_TESTED = "What --test names."
_DISTANCE = "Spearman's correlation of QC-FC with the distance between the regions."

GLOSSARY = Glossary(
    "quality",
    tables={
        "quality": "A row for each run, used or not. An edited copy can be given as --exclude.",
        "qcfc": "QC-FC: how each pair's correlation goes with mean motion, across people and "
        "within sites. Of more than 5,000 pairs, a random 5,000.",
        "imbalance": "Whether motion, censoring or exclusion goes with what is tested.",
    },
    columns={
        "session": "The run's session, if it has one.",
        "task": "The run's task, if it has one.",
        "file": "The input file, relative to the input folder.",
        "site": "The person's site, as --site-column gives it.",
        "mean_fd": "Mean framewise displacement in mm, over all volumes. For tables of time "
        "series, the person's motion in the phenotypes.",
        "max_fd": "The largest framewise displacement, in mm.",
        "n_volumes": "Time points in the run.",
        "censored": "The share of the run's time points that is censored, including dummy scans "
        "and spikes.",
        "coverage": "The share of the least covered region that has data.",
        "tsnr": "Temporal signal-to-noise ratio before denoising: the median over the regions' "
        "voxels of their mean over their standard deviation. n/a without the image.",
        "degrees_of_freedom": "Uncensored time points, less one and the number of regressors. "
        "Another pipeline's temporal filter takes more.",
        "network_distance": "Root mean square difference between the run's correlations and the "
        "mean of the other people's, as Fisher's z.",
        "used": "Whether the run entered the study.",
        "reason": "Why the run was not used; n/a if it was.",
        "first": "One region of the pair.",
        "second": "The other region.",
        "distance": "Distance between the regions' centres, in mm; n/a if those are not known.",
        "r": "Pearson's correlation of the pair's Fisher's z with mean motion.",
        "tested": _TESTED,
        "measure": "mean_fd or censored, among the people used; or left_out, the share of a "
        "person's runs that was left out, among everyone.",
        "contrast": "The groups that are compared, or the unit of the score.",
        "effect": "The difference between the groups, or the slope on the score, unadjusted.",
        "p_fwe": "Permutation p value, corrected for the measures and contrasts of this test.",
    },
    headings={
        "mean_fd": "Mean FD, mm",
        "max_fd": "Largest FD, mm",
        "censored": "Share censored",
        "coverage": "Lowest coverage",
        "tsnr": "tSNR",
        "reason": "Left out because",
        "left_out": "Share of runs left out",
        "p_fwe": "Family-wise p",
    },
)

DENOISING_GLOSSARY = Glossary(
    "denoising",
    tables={
        "denoising": "The study under each way of denoising: a row for each strategy and test. A "
        "comparison of sessions or tasks has only the columns on its tests."
    },
    columns={
        "strategy": "The --denoise-strategy, with +gsr where the global signal is regressed out.",
        "main": "Whether it is the strategy of all other results.",
        "n_people": "People in the study.",
        "degrees_of_freedom": "Degrees of freedom of the median person, summed over their runs.",
        "qcfc": "Median absolute correlation of the regions' correlations with mean motion.",
        "qcfc_chance": "qcfc when motion is shuffled among people.",
        "qcfc_distance": _DISTANCE,
        "reliability": "Mean split-half reliability of the same-time connections' strengths.",
        "network_agreement": "Correlation of people's departures from the mean network with "
        "those under the main strategy.",
        "n_subgroups": "The number of subgroups found; 1 if there is no evidence of any.",
        "subgroups_p": "p value of the test for subgroups.",
        "subgroups_agreement": "Adjusted Rand index with the main subgroups, if both have any.",
        "tested": _TESTED,
        "n_tested": "People in the test.",
        "p": "p value of the test of the whole network.",
        "n_fdr": "Tests of single connections that survive false-discovery correction.",
        "pattern_agreement": "Correlation of the connections' effects (d) with those under the "
        "main strategy.",
        "reason": "Why a strategy or a test has no result; n/a if it has.",
    },
    headings={
        "qcfc": "Median |QC-FC|",
        "qcfc_chance": "By chance",
        "qcfc_distance": "QC-FC with distance",
        "n_subgroups": "Subgroups",
        "subgroups_p": "p of subgroups",
        "n_tested": "People tested",
        "n_fdr": "Connections with q ≤ α",
        "reason": "No result because",
    },
)
