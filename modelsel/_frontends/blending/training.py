"""Tuning and training one candidate on some of the rows. It may run in another process."""

import time

import attrs

from modelsel._frontends.blending.candidates import Candidate
from modelsel._interfaces.arrays import Ints
from modelsel._running.budget import Budget
from modelsel._running.registry import strategy
from modelsel._running.result import Result
from modelsel._running.select import Search
from modelsel._running.shipping import Parcel
from modelsel._running.strategy import SelectionStrategy
from modelsel._service.problem import Problem
from modelsel._service.threads import one_core


@attrs.frozen(eq=False, kw_only=True)
class Job:
    """It starts from the `number`th draw of weights and `level` times the default kappa, or from `start`."""

    candidate: Candidate
    problem: Problem
    rows: Ints
    deadline: float
    number: int = 0
    level: float = 1.0
    start: Result | None = None


def train(parcel: Parcel[Job]) -> Result | None:
    """None if the time is up. The result has no validation error yet."""
    job = parcel.contents
    if time.time() >= job.deadline:
        return None
    problem = job.problem._within(job.rows, job.number)
    with one_core():  # in the calling process too, so that `n_jobs` changes no digit
        kappa = job.level * problem.default_kappa if job.start is None else job.start.kappa
        search = Search(problem, kappa, None, Budget(max(job.deadline - time.time(), 0)))
        if job.start is not None:
            search.resume_from(job.start.weights)
        search.run([_strategy(job)], lambda step: False)
        return search.result_as_trained()


def _strategy(job: Job) -> SelectionStrategy:
    if job.candidate.evidence is None:
        # Only to judge it: the blend takes the one that was tuned on all rows.
        return strategy("auto", tol=1e-3)
    options = {**job.candidate.evidence, "overdispersed": not job.problem.loss.is_categorical}
    if job.problem.model.is_linear:
        options["tol"] = 1e-4 if job.start is None else 1e-5
    return strategy("evidence", **options)
