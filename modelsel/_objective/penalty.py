"""The regularizer at one w and kappa."""

from functools import cached_property

import numpy as np

from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._objective.task import Task


class Penalty:
    """R(w, kappa) with its derivatives. As a term of a `Curvature`, it is the Hessian in w."""

    def __init__(self, task: Task, weights: Floats, kappa: Floats) -> None:
        self._regularizer, self._is_sparse = task.regularizer, task.has_sparse_hessian
        self._where = (weights, kappa, task.layout)

    def value(self) -> float:
        return self._regularizer.value(*self._where)

    def gradient(self) -> Floats:
        return self._regularizer.gradient(*self._where)

    def mixed_product(self, tangent: Floats) -> Floats:
        return self._regularizer.mixed_product(*self._where, tangent)

    def trace_derivative(self, matrix: Floats) -> Floats:
        """The derivative in kappa of trace(Hessian @ matrix), for a quadratic R. A vector is a diagonal."""
        weights, kappa, layout = self._where
        if matrix.ndim == 1:
            return self._regularizer.mixed_product(np.ones_like(weights), kappa, layout, matrix)
        pairs = zip(np.eye(len(weights)), matrix, strict=True)
        return np.asarray(
            np.sum([self._regularizer.mixed_product(unit, kappa, layout, row) for unit, row in pairs], axis=0)
        )

    def matvec(self, vectors: Floats) -> Floats:
        if self._regularizer.is_separable:
            return (self._diagonal * vectors.T).T
        if self._is_sparse:
            return np.asarray(self._sparse @ vectors)
        if vectors.ndim == 1:
            return self._regularizer.hessian_product(*self._where, vectors)
        return self.dense() @ vectors

    def diagonal(self) -> Floats:
        return self._diagonal

    def links(self) -> tuple[Ints, Ints, Floats]:
        """Give the rows, columns and values off the diagonal of a Hessian that is separable or sparse."""
        if not self._is_sparse:
            return np.arange(0), np.arange(0), np.zeros(0)
        entries = self._sparse.tocoo()
        at = entries.row != entries.col
        return entries.row[at], entries.col[at], entries.data[at]

    def dense(self) -> Floats:
        return np.diag(self._diagonal) if self._regularizer.is_separable else self._dense

    def add_to(self, matrix: Floats) -> None:
        if self._regularizer.is_separable:
            np.einsum("ii->i", matrix)[:] += self._diagonal
        else:
            matrix += self._dense

    @cached_property
    def _diagonal(self) -> Floats:
        if self._regularizer.is_separable:
            return self._regularizer.hessian_product(*self._where, np.ones_like(self._where[0]))
        return np.asarray((self._sparse if self._is_sparse else self._dense).diagonal())

    @cached_property
    def _sparse(self) -> Matrix:
        return self._regularizer.sparse_hessian(*self._where[1:])[0]

    @cached_property
    def _dense(self) -> Floats:
        return (
            np.asarray(self._sparse.toarray()) if self._is_sparse else self._regularizer.hessian(*self._where)
        )
