"""``--test`` on the measures of EEG."""
