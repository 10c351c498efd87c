"""The outputs of one fMRI run."""

#: What follows a file's entities.
ENDINGS = {
    "timeseries": "stat-mean_timeseries.tsv",
    "coverage": "stat-coverage_bold.tsv",
    "outliers": "outliers.tsv",
}
