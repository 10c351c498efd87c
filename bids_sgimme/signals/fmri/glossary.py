"""The outputs of one fMRI run."""

#: What follows a file's entities.
ENDINGS = {
    "timeseries": "stat-mean_timeseries.tsv",
    "undenoised": "stat-mean_undenoised.tsv",
    "coverage": "stat-coverage_bold.tsv",
    "outliers": "outliers.tsv",
    "design": "design.tsv",
}

TABLES = {
    "timeseries": "Each region's denoised mean, one row per volume; n/a where the volume is "
    "censored or the region is not covered.",
    "undenoised": "Each region's mean before denoising and censoring, from which "
    "--compare-denoising starts. Absent for another pipeline's series.",
    "coverage": "How much of each region the run has data for.",
    "outliers": "Which volumes are censored, and why.",
    "design": "The confounds that were regressed out beside a constant, one row per volume and "
    "before any filter. Absent if there were none, or if another pipeline's are not known.",
}

COLUMNS = {
    "Node": "The region.",
    "coverage": "Share of the region that lies in the image and its brain mask and has signal; "
    "n/a if the pipeline that made the series does not say.",
    "missing": "Why the region has no values; n/a if it has.",
    "network": "The region's network in the atlas.",
    **{axis: f"MNI {axis} of the region's centre (of a map: its peak), in mm." for axis in "xyz"},
    "framewise_displacement": "1 if the head moved more than --fd-thresh.",
    "non_steady_state": "1 for a dummy scan.",
    "other": "1 if the scrubbing strategy censors the volume, or if the pipeline that made the "
    "series deleted it, filled it in, or joined another run to it.",
}
