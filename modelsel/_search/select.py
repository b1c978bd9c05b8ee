"""`select`: from a problem and a strategy to a result."""

from __future__ import annotations

import math
from collections.abc import Callable

from numpy.typing import ArrayLike

from modelsel._interfaces.errors import InputError
from modelsel._problem.evaluation import Evaluation
from modelsel._problem.fit import Fit
from modelsel._problem.problem import Problem
from modelsel._runtime.progress import progress_line
from modelsel._search.budget import Budget
from modelsel._search.result import Result, describe_choice
from modelsel._search.search import Search
from modelsel._search.step import Step, describe_step
from modelsel._search.strategy import Strategies, as_chain

_LEAST_FINAL_SECONDS = 1.0


def select(
    problem: Problem,
    strategy: Strategies,
    *,
    kappa: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    start: Evaluation | Fit | ArrayLike | None = None,
    max_seconds: float | None = None,
    max_evaluations: int | None = None,
    callback: Callable[[Step], bool | None] | None = None,
    progress: bool = False,
    refit: bool = True,
) -> Result:
    """Search for the best kappa and mask, and train with them on all rows.

    Parameters
    ----------
    problem : Problem
    strategy : str, SelectionStrategy or a list of them
        A list runs in turn, each strategy from the choice of the one before.
    kappa : float or array-like of shape (kappa,), optional
        Where the search starts. By default `problem.default_kappa`.
    mask : array-like of bool, of shape (weights,), optional
        The weights that it starts with. By default all of them.
    start : array-like of shape (weights,), Evaluation or Fit, optional
        The weights that training starts from. By default the model's initial weights.
    max_seconds : float, optional
        A limit on the search. The final training comes after it. For a nonlinear model, that may take as
        long again, or one second if that is longer.
    max_evaluations : int, optional
        A limit on the calls of `evaluate` and `fit`.
    callback : callable, optional
        It gets each recorded `Step`, and ends the search by returning True.
    progress : bool, default False
        Whether to show the steps on standard error.
    refit : bool, default True
        With False, there is no final training, and the result has the weights of the chosen step's first fold.
        Under a hold-out split, they have then never been trained on the validation rows.

    Examples
    --------
    >>> import modelsel as ms
    >>> from sklearn.datasets import load_diabetes
    >>> problem = ms.Problem(*load_diabetes(return_X_y=True), regularizer=ms.WeightDecay("input"))
    >>> ms.select(problem, "conjugate-gradient").status
    <Status.CONVERGED: 'converged'>
    """
    if not isinstance(problem, Problem):
        raise InputError(f"problem must be a Problem, not {type(problem).__name__}.")
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function of one step, not {callback!r}.")
    chain = as_chain(strategy)
    search = Search(problem, Budget(max_seconds, max_evaluations), kappa, mask, start)
    with progress_line(progress) as show:

        def on_step(step: Step) -> bool:
            show(describe_step(step))
            return callback is not None and bool(callback(step))

        search.run(chain, on_step)
        # Only a nonlinear model's training can go on for very long.
        limit = None if problem.model.is_linear else max_seconds
        seconds = math.inf if limit is None else max(limit, _LEAST_FINAL_SECONDS)
        result = search.result(seconds) if refit else search.result_of_choice()
        show(describe_choice(result))
    return result
