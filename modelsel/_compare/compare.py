"""Running every strategy on every problem."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from rich.console import Console
from rich.progress import track
from sklearn.utils.parallel import delayed

from modelsel._compare.comparison import Comparison
from modelsel._compare.resampling import TestRows
from modelsel._compare.workers import in_parallel
from modelsel._data.chunks.collections import is_dask
from modelsel._data.dataset import as_offset
from modelsel._interfaces.arrays import as_array, as_floats, as_jobs, as_matrix
from modelsel._interfaces.errors import InputError, suggestion
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.predictors import n_outputs, row_values
from modelsel._penalties.weight_decay import WeightDecay
from modelsel._problem.problem import Problem, copy_of, task_of
from modelsel._registry.pickling import ByValue
from modelsel._runtime.threads import one_core
from modelsel._search.result import Result, outputs_of
from modelsel._search.run import Run
from modelsel._search.select import select
from modelsel._search.settling import roughly_settled
from modelsel._search.step import Status
from modelsel._search.strategy import SelectionStrategy, Strategies, as_chain

Test = Callable[[Result], float]
GivenTest = Test | TestRows | tuple[ArrayLike, ArrayLike] | tuple[ArrayLike, ArrayLike, ArrayLike]

_COLUMNS = ["test_error", "seconds", "evaluations", "weights", "status", "error"]


def compare(
    problems: Iterable[tuple[Problem, GivenTest]],
    strategies: Mapping[str, Strategies],
    *,
    baseline: str | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Comparison:
    """Run each strategy on each problem, with the same folds and seeds, and score it on other rows.

    If a loss has parameters to estimate, each run trains with its own estimates. The test errors all use one
    estimate, from a fit at the default kappa. The problems of one `resample` call share that of the first.

    Parameters
    ----------
    problems : iterable of (Problem, test)
        The test is `(X_test, y_test)`, or a function from a `Result` to its true error. `resample` makes
        such pairs from one data set. A problem with an offset takes `(X_test, y_test, offset_test)`.
    strategies : dict
        From a label to a strategy, or to a list of strategies that run in turn.
    baseline : str, optional
        The label to measure the others against. By default they are measured against the unregularized
        fit on all rows.
    n_jobs : int, optional
        As for joblib, whose `parallel_config` applies. The numbers do not depend on it.
    progress : bool, default False
        Whether to show a bar on standard error.

    Examples
    --------
    >>> import modelsel as ms
    >>> from sklearn.datasets import load_diabetes
    >>> problems = ms.resample(ms.Problem(*load_diabetes(return_X_y=True)), repeats=3)
    >>> ms.compare(problems, {"tuned": "lbfgs", "pruned": "vobs"})
    <Comparison of 2 strategies on 3 problems; 0 runs failed>
    """
    if not isinstance(strategies, Mapping) or not strategies:
        raise InputError("strategies must be a dict from labels to strategies, such as {'cg': 'lbfgs'}.")
    if baseline is not None and baseline not in strategies:
        hint = suggestion(str(baseline), map(str, strategies))
        raise InputError(f"baseline must be one of the labels, not {baseline!r}. {hint}")
    chains = [as_chain(strategy) for strategy in strategies.values()]
    cases = _cases(problems)
    jobs = [(copy_of(problem), test, chain) for problem, test, _ in cases for chain in chains]
    if baseline is None:
        jobs += [
            (copy_of(problem, regularizer=WeightDecay()), test, [_Unregularized()])
            for problem, test, _ in cases
        ]
    work = in_parallel((delayed(_run)(ByValue(job)) for job in jobs), as_jobs(n_jobs))
    if progress:
        work = track(work, "runs", len(jobs), console=Console(stderr=True))
    rows = pd.DataFrame(list(work), columns=_COLUMNS)
    index = pd.MultiIndex.from_product([range(len(cases)), list(strategies)], names=["problem", "strategy"])
    runs = rows[: len(index)].set_axis(index).reset_index()
    base = rows[len(index) :] if baseline is None else runs[runs["strategy"] == baseline]
    runs.insert(3, "baseline_error", base["test_error"].to_numpy().repeat(len(chains)))
    faults = base["error"].to_numpy().repeat(len(chains))
    unpaired = (runs["error"] == "") & (faults != "")
    runs.loc[unpaired, "error"] = [f"The baseline failed. {fault}" for fault in faults[unpaired]]
    return Comparison(runs, baseline, _shared_variance([rows for *_, rows in cases if rows], len(cases)))


@attrs.frozen
class _Unregularized(SelectionStrategy):
    def search(self, problem: Problem, run: Run) -> Status:
        fit = problem.fit(0)
        run.record(fit, fit.training_error)
        return Status.CONVERGED


def _run(sent: ByValue[tuple[Problem, Test, list[SelectionStrategy]]]) -> tuple[Any, ...]:
    """Run one job, and return its row of `_COLUMNS`."""
    problem, test, chain = sent.contents
    began = time.perf_counter()
    try:
        with one_core():  # in the calling process too: threads change the last digits
            result = select(copy_of(problem), chain)
            error = float(test(result))
        if math.isnan(error):
            raise InputError("The test error is NaN.")
    except Exception as fault:
        seconds = time.perf_counter() - began
        return math.nan, seconds, math.nan, math.nan, "failed", f"{type(fault).__name__}: {fault}"
    return error, result.seconds, result.evaluations, result.mask.sum(), result.status.value, ""


def _cases(problems: Iterable[Any]) -> list[tuple[Problem, Test, TestRows | None]]:
    form = "(problem, test), where test is (X_test, y_test) or a function of a Result"
    if not isinstance(problems, Iterable):
        raise InputError(f"problems must be pairs of {form}. resample(problem) makes them.")
    cases: list[tuple[Problem, Test, TestRows | None]] = []
    losses: dict[str, Loss] = {}
    for number, pair in enumerate(problems):
        match pair:
            case (Problem() as problem, TestRows() as rows):
                if rows.source not in losses or task_of(problem).open_loss is None:
                    losses[rows.source] = _common_loss(problem)
                cases.append((problem, _mean_loss(problem, losses[rows.source], rows, number), rows))
            case (Problem(), (X, *_)) if is_dask(X):
                raise InputError(
                    f"The test rows of problem {number} must be in memory. Compute a sample of Dask's rows."
                )
            case (Problem() as problem, (X, y, *more)) if len(more) <= 1:
                offset = as_floats(more[0], f"offset_test of problem {number}") if more else None
                rows = TestRows(
                    as_matrix(X, f"X_test of problem {number}"), as_array(y, "y_test"), offset=offset
                )
                cases.append((problem, _mean_loss(problem, _common_loss(problem), rows, number), None))
            case (Problem() as problem, test) if callable(test):
                cases.append((problem, test, None))
            case _:
                raise InputError(f"Item {number} of problems must be {form}.")
    if not cases:
        raise InputError("problems is empty. A generator of them can be used only once.")
    return cases


def _common_loss(problem: Problem) -> Loss:
    with one_core():
        return roughly_settled(copy_of(problem), None)[0].loss if task_of(problem).open_loss else problem.loss


def _mean_loss(problem: Problem, loss: Loss, rows: TestRows, number: int) -> Test:
    data = task_of(problem).data
    known, n_columns = data.y, data.X.shape[1]
    if rows.X.shape[1] != n_columns or rows.y.size != rows.X.shape[0] * known[:1].size:
        raise InputError(
            f"The test of problem {number} must have {n_columns} columns and a target for each row, "
            f"but its shapes are {rows.X.shape} and {rows.y.shape}."
        )
    if loss.is_categorical and (unseen := set(rows.y.ravel().tolist()) - set(known.ravel().tolist())):
        raise InputError(f"y_test of problem {number} has the class {unseen.pop()!r}, which y lacks.")
    # Classes are numbered by all of y, and the test rows may lack some.
    both = np.concatenate([rows.y.reshape(-1, *known.shape[1:]), known])
    try:
        targets = loss.targets(both)[: len(rows.y)]
    except InputError as error:
        raise InputError(f"In the test of problem {number}, {error}") from error
    if rows.offset is None and data.offset is not None:
        raise InputError(
            f"Problem {number} has an offset, so its test must be (X_test, y_test, offset_test)."
        )
    if rows.offset is not None:
        as_offset(
            rows.offset, (len(targets), n_outputs(loss, targets)), loss, f"offset_test of problem {number}"
        )
    weights = np.ones(len(targets)) if rows.weights is None else rows.weights
    losses = row_values(loss, targets[at := weights > 0], weights[at])
    return lambda result: float(
        np.average(losses(outputs_of(result, rows.X, rows.offset)[at]), weights=weights[at])
    )


def _shared_variance(tests: list[TestRows], n_problems: int) -> float:
    """What shared rows add to the variance of a mean, per variance of one problem (Nadeau and Bengio, 2003)."""
    sizes = Counter(test.source for test in tests)
    return sum(test.overlap * sizes[test.source] for test in tests) / n_problems**2
