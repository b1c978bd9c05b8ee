"""Approximate leave-one-out by one Newton step (Rad and Maleki, 2020).

Row i has the Jacobian F, and its share of the loss has the gradient g and Hessian B in the outputs. With
H = F J^-1 F', leaving it out moves its outputs by H u, where u = (I - B H)^-1 g.
"""

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._service.blocks import as_blocks, by_row
from modelsel._service.factors import Factor
from modelsel._service.left_out.rows import Jacobian
from modelsel._service.penalty import Penalty
from modelsel._service.sample import Point

_STEP = 1e-5  # of the outputs' unit, for the loss's third derivative by central differences


class NewtonLeftOut:
    """Used as `RidgeLeftOut` is. `point` and `factor` are in the same coordinates."""

    def __init__(self, point: Point, factor: Factor, penalty: Penalty) -> None:
        self._point, self._factor, self._penalty = point, factor, penalty
        self._jacobian, self._bend = Jacobian(point), as_blocks(point.bend)
        n_weights = len(point.weights)
        self._is_tall = n_weights <= point.outputs.size
        if self._is_tall:
            self._reach = self._jacobian.times(factor.solve(np.eye(n_weights)))
        else:
            flat = self._jacobian.dense().reshape(-1, n_weights)
            self._reach = factor.solve(flat.T).T.reshape(*point.outputs.shape, n_weights)
        self._leverages = self._jacobian.paired(self._reach)
        self._force = released(self._bend, self._leverages, point.cotangent)
        self.outputs = point.outputs + by_row(self._leverages, self._force)

    def gradient(self) -> Floats:
        """For a model that is linear in its weights."""
        point, task = self._point, self._point.sample.task
        slope = point.sample.shares[:, None] * task.loss.gradient(self.outputs, point.sample.targets)
        pull = released(self._bend, self._leverages, slope)
        shift = by_row(self._leverages, pull)
        # A change dJ changes the error by -trace(dJ left' right), through every H.
        left, right = (np.einsum("ia,iaw->iw", each, self._reach) for each in (pull, self._force))
        if self._is_tall:
            spread = self._jacobian.paired(self._jacobian.times(left.T @ right))
        else:
            spread = self._jacobian.times(left.T) @ self._jacobian.times(right.T).mT
        by_bend = shift[:, :, None] * (self.outputs - point.outputs)[:, None, :] - spread
        by_outputs = slope + by_row(self._bend, shift) + self._through_bend(by_bend)
        by_penalty = np.einsum("iw,iw->w", left, right) if task.regularizer.is_separable else left.T @ right
        through_weights = self._penalty.mixed_product(self._factor.solve(point.forward.vjp(by_outputs)))
        return -through_weights - self._penalty.trace_derivative(by_penalty)

    def _through_bend(self, by_bend: Floats) -> Floats:
        """A derivative in each row's B as one in its outputs."""
        sample, outputs = self._point.sample, self._point.outputs
        step = _STEP * np.sqrt(sample.task.output_variance or 1)
        derivative = np.empty_like(outputs)
        for output, move in enumerate(step * np.eye(outputs.shape[1])):
            up, down = (sample.task.loss.hessian(outputs + side, sample.targets) for side in (move, -move))
            derivative[:, output] = np.einsum("iab,iab->i", as_blocks(up - down), by_bend)
        return np.asarray(derivative * sample.shares[:, None] / (2 * step))


def released(bend: Floats, leverages: Floats, forces: Floats) -> Floats:
    """(I - B H)^-1 times `forces`, row by row. It stays finite where a row alone decides a weight."""
    size = forces.shape[-1]
    if size == 1:
        return np.asarray(forces / np.maximum(1 - bend * leverages, 1e-13)[..., 0])
    return np.asarray(
        np.linalg.solve((1 + 1e-13) * np.eye(size) - bend @ leverages, forces[..., None])[..., 0]
    )
