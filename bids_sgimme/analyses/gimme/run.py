"""The stages of S-GIMME."""

from bids_sgimme.analyses.gimme.outputs import write_results
from bids_sgimme.analyses.gimme.resampling import resampled
from bids_sgimme.analyses.gimme.specification import start_analysis
from bids_sgimme.gimme.analysis import Analysis, Result
from bids_sgimme.pipeline.job import GroupJob
from bids_sgimme.settings import Settings
from bids_sgimme.workers import Workers


def group_search(job: GroupJob, state: None, workers: Workers) -> Analysis:
    """Find the paths that most people have."""
    analysis = start_analysis(job, workers)
    analysis.search_group()
    return analysis


def subgrouping(job: GroupJob, analysis: Analysis, workers: Workers) -> Analysis:
    """Find subgroups of people, and test them."""
    analysis.workers = workers
    analysis.find_subgroups()
    return analysis


def individual_search(
    job: GroupJob, analysis: Analysis, workers: Workers
) -> tuple[Analysis, Result]:
    """Find the subgroups' and each person's paths."""
    analysis.workers = workers
    return analysis, analysis.finish()


def evidence(job: GroupJob, state: tuple[Analysis, Result], workers: Workers) -> None:
    """Find how far to trust the results, and write them."""
    analysis, result = state
    analysis.workers = workers
    write_results(job, analysis, result, resampled(job, analysis))


def wanted(settings: Settings) -> bool:
    """Say whether to run."""
    return True


STAGES = (group_search, subgrouping, individual_search, evidence)
