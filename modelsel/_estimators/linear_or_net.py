"""A linear model or one net, for a user who names a strategy or a regularizer but no model."""

import math
import time

import attrs

from modelsel._estimators.cross_fitting import for_model
from modelsel._estimators.outcome import Outcome
from modelsel._estimators.setup import Setup
from modelsel._estimators.single import fit_single
from modelsel._estimators.strategies import chain_for
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._models.linear import Linear
from modelsel._models.mlp import MLP
from modelsel._problem.problem import copy_of
from modelsel._search.result import Result
from modelsel._search.settling import carried_over

_MOST_NET_WEIGHTS = 400


def fit_linear_or_net(setup: Setup) -> Outcome:
    """The net must win by a standard error, since more of it was fitted to the validation rows."""
    net, refusals = MLP(), []
    usable: list[tuple[Setup, Model]] = []
    for_net = for_model(setup, net)
    for model, rows in ((Linear(), setup), (net, for_net)):
        try:
            problem = rows.problem(model)[0]
            for strategy in chain_for(setup.strategy, model, rows):
                strategy.check(problem)
        except InputError as error:
            refusals.append(error)
        else:
            if not usable or problem.n_weights <= _MOST_NET_WEIGHTS:
                usable.append((rows, model))
    if not usable:
        raise refusals[0]
    halfway = (time.time() + setup.deadline) / 2
    rows, first = usable[0]
    best = fit_single(attrs.evolve(rows, deadline=halfway) if len(usable) == 2 else rows, first)[0]
    if len(usable) == 2:
        other, standard_error = fit_single(for_net, net)
        (ours,), (theirs,) = best.results, other.results
        if theirs.validation_error + standard_error < _error_under(theirs.loss, ours, setup):
            best = other
    name = f"a net of {net.hidden[0]} units" if best.members[0].model == net else "a linear model"
    return attrs.evolve(best, notes=[f"model: {name}", *best.notes])


def _error_under(loss: Loss, linear: Result, setup: Setup) -> float:
    """Its validation error. Errors under different estimates of a loss's parameters cannot be compared."""
    if loss is linear.loss or math.isnan(linear.validation_error):
        return linear.validation_error
    before = attrs.evolve(setup, loss=linear.loss).problem(Linear())[0]
    after = copy_of(before, loss=loss)
    return after.evaluate(carried_over(linear.kappa, before, after), linear.mask, linear.weights).error
