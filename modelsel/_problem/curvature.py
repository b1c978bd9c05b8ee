"""Hessians as strategies see them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._interfaces.errors import InputError
from modelsel._linalg.factors import Factor, Restricted, factorize, submatrix
from modelsel._objective import memory
from modelsel._objective.penalty import Penalty
from modelsel._objective.point import Point
from modelsel._objective.task import Task
from modelsel._solvers.choice import Form, form_of


class _Block:
    """A given matrix, with the methods by which a `Point` gives its Hessian."""

    def __init__(self, task: Task, matrix: Floats) -> None:
        self.task, self._matrix = task, matrix

    def hessian(self, exact: bool) -> Floats:
        return self._matrix

    def hessian_diagonal(self, exact: bool) -> Floats:
        return self._matrix.diagonal()

    def hessian_product(self, tangent: Floats, exact: bool) -> Floats:
        return self._matrix @ tangent


class Curvature:
    """A Hessian in the weights, which offers products and solves without saying how it is held.

    It is the Hessian of a mean loss over rows. For `Fit.curvature`, the regularizer's Hessian is added.

    `matvec`, `diagonal` and `dense` cover all weights. `solve`, `inverse_diagonal` and
    `log_determinant` concern the kept ones, and share one factorization, made on first use. Where the
    matrix is singular, they leave out the directions that it does not determine.
    """

    def __init__(
        self,
        point: Point | _Block,
        exact: bool,
        mask: Bools,
        penalty: Penalty | None = None,
        make_factor: Callable[[bool], Factor] | None = None,
    ) -> None:
        self._point, self._mask = point, mask
        self._exact = exact and not point.task.model.is_linear
        self._penalty, self._make_factor = penalty, make_factor

    def matvec(self, vector: ArrayLike) -> Floats:
        """Multiply by a vector of shape (weights,), or by each column of a matrix."""
        vectors = self._checked(vector)
        if vectors.ndim == 1:
            product = self._point.hessian_product(vectors, self._exact)
        elif memory.has_room(self._point.task, len(vectors)):
            product = self._point.hessian(self._exact) @ vectors
        else:
            product = np.apply_along_axis(self._point.hessian_product, 0, vectors, self._exact)
        return product + self._penalty.matvec(vectors) if self._penalty else product

    def diagonal(self) -> Floats:
        """Give the diagonal, with an entry for each weight."""
        diagonal = self._point.hessian_diagonal(self._exact)
        return diagonal + self._penalty.diagonal() if self._penalty else diagonal.copy()

    def dense(self) -> Floats:
        """Give the whole matrix, as a new array."""
        matrix = self._point.hessian(self._exact).copy()
        if self._penalty:
            self._penalty.add_to(matrix)
        return matrix

    def blocks(self) -> list[tuple[slice, Curvature]]:
        """Split the matrix into the blocks along its diagonal that stand in for it.

        Returns
        -------
        list of (slice, Curvature)
            Runs of weights, each with the matrix over that run alone. Unless the model defines
            `hessian_blocks`, the one run is all weights.
        """
        point = self._point
        if isinstance(point, _Block) or form_of(point.task) is not Form.BLOCKS:
            return [(slice(0, len(self._mask)), self)]
        blocks = point.hessian_blocks
        if self._penalty:
            blocks = blocks.plus_diagonal(self._penalty.diagonal())
        return [
            (span, Curvature(_Block(point.task, matrix), False, self._mask[span]))
            for span, matrix in blocks.items()
        ]

    def solve(self, vector: ArrayLike) -> Floats:
        """Multiply the inverse by a vector, or by each column of a matrix. The result is 0 at pruned weights."""
        return self._factor.solve(self._checked(vector))

    def inverse_diagonal(self) -> Floats:
        """Give the diagonal of the inverse, which is 0 at pruned weights."""
        return self._inverse_diagonal.copy()

    def log_determinant(self) -> float:
        """Give the logarithm of the absolute value of the determinant."""
        return self._factor.log_determinant()

    @property
    def rank(self) -> int:
        """The number of directions among the kept weights that the matrix determines."""
        return self._factor.rank

    @property
    def gauss_newton(self) -> Curvature:
        """The same matrix without the model's second derivatives, which can make it indefinite."""
        return self._linearized if self._exact else self

    @cached_property
    def _linearized(self) -> Curvature:
        return Curvature(self._point, False, self._mask, self._penalty, self._make_factor)

    @cached_property
    def _factor(self) -> Factor:
        if self._make_factor:
            return self._make_factor(self._exact)
        return Restricted(factorize(lambda: submatrix(self.dense(), self._mask)), self._mask)

    @cached_property
    def _inverse_diagonal(self) -> Floats:
        return self._factor.inverse_diagonal()

    def _checked(self, vector: ArrayLike) -> Floats:
        vectors = np.asarray(vector, dtype=np.float64)
        if vectors.ndim not in (1, 2) or len(vectors) != len(self._mask):
            raise InputError(
                f"vector must have one entry for each of the {len(self._mask)} weights, pruned ones too, "
                f"but its shape is {vectors.shape}."
            )
        return vectors
