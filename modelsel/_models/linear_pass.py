"""The outputs and derivatives of any model that has a design matrix."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from modelsel._interfaces.arrays import Floats, Matrix, issparse
from modelsel._interfaces.model import ForwardPass, Model, times_curvature
from modelsel._linalg.centred_rows import CentredRows
from modelsel._linalg.stacks import diagonals


class SumOfFeatures(Model):
    """A model whose outputs and derivatives all follow from its `design_matrix`."""

    bias: bool
    is_linear: ClassVar[bool] = True

    def outputs(self, weights: Floats, X: Floats) -> Floats:
        return self._at(weights, X).outputs()

    def jvp(self, weights: Floats, X: Floats, tangent: Floats) -> Floats:
        return self.outputs(tangent, X)

    def vjp(self, weights: Floats, X: Floats, cotangent: Floats) -> Floats:
        return self._at(weights, X).vjp(cotangent)

    def second_order(self, weights: Floats, X: Floats, cotangent: Floats, tangent: Floats) -> Floats:
        return np.zeros_like(weights)

    def hessian(self, weights: Floats, X: Floats, curvature: Floats, cotangent: Floats | None) -> Floats:
        return self._at(weights, X).hessian(curvature, cotangent)

    def _at(self, weights: Floats, X: Matrix) -> LinearPass:
        return LinearPass(self, weights, CentredRows(self.design_matrix(X)), self.bias)


class LinearPass(ForwardPass):
    """A linear model's pass. `weights.reshape(-1, n_outputs)` has a row per column of `design`, then any biases."""

    def __init__(self, model: Model, weights: Floats, design: CentredRows, bias: bool) -> None:
        super().__init__(model, weights, design.matrix)
        self._design, self._bias = design, bool(bias)

    def outputs(self) -> Floats:
        return self.jvp(self.weights)

    def jvp(self, tangent: Floats) -> Floats:
        matrix = tangent.reshape(self._design.n_columns + self._bias, -1)
        return self._design.times(matrix[:-1]) + matrix[-1] if self._bias else self._design.times(matrix)

    def vjp(self, cotangent: Floats) -> Floats:
        return self._with_biases(self._design.transposed_times(cotangent), cotangent)

    def second_order(self, cotangent: Floats, tangent: Floats) -> Floats:
        return np.zeros_like(tangent)

    def hessian(self, curvature: Floats, cotangent: Floats | None) -> Floats:
        size, n_outputs = self._design.n_columns + self._bias, curvature.shape[1]
        if curvature.ndim == 2:
            pairs, by_pair = np.diag_indices(n_outputs), curvature.T
        else:
            pairs = np.triu_indices(n_outputs)
            by_pair = curvature[:, *pairs].T
        blocks = np.zeros((size, n_outputs, size, n_outputs))
        j, k = pairs
        blocks[:, j, :, k] = blocks[:, k, :, j] = self._design.grams(by_pair, self._bias)
        return blocks.reshape(len(self.weights), len(self.weights))

    def hessian_along(self, curvature: Floats, tangents: Floats) -> Floats:
        count = tangents.shape[1]
        changes = self.jvp(tangents).reshape(len(curvature), -1, count)  # as if they were further outputs
        return changes.reshape(-1, count).T @ times_curvature(curvature, changes).reshape(-1, count)

    def hessian_diagonal(self, curvature: Floats) -> Floats:
        own = diagonals(curvature)
        return self._with_biases(self._design.square_sums(own), own)

    def columns(self, block: slice) -> Floats:
        """Give some columns of the Jacobian of a single output."""
        count = self._design.n_columns
        part = self._design.of_columns(np.arange(count)[block])
        if issparse(part.matrix):
            part = CentredRows(part.matrix.toarray(), centre=part.centre)
        return part.dense(ones=block.stop > count)

    def _with_biases(self, by_column: Floats, by_row: Floats) -> Floats:
        return np.concatenate([by_column.ravel(), by_row.sum(axis=0)]) if self._bias else by_column.ravel()
