"""fMRI runs, from images or from another pipeline's series, as regions over time."""
