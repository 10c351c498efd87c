"""From scans to one table per run: a row per time point, censored rows missing."""
