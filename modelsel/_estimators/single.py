"""Selecting kappa and weights for one model."""

import time

from modelsel._estimators.outcome import Outcome, in_units, step_in_units
from modelsel._estimators.predictor import Member
from modelsel._estimators.setup import Setup
from modelsel._estimators.strategies import chain_for
from modelsel._interfaces.model import Model
from modelsel._search.budget import Budget
from modelsel._search.result import details_of
from modelsel._search.search import Search
from modelsel._search.step import Step, describe_step

_SHARE_TO_SEARCH = 0.8  # of the time that is left: the final training takes the rest
# An untrained model would be none at all. A linear one is mostly finished long before its time is up.
_LEAST_SECONDS, _LEAST_LINEAR_SECONDS = 0.2, 1.0


def fit_single(setup: Setup, model: Model) -> tuple[Outcome, float]:
    """Also gives the standard error of its validation error."""
    problem, scale = setup.problem(model)
    seconds = max(setup.deadline - time.time(), 0)
    budget = Budget(_SHARE_TO_SEARCH * seconds)

    def report(step: Step) -> bool:
        setup.show(describe_step(step_in_units(step, scale)))
        return False

    search = Search(problem, budget)
    search.run(chain_for(setup.strategy, model, setup), report)
    if setup.encoding.is_sparse and model.is_linear and problem.regularizer.is_quadratic:
        search.hold_the_prior()  # a level has few rows however many there are in all, so its decay matters
    left = max(seconds, _LEAST_SECONDS) - budget.seconds
    result = in_units(search.result(max(left, _LEAST_LINEAR_SECONDS) if model.is_linear else left), scale)
    member = Member(
        model=model, weights=result.weights, mask=result.mask, features=setup.features, scale=scale
    )
    assert search.evaluation is not None
    return Outcome([member], [result], details_of(result).notes), search.evaluation.standard_error * scale**2
