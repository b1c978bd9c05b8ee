"""Keeping a loss's own parameters in step with the model that a search has reached."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats, read_only
from modelsel._interfaces.loss import Loss
from modelsel._problem.evaluation import Evaluation
from modelsel._problem.fit import Fit
from modelsel._problem.loss_parameters import Predictions, from_predictions
from modelsel._problem.problem import Problem, copy_of, task_of
from modelsel._runtime.deadline import is_out_of_time

_State = TypeVar("_State")

# Changes of the loss, as `Predictions.change` measures them. The next one is a small part of the last.
SMALL_CHANGE, ROUGH_CHANGE = 0.03, 0.3
_NET_STEPS = 30  # enough to tell the noise from the signal


class Estimate(NamedTuple):
    """A loss with its parameters estimated anew, and how much that changed it."""

    loss: Loss
    change: float

    @classmethod
    def of(cls, open_loss: Loss, before: Loss, predictions: Predictions) -> "Estimate":
        if not np.isfinite(predictions.outputs).all():
            return cls(before, 0.0)
        loss = predictions.estimate(open_loss)
        return cls(loss, predictions.change(before, loss))

    @classmethod
    def after(cls, problem: Problem, trained: Evaluation | Fit) -> "Estimate":
        open_loss = task_of(problem).open_loss or problem.loss
        return from_predictions(trained, partial(cls.of, open_loss, problem.loss))


def settled(
    state: _State,
    estimate: Callable[[_State], Estimate],
    retrain: Callable[[_State, Estimate], _State | None],
    tolerance: float,
    most_rounds: int = 6,
) -> tuple[_State, bool]:
    """Estimate the loss and train under it in turn, until it changes by less than `tolerance` or time is up.

    `retrain` may give None to keep what there is. Returns the last state, and whether the loss has settled.
    """
    for _ in range(most_rounds):
        if is_out_of_time():
            break
        found = estimate(state)
        following = retrain(state, found)
        if following is None or found.change < tolerance:
            return following or state, found.change < tolerance
        state = following
    return state, False


def roughly_settled(
    problem: Problem, kappa: Floats | None, mask: Bools | None = None, start: Evaluation | Fit | None = None
) -> tuple[Problem, Evaluation | Fit | None]:
    """Give the problem a loss that suits its model before any tuning. Also return the last fit on the way there."""

    def estimate(problem: Problem) -> Estimate:
        nonlocal start
        steps = None if problem.model.is_linear else _NET_STEPS
        start = problem.fit(problem.default_kappa if kappa is None else kappa, mask, start, max_steps=steps)
        return Estimate.after(problem, start)

    if task_of(problem).open_loss:
        problem = settled(problem, estimate, lambda old, new: copy_of(old, loss=new.loss), ROUGH_CHANGE)[0]
    return problem, start


def under_loss(problem: Problem, loss: Loss, kappa: Floats) -> tuple[Problem, Floats]:
    """Give the problem another loss, and put `kappa` in its units. Tweedie's, for one, depend on its power."""
    if loss is problem.loss:
        return problem, kappa
    other = copy_of(problem, loss=loss)
    old, new = problem.default_kappa, other.default_kappa
    return other, read_only(kappa * np.divide(new, old, out=np.ones_like(old), where=old > 0))
