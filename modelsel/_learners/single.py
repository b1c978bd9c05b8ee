"""Selecting kappa and weights for one model."""

import math
import sys
import time
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import attrs
import numpy as np

from modelsel._data.splits import Splits
from modelsel._design.matrices import made_dense
from modelsel._inference.intervals.calibration import Validated
from modelsel._inference.uncertainty import Uncertainty
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._interfaces.model import Model
from modelsel._interfaces.predictors import has_several, is_coupled
from modelsel._interfaces.regularizer import Regularizer
from modelsel._learners.chains import chain_for, is_auto
from modelsel._learners.inputs import Inputs
from modelsel._learners.jobs import evidence
from modelsel._learners.learnt import Learnt, with_members
from modelsel._learners.out_of_fold import (
    last_folds,
    means_of,
    rough_evaluation,
    row_gradient,
    validation_for,
)
from modelsel._learners.rows import TrainingRows, counted, problem_of, show, validation_of, with_offset
from modelsel._problem.fit import Fit
from modelsel._problem.problem import Problem, copy_of, task_of
from modelsel._runtime.deadline import lifted_limit, time_limit
from modelsel._search.budget import Budget
from modelsel._search.result import Result, details_of
from modelsel._search.search import Search
from modelsel._search.step import Step, describe_step
from modelsel._search.strategy import SelectionStrategy, Strategies
from modelsel._solvers.choice import validates_cheaply

_SHARE_TO_SEARCH = 0.8  # of the time that is left: the final training takes the rest
# An untrained model would be none at all. A linear one is mostly finished long before its time is up.
_LEAST_SECONDS, _LEAST_LINEAR_SECONDS = 0.2, 0.5
_SAMPLED_ROWS = 2000
_ROWS_FOR_ONE_FOLD, _SPREAD = 50_000, 1.0  # the second is that of the decays' logs
_ROWS_PER_POINT, _MOST_POINTS = 5, 250
_MOST_WEIGHTS_FOR_COVARIANCE = 500  # a larger one would be most of a saved model


class Single(NamedTuple):
    """One model on some inputs, with the regularizer that the user named, if any."""

    rows: TrainingRows
    inputs: Inputs
    model: Model
    regularizer: Regularizer | None = None
    per_output: bool = False  # whether each target has its own copy of the usual regularizer

    def problem(self) -> tuple[Problem, float]:
        """Return its problem, and what y was divided by."""
        rows, (X, encoding, _), sources = (
            self.rows,
            attrs.astuple(self.inputs, recurse=False),
            self.inputs.sources,
        )
        layout, owners = self.model.layout(X.shape[1], rows.n_outputs), encoding.owners[sources]
        if self.regularizer is None:
            regularizer = encoding.penalties(layout, sources)
            if self.per_output or (has_several(rows.loss) and self.model.is_linear):
                regularizer = attrs.evolve(regularizer, per_output=True)
        else:
            regularizer = capabilities.for_encoded_columns(self.regularizer, encoding.names, owners)
        has_loo = self.model.is_linear and regularizer.is_quadratic and not encoding.reads_sparse
        has_loo &= not regularizer.per_output  # it would take a factor for each target
        validation = validation_for(rows, X.shape if has_loo else None)
        if _has_long_sums(rows):
            validation = list(last_folds(rows, 1))
        if isinstance(validation, str) or not capabilities.accepts_sparse(self.model):
            X = made_dense(X)
        scale, scaled = scaled_targets(rows, np.arange(len(rows.y))) if layout.has_hidden_units else (1.0, {})
        options: dict[str, Any] = {
            "regularizer": regularizer,
            "validation": validation,
            "input_groups": owners,
        }
        model = self.model
        if has_several(rows.loss) and (n_points := getattr(model, "n_points", None)):
            model = attrs.evolve(model, n_points=min(n_points, most_points(rows)))  # type: ignore[misc]
        return problem_of(rows, X, model, **options, **scaled), scale

    def chain(self, strategy: Strategies) -> list[SelectionStrategy]:
        return chain_for(strategy, self.model, self.inputs.encoding, self.inputs.sources)

    def fit(self, strategy: Strategies, with_uncertainty: bool = False) -> tuple[Learnt, float]:
        """Return the trained model, and the standard error of its validation error."""
        with lifted_limit() as deadline:
            problem, scale = self.problem()
            if (
                _has_long_sums(self.rows)
                and is_auto(strategy)
                and self.model.is_linear
                and problem.regularizer.is_quadratic
            ):
                problem, strategy = (
                    copy_of(problem, splits=Splits(None, [])),
                    evidence(self.rows, shrink=_SPREAD, tol=1e-6),
                )
            # A level has few rows however many there are in all, so its decay matters.
            holds_prior = (
                self.rows.design.is_sparse and self.model.is_linear and problem.regularizer.is_quadratic
            )
            # A censored row tells little, so a fifth more of them allows a clearly weaker lasso.
            holds_prior |= is_coupled(problem.loss) and not problem.regularizer.is_smooth
            search, result = search_by(
                deadline, self.rows, problem, self.chain(strategy), scale, None, holds_prior
            )
            assert search.fit is not None
            result, uncertainty = attrs.evolve(in_units(result, scale), mask=search.fit.active.copy()), None
            if with_uncertainty and problem.n_weights <= _MOST_WEIGHTS_FOR_COVARIANCE:
                uncertainty = Uncertainty.of(search.fit, result.effective_parameters, problem.n_weights)
            evaluation = search.evaluation
            # The intervals need rows left out.
            if evaluation is None and problem.n_validation_rows and not validates_cheaply(task_of(problem)):
                with time_limit(deadline):
                    evaluation = rough_evaluation(problem, result.kappa)
            learnt = attrs.evolve(
                with_members(Learnt.of(result), features=self.inputs.features, scale=scale),
                notes=details_of(result).notes,
                uncertainty=uncertainty,
                validated=Validated(means_of(evaluation, scale)) if evaluation else None,
                row_gradient=partial(self._row_gradient, result),
            )
            return learnt, search.evaluation.standard_error * scale**2 if search.evaluation else math.nan

    def _row_gradient(self, result: Result) -> Floats | None:
        return row_gradient(self.problem()[0], result)


def _has_long_sums(rows: TrainingRows) -> bool:
    """Tell whether folds would cost much, since each sums over all rows, and the user has not asked for any."""
    return is_coupled(rows.loss) and validation_of(rows) is None and len(counted(rows)) > _ROWS_FOR_ONE_FOLD


def most_points(rows: TrainingRows) -> int:
    """Limit a kernel's inducing points. If its mean could pass through the rows, a scale would shrink without end."""
    return (
        int(np.clip(len(counted(rows)) / _ROWS_PER_POINT, 2, _MOST_POINTS))
        if has_several(rows.loss)
        else sys.maxsize
    )


def scaled_targets(rows: TrainingRows, at: Ints) -> tuple[float, dict[str, Any]]:
    """Give the spread of y, and the arguments of a `Problem` in that unit.

    A penalty that spans a net's layers depends on the units of y, but only a squared error lets them be changed.
    """
    if not capabilities.is_squared_error(rows.loss):
        return 1.0, {}
    y, weights = with_offset(rows, rows.targets[at], at, -1), rows.weights[at]
    variance = np.average(
        np.square(y - np.average(y, axis=0, weights=weights)), axis=0, weights=weights
    ).mean()
    scale = float(np.sqrt(variance)) if np.ptp(y[weights > 0], axis=0).any() else 1.0
    return scale, {
        "y": rows.y[at] / scale,
        "offset": None if rows.offset is None else (rows.targets[at] - y) / scale,
    }


def in_units(result: Result, scale: float) -> Result:
    """Put the squared errors back in the units that y had before it was divided by `scale`."""
    history = tuple(_step_in_units(step, scale) for step in result.history)
    return attrs.evolve(result, validation_error=result.validation_error * scale**2, history=history)


def search_by(
    deadline: float,
    rows: TrainingRows,
    problem: Problem,
    chain: Sequence[SelectionStrategy],
    scale: float = 1.0,
    mask: Bools | None = None,
    holds_prior: bool = False,
) -> tuple[Search, Result]:
    """Run a search that ends in a trained model, however near the deadline is. The time limit must be lifted."""
    began, start = time.perf_counter(), None
    end = max(deadline, began + (_LEAST_LINEAR_SECONDS if problem.model.is_linear else _LEAST_SECONDS))
    if problem.model.is_linear and end < math.inf:
        with time_limit(end):  # tuning takes many fits, so the one that cannot be done without comes first
            start = problem.fit(problem.default_kappa, mask, start=_on_a_sample(problem))
    now = time.perf_counter()
    search = Search(problem, Budget(_SHARE_TO_SEARCH * max(deadline - now, 0)), mask=mask, start=start)

    def report(step: Step) -> bool:
        show(rows, describe_step(_step_in_units(step, scale)))
        return False

    if start is None or end - now > now - began:  # the folds take at least as long again
        search.run(chain, report)
    else:
        search.give_up(chain)
    if holds_prior:
        search.hold_the_prior()
    return search, search.result(end - time.perf_counter())


def _step_in_units(step: Step, scale: float) -> Step:
    if step.validation_error is None:
        return step
    error = step.validation_error * scale**2
    return attrs.evolve(
        step, validation_error=error, score=error if step.score == step.validation_error else step.score
    )


def _on_a_sample(problem: Problem) -> Fit | None:
    """Fit a sample, to have a fair model even if there is no time for one Newton step on all rows."""
    task, rows = task_of(problem), task_of(problem).data.rows
    if task.has_constant_hessian or len(rows) < 4 * _SAMPLED_ROWS:
        return None
    drawn = np.random.default_rng([task.seed, 9]).choice(rows, _SAMPLED_ROWS, replace=False)
    sample = np.union1d(drawn, rows[task.data.targets[rows].argmax(axis=0)])  # with a row of each class
    small = copy_of(problem, data=task.data.take(sample), splits=Splits(None, []))
    return small.fit(problem.default_kappa * len(rows) / len(sample), max_steps=5)
