"""Running a chain of strategies, and training their choice on all rows."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from modelsel._interfaces.arrays import Floats, unshared
from modelsel._interfaces.errors import PluginError
from modelsel._interfaces.loss import Loss
from modelsel._objective.task import Task
from modelsel._problem import checks
from modelsel._problem.evaluation import Evaluation
from modelsel._problem.fit import Fit, state_of
from modelsel._problem.problem import Problem, copy_of, folds_of, task_of
from modelsel._registry.registry import registry
from modelsel._runtime.deadline import BudgetSpent, is_out_of_time, seconds_left, time_limit
from modelsel._search.budget import Budget
from modelsel._search.preferably_nested import PreferablyNested
from modelsel._search.result import Details, Result
from modelsel._search.run import Log, Nested, Run
from modelsel._search.settling import SMALL_CHANGE, Estimate, roughly_settled, settled, under_loss
from modelsel._search.step import Status, Step
from modelsel._search.strategy import SelectionStrategy
from modelsel._solvers.choice import blas_threads, validates_cheaply
from modelsel._solvers.solver import Solution

_MOST_RUNS = 3  # of one strategy, each with a better estimate of the loss's parameters
_VANISHED_LOSS = 1e-2  # of the loss of a model that reads no input
_SWITCHED_OFF = (
    "The data determine none of the weights, probably because the penalty pulled them to 0. "
    "Start from a much smaller kappa."
)
_CANNOT_NEST = "The search was not nested, since the rows of its folds cannot be split again."
_NO_TIME_TO_NEST = "The search was not nested, since that would take too long. Raise max_seconds."
_NOT_VALIDATED = "With so many weights, the validation error is left to `problem.evaluate(result.kappa)`."
_EARLIER_ERROR = (
    "The validation error is that of the first nested search. Later strategies were judged on the rows that chose "
    "its subset."
)


class Search:
    """The state that one strategy hands to the next.

    Attributes:
        problem: With the latest estimate of its loss's parameters.
        evaluation: That of the choice, once there is a result, unless the problem has no validation rows.
        fit: The result's fit on all rows, with its caches, once there is a result.
    """

    def __init__(
        self,
        problem: Problem,
        budget: Budget,
        kappa: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        start: object = None,
    ) -> None:
        self.problem, self._budget = problem, budget
        self._kappa = checks.as_kappa(problem.default_kappa if kappa is None else kappa, self._task)
        self._mask = checks.as_mask(mask, problem.layout)
        given = checks.as_start(start, problem.n_weights)
        self._choice = (
            folds_of(problem).untrained(self._kappa, self._mask, given)
            if isinstance(given, Solution)
            else given
        )
        self._nested: Nested | None = None
        self._frequency: Floats | None = None
        self._first_nested: Nested | None = (
            None  # of a chain, if an estimator nested it and it removed something
        )
        self._history: list[Step] = []
        self._notes: list[str] = []
        self._remarks: list[str] = []
        self._status, self._validates = Status.CONVERGED, True
        self.evaluation: Evaluation | None = None
        self.fit: Fit | None = None
        self._given_kappa = None if kappa is None else self._kappa
        self._is_settled = self._task.open_loss is None

    def run(
        self, chain: Sequence[SelectionStrategy], on_step: Callable[[Step], bool] = lambda _: False
    ) -> None:
        for strategy in chain:
            strategy.check(self.problem)
        rng, mask = np.random.default_rng([self._task.seed, 2]), self._mask
        try:
            with blas_threads(self._task), time_limit(self._budget.deadline):
                self._settle_roughly()
                for number, strategy in enumerate(chain, 1):
                    run = partial(
                        self._run_until_settled, rng=rng, on_step=on_step, is_last=number == len(chain)
                    )
                    if isinstance(strategy, PreferablyNested):
                        earlier = chain[: number - 1]
                        has_only_tuned = not any(isinstance(each, PreferablyNested) for each in earlier)
                        tuners = earlier if has_only_tuned and np.array_equal(mask, self._mask) else ()
                        self._report(self._run_preferably_nested(strategy, run, tuners))
                    else:
                        self._report(run(strategy))
        except BudgetSpent:
            self._status = Status.BUDGET
        if self._first_nested and self._nested is not self._first_nested:
            self._nested, self._frequency = self._first_nested, self._first_nested.frequency
            self._notes.append(_EARLIER_ERROR)

    def give_up(self, chain: Sequence[SelectionStrategy]) -> None:
        """For when there is no time to try anything. The result is then the start, with no validation error."""
        for strategy in chain:
            strategy.check(self.problem)
        self._status, self._validates = Status.BUDGET, False
        self._remarks.append("There was no time to tune or to validate.")

    def hold_the_prior(self) -> None:
        """Scale a kappa that folds chose, so that on all rows it weighs against the summed loss as it did there.

        A lasso's instead keeps its ratio to the noise of the gradient.
        """
        if isinstance(self._choice, Evaluation):
            masses = [state_of(fit).solver.sample.mass for fit in self._choice.fits]
            share = self._choice.shares @ masses / self._task.data.weights.sum()
            self._kappa = checks.as_kappa(
                share ** (0.5 if self._task.has_kinks else 1) * self._kappa, self._task
            )

    def result(self, seconds: float) -> Result:
        """Train the choice on all rows, for at most so many seconds."""
        with blas_threads(self._task), time_limit(time.perf_counter() + seconds):
            fit = self._choice
            is_trained = isinstance(fit, Fit) and fit.converged and self._is_current(fit)
            if not isinstance(fit, Fit) or not (is_trained and (not self._validates or self._is_final(fit))):
                fit = self.problem.fit(self._kappa, self._mask, fit)
            fit = self._settled(fit)
            if not fit.converged and (is_out_of_time() or not self.problem.uses_mini_batches):
                self._report(Status.BUDGET if is_out_of_time() else Status.STALLED)
            self.evaluation = self._evaluated(fit) if self._validates else None
            self._remarks += self._remarks_on(fit)
            count = math.nan if self.problem.uses_mini_batches else _effective_parameters(fit)
        if count < 1e-6 + len(self._task.biases) and self._is_formula and self._mask.all():
            self._report(Status.STALLED)
            self._remarks.append(_SWITCHED_OFF)
        return self._result(fit, self.evaluation.error if self.evaluation else math.nan, count)

    def result_of_choice(self) -> Result:
        """The chosen step's first fold, or its fit. If the search ended before any step, its start is evaluated."""
        choice, problem = self._choice, self.problem
        if choice is None or not self._history:
            train = problem.evaluate if problem.n_validation_rows else problem.fit
            choice = train(self._kappa, self._mask, choice, max_steps=0)
        if isinstance(choice, Fit):
            return self._result(choice, self._nested.evaluation.error if self._nested else math.nan, math.nan)
        return self._result(choice.fits[0], choice.error, math.nan)

    def result_as_trained(self) -> Result:
        """For a caller that validates by itself, and for which a net's search was also its training."""
        choice, problem = self._choice, self.problem
        if (
            isinstance(choice, Fit)
            and self._is_current(choice)
            and (choice.converged or not problem.model.is_linear)
        ):
            fit = choice
        else:
            with time_limit(math.inf if problem.model.is_linear else self._budget.deadline):
                fit = problem.fit(self._kappa, self._mask, choice)
        if problem.model.is_linear and not fit.converged:
            self._report(Status.STALLED)
        return self._result(fit, math.nan, fit.effective_parameters)

    @property
    def _task(self) -> Task:
        return task_of(self.problem)

    @property
    def _is_formula(self) -> bool:
        """Whether 0 is no natural value for the weights, as it is for a linear model's or a net's."""
        return not self.problem.model.is_linear and bool((self._task.layout.input < 0).all())

    def _settle_roughly(self) -> None:
        """A strategy that prunes runs only once, so it needs a fair estimate of the loss's parameters at once."""
        if self._is_settled:
            return
        with suppress(BudgetSpent):
            problem, fit = roughly_settled(self.problem, self._given_kappa, self._mask, self._choice)
            self._move_to(problem.loss)
            if problem.model.is_linear:  # where a net starts is the strategy's decision
                self._choice = fit

    def _run_preferably_nested(
        self, strategy: PreferablyNested, run: Callable[..., Status], tuners: Sequence[SelectionStrategy]
    ) -> Status:
        """Run the nested form of a strategy, or else the plain one with a note that says why."""
        if strategy.plain and not strategy.can_nest(self.problem):
            self._notes.append(_CANNOT_NEST)
            return run(strategy.plain)
        mask, run_nested = self._mask, partial(run, strategy.nested, tuners=tuners)
        if strategy.plain and math.isfinite(seconds_left()):
            status = self._nest_if_in_time(run_nested, partial(run, strategy.plain))
        else:
            status = run_nested()
        if not (self._first_nested or np.array_equal(mask, self._mask)):
            self._first_nested = self._nested
        return status

    def _nest_if_in_time(self, run_nested: Callable[[], Status], run_plain: Callable[[], Status]) -> Status:
        """Run the plain form first, to fall back on: a nested search that is cut short has removed nothing."""
        start = self._state()
        self._notes.append(_NO_TIME_TO_NEST)
        status = run_plain()
        n_searches = len(self.problem.outer_folds()) + 1
        if n_searches * self._budget.seconds < seconds_left():
            plain = self._state()
            vars(self).update(start)
            with suppress(BudgetSpent):
                return run_nested()
            vars(self).update(plain)
        return status

    def _state(self) -> dict[str, Any]:
        return {name: each.copy() if isinstance(each, list) else each for name, each in vars(self).items()}

    def _run_until_settled(
        self,
        strategy: SelectionStrategy,
        rng: np.random.Generator,
        on_step: Callable[[Step], bool],
        is_last: bool,
        tuners: Sequence[SelectionStrategy] = (),
    ) -> Status:
        """Run the strategy, and again from its choice if that changes the loss's parameters by much."""
        n_notes = len(self._notes)
        for _ in range(_MOST_RUNS):
            log, mask = Log(registry.name_of(strategy), self._budget, on_step, is_last, tuners), self._mask
            self._is_settled = self._task.open_loss is None
            status = self._run_one(strategy, rng, log, n_notes)
            if self._is_settled or self._choice is None:
                break
            self._settle_after(self._choice)
            has_pruned = any(not np.array_equal(step.mask, mask) for step in log.candidates)
            if self._is_settled or has_pruned or status is Status.BUDGET:
                break
        return status

    def _settle_after(self, choice: Evaluation | Fit) -> None:
        """The weights of a full marginal likelihood cannot be retrained, so they keep their loss if it will do."""
        marginal = state_of(choice).marginal if isinstance(choice, Fit) else None
        if marginal and marginal.criterion.estimates_loss:
            self.problem, self._is_settled = copy_of(self.problem, loss=marginal.task.loss), True
            return
        estimate = Estimate.after(self.problem, choice)
        self._is_settled = estimate.change < SMALL_CHANGE
        if not (self._is_settled and marginal and not marginal.criterion.restricted):
            self._move_to(estimate.loss)

    def _settled(self, fit: Fit) -> Fit:
        """Go on estimating the loss's parameters at the chosen kappa and mask, for as long as there is time."""

        def estimate(fit: Fit) -> Estimate:
            if isinstance(self._choice, Evaluation) and self._validates:
                self._choice = self.problem.evaluate(self._kappa, self._mask, self._choice)
                return Estimate.after(self.problem, self._choice)
            return Estimate.after(self.problem, fit)

        def retrain(fit: Fit, found: Estimate) -> Fit | None:
            before = self.problem, self._kappa
            self._move_to(found.loss)
            with suppress(BudgetSpent):
                refit = self.problem.fit(self._kappa, self._mask, fit)
                if refit.converged or not (fit.converged and is_out_of_time()):
                    latest.append(refit)
                    return refit
            self.problem, self._kappa = before
            return None

        latest = [fit]
        if not self._is_settled:
            with suppress(BudgetSpent):
                self._is_settled = settled(fit, estimate, retrain, SMALL_CHANGE)[1]
        if not self._is_settled and is_out_of_time():
            self._report(Status.BUDGET)
        return latest[-1]

    def _move_to(self, loss: Loss) -> None:
        """Go on with another estimate of the loss. A kappa that the caller gave stays as it is."""
        is_given = self._given_kappa is not None and np.array_equal(self._kappa, self._given_kappa)
        self.problem, kappa = under_loss(self.problem, loss, self._kappa)
        self._kappa = self._kappa if is_given else kappa

    def _is_final(self, fit: Fit) -> bool:
        """Whether a converged fit needs no training on all rows, since it is one.

        Training would move the weights of a marginal likelihood to the mode of them all.
        """
        state = state_of(fit)
        return bool(state.marginal) or (state.task is self._task and state.held_out is None)

    def _is_current(self, fit: Fit) -> bool:
        """Whether it was not trained under an earlier estimate of the loss."""
        return self._task.open_loss is None or state_of(fit).task.loss is self._task.loss

    def _run_one(
        self, strategy: SelectionStrategy, rng: np.random.Generator, log: Log, n_notes: int
    ) -> Status:
        """Its notes replace those after the first `n_notes`, which are from its earlier runs."""
        run = Run(self._kappa, self._mask, self._choice, rng, log)
        try:
            status = strategy.search(copy_of(self.problem, charge=self._budget.charge), run)
        finally:
            self._history += log.candidates
            self._notes[n_notes:] = log.notes
            if step := log.best():
                self._kappa, self._mask, self._choice = step.kappa, step.mask, log.candidates[step]
                self._nested, self._frequency = log.nested.get(step), log.frequencies.get(step)
        if not isinstance(status, Status):
            raise PluginError(
                f"The search of strategy {log.strategy!r} must return a Status, not {status!r}."
            )
        if not log.candidates:
            raise PluginError(f"Strategy {log.strategy!r} ended without recording a step.")
        return status

    def _report(self, status: Status) -> None:
        """The first thing that went wrong is the one to show."""
        self._status = status if self._status is Status.CONVERGED else self._status

    def _evaluated(self, fit: Fit) -> Evaluation | None:
        choice, problem = self._choice, self.problem
        if self._nested:
            return self._nested.evaluation
        if isinstance(choice, Evaluation) and not self._is_current(choice.fits[0]):
            choice = problem.evaluate(self._kappa, self._mask, choice)
        # The time limit can cut training short. A linear model's folds are cheap to finish from `fit`.
        if (
            self._history
            and isinstance(choice, Evaluation)
            and (_is_trained(choice) or not problem.model.is_linear)
        ):
            return choice
        if problem.n_validation_rows and not validates_cheaply(self._task):
            self._remarks.append(_NOT_VALIDATED)
            return None
        return problem.evaluate(self._kappa, self._mask, fit) if problem.n_validation_rows else None

    def _remarks_on(self, fit: Fit) -> Iterator[str]:
        if self.problem.uses_mini_batches:
            yield "Training was by mini-batches, so it did not end in a minimum."
            return
        if not fit.converged:
            yield "The final training stopped short of a minimum."
        if held := np.count_nonzero(fit.mask) - np.count_nonzero(fit.active):
            yield f"The penalty holds {held} of the {fit.mask.sum()} weights at 0."
        if self.evaluation and not _is_trained(self.evaluation):
            yield "The validation error is only rough: training on the folds stopped short."
        if self._task.loss.is_categorical and self._separates_the_classes(fit):
            if not self.problem.n_kappa:
                yield "The classes are separable, and no penalty bounds the weights. They have no finite estimate."
            elif fit.training_error < _VANISHED_LOSS * folds_of(self.problem).starts.constant.error:
                yield (
                    "The classes are separable, so the error keeps falling with kappa, which is at the lower "
                    "bound of the search. The probabilities are probably too near 0 and 1."
                )
            else:
                yield (
                    "The classes are separable, so kappa is the only bound on the weights. It decides how near "
                    "the probabilities come to 0 and 1."
                )

    def _separates_the_classes(self, fit: Fit) -> bool:
        """With fewer than two rows for each weight, any labels can be separated (Cover, 1965), so that is no news."""
        if 2 * fit.mask.sum() > self.problem.n_rows * self.problem.n_outputs:
            return False
        point = state_of(fit).training
        return bool(self._task.loss.value(point.outputs, point.sample.targets).max() < math.log(2))

    def _result(self, fit: Fit, validation_error: float, effective_parameters: float) -> Result:
        task, self.fit = self._task, fit
        return Result(
            kappa=self._kappa.copy(),
            kappa_names=task.kappa_names,
            mask=unshared(self._mask),
            weights=unshared(fit.weights),
            validation_error=validation_error,
            effective_parameters=effective_parameters,
            status=self._status,
            history=tuple(self._history),
            evaluations=self._budget.evaluations,
            seconds=self._budget.seconds,
            selection_frequency=None if self._frequency is None else self._frequency.copy(),
            details=Details(
                model=state_of(fit).task.model,
                loss=task.loss,
                n_inputs=task.data.X.shape[1],
                is_flat=bool(task.loss.predictors)
                or (task.n_outputs == 1 and (task.data.y.ndim == 1 or task.loss.is_categorical)),
                notes=(*self._notes, *self._remarks),
                remarks=tuple(self._remarks),
                has_offset=task.data.offset is not None,
            ),
        )


def _effective_parameters(fit: Fit) -> float:
    """Counting them can take a large model longer than its training."""
    try:
        return fit.effective_parameters
    except BudgetSpent:
        return math.nan


def _is_trained(evaluation: Evaluation) -> bool:
    return all(fit.converged for fit in evaluation.fits)
