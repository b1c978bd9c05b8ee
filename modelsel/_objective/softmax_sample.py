"""The softmax error of a design matrix, from the class probabilities alone.

A row's Hessian in its outputs is `diag(p) - p p'`. Nothing here holds that matrix, so the work for each row is
linear in the number of classes.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from modelsel._interfaces.arrays import Floats, Ints, read_only
from modelsel._linalg.columns import row_slices
from modelsel._objective.point import Point, SummedSample
from modelsel._objective.sample import Sample
from modelsel._runtime.deadline import check_time


class SoftmaxSample(SummedSample):
    @cached_property
    def classes(self) -> Ints:
        return np.asarray(self.targets.argmax(axis=1))

    def less(self, centre: Floats) -> Sample:
        return SoftmaxSample(self.task, self.rows, centre)

    def summed_point(self, weights: Floats) -> Point:
        return SoftmaxPoint(self, weights)


class SoftmaxPoint(Point):
    def __init__(self, sample: SoftmaxSample, weights: Floats) -> None:
        super().__init__(sample, weights)
        self._observed = np.arange(len(sample.rows)), sample.classes

    @cached_property
    def error(self) -> float:
        return float(self.sample.shares @ self._losses_and_probabilities[0])

    @cached_property
    def cotangent(self) -> Floats:
        slopes = self._weighted.copy(order="K")
        slopes[self._observed] = self.sample.shares * np.expm1(-self._losses_and_probabilities[0])
        return slopes

    @cached_property
    def curvature_diagonal(self) -> Floats:
        return self._weighted * (1 - self._probabilities)

    @property
    def has_curvature(self) -> bool:
        return bool(self.curvature_diagonal.any())

    def hessian_product(self, tangent: Floats, exact: bool) -> Floats:
        changes = self.forward.jvp(tangent)
        changes -= np.einsum("ik,ik->i", self._probabilities, changes)[:, None]
        changes *= self._weighted
        return self.forward.vjp(changes)

    def times_curvature_root(self, by_row: Floats) -> Floats:
        scaled = np.sqrt(self._weighted) * by_row
        return np.asarray(scaled - self._probabilities * scaled.sum(axis=-1, keepdims=True))

    def build_hessian(self, exact: bool) -> Floats:
        if self.task.is_sparse:
            return super().build_hessian(exact)
        size, n_classes = len(self.weights), self.task.n_outputs
        matrix = np.zeros((size, size))
        for rows in row_slices(len(self.sample.rows), size, fewest=size):
            check_time()
            columns = self.sample.design.part(rows).dense(self.task.has_intercept).T
            scaled = columns * np.sqrt(self.sample.shares[rows])
            spread = (scaled[:, None] * self._probabilities[rows].T).reshape(size, -1)
            matrix -= spread @ spread.T
        each = np.arange(n_classes)
        matrix.reshape((size // n_classes, n_classes) * 2)[:, each, :, each] = self.output_blocks
        return matrix

    @property
    def _probabilities(self) -> Floats:
        return self._losses_and_probabilities[1]

    @cached_property
    def _weighted(self) -> Floats:
        return self._probabilities * self.sample.shares[:, None]

    @cached_property
    def _losses_and_probabilities(self) -> tuple[Floats, Floats]:
        """Each row's loss and class probabilities, computed together since the exponentials take most of the time."""
        odds = self.outputs - self.outputs.max(axis=1, keepdims=True)
        own = odds[self._observed]
        np.exp(odds, out=odds)
        odds[self._observed] = 0  # a 1 would round the others away, and with them the loss of a confident row
        others = odds.sum(axis=1)
        odds[self._observed] = np.exp(own)
        odds /= (others + np.exp(own))[:, None]
        return np.log1p(others + np.expm1(own)) - own, read_only(odds)
