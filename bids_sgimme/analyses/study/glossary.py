"""The record of what entered the analyses."""

from bids_sgimme.io.glossary import Glossary

GLOSSARY = Glossary(
    "study",
    tables={
        "people": "The people who were analysed.",
        "regions": "The modelled regions, in the order of the matrices.",
        "exclusions": "Every person, run and region that was left out, and why.",
        "spikes": "The time points that were censored because many regions were far out at once.",
    },
    columns={
        "usable_seconds": "Uncensored time; n/a without a repetition time.",
        "mean_fd": "Mean framewise displacement over all volumes, in mm; n/a without motion data.",
        "n_spikes": "Time points that were censored as spikes.",
        "run": "The person's run, from 1, in the order of their files' names.",
        "time_point": "Row of the run's series, from 1.",
        "file": "The input file, relative to the input folder.",
        "excluded": "What was left out: a participant, a run or a region.",
        "reason": "Why.",
        "network": "The network that the atlas assigns the region to.",
        **{axis: f"MNI {axis} of the region's centre, in mm." for axis in "xyz"},
    },
)
