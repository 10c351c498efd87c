"""For fMRI and for EEG: what is due for extraction, and the studies that it makes up."""
