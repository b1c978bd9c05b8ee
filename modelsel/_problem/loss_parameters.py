"""Estimating a loss's own parameters, such as Tweedie's power, from what a model predicts."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import attrs
import numpy as np

from modelsel._data.dataset import Dataset
from modelsel._interfaces import capabilities, predictors
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import PluginError
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.protocols import declares
from modelsel._objective.task import Task
from modelsel._problem.evaluation import Evaluation, held_out_of
from modelsel._problem.fit import Fit, state_of

_Answer = TypeVar("_Answer")


@attrs.frozen(eq=False)
class Predictions:
    """The arguments of `Loss.estimate_parameters`. The weights count observations."""

    outputs: Floats
    targets: Floats
    weights: Floats
    effective_parameters: float = 0.0

    def estimate(self, open_loss: Loss) -> Loss:
        loss = open_loss.estimate_parameters(
            self.outputs, self.targets, self.weights, self.effective_parameters
        )
        if not isinstance(loss, Loss):
            raise PluginError(
                f"{type(open_loss).__name__}.estimate_parameters must return a Loss, not {loss!r}."
            )
        return loss

    def change(self, before: Loss, after: Loss) -> float:
        """Measure by what share the rows' gradients differ under two losses, apart from a change of units."""
        shares = self.weights / self.weights.sum()
        with np.errstate(all="ignore"):
            old, new = (
                loss.gradient(self.outputs, self.targets)
                / (loss.measure_dispersion(self.outputs, self.targets, shares) or 1)
                for loss in (before, after)
            )
            return float(
                np.nan_to_num(np.sqrt((shares @ np.square(new - old)).sum() / (shares @ new**2).sum()))
            )


def from_predictions(trained: Evaluation | Fit, work: Callable[[Predictions], _Answer]) -> _Answer:
    """Call `work` on the predictions for an evaluation's left-out rows or a fit's training rows, maybe on a worker."""
    if isinstance(trained, Fit):
        point = state_of(trained).training
        total_weight, fitted = point.task.data.total_weight, trained.effective_parameters
        return point.from_predictions(partial(_work_on, work, total_weight, fitted))
    first, *others = map(state_of, trained.fits)
    on_rows = partial(_work_on, work, first.task.data.total_weight, 0.0)
    if first.task.data.is_sample:
        return first.validation.from_predictions(on_rows, *(each.validation for each in others))
    rows, shares, outputs = held_out_of(trained)
    return on_rows(outputs, first.task.data.targets[rows], shares)


def _work_on(
    work: Callable[[Predictions], _Answer],
    total_weight: float,
    effective_parameters: float,
    outputs: Floats,
    targets: Floats,
    shares: Floats,
) -> _Answer:
    return work(Predictions(outputs, targets, total_weight * shares, effective_parameters))


def with_provisional_loss(task: Task) -> Task:
    """If the loss has parameters to estimate, give them the values that suit a model which reads no input."""
    if not declares(task.loss, "estimate_parameters"):
        return task
    loss = _of_a_constant(task.loss, task.data).estimate(task.loss)
    return task if loss is task.loss else attrs.evolve(task, loss=loss, open_loss=task.loss)


def _of_a_constant(loss: Loss, data: Dataset) -> Predictions:
    targets, shares = data.targets[data.rows], data.weights[data.rows] / data.weights.sum()
    outputs = predictors.first_guess(loss, targets, shares).repeat(len(targets), axis=0)
    if data.output_offset is not None:
        offset = data.output_offset[data.rows]
        outputs += offset - capabilities.link(loss, shares[None] @ predictors.pooled(loss, offset))
    return Predictions(outputs, targets, data.total_weight * shares, float(outputs.shape[1]))
