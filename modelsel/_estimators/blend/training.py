"""Tuning and training one candidate on some of the rows. It may run in another process."""

import time

import attrs

from modelsel._estimators.blend.candidates import Candidate
from modelsel._interfaces.arrays import Ints
from modelsel._problem.problem import Problem, copy_of, task_of
from modelsel._registry.pickling import ByValue
from modelsel._runtime.threads import one_core
from modelsel._search.budget import Budget
from modelsel._search.result import Result
from modelsel._search.search import Search
from modelsel._search.strategy import SelectionStrategy, strategy


@attrs.frozen(eq=False, kw_only=True)
class Job:
    """It starts from the `number`th draw of weights and `level` times the default kappa, or from `start`.

    `is_sparse` says that the linear model of all rows is a subset, which a fold's must then be too.
    """

    candidate: Candidate
    problem: Problem
    rows: Ints
    deadline: float
    number: int = 0
    level: float = 1.0
    start: Result | None = None
    is_sparse: bool = False


def train(sent: ByValue[Job]) -> Result | None:
    """None if the time is up. The result has no validation error yet."""
    job = sent.contents
    if time.time() >= job.deadline:
        return None
    task = task_of(job.problem)
    problem = copy_of(
        job.problem,
        data=task.data.weighing_only(job.rows),
        splits=task.splits.within(job.rows),
        seed=task.seed + 1000 * job.number,
    )
    with one_core():  # in the calling process too, so that `n_jobs` changes no digit
        kappa, weights = (
            (job.start.kappa, job.start.weights) if job.start else (job.level * problem.default_kappa, None)
        )
        search = Search(problem, Budget(max(job.deadline - time.time(), 0)), kappa, start=weights)
        search.run([_strategy(job)])
        return search.result_as_trained()


def _strategy(job: Job) -> SelectionStrategy:
    if job.candidate.evidence is None:
        # Only to validate it: the blend takes the one that was tuned on all rows.
        return strategy("subset") if job.is_sparse else strategy("auto", tol=1e-3, sparse=False)
    options = {**job.candidate.evidence, "overdispersed": not job.problem.loss.is_categorical}
    if job.problem.model.is_linear:
        options["tol"] = 1e-4 if job.start is None else 1e-5
    return strategy("evidence", **options)
