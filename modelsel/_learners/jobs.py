"""How the built-in candidates put their models through the engine."""

import time
from collections.abc import Sequence
from typing import Any

import attrs
from joblib import Parallel, delayed

from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._learners.rows import TrainingRows, counted
from modelsel._problem.problem import Problem, copy_of, task_of
from modelsel._registry.pickling import ByValue
from modelsel._runtime.deadline import BudgetSpent, check_time, seconds_left
from modelsel._runtime.threads import one_core
from modelsel._search.budget import Budget
from modelsel._search.result import Result
from modelsel._search.search import Search
from modelsel._search.strategy import SelectionStrategy, strategy

_ROWS_PER_KAPPA, _MOST_ROWS_TO_RETUNE = 35, 800
MEMORY = 1.5e9  # for each problem of a blend


@attrs.frozen(eq=False)
class Job:
    """One search, which may run in another process.

    Attributes:
        rows: Those of the problem to train on, or None for all.
        draw: Which initial weights to start from, unless there is a `start`.
    """

    problem: Problem
    strategy: SelectionStrategy
    rows: Ints | None = None
    kappa: Floats | None = None
    mask: Bools | None = None
    start: Floats | None = None
    draw: int = 0

    def run(self, share_of_time: float = 1.0) -> Result:
        """Search and train. The result has no validation error yet."""
        check_time()
        return _searched(self, share_of_time * seconds_left())


def run_all(jobs: Sequence[Job], n_jobs: int | None) -> list[Result]:
    """Run the jobs, and return the results of those that finished in time."""
    deadline = time.time() + seconds_left()  # on the clock that other processes share
    results = Parallel(n_jobs if len(jobs) > 1 else 1)(
        delayed(_run_sent)(ByValue(job), deadline) for job in jobs
    )
    return [result for result in results if result]


def evidence(rows: TrainingRows, **options: Any) -> SelectionStrategy:
    return strategy("evidence", exact=False, overdispersed=not rows.loss.is_categorical, **options)


def is_worth_retuning(rows: TrainingRows, problem: Problem) -> bool:
    """Tell whether each fold should tune its own kappa. On few rows, one that was tuned on all flatters the folds."""
    return len(counted(rows)) < min(_ROWS_PER_KAPPA * problem.n_kappa, _MOST_ROWS_TO_RETUNE)


def _run_sent(sent: ByValue[Job], deadline: float) -> Result | None:
    try:
        with one_core():  # in the calling process too, so that `n_jobs` changes no digit
            return _searched(sent.contents, deadline - time.time()) if time.time() < deadline else None
    except BudgetSpent:
        return None


def _searched(job: Job, seconds: float) -> Result:
    problem, task = job.problem, task_of(job.problem)
    if job.rows is not None:
        data, splits = task.data.weighing_only(job.rows), task.splits.within(job.rows)
        problem = copy_of(problem, data=data, splits=splits, seed=task.seed + 1000 * job.draw)
    search = Search(problem, Budget(max(seconds, 0)), job.kappa, job.mask, job.start)
    search.run([job.strategy])
    return search.result_as_trained()
