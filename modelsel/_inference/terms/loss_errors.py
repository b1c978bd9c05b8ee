"""What the error of a loss's own parameters, such as the thresholds between classes, does to the weights."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.loss import Loss
from modelsel._objective.point import Point

_STEP = 1e-4
_LEAST_INFORMATION = 1e-2  # in all rows together: a parameter with less has run to the end of its range


class LossErrors(NamedTuple):
    """Columns along which the loss's free `parameters` have independent errors of 1, and the `weights` follow them."""

    parameters: Floats
    weights: Floats

    @classmethod
    def of(cls, point: Point, solve: Callable[[Floats], Floats], scale: float) -> "LossErrors":
        """`solve` applies the inverse Hessian in the weights. Their covariance is `scale` times that inverse."""
        loss, sample = point.task.loss, point.sample
        found, steps = loss.free_parameters(), _STEP * np.eye(len(loss.free_parameters()))

        def error(step: Floats) -> float:
            return float(
                sample.shares @ loss.with_free_parameters(found + step).value(point.outputs, sample.targets)
            )

        def gradient(step: Floats) -> Floats:
            by_row = loss.with_free_parameters(found + step).gradient(point.outputs, sample.targets)
            return point.forward.vjp(sample.shares[:, None] * by_row)

        across = np.column_stack([gradient(each) - gradient(-each) for each in steps]) / (2 * _STEP)
        among = np.zeros((len(found),) * 2)
        for i, j in zip(*np.triu_indices(len(found)), strict=True):
            a, b = 10 * steps[i], 10 * steps[j]
            among[i, j] = among[j, i] = (error(a + b) - error(a - b) - error(b - a) + error(-a - b)) / (
                20 * _STEP
            ) ** 2
        tangents = -solve(across)
        information, turns = np.linalg.eigh((among + across.T @ tangents) / scale)
        root = (turns / np.sqrt(np.abs(information) + 1e-300))[:, information > _LEAST_INFORMATION]
        return cls(root, tangents @ root)

    def of_intercepts(self, loss: Loss, bias: float, bias_row: Floats, variance: float) -> tuple[float, ...]:
        """Give the standard errors of `named_intercepts`. The bias is `bias_row @ weights`, with this `variance`."""

        def intercepts(step: Floats, moved: float) -> Floats:
            changed = loss.with_free_parameters(loss.free_parameters() + _STEP * step)
            return np.array(list(changed.named_intercepts(bias + _STEP * moved).values()))

        moves, still = bias_row @ self.weights, np.zeros(len(self.parameters))
        directions = [
            *zip(self.parameters.T, moves, strict=True),
            (still, max(variance - float(moves @ moves), 0) ** 0.5),
        ]
        changes = [intercepts(step, moved) - intercepts(-step, -moved) for step, moved in directions]
        return tuple((np.linalg.norm(changes, axis=0) / (2 * _STEP)).tolist())
