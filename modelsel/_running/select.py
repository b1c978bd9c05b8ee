"""Running strategies on a problem."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError, PluginError
from modelsel._running.budget import Budget, BudgetSpent, Deadline
from modelsel._running.progress import progress_line
from modelsel._running.registry import registry
from modelsel._running.result import Result
from modelsel._running.run import Run
from modelsel._running.step import Status, Step
from modelsel._running.strategy import SelectionStrategy
from modelsel._service.evaluation import Evaluation
from modelsel._service.fit import Fit
from modelsel._service.names import as_part
from modelsel._service.newton import FIRST_DAMPING
from modelsel._service.problem import Problem
from modelsel._service.threads import blas_threads
from modelsel._service.trainer import Solution

Strategies = str | SelectionStrategy | Sequence[str | SelectionStrategy]


def select(
    problem: Problem,
    strategy: Strategies,
    *,
    kappa: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    max_seconds: float | None = None,
    max_evaluations: int | None = None,
    callback: Callable[[Step], bool | None] | None = None,
    progress: bool = False,
) -> Result:
    """Search for the best kappa and mask, and retrain with them on all rows.

    Args:
        problem: What to select for.
        strategy: A strategy or its name. A list runs them in turn, each from the choice of the one before.
        kappa: Where the search starts. By default `problem.default_kappa`.
        mask: The weights that it starts with. By default all.
        max_seconds: A limit on the search. The final retraining is outside it.
        max_evaluations: A limit on the calls of `evaluate` and `fit`.
        callback: Gets each recorded step, and ends the search by returning True.
        progress: Whether to show the steps on standard error.
    """
    if not isinstance(problem, Problem):
        raise InputError(f"problem must be a Problem, not {type(problem).__name__}.")
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function of one step, not {callback!r}.")
    chain = as_chain(strategy)
    search = Search(problem, kappa, mask, Budget(max_seconds, max_evaluations, problem._meter))
    with progress_line(progress) as show:

        def on_step(step: Step) -> bool:
            show(describe(step))
            return callback is not None and bool(callback(step))

        search.run(chain, on_step)
        return search.result()


def as_chain(strategy: Strategies) -> list[SelectionStrategy]:
    given = strategy if isinstance(strategy, list | tuple) else [strategy]
    if not given:
        raise InputError("strategy is an empty list; name at least one.")
    return [as_part(item, "strategy", SelectionStrategy) for item in given]


def describe(step: Step) -> str:
    error = step.validation_error
    figure = f"score {step.score:.5g}" if error is None else f"validation error {error:.5g}"
    return f"{step.strategy}: {figure} with {step.mask.sum()} weights after {step.evaluations} evaluations"


class Search:
    """The state that one strategy hands to the next."""

    def __init__(
        self, problem: Problem, kappa: ArrayLike | None, mask: ArrayLike | None, budget: Budget
    ) -> None:
        self._problem, self._budget = problem, budget
        self._kappa, self._mask = problem._checked(problem.default_kappa if kappa is None else kappa, mask)
        self._choice: Evaluation | Fit | None = None
        self._history: list[Step] = []
        self._notes: list[str] = []
        self._status = Status.CONVERGED

    def run(self, chain: Sequence[SelectionStrategy], on_step: Callable[[Step], bool]) -> None:
        for strategy in chain:
            strategy.check(self._problem)
        rng = np.random.default_rng([self._problem._task.seed, 2])
        try:
            with blas_threads(self._problem._task):
                for strategy in chain:
                    status = self._run_one(strategy, rng, on_step)
                    self._status = status if self._status is Status.CONVERGED else self._status
        except BudgetSpent:
            self._status = Status.BUDGET

    def _run_one(
        self, strategy: SelectionStrategy, rng: np.random.Generator, on_step: Callable[[Step], bool]
    ) -> Status:
        name = registry.name_of(strategy)
        run = Run(name, self._kappa, self._mask, self._choice, rng, self._budget, on_step)
        try:
            status = strategy.search(self._problem._metered(self._budget), run)
        finally:
            self._history += run._candidates
            self._notes += run._notes
            if step := run._choice():
                self._kappa, self._mask, self._choice = step.kappa, step.mask, run._candidates[step]
        if not isinstance(status, Status):
            raise PluginError(f"The search of strategy {name!r} must return a Status, not {status!r}.")
        if not run._candidates:
            raise PluginError(f"Strategy {name!r} ended without recording a step.")
        return status

    def resume_from(self, weights: Floats) -> None:
        """Have the first strategy train on from weights that were trained on other rows."""
        solution = Solution(weights.copy(), converged=False, damping=FIRST_DAMPING)
        self._choice = Fit(self._problem._folds.whole, None, self._kappa, self._mask, solution)

    def result(self, deadline: float = math.inf) -> Result:
        """Retrain on all rows, and stop short at a `deadline` on the clock of `time.perf_counter`."""
        problem = self._problem if deadline == math.inf else self._problem._metered(Deadline(deadline))
        with blas_threads(problem._task):
            fit = problem.fit(self._kappa, self._mask, self._choice)
            evaluation = self._choice
            # The deadline can cut training short. A linear model's folds are cheap to finish from `fit`.
            if not isinstance(evaluation, Evaluation) or (
                problem.model.is_linear and not _trained(evaluation)
            ):
                evaluation = problem.evaluate(self._kappa, self._mask, fit)
            if not fit.converged:
                self._notes.append("The final training stopped short of a minimum.")
            if not _trained(evaluation):
                self._notes.append("The validation error is only rough: training on the folds stopped short.")
            self.evaluation = evaluation
            return self._result(fit, evaluation.error)

    def result_as_trained(self) -> Result:
        """For a caller that validates by itself, and can do with a net that is near its minimum."""
        choice = self._choice
        fit = choice if isinstance(choice, Fit) else self._problem.fit(self._kappa, self._mask, choice)
        return self._result(fit, math.nan)

    def _result(self, fit: Fit, validation_error: float) -> Result:
        problem, task = self._problem, self._problem._task
        return Result(
            kappa=self._kappa.copy(),
            kappa_names=problem.kappa_names,
            mask=self._mask.copy(),
            weights=fit.weights.copy(),
            validation_error=validation_error,
            effective_parameters=fit.effective_parameters,
            status=self._status,
            history=tuple(self._history),
            evaluations=self._budget.evaluations,
            seconds=self._budget.seconds,
            model=task.model,
            loss=task.loss,
            layout=task.layout,
            n_inputs=task.X.shape[1],
            flat=task.n_outputs == 1 and (problem._y.ndim == 1 or task.loss.is_categorical),
            notes=tuple(self._notes),
        )


def _trained(evaluation: Evaluation) -> bool:
    return all(fit.converged for fit in evaluation.fits)
