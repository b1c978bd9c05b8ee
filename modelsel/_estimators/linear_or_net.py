"""A linear model or one net, for a user who names a strategy or a regularizer but no model."""

import time

import attrs

from modelsel._estimators.outcome import Outcome
from modelsel._estimators.setup import Setup
from modelsel._estimators.single import fit_single
from modelsel._estimators.strategies import chain_for
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.model import Model
from modelsel._models.linear import Linear
from modelsel._models.mlp import MLP

_MOST_NET_WEIGHTS = 400


def fit_linear_or_net(setup: Setup) -> Outcome:
    """The net must win by a standard error, since more of it was fitted to the validation rows."""
    net, refusals = MLP(), []
    usable: list[Model] = []
    for model in (Linear(), net):
        try:
            problem = setup.problem(model)[0]
            for strategy in chain_for(setup.strategy, model, setup.encoding):
                strategy.check(problem)
        except InputError as error:
            refusals.append(error)
        else:
            if not usable or problem.n_weights <= _MOST_NET_WEIGHTS:
                usable.append(model)
    if not usable:
        raise refusals[0]
    halfway = (time.time() + setup.deadline) / 2
    best = fit_single(attrs.evolve(setup, deadline=halfway) if len(usable) == 2 else setup, usable[0])[0]
    if len(usable) == 2:
        other, standard_error = fit_single(setup, net)
        (ours,), (theirs,) = best.results, other.results
        if theirs.validation_error + standard_error < ours.validation_error:
            best = other
    name = "a linear model" if best.members[0].model.is_linear else f"a net of {net.hidden[0]} units"
    return attrs.evolve(best, notes=[f"model: {name}", *best.notes])
