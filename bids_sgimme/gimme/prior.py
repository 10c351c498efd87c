"""``--apply-from``: estimate new people's networks, with a finished run as their prior."""

import pandas as pd

from bids_sgimme.comparison import run_replication
from bids_sgimme.comparison.inputs import networks_of
from bids_sgimme.core.workers import Workers
from bids_sgimme.gimme.chapters.differences import held_out_chapter
from bids_sgimme.gimme.chapters.person import PriorPages
from bids_sgimme.gimme.glossary import PRIOR_GLOSSARY
from bids_sgimme.gimme.inputs.denoising import denoising_of
from bids_sgimme.gimme.model.design import with_variables
from bids_sgimme.gimme.model.dimensions import Dimensions
from bids_sgimme.gimme.model.measures import item_measures, network_measures
from bids_sgimme.gimme.model.methods import PRIOR_METHODS
from bids_sgimme.gimme.model.outputs import (
    held_out_step,
    write_held_out,
    write_measures,
    write_networks,
)
from bids_sgimme.gimme.model.validation import held_out_prediction
from bids_sgimme.gimme.shared_model import SharedModel
from bids_sgimme.gimme.specification import removed_confounds
from bids_sgimme.io.derivatives import Writer
from bids_sgimme.signals.base import StudyJob
from bids_sgimme.study.analysis import Analysis
from bids_sgimme.study.participants import participants
from bids_sgimme.study.report import noun_of


def run(
    job: StudyJob, gathered: tuple[run_replication.Discovery, object], workers: Workers
) -> None:
    """Write the new people's networks, measures and scores, and check them on held-out rows."""
    discovery, model = gathered[0], SharedModel.from_dict(gathered[0].model)
    description, given = model.description, with_variables(job.study.sample, discovery.regions)
    sample, excluded = discovery.as_modelled(job.study)
    removed = {} if discovery.as_published else removed_confounds(job.study)
    networks = model.networks(sample, denoising=denoising_of(given, sample.ids, removed))
    parts = [
        pd.DataFrame({"participant_id": sample.ids}),
        network_measures(networks, networks_of(job.study)),
    ]
    if description.design.lagged:
        parts.append(item_measures(given))
    writer = Writer(job.out, job.stem, PRIOR_GLOSSARY)
    write_networks(
        writer, networks, model.group_values, {k: job.person_stems[k] for k in sample.ids}
    )
    dimensions = Dimensions.from_dict(discovery.model["Dimensions"])
    write_measures(writer, pd.concat(parts, axis=1), dimensions, description.transform(sample))
    held_out = held_out_prediction(description.design, sample, model)
    used = [name for name in sample.ids if name not in excluded]
    writer.finish(
        write_held_out(writer, held_out, job.families)
        | {
            "Variables": description.design.layout.nodes,
            "PriorPeople": len(discovery.strengths),
            "PersonPages": used if job.settings.gimme.person_pages or len(used) == 1 else [],
            "Participants": [participants("Networks", used, excluded), *held_out_step(held_out)],
            "Settings": {"alpha": job.settings.gimme.alpha},
            "Methods": [PRIOR_METHODS.format(count=len(discovery.strengths))],
        }
    )


PRIOR = Analysis(
    title="The estimation of new people's networks",
    glossary=PRIOR_GLOSSARY,
    chapters=lambda saved: [held_out_chapter(saved, noun_of(saved))],
    person_chapters=PriorPages,
    wanted=lambda settings: settings.comparison.apply_from is not None,
    gather=run_replication.gather,
    run=run,
)
