"""The record of what entered the analyses."""

from bids_sgimme.io.glossary import Glossary

GLOSSARY = Glossary(
    "study",
    tables={
        "people": "The people who were analysed.",
        "regions": "The modelled regions, in the order of the matrices.",
        "reading": "What each column, and each file of phenotypes, was taken for.",
        "compliance": "A diary's prompts and answers, also of the people who were left out.",
        "invariant": "The items to which a person gave the same answer at least 90% of the time.",
        "repairs": "The faults in the series that were mended.",
        "spikes": "The time points that were censored because many regions were far out at once.",
    },
    columns={
        "usable_seconds": "Uncensored time; n/a without a repetition time.",
        "mean_fd": "Mean framewise displacement over all volumes, in mm; n/a without motion data.",
        "n_spikes": "Time points that were censored as spikes.",
        "run": "The person's run, from 1, in the order of their files' names.",
        "time_point": "Row of the run's series, from 1.",
        "fault": "A join of two runs, or a course over the day that is shared or the person's own.",
        "item": "A file, a column, or a note on the whole input.",
        "name": "The file, relative to the input folder, or the column.",
        "role": "id, session, run, day, prompt, time, variable, phenotype(s) or ignored.",
        "n_prompts": "Prompts from the person's first day to their last, with the missed ones; "
        "n/a if the table does not show them.",
        "n_answered": "Prompts with at least one answer.",
        "compliance": "n_answered over n_prompts.",
        "variable": "The item.",
        "same_answer": "The share of the person's answers that are their commonest one.",
        "reason": "Why the column or file has this role.",
        "network": "The network that the atlas assigns the region to.",
        **{axis: f"MNI {axis} of the region's centre, in mm." for axis in "xyz"},
    },
    headings={
        "n_prompts": "Prompts",
        "n_answered": "Answered",
        "variable": "Item",
    },
)
