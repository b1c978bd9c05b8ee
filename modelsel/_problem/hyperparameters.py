"""Derivatives in a model's own hyperparameters, which act on its outputs directly and through the weights."""

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._objective.point import Point
from modelsel._objective.sample import Sample
from modelsel._objective.task import Task

_STEP = 1e-5  # of the weights' size, for a nonlinear model's mixed derivative by central differences


class HyperparameterGradient:
    """A sum of derivatives in the hyperparameters. Those of a design matrix are gathered, to ask the model once."""

    def __init__(self, task: Task) -> None:
        self._task, self._total = task, np.zeros(len(task.hyperparameters))
        self._is_gathered = bool(self._total.size) and task.has_design_gradient
        self._by_design = np.zeros(task.features.shape if self._is_gathered else 0)

    def add_outputs(self, sample: Sample, weights: Floats, cotangent: Floats) -> None:
        """Add the derivative of `sum(cotangent * outputs)`, at fixed weights."""
        task = self._task
        if self._is_gathered:
            slopes = weights.reshape(-1, task.n_outputs)[: self._by_design.shape[1]]
            self.add_design(sample, cotangent @ slopes.T)
        elif self._total.size:
            self._total += task.model.hyperparameter_gradient(weights, task.data.X[sample.rows], cotangent)

    def add_design(self, sample: Sample, cotangent: Floats) -> None:
        """Add the derivative of `sum(cotangent * design)`."""
        if np.array_equal(sample.rows, np.arange(len(self._by_design))):
            self._by_design += cotangent
        else:
            np.add.at(self._by_design, sample.rows, cotangent)

    def add_training(self, point: Point, adjoint: Floats) -> None:
        """Add the part that comes through the weights, which move so that the cost's gradient in them stays 0.

        `adjoint` is the inverse of the cost's Hessian, times the derivative in the weights.
        """
        if not self._total.size or not adjoint.any():
            return
        sample, moved = point.sample, point.forward.jvp(adjoint)[:, :, None]
        self.add_outputs(sample, point.weights, -point.times_curvature(moved)[:, :, 0])
        if self._task.model.is_linear:
            self.add_outputs(sample, adjoint, -point.cotangent)
        else:
            step = _STEP * float(np.linalg.norm(point.weights) or 1) / np.linalg.norm(adjoint)
            for side in (step, -step):
                self.add_outputs(sample, point.weights + side * adjoint, -point.cotangent / (2 * side))

    def in_kappa(self) -> Floats:
        """Return the sum as a gradient in all of kappa, with 0 for the regularizer's entries."""
        task, total = self._task, self._total
        if self._is_gathered:
            total = total + task.model.design_gradient(task.data.X, self._by_design)
        return np.append(np.zeros(task.n_penalties), total)
