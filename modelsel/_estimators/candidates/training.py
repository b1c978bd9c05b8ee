"""How the built-in candidates put their models through the engine."""

import time
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from joblib import Parallel, delayed

from modelsel._data.splits import Split, Splits
from modelsel._estimators.blend.table import Table
from modelsel._interfaces.arrays import Bools, Floats, Ints, Matrix
from modelsel._interfaces.model import Model
from modelsel._problem.evaluation import held_out_of
from modelsel._problem.problem import Problem, copy_of, task_of
from modelsel._registry.pickling import ByValue
from modelsel._runtime.deadline import BudgetSpent, check_time, seconds_left
from modelsel._runtime.threads import one_core
from modelsel._search.budget import Budget
from modelsel._search.result import Result
from modelsel._search.search import Search
from modelsel._search.strategy import SelectionStrategy, strategy

_ROWS_PER_KAPPA, _MOST_ROWS_TO_RETUNE = 35, 800
_MEMORY = 1.5e9
_FOLD_STEPS = 3  # from the fit to all rows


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
        """The result has no validation error yet."""
        check_time()
        return _searched(self, share_of_time * seconds_left())


def run_all(jobs: Sequence[Job], n_jobs: int | None) -> list[Result]:
    """Those for which there was time."""
    deadline = time.time() + seconds_left()
    results = Parallel(n_jobs if len(jobs) > 1 else 1)(
        delayed(_run_sent)(ByValue(job), deadline) for job in jobs
    )
    return [result for result in results if result]


def evidence(table: Table, **options: Any) -> SelectionStrategy:
    return strategy("evidence", overdispersed=not table.loss.is_categorical, **options)


def problem_on(table: Table, rows: Ints, X: Matrix, model: Model, **options: Any) -> Problem:
    """Of some of the table's rows, whose inputs are X. It has no folds."""
    given: dict[str, Any] = {
        "y": table.y[rows],
        "loss": table.loss,
        "sample_weight": table.weights[rows],
        **options,
    }
    return Problem(X, model=model, validation=None, seed=table.seed, max_memory=_MEMORY, **given)


def is_worth_retuning(table: Table, problem: Problem) -> bool:
    """Whether each fold should tune its own kappa. On few rows, one that was tuned on all flatters the folds."""
    return len(table.counted) < min(_ROWS_PER_KAPPA * problem.n_kappa, _MOST_ROWS_TO_RETUNE)


def left_out(problem: Problem, rows: Ints, result: Result, folds: Sequence[Split], outputs: Floats) -> None:
    """Replace the table's `outputs` by those of fits without each row, at the kappa of `result`.

    `problem` has these `rows` of the table. The others were never trained on, so their outputs stay.
    """
    check_time()
    pairs = [(rows.searchsorted(a), rows.searchsorted(b)) for a, b in Splits(None, folds).within(rows).pairs]
    # Kappa weighs against the mean loss, so the same prior is a larger kappa on fewer rows.
    kappa = result.kappa * len(rows) / np.mean([len(training) for training, _ in pairs])
    folded = copy_of(problem, splits=Splits(None, pairs))
    evaluation = folded.evaluate(kappa, result.mask, result.weights, max_steps=_FOLD_STEPS)
    check_time()  # a fold that was cut short still holds the targets of its own rows
    held_out, data = held_out_of(evaluation), task_of(problem).data
    outputs[rows[held_out.rows]] = held_out.outputs
    if data.offset is not None and data.is_offset_in_targets:
        outputs[rows[held_out.rows]] += data.offset[held_out.rows]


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
