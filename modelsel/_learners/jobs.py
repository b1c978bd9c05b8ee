"""How the built-in candidates put their models through the engine."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._interfaces.predictors import has_several
from modelsel._learners.rows import TrainingRows, counted
from modelsel._problem.problem import Problem, copy_of, task_of
from modelsel._runtime.deadline import check_time, in_time, seconds_left
from modelsel._runtime.threads import map_on_threads
from modelsel._search.budget import Budget
from modelsel._search.result import Result
from modelsel._search.search import Search
from modelsel._search.strategy import SelectionStrategy, strategy

_ROWS_TO_RETUNE = (100, 800)  # between these, it takes fewer rows than kappa has entries
MEMORY = 1.5e9  # for each problem of a blend


@attrs.frozen(eq=False)
class Job:
    """One search.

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
        task = task_of(self.problem)
        if self.rows is None:
            problem = copy_of(self.problem)  # jobs may run side by side
        else:
            data, splits = task.data.weighing_only(self.rows), task.splits.within(self.rows)
            problem = copy_of(self.problem, data=data, splits=splits, seed=task.seed + 1000 * self.draw)
        search = Search(problem, Budget(share_of_time * seconds_left()), self.kappa, self.mask, self.start)
        search.run([self.strategy])
        return search.result_as_trained()


def run_all(jobs: Sequence[Job]) -> list[Result]:
    """Run the jobs on the free cores, and return the results of those that finished in time."""
    return [result for result in map_on_threads(lambda job: in_time(job.run), jobs) if result]


def evidence(rows: TrainingRows, **options: Any) -> SelectionStrategy:
    """With several predictors, only the exact gradient knows that a smaller scale lets the mean follow the noise."""
    is_whole = rows.loss.is_categorical or rows.loss.predictors
    return strategy("evidence", exact=has_several(rows.loss), overdispersed=not is_whole, **options)


def is_worth_retuning(rows: TrainingRows, problem: Problem) -> bool:
    """Tell whether each fold should tune its own kappa. On few rows, one that was tuned on all flatters the folds."""
    return bool(len(counted(rows)) < np.clip(problem.n_kappa, *_ROWS_TO_RETUNE))
