"""Selecting kappa and weights for one model."""

import math
import time
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from modelsel._data.splits import Splits
from modelsel._estimators.outcome import Outcome, OutOfFold, in_units, step_in_units
from modelsel._estimators.predictor import Member
from modelsel._estimators.setup import Setup
from modelsel._estimators.strategies import chain_for
from modelsel._estimators.uncertainty import Uncertainty
from modelsel._interfaces.arrays import Bools
from modelsel._interfaces.model import Model
from modelsel._problem.evaluation import Evaluation, held_out_of
from modelsel._problem.fit import Fit, state_of
from modelsel._problem.problem import Problem, copy_of, task_of
from modelsel._runtime.deadline import time_limit
from modelsel._search.budget import Budget
from modelsel._search.result import Result, details_of
from modelsel._search.search import Search
from modelsel._search.step import Step, describe_step
from modelsel._search.strategy import SelectionStrategy

_SHARE_TO_SEARCH = 0.8  # of the time that is left: the final training takes the rest
# An untrained model would be none at all. A linear one is mostly finished long before its time is up.
_LEAST_SECONDS, _LEAST_LINEAR_SECONDS = 0.2, 0.5
_SAMPLED_ROWS = 2000
_MOST_WEIGHTS_FOR_COVARIANCE = 500  # a larger one would be most of a saved model


def fit_single(setup: Setup, model: Model, with_uncertainty: bool = False) -> tuple[Outcome, float]:
    """Also gives the standard error of its validation error."""
    problem, scale = setup.problem(model)
    chain = chain_for(setup.strategy, model, setup)
    # A level has few rows however many there are in all, so its decay matters.
    holds_prior = setup.encoding.is_sparse and model.is_linear and problem.regularizer.is_quadratic
    search, result = search_within(
        problem,
        chain,
        setup.deadline,
        lambda step: setup.show(describe_step(step_in_units(step, scale))),
        None,
        holds_prior,
    )
    result = attrs.evolve(
        in_units(result, scale), mask=search.fit.active.copy() if search.fit else result.mask
    )
    member = Member(
        model=details_of(result).model,
        weights=result.weights,
        mask=result.mask,
        features=setup.features,
        scale=scale,
    )
    uncertainty = None
    if with_uncertainty and search.fit and problem.n_weights <= _MOST_WEIGHTS_FOR_COVARIANCE:
        uncertainty = Uncertainty.of(search.fit, result.effective_parameters, problem.n_weights)
    standard_error = search.evaluation.standard_error if search.evaluation else math.nan
    left_out = out_of_fold(search.evaluation, scale) if search.evaluation else None
    outcome = Outcome(
        [member], [result], details_of(result).notes, uncertainty=uncertainty, out_of_fold=left_out
    )
    return outcome, standard_error * scale**2


def out_of_fold(evaluation: Evaluation, scale: float = 1.0) -> OutOfFold:
    """`scale` is what the problem's y was divided by."""
    task, (rows, _, outputs) = state_of(evaluation.fits[0]).task, held_out_of(evaluation)
    if task.data.offset is not None and task.data.is_offset_in_targets:
        outputs = outputs + task.data.offset[rows]
    return OutOfFold(rows, task.loss.mean(scale * outputs))


def search_within(
    problem: Problem,
    chain: Sequence[SelectionStrategy],
    deadline: float,
    on_step: Callable[[Step], None],
    mask: Bools | None = None,
    holds_prior: bool = False,
) -> tuple[Search, Result]:
    """Run a search that ends in a trained model, however near the deadline is."""
    least = _LEAST_LINEAR_SECONDS if problem.model.is_linear else _LEAST_SECONDS
    began = time.time()
    end, start = max(deadline, began + least), None
    if problem.model.is_linear and end < math.inf:
        # Tuning takes many fits, so the one that cannot be done without comes first.
        with time_limit(time.perf_counter() + end - time.time()):
            start = problem.fit(problem.default_kappa, mask, start=_on_a_sample(problem))
    search = Search(
        problem, Budget(_SHARE_TO_SEARCH * max(deadline - time.time(), 0)), mask=mask, start=start
    )

    def report(step: Step) -> bool:
        on_step(step)
        return False

    if start is None or end - (now := time.time()) > now - began:  # the folds take at least as long again
        search.run(chain, report)
    else:
        search.give_up(chain)
    if holds_prior:
        search.hold_the_prior()
    return search, search.result(end - time.time())


def _on_a_sample(problem: Problem) -> Fit | None:
    """A fair model even if there is no time for one Newton step on all rows."""
    task, rows = task_of(problem), task_of(problem).data.rows
    if task.has_constant_hessian or len(rows) < 4 * _SAMPLED_ROWS:
        return None
    drawn = np.random.default_rng([task.seed, 9]).choice(rows, _SAMPLED_ROWS, replace=False)
    sample = np.union1d(drawn, rows[task.data.targets[rows].argmax(axis=0)])  # with a row of each class
    small = copy_of(problem, data=task.data.take(sample), splits=Splits(None, []))
    return small.fit(problem.default_kappa * len(rows) / len(sample), max_steps=5)
