"""The outputs of one fMRI run."""

#: What follows a file's entities.
ENDINGS = {
    "timeseries": "stat-mean_timeseries.tsv",
    "coverage": "stat-coverage_bold.tsv",
    "outliers": "outliers.tsv",
}

TABLES = {
    "timeseries": "Each region's denoised mean, one row per volume; n/a where the volume is "
    "censored or the region is not covered.",
    "coverage": "How much of each region the run has data for.",
    "outliers": "Which volumes are censored, and why.",
}

COLUMNS = {
    "Node": "The region.",
    "coverage": "Share of the region that lies in the image and its brain mask and has signal; "
    "n/a if ready-made series do not say.",
    "missing": "Why the region has no values; n/a if it has.",
    "network": "The region's network in the atlas.",
    **{axis: f"MNI {axis} of the region's centre (of a map: its peak), in mm." for axis in "xyz"},
    "framewise_displacement": "1 if the head moved more than --fd-thresh.",
    "non_steady_state": "1 for a dummy scan.",
    "other": "1 if the scrubbing strategy censors the volume, or if the pipeline that made the "
    "series deleted it, filled it in, or joined another run to it.",
}
