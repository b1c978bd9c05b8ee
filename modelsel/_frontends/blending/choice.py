"""A linear model or one net, for a user who names a strategy or a regularizer but no model."""

import time

import attrs

from modelsel._frontends.study import Outcome, Study
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.model import Model
from modelsel._parts.linear import Linear
from modelsel._parts.mlp import MLP

_MOST_NET_WEIGHTS = 400


def fit_either(study: Study) -> Outcome:
    """The net must win by a standard error, since more of it was fitted to the validation rows."""
    net, refusals = MLP(), []
    usable: list[Model] = []
    for model in (Linear(), net):
        try:
            problem = study.problem(model)[0]
            for strategy in study.chain(model):
                strategy.check(problem)
        except InputError as error:
            refusals.append(error)
        else:
            if not usable or problem.n_weights <= _MOST_NET_WEIGHTS:
                usable.append(model)
    if not usable:
        raise refusals[0]
    halfway = (time.time() + study.deadline) / 2
    best = attrs.evolve(study, deadline=halfway if len(usable) == 2 else study.deadline).fit(usable[0])
    if len(usable) == 2:
        other = study.fit(net)
        (ours,), (theirs,) = best.results, other.results
        if theirs.validation_error + other.standard_error < ours.validation_error:
            best = other
    name = "a linear model" if best.members[0].model.is_linear else f"a net of {net.hidden[0]} units"
    return attrs.evolve(best, notes=[f"model: {name}", *best.notes])
