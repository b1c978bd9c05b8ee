"""Approximate leave-one-out by one Newton step (Rad and Maleki, 2020).

Row i has the Jacobian F, and its share of the loss has the gradient g and Hessian B in the outputs. With
H = F A^-1 F', where A is the cost's Hessian, leaving it out moves its outputs by H u
with u = (I - B H)^-1 g.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._linalg.factors import Factor
from modelsel._linalg.stacks import as_blocks, by_row, diagonals
from modelsel._objective.penalty import Penalty
from modelsel._objective.point import Point
from modelsel._problem.hyperparameters import HyperparameterGradient
from modelsel._problem.leave_one_out.jacobian import Jacobian

_STEP = 1e-5  # of the outputs' unit, for the loss's third derivative by central differences


class _Backward(NamedTuple):
    """The error's derivatives in what it is computed from. `shift` is that in g, and `by_curvature` that in B."""

    adjoint: Floats
    shift: Floats
    left: Floats
    right: Floats
    by_curvature: Floats
    by_outputs: Floats
    in_weights: Floats


class ApproximateLeaveOneOut:
    """Approximate left-out outputs and their error's gradient. `point` and `factor` are in the same coordinates."""

    def __init__(self, point: Point, factor: Factor, penalty: Penalty) -> None:
        self._point, self._factor, self._penalty = point, factor, penalty
        self._jacobian, self._curvature = Jacobian(point), as_blocks(point.curvature)
        n_weights = len(point.weights)
        self._is_tall = n_weights <= point.outputs.size
        if self._is_tall:
            self._influence = self._jacobian.times(factor.solve(np.eye(n_weights)))
        else:
            flat = self._jacobian.dense().reshape(-1, n_weights)
            self._influence = factor.solve(flat.T).T.reshape(*point.outputs.shape, n_weights)
        self._leverages = self._jacobian.paired(self._influence)
        self._corrected = leverage_corrected(self._curvature, self._leverages, point.cotangent)
        self.outputs = point.outputs + by_row(self._leverages, self._corrected)

    def share_gradient(self) -> Floats:
        """Differentiate the left-out error in each row's share of the training error, on which its g and B depend."""
        point, back = self._point, self._backward
        through_gradient = np.vecdot(point.cotangent, back.shift - point.forward.jvp(back.in_weights))
        return np.asarray(
            (through_gradient + (back.by_curvature * self._curvature).sum(axis=(1, 2))) / point.sample.shares
        )

    def gradient(self) -> Floats:
        """Differentiate the left-out error in kappa, for a model that is linear in its weights."""
        point, task = self._point, self._point.sample.task
        adjoint, _, left, right, _, by_outputs, in_weights = self._backward
        by_penalty = np.einsum("iw,iw->w", left, right) if task.regularizer.is_separable else left.T @ right
        own = HyperparameterGradient(task)
        if task.hyperparameters.size:
            own.add_outputs(point.sample, point.weights, by_outputs)
            own.add_training(point, in_weights)
            products = left.T @ right
            by_jacobian = adjoint[:, :, None] * right[:, None] + self._corrected[:, :, None] * left[:, None]
            by_jacobian -= self._curvature @ self._jacobian.times(products + products.T)
            own.add_design(point.sample, self._jacobian.in_design(by_jacobian))
        through_weights = self._penalty.mixed_product(in_weights)
        return own.in_kappa() - through_weights - self._penalty.trace_derivative(by_penalty)

    @cached_property
    def _backward(self) -> _Backward:
        point, task = self._point, self._point.sample.task
        slope = point.sample.shares[:, None] * task.loss.gradient(self.outputs, point.sample.targets)
        adjoint = leverage_corrected(self._curvature, self._leverages, slope)
        shift = by_row(self._leverages, adjoint)
        # A change dA changes the error by -trace(dA left' right), through every H.
        left, right = (np.einsum("ia,iaw->iw", each, self._influence) for each in (adjoint, self._corrected))
        if self._is_tall:
            spread = self._jacobian.paired(self._jacobian.times(left.T @ right))
        else:
            spread = self._jacobian.times(left.T) @ self._jacobian.times(right.T).mT
        by_curvature = shift[:, :, None] * (self.outputs - point.outputs)[:, None, :] - spread
        by_outputs = slope + by_row(self._curvature, shift) + through_curvature(point, by_curvature)
        in_weights = self._factor.solve(point.forward.vjp(by_outputs))
        return _Backward(adjoint, shift, left, right, by_curvature, by_outputs, in_weights)


def through_curvature(point: Point, by_curvature: Floats) -> Floats:
    """Turn a derivative in each row's Hessian B into a derivative in its outputs."""
    sample, outputs = point.sample, point.outputs
    if capabilities.is_softmax(sample.task.loss):  # differences would take a Hessian for each class
        chances = sample.task.loss.mean(outputs)
        own = diagonals(by_curvature) - by_row(by_curvature + by_curvature.mT, chances)
        return np.asarray(
            sample.shares[:, None] * chances * (own - (chances * own).sum(axis=1, keepdims=True))
        )
    step = _STEP * np.sqrt(sample.task.output_variance or 1)
    derivative = np.empty_like(outputs)
    for output, move in enumerate(step * np.eye(outputs.shape[1])):
        up, down = (sample.task.loss.hessian(outputs + side, sample.targets) for side in (move, -move))
        derivative[:, output] = np.einsum("iab,iab->i", as_blocks(up - down), by_curvature)
    return np.asarray(derivative * sample.shares[:, None] / (2 * step))


def leverage_corrected(curvature: Floats, leverages: Floats, gradients: Floats) -> Floats:
    """(I - B H)^-1 times `gradients`, row by row. It stays finite where a row alone decides a weight."""
    size = gradients.shape[-1]
    if size == 1:
        return np.asarray(gradients / np.maximum(1 - curvature * leverages, 1e-13)[..., 0])
    return np.asarray(
        np.linalg.solve((1 + 1e-13) * np.eye(size) - curvature @ leverages, gradients[..., None])[..., 0]
    )
