"""Keeping a loss's own parameters in step with the model that a search has reached."""

from functools import partial

import attrs
import numpy as np

from modelsel._interfaces.arrays import Bools, Floats, read_only
from modelsel._interfaces.loss import Loss
from modelsel._problem.evaluation import Evaluation
from modelsel._problem.fit import Fit
from modelsel._problem.loss_parameters import Predictions, from_predictions
from modelsel._problem.problem import Problem, copy_of, task_of
from modelsel._runtime.deadline import is_out_of_time

# Changes of the loss, as `Predictions.change` measures them. The next one is a small part of the last.
SMALL_CHANGE = 0.03
_ROUGHLY_SETTLED = 0.3
MOST_ROUNDS = 6
_NET_STEPS = 30  # enough to tell the noise from the signal


@attrs.frozen(eq=False)
class Estimate:
    """A problem with its loss's parameters estimated anew, and how much that changed the loss."""

    problem: Problem
    change: float

    @classmethod
    def of(cls, problem: Problem, trained: Evaluation | Fit) -> "Estimate":
        open_loss = task_of(problem).open_loss
        found = open_loss and from_predictions(trained, partial(_estimated, open_loss, problem.loss))
        return cls(copy_of(problem, loss=found[0]), found[1]) if found else cls(problem, 0.0)


def _estimated(open_loss: Loss, before: Loss, predictions: Predictions) -> tuple[Loss, float] | None:
    if not np.isfinite(predictions.outputs).all():
        return None
    loss = predictions.estimate(open_loss)
    return loss, predictions.change(before, loss)


def carried_over(kappa: Floats, before: Problem, after: Problem) -> Floats:
    """`kappa` in the units of another loss. Those of Tweedie's, for one, depend on its power."""
    old, new = before.default_kappa, after.default_kappa
    return read_only(kappa * np.divide(new, old, out=np.ones_like(old), where=old > 0))


def roughly_settled(
    problem: Problem, kappa: Floats | None, mask: Bools | None = None, start: Evaluation | Fit | None = None
) -> tuple[Problem, Evaluation | Fit | None]:
    """The problem with a loss that suits its model before any tuning, and the last fit on the way there."""
    steps = None if problem.model.is_linear else _NET_STEPS
    for _ in range(MOST_ROUNDS if task_of(problem).open_loss else 0):
        if is_out_of_time():
            break
        start = problem.fit(problem.default_kappa if kappa is None else kappa, mask, start, max_steps=steps)
        estimate = Estimate.of(problem, start)
        problem = estimate.problem
        if estimate.change < _ROUGHLY_SETTLED:
            break
    return problem, start
