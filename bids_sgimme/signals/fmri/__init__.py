"""fMRI runs, from images or from ready-made series, as regions over time."""
