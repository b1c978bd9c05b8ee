"""Estimating a loss's own parameters, such as Tweedie's power, from what a model predicts."""

import attrs
import numpy as np

from modelsel._data.dataset import Dataset
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import PluginError
from modelsel._interfaces.loss import Loss
from modelsel._objective.task import Task
from modelsel._problem.evaluation import Evaluation, held_out_of
from modelsel._problem.fit import Fit, state_of


@attrs.frozen(eq=False)
class Predictions:
    """The arguments of `Loss.estimate_parameters`. The weights count observations."""

    outputs: Floats
    targets: Floats
    weights: Floats
    effective_parameters: float = 0.0

    @classmethod
    def of(cls, trained: Evaluation | Fit) -> "Predictions":
        """For the rows that an evaluation left out, or for those that a fit trained on."""
        if isinstance(trained, Evaluation):
            data = state_of(trained.fits[0]).task.data
            rows, shares, outputs = held_out_of(trained)
            return cls(outputs, data.targets[rows], data.total_weight * shares)
        point = state_of(trained).training
        weights = point.task.data.total_weight * point.sample.shares
        return cls(point.outputs, point.sample.targets, weights, trained.effective_parameters)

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
        """By what share the rows' pulls on the model differ. A change of the loss's units does not count."""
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


def with_provisional_loss(task: Task) -> Task:
    """If the loss has parameters to estimate, give them the values that suit a model which reads no input."""
    if not capabilities.estimates_parameters(task.loss):
        return task
    loss = _of_a_constant(task.loss, task.data).estimate(task.loss)
    return task if loss is task.loss else attrs.evolve(task, loss=loss, open_loss=task.loss)


def _of_a_constant(loss: Loss, data: Dataset) -> Predictions:
    targets, shares = data.targets[data.rows], data.weights[data.rows] / data.weights.sum()
    outputs = np.zeros_like(targets) + capabilities.link(loss, shares[None] @ targets)
    if data.output_offset is not None:
        offset = data.output_offset[data.rows]
        outputs += offset - capabilities.link(loss, shares[None] @ loss.mean(offset))
    return Predictions(outputs, targets, data.total_weight * shares, float(targets.shape[1]))
